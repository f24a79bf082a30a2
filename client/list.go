package client

import (
	"context"
	"iter"

	"google.golang.org/protobuf/proto"

	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// Pages yields the rows of every page of a listing, and ends at the first error.
func Pages[Row any](fetch func(token string) (rows []Row, next string, err error)) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		for token := ""; ; {
			rows, next, err := fetch(token)
			if err != nil {
				yield(*new(Row), err)
				return
			}
			for _, row := range rows {
				if !yield(row, nil) {
					return
				}
			}
			if token = next; token == "" {
				return
			}
		}
	}
}

const fullPage = 1000

// Revisions yields a document's history, newest first.
func (c *Client) Revisions(ctx context.Context, address *repov2.NodeAddress) iter.Seq2[*repov2.Accession, error] {
	return Pages(func(token string) ([]*repov2.Accession, string, error) {
		page, err := unary(ctx, c, c.Documents.ListRevisions, &repov2.ListRevisionsRequest{Address: address, PageSize: fullPage, PageToken: token})
		return page.GetRevisions(), page.GetNextPageToken(), err
	})
}

// List yields every document that a listing finds, from its first page on.
func (c *Client) List(ctx context.Context, req *repov2.ListDocumentsRequest) iter.Seq2[*repov2.ListedDocument, error] {
	return Pages(func(token string) ([]*repov2.ListedDocument, string, error) {
		next := proto.CloneOf(req)
		if next.PageToken = token; next.GetPageSize() == 0 {
			next.PageSize = fullPage
		}
		page, err := unary(ctx, c, c.Documents.ListDocuments, next)
		return page.GetDocuments(), page.GetNextPageToken(), err
	})
}

// Links yields the links of a revision, where 0 means the current one.
func (c *Client) Links(ctx context.Context, address *repov2.NodeAddress, revision int64) iter.Seq2[*repov2.Link, error] {
	return Pages(func(token string) ([]*repov2.Link, string, error) {
		page, err := unary(ctx, c, c.Documents.ListLinks, &repov2.ListLinksRequest{Address: address, Revision: revision, PageSize: fullPage, PageToken: token})
		return page.GetLinks(), page.GetNextPageToken(), err
	})
}

// Backlinks yields the static links to a document.
func (c *Client) Backlinks(ctx context.Context, address *repov2.NodeAddress) iter.Seq2[*repov2.Backlink, error] {
	return Pages(func(token string) ([]*repov2.Backlink, string, error) {
		page, err := unary(ctx, c, c.Documents.ListBacklinks, &repov2.ListBacklinksRequest{Address: address, PageSize: fullPage, PageToken: token})
		return page.GetBacklinks(), page.GetNextPageToken(), err
	})
}

package client

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"iter"

	"google.golang.org/protobuf/proto"

	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// Entry returns the address of an archive's entry.
func Entry(account, archive, entryID string) *archivev1.EntryAddress {
	return &archivev1.EntryAddress{AccountId: account, Archive: archive, EntryId: entryID}
}

// PutEntry sets some renditions and fields of an entry. It sets the write's operation id if it has none.
func (c *Client) PutEntry(ctx context.Context, req *archivev1.PutEntryRequest) (*archivev1.PutEntryResponse, error) {
	req.Write = cmp.Or(req.GetWrite(), &archivev1.EntryWrite{})
	return operate(ctx, c, c.Archives.PutEntry, req, &req.Write.OperationId)
}

// DeleteEntry commits an entry's tombstone. It sets the request's operation id if it has none.
func (c *Client) DeleteEntry(ctx context.Context, req *archivev1.DeleteEntryRequest) (*archivev1.DeleteEntryResponse, error) {
	return operate(ctx, c, c.Mutations.DeleteEntry, req, &req.OperationId)
}

// ClassifyEntry looks at an entry's original again. It sets the request's operation id if it has none.
func (c *Client) ClassifyEntry(ctx context.Context, req *archivev1.ClassifyEntryRequest) (*archivev1.ClassifyEntryResponse, error) {
	return operate(ctx, c, c.Archives.ClassifyEntry, req, &req.OperationId)
}

// BridgeEntry derives an entry's renditions. It sets the request's operation id if it has none, so the same request again joins the job.
func (c *Client) BridgeEntry(ctx context.Context, req *archivev1.BridgeEntryRequest) (*archivev1.BridgeEntryResponse, error) {
	return operate(ctx, c, c.Archives.BridgeEntry, req, &req.OperationId)
}

// EntryManifest describes a version of an entry, where 0 means the current one.
func (c *Client) EntryManifest(ctx context.Context, address *archivev1.EntryAddress, version int64) (*archivev1.EntryManifest, error) {
	reply, err := unary(ctx, c, c.Archives.GetEntryManifest, &archivev1.GetEntryManifestRequest{Address: address, Version: version})
	return reply.GetManifest(), err
}

// Entries yields every entry that a listing finds.
func (c *Client) Entries(ctx context.Context, req *archivev1.ListEntriesRequest) iter.Seq2[*archivev1.EntryInfo, error] {
	return Pages(func(token string) ([]*archivev1.EntryInfo, string, error) {
		next := proto.CloneOf(req)
		next.PageToken, next.PageSize = token, cmp.Or(req.GetPageSize(), fullPage)
		page, err := unary(ctx, c, c.Archives.ListEntries, next)
		return page.GetEntries(), page.GetNextPageToken(), err
	})
}

// Versions yields the versions of an entry that its archive serves, newest first.
func (c *Client) Versions(ctx context.Context, address *archivev1.EntryAddress) iter.Seq2[*archivev1.EntryManifest, error] {
	return Pages(func(token string) ([]*archivev1.EntryManifest, string, error) {
		page, err := unary(ctx, c, c.Archives.ListVersions, &archivev1.ListVersionsRequest{Address: address, PageSize: fullPage, PageToken: token})
		return page.GetVersions(), page.GetNextPageToken(), err
	})
}

// UploadRendition sets one rendition to the bytes of body, as Upload does a raw file.
func (c *Client) UploadRendition(ctx context.Context, header *archivev1.UploadRenditionHeader, body io.Reader) (reply *archivev1.UploadRenditionResponse, err error) {
	header.Write = cmp.Or(header.GetWrite(), &archivev1.EntryWrite{})
	nameOperation(&header.Write.OperationId)
	rest := &counter{Reader: body}
	err = c.write(ctx, header.GetWrite().GetOperationId(), func() error {
		if reply, err = c.uploadRendition(ctx, header, rest); err != nil && !rest.rewind() {
			return final{err}
		}
		return err
	})
	return reply, err
}

func (c *Client) uploadRendition(ctx context.Context, header *archivev1.UploadRenditionHeader, body io.Reader) (*archivev1.UploadRenditionResponse, error) {
	// Cancelling, unlike the half-close, tells the store that the bytes are not complete.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := c.Archives.UploadRendition(ctx)
	if err != nil {
		return nil, err
	}
	var sum string
	if err = send(stream, &archivev1.UploadRenditionRequest{Frame: &archivev1.UploadRenditionRequest_Header{Header: header}}); err == nil {
		sum, err = sendFrames(body, func(data []byte) error {
			return send(stream, &archivev1.UploadRenditionRequest{Frame: &archivev1.UploadRenditionRequest_Data{Data: data}})
		})
	}
	if err == nil {
		err = send(stream, &archivev1.UploadRenditionRequest{Frame: &archivev1.UploadRenditionRequest_Sha256{Sha256: sum}})
	}
	if err != nil && !errors.Is(err, errEnded) {
		return nil, err
	}
	return stream.CloseAndRecv()
}

// DownloadRendition writes a rendition, or a part of it, to w, as Download does a raw file. A host that streams none sends it in one message.
func (c *Client) DownloadRendition(ctx context.Context, req *archivev1.ReadRenditionRequest, w io.Writer, started func(*archivev1.ReadRenditionHeader)) (*archivev1.ReadRenditionHeader, error) {
	var header *archivev1.ReadRenditionHeader
	begin := func(first *archivev1.ReadRenditionHeader) {
		if header = first; started != nil {
			started(header)
		}
	}
	to := &landing{to: w, digest: sha256.New()}
	err := c.Retry(ctx, func() error {
		if r := header.GetRendition(); r != nil {
			req = &archivev1.ReadRenditionRequest{
				Address: req.GetAddress(), Version: header.GetVersion(), Rendition: &archivev1.RenditionKey{Name: r.GetName(), SubKey: r.GetSubKey()},
				Offset: header.GetOffset() + to.written, Length: new(header.GetLength() - to.written),
			}
		}
		return receive(ctx, c.Archives.ReadRendition, req, func(frame *archivev1.ReadRenditionResponse) error {
			if header == nil {
				begin(frame.GetHeader())
			}
			return to.take(frame.GetData())
		})
	})
	if Failure(err).GetReason() == repov2.Reason_NOT_IN_PROFILE && req.GetOffset() == 0 && req.Length == nil && req.GetSectionId() == "" {
		var got *archivev1.GetEntryResponse
		if got, err = unary(ctx, c, c.Archives.GetEntry, &archivev1.GetEntryRequest{
			Address: req.GetAddress(), Version: req.GetVersion(), Renditions: []*archivev1.RenditionKey{cmp.Or(req.GetRendition(), &archivev1.RenditionKey{})},
		}); err == nil {
			only := got.GetRenditions()[0]
			begin(&archivev1.ReadRenditionHeader{
				Version: got.GetManifest().GetEntry().GetVersion(), Rendition: only.GetRendition(), Length: int64(len(only.GetData())), Whole: true, Verified: true,
			})
			err = to.take(only.GetData())
		}
	}
	if err = cmp.Or(err, to.check(header.GetLength(), header.GetRendition().GetSizeBytes(), header.GetRendition().GetSha256())); err != nil {
		return nil, err
	}
	return header, nil
}

package read

import (
	"cmp"
	"context"

	"github.com/docket/docket/internal/auth"
	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/platform/xslices"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// wholeBytes is the most content that a bulk read sends in one message.
const wholeBytes = 1 << 20

// Item is one read of a bulk stream.
type Item struct {
	Caller  *auth.Caller
	Request *repov2.ReadDocumentRequest
	// Err is set on an item that is refused already.
	Err error
	// Done is called once it has been answered.
	Done func()

	revision *catalog.Revision
}

// LookUpItems finds the revisions of some items in one query.
func (r *Reader) LookUpItems(ctx context.Context, items []*Item) {
	var open []*Item
	for _, item := range items {
		if item.Err == nil {
			item.Err = item.Caller.AuthorizeAccount(item.Request.GetAddress().GetAccountId())
		}
		if item.Err == nil {
			open = append(open, item)
		}
	}
	found, err := r.catalog.TryGetRevisions(ctx, xslices.Map(open, func(item *Item) catalog.RevisionRef {
		return catalog.RevisionRef{Viewer: item.Caller.Viewer, Address: item.Request.GetAddress(), Revision: item.Request.GetRevision(), Prefetch: true}
	}))
	for i, item := range open {
		item.revision = found[i]
		item.Err = cmp.Or(err, checkContent(item.Request, found[i]))
	}
}

// SendItem sends an item that has been looked up. Its error is the item's, unless it is one of send's.
func (r *Reader) SendItem(ctx context.Context, item *Item, send func(*repov2.ReadDocumentsResponse) error) error {
	defer item.Done()
	if item.Err != nil {
		return item.Err
	}
	s, err := selectTyped(item.revision, item.Request)
	if err != nil {
		return err
	}
	if s.size > wholeBytes {
		return r.stream(ctx, item.revision, s, func(frame *repov2.ReadDocumentResponse) error {
			return send(&repov2.ReadDocumentsResponse{Result: &repov2.ReadDocumentsResponse_Frame{Frame: frame}})
		})
	}
	doc, err := r.assemble(ctx, item.revision, s, false)
	if err != nil {
		return err
	}
	return send(&repov2.ReadDocumentsResponse{Result: &repov2.ReadDocumentsResponse_Document{
		Document: &repov2.GetDocumentResponse{Accession: item.revision.Accession, Document: doc},
	}})
}

package listing

import (
	"context"

	"github.com/docket/docket/internal/auth"
	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/platform/pagination"
	"github.com/docket/docket/internal/postgres"
	"github.com/docket/docket/internal/validation/concept"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// Lister lists documents. A row's owner and lookup fields stay encoded, for its caller to decode.
type Lister struct {
	db       *postgres.DB
	catalog  *catalog.Catalog
	concepts *concept.Mounts
}

// NewLister returns a lister that expands concept filters with concepts.
func NewLister(db *postgres.DB, cat *catalog.Catalog, concepts *concept.Mounts) *Lister {
	return &Lister{db: db, catalog: cat, concepts: concepts}
}

// List returns a page of the documents that a caller may read. The request must have passed its buf.validate rules.
func (l *Lister) List(ctx context.Context, caller *auth.Caller, req *repov2.ListDocumentsRequest) (*repov2.ListDocumentsResponse, error) {
	scope, err := l.NewScope(ctx, caller, req)
	if err != nil {
		return nil, err
	}
	p, err := pagination.ParseBinary(req, scope.Name)
	if err != nil {
		return nil, err
	}
	q, reply := scope.query, &repov2.ListDocumentsResponse{ConceptEvidence: scope.Evidence}
	if q.rows = p.FetchCount(); p.After != "" {
		q.resume([]byte(p.After))
	}
	rows, err := l.find(ctx, q)
	reply.Documents, reply.NextPageToken = pagination.Trim(p, rows, q.getSortKey)
	return reply, err
}

// GetOne returns the row of a document, deleted or not, if a viewer may read it.
func (l *Lister) GetOne(ctx context.Context, viewer catalog.Viewer, address *repov2.NodeAddress) ([]*repov2.ListedDocument, error) {
	q := newQuery(address.GetAccountId(), callNumber(address), append(callNumber(address), 0), nil, 1)
	viewer, err := l.catalog.AddArchiveIdentities(ctx, viewer, address.GetAccountId())
	if err != nil {
		return nil, err
	}
	q.restrictToViewer(viewer)
	return l.find(ctx, q)
}

// Package rebuild works out the catalog's projections again from stored parts: lookup fields, tags, links and words.
package rebuild

import (
	"cmp"
	"context"
	"log/slog"
	"slices"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/document/read"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/platform/xslices"
	"github.com/docket/docket/internal/postgres"
	"github.com/docket/docket/internal/projection"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// batchSize is the most documents that one transaction locks.
const batchSize = 64

// Progress is how far the rebuild of an account has come.
type Progress struct {
	Account string `json:"account"`
	// After is the catalog's id for the last document done.
	After   int64 `json:"after"`
	Rebuilt int64 `json:"rebuilt"`
	Damaged int64 `json:"damaged"`
	Done    bool  `json:"done"`
}

// Rebuilder rebuilds while saves go on.
type Rebuilder struct {
	db          *postgres.DB
	catalog     *catalog.Catalog
	reader      *read.Reader
	projections *projection.Registry
	log         *slog.Logger
}

// NewRebuilder returns a rebuilder of projections.
func NewRebuilder(
	db *postgres.DB, cat *catalog.Catalog, reader *read.Reader, projections *projection.Registry, log *slog.Logger,
) *Rebuilder {
	return &Rebuilder{db: db, catalog: cat, reader: reader, projections: projections, log: log}
}

// batch is the next few documents of a rebuild.
type batch struct {
	Progress
	size, parallelism int
	// damage has the cause for each document that could not be read, by its id in the catalog.
	damage map[int64]error
}

// RebuildBatch rebuilds the documents that follow progress, for a Rebuild workflow that the first release started.
func (r *Rebuilder) RebuildBatch(ctx context.Context, progress Progress) (Progress, error) {
	b := &batch{Progress: progress, size: batchSize, parallelism: 1}
	err := r.rebuildBatch(ctx, b)
	b.Damaged += int64(len(b.damage))
	return b.Progress, err
}

// rebuildBatch rebuilds the next documents in the order of their call numbers, and advances b past them.
func (r *Rebuilder) rebuildBatch(ctx context.Context, b *batch) error {
	addresses, err := r.listNextDocuments(ctx, b)
	if err != nil {
		return err
	}
	if err := r.projections.RebuildFollowers(ctx, b.Account, addresses); err != nil {
		return err
	}
	b.Done, b.damage = len(addresses) < b.size, map[int64]error{}
	// A document that gets a new revision meanwhile is read again.
	for len(addresses) > 0 {
		revisions, err := r.readRevisions(ctx, addresses, b)
		if err != nil {
			return err
		}
		err = r.db.Transact(ctx, func(tx *postgres.Tx) (err error) {
			addresses, err = r.projections.Replace(ctx, tx, revisions)
			return err
		})
		if err != nil {
			return err
		}
		b.Rebuilt += int64(len(revisions) - len(addresses))
	}
	return nil
}

// listNextDocuments advances b.After past the documents that it returns.
func (r *Rebuilder) listNextDocuments(ctx context.Context, b *batch) ([]*repov2.NodeAddress, error) {
	var addresses []*repov2.NodeAddress
	err := r.db.QueryByKey(ctx, func(row pgx.Row) error {
		address := &repov2.NodeAddress{AccountId: b.Account}
		addresses = append(addresses, address)
		return row.Scan(&b.After, &address.GraphId, &address.GraphAddressId, &address.DocId)
	}, `
		SELECT d.* FROM (SELECT) one LEFT JOIN documents last ON last.document_id = $2 CROSS JOIN LATERAL (
			SELECT document_id, graph_id, graph_address_id, doc_id FROM documents
			WHERE account_id = $1 AND revision > purged_through
				AND (account_id, graph_id, graph_address_id, doc_id) > ($1, coalesce(last.graph_id, ''), coalesce(last.graph_address_id, ''), coalesce(last.doc_id, ''))
			ORDER BY graph_id, graph_address_id, doc_id LIMIT $3) d`, b.Account, b.After, b.size)
	return addresses, err
}

// readRevisions returns the current revisions at addresses, and adds to b those that are damaged.
func (r *Rebuilder) readRevisions(
	ctx context.Context, addresses []*repov2.NodeAddress, b *batch,
) ([]projection.Revision, error) {
	found, err := r.catalog.TryGetRevisions(ctx, xslices.Map(addresses, func(address *repov2.NodeAddress) catalog.RevisionRef {
		return catalog.RevisionRef{Viewer: catalog.ProcessViewer, Address: address, Prefetch: true}
	}))
	if err != nil {
		return nil, err
	}
	found = slices.DeleteFunc(found, (*catalog.Revision).IsPurged)
	cores, readErrors := make([]*projection.Core, len(found)), make([]error, len(found))
	var group errgroup.Group
	group.SetLimit(b.parallelism)
	for i, revision := range found {
		group.Go(func() error {
			core, err := r.reader.OpenCore(ctx, revision)
			if readErrors[i] = cmp.Or(revision.Damage, err); readErrors[i] == nil {
				cores[i] = projection.NewCore(revision.Accession.GetAddress(), core.Content, core.FindMarks())
			}
			return nil
		})
	}
	_ = group.Wait() // each revision has its own error
	var revisions []projection.Revision
	for i, revision := range found {
		switch err := readErrors[i]; {
		case errs.HasReason(err, repov2.Reason_DATA_LOSS):
			r.log.Error("a document's rows cannot be rebuilt", "cause", errs.From(err).Code())
			b.damage[revision.Head.DocumentID] = err
		case err != nil:
			return nil, err
		default:
			revisions = append(revisions, projection.Revision{
				DocumentID: revision.Head.DocumentID, Accession: revision.Accession, Contents: revision.Contents, Core: cores[i],
			})
		}
	}
	return revisions, nil
}

// Package export takes an account's records and bytes out of the store, and puts them back as they were.
// An import is the one write that admission does not see: it verifies digests, and trusts the recorded verdicts.
package export

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/platform/xslices"
	"github.com/docket/docket/internal/postgres"
	"github.com/docket/docket/internal/storage/object"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

// Exporter exports accounts for the operator. Requests must have passed their buf.validate rules.
type Exporter struct {
	db      *postgres.DB
	catalog *catalog.Catalog
	objects *object.Store
}

// NewExporter returns an exporter of the records in db and the bytes in objects.
func NewExporter(db *postgres.DB, cat *catalog.Catalog, objects *object.Store) *Exporter {
	return &Exporter{db: db, catalog: cat, objects: objects}
}

// CompareRevisions returns the current revision of each document, unless one has another revision under a number that is marked.
func (e *Exporter) CompareRevisions(ctx context.Context, marks []*docketv1.RevisionMark) ([]int64, error) {
	revisions := make([]int64, len(marks))
	return revisions, e.db.QueryByKey(ctx, func(row pgx.Row) error {
		var (
			n, revision int64
			at          *timestamppb.Timestamp
		)
		if err := row.Scan(&n, &revision, postgres.Time(&at)); err != nil {
			return err
		}
		mark := marks[n-1]
		if revisions[n-1] = revision; at != nil && !at.AsTime().Equal(mark.GetCommittedAt().AsTime()) {
			return newHistoryError(mark.GetAddress(), "has one revision %d in the store, and another in the export", mark.GetRevision())
		}
		return nil
	}, `
		SELECT n, revision, (SELECT committed_at FROM revisions WHERE document_id = d.document_id AND revision = ($5::bigint[])[n])
		FROM `+catalog.AddressRowsSQL+` CROSS JOIN LATERAL (`+catalog.DocumentAtAddressSQL+`) d`,
		catalog.AddressArgs(xslices.Map(marks, (*docketv1.RevisionMark).GetAddress), xslices.Map(marks, (*docketv1.RevisionMark).GetRevision))...)
}

func newHistoryError(address *repov2.NodeAddress, format string, args ...any) error {
	return errs.New(repov2.Reason_HISTORY_DIFFERS, "document %q at node %q of graph %q %s",
		address.GetDocId(), address.GetGraphAddressId(), address.GetGraphId(), fmt.Sprintf(format, args...))
}

// Package link keeps the static links of current revisions, for backlinks.
package link

import (
	"context"
	"crypto/sha256"
	"slices"

	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/document/typed"
	"github.com/docket/docket/internal/platform/xslices"
	"github.com/docket/docket/internal/postgres"
	"github.com/docket/docket/internal/projection"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// Projection writes the table links.
type Projection struct{}

var _ projection.Current = Projection{}

// GetTables implements projection.Projection.
func (Projection) GetTables() []string { return []string{"links"} }

// BeginUpdate implements projection.Current.
func (p Projection) BeginUpdate(tx *postgres.Tx, _ []*repov2.NodeAddress) func([]projection.Revision) {
	return func(revisions []projection.Revision) {
		carriesCore := func(r projection.Revision) bool { return r.Core == nil && !r.Accession.GetTombstone() }
		p.Replace(tx, slices.DeleteFunc(slices.Clone(revisions), carriesCore))
	}
}

// Erase implements projection.Projection.
func (Projection) Erase(_ context.Context, tx *postgres.Tx, _ string, documents []*catalog.Document) error {
	deleteLinks(tx, xslices.Map(documents, (*catalog.Document).GetID))
	return nil
}

func deleteLinks(tx *postgres.Tx, documentIDs []int64) {
	if len(documentIDs) > 0 {
		tx.Exec(`DELETE FROM links WHERE document_id = ANY($1::bigint[])`, documentIDs)
	}
}

func hashAddress(address *repov2.NodeAddress) []byte {
	sum := sha256.Sum256([]byte(document.CallNumber(address)))
	return sum[:16]
}

// Replace implements projection.Current.
func (Projection) Replace(tx *postgres.Tx, revisions []projection.Revision) {
	type row struct {
		typed.Link
		documentID int64
		source     *repov2.NodeAddress
		position   int32
	}
	var rows []row
	for _, revision := range revisions {
		if revision.Core == nil {
			continue
		}
		for position, l := range revision.Core.Links {
			if l.GetStaticTarget() != nil {
				rows = append(rows, row{l, revision.DocumentID, revision.GetAddress(), int32(position)})
			}
		}
	}
	deleteLinks(tx, xslices.Map(revisions, func(r projection.Revision) int64 { return r.DocumentID }))
	if len(rows) == 0 {
		return
	}
	tx.Exec(`
		INSERT INTO links (document_id, position, call_number, field_path, ordinal, relation, target, pinned_revision)
		SELECT * FROM unnest($1::bigint[], $2::int[], $3::bytea[], $4::text[], $5::int[], $6::text[], $7::bytea[], $8::bigint[])`,
		xslices.Map(rows, func(r row) int64 { return r.documentID }), xslices.Map(rows, func(r row) int32 { return r.position }),
		xslices.Map(rows, func(r row) []byte { return []byte(document.CallNumber(r.source)) }), xslices.Map(rows, row.GetFieldPath),
		xslices.Map(rows, row.GetOrdinal), xslices.Map(rows, row.GetRelation),
		xslices.Map(rows, func(r row) []byte { return hashAddress(r.GetStaticTarget().GetAddress()) }),
		xslices.Map(rows, func(r row) int64 { return r.GetStaticTarget().GetRevision() }))
}

package entry

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/document/typed"
	"github.com/docket/docket/internal/platform/xslices"
	"github.com/docket/docket/internal/postgres"
	"github.com/docket/docket/internal/projection"
)

// Projection writes the tables archive_entries and renditions.
type Projection struct{}

var _ projection.History = Projection{}

// GetTables implements projection.Projection.
func (Projection) GetTables() []string { return []string{"archive_entries", "renditions"} }

// Append implements projection.History. What jobs have done is about one basis, so a new basis resets it.
func (Projection) Append(tx *postgres.Tx, revisions []projection.Revision) {
	var versions []projection.Revision
	for _, revision := range revisions {
		if document.IsEntry(revision.GetAddress()) {
			versions = append(versions, revision)
		}
	}
	if len(versions) == 0 {
		return
	}
	// Jobs lock these rows in the same order.
	slices.SortFunc(versions, func(a, b projection.Revision) int {
		return cmp.Compare(document.CallNumber(a.GetAddress()), document.CallNumber(b.GetAddress()))
	})
	text := func(value func(projection.Revision) string) []string { return xslices.Map(versions, value) }
	ids := xslices.Map(versions, func(v projection.Revision) int64 { return v.DocumentID })
	const same = `e.basis = excluded.basis`
	tx.Exec(`
		INSERT INTO archive_entries AS e (account_id, archive, entry_id, document_id, deleted, versions, classification, basis, activity)
		SELECT account_id, archive, entry_id, document_id, deleted, (NOT deleted)::int, classification, basis, CASE WHEN auto AND basis <> '' THEN $9::smallint END
		FROM unnest($1::text[], $2::text[], $3::text[], $4::bigint[], $5::boolean[], $6::smallint[], $7::text[], $8::boolean[])
			q (account_id, archive, entry_id, document_id, deleted, classification, basis, auto)
		ON CONFLICT (account_id, archive, entry_id) DO UPDATE SET
			deleted = excluded.deleted, versions = e.versions + excluded.versions, classification = excluded.classification, basis = excluded.basis,
			activity = CASE WHEN `+same+` THEN e.activity ELSE excluded.activity END, job_id = CASE WHEN `+same+` THEN e.job_id END,
			outcome = CASE WHEN `+same+` THEN e.outcome ELSE 0 END, report = CASE WHEN `+same+` THEN e.report END, complete = e.complete AND `+same,
		text(func(v projection.Revision) string { return v.GetAddress().GetAccountId() }),
		text(func(v projection.Revision) string { return v.GetAddress().GetGraphAddressId() }),
		text(func(v projection.Revision) string { return v.GetAddress().GetDocId() }), ids,
		xslices.Map(versions, func(v projection.Revision) bool { return v.Accession.GetTombstone() }),
		xslices.Map(versions, func(v projection.Revision) int16 { return int16(v.Edit.GetState()) }), text(func(v projection.Revision) string { return v.Edit.GetBasis() }),
		xslices.Map(versions, func(v projection.Revision) bool { return v.Edit.GetAutoBridge() }), statePending)

	var (
		documents, sizes []int64
		objects          []catalog.ID
		names            []string
	)
	for _, v := range versions {
		add := func(name string, object []byte, size int64) {
			documents, objects, names, sizes = append(documents, v.DocumentID), append(objects, catalog.ID(object)), append(names, name), append(sizes, size)
		}
		for _, file := range v.Contents.GetFiles() {
			name, _, _ := strings.Cut(file.GetEntry().GetBlobId(), "/")
			add(name, file.GetObjectId(), file.GetEntry().GetSizeBytes())
		}
		if part := typed.Find(v.Contents, document.Key{Part: document.Parsed}); part != nil {
			add(Parsed, part.GetObjectId(), part.GetEntry().GetSizeBytes())
		}
	}
	tx.Exec(`UPDATE renditions SET current = false WHERE document_id = ANY($1::bigint[]) AND current AND object_id <> ALL(coalesce($2::uuid[], '{}'))`, ids, objects)
	tx.Exec(`
		INSERT INTO renditions AS r SELECT *, true FROM unnest($1::bigint[], $2::uuid[], $3::text[], $4::bigint[])
		ON CONFLICT (document_id, object_id) DO UPDATE SET current = true WHERE NOT r.current`, documents, objects, names, sizes)
}

// Erase implements projection.Projection.
func (Projection) Erase(_ context.Context, tx *postgres.Tx, accountID string, documents []*catalog.Document) error {
	for _, d := range documents {
		if document.IsEntry(d.Address) {
			tx.Exec(`DELETE FROM archive_entries WHERE (account_id, archive, entry_id) = ($1, $2, $3)`,
				accountID, d.Address.GetGraphAddressId(), d.Address.GetDocId())
		}
	}
	tx.Exec(`DELETE FROM renditions WHERE document_id = ANY($1::bigint[])`, xslices.Map(documents, (*catalog.Document).GetID))
	return nil
}

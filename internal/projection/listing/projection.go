package listing

import (
	"bytes"
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/platform/xslices"
	"github.com/docket/docket/internal/postgres"
	"github.com/docket/docket/internal/projection"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// Projection writes the tables entries and postings.
type Projection struct{}

var _ projection.Current = Projection{}

// GetTables implements projection.Projection.
func (Projection) GetTables() []string { return []string{"entries", "postings"} }

// BeginUpdate implements projection.Current.
func (Projection) BeginUpdate(tx *postgres.Tx, revised []*repov2.NodeAddress) func([]projection.Revision) {
	before := readTerms(tx, revised)
	return func(revisions []projection.Revision) { upsertEntries(tx, xslices.Map(revisions, newEntry), before) }
}

// Replace implements projection.Current.
func (Projection) Replace(tx *postgres.Tx, revisions []projection.Revision) {
	deleteEntries(tx, xslices.Map(revisions, projection.Revision.GetAddress))
	upsertEntries(tx, xslices.Map(revisions, newEntry), nil)
}

// Erase implements projection.Projection.
func (Projection) Erase(_ context.Context, tx *postgres.Tx, _ string, documents []*catalog.Document) error {
	deleteEntries(tx, xslices.Map(documents, (*catalog.Document).GetAddress))
	return nil
}

// entryRow is a row of entries.
type entryRow struct {
	catalog.NewRevision
	core coreColumns
}

func newEntry(revision projection.Revision) entryRow {
	if revision.Accession.GetTombstone() {
		return entryRow{revision.NewRevision, tombstoneColumns}
	}
	return entryRow{revision.NewRevision, newCoreColumns(revision.GetAddress(), revision.Core)}
}

// storedTerms has the terms that entries have, by call number.
type storedTerms map[string][]term

func callNumber(address *repov2.NodeAddress) []byte { return []byte(document.CallNumber(address)) }

// readTerms returns the terms of locked documents. The next flush fills them in.
func readTerms(tx *postgres.Tx, addresses []*repov2.NodeAddress) storedTerms {
	before := storedTerms{}
	if len(addresses) == 0 {
		return before
	}
	tx.Query(func(row pgx.Row) error {
		var (
			call  []byte
			terms []term
		)
		err := row.Scan(&call, &terms)
		before[string(call)] = terms
		return err
	}, `SELECT call_number, terms FROM entries WHERE call_number = ANY($1::bytea[])`, xslices.Map(addresses, callNumber))
	return before
}

func compare(a, b term) int { return bytes.Compare(a[:], b[:]) }

func sorted(terms []term) []term {
	slices.SortFunc(terms, compare)
	return slices.Compact(terms)
}

func (e entryRow) terms(before, done []term) []term {
	a := e.Accession
	v := newTermBuilder(a.GetAddress().GetAccountId())
	terms := slices.Concat(e.core.terms, v.getSaveTerms(a))
	if e.Rules != nil {
		terms = append(terms, v.readers(e.Rules.Readers)...)
	}
	if !a.GetTombstone() {
		terms = append(terms, v.term(ofParts, xslices.Map(done, func(name term) string { return string(name[:]) })...))
	}
	for _, t := range before {
		if (t[kindAt] == ofCore && e.core.lookup == nil) || (t[kindAt] == ofRules && e.Rules == nil) {
			terms = append(terms, t)
		}
	}
	return sorted(terms)
}

// upsertEntries writes the entries of locked documents, whose rows have their new rules already.
func upsertEntries(tx *postgres.Tx, entries []entryRow, before storedTerms) {
	if len(entries) == 0 {
		return
	}
	var (
		terms, done postgres.ListColumn[term]
		calls       [][]byte
	)
	for i := range entries {
		e := &entries[i]
		call, parts := callNumber(e.Accession.GetAddress()), findDoneParts(e.Contents)
		terms.Add(e.terms(before[string(call)], parts))
		done.Add(parts)
		calls = append(calls, call)
	}
	// A posting has the time of its entry, so all of them change.
	if len(before) > 0 {
		deletePostings(tx, calls)
	}
	column := func(value func(entryRow) []byte) [][]byte { return xslices.Map(entries, value) }
	tx.Exec(`
		WITH put AS (INSERT INTO entries AS e (call_number, account_id, revision, owner, verdict, tombstone, readers, denied, terms, done,
			time_up, time_down, title_up, title_down, expiry, lookup, bodied, bare)
		SELECT call_number, d.account_id, d.revision, owner, verdict, tombstone, d.readers, d.denied, ($14::uuid[])[t1:t2], coalesce(($17::uuid[])[d1:d2], '{}'),
			time_up, time_down, title_up, title_down, expiry, lookup, bodied, bare
		FROM unnest($1::bigint[], $2::bytea[], $3::bytea[], $4::smallint[], $5::boolean[], $6::bytea[], $7::bytea[], $8::bytea[], $9::bytea[],
				$10::bytea[], $11::bytea[], $12::int[], $13::int[], $15::int[], $16::int[], $18::boolean[], $19::boolean[])
			q (document_id, call_number, owner, verdict, tombstone, time_up, time_down, title_up, title_down, expiry, lookup, t1, t2, d1, d2, bodied, bare)
		CROSS JOIN LATERAL (SELECT * FROM documents WHERE document_id = q.document_id LIMIT 1) d
		ON CONFLICT (call_number) DO UPDATE SET
			(revision, owner, verdict, tombstone, readers, denied, terms, done, time_up, time_down, title_up, title_down, expiry, lookup, bodied, bare) =
			(excluded.revision, excluded.owner, excluded.verdict, excluded.tombstone, excluded.readers, excluded.denied, excluded.terms, excluded.done,
				excluded.time_up, excluded.time_down, coalesce(excluded.title_up, e.title_up), coalesce(excluded.title_down, e.title_down),
				coalesce(excluded.expiry, e.expiry), coalesce(excluded.lookup, e.lookup), coalesce(excluded.bodied, e.bodied), excluded.bare)
		RETURNING terms, call_number, time_up, substr(coalesce(title_up, ''), 1, $20) title)
		INSERT INTO postings SELECT unnest(terms), call_number, time_up, title FROM put`,
		xslices.Map(entries, func(e entryRow) int64 { return e.DocumentID }), calls,
		column(func(e entryRow) []byte { return postgres.Encode(e.Accession.GetOwner()) }),
		xslices.Map(entries, func(e entryRow) int16 { return int16(e.Accession.GetValidationStatus()) }),
		xslices.Map(entries, func(e entryRow) bool { return e.Accession.GetTombstone() }),
		column(func(e entryRow) []byte { return encodeTime(e.Accession.GetCommittedAt()) }), column(func(e entryRow) []byte { return invertKey(encodeTime(e.Accession.GetCommittedAt())) }),
		column(func(e entryRow) []byte { return e.core.titleUp }), column(func(e entryRow) []byte { return e.core.titleDown }),
		column(func(e entryRow) []byte { return e.core.expiry }), column(func(e entryRow) []byte { return e.core.lookup }),
		terms.First, terms.Last, terms.Values, done.First, done.Last, done.Values,
		xslices.Map(entries, func(e entryRow) *bool { return e.core.bodied }), xslices.Map(entries, entryRow.hasNoText), postedTitle)
}

func deletePostings(tx *postgres.Tx, callNumbers [][]byte) {
	tx.Exec(`
		DELETE FROM postings p USING (SELECT call_number, unnest(terms) term FROM entries WHERE call_number = ANY($1::bytea[])) q
		WHERE p.term = q.term AND p.call_number = q.call_number`, callNumbers)
}

// deleteEntries deletes the entries of locked documents.
func deleteEntries(tx *postgres.Tx, addresses []*repov2.NodeAddress) {
	calls := xslices.Map(addresses, callNumber)
	deletePostings(tx, calls)
	tx.Exec(`DELETE FROM entries WHERE call_number = ANY($1::bytea[])`, calls)
}

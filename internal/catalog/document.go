package catalog

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/docket/docket/internal/platform/xslices"
	"github.com/docket/docket/internal/postgres"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// Head is a document's compare-and-set row.
type Head struct {
	DocumentID, Revision, PurgedThrough int64
}

// IsEmpty reports whether a call number holds nothing: it is new, or all its revisions are purged.
func (h Head) IsEmpty() bool { return h.Revision == h.PurgedThrough }

// AddressArgs returns call numbers as the four arguments that make rows q.
func AddressArgs(addresses []*repov2.NodeAddress, more ...any) []any {
	return append([]any{
		xslices.Map(addresses, (*repov2.NodeAddress).GetAccountId), xslices.Map(addresses, (*repov2.NodeAddress).GetGraphId),
		xslices.Map(addresses, (*repov2.NodeAddress).GetGraphAddressId), xslices.Map(addresses, (*repov2.NodeAddress).GetDocId),
	}, more...)
}

// AddressRowsSQL makes rows q, numbered n in their order, of the call numbers that AddressArgs passes.
const AddressRowsSQL = `unnest($1::text[], $2::text[], $3::text[], $4::text[]) WITH ORDINALITY q (account_id, graph_id, graph_address_id, doc_id, n)`

// DocumentAtAddressSQL finds the document at the call number of a row q. A LIMIT keeps a
// lateral subquery from being merged into a join, so it is one index lookup a row.
const DocumentAtAddressSQL = `
	SELECT * FROM ruled_documents
	WHERE account_id = q.account_id AND graph_id = q.graph_id AND graph_address_id = q.graph_address_id AND doc_id = q.doc_id LIMIT 1`

// LockMode says how LockDocuments locks. Every lock lasts until the transaction ends.
type LockMode string

const (
	// LockShared blocks writers of the documents that exist.
	LockShared LockMode = "FOR SHARE"
	// LockExclusive blocks writers and LockShared on the documents that exist.
	LockExclusive LockMode = "FOR NO KEY UPDATE"
	// LockOrInsert is LockExclusive, and inserts a row at revision 0 for each document that has none.
	LockOrInsert LockMode = "insert"
)

// LockDocuments locks the documents at addresses, in the order of their call numbers.
// Only a later statement sees what the previous holder of a lock has committed.
func LockDocuments(tx *postgres.Tx, mode LockMode, addresses []*repov2.NodeAddress) {
	lockDocuments(tx, mode, AddressRowsSQL, AddressArgs(addresses)...)
}

// lockDocuments takes the call numbers from the rows q of addressesSQL.
func lockDocuments(tx *postgres.Tx, mode LockMode, addressesSQL string, args ...any) {
	sorted := `SELECT DISTINCT q.account_id COLLATE "C", q.graph_id COLLATE "C", q.graph_address_id COLLATE "C", q.doc_id COLLATE "C"
		FROM ` + addressesSQL + ` ORDER BY 1, 2, 3, 4`
	if mode == LockOrInsert {
		// The update changes no row, and still locks it.
		tx.Exec(`INSERT INTO documents (account_id, graph_id, graph_address_id, doc_id) `+sorted+`
			ON CONFLICT ON CONSTRAINT documents_call_number DO UPDATE SET revision = 0 WHERE false`, args...)
		return
	}
	tx.Exec(`SELECT FROM (`+sorted+`) q CROSS JOIN LATERAL (`+documentRowSQL+` `+string(mode)+`) d`, args...)
}

// documentRowSQL is DocumentAtAddressSQL on the table, where an archive's entry has its own rules and not its archive's.
const documentRowSQL = `
	SELECT * FROM documents
	WHERE (account_id, graph_id, graph_address_id, doc_id) = (q.account_id, q.graph_id, q.graph_address_id, q.doc_id) LIMIT 1`

// DocumentsAtAddressesSQL joins the rows q of AddressRowsSQL to the rows d of the documents that exist.
const DocumentsAtAddressesSQL = AddressRowsSQL + ` CROSS JOIN LATERAL (` + documentRowSQL + `) d`

// ReadHeads returns an element for each address, which the next flush sets if the document has a row.
// Equal addresses share one Head.
func ReadHeads(tx *postgres.Tx, addresses []*repov2.NodeAddress) []*Head {
	heads := make([]*Head, len(addresses))
	headsByID := map[int64]*Head{}
	tx.Query(func(row pgx.Row) error {
		var (
			ordinal int
			head    Head
		)
		if err := row.Scan(&ordinal, &head.DocumentID, &head.Revision, &head.PurgedThrough); err != nil {
			return err
		}
		if headsByID[head.DocumentID] == nil {
			headsByID[head.DocumentID] = &head
		}
		heads[ordinal-1] = headsByID[head.DocumentID]
		return nil
	}, `SELECT q.n, d.document_id, d.revision, d.purged_through FROM `+DocumentsAtAddressesSQL, AddressArgs(addresses)...)
	return heads
}

// Document is a document's row, with the state of its current revision.
type Document struct {
	Head
	Address *repov2.NodeAddress
	// Readers are the identities in the row's own rules.
	Readers []string
	// IsLive is set if the current revision is not a tombstone.
	IsLive bool
	Owner  *repov2.SaveOwner
	// SavedAt is the commit time of the last revision that is not a tombstone.
	SavedAt time.Time
}

// GetID returns the document's id in the catalog.
func (d *Document) GetID() int64 { return d.DocumentID }

// GetAddress returns the document's call number.
func (d *Document) GetAddress() *repov2.NodeAddress { return d.Address }

// ReadDocuments flushes tx, and returns the documents at addresses that exist, in the order of their call numbers.
func ReadDocuments(ctx context.Context, tx *postgres.Tx, addresses []*repov2.NodeAddress) ([]*Document, error) {
	var documents []*Document
	tx.Query(func(row pgx.Row) error {
		var (
			ordinal int
			d       Document
		)
		err := row.Scan(&ordinal, &d.DocumentID, &d.Revision, &d.PurgedThrough, &d.Readers,
			&d.IsLive, postgres.Decoded(&d.Owner), &d.SavedAt)
		if err != nil {
			return err
		}
		d.Address = addresses[ordinal-1]
		documents = append(documents, &d)
		return nil
	}, `
		SELECT n, d.document_id, d.revision, d.purged_through, d.readers, coalesce(NOT r.tombstone, false), r.owner, coalesce((
			SELECT committed_at FROM revisions WHERE document_id = d.document_id AND NOT tombstone ORDER BY revision DESC LIMIT 1), 'epoch')
		FROM `+DocumentsAtAddressesSQL+` LEFT JOIN revisions r ON (r.document_id, r.revision) = (d.document_id, d.revision)
		ORDER BY d.graph_id, d.graph_address_id, d.doc_id`, AddressArgs(addresses)...)
	err := tx.Flush(ctx)
	return documents, err
}

// LockAndReadDocuments is LockDocuments with LockExclusive, and then ReadDocuments.
func LockAndReadDocuments(ctx context.Context, tx *postgres.Tx, addresses []*repov2.NodeAddress) ([]*Document, error) {
	LockDocuments(tx, LockExclusive, addresses)
	return ReadDocuments(ctx, tx, addresses)
}

package catalog

import (
	"context"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/postgres"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

// EraseDocuments flushes tx, and removes all content of locked documents whose current revisions are tombstones.
// It marks for deletion the objects that no other document references, and records that in receipt.
func EraseDocuments(ctx context.Context, tx *postgres.Tx, documentIDs []int64, receipt *repov2.PurgeReceipt) error {
	const (
		erased       = ` WHERE document_id = ANY($1::bigint[])`
		objectIDsSQL = `ARRAY(SELECT object_id FROM object_references` + erased + `)`
	)
	MarkPurged(tx, documentIDs)
	tx.Exec(`UPDATE revisions SET contents = '', prefetch = '{}', changed_parts = '{}', tombstone_reason = '', structured_type = ''`+erased,
		documentIDs)
	InsertPurgeEvents(tx, docketv1.EventKind_EVENT_KIND_PURGE, receipt.GetDocuments())
	marked := lockAndMarkUnreferenced(tx, objectIDsSQL, documentIDs)
	tx.Query(func(row pgx.Row) error {
		address := &repov2.NodeAddress{AccountId: receipt.GetAccountId()}
		retained := &repov2.RetainedCopy{Address: address}
		receipt.Retained = append(receipt.Retained, retained)
		return row.Scan(&address.GraphId, &address.GraphAddressId, &address.DocId, &retained.Objects, &retained.Bytes)
	}, `
		SELECT graph_id, graph_address_id, doc_id, count(*), sum(size)
		FROM (SELECT DISTINCT document_id, object_id FROM live_references WHERE object_id = ANY(`+objectIDsSQL+`)) retained
		JOIN documents USING (document_id) JOIN objects USING (object_id)
		GROUP BY 1, 2, 3 ORDER BY 1, 2, 3`, documentIDs)
	// A save that sources from these documents locks their objects while it records a rejection, so that row is visible.
	tx.Exec(`DELETE FROM rejections WHERE document_ids && $1::bigint[]`, documentIDs)
	err := tx.Flush(ctx)
	receipt.Objects, receipt.Bytes = marked.objectCount, marked.byteCount
	return err
}

// MarkPurged makes every revision of some locked documents count as purged, and clears their rules.
func MarkPurged(tx *postgres.Tx, documentIDs []int64) {
	tx.Exec(`
		UPDATE documents SET purged_through = revision, readers = '{}', writers = '{}', denied = '{}', connector_id = ''
		WHERE document_id = ANY($1::bigint[])`, documentIDs)
}

// FindOtherAddresses has the next flush append the other call numbers that have the document id of named.
// It skips through the index from node to node, so that saves need not maintain an index on the id.
func FindOtherAddresses(tx *postgres.Tx, named *repov2.NodeAddress, into *[]*repov2.NodeAddress) {
	tx.Query(func(row pgx.Row) error {
		a := &repov2.NodeAddress{AccountId: named.GetAccountId(), DocId: named.GetDocId()}
		err := row.Scan(&a.GraphId, &a.GraphAddressId)
		if !document.IsDefinition(a) && !proto.Equal(a, named) {
			*into = append(*into, a)
		}
		return err
	}, `
		WITH RECURSIVE node (graph, name) AS (
			SELECT '' COLLATE "C", '' COLLATE "C"
			UNION ALL
			SELECT next.* FROM node CROSS JOIN LATERAL (
				SELECT graph_id, graph_address_id FROM documents WHERE account_id = $1 AND (graph_id, graph_address_id) > (graph, name) ORDER BY 1, 2 LIMIT 1) next)
		SELECT * FROM node WHERE EXISTS (SELECT FROM documents WHERE (account_id, graph_id, graph_address_id, doc_id) = ($1, graph, name, $2) OFFSET 0)`,
		named.GetAccountId(), named.GetDocId())
}

// IsCopyingPurgedObject reports whether a move holds a reservation for an object of account that a purge has released.
func (c *Catalog) IsCopyingPurgedObject(ctx context.Context, account string) (bool, error) {
	var isCopying bool
	err := c.db.Query(ctx, postgres.Into(&isCopying), `
		SELECT true FROM placements p JOIN objects USING (object_id)
		WHERE state = 'reserved' AND account_id = $1 AND NOT EXISTS (SELECT FROM live_references WHERE object_id = p.object_id)
		LIMIT 1`, account)
	return isCopying, err
}

package catalog

import (
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/docket/docket/internal/platform/xslices"
	"github.com/docket/docket/internal/postgres"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// Every transaction locks operations, then documents, then objects, then grants, each in
// key order, so that none waits on another in a circle.

// sameAttemptSQL joins rows q to the operations o that they still hold staged. IS TRUE
// keeps it to the primary key: through the index of staged attempts, each row of
// a batch would scan the whole batch.
const sameAttemptSQL = `o.account_id = q.account_id AND o.operation_id = q.operation_id AND (o.attempt = q.attempt AND o.state = 'staged') IS TRUE`

// LockOperations locks the rows of ops. The result has the deadline of each that is still staged under the same attempt.
func LockOperations(tx *postgres.Tx, ops []*Operation) map[Key]time.Time {
	staged := map[Key]time.Time{}
	tx.Query(func(row pgx.Row) error {
		var (
			key           Key
			isSameAttempt bool
			deadline      time.Time
		)
		err := row.Scan(&key.Account, &key.OperationID, &deadline, &isSameAttempt)
		if isSameAttempt {
			staged[key] = deadline
		}
		return err
	}, `
		SELECT q.account_id, q.operation_id, o.deadline, `+sameAttemptSQL+`
		FROM (SELECT * FROM unnest($1::text[], $2::text[], $3::uuid[]) q (account_id, operation_id, attempt)
			ORDER BY account_id COLLATE "C", operation_id COLLATE "C") q
		CROSS JOIN LATERAL (
			SELECT account_id, operation_id, attempt, state, deadline FROM operations
			WHERE account_id = q.account_id AND operation_id = q.operation_id FOR UPDATE) o`,
		getAccountIDs(ops), getOperationIDs(ops), getAttemptIDs(ops))
	return staged
}

// LockObjects share-locks objects against a purge. The result holds those that are live.
func LockObjects(tx *postgres.Tx, ids []ID) map[ID]bool {
	live := map[ID]bool{}
	if len(ids) == 0 {
		return live
	}
	tx.Exec(`SELECT FROM objects WHERE object_id = ANY($1::uuid[]) ORDER BY object_id FOR SHARE`, ids)
	// A later statement, so that it sees what a purge that held the lock has done.
	tx.Query(postgres.IntoSet(live), `SELECT object_id FROM placements WHERE object_id = ANY($1::uuid[]) AND state = 'live'`, ids)
	return live
}

// Reference is a document's hold on an object.
type Reference struct {
	DocumentID int64
	Object     ID
}

// FindReferences returns those between some documents and some locked objects that no purge has ended.
func FindReferences(tx *postgres.Tx, documentIDs []int64, objects []ID) map[Reference]bool {
	found := map[Reference]bool{}
	if len(objects) > 0 {
		tx.Query(func(row pgx.Row) error {
			var r Reference
			err := row.Scan(&r.DocumentID, &r.Object)
			found[r] = true
			return err
		}, `SELECT document_id, object_id FROM live_references WHERE object_id = ANY($2::uuid[]) AND (document_id = ANY($1::bigint[])) IS TRUE`, documentIDs, objects)
	}
	return found
}

// SettleOperations moves locked attempts from staged to the State, Revision and Refusal
// that ops now hold. It drops their plans, and dooms their objects that no
// revision references. It leaves alone any that has settled.
func SettleOperations(tx *postgres.Tx, ops []*Operation) {
	// Nearly every object has a reference by now, which the subquery finds with one index lookup.
	markUnreferenced(tx, `ARRAY(
		SELECT id FROM unnest($1::text[], $2::text[], $3::uuid[]) q (account_id, operation_id, attempt)
		CROSS JOIN LATERAL (SELECT unnest(objects) FROM operations o WHERE `+sameAttemptSQL+`) staged (id)
		WHERE NOT EXISTS (SELECT FROM object_references WHERE object_id = id LIMIT 1 OFFSET 0))`,
		getAccountIDs(ops), getOperationIDs(ops), getAttemptIDs(ops))
	tx.Exec(`
		UPDATE operations o SET state = q.state, revision = nullif(q.revision, 0), refusal = q.refusal,
			plan = NULL, objects = NULL, settled_at = now()
		FROM unnest($1::text[], $2::text[], $3::uuid[], $4::text[], $5::bigint[], $6::bytea[])
			q (account_id, operation_id, attempt, state, revision, refusal)
		WHERE `+sameAttemptSQL,
		getAccountIDs(ops), getOperationIDs(ops), getAttemptIDs(ops), xslices.Map(ops, func(o *Operation) string { return string(o.State) }),
		xslices.Map(ops, func(o *Operation) int64 { return o.Revision }), xslices.Map(ops, encodeRefusal))
}

// encodeRefusal is what the row keeps for good. A rejection's words go to RecordRejection.
func encodeRefusal(op *Operation) []byte {
	if op.State == Rejected {
		return postgres.Encode(&repov2.ItemError{Reason: op.Refusal.GetReason(), Message: "the details of this rejection have been erased"})
	}
	return postgres.Encode(op.Refusal)
}

// RecordRejection stores a rejected operation's messages under the documents that they may quote.
func RecordRejection(tx *postgres.Tx, op *Operation, documentIDs []int64) {
	tx.Exec(`INSERT INTO rejections (account_id, operation_id, document_ids, error) VALUES ($1, $2, $3, $4)`,
		op.Account, op.OperationID, documentIDs, postgres.Encode(op.Refusal))
}

// LockStagedDocuments is LockDocuments with LockOrInsert for those of ops that are still staged.
func LockStagedDocuments(tx *postgres.Tx, ops []*Operation) {
	lockDocuments(tx, LockOrInsert, `(
		SELECT o.* FROM unnest($1::text[], $2::text[], $3::uuid[]) q (account_id, operation_id, attempt)
		CROSS JOIN LATERAL (SELECT account_id, graph_id, graph_address_id, doc_id FROM operations o WHERE `+sameAttemptSQL+`) o) q`,
		getAccountIDs(ops), getOperationIDs(ops), getAttemptIDs(ops))
}

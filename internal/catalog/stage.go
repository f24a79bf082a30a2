package catalog

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/platform/xslices"
	"github.com/docket/docket/internal/postgres"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// Object is a new object. It is either inline, or already written under a reserved placement.
type Object struct {
	ID          ID
	Size        int64
	SHA256      [32]byte
	Checkpoints []byte
	// Bytes is the content, where the stager holds it.
	Bytes []byte
	// Reserved is nil for an inline object.
	Reserved *Placement
}

func getObjectID(o *Object) ID { return o.ID }

// Stage stores operations as staged, with the objects of each, and returns
// the time of staging for those that got their id. Another attempt has taken the others' since ReadPreconditions.
func (c *Catalog) Stage(ctx context.Context, ops []*Operation, objects map[Key][]*Object, timeout time.Duration) (map[Key]time.Time, error) {
	claimed := map[Key]time.Time{}
	return claimed, c.db.Transact(ctx, func(tx *postgres.Tx) error {
		// Nothing is acknowledged yet. The commit's own flush of the log covers these rows.
		tx.Exec(`SET LOCAL synchronous_commit = off`)
		upsertOperations(tx, ops, objects, timeout, claimed)
		if err := tx.Flush(ctx); err != nil {
			return err
		}
		var (
			fresh    []*Object
			accounts []string
		)
		for key := range claimed {
			for _, object := range objects[key] {
				fresh, accounts = append(fresh, object), append(accounts, key.Account)
			}
		}
		return InsertObjects(ctx, tx, fresh, accounts)
	})
}

// Restage gives a staged operation a later revision to expect, with the plan and the new objects for that.
func (c *Catalog) Restage(ctx context.Context, op *Operation, objects []*Object) error {
	return c.db.Transact(ctx, func(tx *postgres.Tx) error {
		var staged bool
		tx.Exec(`SET LOCAL synchronous_commit = off`)
		tx.Query(postgres.Into(&staged), `
			UPDATE operations SET expected_revision = $4, plan = $5, objects = objects || $6::uuid[]
			WHERE account_id = $1 AND operation_id = $2 AND (attempt = $3 AND state = 'staged' AND expected_revision <= $4) IS TRUE RETURNING true`,
			op.Account, op.OperationID, op.Attempt, op.Expected, postgres.Encode(op.Plan), xslices.Map(objects, getObjectID))
		if err := tx.Flush(ctx); err != nil || !staged {
			return err // it has settled, or been overtaken again, and its commit will find that
		}
		return InsertObjects(ctx, tx, objects, slices.Repeat([]string{op.Account}, len(objects)))
	})
}

// upsertOperations inserts the rows, or takes over withdrawn ones, in key order.
func upsertOperations(tx *postgres.Tx, ops []*Operation, objects map[Key][]*Object, timeout time.Duration, claimed map[Key]time.Time) {
	var staged postgres.ListColumn[ID]
	for _, op := range ops {
		staged.Add(xslices.Map(objects[op.Key], getObjectID))
	}
	graphs, nodes, docs := getAddressColumns(ops)
	tx.Query(func(row pgx.Row) error {
		var (
			key      Key
			stagedAt time.Time
		)
		err := row.Scan(&key.Account, &key.OperationID, &stagedAt)
		claimed[key] = stagedAt
		return err
	}, `
		INSERT INTO operations AS o (account_id, operation_id, kind, attempt, attempt_number, workflow_id, caller,
			graph_id, graph_address_id, doc_id, expected_revision, owner, intent, plan, objects, state, staged_at, deadline)
		SELECT account_id, operation_id, kind, attempt, attempt_number, workflow_id, caller,
			graph_id, graph_address_id, doc_id, expected, owner, intent, plan, ($16::uuid[])[first:last], 'staged', now(), now() + $17::interval
		FROM unnest($1::text[], $2::text[], $3::text[], $4::uuid[], $5::int[], $6::text[], $7::text[],
			$8::text[], $9::text[], $10::text[], $11::bigint[], $12::bytea[], $13::bytea[], $14::int[], $15::int[], $18::bytea[])
			q (account_id, operation_id, kind, attempt, attempt_number, workflow_id, caller,
				graph_id, graph_address_id, doc_id, expected, intent, plan, first, last, owner)
		ORDER BY account_id COLLATE "C", operation_id COLLATE "C"
		ON CONFLICT (account_id, operation_id) DO UPDATE SET
			(kind, attempt, attempt_number, workflow_id, caller, graph_id, graph_address_id, doc_id, expected_revision,
				owner, intent, plan, objects, state, staged_at, deadline, settled_at, refusal) =
			(excluded.kind, excluded.attempt, excluded.attempt_number, excluded.workflow_id, excluded.caller,
				excluded.graph_id, excluded.graph_address_id, excluded.doc_id, excluded.expected_revision, excluded.owner,
				excluded.intent, excluded.plan, excluded.objects, 'staged', excluded.staged_at, excluded.deadline, NULL, NULL)
			WHERE o.state = 'withdrawn' AND o.attempt_number < excluded.attempt_number
		RETURNING account_id, operation_id, staged_at`,
		getAccountIDs(ops), getOperationIDs(ops), xslices.Map(ops, func(o *Operation) string { return o.Kind }), getAttemptIDs(ops),
		xslices.Map(ops, func(o *Operation) int32 { return o.AttemptNumber }), xslices.Map(ops, func(o *Operation) string { return o.WorkflowID }),
		xslices.Map(ops, func(o *Operation) string { return o.Caller }), graphs, nodes, docs,
		xslices.Map(ops, func(o *Operation) int64 { return o.Expected }), xslices.Map(ops, func(o *Operation) []byte { return postgres.Encode(o.Intent) }),
		xslices.Map(ops, func(o *Operation) []byte { return postgres.Encode(o.Plan) }), staged.First, staged.Last, staged.Values, timeout,
		xslices.Map(ops, func(o *Operation) []byte { return postgres.Encode(o.Owner) }))
}

// InsertObjects makes objects live. From here an operation's row, or a job's, answers for them, in place of a lease.
func InsertObjects(ctx context.Context, tx *postgres.Tx, objects []*Object, accounts []string) error {
	if len(objects) == 0 {
		return nil
	}
	var (
		inline   []*Object
		reserved []Placement
	)
	for _, object := range objects {
		if object.Reserved == nil {
			inline = append(inline, object)
		} else {
			reserved = append(reserved, *object.Reserved)
		}
	}
	if len(reserved) > 0 {
		var held int
		tx.Query(postgres.Into(&held), `
			WITH held AS (UPDATE placements SET state = 'live', lease_until = NULL WHERE `+reservedKeysSQL+` RETURNING 1)
			SELECT count(*) FROM held`, getPlacementArgs(reserved)...)
		if err := tx.Flush(ctx); err != nil {
			return err
		}
		if held < len(reserved) {
			return ErrLeaseLost
		}
	}
	tx.Exec(`
		INSERT INTO objects (object_id, account_id, size, sha256, checkpoints)
		SELECT id, account, size, sha256, coalesce(checkpoints, '')
		FROM unnest($1::uuid[], $2::text[], $3::bigint[], $4::bytea[], $5::bytea[]) q (id, account, size, sha256, checkpoints)`,
		xslices.Map(objects, getObjectID), accounts, xslices.Map(objects, func(o *Object) int64 { return o.Size }),
		xslices.Map(objects, func(o *Object) []byte { return o.SHA256[:] }), xslices.Map(objects, func(o *Object) []byte { return o.Checkpoints }))
	bytes := postgres.PackBytes(inline, func(o *Object) []byte { return o.Bytes })
	tx.Exec(`
		INSERT INTO placements (object_id, key, state, inline)
		SELECT id, '', 'live', substr($4::bytea, first, last - first + 1) FROM unnest($1::uuid[], $2::int[], $3::int[]) q (id, first, last)`,
		xslices.Map(inline, getObjectID), bytes.First, bytes.Last, bytes.Values)
	return nil
}

// ErrLeaseLost means that a reservation ran out, and the reaper may have taken its bytes.
var ErrLeaseLost = errs.New(repov2.Reason_UNAVAILABLE, "the upload stalled, and its bytes were given up (DOCKET_STALL_TIMEOUT); send it again")

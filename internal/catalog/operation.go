package catalog

import (
	"context"
	"slices"
	"time"
	"unicode"

	"github.com/jackc/pgx/v5"

	"github.com/docket/docket/internal/platform/xslices"
	"github.com/docket/docket/internal/postgres"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	storagev1 "github.com/docket/docket/proto/docket/storage/v1"
)

// State is where an operation stands.
type State string

// An attempt is staged, and then settles once. Only a withdrawn one makes way for another.
const (
	Staged    State = "staged"
	Committed State = "committed"
	Rejected  State = "rejected"
	Withdrawn State = "withdrawn"
)

// Key identifies an operation.
type Key struct {
	Account, OperationID string
}

// Operation is an operation id with its latest attempt.
type Operation struct {
	Key
	Kind          string
	State         State
	Attempt       ID
	AttemptNumber int32
	WorkflowID    string
	Caller        string
	Address       *repov2.NodeAddress
	Expected      int64
	Owner         *repov2.SaveOwner
	Intent        *storagev1.Intent
	// Plan is read by ListStaged alone.
	Plan               *storagev1.Plan
	StagedAt, Deadline time.Time
	// Overdue is whether the deadline has passed on the database's clock.
	Overdue bool
	// Revision is set once committed, and Refusal once rejected or withdrawn.
	Revision int64
	Refusal  *repov2.ItemError
}

const operationColumns = `
	o.account_id, o.operation_id, o.kind, o.state, o.attempt, o.attempt_number, o.workflow_id, o.caller,
	o.graph_id, o.graph_address_id, o.doc_id, o.expected_revision, o.owner, o.intent, o.staged_at, o.deadline, o.deadline < now(),
	coalesce(o.revision, 0),
	CASE WHEN o.refusal IS NOT NULL THEN coalesce(
		(SELECT error FROM rejections j WHERE j.account_id = o.account_id AND j.operation_id = o.operation_id), o.refusal) END`

// scanOperations scans rows of operationColumns and a plan.
func scanOperations(into *[]*Operation) func(pgx.Row) error {
	return func(row pgx.Row) error {
		o := &Operation{Address: &repov2.NodeAddress{}}
		err := row.Scan(&o.Account, &o.OperationID, &o.Kind, &o.State, &o.Attempt, &o.AttemptNumber, &o.WorkflowID, &o.Caller,
			&o.Address.GraphId, &o.Address.GraphAddressId, &o.Address.DocId, &o.Expected, postgres.Decoded(&o.Owner), postgres.Decoded(&o.Intent),
			&o.StagedAt, &o.Deadline, &o.Overdue, &o.Revision, postgres.Decoded(&o.Refusal), postgres.Decoded(&o.Plan))
		o.Address.AccountId = o.Account
		*into = append(*into, o)
		return err
	}
}

func (c *Catalog) queryOperations(ctx context.Context, sql string, args ...any) ([]*Operation, error) {
	var found []*Operation
	err := c.db.QueryByKey(ctx, scanOperations(&found), `SELECT `+operationColumns+sql, args...)
	return found, err
}

// GetOperation returns an operation, or nil if the id is unused. It takes no lock,
// so a row that it finds staged may be committing.
func (c *Catalog) GetOperation(ctx context.Context, key Key) (*Operation, error) {
	found, err := c.queryOperations(ctx, `, NULL::bytea FROM operations o WHERE account_id = $1 AND operation_id = $2`, key.Account, key.OperationID)
	if err != nil || len(found) == 0 {
		return nil, err
	}
	return found[0], nil
}

// CountRejected returns how many rejected operations of an account have ids that begin with prefix.
func (c *Catalog) CountRejected(ctx context.Context, account, prefix string) (count int, err error) {
	err = c.db.QueryByKey(ctx, postgres.Into(&count), `
		SELECT count(*) FROM operations
		WHERE account_id = $1 AND operation_id >= $2 AND operation_id < $3 AND (state = 'rejected') IS TRUE`,
		account, prefix, prefix+string(unicode.MaxRune))
	return count, err
}

// ListStaged returns the operations of an attempt that have not settled, in their order and with their plans.
func (c *Catalog) ListStaged(ctx context.Context, attempt ID) ([]*Operation, error) {
	ops, err := c.queryOperations(ctx, `, o.plan FROM operations o WHERE attempt = $1 AND state = 'staged'`, attempt)
	slices.SortFunc(ops, func(a, b *Operation) int { return int(a.Plan.GetPosition() - b.Plan.GetPosition()) })
	return ops, err
}

// HasStaged reports whether any operation of an attempt is still staged.
func (c *Catalog) HasStaged(ctx context.Context, attempt ID) (staged bool, err error) {
	err = c.db.QueryByKey(ctx, postgres.Into(&staged), `SELECT true FROM operations WHERE attempt = $1 AND state = 'staged' LIMIT 1`, attempt)
	return staged, err
}

// ListPending returns an account's staged operations, by id.
func (c *Catalog) ListPending(ctx context.Context, account, after string, limit int) ([]*Operation, error) {
	// Materialized, so that the search starts from the few staged rows and not from all the account's.
	return c.queryOperations(ctx, `, NULL::bytea FROM (WITH staged AS MATERIALIZED (SELECT * FROM operations WHERE state = 'staged') TABLE staged) o
		WHERE account_id = $1 AND operation_id > $2 ORDER BY operation_id LIMIT $3`, account, after, limit)
}

// ListOverdue returns staged operations that are past their deadline.
func (c *Catalog) ListOverdue(ctx context.Context, limit int) ([]*Operation, error) {
	return c.queryOperations(ctx, `, NULL::bytea FROM operations o WHERE state = 'staged' AND deadline < now() LIMIT $1`, limit)
}

// DeleteWithdrawn deletes rows withdrawn longer ago than age, and says how many.
func (c *Catalog) DeleteWithdrawn(ctx context.Context, age time.Duration, limit int) (count int, err error) {
	err = c.db.Write(ctx, postgres.Into(&count), `
		WITH forgotten AS (
			DELETE FROM operations WHERE (account_id, operation_id) IN (
				SELECT account_id, operation_id FROM operations
				WHERE state = 'withdrawn' AND settled_at < now() - $1::interval LIMIT $2 FOR UPDATE SKIP LOCKED)
			RETURNING 1)
		SELECT count(*) FROM forgotten`, age, limit)
	return count, err
}

func getAccountIDs(ops []*Operation) []string {
	return xslices.Map(ops, func(o *Operation) string { return o.Account })
}

func getOperationIDs(ops []*Operation) []string {
	return xslices.Map(ops, func(o *Operation) string { return o.OperationID })
}

func getAttemptIDs(ops []*Operation) []ID {
	return xslices.Map(ops, func(o *Operation) ID { return o.Attempt })
}

// getAddressColumns returns the three segments that follow the account.
func getAddressColumns(ops []*Operation) (graphs, nodes, docs []string) {
	return xslices.Map(ops, func(o *Operation) string { return o.Address.GetGraphId() }),
		xslices.Map(ops, func(o *Operation) string { return o.Address.GetGraphAddressId() }),
		xslices.Map(ops, func(o *Operation) string { return o.Address.GetDocId() })
}

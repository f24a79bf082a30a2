package catalog

import (
	"context"
	"fmt"
	"time"
)

// OperationFilter selects operations of one account.
type OperationFilter struct {
	Account string
	States  []State
	// DocID is empty for every document.
	DocID string
	Since time.Time
	// The list continues after the operation BeforeID, which was staged at Before.
	Before   time.Time
	BeforeID string
}

// ListOperations returns up to limit operations, newest first.
func (c *Catalog) ListOperations(ctx context.Context, filter OperationFilter, limit int) ([]*Operation, error) {
	// IS TRUE hides a condition from the planner, which leaves it one index.
	indexed := `state = s.name`
	if filter.DocID != "" {
		indexed = `doc_id = $3 AND (state = s.name) IS TRUE`
	}
	const (
		inRange = `account_id = $1 AND staged_at BETWEEN $4 AND $5 AND ((staged_at, operation_id) < ($5, $6)) IS TRUE`
		newest  = `ORDER BY staged_at DESC, operation_id DESC LIMIT $7`
	)
	return c.queryOperations(ctx, fmt.Sprintf(`, NULL::bytea FROM (
		WITH staged AS MATERIALIZED (SELECT * FROM operations WHERE state = 'staged')
		SELECT * FROM staged WHERE state = ANY($2::text[]) AND $3::text IN ('', doc_id) AND %[1]s
		UNION ALL
		SELECT settled.* FROM unnest($2::text[]) s (name) CROSS JOIN LATERAL (
			SELECT * FROM operations WHERE state <> 'staged' AND %[2]s AND %[1]s %[3]s) settled
		%[3]s) o %[3]s`, inRange, indexed, newest),
		filter.Account, filter.States, filter.DocID, filter.Since, filter.Before, filter.BeforeID, limit)
}

// Attempt identifies operations that were staged together.
type Attempt struct {
	ID ID
	// First is the key of the first operation.
	First Key
	// OperationCount, StagedAt and OtherAccounts are zero in a workflow that the first release started.
	OperationCount int
	StagedAt       time.Time
	// OtherAccounts are those of its operations, apart from the account of First.
	OtherAccounts []string
}

// ListSettled returns the settled operations of an attempt, except those whose ids a later attempt has taken.
func (c *Catalog) ListSettled(ctx context.Context, attempt Attempt) ([]*Operation, error) {
	return c.queryOperations(ctx, `, NULL::bytea FROM (
		SELECT $1::text, $2::text
		UNION SELECT account_id, operation_id FROM operations
		WHERE state <> 'staged' AND state IN ('committed', 'rejected', 'withdrawn')
			AND account_id = ANY($1 || $3::text[]) AND staged_at = $4) k (account_id, operation_id)
		CROSS JOIN LATERAL (
			SELECT * FROM operations WHERE account_id = k.account_id AND operation_id = k.operation_id LIMIT 1) o
		WHERE attempt = $5 AND state <> 'staged'`,
		attempt.First.Account, attempt.First.OperationID, attempt.OtherAccounts, attempt.StagedAt, attempt.ID)
}

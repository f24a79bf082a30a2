package catalog

import (
	"context"
	"fmt"
	"time"

	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/platform/xslices"
	"github.com/docket/docket/internal/postgres"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// Withdraw ends the attempts of ops, unless they have settled, and returns those that it ended. It waits for a commit
// in progress, so once it has returned the rows are final. cause must quote no content.
func (c *Catalog) Withdraw(ctx context.Context, ops []*Operation, cause *repov2.ItemError) (ended map[Key]time.Time, err error) {
	err = c.db.Transact(ctx, func(tx *postgres.Tx) error {
		ended = withdraw(tx, ops, cause)
		return nil
	})
	return ended, err
}

func withdraw(tx *postgres.Tx, ops []*Operation, cause *repov2.ItemError) map[Key]time.Time {
	ops = xslices.Map(ops, func(op *Operation) *Operation {
		return &Operation{Key: op.Key, Attempt: op.Attempt, State: Withdrawn, Refusal: cause}
	})
	ended := LockOperations(tx, ops)
	SettleOperations(tx, ops)
	return ended
}

// TryWithdraw is Withdraw for one operation. If it waits 2 s for the operation's commit, its error names what blocks that.
func (c *Catalog) TryWithdraw(ctx context.Context, op *Operation, cause *repov2.ItemError) (isWithdrawn bool, _ error) {
	var ended map[Key]time.Time
	err := c.db.Transact(ctx, func(tx *postgres.Tx) error {
		tx.Exec(`SET LOCAL lock_timeout = '2s'`)
		// Preparing a statement can wait for a lock too.
		if err := tx.Flush(ctx); err != nil {
			return err
		}
		ended = withdraw(tx, []*Operation{op}, cause)
		return nil
	})
	if !errs.HasReason(err, repov2.Reason_UNAVAILABLE) {
		return len(ended) > 0, err
	}
	var (
		committerPID int
		blockerPIDs  string
	)
	if c.db.Query(ctx, postgres.Into(&committerPID, &blockerPIDs), `
		SELECT pid, array_to_string(pg_blocking_pids(pid), ', ') FROM operations o JOIN pg_stat_activity ON backend_xid = o.xmax
		WHERE account_id = $1 AND operation_id = $2`, op.Account, op.OperationID) != nil || committerPID == 0 {
		return false, err
	}
	message := fmt.Sprintf("operation %q is not withdrawn: its commit has begun, in Postgres session %d", op.OperationID, committerPID)
	if blockerPIDs != "" {
		message += ", and waits for a lock that is held by session " + blockerPIDs
	}
	return false, errs.New(repov2.Reason_UNAVAILABLE, "%s", message)
}

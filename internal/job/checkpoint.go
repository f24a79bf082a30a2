package job

import (
	"context"

	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/postgres"
)

// Checkpoint is the result of one step of a job that scans the store, and has no items.
type Checkpoint struct {
	// Position is where it has reached now.
	Position string
	// These add to its counts.
	Total, Succeeded, Bytes int64
	// Skipped has the reason for each item that it has skipped.
	Skipped map[string]string
	Done    bool
}

// Skip adds an item to Skipped.
func (c *Checkpoint) Skip(itemID, reason string) {
	if c.Skipped == nil {
		c.Skipped = map[string]string{}
	}
	c.Skipped[itemID] = reason
}

// RecordCheckpoint records a checkpoint and calls also, unless another run of the step has recorded one first.
func (s *Store) RecordCheckpoint(ctx context.Context, job *Job, checkpoint Checkpoint, also func(*postgres.Tx)) error {
	return s.updateRunning(ctx, job, func(tx *postgres.Tx) error {
		var isFirst bool
		tx.Query(postgres.Into(&isFirst), `
			UPDATE jobs SET reached = $3, total = total + $4, succeeded = succeeded + $5, skipped = skipped + $6, bytes = bytes + $7
			WHERE job_id = $1 AND reached = $2 RETURNING true`, job.ID, job.Position, checkpoint.Position, checkpoint.Total, checkpoint.Succeeded, len(checkpoint.Skipped), checkpoint.Bytes)
		if err := tx.Flush(ctx); err != nil || !isFirst {
			return err
		}
		for itemID, reason := range checkpoint.Skipped {
			tx.Exec(`INSERT INTO job_failures (job_id, entry_id, reason, skipped) VALUES ($1, $2, $3, true) ON CONFLICT DO NOTHING`,
				job.ID, itemID, reason)
		}
		if also != nil {
			also(tx)
		}
		// The store changes while a job walks it, so until its end the total is an estimate.
		if checkpoint.Done {
			tx.Exec(`UPDATE jobs SET total = succeeded + skipped + failed WHERE job_id = $1`, job.ID)
			recordEnd(tx, job, Completed, nil, nil)
		}
		return nil
	})
}

// RaiseSucceeded raises a running job's count of successes, up to its total.
func (s *Store) RaiseSucceeded(ctx context.Context, job *Job, succeeded int64) error {
	return s.db.Write(ctx, postgres.Into(), `UPDATE jobs SET succeeded = least(total, greatest(succeeded, $2)) WHERE job_id = $1 AND state = 1`, job.ID, succeeded)
}

// SetTotal sets how much a job has to do.
func SetTotal(tx *postgres.Tx, key catalog.Key, total int64) {
	tx.Exec(`UPDATE jobs SET total = $3 WHERE account_id = $1 AND operation_id = $2`, key.Account, key.OperationID, total)
}

// MarkAllSucceeded counts a job's whole total as succeeded, with byteCount bytes.
func MarkAllSucceeded(tx *postgres.Tx, job *Job, byteCount int64) {
	tx.Exec(`UPDATE jobs SET succeeded = total, bytes = $2 WHERE job_id = $1`, job.ID, byteCount)
}

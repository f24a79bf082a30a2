package job

import (
	"context"

	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/platform/xslices"
	"github.com/docket/docket/internal/postgres"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

// ItemResult is what has become of an item.
type ItemResult struct {
	EntryID string
	// Reason is empty if it succeeded. Otherwise it failed, unless Skipped is set.
	Reason  string
	Skipped bool
	// These two are for a job of one entry, which ends with it.
	Outcome *docketv1.EntryOutcome
	Error   *repov2.ItemError
}

// SettleItems removes items from a running job, and counts each once. It calls also, unless that is nil, with the items locked.
func (s *Store) SettleItems(ctx context.Context, job *Job, results []ItemResult, also func(*postgres.Tx)) error {
	ids := xslices.Map(results, func(s ItemResult) string { return s.EntryID })
	return s.updateRunning(ctx, job, func(tx *postgres.Tx) error {
		tx.Exec(`
			WITH gone AS (DELETE FROM job_items WHERE job_id = $1 AND entry_id = ANY($2::text[]) RETURNING entry_id),
			settled AS (SELECT * FROM unnest($2::text[], $3::boolean[], $4::text[]) q (entry_id, skipped, reason) WHERE entry_id = ANY(ARRAY(TABLE gone))),
			listed AS (INSERT INTO job_failures (job_id, entry_id, reason, skipped) SELECT $1, entry_id, reason, skipped FROM settled WHERE reason <> '')
			UPDATE jobs SET (succeeded, skipped, failed) = (
				SELECT succeeded + count(*) FILTER (WHERE reason = ''), jobs.skipped + count(*) FILTER (WHERE reason <> '' AND s.skipped),
					failed + count(*) FILTER (WHERE reason <> '' AND NOT s.skipped) FROM settled s)
			WHERE job_id = $1`,
			job.ID, ids, xslices.Map(results, func(s ItemResult) bool { return s.Skipped }), xslices.Map(results, func(s ItemResult) string { return s.Reason }))
		if err := dropResults(ctx, tx, job, ids); err != nil {
			return err
		}
		job.kind.Items.RecordEvent(tx, job, ids, ItemRemoved)
		if also != nil {
			also(tx)
		}
		if job.GetEntryId() != "" {
			state := map[bool]docketv1.JobState{true: Completed, false: Failed}[results[0].Error == nil]
			recordEnd(tx, job, state, results[0].Error, results[0].Outcome)
		}
		return nil
	})
}

// dropResults deletes what is staged for some items, and releases its objects. A save that is committing keeps those.
// It must precede any lock on the items, since a commit locks objects first too.
func dropResults(ctx context.Context, tx *postgres.Tx, job *Job, itemIDs []string) error {
	var objectIDs []catalog.ID
	tx.Query(postgres.Into(&objectIDs), `
		WITH dropped AS (DELETE FROM job_results WHERE job_id = $1 AND entry_id = ANY($2::text[]) RETURNING objects)
		SELECT ARRAY(SELECT unnest(objects) FROM dropped)`, job.ID, itemIDs)
	if err := tx.Flush(ctx); err != nil {
		return err
	}
	catalog.ReleaseObjects(tx, objectIDs)
	return nil
}

// recordEnd gives a locked job its last state. Completed becomes CompletedWithFailures if it has any.
func recordEnd(tx *postgres.Tx, job *Job, state docketv1.JobState, cause *repov2.ItemError, outcome *docketv1.EntryOutcome) {
	stateWithFailures := state
	if state == Completed {
		stateWithFailures = CompletedWithFailures
	}
	tx.Exec(`
		UPDATE jobs SET state = CASE failed WHEN 0 THEN $2::smallint ELSE $3::smallint END, error = $4, outcome = $5, ended_at = now()
		WHERE job_id = $1`, job.ID, int16(state), int16(stateWithFailures), postgres.Encode(cause), postgres.Encode(outcome))
}

// End gives a running job its last state, and lets go of all that it has not settled.
func (s *Store) End(ctx context.Context, job *Job, state docketv1.JobState, cause *repov2.ItemError) error {
	return s.updateRunning(ctx, job, func(tx *postgres.Tx) error {
		var left []string
		recordEnd(tx, job, state, cause, nil)
		tx.Query(postgres.Into(&left), `WITH gone AS (DELETE FROM job_items WHERE job_id = $1 RETURNING entry_id) SELECT ARRAY(TABLE gone)`, job.ID)
		if err := tx.Flush(ctx); err != nil || len(left) == 0 {
			return err
		}
		if err := dropResults(ctx, tx, job, left); err != nil {
			return err
		}
		job.kind.Items.RecordEvent(tx, job, left, ItemRemoved)
		return nil
	})
}

// PurgedItem is an item whose revisions up to ThroughRevision have been purged.
type PurgedItem struct {
	Archive, ItemID string
	ThroughRevision int64
}

// EraseItem removes a purged item from the jobs that work from one of its purged revisions, and replaces what jobs
// before purge have recorded of it with reason.
func (s *Store) EraseItem(ctx context.Context, purge *Job, item PurgedItem, reason *repov2.ItemError) error {
	const earlier = `account_id = $1 AND archive = $2 AND job_id < $4`
	args := []any{purge.GetAccountId(), item.Archive, item.ItemID, purge.ID}
	running, err := s.find(ctx, earlier+` AND state = 1
		AND EXISTS (SELECT FROM job_items WHERE job_id = jobs.job_id AND entry_id = $3 AND revision <= $5)`,
		append(args, item.ThroughRevision)...)
	if err != nil {
		return err
	}
	for _, job := range running {
		if err := s.SettleItems(ctx, job, []ItemResult{{EntryID: item.ItemID, Skipped: true, Reason: reason.GetMessage(), Error: reason}}, nil); err != nil {
			return err
		}
	}
	return s.db.Transact(ctx, func(tx *postgres.Tx) error {
		tx.Exec(`
			UPDATE jobs SET outcome = NULL, error = CASE WHEN error IS NOT NULL THEN $5::bytea END
			WHERE `+earlier+` AND entry_id = $3 AND entry_id <> ''`, append(args, postgres.Encode(reason))...)
		tx.Exec(`
			UPDATE job_failures f SET reason = 'the entry has been purged'
			WHERE entry_id = $3 AND EXISTS (SELECT FROM jobs WHERE job_id = f.job_id AND `+earlier+`)`, args...)
		return nil
	})
}

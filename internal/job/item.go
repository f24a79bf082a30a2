package job

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/platform/xslices"
	"github.com/docket/docket/internal/postgres"
	storagev1 "github.com/docket/docket/proto/docket/storage/v1"
)

// Every transaction here first locks the job's row, so that nothing is added to a job that has ended.

// enqueuePageSize is how many items one transaction adds to a job.
const enqueuePageSize = 2000

// ItemEvent is a change in an item's state within a job.
type ItemEvent int

// The events of an item. A worker that takes an item may return it, for any worker to take again.
const (
	ItemEnqueued ItemEvent = iota
	ItemTaken
	ItemReturned
	ItemRemoved
)

// ItemSource has the things that jobs work on. Each method queues statements, whose results the next flush fills in.
type ItemSource interface {
	// ListItems finds the ids of a job's first limit items that follow afterID, in order.
	ListItems(tx *postgres.Tx, job *Job, afterID string, limit int) *[]string
	// ReadRevisions finds the current revision of each item.
	ReadRevisions(tx *postgres.Tx, job *Job, itemIDs []string) *[]int64
	// RecordEvent locks some items, and records that event has happened to them.
	RecordEvent(tx *postgres.Tx, job *Job, itemIDs []string, event ItemEvent)
}

// updateRunning runs work in a transaction, unless the job has ended.
func (s *Store) updateRunning(ctx context.Context, job *Job, work func(*postgres.Tx) error) error {
	return s.db.Transact(ctx, func(tx *postgres.Tx) error {
		var open bool
		tx.Query(postgres.Into(&open), `SELECT state = 1 FROM jobs WHERE job_id = $1 FOR NO KEY UPDATE`, job.ID)
		if err := tx.Flush(ctx); err != nil || !open {
			return err
		}
		return work(tx)
	})
}

// EnqueueItems adds the next page of a job's items, and reports whether the job has them all.
func (s *Store) EnqueueItems(ctx context.Context, job *Job) (done bool, _ error) {
	done = true
	err := s.updateRunning(ctx, job, func(tx *postgres.Tx) error {
		var afterID *string // NULL once the job has all its items
		tx.Query(postgres.Into(&afterID), `SELECT reached FROM jobs WHERE job_id = $1`, job.ID)
		if err := tx.Flush(ctx); err != nil || afterID == nil {
			return err
		}
		found := job.kind.Items.ListItems(tx, job, *afterID, enqueuePageSize)
		if err := tx.Flush(ctx); err != nil {
			return err
		}
		itemIDs := *found
		done = len(itemIDs) < enqueuePageSize
		var lastID *string
		if !done {
			lastID = &itemIDs[len(itemIDs)-1]
		}
		tx.Exec(`INSERT INTO job_items (job_id, entry_id) SELECT $1, unnest($2::text[])`, job.ID, itemIDs)
		tx.Exec(`UPDATE jobs SET reached = $2, total = total + $3 WHERE job_id = $1`, job.ID, lastID, len(itemIDs))
		job.kind.Items.RecordEvent(tx, job, itemIDs, ItemEnqueued)
		return nil
	})
	return done, err
}

// Item is an entry that a job has taken up.
type Item struct {
	EntryID string
	// Revision is the one that was current then.
	Revision int64
	// Staged has what has been made of it so far, by bridge.
	Staged map[string]*storagev1.Staged
}

// TakeItems assigns up to limit items to a worker. They include those that it took before and did not settle, and those
// of workers that a lower parallelism has removed.
func (s *Store) TakeItems(ctx context.Context, job *Job, workerIndex, limit int) (items []*Item, _ error) {
	err := s.updateRunning(ctx, job, func(tx *postgres.Tx) error {
		var itemIDs []string
		tx.Exec(`SET LOCAL synchronous_commit = off`)
		tx.Query(postgres.Into(&itemIDs), `
			SELECT ARRAY(SELECT entry_id FROM job_items WHERE job_id = $1 AND (coalesce(lane, $2) = $2 OR lane >= $4) ORDER BY entry_id LIMIT $3)`,
			job.ID, workerIndex, limit, job.GetParallelism())
		if err := tx.Flush(ctx); err != nil || len(itemIDs) == 0 {
			return err
		}
		itemsByID := make(map[string]*Item, len(itemIDs))
		for _, id := range itemIDs {
			itemsByID[id] = &Item{EntryID: id, Staged: map[string]*storagev1.Staged{}}
			items = append(items, itemsByID[id])
		}
		revisions := job.kind.Items.ReadRevisions(tx, job, itemIDs)
		readResults(tx, job, itemIDs, itemsByID)
		if err := tx.Flush(ctx); err != nil {
			return err
		}
		tx.Query(func(row pgx.Row) error {
			var (
				id       string
				revision int64
			)
			if err := row.Scan(&id, &revision); err != nil {
				return err
			}
			itemsByID[id].Revision = revision
			return nil
		}, `
			UPDATE job_items SET lane = $2, revision = coalesce(revision, ($4::bigint[])[array_position($3::text[], entry_id)])
			WHERE job_id = $1 AND entry_id = ANY($3::text[]) RETURNING entry_id, revision`, job.ID, workerIndex, itemIDs, *revisions)
		job.kind.Items.RecordEvent(tx, job, itemIDs, ItemTaken)
		return nil
	})
	return items, err
}

// ReadItemsInProgress adds to a running job's activity the first items that its workers have taken.
func (s *Store) ReadItemsInProgress(ctx context.Context, job *Job) error {
	if job.GetActivity() == nil {
		return nil
	}
	// Workers take items in order, so those in progress are among the first.
	return s.db.Query(ctx, postgres.Into(&job.Activity.EntriesInProgress), `
		SELECT ARRAY(SELECT entry_id FROM (SELECT * FROM job_items WHERE job_id = $1 ORDER BY entry_id LIMIT 1000) i
			WHERE lane IS NOT NULL ORDER BY entry_id LIMIT 10)`, job.ID)
}

// readResults has the next flush fill in what has been staged for some items.
func readResults(tx *postgres.Tx, job *Job, itemIDs []string, itemsByID map[string]*Item) {
	tx.Query(func(row pgx.Row) error {
		var (
			id, step string
			staged   *storagev1.Staged
		)
		if err := row.Scan(&id, &step, postgres.Decoded(&staged)); err != nil {
			return err
		}
		itemsByID[id].Staged[step] = staged
		return nil
	}, `SELECT entry_id, bridge, staged FROM job_results WHERE job_id = $1 AND entry_id = ANY($2::text[])`, job.ID, itemIDs)
}

// ReturnItems gives items back, for any worker to take.
func (s *Store) ReturnItems(ctx context.Context, job *Job, items []*Item) error {
	if len(items) == 0 {
		return nil
	}
	return s.updateRunning(ctx, job, func(tx *postgres.Tx) error {
		itemIDs := xslices.Map(items, func(item *Item) string { return item.EntryID })
		tx.Exec(`UPDATE job_items SET lane = NULL WHERE job_id = $1 AND entry_id = ANY($2::text[])`, job.ID, itemIDs)
		job.kind.Items.RecordEvent(tx, job, itemIDs, ItemReturned)
		return nil
	})
}

// StageResult keeps what a bridge has made for an item, unless an earlier run of it has. It gives the item whichever stands, or nothing if that is settled.
func (s *Store) StageResult(ctx context.Context, job *Job, item *Item, bridge string, staged *storagev1.Staged, objects []*catalog.Object) error {
	return s.db.Transact(ctx, func(tx *postgres.Tx) error {
		var (
			isFirst bool
			stands  *storagev1.Staged
		)
		// The save of these results flushes the log.
		tx.Exec(`SET LOCAL synchronous_commit = off`)
		tx.Query(postgres.Into(&isFirst), `
			INSERT INTO job_results SELECT job_id, entry_id, $3, coalesce($4::bytea, ''), $5 FROM job_items WHERE job_id = $1 AND entry_id = $2 FOR KEY SHARE
			ON CONFLICT DO NOTHING RETURNING true`,
			job.ID, item.EntryID, bridge, postgres.Encode(staged), xslices.Map(objects, func(o *catalog.Object) catalog.ID { return o.ID }))
		tx.Query(postgres.Into(postgres.Decoded(&stands)), `SELECT staged FROM job_results WHERE (job_id, entry_id, bridge) = ($1, $2, $3)`, job.ID, item.EntryID, bridge)
		if err := tx.Flush(ctx); err != nil {
			return err
		}
		if item.Staged[bridge] = stands; !isFirst {
			return nil
		}
		return catalog.InsertObjects(ctx, tx, objects, slices.Repeat([]string{job.GetAccountId()}, len(objects)))
	})
}

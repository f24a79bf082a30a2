package maintenance

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/docket/docket/internal/auth"
	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/job"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/platform/xslices"
	"github.com/docket/docket/internal/postgres"
	"github.com/docket/docket/internal/storage/backend"
	"github.com/docket/docket/internal/storage/drive"
	"github.com/docket/docket/internal/storage/object"
	storagev1 "github.com/docket/docket/proto/docket/storage/v1"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

const (
	inventoryPageSize = 1000
	// lastKey sorts after every key.
	lastKey = "\U0010FFFF"
)

// StartReconcile starts to compare every stack with the catalog.
func (m *Maintainer) StartReconcile(ctx context.Context, req *docketv1.StartReconcileRequest) (*job.Job, error) {
	return m.jobs.Start(ctx, auth.Operator, job.Request{
		OperationID: req.GetOperationId(), Kind: job.Reconcile, Order: &storagev1.JobOrder{RemoveStrays: req.GetRemoveStrays()},
	})
}

// inventoryPosition is how far the inventories have come. There is one of each stack whose marker is at its top, and otherwise one of each drive.
type inventoryPosition struct {
	Stack  string `json:"stack"`
	Prefix string `json:"prefix"`
	After  string `json:"after"`
}

func (m *Maintainer) reconcilePage(ctx context.Context, j *job.Job, pageSize int) error {
	position, checkpoint := inventoryPosition{After: lastKey}, job.Checkpoint{}
	_ = json.Unmarshal([]byte(j.Position), &position) // it is empty at first
	if position.After != lastKey {
		return m.inventoryPage(ctx, j, position, pageSize)
	}
	var (
		next inventoryPosition
		err  error
	)
	if j.Position == "" {
		err = m.db.Query(ctx, postgres.Into(&checkpoint.Total), `SELECT count(*) FROM placements WHERE stack IS NOT NULL AND state = 'live'`)
	}
	err = cmp.Or(err, m.db.Query(ctx, postgres.Into(&next.Stack, &next.Prefix), `
		SELECT * FROM (
			SELECT stack, '' FROM stacks WHERE bound AND root = ''
			UNION SELECT s.stack, prefix || '/' FROM stacks s JOIN drives d ON d.stack = s.stack OR (d.stack IS NULL AND hosted) WHERE bound AND root <> '') i (stack, prefix)
		WHERE (stack, prefix) > ($1, $2) ORDER BY stack, prefix LIMIT 1`, position.Stack, position.Prefix))
	if err != nil {
		return err
	}
	if checkpoint.Position, checkpoint.Done = next.String(), next.Stack == ""; checkpoint.Done {
		_, _ = m.objects.Reap(ctx, "", func(int) {}) // recovery tries again, and reports it
	}
	return m.jobs.RecordCheckpoint(ctx, j, checkpoint, nil)
}

func (p inventoryPosition) String() string {
	encoded, _ := json.Marshal(p) // it holds only text
	return string(encoded)
}

// inventoryPage compares a page of keys with the placements in the same range. A stack that fails loses its inventory, and the others go on.
func (m *Maintainer) inventoryPage(ctx context.Context, j *job.Job, position inventoryPosition, pageSize int) error {
	keys, to, missing, err := m.compareKeys(ctx, position, pageSize, j.GetParallelism())
	if err != nil {
		if err = object.WrapStackError(ctx, position.Stack, err); ctx.Err() != nil {
			return err
		}
		position.After = lastKey
		m.log.Error("an inventory failed", "workflow", j.GetWorkflowId(), "cause", errs.From(err).Code())
		return m.jobs.RecordCheckpoint(ctx, j, job.Checkpoint{Position: position.String()}, func(tx *postgres.Tx) {
			job.InsertFailures(tx, j, `SELECT $2::text, $3::text, NULL::bigint`, strings.TrimSpace("stack "+position.Stack+" "+position.Prefix), "its inventory failed, so nothing was removed: "+job.FormatFailure(err))
		})
	}
	if len(missing) > 0 {
		m.log.Error("stored objects are missing", "workflow", j.GetWorkflowId(), "count", len(missing))
	}
	position.After = to
	return m.jobs.RecordCheckpoint(ctx, j, job.Checkpoint{Position: position.String(), Succeeded: int64(len(keys))}, func(tx *postgres.Tx) {
		for _, p := range missing {
			recordObjectFailure(tx, j, p.Object, "stack "+p.Stack+" lacks the key "+p.Key)
		}
		// Two stacks may be one bucket under different credentials, so a row counts whichever it names.
		tx.Exec(`
			INSERT INTO strays (stack, key, seen_by) SELECT $1, key, $4 FROM unnest($2::text[], $3::uuid[]) q (key, id)
			WHERE NOT EXISTS (SELECT FROM placements WHERE object_id = id AND key = q.key OFFSET 0)
			ON CONFLICT (stack, key) DO UPDATE SET seen_by = greatest(strays.seen_by, $4)`, position.Stack, keys, xslices.Map(keys, object.ParseID), j.ID)
		if to == lastKey {
			m.reportStrays(tx, j, position)
		}
	})
}

// compareKeys returns the next keys, the end of the range that they cover, and the live placements in it that the stack lacks.
func (m *Maintainer) compareKeys(
	ctx context.Context, position inventoryPosition, pageSize, parallelism int,
) (keys []string, to string, missing []catalog.Placement, _ error) {
	s, err := m.stacks.Get(ctx, position.Stack)
	if err != nil {
		return nil, "", nil, err
	}
	s, to = backend.BypassCache(s), lastKey
	for key, err := range s.Keys(ctx, position.Prefix, position.After) {
		if err != nil {
			return nil, "", nil, err
		}
		if drive.IsRecord(key) || strings.HasSuffix(key, "/") || !utf8.ValidString(key) || strings.Contains(key, "\x00") {
			continue
		}
		if keys = append(keys, key); len(keys) == pageSize {
			to = key
			break
		}
	}
	// An emptied stack must not put all its placements on one page.
	var unlisted []catalog.Placement
	if err := m.db.Query(ctx, func(row pgx.Row) error {
		p := catalog.Placement{Stack: position.Stack}
		err := row.Scan(&p.Object, &p.Key)
		unlisted = append(unlisted, p)
		return err
	}, `
		SELECT object_id, key FROM placements WHERE stack = $1 AND key > $2 AND key <= $3 AND state = 'live' AND key NOT IN (SELECT unnest($4::text[])) ORDER BY key LIMIT $5`,
		position.Stack, max(position.After, position.Prefix), min(to, position.Prefix+lastKey), keys, pageSize); err != nil {
		return nil, "", nil, err
	}
	if len(unlisted) == pageSize {
		to = unlisted[pageSize-1].Key
		keys = slices.DeleteFunc(keys, func(key string) bool { return key > to })
	}
	isLost := make([]bool, len(unlisted))
	var group errgroup.Group
	group.SetLimit(parallelism)
	for i, p := range unlisted {
		group.Go(func() (err error) {
			isLost[i], err = m.isLost(ctx, s, p)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, "", nil, err
	}
	for i, p := range unlisted {
		if isLost[i] {
			missing = append(missing, p)
		}
	}
	if to == lastKey {
		err = m.abortUploads(ctx, s, position)
	}
	return keys, to, missing, err
}

// isLost asks for a key that was not listed, and then for its row: it may have been written, or moved, since.
func (m *Maintainer) isLost(ctx context.Context, s backend.Stack, p catalog.Placement) (bool, error) {
	body, err := s.Get(ctx, p.Key, 0, 1)
	if err == nil {
		_, err = io.Copy(io.Discard, body)
		err = cmp.Or(err, body.Close())
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	live, _, err := m.catalog.LocateObject(ctx, p.Object, 0, 0)
	return live != nil && *live == p, err
}

// abortUploads ends the uploads in this database's drives that no host is writing. A key is reserved before its upload begins.
func (m *Maintainer) abortUploads(ctx context.Context, s backend.Stack, position inventoryPosition) error {
	if err := m.stacks.AdvancePass(ctx, position.Stack); errors.Is(err, drive.ErrBehind) {
		return nil
	} else if err != nil {
		return err
	}
	_, err := s.AbortUploads(ctx, position.Prefix, func(key string) (spared bool, _ error) {
		err := m.db.Query(ctx, postgres.Into(&spared), `
			SELECT EXISTS (SELECT FROM placements WHERE object_id = $1 AND key = $2 AND state = 'reserved') OR NOT (`+inDriveSQL+`) FROM (SELECT $2::text COLLATE "C") s (key)`,
			object.ParseID(key), strings.ToValidUTF8(key, "?"))
		return spared, err
	})
	return err
}

// inDriveSQL is whether the key of a row s is named as an object is, and lies in one of this database's drives.
const inDriveSQL = `s.key ~ '[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$' AND EXISTS (SELECT FROM drives WHERE starts_with(s.key, prefix || '/documents/'))`

// reportStrays ends a complete inventory. It reports the keys that an earlier one has found too, if the grace period is over.
func (m *Maintainer) reportStrays(tx *postgres.Tx, j *job.Job, position inventoryPosition) {
	const (
		here    = `stack = $2 AND starts_with(key, $3)`
		certain = here + ` AND inventoried_by <> $1 AND first_seen < now() - $4::interval`
	)
	args := []any{j.ID, position.Stack, position.Prefix, m.config.StrayGrace}
	tx.Exec(`DELETE FROM strays WHERE `+here+` AND seen_by < $1`, args[:3]...)
	if j.Order.GetRemoveStrays() {
		const removable = certain + ` AND ` + inDriveSQL
		catalog.MarkStrayKeys(tx, `SELECT stack, key FROM strays s WHERE `+removable, args...)
		tx.Exec(`DELETE FROM strays s WHERE `+removable, args...)
	}
	job.InsertFailures(tx, j, `SELECT format('key %s in stack %s', key, stack), 'it has no row', NULL::bigint FROM strays WHERE `+certain, args[1:]...)
	tx.Exec(`UPDATE strays SET inventoried_by = $1 WHERE `+here+` AND inventoried_by IS NULL`, args[:3]...)
}

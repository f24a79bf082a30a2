package catalog

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/docket/docket/internal/postgres"
)

// A placement in the state 'doomed' is marked for deletion. The reaper deletes its bytes, and then its row.

// objectTotals counts objects and their bytes.
type objectTotals struct{ objectCount, byteCount int64 }

// markUnreferenced marks for deletion the live placement of each object in objectIDsSQL that no unpurged revision
// references. The next flush fills in the result.
func markUnreferenced(tx *postgres.Tx, objectIDsSQL string, args ...any) *objectTotals {
	marked := &objectTotals{}
	tx.Query(postgres.Into(&marked.objectCount, &marked.byteCount), `
		WITH marked AS (
			UPDATE placements p SET state = 'doomed'
			WHERE object_id = ANY(`+objectIDsSQL+`) AND (state = 'live') IS TRUE
				AND NOT EXISTS (SELECT FROM live_references WHERE object_id = p.object_id OFFSET 0)
			RETURNING object_id)
		SELECT count(*), coalesce(sum((SELECT size FROM objects WHERE object_id = marked.object_id)), 0) FROM marked`, args...)
	return marked
}

// lockAndMarkUnreferenced is markUnreferenced for objects that a commit or a purge may be using. It counts references
// after it has the locks, so it sees a save that has just sourced an object, and a purge that has just released one.
func lockAndMarkUnreferenced(tx *postgres.Tx, objectIDsSQL string, args ...any) *objectTotals {
	tx.Exec(`SELECT count(*) FROM (
		SELECT FROM objects WHERE object_id = ANY(`+objectIDsSQL+`) ORDER BY object_id FOR UPDATE) locked`, args...)
	return markUnreferenced(tx, objectIDsSQL, args...)
}

// ReleaseObjects marks for deletion those of some staged objects that no revision references.
func ReleaseObjects(tx *postgres.Tx, ids []ID) {
	lockAndMarkUnreferenced(tx, `ARRAY(
		SELECT id FROM unnest($1::uuid[]) id WHERE NOT EXISTS (SELECT FROM object_references WHERE object_id = id OFFSET 0))`, ids)
}

// MarkStrayKeys marks for deletion the keys that have no placement. keysSQL selects the columns stack and key.
func MarkStrayKeys(tx *postgres.Tx, keysSQL string, args ...any) {
	tx.Exec(`
		INSERT INTO placements (object_id, key, stack, state)
		SELECT right(key, 36)::uuid, key, stack, 'doomed' FROM (`+keysSQL+`) q ON CONFLICT DO NOTHING`, args...)
}

// CancelReservations dooms reservations that were never staged. One whose row is already
// reaped gets it back, since its writer may have written after the reaper came.
func (c *Catalog) CancelReservations(ctx context.Context, placements []Placement) error {
	return c.db.Write(ctx, postgres.Into(), `
		INSERT INTO placements AS p (object_id, key, stack, state)
		SELECT *, 'doomed' FROM unnest($1::uuid[], $2::text[], $3::text[])
		ON CONFLICT (object_id, key) DO UPDATE SET state = 'doomed', lease_until = NULL WHERE p.state = 'reserved'`,
		getPlacementArgs(placements, getStackNames(placements))...)
}

// ExpireLeases dooms reservations whose lease has run out, and says how many.
func (c *Catalog) ExpireLeases(ctx context.Context) (count int, err error) {
	err = c.db.Write(ctx, postgres.Into(&count), `
		WITH expired AS (
			UPDATE placements SET state = 'doomed', lease_until = NULL WHERE (object_id, key) IN (
				SELECT object_id, key FROM placements WHERE state = 'reserved' AND lease_until < now() FOR UPDATE SKIP LOCKED)
			RETURNING 1)
		SELECT count(*) FROM expired`)
	return count, err
}

// ListPendingDeletions returns doomed placements that come after the given one. With an account, only those of its objects, or of uploads to its drives.
func (c *Catalog) ListPendingDeletions(ctx context.Context, account string, after Placement, limit int) (doomed []Placement, err error) {
	err = c.db.Query(ctx, func(row pgx.Row) error {
		var p Placement
		err := row.Scan(&p.Object, &p.Key, &p.Stack)
		doomed = append(doomed, p)
		return err
	}, `
		SELECT object_id, key, coalesce(stack, '') FROM placements p
		WHERE state = 'doomed' AND (object_id, key) > ($1, $2) AND ($4 = '' OR coalesce(
			(SELECT account_id = $4 FROM objects WHERE object_id = p.object_id), EXISTS (SELECT FROM drives WHERE account_id = $4 AND starts_with(key, prefix || '/'))))
		ORDER BY object_id, key LIMIT $3`, after.Object, after.Key, limit, account)
	return doomed, err
}

// DeletePlacements deletes the rows of doomed placements whose bytes are gone, and the
// objects that this leaves with neither a placement nor a reference.
func (c *Catalog) DeletePlacements(ctx context.Context, placements []Placement) error {
	keys := getPlacementArgs(placements)
	return c.db.Transact(ctx, func(tx *postgres.Tx) error {
		tx.Exec(`DELETE FROM placements WHERE `+placementKeysSQL+` AND (state = 'doomed') IS TRUE`, keys...)
		tx.Exec(`
			DELETE FROM objects o WHERE object_id = ANY($1::uuid[])
				AND NOT EXISTS (SELECT FROM placements WHERE object_id = o.object_id OFFSET 0)
				AND NOT EXISTS (SELECT FROM object_references WHERE object_id = o.object_id OFFSET 0)`, keys[0])
		return nil
	})
}

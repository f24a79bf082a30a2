package catalog

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/docket/docket/internal/platform/xslices"
	"github.com/docket/docket/internal/postgres"
)

// Placement is one physical copy of an object.
type Placement struct {
	Object ID
	Key    string
	// Stack is empty for a copy in Postgres.
	Stack string
}

const (
	placementKeysSQL = `object_id = ANY($1::uuid[]) AND (object_id, key) IN (SELECT * FROM unnest($1::uuid[], $2::text[]))`
	reservedKeysSQL  = placementKeysSQL + ` AND (state = 'reserved') IS TRUE`
)

func getPlacementArgs(placements []Placement, more ...any) []any {
	return append([]any{xslices.Map(placements, func(p Placement) ID { return p.Object }), xslices.Map(placements, func(p Placement) string { return p.Key })}, more...)
}

func getStackNames(placements []Placement) []string {
	return xslices.Map(placements, func(p Placement) string { return p.Stack })
}

// ReservePlacements records keys before any byte is written to them, so that a crash leaves no bytes without a row.
func (c *Catalog) ReservePlacements(ctx context.Context, placements []Placement, lease time.Duration) error {
	return c.db.Write(ctx, postgres.Into(), `
		INSERT INTO placements (object_id, key, stack, state, lease_until)
		SELECT *, 'reserved', now() + $4::interval FROM unnest($1::uuid[], $2::text[], $3::text[])`,
		getPlacementArgs(placements, getStackNames(placements), lease)...)
}

// RenewLeases extends reservations, or returns ErrLeaseLost.
func (c *Catalog) RenewLeases(ctx context.Context, placements []Placement, lease time.Duration) error {
	var held int
	err := c.db.Write(ctx, postgres.Into(&held), `
		WITH held AS (UPDATE placements SET lease_until = now() + $3::interval WHERE `+reservedKeysSQL+` RETURNING 1)
		SELECT count(*) FROM held`, getPlacementArgs(placements, lease)...)
	if err == nil && held < len(placements) {
		return ErrLeaseLost
	}
	return err
}

// LocateObject returns an object's live placement, or nil, and a range of its checkpoints.
func (c *Catalog) LocateObject(ctx context.Context, id ID, offset, length int64) (live *Placement, checkpoints []byte, err error) {
	err = c.db.Query(ctx, func(row pgx.Row) error {
		live = &Placement{Object: id}
		return row.Scan(&live.Key, &live.Stack, &checkpoints)
	}, `
		SELECT p.key, coalesce(p.stack, ''), substring(o.checkpoints FROM $2::int + 1 FOR $3::int)
		FROM objects o JOIN placements p USING (object_id) WHERE object_id = $1 AND p.state = 'live' LIMIT 1`, id, offset, length)
	return live, checkpoints, err
}

// IsObjectPurged reports whether an object has had references, and purges have taken them all.
func (c *Catalog) IsObjectPurged(ctx context.Context, id ID) (purged bool, err error) {
	err = c.db.Query(ctx, postgres.Into(&purged), `
		SELECT EXISTS (SELECT FROM object_references WHERE object_id = $1) AND NOT EXISTS (SELECT FROM live_references WHERE object_id = $1)`, id)
	return purged, err
}

// SwitchPlacement dooms a live placement in favour of one that is reserved, or else inline with these bytes. It does nothing if the first is no longer live.
func (c *Catalog) SwitchPlacement(ctx context.Context, from, to Placement, inline []byte) (switched bool, err error) {
	const isLiveSQL = `EXISTS (SELECT FROM placements WHERE object_id = $1 AND key = $2 AND state = 'live')`
	newPlacementSQL, args := `UPDATE placements SET state = 'live', lease_until = NULL WHERE object_id = $1 AND key = $3 AND state = 'reserved' AND `, []any{from.Object, from.Key, to.Key}
	if to.Stack == "" {
		newPlacementSQL, args = `INSERT INTO placements (object_id, key, state, inline) SELECT $1::uuid, $3, 'live', coalesce($4::bytea, '') WHERE `, append(args, inline)
	}
	err = c.db.Transact(ctx, func(tx *postgres.Tx) error {
		tx.Exec(`SELECT FROM objects WHERE object_id = $1 FOR NO KEY UPDATE`, from.Object)
		tx.Query(postgres.Into(&switched), `WITH come AS (`+newPlacementSQL+isLiveSQL+` RETURNING 1)
			UPDATE placements SET state = 'doomed' WHERE object_id = $1 AND key = $2 AND EXISTS (TABLE come) RETURNING true`, args...)
		return nil
	})
	return switched, err
}

// ReadInlineRange returns a range of an inline placement's bytes, unverified.
func (c *Catalog) ReadInlineRange(ctx context.Context, p Placement, offset, length int64) (data []byte, err error) {
	err = c.db.Query(ctx, postgres.Into(&data), `
		SELECT substring(inline FROM $3::int + 1 FOR $4::int) FROM placements WHERE object_id = $1 AND key = $2`,
		p.Object, p.Key, offset, length)
	return data, err
}

// ReadInlineObjects returns the unverified bytes of those objects that are inline.
func (c *Catalog) ReadInlineObjects(ctx context.Context, ids []ID) (map[ID][]byte, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	found := make(map[ID][]byte, len(ids))
	return found, c.db.Query(ctx, func(row pgx.Row) error {
		var (
			id   ID
			data []byte
		)
		err := row.Scan(&id, &data)
		found[id] = data
		return err
	}, `SELECT object_id, inline FROM placements WHERE object_id = ANY($1::uuid[]) AND state = 'live' AND stack IS NULL`, ids)
}

package catalog

import (
	"context"

	"github.com/docket/docket/internal/postgres"
)

// Backlog is the work that the whole store has begun and not finished.
type Backlog struct {
	Staged, PendingDeletionCount, PendingDeletionBytes, RunningJobs int64
	// OldestStaged is an age in seconds.
	OldestStaged float64
}

// GetBacklog reads only rows that partial indexes hold, so a large store makes it no slower.
func (c *Catalog) GetBacklog(ctx context.Context) (b Backlog, err error) {
	err = c.db.QueryByKey(ctx, postgres.Into(&b.Staged, &b.OldestStaged, &b.PendingDeletionCount, &b.PendingDeletionBytes, &b.RunningJobs), `
		SELECT * FROM
			(SELECT count(*), coalesce(extract(epoch FROM now() - min(staged_at)), 0)::float8 FROM operations WHERE state = 'staged') staged,
			(SELECT count(*), coalesce(sum(size), 0)::bigint FROM placements LEFT JOIN objects USING (object_id) WHERE state = 'doomed') doomed,
			(SELECT count(*) FROM jobs WHERE state = 1) running`)
	return b, err
}

package job

import (
	"context"
	"time"

	"github.com/docket/docket/internal/auth"
	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/postgres"
)

const (
	maxParallelism             = 64
	minRateLimit, maxRateLimit = 0.001, 1e6
	// A throttled job starts the items of about quotaPeriod at once, and a worker that waits looks again after as long.
	quotaPeriod = 500 * time.Millisecond
)

// Controls is a change to how a job runs. A nil field stays as it is.
type Controls struct {
	Paused      *bool  `json:"paused,omitempty"`
	Parallelism *int32 `json:"parallel,omitempty"`
	// RateLimit is in items a second, and 0 for none.
	RateLimit *float64 `json:"rate,omitempty"`
}

func (c Controls) check(job *Job) error {
	switch {
	case job.kind.MustComplete:
		return errs.NewMalformed("operation_id: a %s cannot be paused or changed", FormatKind(job.GetKind()))
	case c.Parallelism != nil && (*c.Parallelism < 1 || *c.Parallelism > maxParallelism):
		return errs.NewMalformed("parallelism: %d is not between 1 and %d", *c.Parallelism, maxParallelism)
	case c.RateLimit != nil && *c.RateLimit != 0 && (*c.RateLimit < minRateLimit || *c.RateLimit > maxRateLimit):
		return errs.NewMalformed("rate_limit: %g is neither 0 nor between %g and %g", *c.RateLimit, minRateLimit, maxRateLimit)
	}
	return nil
}

// RecordControls applies controls to a job, unless it has ended. Its workers see them before their next items.
func (s *Store) RecordControls(ctx context.Context, key catalog.Key, controls Controls) (*Job, error) {
	job, err := s.Get(ctx, auth.Operator, key)
	if err == nil {
		err = controls.check(job)
	}
	if err == nil {
		err = s.db.Write(ctx, postgres.Into(), `
			UPDATE jobs SET paused = coalesce($2, paused), parallelism = coalesce($3, parallelism),
				rate_limit = coalesce($4, rate_limit), throttled_until = NULL, control_version = control_version + 1,
				controlled_at = now(), controlled_count = succeeded + skipped + failed
			WHERE job_id = $1 AND state = 1`, job.ID, controls.Paused, controls.Parallelism, controls.RateLimit)
	}
	if err != nil {
		return nil, err
	}
	return s.Get(ctx, auth.Operator, key)
}

// Control is RecordControls, and also notifies the job's workflow.
func (s *Store) Control(ctx context.Context, key catalog.Key, controls Controls) (*Job, error) {
	job, err := s.RecordControls(ctx, key, controls)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	_ = s.runner.NotifyJob(ctx, job) // the workflow also polls
	return job, nil
}

// AcquireQuota returns how many of itemCount items a worker may start under the job's rate limit.
// It returns 0 after a short wait, so that the caller reads the job's controls again.
func (s *Store) AcquireQuota(ctx context.Context, job *Job, itemCount int) (int, error) {
	rateLimit := job.GetActivity().GetRateLimit()
	if rateLimit == 0 {
		return itemCount, nil
	}
	itemCount = min(itemCount, max(1, int(rateLimit*quotaPeriod.Seconds())))
	var isGranted bool
	wait := quotaPeriod
	err := s.db.Transact(ctx, func(tx *postgres.Tx) error {
		tx.Exec(`SET LOCAL synchronous_commit = off`)
		tx.Query(postgres.Into(&isGranted), `
			UPDATE jobs SET throttled_until = now() + make_interval(secs => $2)
			WHERE job_id = $1 AND (throttled_until > now()) IS NOT TRUE RETURNING true`, job.ID, float64(itemCount)/rateLimit)
		tx.Query(postgres.Into(&wait), `SELECT least(throttled_until - now(), $2::interval) FROM jobs WHERE job_id = $1`, job.ID, quotaPeriod)
		return nil
	})
	if err != nil || isGranted {
		return itemCount, err
	}
	select {
	case <-time.After(wait):
	case <-ctx.Done():
	}
	return 0, ctx.Err()
}

package activities

import (
	"context"

	"github.com/docket/docket/internal/job"
	"github.com/docket/docket/internal/maintenance"
)

// Lifecycle are the steps that delete, verify, reconcile and move stored objects.
type Lifecycle struct {
	executor   *job.Executor
	maintainer *maintenance.Maintainer
}

// NewLifecycle returns the steps of the jobs that executor knows, and of periodic maintenance.
func NewLifecycle(executor *job.Executor, maintainer *maintenance.Maintainer) *Lifecycle {
	return &Lifecycle{executor: executor, maintainer: maintainer}
}

// WorkOnObjects runs the current stage of a job that scans the store, for up to maxActivityDuration.
// A worker also registers it under the name of each stage.
func (l *Lifecycle) WorkOnObjects(ctx context.Context, j Job) (job.Progress, error) {
	report, stop := startHeartbeat[job.Progress](ctx)
	defer stop()
	return l.executor.Run(ctx, j.key(), maxActivityDuration, mayRetry(ctx), report)
}

// TendStore detects a restored database, and starts the jobs that are due.
func (l *Lifecycle) TendStore(ctx context.Context) error {
	_, stop := startHeartbeat[job.Progress](ctx)
	defer stop()
	return l.maintainer.RunMaintenance(ctx)
}

package activities

import (
	"context"

	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/document/write"
	"github.com/docket/docket/internal/job"
	"github.com/docket/docket/internal/storage/object"
)

// Recovery are the steps that clean up after crashes. Each returns how much it did.
type Recovery struct {
	recoverer *write.Recoverer
	catalog   *catalog.Catalog
	objects   *object.Store
	jobs      *job.Store
}

// NewRecovery returns the steps of recovery.
func NewRecovery(recoverer *write.Recoverer, cat *catalog.Catalog, objects *object.Store, jobs *job.Store) *Recovery {
	return &Recovery{recoverer: recoverer, catalog: cat, objects: objects, jobs: jobs}
}

// WithdrawOverdue withdraws saves that are past their deadline.
func (r *Recovery) WithdrawOverdue(ctx context.Context) (int, error) {
	return r.recoverer.WithdrawOverdue(ctx, newHeartbeatFunc(ctx))
}

// ExpireLeases dooms the bytes of uploads that went silent.
func (r *Recovery) ExpireLeases(ctx context.Context) (int, error) {
	return r.catalog.ExpireLeases(ctx)
}

// Reap deletes doomed placements.
func (r *Recovery) Reap(ctx context.Context) (int, error) {
	return r.objects.Reap(ctx, "", newHeartbeatFunc(ctx))
}

// ForgetWithdrawn deletes the rows of attempts that were withdrawn long ago.
func (r *Recovery) ForgetWithdrawn(ctx context.Context) (int, error) {
	return r.recoverer.DeleteWithdrawn(ctx, newHeartbeatFunc(ctx))
}

// RestartJobs starts the workflows that running jobs lack.
func (r *Recovery) RestartJobs(ctx context.Context) (int, error) {
	return r.jobs.RestartWorkflows(ctx, newHeartbeatFunc(ctx))
}

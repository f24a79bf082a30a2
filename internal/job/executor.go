package job

import (
	"context"
	"time"

	"github.com/docket/docket/internal/auth"
	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/platform/errs"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

// Step does up to pageSize items of a running job, and records them with RecordCheckpoint.
type Step func(ctx context.Context, job *Job, pageSize int) error

// Handler runs the jobs of one kind that scans the store.
type Handler struct {
	Kind docketv1.JobKind
	// NewStep is called once for each activity, so a step can keep state from page to page.
	NewStep func() Step
}

// Executor is the registry of the kinds of job that scan the store, and runs their steps.
type Executor struct {
	jobs     *Store
	handlers map[docketv1.JobKind]Handler
}

// NewExecutor returns an executor for the kinds of handlers.
func NewExecutor(jobs *Store, handlers ...Handler) *Executor {
	e := &Executor{jobs: jobs, handlers: map[docketv1.JobKind]Handler{}}
	for _, handler := range handlers {
		e.handlers[handler.Kind] = handler
	}
	return e
}

// Run runs steps of a job's current stage, until the job leaves that, is paused, or maxDuration has passed. It reports
// the progress before each. An error fails the job, except that with mayRetry a retryable one is returned.
func (e *Executor) Run(
	ctx context.Context, key catalog.Key, maxDuration time.Duration, mayRetry bool, report func(Progress),
) (Progress, error) {
	job, err := e.jobs.Get(ctx, auth.Operator, key)
	if err != nil {
		return Progress{}, err
	}
	handler, known := e.handlers[job.GetKind()]
	if !known {
		return Progress{}, newUnknownKindError(job.GetKind())
	}
	step, stage := handler.NewStep(), job.GetActivity().GetStage()
	for start := time.Now(); err == nil; job, err = e.jobs.Get(ctx, auth.Operator, key) {
		progress := job.GetProgress()
		report(progress)
		if !progress.Running || progress.Paused || progress.Stage != stage || time.Since(start) > maxDuration {
			return progress, nil
		}
		if err := e.runStep(ctx, job, step, mayRetry); err != nil {
			return Progress{}, err
		}
	}
	return Progress{}, err
}

// runStep returns only an error that leaves the job running.
func (e *Executor) runStep(ctx context.Context, job *Job, step Step, mayRetry bool) error {
	pageSize, err := e.jobs.AcquireQuota(ctx, job, job.kind.PageSize)
	if err != nil || pageSize == 0 {
		return err
	}
	err = step(ctx, job, pageSize)
	if err == nil || job.kind.MustComplete || ctx.Err() != nil || (mayRetry && errs.IsRetryable(err)) {
		return err
	}
	return e.jobs.End(ctx, job, Failed, errs.New(errs.From(err).Reason(), "%s", FormatFailure(err)).Item)
}

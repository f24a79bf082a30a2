package apptest

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/docket/docket/internal/app"
	"github.com/docket/docket/internal/document/write"
	"github.com/docket/docket/internal/job"
)

// runner calls the steps that the workflows call, in the same order.
type runner struct {
	worker    *app.App
	workflows sync.WaitGroup
	// pause applies to the next save.
	pause atomic.Pointer[pause]
}

// pause stops a save between its admission and its commit.
type pause struct {
	paused, resumed chan struct{}
}

func (r *runner) Start(_ context.Context, run write.Run) (write.Started, error) {
	pause := r.pause.Swap(nil)
	ended := make(chan struct{})
	r.workflows.Go(func() {
		defer close(ended)
		ctx := context.Background()
		_, err := r.worker.Committer.Admit(ctx, run.Attempt.ID)
		if pause != nil {
			close(pause.paused)
			<-pause.resumed
		}
		if err == nil {
			_, err = r.worker.Committer.Commit(ctx, run.Attempt)
		}
		if err != nil {
			_, _ = r.worker.Recoverer.Withdraw(ctx, run.Attempt.ID) // the caller withdraws too
		}
	})
	return write.Started{Wait: func(ctx context.Context) error {
		select {
		case <-ended:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}}, nil
}

// StartJob leaves the steps of an archive's job to the test.
func (r *runner) StartJob(_ context.Context, j *job.Job) error {
	if j.GetArchive() == "" {
		r.workflows.Go(func() {
			var err error // the job's row has it too
			for progress := j.GetProgress(); err == nil && progress.Running && !progress.Paused; {
				progress, err = r.worker.Executor.Run(context.Background(), j.Key(), time.Minute, false, func(job.Progress) {})
			}
		})
	}
	return nil
}

func (*runner) NotifyJob(context.Context, *job.Job) error { return nil }

func (*runner) CancelJob(context.Context, *job.Job) error { return nil }

func (*runner) GetWorkflowURL(string) string { return "" }

// StartPaused runs write in a goroutine, and returns once it has staged an operation, which is admitted and not
// committed. Other writes are not affected. finish lets it commit, and returns the error of write.
func (f *Fixture) StartPaused(write func() error) (finish func() error) {
	resumed, result := make(chan struct{}), make(chan error, 1)
	resume := sync.OnceFunc(func() { close(resumed) })
	f.t.Cleanup(resume)
	paused := make(chan struct{})
	f.runner.pause.Store(&pause{paused: paused, resumed: resumed})
	go func() { result <- write() }()
	select {
	case <-paused:
	case err := <-result:
		f.FailNow("the write ended before it was staged", "%v", err)
	}
	return func() error {
		resume()
		return <-result
	}
}

// GetJobRunner returns the runner of the fixture's jobs, for a test that builds a job.Store of its own.
func (f *Fixture) GetJobRunner() job.Runner { return f.runner }

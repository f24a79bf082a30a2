package workflows

import (
	"cmp"
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/docket/docket/activities"
)

// ClassifyEntry examines one entry's original again, and saves what it finds.
func ClassifyEntry(ctx workflow.Context, input activities.Job) (activities.JobProgress, error) {
	ctx, r := startJobRun(ctx, input)
	return r.saveFindings(ctx)
}

// BridgeEntry runs each bridge of one entry, and saves all that they have staged in one version.
func BridgeEntry(ctx workflow.Context, input activities.Job) (activities.JobProgress, error) {
	ctx, r := startJobRun(ctx, input)
	var bridges []string
	err := workflow.ExecuteActivity(ctx, jobs.PlanBridges, r.job).Get(ctx, &bridges)
	for i := 0; err == nil && i < len(bridges); i++ {
		if err = r.waitForTurn(ctx); err == nil {
			err = workflow.ExecuteActivity(withSummary(ctx, bridges[i]), jobs.RunBridge, r.job, bridges[i]).Get(ctx, nil)
		}
	}
	if err != nil {
		return r.end(ctx, err)
	}
	return r.saveFindings(ctx)
}

// saveFindings is the last step of a job on one entry.
func (r *jobRun) saveFindings(ctx workflow.Context) (activities.JobProgress, error) {
	err := r.waitForTurn(ctx)
	if err == nil {
		err = r.runActivity(ctx, jobs.SaveFindings)
	}
	if err != nil {
		return r.end(ctx, err)
	}
	return r.getResult(ctx)
}

// ArchiveJob classifies or bridges a whole archive, with a few workers at once. The catalog has the entries that are left.
func ArchiveJob(ctx workflow.Context, input activities.Job) (activities.JobProgress, error) {
	ctx, r := startJobRun(ctx, input)
	err := r.runActivity(ctx, jobs.EnlistEntries)
	// A worker that has found no entry may be needed again, when another returns some.
	for err == nil && r.progress.Running && r.progress.Remaining() > 0 {
		if err = r.waitForTurn(ctx); err == nil {
			err = (&workerPool{jobRun: r, workers: map[int]workerState{}}).run(ctx)
		}
	}
	return r.end(ctx, err)
}

// workerPool runs as many workers as the job's controls allow.
type workerPool struct {
	*jobRun
	workers      map[int]workerState
	runningCount int
	err          error
}

type workerState struct {
	isRunning bool
	// controlVersion is that of the controls under which it last started.
	controlVersion int64
}

// run returns once every worker has stopped. A change of the controls starts the stopped workers again.
func (p *workerPool) run(ctx workflow.Context) error {
	waitCtx, _ := workflow.NewDisconnectedContext(ctx) // a cancellation stops the workers
	for {
		for index := p.findStartable(); index >= 0; index = p.findStartable() {
			p.start(ctx, index)
		}
		if p.runningCount == 0 {
			return p.err
		}
		if err := workflow.Await(waitCtx, func() bool { return p.runningCount == 0 || p.findStartable() >= 0 }); err != nil {
			return err
		}
	}
}

// findStartable returns the index of a worker that has not run under the current controls, or -1.
func (p *workerPool) findStartable() int {
	for index := range p.progress.WorkerCount {
		state, hasStarted := p.workers[index]
		if !hasStarted || (!state.isRunning && state.controlVersion < p.progress.ControlVersion) {
			return index
		}
	}
	return -1
}

func (p *workerPool) start(ctx workflow.Context, index int) {
	version := p.progress.ControlVersion
	p.workers[index] = workerState{isRunning: true, controlVersion: version}
	p.runningCount++
	workflow.Go(withSummary(ctx, fmt.Sprint("worker ", index)), func(ctx workflow.Context) {
		for result := (activities.WorkerResult{}); !result.IsExhausted && p.mayContinue(ctx, index); {
			result = activities.WorkerResult{}
			err := workflow.ExecuteActivity(ctx, jobs.WorkOnEntries, p.job, index).Get(ctx, &result)
			if p.err = cmp.Or(p.err, err); err == nil {
				p.update(ctx, result.Progress)
			}
		}
		p.workers[index] = workerState{controlVersion: version}
		p.runningCount--
	})
}

func (p *workerPool) mayContinue(ctx workflow.Context, index int) bool {
	return p.err == nil && !p.progress.Paused && index < p.progress.WorkerCount && !workflow.GetInfo(ctx).GetContinueAsNewSuggested()
}

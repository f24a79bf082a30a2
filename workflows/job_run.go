package workflows

import (
	"cmp"
	"fmt"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/docket/docket/activities"
)

// ProgressQuery asks a job's workflow for its progress.
const ProgressQuery = "progress"

// The signals of a job's workflow.
const (
	PauseSignal  = "pause"
	ResumeSignal = "resume"
	// UpdateSignal carries {"parallel": N, "rate": R}, or either.
	UpdateSignal = "update"
	// RefreshSignal says that the job's controls have changed in the catalog.
	RefreshSignal = "refresh"
)

// A workflow reads its job at these intervals. The longer applies while it is paused, or its history is long.
const (
	pollInterval     = 4 * time.Second
	idlePollInterval = time.Minute
)

// jobs only names the steps. The worker holds the value that runs them.
var jobs *activities.Jobs

// jobRun is what the workflows of all jobs share: the progress, the signals and the ending.
// It adds no command to a history of the first release, which has no signal, and no Unit in any progress.
type jobRun struct {
	job      activities.Job
	progress activities.JobProgress
	// isHandlingSignal is set until a signal's controls are in the catalog.
	isHandlingSignal bool
}

// startJobRun returns a context whose activities are retried through any outage.
func startJobRun(ctx workflow.Context, input activities.Job) (workflow.Context, *jobRun) {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout: 7 * 24 * time.Hour,
		HeartbeatTimeout:    10 * activities.HeartbeatInterval,
		RetryPolicy:         &temporal.RetryPolicy{InitialInterval: 200 * time.Millisecond, MaximumInterval: 30 * time.Second},
	})
	r := &jobRun{
		job:      activities.Job{Account: input.Account, OperationID: input.OperationID},
		progress: activities.JobProgress{Running: true},
	}
	if input.Progress != nil {
		r.update(ctx, *input.Progress)
	}
	_ = workflow.SetQueryHandler(ctx, ProgressQuery, func() (activities.JobProgress, error) { return r.progress, nil }) // its type is valid
	workflow.Go(ctx, r.handleSignals)
	workflow.Go(ctx, r.pollProgress)
	return ctx, r
}

// update takes in a reading of the job, and shows the result in the UI.
func (r *jobRun) update(ctx workflow.Context, reading activities.JobProgress) {
	r.progress = r.progress.Merge(reading)
	p := r.progress
	details := fmt.Sprintf("%d of %d %s done: %d succeeded, %d skipped, %d failed.",
		p.CountDone(), p.Total, p.Unit, p.Succeeded, p.Skipped, p.Failed)
	if p.Paused {
		details += " **Paused.**"
	}
	if p.RateLimit > 0 {
		details += fmt.Sprintf(" At most %g a second.", p.RateLimit)
	}
	workflow.SetCurrentDetails(ctx, details)
}

// runActivity runs an activity that returns the job's progress.
func (r *jobRun) runActivity(ctx workflow.Context, activity any, args ...any) error {
	var reading activities.JobProgress
	err := workflow.ExecuteActivity(ctx, activity, append([]any{r.job}, args...)...).Get(ctx, &reading)
	if err == nil {
		r.update(ctx, reading)
	}
	return err
}

func (r *jobRun) pollProgress(ctx workflow.Context) {
	for {
		if workflow.Await(ctx, func() bool { return r.progress.Unit != "" }) != nil {
			return
		}
		interval, wasPaused := pollInterval, r.progress.Paused
		if wasPaused || workflow.GetInfo(ctx).GetContinueAsNewSuggested() {
			interval = idlePollInterval
		}
		options := workflow.AwaitOptions{Timeout: interval, TimerOptions: workflow.TimerOptions{Summary: "read the progress"}}
		if _, err := workflow.AwaitWithOptions(ctx, options, func() bool { return wasPaused && !r.progress.Paused }); err != nil {
			return
		}
		r.refresh(ctx)
	}
}

// refresh reads the job from the catalog. If that fails, the next poll tries again.
func (r *jobRun) refresh(ctx workflow.Context) {
	ctx = workflow.WithLocalActivityOptions(ctx, workflow.LocalActivityOptions{
		StartToCloseTimeout: 3 * time.Second, RetryPolicy: &temporal.RetryPolicy{MaximumAttempts: 1},
	})
	var reading activities.JobProgress
	if workflow.ExecuteLocalActivity(ctx, jobs.ReadJob, r.job).Get(ctx, &reading) == nil {
		r.update(ctx, reading)
	}
}

// handleSignals handles one signal at a time, so the catalog gets their controls in order.
func (r *jobRun) handleSignals(ctx workflow.Context) {
	selector := workflow.NewSelector(ctx)
	for _, name := range []string{PauseSignal, ResumeSignal, UpdateSignal, RefreshSignal} {
		selector.AddReceive(workflow.GetSignalChannel(ctx, name), func(signals workflow.ReceiveChannel, _ bool) {
			r.isHandlingSignal = true
			r.handleSignal(ctx, name, signals)
			r.isHandlingSignal = selector.HasPending()
		})
	}
	for {
		selector.Select(ctx)
	}
}

func (r *jobRun) handleSignal(ctx workflow.Context, name string, signals workflow.ReceiveChannel) {
	var controls activities.JobControls
	if name != UpdateSignal {
		signals.ReceiveAsync(nil)
		controls.Paused = new(name == PauseSignal)
	} else if !signals.ReceiveAsync(&controls) {
		return // the SDK logs a payload that does not decode
	}
	if name == RefreshSignal {
		r.refresh(ctx)
		return
	}
	_ = r.runActivity(withShortTimeout(ctx), jobs.RecordControls, controls) // the history shows a refusal
}

// waitForTurn returns once the job is not paused. If its history is long, it returns the error that continues it as new.
func (r *jobRun) waitForTurn(ctx workflow.Context) error {
	isLong := func() bool { return workflow.GetInfo(ctx).GetContinueAsNewSuggested() }
	err := workflow.Await(ctx, func() bool { return !r.isHandlingSignal && (!r.progress.Paused || isLong()) })
	if err != nil || !isLong() || !r.progress.Running {
		return err
	}
	input := r.job
	input.Progress = &r.progress
	return workflow.NewContinueAsNewError(ctx, workflow.GetInfo(ctx).WorkflowType.Name, input)
}

// end records the job's last state, also after a cancellation, and returns the workflow's result.
// cause is nil if the job has no work left.
func (r *jobRun) end(ctx workflow.Context, cause error) (activities.JobProgress, error) {
	if workflow.IsContinueAsNewError(cause) {
		return r.progress, cause
	}
	ending := activities.JobFinished
	if ctx.Err() != nil {
		ending, cause = activities.JobCancelled, ctx.Err()
	} else if cause != nil {
		ending = activities.JobFailed
	}
	ctx, _ = workflow.NewDisconnectedContext(ctx)
	err := r.runActivity(withShortTimeout(ctx), jobs.EndJob, ending)
	progress, outcomeErr := r.getResult(ctx)
	return progress, cmp.Or(cause, err, outcomeErr)
}

// getResult returns the result of a workflow whose job has ended.
func (r *jobRun) getResult(ctx workflow.Context) (activities.JobProgress, error) {
	p := r.progress
	setOutcome(ctx, p.Outcome)
	switch p.Outcome {
	case activities.OutcomeFailed:
		return p, temporal.NewNonRetryableApplicationError("failed: "+p.Reason, p.Reason, nil, p)
	case activities.OutcomeCancelled:
		return p, temporal.NewCanceledError(p)
	}
	return p, nil
}

func withShortTimeout(ctx workflow.Context) workflow.Context {
	return workflow.WithHeartbeatTimeout(workflow.WithStartToCloseTimeout(ctx, 5*time.Minute), 0)
}

func withSummary(ctx workflow.Context, summary string) workflow.Context {
	options := workflow.GetActivityOptions(ctx)
	options.Summary = summary
	return workflow.WithActivityOptions(ctx, options)
}

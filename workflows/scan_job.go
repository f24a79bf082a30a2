package workflows

import (
	"cmp"

	"go.temporal.io/sdk/workflow"

	"github.com/docket/docket/activities"
)

// firstReleaseStage is the activity that runs any stage, in a workflow that the first release started.
const firstReleaseStage = "WorkOnObjects"

// Purge deletes what an erasure has left. It leaves its job running however else it ends, so recovery starts it again.
func Purge(ctx workflow.Context, input activities.Job) (activities.JobProgress, error) {
	ctx, r := startJobRun(ctx, input)
	err := r.runStages(ctx)
	return r.progress, err
}

// ScanJob runs any other job that scans the store. A worker registers it under the workflow type of each such kind.
func ScanJob(ctx workflow.Context, input activities.Job) (activities.JobProgress, error) {
	ctx, r := startJobRun(ctx, input)
	if err := r.runStages(ctx); err != nil {
		return r.end(ctx, err)
	}
	return r.getResult(ctx)
}

// runStages runs the activity of the job's current stage until the job has ended.
func (r *jobRun) runStages(ctx workflow.Context) (err error) {
	for err == nil && r.progress.Running {
		if err = r.waitForTurn(ctx); err == nil && r.progress.Running {
			err = r.runActivity(ctx, cmp.Or(r.progress.Stage, firstReleaseStage))
		}
	}
	return err
}

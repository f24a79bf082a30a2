// Package workflows orders the steps of each job. It holds no content and
// decides no outcome: the catalog does.
package workflows

import (
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/docket/docket/activities"
)

// The task queues. Long steps have their own, so that they never hold up a save.
const (
	SaveQueue = "docket-saves"
	JobQueue  = "docket-jobs"
)

// SaveTaskTimeout is how long after a worker's death its saves start again on another.
const SaveTaskTimeout = 3 * time.Second

// saves only names the steps. The worker holds the value that runs them.
var saves *activities.Saves

// Save admits and commits one staged attempt: a save, an upload, a delete, or a batch of them.
// It fails if nothing commits, with the reason code as the failure's type.
func Save(ctx workflow.Context, attempt activities.Attempt) (summary activities.SaveResult, err error) {
	err = runLocalActivity(ctx, saves.Admit, attempt, nil)
	if err == nil {
		err = runLocalActivity(ctx, saves.Commit, attempt, &summary)
	}
	if err != nil {
		// Free the operation ids now. Should this fail too, recovery does it at the deadline.
		ctx, _ = workflow.NewDisconnectedContext(ctx)
		_ = runLocalActivity(ctx, saves.Withdraw, attempt, nil)
		setOutcome(ctx, "withdrawn")
		return summary, err
	}
	setOutcome(ctx, summary.GetOutcome())
	if summary.GetOutcome() != "" && summary.Reason != "" {
		return summary, temporal.NewNonRetryableApplicationError(summary.GetOutcome()+": "+summary.Reason, summary.Reason, nil, summary)
	}
	return summary, nil
}

// runLocalActivity runs a local activity, which costs no round trip to Temporal.
func runLocalActivity(ctx workflow.Context, step any, attempt activities.Attempt, result any) error {
	ctx = workflow.WithLocalActivityOptions(ctx, workflow.LocalActivityOptions{
		StartToCloseTimeout:    2 * time.Minute,
		ScheduleToCloseTimeout: 10 * time.Minute,
		RetryPolicy:            &temporal.RetryPolicy{InitialInterval: 50 * time.Millisecond, MaximumInterval: 2 * time.Second},
	})
	return workflow.ExecuteLocalActivity(ctx, step, attempt).Get(ctx, result)
}

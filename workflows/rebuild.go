package workflows

import (
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/docket/docket/activities"
)

var rebuilds *activities.Rebuilds

// Rebuild finishes a rebuild that the first release started. A new one is a ScanJob.
func Rebuild(ctx workflow.Context, progress activities.RebuildProgress) (_ activities.RebuildProgress, err error) {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout: 24 * time.Hour,
		HeartbeatTimeout:    2 * time.Minute,
		RetryPolicy:         &temporal.RetryPolicy{MaximumInterval: 30 * time.Second},
	})
	if progress.After == 0 {
		err = workflow.ExecuteActivity(ctx, rebuilds.SweepPostings, progress.Account).Get(ctx, nil)
	}
	for err == nil && !progress.Done {
		if workflow.GetInfo(ctx).GetContinueAsNewSuggested() {
			return progress, workflow.NewContinueAsNewError(ctx, Rebuild, progress)
		}
		err = workflow.ExecuteActivity(ctx, rebuilds.RebuildRows, progress).Get(ctx, &progress)
	}
	return progress, err
}

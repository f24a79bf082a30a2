package workflows

import (
	"errors"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/docket/docket/activities"
)

var (
	recovery  *activities.Recovery
	lifecycle *activities.Lifecycle
)

// Recovered counts what one pass of recovery did.
type Recovered struct {
	Withdrawn     int `json:"withdrawn"`
	LeasesExpired int `json:"leases_expired"`
	Reaped        int `json:"reaped"`
	Forgotten     int `json:"forgotten"`
	JobsRunning   int `json:"jobs_running"`
}

// Recover clears up what crashes leave behind. A step that fails does not stop
// the others, and the next pass tries it again.
func Recover(ctx workflow.Context) (done Recovered, err error) {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout: time.Hour,
		HeartbeatTimeout:    20 * time.Second,
		RetryPolicy:         &temporal.RetryPolicy{MaximumAttempts: 2},
	})
	err = errors.Join(
		workflow.ExecuteActivity(ctx, recovery.WithdrawOverdue).Get(ctx, &done.Withdrawn),
		workflow.ExecuteActivity(ctx, recovery.ExpireLeases).Get(ctx, &done.LeasesExpired),
		workflow.ExecuteActivity(ctx, recovery.Reap).Get(ctx, &done.Reaped),
		workflow.ExecuteActivity(ctx, recovery.ForgetWithdrawn).Get(ctx, &done.Forgotten),
		workflow.ExecuteActivity(ctx, lifecycle.TendStore).Get(ctx, nil),
		workflow.ExecuteActivity(ctx, recovery.RestartJobs).Get(ctx, &done.JobsRunning),
	)
	return done, err
}

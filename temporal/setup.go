package temporal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v7"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	sdk "go.temporal.io/sdk/temporal"
	"google.golang.org/protobuf/types/known/durationpb"
)

// retention can be short, because outcomes live in the catalog. Each workflow costs about 30 KB of disk.
const retention = 24 * time.Hour

// EnsureNamespace registers a namespace, and returns once a task queue in it can be used. A
// namespace that exists stays as it is, and takes no right to register, which a hosted service does not give.
func EnsureNamespace(ctx context.Context, c client.Client, namespace, queue string) error {
	// Asking first would have the server remember, for some seconds, that there is no such namespace.
	_, refused := c.WorkflowService().RegisterNamespace(ctx, &workflowservice.RegisterNamespaceRequest{
		Namespace: namespace, WorkflowExecutionRetentionPeriod: durationpb.New(retention),
	})
	if _, exists := errors.AsType[*serviceerror.NamespaceAlreadyExists](refused); exists {
		refused = nil
	}
	_, err := backoff.Retry(ctx, func() (bool, error) {
		hasWorker, err := HasWorker(ctx, c, queue)
		if _, missing := errors.AsType[*serviceerror.NamespaceNotFound](err); missing && refused == nil {
			return false, err
		}
		return hasWorker, backoff.Permanent(err)
	}, backoff.WithBackOff(backoff.NewConstantBackOff(100*time.Millisecond)), backoff.WithMaxElapsedTime(0))
	if err != nil {
		return fmt.Errorf("setting up the namespace %s: %w", namespace, cmp.Or(refused, backoff.LastError(err)))
	}
	return nil
}

// Schedule has a workflow run at an interval, and never twice at once. It replaces any schedule of the same id.
func Schedule(ctx context.Context, c client.Client, id string, every time.Duration, action *client.ScheduleWorkflowAction) error {
	spec := client.ScheduleSpec{Intervals: []client.ScheduleIntervalSpec{{Every: every}}}
	_, err := c.ScheduleClient().Create(ctx, client.ScheduleOptions{ID: id, Spec: spec, Action: action, CatchupWindow: time.Minute})
	if errors.Is(err, sdk.ErrScheduleAlreadyRunning) {
		err = c.ScheduleClient().GetHandle(ctx, id).Update(ctx, client.ScheduleUpdateOptions{
			DoUpdate: func(in client.ScheduleUpdateInput) (*client.ScheduleUpdate, error) {
				schedule := in.Description.Schedule
				schedule.Spec, schedule.Action = &spec, action
				return &client.ScheduleUpdate{Schedule: &schedule}, nil
			},
		})
	}
	if err != nil {
		return fmt.Errorf("setting up the schedule %s: %w", id, err)
	}
	return nil
}

// HasWorker reports whether any worker has polled a task queue lately. Temporal remembers one for a few minutes.
func HasWorker(ctx context.Context, c client.Client, queue string) (bool, error) {
	described, err := c.DescribeTaskQueue(ctx, queue, enums.TASK_QUEUE_TYPE_WORKFLOW)
	return len(described.GetPollers()) > 0, err
}

// Package worker registers the workflows and their activities, and runs them.
package worker

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/docket/docket/activities"
	"github.com/docket/docket/internal/job"
	"github.com/docket/docket/internal/postgres"
	"github.com/docket/docket/temporal"
	"github.com/docket/docket/workflows"
)

// RecoverySchedule is the id of the schedule that runs the Recover workflow.
const RecoverySchedule = "recover"

// stopTimeout is how long a step gets to finish at a stop. After that another worker takes it up again.
const stopTimeout = 2 * time.Second

// Config is what a worker runs with.
type Config struct {
	RecoverEvery time.Duration
	// DrainTimeout takes the place of stopTimeout for the steps of a save, if it is longer.
	DrainTimeout time.Duration
	// Failed is called if Temporal turns the worker away for good.
	Failed func(error)
	Log    *slog.Logger
}

// Activities are the steps that a worker runs.
type Activities struct {
	Saves     *activities.Saves
	Recovery  *activities.Recovery
	Rebuilds  *activities.Rebuilds
	Jobs      *activities.Jobs
	Lifecycle *activities.Lifecycle
	// JobKinds name the workflows and the activities of the jobs that scan the store.
	JobKinds []job.Kind
}

// Start works on both task queues until stop is called, and has recovery run at
// an interval. Saves started through the same client begin here at once.
// Every second it calls startAutomaticJobs.
func Start(
	ctx context.Context, c client.Client, steps Activities, startAutomaticJobs func(context.Context) error, config Config,
) (stop func(), err error) {
	options := worker.Options{
		Interceptors:                 []interceptor.WorkerInterceptor{activities.NewRedactor(config.Log)},
		MaxHeartbeatThrottleInterval: 2 * activities.HeartbeatInterval,
		// One function runs every stage, and must not be known by the name of one.
		DisableRegistrationAliasing: true,
		WorkerStopTimeout:           stopTimeout,
		BackgroundActivityContext:   postgres.MarkWrite(context.Background()),
		OnFatalError:                func(err error) { config.Failed(fmt.Errorf("the worker has stopped: %w", err)) },
	}
	saveOptions := options
	saveOptions.WorkerStopTimeout = max(stopTimeout, config.DrainTimeout)
	saves := worker.New(c, workflows.SaveQueue, saveOptions)
	saves.RegisterWorkflow(workflows.Save)
	saves.RegisterActivity(steps.Saves)

	jobs := worker.New(c, workflows.JobQueue, options)
	jobs.RegisterWorkflow(workflows.Recover)
	jobs.RegisterActivity(steps.Recovery)
	jobs.RegisterWorkflow(workflows.Rebuild)
	jobs.RegisterActivity(steps.Rebuilds)
	jobs.RegisterWorkflow(workflows.ClassifyEntry)
	jobs.RegisterWorkflow(workflows.BridgeEntry)
	jobs.RegisterWorkflow(workflows.ArchiveJob)
	jobs.RegisterActivity(steps.Jobs)
	jobs.RegisterWorkflow(workflows.Purge)
	registerScanJobs(jobs, steps)
	jobs.RegisterActivity(steps.Lifecycle)

	stopWatching := watchArchives(startAutomaticJobs)
	stop = func() {
		stopWatching()
		saves.Stop()
		jobs.Stop()
	}
	if err = saves.Start(); err == nil {
		err = jobs.Start()
	}
	if err == nil {
		err = temporal.Schedule(ctx, c, RecoverySchedule, config.RecoverEvery, &client.ScheduleWorkflowAction{
			ID: RecoverySchedule, Workflow: workflows.Recover, TaskQueue: workflows.JobQueue,
			StaticSummary: "Withdraw overdue saves, delete unreferenced bytes, and restart jobs",
		})
	}
	if err != nil {
		stop()
		return nil, fmt.Errorf("starting the worker: %w", err)
	}
	return stop, nil
}

// registerScanJobs registers the workflow type and the stages of each kind that has stages. Kinds may share a stage's name.
func registerScanJobs(registry worker.Registry, steps Activities) {
	for _, kind := range steps.JobKinds {
		if len(kind.Stages) > 0 && !kind.MustComplete {
			registry.RegisterWorkflowWithOptions(workflows.ScanJob, workflow.RegisterOptions{Name: kind.WorkflowType})
		}
		for _, stage := range kind.Stages {
			options := activity.RegisterOptions{Name: stage.Name, DisableAlreadyRegisteredCheck: true}
			registry.RegisterActivityWithOptions(steps.Lifecycle.WorkOnObjects, options)
		}
	}
}

// watchArchives starts jobs for the originals that await bridging. A commit has marked them, so no crash loses one.
func watchArchives(startJobs func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var watching sync.WaitGroup
	watching.Go(func() {
		for ticks := time.Tick(time.Second); ctx.Err() == nil; {
			select {
			case <-ctx.Done():
			case <-ticks:
				_ = startJobs(ctx) // the next tick tries again, and /readyz tells of the outage
			}
		}
	})
	return func() { cancel(); watching.Wait() }
}

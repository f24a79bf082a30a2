package api

import (
	"context"
	"errors"
	"log/slog"
	"net/url"
	"sync/atomic"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	sdk "go.temporal.io/sdk/temporal"

	"github.com/docket/docket/activities"
	"github.com/docket/docket/internal/document/write"
	"github.com/docket/docket/internal/job"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/temporal"
	"github.com/docket/docket/workflows"
)

// attributeCheckInterval is how often a runner asks again for search attributes that its namespace lacks.
const attributeCheckInterval = time.Minute

// RunnerConfig says where a Runner's workflows run, and what Temporal learns of them.
type RunnerConfig struct {
	Namespace string
	// The base URLs of the Temporal UI and of the console may be empty.
	UIURL, ConsoleURL string
	// HashDocumentIDs sends Temporal the SHA-256 of a document's id in place of that id.
	HashDocumentIDs bool
	Log             *slog.Logger
}

// Runner runs staged saves, and jobs, as Temporal workflows.
type Runner struct {
	client client.Client
	config RunnerConfig
	// hasAttributes is set while the namespace is known to have the search attributes.
	hasAttributes atomic.Bool
}

// NewRunner returns a runner. Its workflows have no search attributes until EnsureAttributes has succeeded.
func NewRunner(temporalClient client.Client, config RunnerConfig) *Runner {
	return &Runner{client: temporalClient, config: config}
}

// EnsureAttributes registers the search attributes, unless the namespace has them. It only logs a refusal.
func (r *Runner) EnsureAttributes(ctx context.Context) {
	err := temporal.EnsureSearchAttributes(ctx, r.client, r.config.Namespace)
	if r.hasAttributes.Store(err == nil); err != nil {
		r.config.Log.Warn("workflows have no search attributes until the namespace has the keywords "+
			"DocketAccount, DocketDocument, DocketArchive and DocketOutcome", "cause", err)
	}
}

// WatchAttributes starts to use the search attributes once they can be registered or have been. It returns when ctx ends.
func (r *Runner) WatchAttributes(ctx context.Context) {
	for ticks := time.Tick(attributeCheckInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			if !r.hasAttributes.Load() {
				r.hasAttributes.Store(temporal.EnsureSearchAttributes(ctx, r.client, r.config.Namespace) == nil)
			}
		}
	}
}

// startWorkflow starts a workflow, or joins it if it is running.
func (r *Runner) startWorkflow(
	ctx context.Context, options client.StartWorkflowOptions, about description, workflow, input any,
) (client.WorkflowRun, error) {
	options.WorkflowIDConflictPolicy, options.EnableEagerStart = enums.WORKFLOW_ID_CONFLICT_POLICY_USE_EXISTING, true
	options.StaticSummary, options.StaticDetails = about.summary, about.details
	hasAttributes := r.hasAttributes.Load()
	if hasAttributes {
		options.TypedSearchAttributes = about.getAttributes()
	}
	started, err := r.client.ExecuteWorkflow(ctx, options, workflow, input)
	if hasAttributes && temporal.IsInvalidArgument(err) {
		// An attribute has been removed, or one frontend has yet to see it.
		r.hasAttributes.Store(false)
		return r.startWorkflow(ctx, client.StartWorkflowOptions{
			ID: options.ID, TaskQueue: options.TaskQueue, WorkflowTaskTimeout: options.WorkflowTaskTimeout,
		}, about, workflow, input)
	}
	if err != nil {
		return nil, errs.NewUnavailable("Temporal", "starting a workflow: "+err.Error()) // Temporal has seen keys only
	}
	return started, nil
}

// Start starts an attempt's workflow, or joins it.
func (r *Runner) Start(ctx context.Context, run write.Run) (write.Started, error) {
	var isLocal bool
	options := client.StartWorkflowOptions{ID: run.WorkflowID, TaskQueue: workflows.SaveQueue, WorkflowTaskTimeout: workflows.SaveTaskTimeout}
	started, err := r.startWorkflow(temporal.WatchEager(ctx, &isLocal), options,
		r.config.describeAttempt(run.Operations), workflows.Save, activities.NewAttempt(run.Attempt))
	if err != nil {
		return write.Started{}, err
	}
	return write.Started{IsLocal: isLocal, Wait: func(ctx context.Context) error {
		err := started.Get(ctx, nil)
		if _, ended := errors.AsType[*sdk.WorkflowExecutionError](err); ended {
			return nil
		}
		return err
	}}, nil
}

// StartJob starts a job's workflow, unless it is running.
func (r *Runner) StartJob(ctx context.Context, j *job.Job) error {
	options := client.StartWorkflowOptions{ID: j.GetWorkflowId(), TaskQueue: workflows.JobQueue}
	input := activities.Job{Account: j.GetAccountId(), OperationID: j.GetOperationId(), Progress: new(j.GetProgress())}
	_, err := r.startWorkflow(ctx, options, r.config.describeJob(j), j.GetWorkflowType(), input)
	return err
}

// NotifyJob has a job's workflow read the job again.
func (r *Runner) NotifyJob(ctx context.Context, j *job.Job) error {
	return r.client.SignalWorkflow(ctx, j.GetWorkflowId(), "", workflows.RefreshSignal, nil)
}

// CancelJob tells a job's workflow to stop.
func (r *Runner) CancelJob(ctx context.Context, j *job.Job) error {
	return r.client.CancelWorkflow(ctx, j.GetWorkflowId(), "")
}

// GetWorkflowURL returns a workflow's page in the Temporal UI.
func (r *Runner) GetWorkflowURL(workflowID string) string {
	if r.config.UIURL == "" || workflowID == "" {
		return ""
	}
	return r.config.UIURL + "/namespaces/" + url.PathEscape(r.config.Namespace) + "/workflows/" + url.PathEscape(workflowID)
}

package activities

import (
	"context"

	"github.com/docket/docket/internal/archive/processing"
	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/job"
	"github.com/docket/docket/internal/platform/errs"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// Job names a job.
type Job struct {
	Account     string `json:"account"`
	OperationID string `json:"operation_id"`
	// Progress is set in the input of a workflow, except by the first release.
	Progress *JobProgress `json:"progress,omitempty"`
}

func (j Job) key() catalog.Key { return catalog.Key{Account: j.Account, OperationID: j.OperationID} }

// WorkerResult is the result of WorkOnEntries.
type WorkerResult struct {
	// IsExhausted is whether it found nothing left to take.
	IsExhausted bool         `json:"dry"`
	Progress    job.Progress `json:"job"`
}

// The payloads of job workflows.
type (
	// JobProgress is a job's counts.
	JobProgress = job.Progress
	// JobControls is a change to how a job runs.
	JobControls = job.Controls
	// JobEnding is how a job's workflow has ended.
	JobEnding = job.Ending
)

// The values of JobEnding.
const (
	JobFinished  = job.Finished
	JobCancelled = job.Aborted
	JobFailed    = job.Errored
)

// The values of JobProgress.Outcome that a workflow acts on.
const (
	OutcomeFailed    = job.OutcomeFailed
	OutcomeCancelled = job.OutcomeCancelled
)

// Jobs are the steps that control any job, and those that classify and bridge entries.
type Jobs struct {
	processor     *processing.Processor
	jobs          *job.Store
	formatEntryID func(string) string
}

// NewJobs returns the steps of jobs. formatEntryID gives the form in which Temporal may see an entry's id.
func NewJobs(processor *processing.Processor, jobs *job.Store, formatEntryID func(string) string) *Jobs {
	return &Jobs{processor: processor, jobs: jobs, formatEntryID: formatEntryID}
}

// startActivity sends the heartbeats of a step on entries until stop is called.
func (j *Jobs) startActivity(ctx context.Context, ref Job) (_ processing.Activity, stop func()) {
	report, stop := startHeartbeat[processing.Heartbeat](ctx)
	return processing.Activity{Job: ref.key(), MayRetry: mayRetry(ctx), Report: func(beat processing.Heartbeat) {
		beat.EntryID = j.formatEntryID(beat.EntryID)
		report(beat)
	}}, stop
}

// ReadJob returns a job's progress.
func (j *Jobs) ReadJob(ctx context.Context, ref Job) (job.Progress, error) {
	return j.jobs.GetProgress(ctx, ref.key())
}

// RecordControls records the controls that a signal has carried.
func (j *Jobs) RecordControls(ctx context.Context, ref Job, controls job.Controls) (job.Progress, error) {
	controlled, err := j.jobs.RecordControls(ctx, ref.key(), controls)
	if errs.HasReason(err, repov2.Reason_MALFORMED_REQUEST) {
		return job.Progress{}, errs.From(err).WithDetail(err.Error()) // it quotes only the signal and the job's id
	} else if err != nil {
		return job.Progress{}, err
	}
	return controlled.GetProgress(), nil
}

// PlanBridges names the bridges of a job's one entry.
func (j *Jobs) PlanBridges(ctx context.Context, ref Job) ([]string, error) {
	step, stop := j.startActivity(ctx, ref)
	defer stop()
	return j.processor.PlanBridges(ctx, step)
}

// RunBridge runs one of them, and stages its results.
func (j *Jobs) RunBridge(ctx context.Context, ref Job, bridge string) error {
	step, stop := j.startActivity(ctx, ref)
	defer stop()
	return j.processor.RunBridge(ctx, step, bridge)
}

// SaveFindings saves the renditions that are staged, or the classification, in one version.
func (j *Jobs) SaveFindings(ctx context.Context, ref Job) (job.Progress, error) {
	step, stop := j.startActivity(ctx, ref)
	defer stop()
	return j.processor.SaveResults(ctx, step)
}

// EnlistEntries finds the entries of a whole archive that a job has to process.
func (j *Jobs) EnlistEntries(ctx context.Context, ref Job) (job.Progress, error) {
	_, stop := startHeartbeat[processing.Heartbeat](ctx)
	defer stop()
	return j.processor.EnqueueItems(ctx, ref.key())
}

// WorkOnEntries has one worker process entries for up to maxActivityDuration.
func (j *Jobs) WorkOnEntries(ctx context.Context, ref Job, workerIndex int) (done WorkerResult, err error) {
	step, stop := j.startActivity(ctx, ref)
	defer stop()
	if done.IsExhausted, err = j.processor.ProcessItems(ctx, step, workerIndex, maxActivityDuration); err == nil {
		done.Progress, err = j.jobs.GetProgress(ctx, ref.key())
	}
	return done, err
}

// EndJob records how a job's workflow has ended.
func (j *Jobs) EndJob(ctx context.Context, ref Job, ending job.Ending) (job.Progress, error) {
	return j.jobs.EndWorkflow(ctx, ref.key(), ending)
}

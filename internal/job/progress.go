package job

import (
	"cmp"
	"context"
	"math"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/docket/docket/internal/auth"
	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/platform/errs"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

// The values of Progress.Outcome.
const (
	OutcomePartial   = "partial"
	OutcomeFailed    = "failed"
	OutcomeCancelled = "cancelled"
)

// Progress is a job's progress, as its workflow knows it. It holds no content.
type Progress struct {
	Running   bool  `json:"running"`
	Total     int64 `json:"total"`
	Succeeded int64 `json:"succeeded"`
	Skipped   int64 `json:"skipped"`
	Failed    int64 `json:"failed"`
	// Unit is empty in the histories of the first release, and so are the fields from Stage on.
	Unit        string `json:"unit,omitempty"`
	WorkerCount int    `json:"lanes"`
	Stage       string `json:"stage,omitempty"`

	Paused    bool    `json:"paused,omitempty"`
	RateLimit float64 `json:"rate_limit,omitempty"`
	// ControlVersion grows with each change of Paused, RateLimit or WorkerCount.
	ControlVersion int64 `json:"control_version,omitempty"`

	// Outcome is set once a job has ended without wholly succeeding. Reason is the code of a failed one's error.
	Outcome string `json:"outcome,omitempty"`
	Reason  string `json:"reason,omitempty"`
}

// Remaining returns how much is not settled.
func (p Progress) Remaining() int64 { return p.Total - p.CountDone() }

// CountDone returns how much is settled.
func (p Progress) CountDone() int64 { return p.Succeeded + p.Skipped + p.Failed }

// Merge returns the later counts and the later controls of two readings, which may arrive out of order.
func (p Progress) Merge(other Progress) Progress {
	if !other.Running {
		return other
	}
	merged, controls := p, p
	if p.Running && other.Total+other.CountDone() >= p.Total+p.CountDone() {
		merged = other
	}
	if other.ControlVersion >= p.ControlVersion {
		controls = other
	}
	merged.Paused, merged.RateLimit = controls.Paused, controls.RateLimit
	merged.WorkerCount, merged.ControlVersion = controls.WorkerCount, controls.ControlVersion
	return merged
}

// GetProgress returns the job's progress.
func (j *Job) GetProgress() Progress {
	activity := j.GetActivity()
	progress := Progress{
		Running: j.GetState() == Running, Unit: j.kind.Unit,
		Total: j.GetTotal(), Succeeded: j.GetSucceeded(), Skipped: j.GetSkipped(), Failed: j.GetFailed(),
		WorkerCount: j.GetParallelism(), Stage: activity.GetStage(),
		Paused: activity.GetPaused(), RateLimit: activity.GetRateLimit(), ControlVersion: j.controlVersion,
	}
	switch {
	case j.GetState() == Cancelled:
		progress.Outcome = OutcomeCancelled
	case j.GetState() == Failed:
		progress.Outcome, progress.Reason = OutcomeFailed, j.GetError().GetReason().String()
	case j.GetState() == CompletedWithFailures && j.GetSucceeded() == 0:
		progress.Outcome, progress.Reason = OutcomeFailed, "ITEMS_FAILED"
	case j.GetState() == CompletedWithFailures:
		progress.Outcome = OutcomePartial
	}
	return progress
}

// GetParallelism returns how many items the job works on at once.
func (j *Job) GetParallelism() int {
	return int(cmp.Or(j.GetActivity().GetParallelism(), j.Order.GetParallelism(), j.kind.Parallelism))
}

// setActivity completes the activity of a running job, whose controls and rate have been read.
func (j *Job) setActivity(activity *docketv1.JobActivity) {
	j.Activity = activity
	activity.Parallelism, activity.Stage = int32(j.GetParallelism()), j.getStage()
	if activity.GetPaused() {
		activity.Rate = 0
	}
	// The items that were in progress when a limit was set raise the rate above that for a while.
	expectedRate := min(activity.GetRate(), cmp.Or(activity.GetRateLimit(), maxRateLimit))
	if remaining := j.GetProgress().Remaining(); expectedRate > 0 && remaining > 0 {
		activity.TimeRemaining = &durationpb.Duration{Seconds: int64(math.Ceil(float64(remaining) / expectedRate))}
	}
}

// GetProgress reads a job's progress.
func (s *Store) GetProgress(ctx context.Context, key catalog.Key) (Progress, error) {
	j, err := s.Get(ctx, auth.Operator, key)
	if err != nil {
		return Progress{}, err
	}
	return j.GetProgress(), nil
}

// Ending is a way in which a workflow ends.
type Ending string

// It has done all, been cancelled, or had a step fail for good.
const (
	Finished Ending = "finished"
	Aborted  Ending = "cancelled"
	Errored  Ending = "failed"
)

// EndWorkflow gives a job the state that its workflow has ended in, unless it has ended already.
func (s *Store) EndWorkflow(ctx context.Context, key catalog.Key, ending Ending) (Progress, error) {
	j, err := s.Get(ctx, auth.Operator, key)
	switch {
	case err != nil:
	case ending == Finished:
		err = s.End(ctx, j, Completed, nil)
	case ending == Aborted:
		err = s.End(ctx, j, Cancelled, errCancelled.Item)
	default:
		err = s.End(ctx, j, Failed, errs.New(repov2.Reason_INTERNAL, "a step of the workflow %s failed; its history has the cause", j.GetWorkflowId()).Item)
	}
	if err != nil {
		return Progress{}, err
	}
	return s.GetProgress(ctx, key)
}

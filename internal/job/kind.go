package job

import (
	"maps"
	"slices"

	"github.com/docket/docket/internal/platform/errs"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

// Kind describes the jobs of one JobKind. The package that does their work defines it.
type Kind struct {
	Value docketv1.JobKind
	// WorkflowType names the workflow that runs such a job, and SingleItemWorkflowType the one for a job of one item.
	WorkflowType, SingleItemWorkflowType string
	// Unit is the plural of what it counts.
	Unit        string
	Parallelism int32
	// MustComplete keeps a job running after any error. It cannot be cancelled, paused or throttled.
	MustComplete bool

	// Items is set for a kind whose workers take items from a queue.
	Items ItemSource

	// Stages and PageSize are set for a kind that scans the store through a Handler.
	Stages   []Stage
	PageSize int
}

// Stage is a phase of a job that scans the store.
type Stage struct {
	// Name is that of its activity in Temporal, and so a stored format.
	Name string
	// IsDone is nil for the last stage.
	IsDone func(*Job) bool
}

// HasPosition reports whether a job has recorded its first checkpoint.
func (j *Job) HasPosition() bool { return j.Position != "" }

// getStage returns the name of the job's current stage, or "" if its kind has none.
func (j *Job) getStage() string {
	index := slices.IndexFunc(j.kind.Stages, func(stage Stage) bool { return stage.IsDone == nil || !stage.IsDone(j) })
	if index < 0 {
		return ""
	}
	return j.kind.Stages[index].Name
}

// GetWorkflowType returns the name of the workflow that runs the job.
func (j *Job) GetWorkflowType() string {
	if j.GetEntryId() != "" {
		return j.kind.SingleItemWorkflowType
	}
	return j.kind.WorkflowType
}

// ListKinds returns the registered kinds.
func (s *Store) ListKinds() []Kind { return slices.Collect(maps.Values(s.kinds)) }

func newUnknownKindError(kind docketv1.JobKind) error {
	return errs.NewInternal(kind.String() + " is not registered")
}

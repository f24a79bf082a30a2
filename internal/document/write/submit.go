package write

import (
	"context"
	"slices"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/platform/xslices"
	"github.com/docket/docket/internal/storage/object"
)

// parallelPlacements is how many drafts of a batch write to their stacks at once.
const parallelPlacements = 8

// submit gives each draft of a batch its Result. Those that can be staged at once share one
// workflow, which starts once turn has returned. Each keeps its own outcome.
func (s *Submitter) submit(ctx context.Context, drafts []*Draft, waitForTurn func()) {
	defer s.releaseDrafts(ctx, drafts)
	for open := filterPending(drafts); len(open) > 0; open = filterPending(open) {
		var ready, duplicates []*Draft
		s.checkPreconditions(ctx, open)
		for _, d := range filterPending(open) {
			switch d.precondition.State {
			case catalog.Committed, catalog.Rejected:
				s.handleRecordedID(ctx, d)
			case catalog.Staged:
				duplicates = append(duplicates, d)
			default:
				ready = append(ready, d)
			}
		}
		// A later draft may link to what a duplicate writes, so the others wait for those, and are checked again.
		for _, d := range duplicates {
			waitForTurn()
			d.err = s.waitForOtherAttempt(ctx, d.op.Key)
		}
		if len(duplicates) == 0 {
			s.planAndStage(ctx, ready, waitForTurn)
		}
	}
}

// handleRecordedID replays a draft's recorded outcome, or leaves it unanswered under a new derived id.
func (s *Submitter) handleRecordedID(ctx context.Context, d *Draft) {
	if d.derivesID && d.precondition.State == catalog.Rejected {
		advanced, err := s.advanceDerivedID(ctx, d)
		if advanced || err != nil {
			d.err = err
			return
		}
	}
	s.replay(ctx, d)
	if err := s.checkReplayIsCurrent(ctx, d); err != nil {
		d.reply, d.err = nil, err
	}
}

// noWait is the turn of a draft that follows no other.
func noWait() {}

func filterPending(drafts []*Draft) []*Draft {
	return slices.DeleteFunc(slices.Clone(drafts), (*Draft).hasResult)
}

func getOperations(drafts []*Draft) []*catalog.Operation {
	return xslices.Map(drafts, func(d *Draft) *catalog.Operation { return d.op })
}

// planAndStage stages checked drafts together, and sees them settled. One that
// loses its operation id to another caller meanwhile is left unanswered.
func (s *Submitter) planAndStage(ctx context.Context, drafts []*Draft, waitForTurn func()) {
	objects := map[catalog.Key][]*object.Unstaged{}
	for _, d := range drafts {
		objects[d.op.Key], d.err = s.plan(ctx, d)
	}
	var placing errgroup.Group
	placing.SetLimit(parallelPlacements)
	for _, d := range filterPending(drafts) {
		if s.objects.NeedsUpload(d.precondition.Drive, objects[d.op.Key]) {
			placing.Go(func() error {
				d.err = s.objects.Upload(ctx, d.precondition.Drive, objects[d.op.Key])
				return nil
			})
		}
	}
	_ = placing.Wait() // each draft has its own error
	drafts = filterPending(drafts)
	if len(drafts) == 0 {
		return
	}
	stage := func(batch []*Draft) error { return s.stage(ctx, batch, waitForTurn, objects) }
	_ = isolateFailures(drafts, stage, func(d *Draft, cause error) error { // stage answers an interrupted batch itself
		d.err = cause
		return nil
	})
}

// stage stages drafts as one attempt, and answers them. It returns an error only if it has staged and answered none.
func (s *Submitter) stage(ctx context.Context, drafts []*Draft, waitForTurn func(), objects map[catalog.Key][]*object.Unstaged) error {
	attempt, first := catalog.NewID(), drafts[0]
	workflowID := catalog.FormatWorkflowID(first.op.Kind, first.op.Key, first.precondition.AttemptNumber+1)
	if len(drafts) > 1 {
		// Another caller may win any one operation id, and with it the workflow id that is made from that.
		workflowID = catalog.FormatWorkflowID("batch", catalog.Key{Account: first.op.Account, OperationID: uuid.UUID(attempt).String()}, 1)
	}
	for i, d := range drafts {
		d.op.Attempt = attempt
		d.op.AttemptNumber = d.precondition.AttemptNumber + 1
		d.op.Plan.Position = int32(i)
		d.op.WorkflowID = workflowID
	}
	claimed, err := s.catalog.Stage(ctx, getOperations(drafts), objects, s.timeout)
	if mayHaveCommitted(err) {
		s.withdrawAfterFailure(ctx, drafts, err)
		return nil
	}
	if err != nil {
		return err
	}
	drafts = slices.DeleteFunc(slices.Clone(drafts), func(d *Draft) bool { return claimed[d.op.Key].IsZero() })
	for _, d := range drafts {
		d.op.StagedAt = claimed[d.op.Key]
		for _, staged := range objects[d.op.Key] {
			delete(d.unstaged, staged.ID)
		}
	}
	waitForTurn()
	s.runAttempt(ctx, drafts)
	return nil
}

package write

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/platform/errs"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

const (
	// startTimeout bounds the wait for Temporal to take a workflow.
	startTimeout = 5 * time.Second
	// pollDelay is how long a caller waits for a signal from this process before it polls Postgres and Temporal.
	// Polling adds load, so a store that is only busy must not trigger it.
	pollDelay = time.Second
	// pollInterval is the time between two reads of an operation's row, or two attempts to withdraw it.
	pollInterval = 250 * time.Millisecond
	// detachTimeout bounds the clean-up that outlives a caller.
	detachTimeout = 15 * time.Second
	withdrawTries = 3
)

var (
	errStillStaged   error = errs.Literal("the attempt is still staged")
	errWorkflowEnded       = errs.New(repov2.Reason_UNAVAILABLE, "the save's workflow ended before it committed; try again")
	errOverdue             = errs.New(repov2.Reason_UNAVAILABLE, "the save did not commit within DOCKET_SAVE_TIMEOUT; try again")
)

// runAttempt runs the workflow of drafts that are staged, and answers them. An answer
// comes from the attempt's own commit or from the row, and never from the
// workflow's result: a run that was joined or reset may be another attempt's.
func (s *Submitter) runAttempt(ctx context.Context, drafts []*Draft) {
	if len(drafts) == 0 {
		return
	}
	run := newRun(getOperations(drafts))
	cached, remove := s.attempts.add(drafts)
	defer remove()
	var settled map[catalog.Key]settlement
	started, err := s.startWorkflow(ctx, run)
	if err == nil {
		settled, err = s.waitForSettlement(ctx, run.Attempt.ID, started, cached.settled)
	}
	for _, d := range drafts {
		if result, ok := settled[d.op.Key]; ok && (result.accession != nil || result.op.Refusal != nil) {
			d.setResult(result.op, result.accession, false)
		} else if err == nil {
			s.setResultFromCatalog(ctx, d)
		}
	}
	if err != nil {
		s.withdrawAfterFailure(ctx, drafts, err)
	}
}

func (s *Submitter) startWorkflow(ctx context.Context, run Run) (Started, error) {
	limited, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	started, err := s.runner.Start(limited, run)
	if err != nil && ctx.Err() != nil {
		return started, ctx.Err()
	}
	return started, err
}

// waitForSettlement returns no error once an attempt has settled, and otherwise the reason to stop waiting for that.
func (s *Submitter) waitForSettlement(ctx context.Context, attempt catalog.ID, started Started, signal <-chan map[catalog.Key]settlement) (map[catalog.Key]settlement, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, s.timeout, errOverdue)
	defer cancel()
	ended, first := make(chan struct{}), pollDelay
	if !started.IsLocal || signal == nil {
		first = 0
	}
	// Asking Temporal for a workflow's end costs about as much as the workflow, so a quick save that runs here never does.
	defer time.AfterFunc(first, func() {
		if started.Wait(ctx) == nil {
			close(ended)
		}
	}).Stop()
	poll := time.NewTimer(max(first, pollInterval))
	defer poll.Stop()
	for {
		select {
		case settled := <-signal:
			return settled, nil
		case <-ended:
			if s.isSettled(ctx, attempt) {
				return nil, nil
			}
			return nil, errWorkflowEnded
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-poll.C:
			if s.isSettled(ctx, attempt) {
				return nil, nil
			}
			poll.Reset(pollInterval)
		}
	}
}

func (s *Submitter) isSettled(ctx context.Context, attempt catalog.ID) bool {
	staged, err := s.catalog.HasStaged(ctx, attempt)
	return err == nil && !staged
}

// withdrawAfterFailure answers drafts that may be staged, after a failure. No failure proves
// that they will not commit, so it withdraws them and answers what it then finds.
func (s *Submitter) withdrawAfterFailure(ctx context.Context, drafts []*Draft, cause error) {
	ctx, cancel := detachContext(ctx)
	defer cancel()
	why := errs.From(cause)
	ended, err := backoff.Retry(ctx, func() (map[catalog.Key]time.Time, error) {
		return s.catalog.Withdraw(ctx, getOperations(drafts), why.Item)
	}, backoff.WithBackOff(backoff.NewConstantBackOff(pollInterval)), backoff.WithMaxTries(withdrawTries))
	err = backoff.LastError(err)
	for _, d := range drafts {
		switch _, withdrawn := ended[d.op.Key]; {
		case err != nil:
			d.err = newOutcomeUnknownError(err)
		case withdrawn:
			d.err = why
		default:
			s.setResultFromCatalog(ctx, d)
		}
	}
}

// waitForOtherAttempt waits until another caller's attempt under the same operation id has
// settled. That caller may be dead, so it sees to the workflow itself.
func (s *Submitter) waitForOtherAttempt(ctx context.Context, key catalog.Key) error {
	// Most attempts settle within milliseconds, so the row is polled briefly before Temporal is asked.
	other, err := backoff.Retry(ctx, func() (*catalog.Operation, error) {
		other, err := s.catalog.GetOperation(ctx, key)
		if err == nil && other != nil && other.State == catalog.Staged {
			return other, errStillStaged
		}
		return other, backoff.Permanent(err)
	}, backoff.WithMaxElapsedTime(pollInterval),
		backoff.WithBackOff(&backoff.ExponentialBackOff{InitialInterval: 2 * time.Millisecond, Multiplier: 2, MaxInterval: pollInterval}))
	switch err = backoff.LastError(err); {
	case err == nil:
		return nil
	case !errors.Is(err, errStillStaged):
		return newOutcomeUnknownError(err)
	}
	cause := error(errOverdue)
	if !other.Overdue {
		staged, err := s.catalog.ListStaged(ctx, other.Attempt)
		if err != nil {
			return newOutcomeUnknownError(err)
		}
		if len(staged) == 0 {
			return nil
		}
		started, err := s.startWorkflow(ctx, newRun(staged))
		if err != nil {
			return newOutcomeUnknownError(err)
		}
		if _, cause = s.waitForSettlement(ctx, other.Attempt, started, nil); cause == nil || ctx.Err() != nil {
			return ctx.Err()
		}
	}
	if _, err := s.catalog.Withdraw(ctx, []*catalog.Operation{other}, errs.From(cause).Item); err != nil {
		return newOutcomeUnknownError(err)
	}
	return nil
}

func newOutcomeUnknownError(cause error) error {
	return errs.New(repov2.Reason_OUTCOME_UNKNOWN, "the store cannot tell yet whether this operation commits; retry it under the same operation id").
		WithDetail(errs.From(cause).Code())
}

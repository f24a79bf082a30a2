package write

import (
	"context"
	"slices"

	"github.com/docket/docket/internal/catalog"
)

// Run describes the workflow of one attempt.
type Run struct {
	WorkflowID string
	Attempt    catalog.Attempt
	Operations []*catalog.Operation
}

// Started is a workflow that is under way.
type Started struct {
	// IsLocal is whether a worker in this process has taken it.
	IsLocal bool
	// Wait returns once it has ended, in whatever way, or else with an error.
	Wait func(context.Context) error
}

// Runner has staged attempts admitted and committed.
type Runner interface {
	// Start starts a workflow, or joins it if it is running.
	Start(ctx context.Context, run Run) (Started, error)
	// GetWorkflowURL returns the page where operators see a workflow, if there is one.
	GetWorkflowURL(workflowID string) string
}

// newRun returns the run of ops, which are staged in one attempt.
func newRun(ops []*catalog.Operation) Run {
	first := ops[0]
	attempt := catalog.Attempt{ID: first.Attempt, First: first.Key, OperationCount: len(ops), StagedAt: first.StagedAt}
	for _, op := range ops {
		if op.Account != first.Account && !slices.Contains(attempt.OtherAccounts, op.Account) {
			attempt.OtherAccounts = append(attempt.OtherAccounts, op.Account)
		}
	}
	return Run{WorkflowID: first.WorkflowID, Attempt: attempt, Operations: ops}
}

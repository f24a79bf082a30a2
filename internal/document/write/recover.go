package write

import (
	"context"
	"time"

	"github.com/docket/docket/internal/catalog"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

const (
	recoveryPage = 500
	// withdrawnRetention is how long an operator can still see why an attempt was withdrawn.
	withdrawnRetention = 30 * 24 * time.Hour
)

// Recoverer withdraws the attempts that no caller or workflow will finish.
type Recoverer struct {
	catalog *catalog.Catalog
}

// NewRecoverer returns a recoverer of the operations in cat.
func NewRecoverer(cat *catalog.Catalog) *Recoverer { return &Recoverer{catalog: cat} }

// Withdraw ends what is left of an attempt whose workflow cannot finish it, and says how many operations that was.
func (r *Recoverer) Withdraw(ctx context.Context, attempt catalog.ID) (int, error) {
	ops, err := r.catalog.ListStaged(ctx, attempt)
	if err != nil {
		return 0, err
	}
	return r.withdraw(ctx, ops, errWorkflowEnded.Item)
}

// WithdrawOverdue ends the attempts that are past their deadline, and says how many operations that was.
func (r *Recoverer) WithdrawOverdue(ctx context.Context, progress func(int)) (total int, err error) {
	for {
		ops, err := r.catalog.ListOverdue(ctx, recoveryPage)
		if err != nil || len(ops) == 0 {
			return total, err
		}
		ended, err := r.withdraw(ctx, ops, errOverdue.Item)
		if total += ended; err != nil {
			return total, err
		}
		progress(total)
	}
}

// DeleteWithdrawn deletes the rows of attempts that were withdrawn long ago, and says how many.
func (r *Recoverer) DeleteWithdrawn(ctx context.Context, progress func(int)) (total int, err error) {
	for {
		count, err := r.catalog.DeleteWithdrawn(ctx, withdrawnRetention, recoveryPage)
		if total += count; err != nil || count < recoveryPage {
			return total, err
		}
		progress(total)
	}
}

func (r *Recoverer) withdraw(ctx context.Context, ops []*catalog.Operation, cause *repov2.ItemError) (int, error) {
	ended, err := r.catalog.Withdraw(ctx, ops, cause)
	if err != nil {
		return 0, err
	}
	return len(ended), nil
}

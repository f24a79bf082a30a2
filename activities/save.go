// Package activities holds the steps of the workflows. Each is thin and
// idempotent, and takes and returns only keys, codes and counts.
package activities

import (
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/document/write"
)

// Attempt names staged operations. The key is that of the first.
type Attempt struct {
	Account     string    `json:"account"`
	OperationID string    `json:"operation_id"`
	ID          uuid.UUID `json:"attempt"`

	OperationCount int       `json:"operation_count,omitempty"`
	StagedAt       time.Time `json:"staged_at,omitzero"`
	OtherAccounts  []string  `json:"other_accounts,omitempty"`
}

// NewAttempt returns the input of an attempt's workflow.
func NewAttempt(attempt catalog.Attempt) Attempt {
	return Attempt{
		Account: attempt.First.Account, OperationID: attempt.First.OperationID, ID: attempt.ID,
		OperationCount: attempt.OperationCount, StagedAt: attempt.StagedAt, OtherAccounts: attempt.OtherAccounts,
	}
}

// SaveResult is the result of a save's workflow.
type SaveResult = write.Summary

// Saves are the steps of a save.
type Saves struct {
	committer *write.Committer
	recoverer *write.Recoverer
}

// NewSaves returns the steps of a save.
func NewSaves(committer *write.Committer, recoverer *write.Recoverer) *Saves {
	return &Saves{committer: committer, recoverer: recoverer}
}

// Admit judges the staged content.
func (s *Saves) Admit(ctx context.Context, attempt Attempt) (write.AdmissionCounts, error) {
	return s.committer.Admit(ctx, attempt.ID)
}

// Commit records the revision, or the rejection.
func (s *Saves) Commit(ctx context.Context, attempt Attempt) (write.Summary, error) {
	return s.committer.Commit(ctx, catalog.Attempt{
		ID: attempt.ID, First: catalog.Key{Account: attempt.Account, OperationID: attempt.OperationID},
		OperationCount: attempt.OperationCount, StagedAt: attempt.StagedAt, OtherAccounts: attempt.OtherAccounts,
	})
}

// Withdraw ends whatever is still staged.
func (s *Saves) Withdraw(ctx context.Context, attempt Attempt) (int, error) {
	return s.recoverer.Withdraw(ctx, attempt.ID)
}

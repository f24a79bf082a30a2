// Package write is the one write path. A Submitter checks a draft, stages it and waits; a Committer admits and
// commits what is staged. Either may withdraw it, and the operation's row decides between them.
package write

import (
	"context"
	"time"

	"github.com/docket/docket/internal/auth"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// Submitter is the caller's side of the write path. It checks and stages drafts, and awaits their workflows.
type Submitter struct {
	*planner
	runner   Runner
	attempts *AttemptCache
	// timeout is how long an attempt may stay staged.
	timeout time.Duration
}

// NewSubmitter returns a submitter that has runner finish each attempt within timeout.
func NewSubmitter(config Config, runner Runner, attempts *AttemptCache, timeout time.Duration) *Submitter {
	return &Submitter{planner: newPlanner(config), runner: runner, attempts: attempts, timeout: timeout}
}

// Save commits one revision. The request must have passed its buf.validate rules.
func (s *Submitter) Save(ctx context.Context, caller *auth.Caller, req *repov2.SaveDocumentRequest) (*repov2.SaveDocumentResponse, error) {
	if err := checkGraph(req.GetAddress()); err != nil {
		return nil, err
	}
	return s.SaveInAnyGraph(ctx, caller, req)
}

// SaveInAnyGraph is Save for the archive, which has graphs of its own.
func (s *Submitter) SaveInAnyGraph(ctx context.Context, caller *auth.Caller, req *repov2.SaveDocumentRequest) (*repov2.SaveDocumentResponse, error) {
	draft, err := s.draftSave(KindSave, caller, req, nil)
	if err != nil {
		return nil, err
	}
	s.submit(ctx, []*Draft{draft}, noWait)
	return draft.Result()
}

// Delete commits a tombstone. The request must have passed its buf.validate rules.
func (s *Submitter) Delete(ctx context.Context, caller *auth.Caller, req *repov2.DeleteDocumentRequest) (*repov2.DeleteDocumentResponse, error) {
	if err := checkGraph(req.GetAddress()); err != nil {
		return nil, err
	}
	return s.DeleteInAnyGraph(ctx, caller, req)
}

// DeleteInAnyGraph is Delete for the archive.
func (s *Submitter) DeleteInAnyGraph(ctx context.Context, caller *auth.Caller, req *repov2.DeleteDocumentRequest) (*repov2.DeleteDocumentResponse, error) {
	draft, err := draftDelete(caller, req)
	if err != nil {
		return nil, err
	}
	s.submit(ctx, []*Draft{draft}, noWait)
	reply, err := draft.Result()
	if err != nil {
		return nil, err
	}
	return &repov2.DeleteDocumentResponse{
		OperationId: reply.GetOperationId(), Accession: reply.GetAccession(), Replayed: reply.GetReplayed(), Unchanged: reply.GetUnchanged(),
	}, nil
}

// GetBufferLimit returns how many bytes all writes together may buffer.
func (s *Submitter) GetBufferLimit() int64 { return s.saveBytes.Size() }

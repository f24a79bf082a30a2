package write

import (
	"context"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/docket/docket/internal/auth"
	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/platform/pagination"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

// GetOutcome says what an operation id has recorded. One that is not for the caller looks unused.
func (s *Submitter) GetOutcome(ctx context.Context, caller *auth.Caller, key catalog.Key) (*repov2.GetOperationOutcomeResponse, error) {
	if err := caller.AuthorizeAccount(key.Account); err != nil {
		return nil, err
	}
	op, accession, err := s.readOutcome(ctx, key)
	known := false
	if op != nil && err == nil {
		known, err = s.mayReadOutcome(ctx, caller, op)
	}
	if err != nil {
		return nil, err
	}
	nothing := &repov2.NotRecorded{}
	reply := &repov2.GetOperationOutcomeResponse{
		OperationId: key.OperationID, Outcome: &repov2.GetOperationOutcomeResponse_NotRecorded{NotRecorded: nothing},
	}
	if !known {
		return reply, nil
	}
	reply.Address, reply.ExpectedRevision = op.Address, op.Expected
	reply.WorkflowId, reply.WorkflowUrl = op.WorkflowID, s.runner.GetWorkflowURL(op.WorkflowID)
	switch op.State {
	case catalog.Committed:
		reply.Outcome = &repov2.GetOperationOutcomeResponse_Committed{
			Committed: &repov2.Committed{Accession: accession, Unchanged: op.Revision == op.Expected},
		}
	case catalog.Rejected:
		reply.Outcome = &repov2.GetOperationOutcomeResponse_Rejected{Rejected: getRefusal(op, false)}
	case catalog.Withdrawn:
		nothing.Withdrawn = op.Refusal
	case catalog.Staged:
		nothing.Pending = true
	}
	return reply, nil
}

// ListPending returns a page of an account's staged operations.
func (s *Submitter) ListPending(ctx context.Context, req *docketv1.ListPendingOperationsRequest) (*docketv1.ListPendingOperationsResponse, error) {
	p, err := pagination.Parse(req, req.GetAccountId())
	if err != nil {
		return nil, err
	}
	ops, err := s.catalog.ListPending(ctx, req.GetAccountId(), p.After, p.FetchCount())
	if err != nil {
		return nil, err
	}
	reply := &docketv1.ListPendingOperationsResponse{}
	for _, op := range ops {
		step := string(catalog.Staged)
		if cached := s.attempts.get(op.Attempt); cached != nil {
			step = cached.step.Load().(string)
		}
		reply.Operations = append(reply.Operations, &docketv1.PendingOperation{
			OperationId: op.OperationID, Kind: op.Kind, Address: op.Address, Step: step, AttemptNumber: op.AttemptNumber,
			StagedAt: timestamppb.New(op.StagedAt), Deadline: timestamppb.New(op.Deadline),
			WorkflowId: op.WorkflowID, WorkflowUrl: s.runner.GetWorkflowURL(op.WorkflowID),
		})
	}
	reply.Operations, reply.NextPageToken = pagination.Trim(p, reply.GetOperations(), (*docketv1.PendingOperation).GetOperationId)
	return reply, nil
}

// WithdrawOperation ends a pending operation on an operator's word.
func (s *Submitter) WithdrawOperation(ctx context.Context, key catalog.Key) (*docketv1.WithdrawOperationResponse, error) {
	op, err := s.catalog.GetOperation(ctx, key)
	if err != nil {
		return nil, err
	}
	if op == nil {
		return nil, errs.NewNotFound("account %q has no operation %q", key.Account, key.OperationID)
	}
	isWithdrawn, err := s.catalog.TryWithdraw(ctx, op, errs.New(repov2.Reason_WITHDRAWN, "an operator withdrew this operation").Item)
	if err != nil {
		return nil, err
	}
	outcome, err := s.GetOutcome(ctx, auth.Operator, key)
	return &docketv1.WithdrawOperationResponse{Withdrawn: isWithdrawn, Outcome: outcome}, err
}

package write

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/platform/pagination"
	"github.com/docket/docket/internal/platform/xslices"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

var operationStates = map[catalog.State]docketv1.OperationState{
	catalog.Staged:    docketv1.OperationState_OPERATION_STATE_STAGED,
	catalog.Committed: docketv1.OperationState_OPERATION_STATE_COMMITTED,
	catalog.Rejected:  docketv1.OperationState_OPERATION_STATE_REJECTED,
	catalog.Withdrawn: docketv1.OperationState_OPERATION_STATE_WITHDRAWN,
}

// endOfTime is later than any operation.
var endOfTime = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

// ListOperations returns a page of an account's operations, newest first.
func (s *Submitter) ListOperations(ctx context.Context, req *docketv1.ListOperationsRequest) (*docketv1.ListOperationsResponse, error) {
	if req.GetSince() != nil && !req.GetSince().IsValid() {
		return nil, errs.NewMalformed("since: it is not a time between the years 1 and 9999")
	}
	filter := catalog.OperationFilter{Account: req.GetAccountId(), DocID: req.GetDocId(), Since: req.GetSince().AsTime(), Before: endOfTime}
	for state, value := range operationStates {
		if req.GetState() == value || req.GetState() == docketv1.OperationState_OPERATION_STATE_UNSPECIFIED {
			filter.States = append(filter.States, state)
		}
	}
	page, err := pagination.Parse(req, fmt.Sprintf("%q %q %d %s", filter.Account, filter.DocID, req.GetState(), filter.Since))
	if err != nil {
		return nil, err
	}
	if page.After != "" {
		microsText, operationID, _ := strings.Cut(page.After, " ")
		micros, err := strconv.ParseUint(microsText, 10, 57)
		if err != nil {
			return nil, pagination.ErrToken
		}
		filter.Before, filter.BeforeID = time.UnixMicro(int64(micros)), operationID
	}
	ops, err := s.catalog.ListOperations(ctx, filter, page.FetchCount())
	if err != nil {
		return nil, err
	}
	rows, nextToken := pagination.Trim(page, xslices.Map(ops, s.toListedOperation), func(last *docketv1.ListedOperation) string {
		return fmt.Sprint(last.GetStagedAt().AsTime().UnixMicro(), " ", last.GetOperationId())
	})
	return &docketv1.ListOperationsResponse{Operations: rows, NextPageToken: nextToken}, nil
}

func (s *Submitter) toListedOperation(op *catalog.Operation) *docketv1.ListedOperation {
	return &docketv1.ListedOperation{
		OperationId: op.OperationID, Kind: op.Kind, Address: op.Address, State: operationStates[op.State],
		Revision: op.Revision, Reason: op.Refusal.GetReason(), StagedAt: timestamppb.New(op.StagedAt), Caller: op.Caller,
		WorkflowId: op.WorkflowID, WorkflowUrl: s.runner.GetWorkflowURL(op.WorkflowID),
	}
}

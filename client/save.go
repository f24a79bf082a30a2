package client

import (
	"cmp"
	"context"

	"github.com/google/uuid"
	"google.golang.org/grpc"

	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// Save commits one revision. It sets the request's operation id if it has none,
// so that after an error the caller can ask for the Outcome or send it again.
func (c *Client) Save(ctx context.Context, req *repov2.SaveDocumentRequest) (*repov2.SaveDocumentResponse, error) {
	return operate(ctx, c, c.Documents.SaveDocument, req, &req.OperationId)
}

// operate makes a unary call that may commit, under an operation id that it sets if there is none.
func operate[Request, Reply any](ctx context.Context, c *Client,
	method func(context.Context, Request, ...grpc.CallOption) (Reply, error), req Request, operationID *string,
) (reply Reply, err error) {
	nameOperation(operationID)
	err = c.write(ctx, *operationID, func() error {
		reply, err = method(ctx, req)
		return err
	})
	return reply, err
}

// Delete commits a tombstone. It sets the request's operation id if it has none.
// Without an expected revision, it deletes the one that is current when it looks.
func (c *Client) Delete(ctx context.Context, req *repov2.DeleteDocumentRequest) (*repov2.DeleteDocumentResponse, error) {
	if req.GetExpectedRevision() == 0 {
		expected, err := c.pinnedBy(ctx, req.GetAddress(), req.GetOperationId())
		if err != nil {
			return nil, err
		}
		if expected == nil || *expected == 0 {
			current, err := c.Manifest(ctx, req.GetAddress(), 0)
			// If the manifest is damaged, the failure has the revision.
			revision := cmp.Or(current.GetAccession().GetRevision(), Failure(err).GetCurrentRevision())
			if revision == 0 {
				return nil, err
			}
			expected = &revision
		}
		req.ExpectedRevision = *expected
	}
	return operate(ctx, c, c.Documents.DeleteDocument, req, &req.OperationId)
}

// nameOperation leaves a request that has an id untouched, so that goroutines can share one.
func nameOperation(id *string) {
	if *id == "" {
		*id = uuid.NewString()
	}
}

// Outcome says what an operation id has recorded.
func (c *Client) Outcome(ctx context.Context, account, operationID string) (*repov2.GetOperationOutcomeResponse, error) {
	return unary(ctx, c, c.Documents.GetOperationOutcome, &repov2.GetOperationOutcomeRequest{AccountId: account, OperationId: operationID})
}

// pinnedBy returns the revision that an earlier use of an operation id expected,
// or nil. A retry must expect the same one, whatever is current by now.
func (c *Client) pinnedBy(ctx context.Context, address *repov2.NodeAddress, operationID string) (*int64, error) {
	if operationID == "" {
		return nil, nil
	}
	outcome, err := c.Outcome(ctx, address.GetAccountId(), operationID)
	if nothing := outcome.GetNotRecorded(); err != nil || (nothing != nil && !nothing.GetPending()) {
		return nil, err
	}
	return &outcome.ExpectedRevision, nil
}

package client

import (
	"context"

	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// Purge erases a deleted document, and takes an administrator's token. It sets the request's purge id if it has none.
// Until its receipt is complete, the job of that id is deleting the bytes.
func (c *Client) Purge(ctx context.Context, req *repov2.PurgeDocumentRequest) (*repov2.PurgeDocumentResponse, error) {
	return operate(ctx, c, c.Documents.PurgeDocument, req, &req.PurgeId)
}

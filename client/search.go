package client

import (
	"context"

	docketv1 "github.com/docket/docket/proto/docket/v1"
)

// Search returns one page of hits.
func (c *Client) Search(ctx context.Context, req *docketv1.SearchRequest) (*docketv1.SearchResponse, error) {
	return unary(ctx, c, c.Searches.Search, req)
}

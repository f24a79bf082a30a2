package pagination_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/internal/platform/pagination"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

func TestPageOfLargeRowsFitsAStockClient(t *testing.T) {
	req := &repov2.ListAccountsRequest{PageSize: 1000}
	p, err := pagination.Parse(req, "scope")
	require.NoError(t, err)
	rows := make([]*repov2.Account, 100)
	for i := range rows {
		rows[i] = &repov2.Account{AccountId: string(rune('A' + i)), DisplayName: strings.Repeat("x", 50<<10)}
	}
	rows, req.PageToken = pagination.Trim(p, rows, (*repov2.Account).GetAccountId)
	require.InDelta(t, 3<<20, proto.Size(&repov2.ListAccountsResponse{Accounts: rows}), 51<<10)

	next, err := pagination.Parse(req, "scope")
	require.NoError(t, err)
	require.Equal(t, rows[len(rows)-1].GetAccountId(), next.After)
	_, err = pagination.Parse(req, "another scope")
	require.ErrorIs(t, err, pagination.ErrToken)
}

package read_test

import (
	"fmt"
	"testing"

	"github.com/docket/docket/internal/app/apptest"
	"github.com/docket/docket/internal/auth"
	"github.com/docket/docket/internal/postgres/pgtest"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func TestHistoryPages(t *testing.T) {
	f := apptest.New(t)
	for revision := range int64(5) {
		f.Save(apptest.NewSave(apptest.NewDocument("d", fmt.Sprint(revision)), revision))
	}
	f.Save(apptest.NewSave(apptest.NewDocument("other", ""), 0))
	var pages [][]int64
	req := &repov2.ListRevisionsRequest{Address: apptest.NewAddress("d"), PageSize: 2}
	for more := true; more; more = req.GetPageToken() != "" {
		page := apptest.Must(f.Reader.ListRevisions(f.Ctx, auth.Operator, req))
		var numbers []int64
		for _, accession := range page.GetRevisions() {
			numbers = append(numbers, accession.GetRevision())
		}
		pages, req.PageToken = append(pages, numbers), page.GetNextPageToken()
		if req.GetPageToken() != "" {
			_, err := f.Reader.ListRevisions(f.Ctx, auth.Operator, &repov2.ListRevisionsRequest{Address: apptest.NewAddress("other"), PageToken: req.GetPageToken()})
			f.RequireFailure(err, repov2.Reason_MALFORMED_REQUEST, "page_token")
		}
	}
	f.Equal([][]int64{{5, 4}, {3, 2}, {1}}, pages)
	_, err := f.Reader.ListRevisions(f.Ctx, auth.Operator, &repov2.ListRevisionsRequest{Address: apptest.NewAddress("never")})
	f.RequireFailure(err, repov2.Reason_NOT_FOUND)
}

package write_test

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/types/known/anypb"

	"github.com/docket/docket/internal/app/apptest"
	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/document/write"
	"github.com/docket/docket/internal/platform/xslices"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

func newNamedSave(operationID, docID string, expectedRevision int64) *repov2.SaveDocumentRequest {
	req := apptest.NewSave(apptest.NewDocument(docID, operationID), expectedRevision)
	req.OperationId = operationID
	return req
}

func newRejectedSave(operationID, docID string) *repov2.SaveDocumentRequest {
	req := newNamedSave(operationID, docID, 0)
	req.Document.StructuredData = &anypb.Any{TypeUrl: "type.googleapis.com/no.Such"}
	return req
}

func TestOperationsAreListedByStateDocumentAndTime(t *testing.T) {
	f := apptest.New(t)
	f.SubmitBatch(newNamedSave("1", "a", 0), newRejectedSave("2", "b"), newNamedSave("3", "c", 0))
	finish := f.StartPaused(func() error { return f.TrySave(newNamedSave("4", "a", 1)) })
	f.Save(newNamedSave("5", "a", 1))
	f.Error(finish())
	f.StartPaused(func() error { return f.TrySave(newNamedSave("6", "b", 0)) })

	var listed []*docketv1.ListedOperation
	list := func(req *docketv1.ListOperationsRequest) string {
		req.AccountId, req.PageSize, listed = apptest.Account, 2, nil
		for hasMore := true; hasMore; hasMore = req.GetPageToken() != "" {
			page := apptest.Must(f.Submitter.ListOperations(f.Ctx, req))
			listed, req.PageToken = append(listed, page.GetOperations()...), page.GetNextPageToken()
		}
		return strings.Join(xslices.Map(listed, (*docketv1.ListedOperation).GetOperationId), "")
	}
	f.Equal("654321", list(&docketv1.ListOperationsRequest{}))
	f.Equal([]any{int64(2), repov2.Reason_REVISION_CONFLICT, repov2.Reason_SCHEMA_MISSING},
		[]any{listed[1].GetRevision(), listed[2].GetReason(), listed[4].GetReason()})
	f.Equal("654", list(&docketv1.ListOperationsRequest{Since: listed[2].GetStagedAt()}))
	for state, expected := range []string{"654321", "6", "531", "2", "4"} {
		f.Equal(expected, list(&docketv1.ListOperationsRequest{State: docketv1.OperationState(state)}))
	}
	f.Equal("62", list(&docketv1.ListOperationsRequest{DocId: "b"}))
	f.Equal("51", list(&docketv1.ListOperationsRequest{DocId: "a", State: docketv1.OperationState_OPERATION_STATE_COMMITTED}))
}

func TestRepeatedCommitSummarizesTheWholeBatch(t *testing.T) {
	f := apptest.New(t)
	f.SubmitBatch(newNamedSave("1", "a", 0), newRejectedSave("2", "b"), newNamedSave("3", "c", 0))
	first := apptest.Must(f.Catalog.GetOperation(f.Ctx, catalog.Key{Account: apptest.Account, OperationID: "1"}))
	attempt := catalog.Attempt{ID: first.Attempt, First: first.Key, OperationCount: 3, StagedAt: first.StagedAt}
	f.Equal(write.Summary{
		State: "partial", Counts: map[catalog.State]int{catalog.Committed: 2, catalog.Rejected: 1},
		Failures: []write.Failure{{OperationID: "2", State: catalog.Rejected, Reason: "SCHEMA_MISSING"}},
	}, apptest.Must(f.Committer.Commit(f.Ctx, attempt)))

	firstReleaseInput := catalog.Attempt{ID: first.Attempt, First: first.Key}
	f.Equal(int64(1), apptest.Must(f.Committer.Commit(f.Ctx, firstReleaseInput)).Revision)
}

func TestWithdrawNamesTheLockThatBlocksTheCommit(t *testing.T) {
	f := apptest.New(t)
	unlock := f.LockTable("events")
	result := make(chan error, 1)
	go func() { result <- f.TrySave(newNamedSave("blocked", "a", 0)) }()
	f.WaitUntil("the commit waits", func() bool {
		return f.CountRows(`pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`) > 0
	})
	_, err := f.Submitter.WithdrawOperation(f.Ctx, catalog.Key{Account: apptest.Account, OperationID: "blocked"})
	f.Regexp(`in Postgres session \d+, and waits for a lock that is held by session \d+$`, f.RequireFailure(err, repov2.Reason_UNAVAILABLE).GetMessage())
	unlock()
	f.NoError(<-result)
}

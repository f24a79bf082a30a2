package write_test

import (
	"fmt"
	"testing"

	"google.golang.org/protobuf/types/known/anypb"

	"github.com/docket/docket/internal/app/apptest"
	"github.com/docket/docket/internal/auth"
	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/document/write"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/platform/xslices"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

func TestConflictAtCommitFreesTheOperationID(t *testing.T) {
	apptest.RunWithEachWorker(t, func(f *apptest.Fixture) {
		slow := apptest.NewSave(apptest.NewDocument("d", "slow"), 0)
		finish := f.StartPaused(func() error { return f.TrySave(slow) })
		f.Save(apptest.NewSave(apptest.NewDocument("d", "first"), 0))
		f.Equal(int64(1), f.RequireFailure(finish(), repov2.Reason_REVISION_CONFLICT).GetCurrentRevision())

		slow.Expected = document.Expect(1)
		f.Equal(int64(2), f.Save(slow).GetAccession().GetRevision())
		f.Contains(f.GetOutcome(slow.GetOperationId()).GetWorkflowId(), "/attempt-2")
		f.RequireNoStrayObjects()
	})
}

func TestWithdrawnAttemptNeverCommits(t *testing.T) {
	apptest.RunWithEachWorker(t, func(f *apptest.Fixture) {
		req := apptest.NewSave(apptest.NewDocument("d", "T"), 0)
		finish := f.StartPaused(func() error { return f.TrySave(req) })
		key := catalog.Key{Account: apptest.Account, OperationID: req.GetOperationId()}
		f.True(f.GetOutcome(key.OperationID).GetNotRecorded().GetPending())
		f.True(apptest.Must(f.Submitter.WithdrawOperation(f.Ctx, key)).GetWithdrawn())
		f.RequireFailure(finish(), repov2.Reason_WITHDRAWN)
		f.Zero(f.CountRows(`documents`))
		f.RequireNoStrayObjects()
		f.False(f.Save(req).GetReplayed())
	})
}

func TestAttemptPastItsDeadlineNeverCommits(t *testing.T) {
	f := apptest.New(t)
	finish := f.StartPaused(func() error { return f.TrySave(apptest.NewSave(apptest.NewDocument("d", "T"), 0)) })
	f.Exec(`UPDATE operations SET deadline = now()`)
	f.RequireFailure(finish(), repov2.Reason_UNAVAILABLE, "DOCKET_SAVE_TIMEOUT")
	f.RequireRevisionCount(0)
	f.RequireNoStrayObjects()
}

func TestGrantRevokedBeforeTheCommitStopsTheSave(t *testing.T) {
	apptest.RunWithEachWorker(t, func(f *apptest.Fixture) {
		granted := apptest.Must(f.Grants.Create(f.Ctx, &docketv1.CreateGrantRequest{
			AccountId: apptest.Account, Principal: "parser", GraphId: "g", GraphAddressId: "n", ModuleId: "n", AllowCreate: true,
		}))
		step := auth.RestoreCaller("parser", apptest.Account, []string{"PARSER"})
		save := func(docID string) error {
			req := apptest.NewSave(apptest.NewDocument(docID, "T"), 0)
			req.Target = &repov2.SaveDocumentRequest_Address{
				Address: &repov2.NodeAddress{AccountId: apptest.Account, GraphId: "g", GraphAddressId: "n", DocId: docID},
			}
			return apptest.GetError(f.Submitter.Save(f.Ctx, step, req))
		}
		f.NoError(save("granted"))
		finish := f.StartPaused(func() error { return save("staged") })
		apptest.Must(f.Grants.Revoke(f.Ctx, &docketv1.RevokeGrantRequest{AccountId: apptest.Account, GrantId: granted.GetGrantId()}))
		f.RequireFailure(finish(), repov2.Reason_WRITE_DENIED, "revoked")
		f.RequireFailure(save("later"), repov2.Reason_WRITE_DENIED, "no writer grant")
		f.RequireRevisionCount(1)
	})
}

func TestBatchSharesAWorkflowAndKeepsOutcomesApart(t *testing.T) {
	apptest.RunWithEachWorker(t, func(f *apptest.Fixture) {
		newCreate := func(docID string) *repov2.SaveDocumentRequest {
			return apptest.NewSave(apptest.NewDocument(docID, "T"), 0)
		}
		submit := func(requests ...*repov2.SaveDocumentRequest) []string {
			return xslices.Map(f.SubmitBatch(requests...), func(draft *write.Draft) string {
				saved, err := draft.Result()
				if err != nil {
					return errs.From(err).Reason().String()
				}
				return fmt.Sprint(saved.GetAccession().GetAddress().GetDocId(), " ", saved.GetReplayed())
			})
		}
		earlier, first, untyped := newCreate("earlier"), newCreate("a"), newCreate("b")
		untyped.Document.StructuredData = &anypb.Any{TypeUrl: "type.googleapis.com/no.Such"}
		data := apptest.NewRandomBytes(70_000)
		last := apptest.NewSave(apptest.WithFiles(apptest.NewDocument("z", "T"), &repov2.Blob{BlobId: "x", Data: data}), 0)
		f.Save(earlier)
		f.Equal([]string{"a false", "SCHEMA_MISSING", "earlier true", "z false", "REVISION_CONFLICT", "a true"},
			submit(first, untyped, earlier, last, newCreate("a"), first))
		workflowID := f.GetOutcome(first.GetOperationId()).GetWorkflowId()
		f.Equal(workflowID, f.GetOutcome(last.GetOperationId()).GetWorkflowId())
		f.Regexp(`^batch/acme/[-0-9a-f]{36}$`, workflowID, "a duplicate of one item must not be able to take the batch's workflow")
		f.Equal(data, f.ReadFile(apptest.NewAddress("z")))

		// These make the SQL of one item fail when it is staged, and of another when it commits.
		f.Exec(`ALTER TABLE operations ADD CHECK (doc_id <> 'unstageable')`)
		f.Exec(`ALTER TABLE revisions ADD CHECK (operation_id <> 'uncommittable')`)
		uncommittable := newCreate("uncommittable")
		uncommittable.OperationId = "uncommittable"
		f.Equal([]string{"c false", "INTERNAL", "d false"}, submit(newCreate("c"), uncommittable, newCreate("d")))
		f.Equal([]string{"e false", "INTERNAL", "f false"}, submit(newCreate("e"), newCreate("unstageable"), newCreate("f")))
		f.RequireRevisionCount(7)
		f.RequireNoStrayObjects()
	})
}

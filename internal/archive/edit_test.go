package archive_test

import (
	"testing"

	"github.com/docket/docket/internal/app/apptest"
	"github.com/docket/docket/internal/auth"
	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/postgres/pgtest"
	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// readRenditions returns the present renditions of an entry's current version, by name.
func readRenditions(f *apptest.Fixture, entryID string) map[string]string {
	contents := map[string]string{}
	got := apptest.Must(f.Archives.GetEntry(f.Ctx, auth.Operator, &archivev1.GetEntryRequest{Address: apptest.NewEntryAddress(entryID)}))
	for _, rendition := range got.GetRenditions() {
		contents[rendition.GetRendition().GetName()] = string(rendition.GetData())
	}
	return contents
}

func startPausedPut(f *apptest.Fixture, req *archivev1.PutEntryRequest) (finish func() error) {
	return f.StartPaused(func() error { return apptest.GetError(f.TryPut(req)) })
}

func TestOvertakenEditAppliesToTheNewVersion(t *testing.T) {
	apptest.RunWithEachWorker(t, func(f *apptest.Fixture) {
		f.CreateArchive()
		f.PutOriginal("e", "first")
		large := string(apptest.NewRandomBytes(100_000))
		finish := startPausedPut(f, apptest.NewPut("e", "note", large))
		f.PutOriginal("e", "second")
		f.NoError(finish())
		f.Equal(map[string]string{"original": "second", "note": large}, readRenditions(f, "e"))
		f.Len(f.ListStoredFiles(), 1, "the staged file is not written again")
		f.RequireNoStrayObjects()
	})
}

func TestOvertakenEditFailsIfItDependsOnTheOldVersion(t *testing.T) {
	apptest.RunWithEachWorker(t, func(f *apptest.Fixture) {
		f.CreateArchive()
		f.PutOriginal("e", "first")
		pinned, derived := apptest.NewPut("e", "note", "pinned"), apptest.NewPut("e", "summary", "derived")
		pinned.Write.ExpectedVersion = new(int64(1))
		derived.Renditions[0].Rendition.DerivedFromSha256 = apptest.FormatSHA256([]byte("first"))
		finishPinned, finishDerived := startPausedPut(f, pinned), startPausedPut(f, derived)
		f.PutOriginal("e", "second")
		f.RequireFailure(finishPinned(), repov2.Reason_REVISION_CONFLICT)
		f.RequireFailure(finishDerived(), repov2.Reason_ORIGINAL_CHANGED)
		f.Equal(map[string]string{"original": "second"}, readRenditions(f, "e"))
		f.RequireNoStrayObjects()
	})
}

func TestDeleteThatOvertakesAnEditIsNotUndone(t *testing.T) {
	apptest.RunWithEachWorker(t, func(f *apptest.Fixture) {
		f.CreateArchive()
		f.PutOriginal("e", "first")
		req := apptest.NewPut("e", "original", "second")
		req.Write.RefuseDeleted = true
		finish := startPausedPut(f, req)
		f.Delete(document.Entry(apptest.Account, apptest.Datasource, "e"))
		f.RequireFailure(finish(), repov2.Reason_DOCUMENT_DELETED)
		f.RequireNoStrayObjects()
	})
}

func TestDerivedIDsReplayOnlyWhileTheEntryHoldsThem(t *testing.T) {
	apptest.RunWithEachWorker(t, func(f *apptest.Fixture) {
		f.CreateArchive()
		first := apptest.Must(f.TryPut(apptest.NewPut("e", "original", "A")))
		apptest.Must(f.TryPut(apptest.NewPut("e", "note", "beside it")))
		again := apptest.Must(f.TryPut(apptest.NewPut("e", "original", "A")))
		f.Equal([]any{first.GetOperationId(), int64(1), true}, []any{again.GetOperationId(), again.GetVersion(), again.GetReplayed()})
		f.True(f.PutOriginal("e", "A").GetDeduplicated())

		apptest.Must(f.TryPut(apptest.NewPut("e", "original", "B")))
		back := apptest.NewPut("e", "original", "A")
		f.RequireFailure(apptest.GetError(f.TryPut(back)), repov2.Reason_AMBIGUOUS_RETRY, "expected_version 3")
		back.Write.ExpectedVersion = new(int64(3))
		f.Equal(int64(4), apptest.Must(f.TryPut(back)).GetVersion())

		remove := &archivev1.DeleteEntryRequest{Address: apptest.NewEntryAddress("e")}
		tombstone := apptest.Must(f.Archives.Delete(f.Ctx, auth.Operator, remove))
		f.True(apptest.Must(f.Archives.Delete(f.Ctx, auth.Operator, remove)).GetReplayed())
		f.RequireFailure(apptest.GetError(f.TryPut(apptest.NewPut("e", "original", "A"))), repov2.Reason_AMBIGUOUS_RETRY)
		f.RequireFailure(apptest.GetError(f.Archives.GetLiveVersion(f.Ctx, auth.Operator, apptest.NewEntryAddress("e"))), repov2.Reason_DOCUMENT_DELETED)
		f.Equal(int64(5), apptest.Must(f.Archives.GetMutation(f.Ctx, auth.Operator, catalog.Key{Account: apptest.Account, OperationID: tombstone.GetOperationId()})).
			GetCommitted().GetAccession().GetRevision())

		prune := &archivev1.PruneVersionsRequest{Address: apptest.NewEntryAddress("e"), OperationId: "prune"}
		f.RequireFailure(f.Archives.RejectRemoval(f.Ctx, auth.Operator, "PruneVersions", prune), repov2.Reason_DOCUMENT_DELETED)
		f.PutOriginal("e", "C")
		f.Equal(int64(7), apptest.Must(f.Archives.Delete(f.Ctx, auth.Operator, remove)).GetVersion(), "a later delete is no replay")
		f.PutOriginal("e", "D")
		f.True(f.RequireFailure(f.Archives.RejectRemoval(f.Ctx, auth.Operator, "PruneVersions", prune), repov2.Reason_RETENTION_FORBIDS, "PruneVersions").GetRecorded())
		f.NotNil(f.GetOutcome("prune").GetRejected())
		f.RequireNoStrayObjects()
	})
}

func TestEntryPurgedDuringAListingEndsNoPageEarly(t *testing.T) {
	f := apptest.New(t)
	f.CreateArchive()
	for _, entryID := range []string{"a", "b", "c", "d"} {
		f.PutOriginal(entryID, "text")
	}
	// The row without its document is what the listing's first query has seen, when a purge precedes the second.
	f.Exec(`CREATE TABLE seen AS SELECT * FROM archive_entries WHERE entry_id = 'b'`)
	f.Purge(document.Entry(apptest.Account, apptest.Datasource, "b"))
	f.Exec(`INSERT INTO archive_entries (account_id, archive, entry_id, document_id, deleted, versions, classification, basis, report)
		SELECT account_id, archive, entry_id, document_id, deleted, versions, classification, basis, report FROM seen`)
	for pageSize := range int32(4) {
		var entryIDs []string
		req := &archivev1.ListEntriesRequest{AccountId: apptest.Account, Archive: apptest.Datasource, PageSize: pageSize}
		for hasMore := true; hasMore; hasMore = req.GetPageToken() != "" {
			page := apptest.Must(f.Archives.ListEntries(f.Ctx, auth.Operator, req))
			for _, info := range page.GetEntries() {
				entryIDs = append(entryIDs, info.GetAddress().GetEntryId())
			}
			req.PageToken = page.GetNextPageToken()
		}
		f.Equal([]string{"a", "c", "d"}, entryIDs)
	}
}

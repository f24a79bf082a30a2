package purge_test

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/docket/docket/internal/app/apptest"
	"github.com/docket/docket/internal/auth"
	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/postgres/pgtest"
	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const marker = "Zx9markerQ"

// markedFile is too large to be stored inline.
var markedFile = []byte(strings.Repeat(marker, 10_000))

// findMarker returns the tables that have the marker as text or as bytes, and "files" if a stored file has it.
func findMarker(f *apptest.Fixture) (locations []string) {
	for _, table := range f.ListTables() {
		const hasMarker = ` t WHERE t::text ILIKE '%' || $1 || '%' OR t::text LIKE '%' || $2 || '%'`
		if f.CountRows(table+hasMarker, marker, fmt.Sprintf("%x", marker)) > 0 {
			locations = append(locations, table)
		}
	}
	if slices.ContainsFunc(f.ListStoredFiles(), func(path string) bool { return bytes.Contains(apptest.Must(os.ReadFile(path)), []byte(marker)) }) {
		locations = append(locations, "files")
	}
	return locations
}

// newCopy returns a save at a pipeline node that sources the raw files of revision 1 of the document "d".
func newCopy(node string) *repov2.SaveDocumentRequest {
	const docID = "d"
	req := apptest.NewSave(apptest.ParseDocument(docID, `{}`), 0, apptest.Core)
	req.Target = &repov2.SaveDocumentRequest_Address{
		Address: &repov2.NodeAddress{AccountId: apptest.Account, GraphId: "g", GraphAddressId: node, DocId: docID},
	}
	req.Sources = []*repov2.PartSource{{Selector: apptest.Blobs, Address: apptest.NewAddress(docID), Revision: 1}}
	return req
}

// A new table must join a projection, or one of these two lists.
func TestEveryTableIsErasedOrFreeOfContent(t *testing.T) {
	f := apptest.New(t)
	erasedOutsideProjections := []string{
		"documents", "revisions", "objects", "placements", "rejections", // by catalog.EraseDocuments and the reaper
		"jobs", "job_items", "job_results", "job_failures", // by job.Store.EraseItem
	}
	freeOfContent := []string{
		"accounts", "stacks", "drives", "schemas", "schema_types", "policies", "grants", "sessions", // settings
		"object_references", "events", "feed", "feed_heads", "purged_rules", "strays", // ids, numbers and digests
		"operations",                    // a plan lasts only while its attempt is staged
		"purges", "holds", "retentions", // records that outlive a purge
		"goose_db_version", "goose_lock", "schema_migrations",
	}
	f.ElementsMatch(f.ListTables(), slices.Concat(f.Projections.GetTables(), erasedOutsideProjections, freeOfContent))
}

func TestPurgeErasesEveryProjection(t *testing.T) {
	f := apptest.New(t)
	f.CreateArchive()
	put := apptest.NewPut("e", "original", string(markedFile))
	put.Write.Fields = &archivev1.EntryFields{Title: new(marker)}
	apptest.Must(f.TryPut(put))
	address := document.Entry(apptest.Account, apptest.Datasource, "e")
	f.NoError(f.Projections.RebuildFollowers(f.Ctx, apptest.Account, []*repov2.NodeAddress{address}))
	f.Subset(findMarker(f), []string{"entries", "postings", "placements", "files"})
	tables := []string{"archive_entries", "renditions", "search_texts", "search_segments", "search_blocks"}
	for _, table := range tables {
		f.Positive(f.CountRows(table), table)
	}

	receipt := f.Purge(address)
	f.Equal([]int64{3, 3}, []int64{receipt.GetObjects(), receipt.GetObjectsDeleted()})
	f.Empty(findMarker(f))
	for _, table := range tables {
		f.Zero(f.CountRows(table), table)
	}
}

func TestRefusedPurgeRecordsNothing(t *testing.T) {
	f := apptest.New(t)
	f.SaveFile("d", markedFile)
	address := apptest.NewAddress("d")
	req := &repov2.PurgeDocumentRequest{PurgeId: "p", Address: address, Reason: "test", AllAddresses: true, RefuseLive: true}
	purge := func() (*repov2.PurgeDocumentResponse, error) { return f.Purger.Purge(f.Ctx, auth.Operator, req) }
	f.RequireFailure(apptest.GetError(f.TryPurge(apptest.NewAddress("missing"))), repov2.Reason_NOT_FOUND)
	f.RequireFailure(apptest.GetError(purge()), repov2.Reason_NOT_DELETED, "is not deleted")
	f.Save(newCopy("n"))
	f.Delete(address)
	f.RequireFailure(apptest.GetError(purge()), repov2.Reason_NOT_DELETED, "refuse_live")

	req.RefuseLive, req.DryRun = false, true
	f.Len(apptest.Must(purge()).GetReceipt().GetDocuments(), 2)
	req.DryRun = false
	apptest.Must(f.Retention.PlaceHold(f.Ctx, auth.Operator, &docketv1.PlaceHoldRequest{
		AccountId: apptest.Account, Target: &docketv1.HoldTarget{Target: &docketv1.HoldTarget_Address{Address: address}},
	}))
	f.RequireFailure(apptest.GetError(purge()), repov2.Reason_ON_HOLD)
	f.Zero(f.CountRows(`jobs`) + f.CountRows(`purges`) + f.CountRows(`documents WHERE purged_through > 0`))

	apptest.Must(f.Retention.ReleaseHold(f.Ctx, auth.Operator, &docketv1.ReleaseHoldRequest{AccountId: apptest.Account, Everywhere: true}))
	f.False(apptest.Must(purge()).GetReplayed())
	f.True(apptest.Must(purge()).GetReplayed())
}

func TestTwoDocumentsThatShareAnObjectArePurgedAtOnce(t *testing.T) {
	f := apptest.New(t)
	f.SaveFile("d", markedFile)
	addresses := []*repov2.NodeAddress{apptest.NewAddress("d"), f.Save(newCopy("n")).GetAccession().GetAddress()}
	for _, address := range addresses {
		f.Delete(address)
	}
	// Each purge has marked its own document, unseen by the other, when it reaches the objects.
	unlock := f.LockTable("objects")
	var purges errgroup.Group
	for _, address := range addresses {
		purges.Go(func() error { return apptest.GetError(f.TryPurge(address)) })
	}
	f.WaitUntil("both purges wait", func() bool {
		return f.CountRows(`pg_stat_activity WHERE datname = current_database() AND wait_event = 'relation'`) == 2
	})
	unlock()
	f.NoError(purges.Wait())
	f.WaitUntil("both purges are complete", func() bool { return f.CountRows(`jobs WHERE state = 1`) == 0 })
	f.Empty(findMarker(f))
}

func TestSourcePurgedWhileTheSaveIsStaged(t *testing.T) {
	apptest.RunWithEachWorker(t, func(f *apptest.Fixture) {
		f.SaveFile("d", markedFile)
		valid, rejected := newCopy("valid"), newCopy("rejected")
		rejected.Document.StructuredData = &anypb.Any{TypeUrl: "type.googleapis.com/no.Such"}
		finishValid := f.StartPaused(func() error { return f.TrySave(valid) })
		finishRejected := f.StartPaused(func() error { return f.TrySave(rejected) })
		f.Purge(apptest.NewAddress("d"))
		f.True(f.RequireFailure(finishValid(), repov2.Reason_SOURCE_PURGED).GetRecorded())
		f.True(f.RequireFailure(finishRejected(), repov2.Reason_SOURCE_PURGED).GetRecorded())
		f.Empty(findMarker(f))
	})
}

func TestPurgeOvertakesASaveThoughAnotherCopyKeepsTheBytes(t *testing.T) {
	f := apptest.New(t)
	f.SaveFile("d", markedFile)
	kept := f.Save(newCopy("kept")).GetAccession().GetAddress()
	// One save would gain the bytes, and the other has them already.
	gaining, having := newCopy("late"), newCopy("kept")
	having.Expected, having.Document = document.Expect(1), apptest.NewDocument("d", "changed")
	finishGaining := f.StartPaused(func() error { return f.TrySave(gaining) })
	finishHaving := f.StartPaused(func() error { return f.TrySave(having) })

	retained := f.Purge(apptest.NewAddress("d")).GetRetained()
	f.Len(retained, 1)
	f.EqualProto(kept, retained[0].GetAddress())
	f.RequireFailure(finishGaining(), repov2.Reason_SOURCE_PURGED)
	f.RequireFailure(finishHaving(), repov2.Reason_SOURCE_PURGED)
	f.Equal(markedFile, f.ReadFile(kept))
}

package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/srerickson/ocfl-go"
	"github.com/srerickson/ocfl-go/backend/local"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/client"
	"github.com/docket/docket/cmd/docket/host"
	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

// validObjects has ocfl-go validate every object of an export, and returns their ids.
func (f *fixture) validObjects(dir string) (ids []string) {
	f.t.Helper()
	root := must(ocfl.NewRoot(f.ctx, must(local.NewFS(dir)), "."))
	f.Equal(ocfl.Spec1_1, root.Spec())
	for object, err := range root.Objects(f.ctx) {
		f.NoError(err)
		f.NoError(root.ValidateObject(f.ctx, object.ID()).Err(), object.ID())
		ids = append(ids, object.ID())
	}
	f.NoError(filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			f.NotEmpty(must(os.ReadDir(path)), "%s is empty", path)
		}
		return err
	}))
	return ids
}

func holding(dir, content string) (paths []string) {
	return slices.DeleteFunc(everyFileUnder(dir), func(path string) bool { return !strings.Contains(string(must(os.ReadFile(path))), content) })
}

// elsewhere returns the same account in a new store, which does not have it.
func (f *fixture) elsewhere() *fixture {
	other := own(f.t, nil)
	other.account = f.account
	return other
}

// portrait is all that callers can read of an account.
func (f *fixture) portrait() (lines []string) {
	add := func(message proto.Message, err error) {
		f.NoError(err)
		lines = append(lines, regexp.MustCompile(`\s+|workflow_(id|url):\s*"[^"]*"`).ReplaceAllString(prototext.Format(message), ""))
	}
	for _, row := range f.pages(f.listing(`include_tombstoned: true`)) {
		add(row, nil)
		for a, err := range f.Revisions(f.ctx, row.GetAddress()) {
			f.NoError(err)
			add(f.Manifest(f.ctx, a.GetAddress(), a.GetRevision()))
			add(f.Outcome(f.ctx, f.account, a.GetOperationId()))
			if !a.GetTombstone() {
				got := must(f.Get(f.ctx, &repov2.GetDocumentRequest{Address: a.GetAddress(), Revision: a.GetRevision(), IncludeBlobData: true}))
				lines = append(lines, digest(must(proto.MarshalOptions{Deterministic: true}.Marshal(got))))
			}
		}
		add(f.Documents.ListBacklinks(f.ctx, &repov2.ListBacklinksRequest{Address: row.GetAddress()}))
	}
	add(f.Schemas.ListSchemas(f.ctx, &docketv1.ListSchemasRequest{AccountId: f.account}))
	add(f.Accounts.GetIngestPolicy(f.ctx, &repov2.GetIngestPolicyRequest{AccountId: f.account}))
	add(f.Lifecycle.ListHolds(f.ctx, &docketv1.ListHoldsRequest{AccountId: f.account, IncludeReleased: true}))
	add(f.Lifecycle.ListPurges(f.ctx, &docketv1.ListPurgesRequest{AccountId: f.account}))
	return lines
}

func TestAnImportGivesBackWhatWasExported(t *testing.T) {
	f := tenants(t, staff, nil)
	f.register(f.compile(memos))
	f.setPolicy(`protect_linked: false`)
	first := f.memo("target", 0, `"text": "one"`)
	f.save(first)
	f.register(f.compile(memos + `message Later {}`))
	f.save(f.memo("linking", 0, `"replaces": `+f.to("target", 1)))
	unchanged, rejected := f.memo("target", 1, `"text": "one"`), f.memo("never", 0, `"replaces": `+f.to("absent", 0))
	f.True(f.save(unchanged).GetUnchanged())
	f.Error(f.try(rejected))
	large := noise(2*mib + 5)
	for i, content := range [][]byte{large, {}, large} {
		doc := withFiles(f.ruled("../../x", usualRules), &repov2.Blob{BlobId: "original", Filename: "../Report.pdf", Data: content},
			&repov2.Blob{BlobId: "twin", Filename: ".._report.PDF", Data: []byte("twin")}, &repov2.Blob{BlobId: "..", Data: []byte("twin")},
			&repov2.Blob{BlobId: "long", Filename: strings.Repeat("한", 600) + ".txt", Data: []byte(fmt.Sprint(i))})
		doc.SearchMetadata.Body = "findable"
		f.as("writer").save(f.request(doc, int64(i)))
	}
	f.save(f.request(f.titled("reverted", "first"), 0))
	f.save(f.request(f.titled("reverted", "second"), 1))
	revert := f.request(f.titled("reverted", ""), 2)
	revert.Writes, revert.Sources = nil, []*repov2.PartSource{{Selector: core, Address: f.at("reverted"), Revision: 1}}
	f.save(revert)
	sourcing, _ := f.copyOf("../../x")
	f.save(sourcing)
	f.file("deleted", []byte("still reads"))
	f.remove("deleted")
	purged := f.request(f.titled("purged", secret), 0)
	f.save(purged)
	f.purge(f.at("purged"))
	f.file("reborn", secretFile)
	f.purge(f.at("reborn"))
	f.file("reborn", []byte("new life"))
	f.createArchive(func(a *archivev1.Archive) { a.AccessRules = f.ruled("d", usualRules).GetOwnership().GetAccessRules() })
	f.putFile("guide.md", "# Care\n\nfindable")
	f.bridge("guide.md")
	f.docket("hold", "add", "deleted", "--reason", "a case").ok()
	f.docket("hold", "add", "target", "--reason", "over").ok()
	must(f.admin().Lifecycle.ReleaseHold(f.ctx, &docketv1.ReleaseHoldRequest{AccountId: f.account, Target: &docketv1.HoldTarget{Target: &docketv1.HoldTarget_Address{Address: f.at("target")}}}))
	f.docket("retain", "linking", "--until", "2099-01-01").ok()

	dir := filepath.Join(t.TempDir(), "deep", "export")
	f.Contains(f.as("writer").docket("export", dir).failed(), "operator token")
	f.NoDirExists(dir)
	f.Contains(f.docket("export", dir).ok(), "Exported 15 revisions")
	f.Len(f.validObjects(dir), 10)
	f.Empty(holding(dir, secret))
	f.Len(holding(dir, string(large)), 2)
	f.True(strings.HasSuffix(holding(dir, string(large))[0], "/v1/content/files/.._Report.pdf"))
	f.NotEmpty(holding(dir, `"identity": "WRITERS"`))

	to := own(t, func(c *host.Config) { c.PolicyFile, c.BindingsFile = f.config.PolicyFile, f.config.BindingsFile })
	to.account = f.account
	f.Contains(to.as("writer").docket("import", dir).failed(), "operator token")
	f.Contains(to.docket("import", dir).ok(), "Imported 15 revisions")
	f.Equal(f.portrait(), to.portrait())
	f.same(f.stats(), to.stats())
	f.same(f.info("guide.md"), to.info("guide.md"))
	f.Equal(f.count(`placements WHERE state = 'live'`), to.count(`placements WHERE state = 'live'`), "shared objects are shared again")
	f.Equal("files guide.md ../../x", to.as("reader").ls(``))
	f.ElementsMatch([]string{"guide.md", "../../x"}, strings.Fields(to.as("reader").finds("findable")))
	f.Empty(to.as("denied").finds("findable"))
	to.docket("fsck").ok()

	for _, req := range []*repov2.SaveDocumentRequest{first, unchanged, purged} {
		f.True(to.save(req).GetReplayed())
	}
	f.True(client.Failure(to.try(rejected)).GetReplayed())
	f.Equal(int64(3), to.save(to.request(to.titled("purged", "again"), 0)).GetAccession().GetRevision())
	to.fails(to.tryPurge(to.at("deleted")), codes.FailedPrecondition, repov2.Reason_ON_HOLD)
	to.remove("linking")
	to.fails(to.tryPurge(to.at("linking")), codes.FailedPrecondition, repov2.Reason_UNDER_RETENTION)
	to.save(to.memo("target", 1, `"text": "two"`))
	before := to.portrait()
	f.Contains(to.docket("import", dir).ok(), "Imported 0 revisions")
	f.Equal(before, to.portrait())
}

func TestAnExportIsIncrementalAndForgetsWhatIsPurged(t *testing.T) {
	t.Parallel()
	f, dir := own(t, nil), t.TempDir()
	f.bulk(f.creates("n", 450)...)
	f.file("gone", secretFile)
	f.file("back", secretFile)
	f.file("grows", []byte("first content"))
	f.docket("export", dir).ok()
	stamps := func() (all []string) {
		for _, path := range everyFileUnder(dir) {
			all = append(all, fmt.Sprint(path, must(os.Stat(path)).ModTime()))
		}
		return all
	}
	before := stamps()
	f.Contains(f.docket("export", dir).ok(), "Exported 0 revisions (0 B) of account "+f.account+"; 453 documents are up to date.")
	f.Equal(before, stamps())
	to := f.elsewhere()
	to.docket("import", dir).ok()

	f.save(f.request(f.titled("grows", "new title"), 1))
	f.Contains(f.docket("export", dir).ok(), "Exported 1 revision ")
	f.Len(holding(dir, "first content"), 1)
	f.Contains(to.docket("import", dir).ok(), "Imported 1 revision ")
	f.Equal("first content", string(to.download("grows")))

	f.purge(f.at("gone"))
	f.purge(f.at("back"))
	f.file("back", []byte("new life"))
	f.Contains(f.docket("export", dir, "--json").ok(), `"revisions":1,`)
	f.Empty(holding(dir, secret))
	f.Len(f.validObjects(dir), 453)
	f.Contains(to.docket("import", dir).failed(), "delete and purge it here first")
	to.purge(to.at("gone"))
	to.purge(to.at("back"))
	to.docket("import", dir).ok()
	f.Equal("new life", string(to.download("back")))

	f.NoError(os.WriteFile(holding(dir, "first content")[0], []byte("rotten"), 0o600))
	f.Contains(f.docket("export", dir, "--verify").ok(), "1 damaged and replaced")
	// After an interruption nothing is trusted.
	f.NoError(errors.Join(os.Truncate(holding(dir, "first content")[0], 0), os.MkdirAll(filepath.Join(dir, "extensions/docket-staging/drafts/1"), 0o700)))
	f.Contains(to.docket("import", dir).failed(), "did not finish")
	f.Contains(f.docket("export", dir).ok(), "1 damaged and replaced")
	f.Len(f.validObjects(dir), 453)

	before = stamps()
	f.Contains(f.fixture(t).docket("export", dir).failed(), "the export of another account")
	f.Contains(f.docket("export", f.tree(map[string]string{"mine": "x"})).failed(), "neither empty nor an export")
	f.Contains(f.docket("import", t.TempDir()).failed(), "is no export")
	f.save(f.request(f.titled("n1", "here"), 1))
	to.save(to.request(to.titled("n1", "there"), 1))
	f.Equal(before, stamps())
	f.docket("export", dir).ok()
	f.Regexp(`1 document failed(?s:.*)"n1".* one revision 2 in the store, and another in the export`, to.docket("import", dir).failed())
	before = stamps()
	f.Contains(to.docket("export", dir).failed(), "that the store lacks")
	f.Equal(before, stamps())
	f.Equal("there", to.get("n1", 0).GetSearchMetadata().GetTitle())
}

func TestAnImportVerifiesResumesAndOverwritesNothing(t *testing.T) {
	t.Parallel()
	f, dir := own(t, nil), t.TempDir()
	f.file("sound", []byte("sound content"))
	f.file("large", secretFile)
	f.file("small", []byte("earlier"))
	f.save(f.request(withFiles(f.doc("small", `{}`), &repov2.Blob{BlobId: "original", Data: []byte("small content")}), 1))
	f.docket("export", dir).ok()

	taken := f.elsewhere()
	must(taken.Accounts.CreateAccount(f.ctx, &repov2.CreateAccountRequest{AccountId: f.account}))
	taken.file("its own", nil)
	f.Contains(taken.docket("import", dir).failed(), "overwrites nothing")
	f.Equal("its own", taken.ls(``))

	to := f.elsewhere()
	must(to.Accounts.CreateAccount(f.ctx, &repov2.CreateAccountRequest{AccountId: f.account}))
	small, large := holding(dir, "small content")[0], holding(dir, secret)[0]
	f.NoError(errors.Join(os.WriteFile(small, []byte("small c0ntent"), 0o600), os.WriteFile(large, append([]byte("x"), secretFile[1:]...), 0o600)))
	f.Regexp(`2 documents failed(?s:.*)SHA-256`, to.docket("import", dir).failed())
	f.Equal("sound", to.ls(`include_tombstoned: true`), "no document is there in part")
	f.NoError(errors.Join(os.WriteFile(small, []byte("small content"), 0o600), os.WriteFile(large, secretFile, 0o600)))
	f.Contains(to.docket("import", dir).ok(), "Imported 3 revisions")
	f.Equal(f.portrait(), to.portrait())
	to.noStrayObjects()

	// The store does not take the client's word for the bytes.
	shipped := must(f.Transfers.ExportDocuments(f.ctx, &docketv1.ExportDocumentsRequest{Ranges: []*docketv1.RevisionRange{{Address: f.at("sound"), Through: 1}}}))
	parcel, data := must(shipped.Recv()).GetParcel(), must(shipped.Recv()).GetData()
	send := func(parcel *docketv1.Parcel, data []byte) error {
		stream := must(taken.Transfers.ImportDocuments(f.ctx))
		_ = stream.Send(&docketv1.ImportDocumentsRequest{Frame: &docketv1.ImportDocumentsRequest_Parcel{Parcel: parcel}})
		if data != nil {
			_ = stream.Send(&docketv1.ImportDocumentsRequest{Frame: &docketv1.ImportDocumentsRequest_Data{Data: data}})
		}
		return second(stream.CloseAndRecv())
	}
	f.fails(send(parcel, bytes.Replace(data, []byte("sound content"), []byte("s0und content"), 1)), codes.FailedPrecondition, repov2.Reason_UPLOAD_MISMATCH)
	f.fails(send(parcel, data[:len(data)-1]), codes.InvalidArgument, repov2.Reason_MALFORMED_REQUEST, "end early")
	f.Error(send(&docketv1.Parcel{Revision: parcel.GetRevision()}, nil))
	f.Equal("its own", taken.ls(``))
	f.NoError(send(parcel, data))
	f.fails(send(parcel, data), codes.AlreadyExists, repov2.Reason_HISTORY_DIFFERS)

	// Bytes that the store has lost cost the export one document.
	f.NoError(os.Remove(filesUnder(f.config.ObjectsDir)[0]))
	again := t.TempDir()
	f.Regexp(`1 document failed(?s:.*)"large": the stored bytes`, f.docket("export", again).failed())
	f.Len(f.validObjects(again), 3)
	f.Contains(f.elsewhere().docket("import", again).failed(), "failed on some documents")
	f.NoError(os.RemoveAll(filepath.Dir(holding(again, `"docket:account"`)[0])))
	f.Contains(f.fixture(t).docket("export", again).failed(), "another account")
}

func TestAnImportThatBreaksOffLeavesNothingMoreOpen(t *testing.T) {
	f, dir := tenants(t, staff, nil), t.TempDir()
	for revision := range 12 {
		doc := f.ruled("d", usualRules)
		doc.SearchMetadata.Body = fmt.Sprint(strings.Repeat("x", 10_000+revision/11*mib), revision)
		f.save(f.request(doc, int64(revision)))
	}
	f.docket("hold", "add", "d", "--reason", "a case").ok()
	f.docket("export", dir).ok()
	// So small a budget has the history come in pieces, and has no room for the last.
	to := own(t, func(c *host.Config) {
		c.PolicyFile, c.BindingsFile, c.BudgetBytes = f.config.PolicyFile, f.config.BindingsFile, mib/2
	})
	to.account = f.account
	f.Contains(to.docket("import", dir).failed(), "budget")
	f.True(to.sees("d", 1))
	f.False(to.as("reader").sees("d", 1))
	f.Contains(to.docket("hold", "ls").ok(), "a case")
	f.NoError(to.restart(func(c *host.Config) { c.BudgetBytes = f.config.BudgetBytes }))
	to.docket("import", dir).ok()
	f.True(to.as("reader").sees("d", 1))
	f.Equal(f.portrait(), to.portrait())

	// What has been purged here does not come back by way of a later revision there.
	to.admin().docket("hold", "release", "d").ok()
	to.purge(to.at("d"))
	f.save(f.request(f.titled("d", "13"), 12))
	f.save(f.request(f.titled("d", "14"), 13))
	f.docket("export", dir).ok()
	f.Contains(to.docket("import", dir).failed(), "one revision 13 in the store")
	f.Empty(to.ls(``))
}

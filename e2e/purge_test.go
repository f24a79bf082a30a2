package e2e

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/client"
	"github.com/docket/docket/cmd/docket/host"
	"github.com/docket/docket/e2e/harness"
	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

const (
	purgeToken = "purge-token-MARKER"
	secret     = "Zx9secretQ"
)

// secretFile is too large to go inline.
var secretFile = []byte(strings.Repeat(secret, 10_000))

func (f *fixture) admin() *fixture { return f.bearing(purgeToken) }

func purgeOf(address *repov2.NodeAddress) *repov2.PurgeDocumentRequest {
	return &repov2.PurgeDocumentRequest{PurgeId: rand.Text(), Address: address, Reason: "asked for"}
}

func (f *fixture) tryPurge(address *repov2.NodeAddress) error {
	return second(f.admin().Purge(f.ctx, purgeOf(address)))
}

// purge deletes a document, purges it, and waits until its bytes are gone.
func (f *fixture) purge(address *repov2.NodeAddress) *repov2.PurgeReceipt {
	f.t.Helper()
	_, _ = f.Delete(f.ctx, &repov2.DeleteDocumentRequest{Address: address}) // the purge fails if this had to work
	req := purgeOf(address)
	f.NoError(second(f.admin().Purge(f.ctx, req)))
	return f.drained(req.GetPurgeId())
}

func (f *fixture) receipt(id string) *repov2.PurgeReceipt {
	return must(f.Lifecycle.GetPurge(f.ctx, &docketv1.GetPurgeRequest{AccountId: f.account, PurgeId: id})).GetReceipt()
}

func (f *fixture) drained(id string) *repov2.PurgeReceipt {
	f.t.Helper()
	f.until("the purge is complete", func() bool { return f.receipt(id).GetComplete() })
	return f.receipt(id)
}

func (f *fixture) tablesWith(text string) (places []string) {
	var tables []string
	f.NoError(f.db.QueryRow(f.ctx, `SELECT array_agg(tablename::text) FROM pg_tables WHERE schemaname = 'public'`).Scan(&tables))
	for _, table := range append(tables, "pg_stats") {
		if f.count(table+` t WHERE t::text ILIKE '%' || $1 || '%' OR t::text LIKE '%' || $2 || '%'`, text, hex.EncodeToString([]byte(text))) > 0 {
			places = append(places, table)
		}
	}
	return places
}

// traces names each table, and each stored file, that holds the secret.
func (f *fixture) traces() []string {
	places := f.tablesWith(secret)
	for _, dir := range []string{f.config.ObjectsDir, inBucket(f.config.S3Bucket+"/", ""), filepath.Join(scratch, "s3.versions", f.config.S3Bucket)} {
		if dir != f.config.ObjectsDir && f.config.S3Bucket == "" {
			continue
		}
		for _, path := range everyFileUnder(dir) {
			if content, _ := os.ReadFile(path); strings.Contains(string(content), secret) {
				places = append(places, "a file")
			}
		}
	}
	return slices.Compact(places)
}

// copyOf has a pipeline step source the raw files of a document's first revision.
func (f *fixture) copyOf(id string) (*repov2.SaveDocumentRequest, *repov2.NodeAddress) {
	req, at := f.request(f.doc(id, `{}`), 0, core), &repov2.NodeAddress{AccountId: f.account, GraphId: "g", GraphAddressId: "n", DocId: id}
	req.Target, req.Owner = &repov2.SaveDocumentRequest_Address{Address: at}, &repov2.SaveOwner{Owner: &repov2.SaveOwner_Step{Step: &repov2.StepOwner{ModuleId: "m"}}}
	req.Sources = []*repov2.PartSource{{Selector: blobs, Address: f.at(id), Revision: 1}}
	return req, at
}

func TestPurgeLeavesNoTrace(t *testing.T) {
	f, _ := onS3(t, nil)
	f.register(acmeSchema())
	f.file("other", []byte("stays"))
	doc := withFiles(f.ruled("d", rules{secret: mayRead}), &repov2.Blob{BlobId: secret, Filename: secret, MimeType: "text/" + secret, Data: secretFile})
	doc.SearchMetadata = &repov2.SearchMetadata{Title: secret, Body: secret, Metadata: map[string]string{secret: secret}, SemanticResults: []*repov2.SemanticResult{{ResultId: secret}}}
	saved := f.request(doc, 0)
	f.save(saved)
	rejected := f.request(withFiles(f.doc("d", `{"structured_data": {`+invoice+`, "total": 1, "paid": 2, "payer": "`+secret+`"}}`), &repov2.Blob{BlobId: "x", Data: secretFile}), 1)
	f.ErrorContains(f.try(rejected), secret)

	req := purgeOf(f.at("d"))
	f.fails(second(f.admin().Purge(f.ctx, req)), codes.FailedPrecondition, repov2.Reason_NOT_DELETED)
	must(f.Delete(f.ctx, &repov2.DeleteDocumentRequest{Address: f.at("d"), Reason: secret}))
	f.fails(second(f.Purge(f.ctx, req)), codes.PermissionDenied, repov2.Reason_PURGE_DENIED, "purge_admin")
	f.fails(f.tryPurge(f.at("missing")), codes.NotFound, repov2.Reason_NOT_FOUND)
	f.Subset(f.traces(), []string{"a file", "documents", "placements", "rejections", "revisions"})

	f.False(must(f.admin().Purge(f.ctx, req)).GetReplayed(), "a refusal has not used the id up")
	receipt := f.drained(req.GetPurgeId())
	f.Empty(f.traces())
	f.Equal("purge-admin asked for 2 4 4", fmt.Sprint(receipt.GetCaller(), " ", receipt.GetReason(), " ", receipt.GetDocuments()[0].GetThroughRevision(), receipt.GetObjects(), receipt.GetObjectsDeleted()))
	f.same(&repov2.PurgeDocumentResponse{Receipt: receipt, Replayed: true}, must(f.admin().Purge(f.ctx, req)))
	for _, workflow := range []string{f.workflowOf(saved), f.workflowOf(rejected), "purge/" + f.account + "/" + req.GetPurgeId()} {
		f.NotContains(string(must(proto.Marshal(f.history(workflow)))), secret)
	}
	req.Reason = "another"
	f.fails(second(f.admin().Purge(f.ctx, req)), codes.AlreadyExists, repov2.Reason_OPERATION_ID_REUSED)

	for revision := range int64(3) {
		f.fails(second(f.Manifest(f.ctx, f.at("d"), revision)), codes.NotFound, repov2.Reason_NOT_FOUND)
	}
	f.Equal("other", f.ls(`include_tombstoned: true`))
	f.fails(f.try(rejected), codes.FailedPrecondition, repov2.Reason_VALIDATION_FAILED, "erased")
	f.True(f.save(saved).GetReplayed())
	f.Equal("stays", string(f.download("other")))
	f.Equal([]string{"ACCESSION d 1 []", "TOMBSTONE d 2 []", "PURGE d 2 []", "PURGE_COMPLETE d 2 []"}, told(f.events(""))[1:])
	f.ErrorContains(second(f.db.Exec(f.ctx, `UPDATE revisions SET contents = '', prefetch = '{}'`)), "revisions_immutable")

	f.Equal(int64(3), f.save(f.request(f.titled("d", "again"), 0)).GetAccession().GetRevision())
	f.Empty(f.get("d", 0).GetBlobBag().GetBlobs())
	f.purge(f.at("d"))
	f.Equal(int64(5), f.save(f.request(f.titled("d", "again"), 4)).GetAccession().GetRevision())

	rejected.OperationId, rejected.Expected, rejected.Document.DocId = rand.Text(), client.Expect(0), "never saved"
	f.Error(f.try(rejected))
	f.NotEmpty(f.traces())
	f.purge(f.at("never saved"))
	f.Empty(f.traces())
}

func TestABindingMakesAPurgeAdministrator(t *testing.T) {
	f := tenants(t, strings.Replace(staff, "principal: stranger", "principal: stranger\n    purge_admin: true", 1), func(c *host.Config) { c.PurgeToken = "" })
	path := filepath.Join(f.tree(map[string]string{"d": "text"}), "d")
	f.as("writer").docket("put", path).ok()
	f.remove("d")
	f.Contains(f.docket("purge", "d", "--reason", "r").failed(), "no purge administrator")
	f.Contains(f.as("writer").docket("purge", "d", "--reason", "r").failed(), "no purge administrator")
	f.Contains(f.as("stranger").docket("purge", "d", "--reason", "r", "--account", "other").failed(), "not bound")
	f.Regexp(`By +stranger`, f.as("stranger").docket("purge", "d", "--reason", "r", "--op", "p").ok())
	f.Regexp(`p +.* stranger +d +complete +r`, f.docket("receipt").ok())
	for range 2 {
		f.Contains(f.as("writer").docket("put", path, "--op", "again", "--revive").ok(), "revision 3")
	}
	f.Equal("text", f.as("writer").docket("get", "d").ok())
}

func TestPurgeOfWhatOthersHaveSourced(t *testing.T) {
	t.Parallel()
	f := own(t, nil)
	f.file("d", secretFile)
	req, at := f.copyOf("d")
	f.save(req)
	f.same(&repov2.RetainedCopy{Address: at, Objects: 2, Bytes: f.purge(f.at("d")).GetRetained()[0].GetBytes()}, f.purge(f.at("d")).GetRetained()[0])
	read := func() *command { return f.docket("get", "d", "--graph", "g", "--node", "n") }
	f.Equal(string(secretFile), read().ok())

	f.Regexp(`(?s)dry run.*Erases +d \(g, n\), through revision 2, which deletes it`, f.admin().docket("purge", "d", "--all-addresses", "--dry-run").ok())
	f.Equal(string(secretFile), read().ok())
	f.docket("hold", "add", "d", "--graph", "g", "--node", "n", "--reason", "r").ok()
	f.Contains(f.admin().docket("purge", "d", "--all-addresses", "--reason", "r", "--yes").failed(), `at node "n" of graph "g" is under the holds`)
	f.admin().docket("hold", "release", "--everywhere").ok()
	f.NotContains(f.admin().docket("purge", "d", "--all-addresses", "--reason", "r", "--yes").ok(), "Leaves")
	f.Contains(read().failed(), "not found")
	f.Empty(f.traces())
}

func TestPurgeOutlastsAnOutageAndAnOperator(t *testing.T) {
	f, relay := onS3(t, nil)
	f.NoError(versity.Version(f.ctx, f.config.S3Bucket))
	f.save(f.request(withFiles(f.titled("d", secret), &repov2.Blob{BlobId: "a", Data: secretFile}, &repov2.Blob{BlobId: "b", Data: secretFile[1:]}), 0))
	f.remove("d")
	refused := f.keys(f.config.S3Bucket)[0]
	relay.Meddle(func(x *harness.Exchange) bool {
		if x.Is(http.MethodDelete, "versionId") && strings.HasSuffix(x.Request.URL.Path, refused) {
			x.WriteHeader(http.StatusConflict)
			return true
		}
		return false
	})
	req := purgeOf(f.at("d"))
	receipt := must(f.admin().Purge(f.ctx, req)).GetReceipt()
	f.Equal("false 3 of 4", fmt.Sprint(receipt.GetComplete(), receipt.GetObjectsDeleted(), " of ", receipt.GetObjects()))
	f.Equal([]string{"a file"}, f.traces())

	f.file("d", noise(100_000))
	f.Contains(f.docket("job", "cancel", req.GetPurgeId()).failed(), "cannot be cancelled")
	workflow := "purge/" + f.account + "/" + req.GetPurgeId()
	for _, end := range []func() error{
		func() error { return f.temporal.TerminateWorkflow(f.ctx, workflow, "", "test") },
		func() error { return f.temporal.CancelWorkflow(f.ctx, workflow, "") },
	} {
		f.NoError(end())
		f.Error(f.temporal.GetWorkflow(f.ctx, workflow, "").Get(f.ctx, nil))
		f.Error(f.startRecovery(rand.Text()).Get(f.ctx, nil), "the key is still refused")
		f.False(f.receipt(req.GetPurgeId()).GetComplete())
	}
	relay.Meddle(nil)
	f.drained(req.GetPurgeId())
	f.reset(workflow)
	f.Empty(f.traces())
	f.Equal(noise(100_000), f.download("d"))
	f.Equal("d", f.ls(``))
}

func TestTwentyThousandObjectsPurgeWithKeysOnlyInHistory(t *testing.T) {
	t.Parallel()
	f := own(t, nil)
	for revision := range int64(4) {
		doc := withFiles(f.doc("d", `{}`))
		for n := range 5000 {
			doc.BlobBag.Blobs = append(doc.BlobBag.Blobs, &repov2.Blob{BlobId: fmt.Sprint(n), Data: fmt.Append(nil, secret, revision, n)})
		}
		f.save(f.request(doc, revision))
	}
	receipt := f.purge(f.at("d"))
	f.Greater(receipt.GetObjects(), int64(20_000))
	f.Zero(f.count(`placements`))
	f.Less(proto.Size(f.history("purge/"+f.account+"/"+receipt.GetPurgeId())), 8<<10)
}

func TestAPausedBridgeBringsNothingBack(t *testing.T) {
	t.Parallel()
	f := own(t, nil)
	f.createArchive(nil)
	f.putFile("a.csv", "a,b\n1,2\n3,4\n"+secret+",5\n")
	f.Contains(f.bridge("a.csv").String(), secret, "a note quotes it")
	put := f.putFile("a.csv", "a,b\n"+secret+",5\n")
	gate := f.gate(`INSERT ON operations`, `NEW.operation_id = 'paused'`)
	must(f.BridgeEntry(f.ctx, &archivev1.BridgeEntryRequest{Address: f.entry("a.csv"), OperationId: "paused", NoWait: true}))
	gate.reached()
	f.Equal(1, f.count(`job_results`))
	f.docket("archive", "rm", box, "a.csv").ok()
	f.Contains(f.admin().docket("purge", "a.csv", "--archive", box, "--reason", "r").ok(), "complete")
	f.Zero(f.count(`job_results`))
	gate.lift()
	f.history("bridge/" + f.account + "/paused")
	f.recover()
	f.Empty(f.traces())
	f.Empty(f.entries(&archivev1.ListEntriesRequest{IncludeDeleted: true}))
	f.Zero(f.stats().GetRetainedBytes())

	again := f.setting("a.csv", "original", "new")
	again.Write.ExpectedVersion = new(int64(0))
	f.Equal(put.GetVersion()+2, f.putEntry(again).GetVersion())
	f.Equal(int64(1), f.stats().GetVersions())
}

func TestAnotherAccountsDeadBucketHoldsUpNoPurge(t *testing.T) {
	t.Parallel()
	f := own(t, nil)
	other, bucket := f.fixture(t), harness.NewBucketName()
	f.NoError(versity.MakeBucket(f.ctx, bucket))
	dead := other.createDrive(&repov2.CreateDriveRequest{Name: "dead", Bucket: bucket, Endpoint: versity.Endpoint})
	f.exec(`INSERT INTO placements (object_id, key, stack, state) VALUES (gen_random_uuid(), $1, $2, 'doomed')`, dead.GetPrefix()+"/documents/abandoned", dead.GetStackId())
	f.NoError(os.RemoveAll(inBucket(bucket, "")))
	f.file("d", secretFile)
	f.purge(f.at("d"))
	f.Equal(1, f.count(`placements`))
}

package e2e

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/docket/docket/client"
	"github.com/docket/docket/cmd/docket/host"
	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

var snapshotName = flag.String("snapshot", "", "record a snapshot of this `name` in "+snapshots)

// forPsql matches the lines of a dump that only psql reads, or that name the version which made it.
var forPsql = regexp.MustCompile(`(?m)^(\\(un)?restrict |-- Dumped ).*\n`)

func recordSnapshot(t *testing.T, path string) {
	f := own(t, func(c *host.Config) { c.AllowOpaque = true })
	f.Equal(1, f.count(`pg_settings WHERE name = 'server_version' AND setting LIKE '15.%'`), "only a dump by the oldest Postgres loads in all; set DOCKET_POSTGRES_BIN")
	sent := f.storeEachFormat()
	f.indexed()
	events := f.events("")
	known := memory{Account: f.account, Cursor: events[2].GetCursor(), Events: told(events[3:]), Transcript: f.transcribe(func(f *fixture) { f.askAboutAll(sent) })}

	unfinished := f.fixture(t)
	known.UnfinishedAccount = unfinished.account
	unfinished.storeUnfinishedWork()

	// With no worker, this one stays staged, and its deadline never comes.
	f.NoError(f.restart(func(c *host.Config) { c.NoWorker, c.SaveTimeout = true, 200*365*24*time.Hour }))
	staged := f.request(withFiles(f.titled("staged", "T"), &repov2.Blob{BlobId: "x", Data: compressible(70_000)}), 0)
	known.Staged = must(proto.Marshal(staged))
	waiting, giveUp := context.WithCancel(f.ctx)
	defer giveUp()
	f.saveLater(waiting, staged)
	f.until("the save is staged", func() bool { return f.count(`operations WHERE state = 'staged'`) == 1 })

	dir, packed := t.TempDir(), &bytes.Buffer{}
	dump := f.postgres("pg_dump", "--no-owner", "--no-privileges", "--inserts", f.config.DatabaseURL)
	archive := zip.NewWriter(packed)
	f.NoError(errors.Join(
		os.WriteFile(filepath.Join(dir, catalogFile), forPsql.ReplaceAll(dump, nil), 0o600),
		os.WriteFile(filepath.Join(dir, memoryFile), must(json.Marshal(known)), 0o600),
		os.CopyFS(filepath.Join(dir, objectsDir), os.DirFS(f.config.ObjectsDir)),
		archive.AddFS(os.DirFS(dir)), archive.Close(), os.MkdirAll(snapshots, 0o755),
	))
	f.NoError(os.WriteFile(path, packed.Bytes(), 0o644))
}

// compressible returns bytes in which no two MiBs are alike.
func compressible(size int) (data []byte) {
	for len(data) < size {
		data = append(data, bytes.Repeat(fmt.Append(nil, len(data), "\n"), 10_000)...)
	}
	return data[:size]
}

// storeEachFormat returns some of the saves that it has sent.
func (f *fixture) storeEachFormat() (sent []*repov2.SaveDocumentRequest) {
	save := func(req *repov2.SaveDocumentRequest) {
		f.save(req)
		sent = append(sent, req)
	}
	f.register(acmeSchema())
	f.setPolicy(`{rules: [{id: title, message: not that title, expression: "this.search_metadata.title != 'forbidden'"}]}`)
	for revision := range int64(3) {
		save(f.request(f.doc("invoice", fmt.Sprintf(`{"structured_data": {%s, "total": %d}, "parser_results": {"p": {"result": {%[1]s, "total": 7}}}}`, invoice, revision+1)), revision))
	}
	rejected := f.request(f.doc("rejected", `{"structured_data": {`+invoice+`, "total": 1, "paid": 2}}`), 0)
	f.fails(f.try(rejected), codes.FailedPrecondition, repov2.Reason_VALIDATION_FAILED)
	sent = append(sent, rejected)
	f.register(f.compile(memos))
	save(f.memo("memo", 0, `"see": [`+f.to("invoice", 2)+`]`))

	const body = "The herons are wading"
	cut := cutOf("search_metadata.body", body, inBytes, 0, 10, 11, 21)
	save(f.semantic("lexicon", 0, body, cut, vectorsOf(cut)))
	opaque := f.ruled("opaque", rules{"ana": mayRead})
	opaque.ParserResults = map[string]*repov2.ParserResult{"p": {Result: &anypb.Any{TypeUrl: unknownURL, Value: []byte{8, 1}}}}
	f.save(opaquely(f.request(opaque, 0), `parser_results["p"].result`))
	save(f.request(withFiles(f.titled("small", "T"), &repov2.Blob{BlobId: "x", Filename: "x.txt", Data: compressible(100)}), 0))
	must(f.Upload(f.ctx, f.header("large", 0, &repov2.Blob{}), bytes.NewReader(compressible(2*mib+1000))))
	sourcing, _ := f.copyOf("small")
	save(sourcing)

	for _, id := range []string{"held", "purged"} {
		save(f.request(withFiles(f.titled(id, "T"), &repov2.Blob{BlobId: "x", Data: compressible(70_000)}), 0))
	}
	f.purge(f.at("purged"))
	f.remove("held")
	f.docket("hold", "add", "held", "--reason", "audit").ok()
	f.docket("retain", "invoice", "--until", "2200-01-01", "--yes").ok()
	f.grant("--graph", "g", "--node", "n", "--create")

	f.createArchive(nil)
	for id, content := range map[string]string{"a.md": "# One\nAn avocet\n# Two\nA dunlin\n", "b.csv": "name,count\nwren,1\nrook,2\n"} {
		f.putFile(id, content)
		f.NotContains(statuses(f.bridge(id).GetResults()), "FAILED")
	}
	return sent
}

// askAboutAll changes nothing.
func (f *fixture) askAboutAll(sent []*repov2.SaveDocumentRequest) {
	for _, req := range sent {
		saved, err := f.Save(f.ctx, req)
		f.True(saved.GetReplayed() || client.Failure(err).GetReplayed(), "%v", err)
		f.outcome(req.GetOperationId())
	}
	for _, row := range f.pages(f.listing(`include_tombstoned: true, page_size: 4`)) {
		for a, err := range f.Revisions(f.ctx, row.GetAddress()) {
			f.NoError(err)
			at, revision := a.GetAddress(), a.GetRevision()
			for _, schema := range f.manifest(at, revision).GetValidation().GetSchemas() {
				must(f.Documents.GetSchemaDescriptor(f.ctx, &repov2.GetSchemaDescriptorRequest{Address: at, Revision: revision, DescriptorSha256: schema.GetDescriptorSha256()}))
			}
			_, err = f.Get(f.ctx, &repov2.GetDocumentRequest{Address: at, Revision: revision, IncludeBlobData: true, AllowOpaque: true})
			f.Equal(a.GetTombstone(), err != nil, "%v", err)
		}
	}
	f.Error(second(f.Manifest(f.ctx, f.at("purged"), 1)))
	f.Contains(f.ls(`filter: {title: "T"}`), "small")
	f.Len(f.links("memo", 0), 1)
	f.Len(f.backlinks("invoice", ""), 1)
	for query, found := range map[string]string{`"herons are wading"`: "lexicon", "dunlin": "a.md"} {
		f.Equal(found, f.finds(query))
	}
	f.Len(f.entries(&archivev1.ListEntriesRequest{}), 2)
	for _, id := range []string{"a.md", "b.csv"} {
		f.Len(must(f.Archives.GetEntry(f.ctx, &archivev1.GetEntryRequest{Address: f.entry(id)})).GetRenditions(), 3)
		must(f.Archives.ListVersions(f.ctx, &archivev1.ListVersionsRequest{Address: f.entry(id)}))
	}
	f.stats()
	f.Len(f.grants(true), 1)
	must(f.Schemas.ListSchemas(f.ctx, &docketv1.ListSchemasRequest{AccountId: f.account}))
	must(f.Accounts.GetIngestPolicy(f.ctx, &repov2.GetIngestPolicyRequest{AccountId: f.account}))
	must(f.Jobs.ListJobs(f.ctx, &docketv1.ListJobsRequest{AccountId: f.account}))
	f.Len(must(f.Lifecycle.ListHolds(f.ctx, &docketv1.ListHoldsRequest{AccountId: f.account})).GetHolds(), 1)
	f.Len(must(f.Lifecycle.ListPurges(f.ctx, &docketv1.ListPurgesRequest{AccountId: f.account})).GetReceipts(), 1)
}

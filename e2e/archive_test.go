package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/client"
	"github.com/docket/docket/internal/document"
	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// box is the tests' archive. The staff have grants for the datasource of its name.
const box = "files"

func (f *fixture) createArchive(adjust func(*archivev1.Archive)) {
	f.t.Helper()
	archive := &archivev1.Archive{AccountId: f.account, Name: box}
	if adjust != nil {
		adjust(archive)
	}
	f.NoError(second(f.Archives.CreateArchive(f.ctx, &archivev1.CreateArchiveRequest{Archive: archive})))
}

func (f *fixture) entry(id string) *archivev1.EntryAddress { return client.Entry(f.account, box, id) }

func keyOf(rendition string) *archivev1.RenditionKey {
	name, subKey, _ := strings.Cut(rendition, "/")
	return &archivev1.RenditionKey{Name: name, SubKey: subKey}
}

// setting writes renditions, given as names and contents in turn.
func (f *fixture) setting(id string, renditions ...string) *archivev1.PutEntryRequest {
	req := &archivev1.PutEntryRequest{Write: &archivev1.EntryWrite{Address: f.entry(id)}}
	for i := 0; i < len(renditions); i += 2 {
		req.Renditions = append(req.Renditions, &archivev1.RenditionContent{Rendition: &archivev1.RenditionWrite{Key: keyOf(renditions[i])}, Data: []byte(renditions[i+1])})
	}
	return req
}

func (f *fixture) putEntry(req *archivev1.PutEntryRequest) *archivev1.PutEntryResponse {
	f.t.Helper()
	put, err := f.Archives.PutEntry(f.ctx, req)
	f.NoError(err)
	return put
}

func (f *fixture) putFile(id, content string) *archivev1.PutEntryResponse {
	f.t.Helper()
	put, err := f.PutEntry(f.ctx, f.setting(id, "original", content))
	f.NoError(err)
	return put
}

func (f *fixture) rendition(id, name string, version int64) (string, error) {
	var content bytes.Buffer
	_, err := f.DownloadRendition(f.ctx, &archivev1.ReadRenditionRequest{Address: f.entry(id), Rendition: keyOf(name), Version: version}, &content, nil)
	return content.String(), err
}

func (f *fixture) info(id string) *archivev1.EntryInfo {
	return must(f.EntryManifest(f.ctx, f.entry(id), 0)).GetEntry()
}

// renditions names those of the current version, with a mark on each that is not present.
func (f *fixture) renditions(id string) string {
	var names []string
	for _, r := range must(f.EntryManifest(f.ctx, f.entry(id), 0)).GetRenditions() {
		names = append(names, strings.TrimSuffix(r.GetName()+"/"+r.GetSubKey(), "/")+[]string{"?", "", "=", "-"}[r.GetState()])
	}
	return strings.Join(names, " ")
}

func (f *fixture) entries(req *archivev1.ListEntriesRequest) (ids []string) {
	req.AccountId, req.Archive = f.account, box
	for info, err := range f.Entries(f.ctx, req) {
		f.NoError(err)
		ids = append(ids, info.GetAddress().GetEntryId())
	}
	return ids
}

func (f *fixture) stats() *archivev1.GetArchiveStatsResponse {
	return must(f.Archives.GetArchiveStats(f.ctx, &archivev1.GetArchiveStatsRequest{AccountId: f.account, Archive: box}))
}

func (f *fixture) postEntry(id, content string, parameters ...string) *http.Request {
	return must(http.NewRequestWithContext(f.ctx, http.MethodPost, fmt.Sprintf("http://%s/v1/archive:upload?account_id=%s&archive=%s&entry_id=%s&%s",
		f.config.HTTP.Addr(), f.account, box, id, strings.Join(parameters, "&")), strings.NewReader(content)))
}

func TestThreeDoorsAndCarriedRenditions(t *testing.T) {
	both(t, func(f *fixture) {
		f.fails(second(f.Archives.PutEntry(f.ctx, f.setting("e", "original", "x"))), codes.NotFound, repov2.Reason_NOT_FOUND, "no archive")
		f.createArchive(nil)
		f.createArchive(nil)
		large := append([]byte("%PDF-1.7\n"), noise(3*mib)...)
		up := must(f.UploadRendition(f.ctx, &archivev1.UploadRenditionHeader{
			Write:     &archivev1.EntryWrite{Address: f.entry("e"), Fields: &archivev1.EntryFields{Title: new("Tides"), Metadata: map[string]string{"k": "v"}}},
			Rendition: &archivev1.RenditionWrite{Filename: "tides.dat"}, SizeBytes: new(int64(len(large))),
		}, bytes.NewReader(large)))
		f.Equal([]any{int64(1), digest(large), archivev1.Format_FORMAT_PDF}, []any{up.GetVersion(), up.GetSha256(), up.GetManifest().GetEntry().GetClassification().GetFormat()})
		f.Equal(int64(2), f.putEntry(f.setting("e", "page/1", "one", "page/2", "two", "blank", "")).GetVersion())

		response := f.send(f.postEntry("e", "# Tides"), "Authorization", "Bearer "+token, "X-Rendition", "markdown", "X-Module", "converter")
		posted := &archivev1.UploadRenditionResponse{}
		f.NoError(proto.Unmarshal([]byte(f.body(response, http.StatusOK)), posted))
		f.Equal([]any{int64(3), posted.GetOperationId(), "false"}, []any{posted.GetVersion(), response.Header.Get("X-Operation-Id"), response.Header.Get("X-Replayed")})
		f.Equal("true", f.send(f.postEntry("e", "# Tides", "rendition=markdown&module=converter"), "Authorization", "Bearer "+token).Header.Get("X-Replayed"))
		f.Contains(f.body(f.send(f.postEntry("e", "x", "title=T"), "Authorization", "Bearer "+token), http.StatusBadRequest), "PutEntry")
		f.Contains(f.body(f.send(f.postEntry("e", "x", "expected_sha256="+digest(nil)), "Authorization", "Bearer "+token), http.StatusUnprocessableEntity), "UPLOAD_MISMATCH")
		f.Contains(f.body(f.send(f.postEntry("e", "x", "expected_version=1"), "Authorization", "Bearer "+token), http.StatusConflict), "current revision is 3")

		f.Equal("blank markdown original page/1 page/2", f.renditions("e"))
		f.Equal(1, f.count(`objects WHERE account_id = $1 AND size > 1000000`, f.account), "the original is carried")
		f.True(string(large) == must(f.rendition("e", "original", 0)))
		f.fails(second(f.rendition("e", "page", 0)), codes.InvalidArgument, repov2.Reason_MALFORMED_REQUEST, "page/1, page/2")
		f.fails(second(f.rendition("e", "markdown", 2)), codes.NotFound, repov2.Reason_NOT_FOUND, "it has blank, original")
		got := must(f.Archives.GetEntry(f.ctx, &archivev1.GetEntryRequest{Address: f.entry("e"), Renditions: []*archivev1.RenditionKey{keyOf("markdown")}}))
		f.Equal([]any{"# Tides", "converter", "Tides", map[string]string{"k": "v"}}, []any{string(got.GetRenditions()[0].GetData()),
			got.GetRenditions()[0].GetRendition().GetWritten().GetOwner().GetStep().GetModuleId(), f.info("e").GetFields().GetTitle(), f.info("e").GetFields().GetMetadata()})

		stream, ranged := must(f.Archives.ReadRendition(f.ctx, &archivev1.ReadRenditionRequest{Address: f.entry("e"), Offset: mib - 5, Length: new(int64(200_000))})), []byte{}
		f.False(must(stream.Recv()).GetHeader().GetWhole())
		for frame, err := stream.Recv(); err != io.EOF; frame, err = stream.Recv() { //nolint:errorlint // gRPC returns it as it is
			f.NoError(err)
			f.LessOrEqual(len(frame.GetData()), 64<<10)
			ranged = append(ranged, frame.GetData()...)
		}
		f.True(bytes.Equal(large[mib-5:][:200_000], ranged))

		marks := f.setting("e", "page/1", "", "summary", "")
		marks.Renditions[0].State, marks.Renditions[0].DeletedReason = archivev1.RenditionState_RENDITION_STATE_DELETED, "redacted"
		marks.Renditions[1].State = archivev1.RenditionState_RENDITION_STATE_EMPTY
		gone := f.putEntry(marks).GetManifest().GetRenditions()[4]
		f.Equal([]any{"redacted", int64(3), digest([]byte("one"))}, []any{gone.GetDeletedReason(), gone.GetSizeBytes(), gone.GetSha256()})
		f.Equal("blank markdown original page/2 page/1- summary=", f.renditions("e"))
		f.Equal([]string{"two", "one"}, []string{must(f.rendition("e", "page", 0)), must(f.rendition("e", "page/1", 3))})
		f.noStrayObjects()
	})
}

func TestBadEntriesAreRefusedByName(t *testing.T) {
	f := shared(t)
	f.createArchive(nil)
	for words, adjust := range map[string]func(*archivev1.PutEntryRequest){
		"no slash":          func(r *archivev1.PutEntryRequest) { r.Renditions[0].Rendition.Key.Name = "a/b" },
		"'..'":              func(r *archivev1.PutEntryRequest) { r.Renditions[0].Rendition.Key = keyOf("a/..") },
		"takes none":        func(r *archivev1.PutEntryRequest) { r.Renditions[0].Rendition.Key.SubKey = "x" },
		"twice":             func(r *archivev1.PutEntryRequest) { r.Renditions = append(r.Renditions, &archivev1.RenditionContent{}) },
		"sets no rendition": func(r *archivev1.PutEntryRequest) { r.Renditions = nil },
		"cannot be declared tar": func(r *archivev1.PutEntryRequest) {
			r.Write.Declared = &archivev1.FormatFact{Format: archivev1.Format_FORMAT_TAR}
		},
		"checksum":       func(r *archivev1.PutEntryRequest) { r.Renditions[0].Rendition.ExpectedSha256 = digest(nil) },
		"parser_results": func(r *archivev1.PutEntryRequest) { r.Renditions[0].Rendition.Key.Name = "parsed" },
		"are the store's": func(r *archivev1.PutEntryRequest) {
			r.Write.Fields = &archivev1.EntryFields{Metadata: map[string]string{"archive.classification_state": "VERIFIED"}}
		},
	} {
		req := f.setting("a.zip", "original", "x")
		adjust(req)
		f.fails(second(f.Archives.PutEntry(f.ctx, req)), codes.InvalidArgument, repov2.Reason_MALFORMED_REQUEST, words)
	}
	direct := f.request(&repov2.Document{DocId: "e"}, 0)
	direct.Target = &repov2.SaveDocumentRequest_Address{Address: document.Entry(f.account, box, "e")}
	f.fails(f.try(direct), codes.InvalidArgument, repov2.Reason_MALFORMED_REQUEST, "reserved for the archive")
	f.fails(second(f.Archives.CreateArchive(f.ctx, &archivev1.CreateArchiveRequest{Archive: &archivev1.Archive{AccountId: f.account, Name: box, AutoBridge: true}})),
		codes.AlreadyExists, repov2.Reason_ARCHIVE_EXISTS)

	mixed := must(f.Archives.PutEntries(f.ctx, &archivev1.PutEntriesRequest{Entries: []*archivev1.PutEntryRequest{
		f.setting("a", "original", "1"), {}, f.setting("a", "more", "2"), f.setting("b", "original", ""),
	}})).GetResults()
	f.Equal([]any{int64(1), repov2.Reason_MALFORMED_REQUEST, int64(2)}, []any{mixed[0].GetPut().GetVersion(), mixed[1].GetError().GetReason(), mixed[2].GetPut().GetVersion()})
	f.Equal([]any{"", archivev1.ClassificationState_CLASSIFICATION_STATE_UNCLASSIFIED}, []any{must(f.rendition("b", "original", 0)), f.info("b").GetClassification().GetState()})
}

func TestWritesOfOtherRenditionsDoNotCollide(t *testing.T) {
	both(t, func(f *fixture) {
		f.createArchive(nil)
		var writers errgroup.Group
		for i := range 10 {
			writers.Go(func() error {
				header := &archivev1.UploadRenditionHeader{Write: &archivev1.EntryWrite{Address: f.entry("e")}, Rendition: &archivev1.RenditionWrite{Key: keyOf(fmt.Sprint("r/", i))}}
				return second(f.UploadRendition(f.ctx, header, bytes.NewReader(noise(100_000+i))))
			})
		}
		f.NoError(writers.Wait())
		f.Equal(int64(10), f.info("e").GetVersion())
		for i := range 10 {
			f.True(string(noise(100_000+i)) == must(f.rendition("e", fmt.Sprint("r/", i), 0)))
		}
		f.noStrayObjects()
	})
}

func TestParsedIsTheTypedPart(t *testing.T) {
	f := shared(t)
	f.createArchive(nil)
	f.register(acmeSchema())
	typed := func(fields string) *archivev1.PutEntryRequest {
		req := f.setting("e", "parsed", string(f.doc("d", `{"structured_data": {`+invoice+fields+`}}`).GetStructuredData().GetValue()))
		req.Write.Module, req.Renditions[0].Rendition.SchemaSubject = "pdf", "acme.v1.Invoice"
		return req
	}
	f.fails(second(f.Archives.PutEntry(f.ctx, typed(`, "total": 1, "paid": 2`))), codes.FailedPrecondition, repov2.Reason_VALIDATION_FAILED, `parser_results["pdf"]`)
	f.putEntry(typed(`, "total": 2`))
	stored, part := must(f.rendition("e", "parsed", 0)), &repov2.Document{}
	f.NoError(proto.Unmarshal([]byte(stored), part))
	f.same(must(f.Get(f.ctx, &repov2.GetDocumentRequest{Address: document.Entry(f.account, box, "e"), Parts: []*repov2.PartSelector{parsed}})).GetDocument(), part)
	f.True(must(f.UploadRendition(f.ctx, &archivev1.UploadRenditionHeader{
		Write: &archivev1.EntryWrite{Address: f.entry("e")}, Rendition: &archivev1.RenditionWrite{Key: keyOf("parsed")},
	}, strings.NewReader(stored))).GetDeduplicated())

	stream := must(f.Archives.UploadRendition(f.ctx))
	f.NoError(stream.Send(&archivev1.UploadRenditionRequest{Frame: &archivev1.UploadRenditionRequest_Header{Header: &archivev1.UploadRenditionHeader{
		Write: &archivev1.EntryWrite{Address: f.entry("e")}, Rendition: &archivev1.RenditionWrite{Key: keyOf("parsed"), ExpectedSha256: digest([]byte(stored))},
	}}}))
	f.NoError(stream.Send(&archivev1.UploadRenditionRequest{Frame: &archivev1.UploadRenditionRequest_Data{Data: []byte(stored)}}))
	f.NoError(stream.Send(&archivev1.UploadRenditionRequest{Frame: &archivev1.UploadRenditionRequest_Sha256{Sha256: digest(nil)}}))
	f.fails(second(stream.CloseAndRecv()), codes.InvalidArgument, repov2.Reason_MALFORMED_REQUEST, "sha256")
}

func TestVersioningStatsAndListing(t *testing.T) {
	f := shared(t)
	f.createArchive(nil)
	f.putFile("a", "12345")
	f.putEntry(f.setting("a", "note", "123"))
	f.putFile("a", "1234567")
	f.putFile("B", "\x00\x01")
	f.putFile("c", "gone")
	must(f.DeleteEntry(f.ctx, &archivev1.DeleteEntryRequest{Address: f.entry("c")}))
	figures := func() string {
		s := f.stats()
		return fmt.Sprint(s.GetEntries(), s.GetVersions(), s.GetCurrentBytes(), s.GetRetainedBytes(), s.GetRenditions()[1].GetObjects(), s.GetRenditions()[1].GetBytes(),
			s.GetClassifications()[0].GetEntries(), s.GetClassifications()[2].GetEntries())
	}
	versions := func() (numbers []int64) {
		for version, err := range f.Versions(f.ctx, f.entry("a")) {
			f.NoError(err)
			numbers = append(numbers, version.GetEntry().GetVersion())
		}
		return numbers
	}
	f.Equal([]any{"2 4 12 17 3 14 1 1", []int64{3, 2, 1}, "12345"}, []any{figures(), versions(), must(f.rendition("a", "original", 1))})
	f.Equal([]string{"B", "a"}, f.entries(&archivev1.ListEntriesRequest{PageSize: 1}))
	f.Equal([]string{"B", "a", "c"}, f.entries(&archivev1.ListEntriesRequest{IncludeDeleted: true}))
	f.Equal([]string{"B"}, f.entries(&archivev1.ListEntriesRequest{ClassificationState: archivev1.ClassificationState_CLASSIFICATION_STATE_UNCLASSIFIED}))
	page := &archivev1.ListEntriesRequest{AccountId: f.account, Archive: box, PageSize: 1}
	page.PageToken = must(f.Archives.ListEntries(f.ctx, page)).GetNextPageToken()
	f.Equal(int64(2), must(f.Archives.ListEntries(f.ctx, page)).GetTotalCount())

	must(f.Archives.UpdateArchive(f.ctx, &archivev1.UpdateArchiveRequest{AccountId: f.account, Archive: box, Versioning: archivev1.Versioning_VERSIONING_NONE}))
	f.Equal([]any{"2 2 12 12 2 9 1 1", []int64{3}}, []any{figures(), versions()})
	f.fails(second(f.rendition("a", "original", 1)), codes.FailedPrecondition, repov2.Reason_VERSION_NOT_SERVED, "VERSIONING_NONE")
	f.Equal("12345", f.docket("get", "a", "--archive", box, "--revision", "1").ok())
}

func TestAnArchivesRulesGovernItsEntries(t *testing.T) {
	f := tenants(t, staff, nil)
	f.createArchive(nil)
	writer, reader := f.as("writer"), f.as("reader")
	f.Nil(writer.putFile("e", "one").GetManifest(), "a grant lets it add, and no rule lets it read")
	writer.denied(second(writer.PutEntry(f.ctx, f.setting("e", "original", "two"))), "access rules")
	rule := func(given rules) {
		must(f.Archives.UpdateArchive(f.ctx, &archivev1.UpdateArchiveRequest{
			AccountId: f.account, Archive: box, Access: &archivev1.AccessRules{Rules: f.ruled("d", given).GetOwnership().GetAccessRules()},
		}))
	}
	reach := func() (ways int) {
		_, byEntry := reader.rendition("e", "original", 1)
		for _, err := range []error{byEntry, second(reader.Manifest(f.ctx, document.Entry(f.account, box, "e"), 0))} {
			ways += map[bool]int{true: 1}[err == nil]
		}
		return ways + len(must(reader.Documents.ListDocuments(f.ctx, &repov2.ListDocumentsRequest{AccountId: f.account, Filter: &repov2.DocumentFilter{DocId: new("e")}})).GetDocuments()) +
			len(must(reader.Archives.ListArchives(f.ctx, &archivev1.ListArchivesRequest{AccountId: f.account})).GetArchives())
	}
	f.Zero(reach())
	rule(usualRules)
	f.Equal(4, reach())
	writer.putFile("e", "two")
	f.NotEmpty(must(f.EntryManifest(f.ctx, f.entry("e"), 0)).GetAccession().GetWriterGrantId())

	// A job that its caller has been shut out of meanwhile saves nothing.
	results := f.block(f.db, "job_results")
	started := must(writer.BridgeEntry(f.ctx, &archivev1.BridgeEntryRequest{Address: f.entry("e"), NoWait: true}))
	results.reached()
	rule(rules{"public": mayRead, "readers": mayNot})
	results.lift()
	f.Equal(repov2.Reason_WRITE_DENIED, f.ended(must(writer.Job(f.ctx, f.account, started.GetOperationId()))).GetError().GetReason())
	f.Equal("original", f.renditions("e"))
	f.Zero(reach())
}

func TestBoundedArchiveProfile(t *testing.T) {
	s := newSite(t)
	r := s.ready(s.launch(s.environ, append(serve, "--profile", "archive")...))
	r.createAccount()
	docket := func(args ...string) *command {
		return r.command([]string{"DOCKET_ADDR=" + r.grpc, "DOCKET_TOKEN=" + token, "DOCKET_ACCOUNT=" + r.account}, args...)
	}
	docket("archive", "create", box).ok()
	docket("archive", "put", box, r.tree(map[string]string{"small": "text", "large": string(noise(2 * mib))})).ok()
	r.True(string(noise(2*mib)) == docket("archive", "get", box, "large").ok())
	r.Contains(docket("archive", "classify", box, "small").ok(), "IDENTIFIED text")
	r.Contains(docket("archive", "bridge", box, "small").failed(), "bounded archive profile")
	r.Contains(docket("ls").failed(), "Unimplemented")
	r.Zero(r.count(`placements WHERE stack IS NOT NULL`))
}

func TestMutationsAreRecorded(t *testing.T) {
	f := shared(t)
	f.createArchive(nil)
	f.putFile("e", "A")
	prune := &archivev1.PruneVersionsRequest{Address: f.entry("e"), OperationId: "prune"}
	f.fails(second(f.Mutations.PruneVersions(f.ctx, prune)), codes.FailedPrecondition, repov2.Reason_RETENTION_FORBIDS, "PruneVersions")
	mutation := must(f.Mutations.GetArchiveMutation(f.ctx, &archivev1.GetArchiveMutationRequest{AccountId: f.account, OperationId: "prune"}))
	f.Equal(int32(codes.FailedPrecondition), mutation.GetOutcome().GetRejected().GetCode())
}

package e2e

import (
	"archive/zip"
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/client"
	"github.com/docket/docket/internal/document"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// These tests stand on each side of each default limit. TestNestingLimit does so for nesting.

// elsewhere stands for a listener of another process.
type elsewhere struct {
	net.Listener
	address net.Addr
}

func (e elsewhere) Addr() net.Addr { return e.address }

func listenerAt(address string) net.Listener {
	return elsewhere{address: must(net.ResolveTCPAddr("tcp", address))}
}

// onDev returns an account in the real program, where the race detector does not slow the largest requests.
func onDev(t *testing.T) *fixture {
	t.Parallel()
	f := bareFixture(t)
	f.account, f.config.Token = "a"+rand.Text(), dev.Env["DOCKET_TOKEN"]
	f.config.GRPC, f.config.HTTP = listenerAt(dev.Env["DOCKET_ADDR"]), listenerAt(strings.TrimPrefix(dev.Env["DOCKET_HTTP_URL"], "http://"))
	f.Client = must(client.New(client.Config{Address: dev.Env["DOCKET_ADDR"], Token: f.config.Token, Tries: 1}))
	t.Cleanup(func() { _ = f.Close() })
	must(f.Accounts.CreateAccount(f.ctx, &repov2.CreateAccountRequest{AccountId: f.account}))
	return f
}

func (f *fixture) overLimit(err error, words ...string) {
	f.t.Helper()
	f.False(f.fails(err, codes.InvalidArgument, repov2.Reason_LIMIT_EXCEEDED, words...).GetRecorded())
}

// offer states an upload's length, and returns the answer that comes before any of its body.
func (f *fixture) offer(id string, size int) *http.Response {
	conn := f.rawUpload(id, f.config.Token, size, "Expect: 100-continue\r\n")
	defer conn.CloseWrite() //nolint:errcheck // the test's end closes it too
	return must(http.ReadResponse(bufio.NewReader(conn), nil))
}

func TestLimitsOfIdentifiers(t *testing.T) {
	f := shared(t)
	// Each has letters of two bytes, so that bytes cannot pass for characters.
	longest := map[string]string{
		"account_id": f.account + strings.Repeat("é", 80) + strings.Repeat("a", 40-len(f.account)), "graph_id": strings.Repeat("é", 127) + "g",
		"graph_address_id": strings.Repeat("é", 127) + "n", "doc_id": strings.Repeat("é", 512), "operation_id": strings.Repeat("é", 200),
	}
	must(f.Accounts.CreateAccount(f.ctx, &repov2.CreateAccountRequest{AccountId: longest["account_id"]}))
	_, err := f.Accounts.CreateAccount(f.ctx, &repov2.CreateAccountRequest{AccountId: longest["account_id"] + "x"})
	f.fails(err, codes.InvalidArgument, repov2.Reason_MALFORMED_REQUEST, "account_id", "200 bytes")

	ids := func(longer string) url.Values {
		values := url.Values{}
		for name, value := range longest {
			values.Set(name, value+map[bool]string{true: "x"}[name == longer])
		}
		return values
	}
	save := func(v url.Values) *repov2.SaveDocumentRequest {
		req := f.request(withFiles(&repov2.Document{DocId: v.Get("doc_id")}, &repov2.Blob{BlobId: "original", Data: []byte("by gRPC")}), 0)
		req.OperationId, req.Target = v.Get("operation_id"), &repov2.SaveDocumentRequest_Address{Address: &repov2.NodeAddress{
			AccountId: v.Get("account_id"), GraphId: v.Get("graph_id"), GraphAddressId: v.Get("graph_address_id"), DocId: v.Get("doc_id"),
		}}
		return req
	}
	send := func(req *http.Request, v url.Values) *http.Response {
		req.URL.RawQuery = v.Encode()
		return f.send(req)
	}
	for name, limit := range map[string]string{"account_id": "200 bytes", "graph_id": "255 bytes", "graph_address_id": "255 bytes", "doc_id": "1024 bytes", "operation_id": "200 characters"} {
		f.fails(f.try(save(ids(name))), codes.InvalidArgument, repov2.Reason_MALFORMED_REQUEST, name, limit)
		f.Regexp(name+".*"+limit, f.body(send(f.post("", nil), ids(name)), http.StatusBadRequest))
	}

	inside := ids("")
	f.save(save(inside))
	f.NotEmpty(must(f.Outcome(f.ctx, inside.Get("account_id"), inside.Get("operation_id"))).GetWorkflowId())
	inside.Set("operation_id", strings.Repeat("è", 200))
	inside.Set("expected_revision", "1")
	f.body(send(f.post("", []byte("by HTTP")), inside), http.StatusOK)
	inside.Del("operation_id")
	inside.Del("expected_revision")
	f.Equal("by HTTP", f.body(send(f.fetch(""), inside), http.StatusOK))
	first := must(f.Get(f.ctx, &repov2.GetDocumentRequest{Address: save(inside).GetAddress(), Revision: 1, IncludeBlobData: true}))
	f.Equal("by gRPC", string(first.GetDocument().GetBlobBag().GetBlobs()[0].GetData()))

	atIntake := url.Values{"account_id": {longest["account_id"]}, "datasource_id": {longest["graph_address_id"]}, "doc_id": {longest["doc_id"]}}
	f.body(send(f.post("", []byte("at intake")), atIntake), http.StatusOK)
	f.Equal("at intake", f.body(send(f.fetch(""), atIntake), http.StatusOK))
	atIntake.Set("datasource_id", longest["graph_address_id"]+"x")
	f.Regexp("datasource_id.*255 bytes", f.body(send(f.post("", nil), atIntake), http.StatusBadRequest))
}

// chunks returns a save of some CHUNKS parts, each padded with a field that no index reads.
func (f *fixture) chunks(expected int64, padding int, ids ...string) *repov2.SaveDocumentRequest {
	doc, parts := f.titled("d", ""), []*repov2.PartSelector{}
	for _, id := range ids {
		result := &repov2.SemanticResult{ResultId: id}
		result.ProtoReflect().SetUnknown(field(999, make([]byte, padding)))
		doc.SearchMetadata.SemanticResults = append(doc.SearchMetadata.SemanticResults, result)
		parts = append(parts, &repov2.PartSelector{Part: document.Chunks, ResultId: id})
	}
	return f.request(doc, expected, parts...)
}

func (f *fixture) streamed() *repov2.Document {
	return must(f.Read(f.ctx, &repov2.ReadDocumentRequest{Address: f.at("d")})).GetDocument()
}

func TestLimitsOfAMessageAndARevision(t *testing.T) {
	f := onDev(t)
	const message, revision = 64 * mib, 128 * mib
	stored := func() (size int) {
		for _, part := range f.manifest(f.at("d"), 0).GetParts() {
			size += int(part.GetSizeBytes())
		}
		return size
	}
	fills := 60*mib + message - proto.Size(f.chunks(0, 60*mib, "a"))
	err := f.try(f.chunks(0, fills+1, "a"))
	f.Equal(codes.ResourceExhausted, status.Code(err))
	f.ErrorContains(err, fmt.Sprint(message, " (DOCKET_MAX_MESSAGE_BYTES)"))
	f.save(f.chunks(0, fills, "a"))

	overhead := stored() - fills
	f.save(f.chunks(1, 60*mib, "b"))
	left := revision - stored() - overhead
	f.overLimit(f.try(f.chunks(2, left+1, "c")), "DOCKET_MAX_REVISION_BYTES", fmt.Sprint(revision), fmt.Sprint(revision+1))
	f.save(f.chunks(2, left, "c"))
	f.Equal(revision, stored())
	var read []int
	for _, result := range f.streamed().GetSearchMetadata().GetSemanticResults() {
		padding, _ := protowire.ConsumeBytes(result.ProtoReflect().GetUnknown()[protowire.SizeTag(999):])
		read = append(read, len(padding))
	}
	f.Equal([]int{fills, 60 * mib, left}, read)
}

func numbered(count int) (ids []string) {
	for n := range count {
		ids = append(ids, fmt.Sprintf("%05d", n))
	}
	return ids
}

func TestLimitOfParts(t *testing.T) {
	f := onDev(t)
	f.overLimit(f.try(f.chunks(0, 0, numbered(10_001)...)), "DOCKET_MAX_PARTS", "10000")
	most := f.chunks(0, 0, numbered(10_000)...)
	f.save(most)
	f.same(most.GetDocument().GetSearchMetadata(), f.streamed().GetSearchMetadata())
	f.overLimit(f.try(f.chunks(1, 0, "one more")), "DOCKET_MAX_PARTS", "10000")
}

func TestLimitOfRawFiles(t *testing.T) {
	f := onDev(t)
	var files []*repov2.Blob
	for _, id := range numbered(10_001) {
		files = append(files, &repov2.Blob{BlobId: id, Data: []byte(id)})
	}
	f.overLimit(f.try(f.request(withFiles(f.doc("d", `{}`), files...), 0)), "DOCKET_MAX_BLOBS", "10000")
	f.save(f.request(withFiles(f.doc("d", `{}`), files[:10_000]...), 0))
	read := must(f.Get(f.ctx, &repov2.GetDocumentRequest{Address: f.at("d"), IncludeBlobData: true})).GetDocument().GetBlobBag().GetBlobs()
	f.True(slices.EqualFunc(files[:10_000], read, func(a, b *repov2.Blob) bool { return bytes.Equal(a.GetData(), b.GetData()) }))
	f.Equal("09999", f.body(f.send(f.fetch("d", "blob_id=09999")), http.StatusOK))
	f.Contains(f.body(f.send(f.post("d", nil, "expected_revision=1", "blob_id=more")), http.StatusRequestEntityTooLarge), "DOCKET_MAX_BLOBS")
}

func TestLimitOfARawFile(t *testing.T) {
	f := onDev(t)
	const tib = 1 << 40
	f.overLimit(f.open(f.ctx, f.header("d", 0, &repov2.Blob{SizeBytes: proto.Int64(tib + 1)})).err, "DOCKET_MAX_BLOB_BYTES", fmt.Sprint(tib))
	f.Contains(f.body(f.offer("d", tib+1), http.StatusRequestEntityTooLarge), "DOCKET_MAX_BLOB_BYTES")
	ctx, abandon := context.WithCancel(f.ctx)
	f.NotNil(f.open(ctx, f.header("d", 0, &repov2.Blob{SizeBytes: proto.Int64(tib)})).first.GetAccepted())
	abandon()
	f.Equal(http.StatusContinue, f.offer("e", tib).StatusCode)

	// TestPostgresDriveRefusesWhatIsTooLarge has both sides of this one by gRPC.
	f.createDrive(&repov2.CreateDriveRequest{Name: "rows", Stack: "postgres", DriveType: repov2.DriveType_DRIVE_TYPE_INTAKE})
	f.Contains(f.body(f.offer("f", 64*mib+1), http.StatusRequestEntityTooLarge), fmt.Sprint(64*mib))
	largest := make([]byte, 64*mib)
	copy(largest[len(largest)-3:], "end")
	f.body(f.send(f.post("f", largest)), http.StatusOK)
	f.Equal("end", f.body(f.send(f.fetch("f"), "Range", "bytes=-3"), http.StatusPartialContent))
}

func TestLimitsOfAPage(t *testing.T) {
	f := onDev(t)
	items := f.creates("", 100)
	for _, item := range items {
		item.(*repov2.SaveDocumentRequest).Document.SearchMetadata = &repov2.SearchMetadata{Metadata: map[string]string{"k": strings.Repeat("x", 40<<10)}}
	}
	list := func(text string) *repov2.ListDocumentsResponse {
		return must(f.Documents.ListDocuments(f.ctx, f.listing(text)))
	}
	f.Equal(slices.Repeat([]string{"1"}, 100), f.bulk(items...))
	size, first := 0, list(`page_size: 1000`)
	for _, row := range first.GetDocuments() {
		size += proto.Size(row)
	}
	next := list(fmt.Sprintf(`page_size: 1000 page_token: %q`, first.GetNextPageToken())).GetDocuments()
	f.Len(next, 100-len(first.GetDocuments()))
	f.LessOrEqual(size, 3*mib)
	f.Greater(size+proto.Size(next[0]), 3*mib)

	f.account += "-narrow"
	must(f.Accounts.CreateAccount(f.ctx, &repov2.CreateAccountRequest{AccountId: f.account}))
	f.Equal(slices.Repeat([]string{"1"}, 1001), f.bulk(f.creates("", 1001)...))
	f.Len(f.pages(f.listing(`page_size: 1000`)), 1001)
	f.fails(second(f.Documents.ListDocuments(f.ctx, f.listing(`page_size: 1001`))), codes.InvalidArgument, repov2.Reason_MALFORMED_REQUEST, "page_size", "1000")
}

func TestLimitOfCELCost(t *testing.T) {
	f := onDev(t)
	f.register(f.compile(`message Invoice { repeated int64 n = 1 [(buf.validate.field).cel_expression = "this.all(a, a in this)"]; }`))
	// Each turn pays for two calls and for the whole list: 3161 of them are 9,998,243 steps, and 3162 are 10,004,568.
	ones := func(count int) *repov2.SaveDocumentRequest {
		return f.request(f.packed("d", invoiceURL, field(1, bytes.Repeat([]byte{1}, count))), 0)
	}
	f.overLimit(f.try(ones(3162)), "DOCKET_MAX_CEL_COST", "10000000 steps")
	f.save(ones(3161))
	f.same(ones(3161).GetDocument(), f.get("d", 0))
}

// The zips only state their sizes. One that is let through is found to be shorter than that.
func TestLimitOfInflation(t *testing.T) {
	f := onDev(t)
	f.createArchive(nil)
	for stated, reason := range map[uint64]string{16 << 30: "unexpected EOF", 16<<30 + 1: "more than 16 GiB (DOCKET_BRIDGE_MAX_INFLATED_BYTES)"} {
		var file bytes.Buffer
		out, id := zip.NewWriter(&file), fmt.Sprint(stated, ".zip")
		must(out.CreateRaw(&zip.FileHeader{Name: "zeros", UncompressedSize64: stated}))
		f.NoError(out.Close())
		f.putFile(id, file.String())
		f.Contains(f.bridge(id).GetResults()[0].GetReason(), reason)
	}
}

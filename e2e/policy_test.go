package e2e

import (
	"bufio"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/cmd/docket/host"
	"github.com/docket/docket/internal/platform/textfile"
	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

const pdfStart, pngStart = "%PDF-1.7\n", "\x89PNG\r\n\x1a\n"

func (f *fixture) tryPolicy(yaml string) error {
	policy := &repov2.IngestPolicy{}
	f.NoError(textfile.Decode("policy", []byte(yaml), policy))
	_, err := f.Accounts.SetIngestPolicy(f.ctx, &repov2.SetIngestPolicyRequest{AccountId: f.account, Policy: policy})
	return err
}

func (f *fixture) setPolicy(yaml string) {
	f.t.Helper()
	f.NoError(f.tryPolicy(yaml))
}

func TestPolicyJudgesFilesByTheirBytes(t *testing.T) {
	both(t, func(f *fixture) {
		file := func(id, stated, start string, size int) *repov2.SaveDocumentRequest {
			data := start + strings.Repeat("x", size-len(start))
			return f.request(withFiles(f.doc(id, `{}`), &repov2.Blob{BlobId: "original", MimeType: stated, Data: []byte(data)}), 0)
		}
		earlier := file("earlier", "text/html", "<html>", 100)
		f.save(earlier)
		f.setPolicy(`{allowed_media_types: [Application/PDF, "image/*", text/markdown], max_bytes: {application/pdf: 2Mi, "*/*": 100}}`)
		f.True(f.save(earlier).GetReplayed())
		f.save(f.request(withFiles(f.titled("earlier", "carries its file"), &repov2.Blob{BlobId: "original"}), 1))

		f.save(file("a", "application/pdf; version=1.7", pdfStart, 2*mib))
		f.save(file("b", "", pngStart, 100))
		f.save(file("c", "application/octet-stream", pdfStart, 1000))
		f.save(file("e", "text/markdown", "<p>", 100))
		f.rejects(file("d", "application/pdf", "MZ", 100), repov2.Reason_POLICY_REFUSED, "policy.media_type")
		f.rejects(file("d", "application/pdf", "plain", 70_000), repov2.Reason_POLICY_REFUSED, "policy.media_type")
		f.rejects(file("d", "text/markdown", "PK\x03\x04", 100), repov2.Reason_POLICY_REFUSED, "policy.media_type")
		f.rejects(file("d", "image/x-made-up", "\x00\x01", 100), repov2.Reason_POLICY_REFUSED, "policy.media_type")
		f.rejects(file("d", "application/pdf", pngStart, 101), repov2.Reason_POLICY_REFUSED, "policy.max_bytes")

		for _, req := range []*repov2.SaveDocumentRequest{file("d", "text/html", pdfStart, 100), file("d", "image/png", pngStart, 101), file("d", "", pdfStart, 2*mib+1)} {
			f.False(f.fails(f.try(req), codes.FailedPrecondition, repov2.Reason_POLICY_REFUSED).GetRecorded())
			f.Empty(f.outcome(req.GetOperationId()).GetWorkflowId())
		}
		f.holds(6)
		f.noStrayObjects()
	})
}

func TestPolicyRefusesAnUploadAsSoonAsItCan(t *testing.T) {
	f := shared(t)
	f.setPolicy(`{allowed_media_types: [application/pdf, image/png], max_bytes: {application/pdf: 1Mi, image/png: 1000}}`)
	for size, stated := range map[int]string{1001: "Content-Type: image/png\r\n", mib + 1: ""} {
		asking := f.rawUpload("d", token, size, stated+"Expect: 100-continue\r\n")
		f.Contains(f.body(must(http.ReadResponse(bufio.NewReader(asking), nil)), http.StatusUnprocessableEntity), "policy.max_bytes")
	}
	// This sender never ends its stream.
	_, err := f.open(f.ctx, f.header("d", 0, &repov2.Blob{})).data(noise(2 * mib)).Recv()
	f.False(f.fails(err, codes.FailedPrecondition, repov2.Reason_POLICY_REFUSED, "1048576").GetRecorded())
	_, err = f.open(f.ctx, f.header("d", 0, &repov2.Blob{})).data(noise(mib)).finish()
	f.True(f.fails(err, codes.FailedPrecondition, repov2.Reason_POLICY_REFUSED, "application/octet-stream").GetRecorded())
	must(f.open(f.ctx, f.header("d", 0, &repov2.Blob{})).data(append([]byte(pdfStart), noise(mib/2)...)).finish())
	f.noStrayObjects()
}

func TestExpiryByDocumentType(t *testing.T) {
	f := shared(t)
	dir := f.tree(map[string]string{"d": "x", "empty": "\n", "typo.yaml": "expiry: {a: REQUIRED}", "policy.yaml": "\uFEFFexpiry:\r\n" +
		"  extract: EXPIRY_RULE_REQUIRED\r\n  note: EXPIRY_RULE_OPTIONAL\r\n  '*': EXPIRY_RULE_FORBIDDEN\r\nmax_bytes: {'*/*': 1Ki}"})
	f.Equal("{}\n", f.docket("policy", "show").ok())
	f.Contains(f.docket("policy", "set", filepath.Join(dir, "empty")).failed(), "policy clear")
	f.Contains(f.docket("policy", "set", filepath.Join(dir, "typo.yaml")).failed(), "EXPIRY_RULE_REQUIRED")
	f.docket("policy", "set", filepath.Join(dir, "policy.yaml")).ok()
	shown, again := f.docket("policy", "show").ok(), f.docket("policy", "set", "-")
	again.Stdin = strings.NewReader(shown)
	f.Contains(again.ok(), "policy 2")
	f.Equal(shown, f.docket("policy", "show").ok())

	path := filepath.Join(dir, "d")
	f.Contains(f.docket("put", path, "--type", "extract").failed(), "must have an expiry date")
	f.Contains(f.docket("put", path, "--expires", "2030-01-01").failed(), "may not have")
	f.docket("put", path, "--type", "extract", "--expires", "2001-01-01", "--title", "T", "--meta", "a=1", "--meta", "b=2").ok()
	f.Equal("x", f.docket("get", "d").ok(), "a date that has passed deletes nothing")
	f.Contains(f.docket("ls", "--expires-before", "2001-01-02").ok(), "extract")
	f.Empty(f.docket("ls", "--expires-after", "2001-01-02").ok())

	f.Contains(f.docket("set", "d").failed(), "name a field")
	f.Contains(f.docket("set", "d", "--type", "contract").failed(), "may not have")
	f.Contains(f.docket("set", "d", "--type", "contract", "--expires", "", "--unset-meta", "a", "--meta", "c=3").ok(), "revision 2")
	f.same(&repov2.SearchMetadata{Title: "T", DocumentType: "contract", Metadata: map[string]string{"b": "2", "c": "3"}}, f.get("d", 0).GetSearchMetadata())
	f.Contains(f.docket("set", "d", "--title", "U", "--expect", "1").failed(), "REVISION_CONFLICT")
	f.Equal("x", f.docket("get", "d").ok())
	f.docket("policy", "clear").ok()
	f.docket("set", "d", "--expires", "2030-01-01").ok()
}

func TestPolicyRulesSeeTheWholeDocument(t *testing.T) {
	both(t, func(f *fixture) {
		for expression, words := range map[string]string{"this.nope": "nope", "1 +": "Syntax", "this.search_metadata.creation_date": "bool or a string"} {
			f.fails(f.tryPolicy(fmt.Sprintf(`rules: [{id: r, expression: %q}]`, expression)), codes.InvalidArgument, repov2.Reason_MALFORMED_REQUEST, words)
		}
		f.fails(f.tryPolicy(`allowed_media_types: [pdf]`), codes.InvalidArgument, repov2.Reason_MALFORMED_REQUEST, "application/pdf")
		f.register(acmeSchema())
		f.setPolicy(`
rules:
  - id: agree
    message: the parser found another total
    expression: this.parser_results.all(p, this.parser_results[p].result.total == this.structured_data.total)
  - id: receipt
    expression: >
      typeName(this.structured_data) != 'acme.v1.Invoice' || this.structured_data.total < 100 ||
      (has(this.blob_bag) && this.blob_bag.blobs.exists(b, b.size_bytes > 0)) ? '' : 'no receipt for ' + this.doc_id
  - id: dated
    expression: "!has(this.search_metadata.creation_date) || this.search_metadata.creation_date < now"
  - id: results
    expression: this.search_metadata.semantic_results.map(r, r.text).unique()`)
		total := func(n int) string { return fmt.Sprintf(`{%s, "total": %d}`, invoice, n) }
		parse := func(id string, n int) *repov2.SaveDocumentRequest {
			return f.request(f.doc(id, `{"parser_results": {"p": {"result": `+total(n)+`}}}`), 1, parsed)
		}
		large := f.doc("d", `{"structured_data": `+total(100)+`}`)
		f.fails(f.try(f.request(large, 0)), codes.FailedPrecondition, repov2.Reason_POLICY_REFUSED, "no receipt for d [receipt]")
		f.save(f.request(withFiles(large, &repov2.Blob{BlobId: "x", Data: []byte("x")}), 0))
		f.rejects(parse("d", 99), repov2.Reason_POLICY_REFUSED, "agree")
		f.save(parse("d", 100))

		f.save(f.request(f.doc("e", `{"search_metadata": {"creation_date": "2001-01-01T00:00:00Z", "semantic_results": [{"result_id": "a"}]}}`), 0))
		f.fails(f.try(parse("e", 1)), codes.FailedPrecondition, repov2.Reason_POLICY_REFUSED, "cannot be evaluated")
		f.rejects(f.request(f.doc("e", `{"search_metadata": {"creation_date": "9001-01-01T00:00:00Z"}}`), 1), repov2.Reason_POLICY_REFUSED, "dated")
		f.rejects(f.request(f.doc("e", `{"search_metadata": {"semantic_results": [{"result_id": "b"}]}}`), 1), repov2.Reason_POLICY_REFUSED, "results")
		must(f.Delete(f.ctx, &repov2.DeleteDocumentRequest{Address: f.at("d")}))
	})
}

func TestCELHasACostLimit(t *testing.T) {
	t.Parallel()
	f := own(t, func(c *host.Config) { c.MaxCELCost = 10_000 })
	f.register(f.compile(`message Invoice { repeated int64 n = 1 [(buf.validate.field).cel_expression = "this.all(a, this.all(b, a == b))"]; repeated int64 m = 2; }`))
	f.setPolicy(`rules: [{id: r, expression: "this.structured_data.m.all(a, a in this.structured_data.m)"}]`)
	for _, name := range []string{"n", "m"} {
		ones := func(count int) *repov2.SaveDocumentRequest {
			return f.request(f.doc(name, fmt.Sprintf(`{"structured_data": {%s, %q: [1%s]}}`, invoice, name, strings.Repeat(",1", count))), 0)
		}
		f.False(f.fails(f.try(ones(50_000)), codes.InvalidArgument, repov2.Reason_LIMIT_EXCEEDED, "10000 steps", "DOCKET_MAX_CEL_COST").GetRecorded())
		f.save(ones(20))
	}
}

func TestPolicyJudgesAStoredFileThatGetsANewType(t *testing.T) {
	both(t, func(f *fixture) {
		content := []byte(pdfStart + strings.Repeat("x", 200))
		describe := func(mediaType string, data []byte, expected int64) *repov2.SaveDocumentRequest {
			return f.request(withFiles(f.doc("d", `{}`), &repov2.Blob{BlobId: "original", MimeType: mediaType, Data: data}), expected)
		}
		f.setPolicy(`{allowed_media_types: [application/pdf, image/png], max_bytes: {image/png: 100}}`)
		f.save(describe("application/pdf", content, 0))
		for _, data := range [][]byte{nil, content} {
			f.fails(f.try(describe("text/html", data, 1)), codes.FailedPrecondition, repov2.Reason_POLICY_REFUSED, "text/html")
			f.fails(f.try(describe("image/png", data, 1)), codes.FailedPrecondition, repov2.Reason_POLICY_REFUSED, "policy.max_bytes")
		}
		f.holds(1)
		f.save(describe("Application/PDF; version=1.7", nil, 1))
	})
}

func TestRejectedUploadWithoutAnIDIsJudgedAgain(t *testing.T) {
	f := shared(t)
	f.createArchive(nil)
	upload := func(expectedStatus int) string {
		return f.body(f.send(f.postEntry("e", "text"), "Authorization", "Bearer "+token), expectedStatus)
	}
	f.setPolicy(`allowed_media_types: [application/pdf]`)
	for range 3 {
		f.Contains(upload(http.StatusUnprocessableEntity), "POLICY_REFUSED")
	}
	f.setPolicy(`{}`)
	upload(http.StatusOK)
	retry := &archivev1.UploadRenditionResponse{}
	f.NoError(proto.Unmarshal([]byte(upload(http.StatusOK)), retry))
	f.True(retry.GetReplayed())
	f.Equal(int64(1), f.info("e").GetVersion())
}

package e2e

import (
	"fmt"
	"net/http"
	"path/filepath"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/docket/docket/cmd/docket/host"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

const (
	looseInvoice  = `message Invoice { string customer = 1; int64 total = 2; }`
	strictInvoice = `message Invoice { string customer = 1; int64 total = 2 [(buf.validate.field).int64.gt = 1000]; }`
	bankInvoice   = `message Invoice { string iban = 1; string reference = 2; }`
)

// newInvoice returns a document that the reader and the writer of staff can open.
func (f *fixture) newInvoice(id string, total int) *repov2.Document {
	doc := f.doc(id, fmt.Sprintf(`{"structured_data": {%s, "customer": "Globex", "total": %d}}`, invoice, total))
	doc.Ownership = f.ruled(id, usualRules).GetOwnership()
	return doc
}

func TestRemovingAReaderAlwaysCommits(t *testing.T) {
	f := tenants(t, staff, func(c *host.Config) { c.AllowOpaque = true })
	f.register(f.compile(looseInvoice))
	f.register(f.compile(memos))
	f.save(f.request(f.newInvoice("stricter schema", 5), 0))
	f.save(f.request(withFiles(f.ruled("stricter policy", usualRules), &repov2.Blob{BlobId: "original", Data: []byte("x")}), 0))
	f.file("target", []byte("x"))
	linking := f.memo("purged target", 0, `"see": [`+f.to("target", 0)+`]`)
	linking.Document.Ownership = f.ruled("purged target", usualRules).GetOwnership()
	f.save(linking)
	opaque := f.ruled("opaque", usualRules)
	opaque.StructuredData = &anypb.Any{TypeUrl: unknownURL, Value: []byte("\xff")}
	f.save(opaquely(f.request(opaque, 0), "structured_data"))
	f.save(f.request(f.ruled("deleted", usualRules), 0))
	f.remove("deleted")

	f.register(f.compile(strictInvoice))
	f.register(f.compile(`message Unknown {}`))
	f.purge(f.at("target"))
	f.setPolicy(`{allowed_media_types: [application/pdf], expiry: {"*": EXPIRY_RULE_REQUIRED}, rules: [{id: never, expression: "false"}]}`)
	f.NoError(f.restart(func(c *host.Config) { c.AllowOpaque = false }))
	reader := f.as("reader")

	for _, id := range []string{"stricter schema", "stricter policy", "purged target", "opaque", "deleted"} {
		before := f.manifest(f.at(id), 1)
		f.True(reader.sees(id, 1), id)
		f.Contains(f.docket("access", id, "--read", "others").failed(), map[bool]string{true: "OPAQUE", false: "POLICY_REFUSED"}[id == "opaque"])
		f.docket("access", id, "--remove", "readers").ok()
		f.False(reader.sees(id, 1), id)
		f.docket("access", id, "--deny", "writers").ok()
		if id != "deleted" {
			f.same(before.GetValidation(), f.manifest(f.at(id), 0).GetValidation())
		}
	}
	f.Equal([]string{"see 0 UNAVAILABLE"}, f.links("purged target", 0))

	// Taking access away excuses no other change.
	smuggled := f.ruled("stricter policy", nil)
	smuggled.SearchMetadata.Title = "another"
	f.fails(f.try(f.request(smuggled, 3, core)), codes.FailedPrecondition, repov2.Reason_POLICY_REFUSED)
}

func TestUnchangedValueKeepsItsSchemaThroughEveryCoreWrite(t *testing.T) {
	both(t, func(f *fixture) {
		original := f.register(f.compile(looseInvoice)).GetDescriptorSha256()
		doc := f.newInvoice("inv", 5)
		f.save(f.request(doc, 0))
		f.register(f.compile(strictInvoice))

		directory := f.tree(map[string]string{
			"bank.proto": `syntax = "proto3"; package acme.v1; ` + bankInvoice, "inv": "scan",
		})
		refusal := f.docket("schema", "push", filepath.Join(directory, "bank.proto")).failed()
		for _, word := range []string{"SCHEMA_INCOMPATIBLE", "acme.v1.Invoice.customer", "acme.v1.Invoice.total", "--allow-breaking"} {
			f.Contains(refusal, word)
		}
		requireUnchanged := func() {
			f.Contains(f.docket("show", "inv", "--json").ok(), `"customer":"Globex","total":"5"`)
			manifest := f.manifest(f.at("inv"), 0)
			f.Equal(typedValid, manifest.GetAccession().GetValidationStatus())
			f.Equal(original, manifest.GetParts()[0].GetSchemas()[0].GetDescriptorSha256())
		}
		f.docket("set", "inv", "--title", "under a stricter rule").ok()
		requireUnchanged()

		f.docket("schema", "push", filepath.Join(directory, "bank.proto"), "--allow-breaking").ok()
		f.docket("set", "inv", "--title", "x").ok()
		requireUnchanged()
		f.docket("access", "inv", "--read", "auditors").ok()
		requireUnchanged()
		f.docket("put", filepath.Join(directory, "inv"), "--title", "scanned").ok()
		requireUnchanged()
		f.body(f.send(f.post("inv", []byte("rescan"), "expected_revision=5", "title=posted")), http.StatusOK)
		requireUnchanged()
		f.save(f.request(doc, 6, core))
		requireUnchanged()

		f.save(f.request(f.doc("inv", `{"structured_data": {`+invoice+`, "iban": "DE02"}}`), 7))
		f.Contains(f.docket("show", "inv", "--json").ok(), `"iban":"DE02"`)
	})
}

func TestChangedValueMeetsTheNewestSchema(t *testing.T) {
	both(t, func(f *fixture) {
		f.register(f.compile(looseInvoice))
		f.save(f.request(f.newInvoice("inv", 5), 0))
		f.register(f.compile(strictInvoice))
		f.rejects(f.request(f.newInvoice("inv", 6), 1), repov2.Reason_VALIDATION_FAILED, "int64.gt")
		f.rejects(f.request(f.newInvoice("copy", 5), 0), repov2.Reason_VALIDATION_FAILED, "int64.gt")
		revalidation := f.request(f.newInvoice("inv", 5), 1)
		revalidation.Revalidate = true
		f.rejects(revalidation, repov2.Reason_VALIDATION_FAILED, "int64.gt")
	})
}

func TestUnchangedValueIsNeverDecodedWithABreakingSchema(t *testing.T) {
	both(t, func(f *fixture) {
		f.register(f.compile(looseInvoice))
		doc := f.doc("d", `{"parser_results": {"first": {"result": {`+invoice+`, "customer": "Globex"}}}}`)
		f.save(f.request(doc, 0))
		f.registerBreaking(f.compile(bankInvoice))
		added := f.doc("d", `{"parser_results": {"second": {"result": {`+invoice+`, "iban": "DE02"}}}}`)
		proto.Merge(added, doc)
		f.rejects(f.request(added, 1, parsed), repov2.Reason_VALIDATION_FAILED, "any.schema_changed")
	})
}

func TestEditKeepsALinkWhoseTargetIsGone(t *testing.T) {
	both(t, func(f *fixture) {
		f.register(f.compile(memos))
		f.file("target", []byte("x"))
		link := f.to("target", 0)
		f.save(f.memo("m", 0, `"see": [`+link+`]`))
		f.purge(f.at("target"))
		f.docket("set", "m", "--title", "edited").ok()
		f.save(f.memo("m", 2, `"text": "edited", "see": [`+link+`]`))
		f.rejects(f.memo("m", 3, `"see": [`+link+`, `+f.to("missing", 0)+`]`), repov2.Reason_LINK_TARGET_NOT_FOUND, "link.target")
	})
}

func TestUnchangedLinkCannotMoveUnderAMap(t *testing.T) {
	f := shared(t)
	f.register(f.compile(memos))
	f.file("target", []byte("x"))
	packed := `"packed": {` + memoType + `, "see": [` + f.to("target", 0) + `]}`
	f.save(f.memo("m", 0, packed))
	f.rejects(f.memo("m", 1, `"by_name": {"k": {`+packed+`}}`), repov2.Reason_VALIDATION_FAILED, "link.map_value")
}

func TestPartNeverMixesOpaqueAndValidatedValuesOfOneType(t *testing.T) {
	t.Parallel()
	f := own(t, func(c *host.Config) { c.AllowOpaque = true })
	const outerURL = "example.com/acme.v1.Outer"
	validInner := must(proto.Marshal(&anypb.Any{TypeUrl: unknownURL, Value: field(1, []byte("valid"))}))
	doc := f.doc("d", `{}`)
	doc.ParserResults = map[string]*repov2.ParserResult{
		"invalid": {Result: &anypb.Any{TypeUrl: unknownURL}},
		"outer":   {Result: &anypb.Any{TypeUrl: outerURL, Value: field(1, validInner)}},
	}
	req := opaquely(f.request(doc, 0), `parser_results["invalid"].result`, `parser_results["outer"].result`)
	req.OpaqueAttestations[1].TypeUrl = outerURL
	f.save(req)

	f.register(f.compile(`import "google/protobuf/any.proto"; message Outer { google.protobuf.Any inner = 1; }
		message Unknown { string text = 1 [(buf.validate.field).required = true]; }`))
	doc.ParserResults["added"] = &repov2.ParserResult{Result: &anypb.Any{TypeUrl: outerURL}}
	f.rejects(opaquely(f.request(doc, 1, parsed)), repov2.Reason_VALIDATION_FAILED, "any.schema_changed")
}

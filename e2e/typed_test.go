package e2e

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/docket/docket/internal/document/descriptors"
	"github.com/docket/docket/internal/validation/protosrc"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

const (
	invoiceURL = "type.googleapis.com/acme.v1.Invoice"
	invoice    = `"@type": "` + invoiceURL + `"`
)

// linking begins a source that has links or tags, whose long names compile then spells out.
const linking = `import "ai/protomolt/proto/repo/v2/links.proto"; import "ai/protomolt/proto/types/v1/concept_ref.proto";
	import "ai/protomolt/proto/validate/v1/validate.proto"; import "google/protobuf/any.proto"; `

var longNames = strings.NewReplacer("DocumentLink", "ai.protomolt.proto.repo.v2.DocumentLink", "(link)", "(ai.protomolt.proto.repo.v2.link)",
	"ConceptRef", "ai.protomolt.proto.types.v1.ConceptRef", "(tag)", "(ai.protomolt.proto.validate.v1.field).concept_schemes")

func (f *fixture) compile(source string) []byte {
	source = longNames.Replace(source)
	path := filepath.Join(f.t.TempDir(), "more.proto")
	f.NoError(os.WriteFile(path, []byte(`syntax = "proto3"; package acme.v1; import "buf/validate/validate.proto"; `+source), 0o600))
	return must(proto.Marshal(must(protosrc.Compile(f.ctx, path))))
}

func (f *fixture) packed(id, url string, value []byte) *repov2.Document {
	doc := f.doc(id, `{}`)
	doc.StructuredData = &anypb.Any{TypeUrl: url, Value: value}
	return doc
}

func broken(failure *repov2.ItemError) (rules []string) {
	for _, violation := range failure.GetViolations() {
		rules = append(rules, violation.GetFieldPath()+" "+violation.GetRuleId())
	}
	return rules
}

func TestBrokenRuleAtAnyDepthIsARecordedRejection(t *testing.T) {
	both(t, func(f *fixture) {
		f.register(acmeSchema())
		req := f.request(withFiles(f.doc("d", `{
			"structured_data": {`+invoice+`, "total": 1, "paid": 2, "lines": [{"sku": "abc"}, {"sku": "x", "detail": {`+invoice+`, "total": 1,
				"extras": {"k": {"@type": "type.googleapis.com/google.protobuf.Any", "value": {`+invoice+`}}}}}]},
			"parser_results": {"p": {"result": {`+invoice+`}}},
			"search_metadata": {"semantic_results": [{"result_id": "a"}, {"result_id": "b", "data": {`+invoice+`}}]}
		}`), &repov2.Blob{BlobId: "x", Data: noise(100_000)}), 0)
		rejection := f.fails(f.try(req), codes.FailedPrecondition, repov2.Reason_VALIDATION_FAILED)
		f.Equal([]string{
			`parser_results["p"].result.total int64.gt`,
			`search_metadata.semantic_results[1].data.total int64.gt`,
			`structured_data invoice.paid`,
			`structured_data.lines[1].sku string.min_len`,
			`structured_data.lines[1].detail.extras["k"].total int64.gt`,
		}, broken(rejection))
		f.True(rejection.GetRecorded() && !rejection.GetReplayed())
		f.same(rejection, f.outcome(req.GetOperationId()).GetRejected())

		f.registerBreaking(f.compile(`message Invoice {}`))
		rejection.Replayed = true
		f.same(rejection, f.fails(f.try(req), codes.FailedPrecondition, repov2.Reason_VALIDATION_FAILED))
		_, err := f.Manifest(f.ctx, f.at("d"), 0)
		f.fails(err, codes.NotFound, repov2.Reason_NOT_FOUND)
		f.holds(0)
		f.noStrayObjects()
		f.Equal(int64(1), f.save(f.request(f.titled("d", "fixed"), 0)).GetAccession().GetRevision())
	})
}

func TestContentThatCannotBeJudged(t *testing.T) {
	both(t, func(f *fixture) {
		elsewhere := f.fixture(f.t)
		elsewhere.register(acmeSchema())
		for _, url := range []string{invoiceURL, "", "a/\x00", "type.googleapis.com/temporal.api.common.v1.Payload"} {
			f.True(f.fails(f.try(f.request(f.packed("d", url, nil), 0)), codes.FailedPrecondition, repov2.Reason_SCHEMA_MISSING, "structured_data").GetRecorded())
		}
		f.register(acmeSchema())
		f.fails(f.try(f.request(f.packed("d", invoiceURL, []byte{0xff}), 0)), codes.FailedPrecondition, repov2.Reason_INVALID_BYTES, "structured_data")
		f.holds(0)
	})
}

func TestSchemaStaysWithThePartThatItAdmitted(t *testing.T) {
	both(t, func(f *fixture) {
		first := f.register(acmeSchema())
		f.Equal([]string{"acme.v1.Invoice", "acme.v1.Line", "acme.v1.Node"}, first.GetTypeNames())
		f.True(f.register(acmeSchema()).GetUnchanged())
		saved := f.save(f.request(f.doc("d", `{"structured_data": {`+invoice+`, "total": 5}}`), 0))
		f.Equal(repov2.ValidationStatus_VALIDATION_STATUS_TYPED_VALID, saved.GetAccession().GetValidationStatus())

		second := f.registerBreaking(f.compile(`message Invoice { int64 amount = 1 [(buf.validate.field).int64.gt = 100]; }`))
		parse := func(amount int) *repov2.SaveDocumentRequest {
			return f.request(f.doc("d", fmt.Sprintf(`{"parser_results": {"p": {"result": {`+invoice+`, "amount": %d}}}}`, amount)), 1, parsed)
		}
		f.fails(f.try(parse(5)), codes.FailedPrecondition, repov2.Reason_VALIDATION_FAILED, "amount")
		f.save(parse(101))

		manifest := f.manifest(f.at("d"), 0)
		f.Len(manifest.GetValidation().GetSchemas(), 2)
		retained := func(revision int64, sha string) (*repov2.GetSchemaDescriptorResponse, error) {
			return f.Documents.GetSchemaDescriptor(f.ctx, &repov2.GetSchemaDescriptorRequest{Address: f.at("d"), Revision: revision, DescriptorSha256: sha})
		}
		for i, want := range []string{first.GetDescriptorSha256(), second.GetDescriptorSha256()} {
			f.Equal(want, manifest.GetParts()[i].GetSchemas()[0].GetDescriptorSha256())
			set := must(retained(0, want)).GetDescriptorSet()
			f.Equal(want, digest(set))
			must(must(descriptors.Decode(set)).FindFileByPath("buf/validate/validate.proto"))
		}
		_, err := retained(1, second.GetDescriptorSha256())
		f.fails(err, codes.NotFound, repov2.Reason_NOT_FOUND)

		shown := f.docket("show", "d", "--json").ok()
		f.Contains(shown, `"total":"5"`)
		f.Contains(shown, `"amount":"101"`)
	})
}

func TestWellKnownTypesNeedNoRegistration(t *testing.T) {
	f := shared(t)
	f.save(f.request(f.doc("d", `{"structured_data": {"@type": "type.googleapis.com/google.protobuf.Struct", "value": {"a": [1]}}}`), 0))
	sha := f.manifest(f.at("d"), 0).GetValidation().GetSchemas()[0].GetDescriptorSha256()
	f.Equal(sha, digest(must(f.Documents.GetSchemaDescriptor(f.ctx, &repov2.GetSchemaDescriptorRequest{Address: f.at("d"), DescriptorSha256: sha})).GetDescriptorSet()))
}

func TestBadSchemasAreRefused(t *testing.T) {
	f := shared(t)
	only := func(paths ...string) []byte {
		whole, part := &descriptorpb.FileDescriptorSet{}, &descriptorpb.FileDescriptorSet{}
		f.NoError(proto.Unmarshal(acmeSchema(), whole))
		for _, file := range whole.GetFile() {
			if strings.Contains(strings.Join(paths, " "), file.GetName()) {
				part.File = append(part.File, file)
			}
		}
		return must(proto.Marshal(part))
	}
	impostor := must(proto.Marshal(&descriptorpb.FileDescriptorSet{File: []*descriptorpb.FileDescriptorProto{{
		Name: new("mine.proto"), Package: new("google.protobuf"), MessageType: []*descriptorpb.DescriptorProto{{Name: new("Any")}},
	}}}))
	for words, set := range map[string][]byte{
		"not an encoded":                        []byte("syntax = proto3"),
		`lacks the import "acme/v1/line.proto"`: only("acme/v1/invoice.proto"),
		"does not compile":                      f.compile(`message M { string s = 1 [(buf.validate.field).cel = {id: "x", expression: "this.nope("}]; }`),
		"built-in type":                         impostor,
	} {
		_, err := f.Schemas.RegisterSchema(f.ctx, &docketv1.RegisterSchemaRequest{AccountId: f.account, DescriptorSet: set})
		f.fails(err, codes.InvalidArgument, repov2.Reason_MALFORMED_REQUEST, words)
	}
	f.Empty(must(f.Schemas.ListSchemas(f.ctx, &docketv1.ListSchemasRequest{AccountId: f.account})).GetSchemas())
	bare := f.register(only("acme/v1/invoice.proto", "acme/v1/line.proto"))
	f.Equal(bare.GetDescriptorSha256(), f.register(acmeSchema()).GetDescriptorSha256(), "built-in imports may be left out")
}

func field(number protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), value)
}

func TestNestingLimit(t *testing.T) {
	both(t, func(f *fixture) {
		f.register(acmeSchema())
		const nodeURL, anyURL = "type.googleapis.com/acme.v1.Node", "type.googleapis.com/google.protobuf.Any"
		pack := func(url string, value []byte) []byte { return append(field(1, []byte(url)), field(2, value)...) }
		for name, wrap := range map[string]func(url string, inner []byte) (string, []byte){
			"messages":    func(_ string, inner []byte) (string, []byte) { return nodeURL, field(1, inner) },
			"through Any": func(url string, inner []byte) (string, []byte) { return nodeURL, field(2, pack(url, inner)) },
			"Any in Any":  func(url string, inner []byte) (string, []byte) { return anyURL, pack(url, inner) },
		} {
			nested := func(levels int) *repov2.SaveDocumentRequest {
				url, value := nodeURL, []byte(nil)
				for range levels - 1 {
					url, value = wrap(url, value)
				}
				return f.request(f.packed(name, url, value), 0)
			}
			for _, levels := range []int{101, 1000} {
				req := nested(levels)
				f.False(f.fails(f.try(req), codes.InvalidArgument, repov2.Reason_LIMIT_EXCEEDED, "100 deep", "DOCKET_MAX_NESTING").GetRecorded())
				f.NotNil(f.outcome(req.GetOperationId()).GetNotRecorded())
			}
			f.save(nested(100))
		}
		f.noStrayObjects()
	})
}

// raw sends a request as the very bytes given.
type raw []byte

type rawCodec struct{}

func (rawCodec) Name() string                       { return "proto" }
func (rawCodec) Marshal(v any) ([]byte, error)      { return v.(raw), nil }
func (rawCodec) Unmarshal(data []byte, v any) error { return proto.Unmarshal(data, v.(proto.Message)) }

func TestUnknownFieldsAndAnyBytesSurvive(t *testing.T) {
	both(t, func(f *fixture) {
		f.register(acmeSchema())
		// No encoder would write this: fields out of order, a padded varint and an unknown field.
		payload := append(field(3, []byte("p")), append([]byte{0x08, 0x85, 0x00}, field(999, []byte("?"))...)...)
		doc := f.packed("d", invoiceURL, payload)
		doc.ProtoReflect().SetUnknown(field(999, []byte("later")))
		doc.SearchMetadata = &repov2.SearchMetadata{Segmentations: []*repov2.Segmentation{{SegmentationId: "s", OffsetUnit: 1, Source: &repov2.Segmentation_DerivedText{}}}}
		doc.SearchMetadata.Segmentations[0].ProtoReflect().SetUnknown(field(999, []byte("too")))
		request := must(proto.Marshal(f.request(doc, 0)))
		send := func(keys ...string) *repov2.SaveDocumentResponse {
			wire, reply := raw(request), &repov2.SaveDocumentResponse{}
			for _, key := range keys {
				wire = append(wire, field(5, field(2, field(12, append(field(1, []byte(key)), field(2, []byte("v"))...))))...)
			}
			f.NoError(f.stock().Invoke(metadata.AppendToOutgoingContext(f.ctx, "authorization", "Bearer "+token),
				repov2.DocumentService_SaveDocument_FullMethodName, wire, reply, grpc.ForceCodec(rawCodec{})))
			return reply
		}
		f.False(send("a", "b", "c").GetReplayed())
		f.registerBreaking(f.compile(`message Invoice { string total = 1 [(buf.validate.field).string.min_len = 99]; }`))
		f.True(send("c", "a", "b").GetReplayed())
		doc.SearchMetadata.Metadata = map[string]string{"a": "v", "b": "v", "c": "v"}
		f.same(doc, f.get("d", 0))
	})
}

func TestLongRejectionFitsAStockClient(t *testing.T) {
	f := shared(t)
	f.register(acmeSchema())
	lines := strings.TrimSuffix(strings.Repeat(`{"sku": "x"},`, 500), ",")
	req := f.request(f.doc("d", `{"structured_data": {`+invoice+`, "total": 1, "paid": 2, "payer": "`+strings.Repeat("한", 5000)+`", "lines": [`+lines+`]}}`), 0)
	conn := must(grpc.NewClient(f.config.GRPC.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithMaxHeaderListSize(8<<10)))
	defer conn.Close()
	_, err := repov2.NewDocumentServiceClient(conn).SaveDocument(metadata.AppendToOutgoingContext(f.ctx, "authorization", "Bearer "+token), req)
	rejection := f.fails(err, codes.FailedPrecondition, repov2.Reason_VALIDATION_FAILED, "500 more")
	f.True(strings.HasSuffix(rejection.GetViolations()[0].GetMessage(), "한…"), "text is cut between characters")
	f.Len(f.outcome(req.GetOperationId()).GetRejected().GetViolations(), 100)

	manyLines := append([]byte{0x08, 1}, bytes.Repeat(field(4, nil), 50_000)...)
	f.Equal([]string{"structured_data.lines[0].sku string.min_len"},
		broken(f.fails(f.try(f.request(f.packed("d", invoiceURL, manyLines), 0)), codes.FailedPrecondition, repov2.Reason_VALIDATION_FAILED)))
}

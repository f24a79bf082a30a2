package e2e

import (
	"net/http"
	"path/filepath"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/docket/docket/client"
	"github.com/docket/docket/cmd/docket/host"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

const (
	unknownURL     = "example.com/acme.v1.Unknown"
	typedValid     = repov2.ValidationStatus_VALIDATION_STATUS_TYPED_VALID
	opaqueAccepted = repov2.ValidationStatus_VALIDATION_STATUS_OPAQUE_ACCEPTED
)

// opaquely asks for opaque mode, and attests the unknown type at some paths.
func opaquely(req *repov2.SaveDocumentRequest, paths ...string) *repov2.SaveDocumentRequest {
	req.ValidationMode = repov2.ValidationMode_VALIDATION_MODE_OPAQUE_ALLOWED
	for _, path := range paths {
		req.OpaqueAttestations = append(req.OpaqueAttestations, &repov2.OpaqueAttestation{FieldPath: path, TypeUrl: unknownURL})
	}
	return req
}

func TestOpaqueModeTakesTheHostsKey(t *testing.T) {
	both(t, func(f *fixture) {
		req := opaquely(f.request(f.packed("d", unknownURL, []byte("x")), 0), "structured_data")
		f.True(f.fails(f.try(req), codes.PermissionDenied, repov2.Reason_OPAQUE_NOT_ALLOWED, "DOCKET_ALLOW_OPAQUE").GetRecorded())
		f.True(f.fails(f.try(req), codes.PermissionDenied, repov2.Reason_OPAQUE_NOT_ALLOWED).GetReplayed())
		f.holds(0)
	})
}

func TestEachOpaqueValueIsAccountedFor(t *testing.T) {
	f := tenants(t, staff+"  - {principal: step, account_ids: [acme]}", func(c *host.Config) { c.AllowOpaque, c.NoWorker = true, true })
	f.startWorker()
	f.register(acmeSchema())
	holding := func(value string, expected int64) *repov2.SaveDocumentRequest {
		doc := f.ruled("d", rules{"public": mayWrite})
		doc.StructuredData = &anypb.Any{TypeUrl: unknownURL, Value: []byte(value)}
		return f.request(doc, expected)
	}
	basis := func(part int) string {
		return f.manifest(f.at("d"), 0).GetParts()[part].GetOpaqueValues()[0].GetBasis().String()
	}

	unasked := opaquely(holding("\xff", 0), "structured_data")
	unasked.ValidationMode = repov2.ValidationMode_VALIDATION_MODE_TYPED_REQUIRED
	f.rejects(unasked, repov2.Reason_SCHEMA_MISSING, "any.schema")
	f.rejects(opaquely(holding("\xff", 0), "parser_results"), repov2.Reason_OPAQUE_UNOWNED, "any.opaque")
	otherType := opaquely(holding("\xff", 0), "structured_data")
	otherType.OpaqueAttestations[0].TypeUrl = "other.com/acme.v1.Unknown"
	f.rejects(otherType, repov2.Reason_OPAQUE_UNOWNED, "any.opaque")
	f.rejects(opaquely(f.request(f.packed("d", invoiceURL, []byte{0xff}), 0)), repov2.Reason_INVALID_BYTES, "any.bytes")
	f.Equal(typedValid, f.save(opaquely(f.request(f.titled("plain", "T"), 0))).GetAccession().GetValidationStatus())

	f.Equal(opaqueAccepted, f.save(opaquely(holding("\xff", 0), "structured_data")).GetAccession().GetValidationStatus())
	f.Equal("OPAQUE_BASIS_ATTESTED", basis(0))

	retitled := opaquely(holding("\xff", 1))
	retitled.Document.SearchMetadata.Title = "another"
	f.save(retitled)
	f.Equal("OPAQUE_BASIS_CARRIED", basis(0))
	f.rejects(opaquely(holding("\xfe", 2)), repov2.Reason_OPAQUE_UNOWNED, "any.opaque")
	f.rejects(f.request(f.doc("d", `{"parser_results": {"p": {}}}`), 2, parsed), repov2.Reason_SCHEMA_MISSING, "any.schema")

	produced := func() *repov2.SaveDocumentRequest {
		doc := f.doc("d", `{}`)
		nested := append([]byte{0x08, 1}, field(4, append(field(1, []byte("abc")), field(2, field(1, []byte(unknownURL)))...))...)
		doc.ParserResults = map[string]*repov2.ParserResult{"p": {Result: &anypb.Any{TypeUrl: invoiceURL, Value: nested}}}
		req := opaquely(f.request(doc, 2, parsed))
		req.Owner = &repov2.SaveOwner{Owner: &repov2.SaveOwner_Step{Step: &repov2.StepOwner{ModuleId: "parser"}}}
		return req
	}
	f.rejects(produced(), repov2.Reason_OPAQUE_UNOWNED, "any.opaque")
	f.docket("grant", "add", "step", "--graph", "intake:acme", "--module", "parser").ok()
	f.as("step").save(produced())
	f.Equal("OPAQUE_BASIS_PRODUCED", basis(1))
	f.Equal(`parser_results["p"].result.lines[0].detail`, f.manifest(f.at("d"), 0).GetParts()[1].GetOpaqueValues()[0].GetFieldPath())

	// The commands that revise a document keep its opaque values.
	f.docket("set", "d", "--type", "note").ok()
	f.docket("access", "d", "--read", "readers").ok()
	f.docket("put", filepath.Join(f.tree(map[string]string{"d": "x"}), "d")).ok()
	f.body(f.send(f.post("d", []byte("y"), "expected_revision=6")), http.StatusOK)
	f.Regexp(`(?s)OPAQUE_ACCEPTED.*Opaque +structured_data +`+unknownURL+`.*"opaque": "/w=="`, f.docket("show", "d").ok())

	_, err := f.Get(f.ctx, &repov2.GetDocumentRequest{Address: f.at("d")})
	f.fails(err, codes.FailedPrecondition, repov2.Reason_OPAQUE_CONTENT, "CORE")
	refused := &repov2.ReadDocumentRequest{Address: f.at("d"), Parts: []*repov2.PartSelector{parsed}}
	_, err = f.Read(f.ctx, refused)
	f.fails(err, codes.FailedPrecondition, repov2.Reason_OPAQUE_CONTENT, "PARSED")
	var ends []string
	for got, err := range f.ReadMany(f.ctx, []*repov2.ReadDocumentRequest{refused, {Address: f.at("d"), AllowOpaque: true}}) {
		ends = append(ends, client.Failure(err).GetReason().String()+string(got.GetDocument().GetStructuredData().GetValue()))
	}
	f.Equal([]string{"OPAQUE_CONTENT", "REASON_UNSPECIFIED\xff"}, ends)
	f.Len(f.get("d", 0, blobs).GetBlobBag().GetBlobs(), 1)

	// Once its type is registered, the same bytes are admitted anew.
	f.save(opaquely(f.request(f.packed("e", unknownURL, nil), 0), "structured_data"))
	f.register(f.compile(`message Unknown {}`))
	f.Equal(typedValid, f.save(f.request(f.packed("e", unknownURL, nil), 1)).GetAccession().GetValidationStatus())
}

package write_test

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/internal/app/apptest"
	"github.com/docket/docket/internal/document"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

func TestMalformedSavesNameTheField(t *testing.T) {
	f := apptest.New(t)
	type save = repov2.SaveDocumentRequest
	at := func(graph, node, id string) *repov2.SaveDocumentRequest_Address {
		return &repov2.SaveDocumentRequest_Address{Address: &repov2.NodeAddress{AccountId: apptest.Account, GraphId: graph, GraphAddressId: node, DocId: id}}
	}
	write := func(r *save, selector *repov2.PartSelector, action repov2.WriteAction) {
		r.Writes = append(r.Writes, &repov2.PartWrite{Selector: selector, Action: action})
	}
	attach := func(files ...*repov2.Blob) func(*save) {
		return func(r *save) {
			apptest.WithFiles(r.Document, files...)
			write(r, apptest.Blobs, repov2.WriteAction_WRITE_ACTION_PUT)
		}
	}
	x := []byte("x")
	for _, c := range []struct {
		substring string
		mutate    func(*save)
	}{
		{"operation_id", func(r *save) { r.OperationId = "" }},
		{"operation_id", func(r *save) { r.OperationId = strings.Repeat("é", 201) }},
		{"operation_id", func(r *save) { r.OperationId = "a\x00" }},
		{"expected", func(r *save) { r.Expected = nil }},
		{"expected.none", func(r *save) { r.Expected.Expected = &repov2.ExpectedRevision_None{} }},
		{"target", func(r *save) { r.Target = nil }},
		{"document.doc_id", func(r *save) { r.Document.DocId = " " }},
		{"document.doc_id", func(r *save) { r.Document.DocId = strings.Repeat("x", 1025) }},
		{"document.doc_id", func(r *save) { r.Document.DocId = "a\x00b" }},
		{"document.doc_id", func(r *save) { r.Target = at("g", "n", "another") }},
		{"document.search_metadata.title", func(r *save) { r.Document.SearchMetadata.Title = "a\x00b" }},
		{"document.search_metadata.metadata", func(r *save) { r.Document.SearchMetadata.Metadata = map[string]string{"k": "\x00"} }},
		{"document.ownership.account_id", func(r *save) { r.Document.Ownership = nil }},
		{"document.ownership.account_id", func(r *save) { r.Target, r.Document.Ownership.AccountId = at("g", "n", "d"), "another" }},
		{"document.ownership.datasource_id", func(r *save) { r.Document.Ownership.DatasourceId = "another" }},
		{"reserved for the archive", func(r *save) { r.Target = at("archive:"+apptest.Account, "n", "d") }},
		{"intake of another account", func(r *save) { r.Target = at("intake:another", "files", "d") }},
		{"owner.intake.datasource_id", func(r *save) {
			r.Owner = &repov2.SaveOwner{Owner: &repov2.SaveOwner_Intake{Intake: &repov2.IntakeOwner{DatasourceId: "another"}}}
		}},
		{"writes[1].selector: CORE is named twice", func(r *save) { write(r, apptest.Core, repov2.WriteAction_WRITE_ACTION_EMPTY) }},
		{"sources[0].selector: CORE is named twice", func(r *save) {
			r.Sources = []*repov2.PartSource{{Selector: apptest.Core, Address: apptest.NewAddress("d"), Revision: 1}}
		}},
		{"sources[0].address", func(r *save) {
			r.Sources = []*repov2.PartSource{{Selector: apptest.Parsed, Address: apptest.NewAddress("another"), Revision: 1}}
		}},
		{"writes[1].selector: CHUNKS names no single part", func(r *save) {
			write(r, &repov2.PartSelector{Part: document.Chunks}, repov2.WriteAction_WRITE_ACTION_EMPTY)
		}},
		{"writes[1]: the document has no content for PARSED", func(r *save) { write(r, apptest.Parsed, repov2.WriteAction_WRITE_ACTION_PUT) }},
		{"needs a reason", func(r *save) { write(r, apptest.Parsed, repov2.WriteAction_WRITE_ACTION_DELETED) }},
		{"writes[0].action", func(r *save) { r.Writes[0].Action = 9 }},
		{"at least one part", func(r *save) { r.Writes = nil }},
		{"content for PARSED", func(r *save) { r.Document.ParserResults = map[string]*repov2.ParserResult{"p": {}} }},
		{"content for CORE", func(r *save) { r.Writes[0].Action = repov2.WriteAction_WRITE_ACTION_EMPTY }},
		{"segmentations[1]", func(r *save) {
			r.Document.SearchMetadata.Segmentations = []*repov2.Segmentation{{SegmentationId: "a"}, {SegmentationId: "a"}}
		}},
		{"blobs[0]: it has no data", attach(&repov2.Blob{BlobId: "b"})},
		{"blobs[1].blob_id", attach(&repov2.Blob{BlobId: "b", Data: x}, &repov2.Blob{BlobId: "b", Data: x})},
		{"blobs[0].checksum:", attach(&repov2.Blob{BlobId: "b", Data: x, Checksum: apptest.FormatSHA256(nil)})},
		{"blobs[0].checksum_type", attach(&repov2.Blob{BlobId: "b", Data: x, ChecksumType: repov2.ChecksumType_CHECKSUM_TYPE_MD5})},
		{"blobs[0].size_bytes", attach(&repov2.Blob{BlobId: "b", Data: x, SizeBytes: proto.Int64(0)})},
		{"blobs[0].written", attach(&repov2.Blob{BlobId: "b", Data: x, Written: &repov2.WriteStamp{}})},
		{"blobs[0].schema_subject", attach(&repov2.Blob{BlobId: "b", Data: x, SchemaSubject: strings.Repeat("x", 301)})},
	} {
		req := apptest.NewSave(apptest.NewDocument("d", "T"), 0)
		c.mutate(req)
		f.RequireFailure(f.TrySave(req), repov2.Reason_MALFORMED_REQUEST, c.substring)
	}
	req := apptest.NewSave(apptest.NewDocument("d", "T"), 0)
	req.Drive = "none"
	f.RequireFailure(f.TrySave(req), repov2.Reason_NOT_FOUND, `drive "none"`)
	req.Drive, req.Document.Ownership.AccountId = "", "nobody"
	f.RequireFailure(f.TrySave(req), repov2.Reason_NOT_FOUND, `account "nobody"`)
	for _, table := range []string{"operations", "documents", "objects"} {
		f.Zero(f.CountRows(table+` WHERE account_id = $1`, apptest.Account), table)
	}

	text := apptest.ParseDocument("d", `{"search_metadata": {"body": "a\u0000b"}}`)
	f.Save(apptest.NewSave(text, 0))
	f.EqualProto(text, f.GetDocument("d", 0))
}

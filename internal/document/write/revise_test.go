package write_test

import (
	"fmt"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/internal/app/apptest"
	"github.com/docket/docket/internal/auth"
	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/postgres/pgtest"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// noSegments completes a segmentation that has no segments.
const noSegments = `"derived_text": "", "offset_unit": "OFFSET_UNIT_UTF8_BYTES"`

func newEmptyEmbeddingSet(segmentation, set string) string {
	digest := document.SegmentationDigest(&repov2.Segmentation{SegmentationId: segmentation, OffsetUnit: repov2.OffsetUnit_OFFSET_UNIT_UTF8_BYTES})
	return fmt.Sprintf(`{"segmentation_id": %q, "embedding_set_id": %q, "segmentation_digest": %q, "model": "m", "dimension": 1}`, segmentation, set, digest)
}

var everyPart = `{
	"search_metadata": {
		"title": "Tides", "body": "high low", "metadata": {"a": "1", "b": "2"},
		"semantic_results": [{"result_id": "z", "text": "1"}, {"result_id": "z", "text": "2"}, {"result_id": "pages", "text": "3"}],
		"segmentations": [{"segmentation_id": "pages", ` + noSegments + `}, {"segmentation_id": "lines", ` + noSegments + `}],
		"embedding_sets": [` + newEmptyEmbeddingSet("pages", "m2") + `, ` + newEmptyEmbeddingSet("lines", "m1") + `, ` + newEmptyEmbeddingSet("pages", "m1") + `]
	},
	"parser_results": {"text": {"parser_version": "1"}}
}`

func formatParts(manifest *repov2.Manifest) (names []string) {
	for _, part := range manifest.GetParts() {
		names = append(names, fmt.Sprintf("%s@%d", document.KeyOf(part.GetSelector()), part.GetWritten().GetRevision()))
	}
	return names
}

func selectSegmentation(id string) *repov2.PartSelector {
	return &repov2.PartSelector{Part: document.Chunks, SegmentationId: id}
}

func TestPartsCarryWithTheirStamps(t *testing.T) {
	apptest.RunWithEachWorker(t, func(f *apptest.Fixture) {
		doc := apptest.ParseDocument("d", `{"search_metadata": {"title": "T", "segmentations": [{"segmentation_id": "a", `+noSegments+`}, {"segmentation_id": "b", `+noSegments+`}]}}`)
		first := f.Save(apptest.NewSave(doc, 0)).GetAccession()
		objects := f.CountRows(`objects WHERE account_id = $1`, apptest.Account)

		step := apptest.NewSave(apptest.ParseDocument("d", `{"parser_results": {"p": {}}}`), 1, apptest.Parsed)
		step.Owner = &repov2.SaveOwner{Owner: &repov2.SaveOwner_Step{Step: &repov2.StepOwner{ModuleId: "parser"}}}
		second := f.Save(step).GetAccession()
		f.Equal(int64(1), second.GetPreviousRevision())
		f.Equal(objects+1, f.CountRows(`objects WHERE account_id = $1`, apptest.Account), "carried parts are not copied")

		manifest := f.GetManifest(apptest.NewAddress("d"), 0)
		f.Equal([]string{"CORE@1", "PARSED@2", "CHUNKS/segmentation/a@1", "CHUNKS/segmentation/b@1"}, formatParts(manifest))
		f.EqualProto(&repov2.WriteStamp{Revision: 1, WrittenAt: first.GetCommittedAt(), Owner: first.GetOwner()}, manifest.GetParts()[0].GetWritten())
		f.EqualProto(&repov2.WriteStamp{Revision: 2, WrittenAt: second.GetCommittedAt(), Owner: step.GetOwner()}, manifest.GetParts()[1].GetWritten())
		f.EqualProto(doc, f.GetDocument("d", 1))
		doc.ParserResults = step.GetDocument().GetParserResults()
		f.EqualProto(doc, f.GetDocument("d", 0))
		f.Equal(1, f.CountRows(`revisions WHERE revision = 2 AND changed_parts = '{PARSED}'`))
	})
}

func TestNewOrderOfEntriesIsAChange(t *testing.T) {
	f := apptest.New(t)
	f.Save(apptest.NewSave(apptest.ParseDocument("d", `{"search_metadata": {"segmentations": [{"segmentation_id": "a", `+noSegments+`}, {"segmentation_id": "b", `+noSegments+`}]}}`), 0))
	reordered := apptest.ParseDocument("d", `{"search_metadata": {"segmentations": [{"segmentation_id": "b", `+noSegments+`}, {"segmentation_id": "a", `+noSegments+`}]}}`)
	f.False(f.Save(apptest.NewSave(reordered, 1)).GetUnchanged())
	f.EqualProto(reordered, f.GetDocument("d", 0))
}

func TestEmptyAndDeletedParts(t *testing.T) {
	apptest.RunWithEachWorker(t, func(f *apptest.Fixture) {
		doc := apptest.WithFiles(apptest.ParseDocument("d", `{"parser_results": {"p": {}}}`), &repov2.Blob{BlobId: "x", Data: []byte("x")})
		f.Save(apptest.NewSave(doc, 0))
		before := f.GetManifest(apptest.NewAddress("d"), 1).GetParts()[1]

		req := apptest.NewSave(apptest.ParseDocument("d", `{}`), 1)
		req.Writes = []*repov2.PartWrite{{Selector: apptest.Parsed, Action: repov2.WriteAction_WRITE_ACTION_EMPTY}, {Selector: apptest.Blobs, Action: repov2.WriteAction_WRITE_ACTION_DELETED, Reason: "redacted"}}
		f.Save(req)
		manifest := f.GetManifest(apptest.NewAddress("d"), 0)
		gone, emptied := manifest.GetParts()[1], manifest.GetParts()[2]
		f.Equal(repov2.PartState_PART_STATE_DELETED, gone.GetState())
		f.Equal([]any{"redacted", before.GetSha256(), before.GetSizeBytes()}, []any{gone.GetDeletedReason(), gone.GetSha256(), gone.GetSizeBytes()})
		f.Equal(repov2.PartState_PART_STATE_EMPTY, emptied.GetState())
		f.Empty(manifest.GetBlobs())
		f.EqualProto(apptest.ParseDocument("d", `{}`), f.GetDocument("d", 0))

		req.OperationId, req.Expected = "again", document.Expect(2)
		f.True(f.Save(req).GetUnchanged())
	})
}

func TestUnchangedSaveMakesNoRevision(t *testing.T) {
	apptest.RunWithEachWorker(t, func(f *apptest.Fixture) {
		doc := apptest.WithFiles(apptest.ParseDocument("d", everyPart), &repov2.Blob{BlobId: "x", Data: apptest.NewRandomBytes(100_000)})
		first := f.Save(apptest.NewSave(doc, 0))
		req := apptest.NewSave(doc, 1)
		again := f.Save(req)
		f.True(again.GetUnchanged())
		f.EqualProto(first.GetAccession(), again.GetAccession())
		f.True(f.GetOutcome(req.GetOperationId()).GetCommitted().GetUnchanged())

		f.Save(apptest.NewSave(apptest.NewDocument("d", "moved on"), 1))
		replay := f.Save(req)
		f.True(replay.GetUnchanged() && replay.GetReplayed())
		f.RequireRevisionCount(2)
		f.RequireNoStrayObjects()
	})
}

func TestReplayAndConflicts(t *testing.T) {
	f := apptest.New(t)
	req := apptest.NewSave(apptest.NewDocument("d", "one"), 0)
	f.NotNil(f.GetOutcome(req.GetOperationId()).GetNotRecorded())
	first := f.Save(req)
	f.Save(apptest.NewSave(apptest.NewDocument("d", "two"), 1))

	replay := f.Save(req)
	f.True(replay.GetReplayed())
	f.EqualProto(first.GetAccession(), replay.GetAccession())
	f.EqualProto(first.GetAccession(), f.GetOutcome(req.GetOperationId()).GetCommitted().GetAccession())

	req.Document = apptest.NewDocument("d", "other")
	f.RequireFailure(f.TrySave(req), repov2.Reason_OPERATION_ID_REUSED, "operation_id")

	stale := apptest.NewSave(apptest.NewDocument("d", "three"), 0)
	for _, expected := range []int64{0, 1, 3} {
		stale.Expected = document.Expect(expected)
		f.Equal(int64(2), f.RequireFailure(f.TrySave(stale), repov2.Reason_REVISION_CONFLICT).GetCurrentRevision())
	}
	f.Zero(f.CountRows(`operations WHERE operation_id = $1`, stale.GetOperationId()), "a refusal at the check writes nothing")
	stale.Expected = document.Expect(2)
	f.Equal(int64(3), f.Save(stale).GetAccession().GetRevision(), "the refused id is free at once")

	f.CreateAccount("other")
	elsewhere := apptest.NewSave(apptest.NewDocument("d", "one"), 0)
	elsewhere.Document.Ownership.AccountId = "other"
	elsewhere.OperationId = req.GetOperationId()
	f.False(f.Save(elsewhere).GetReplayed(), "operation ids are per account")
}

func TestSourcedParts(t *testing.T) {
	apptest.RunWithEachWorker(t, func(f *apptest.Fixture) {
		data := apptest.NewRandomBytes(200_000)
		doc := apptest.WithFiles(apptest.ParseDocument("d", everyPart), &repov2.Blob{BlobId: "x", Data: data})
		origin := f.Save(apptest.NewSave(doc, 0)).GetAccession()
		objects := f.CountRows(`objects WHERE account_id = $1`, apptest.Account)

		node := &repov2.NodeAddress{AccountId: apptest.Account, GraphId: "g", GraphAddressId: "n", DocId: "d"}
		source := func(revision int64, parts ...*repov2.PartSelector) *repov2.SaveDocumentRequest {
			req := apptest.NewSave(&repov2.Document{DocId: "d"}, 0)
			req.Target, req.Writes = &repov2.SaveDocumentRequest_Address{Address: node}, nil
			for _, part := range parts {
				req.Sources = append(req.Sources, &repov2.PartSource{Selector: part, Address: apptest.NewAddress("d"), Revision: revision})
			}
			return req
		}
		for _, missing := range []*repov2.SaveDocumentRequest{source(2, apptest.Core), source(1, apptest.Core, selectSegmentation("none"))} {
			f.True(f.RequireFailure(f.TrySave(missing), repov2.Reason_SOURCE_NOT_FOUND, "sources[").GetRecorded())
		}
		f.Equal("n", f.Save(source(1, apptest.Core, apptest.Blobs)).GetAccession().GetOwner().GetStep().GetModuleId())
		f.Equal(objects, f.CountRows(`objects WHERE account_id = $1`, apptest.Account), "sourcing copies nothing")
		f.EqualProto(&repov2.WriteStamp{Revision: 1, WrittenAt: origin.GetCommittedAt(), Owner: origin.GetOwner(), Address: apptest.NewAddress("d")},
			f.GetManifest(node, 0).GetParts()[0].GetWritten())
		f.Equal(apptest.FormatSHA256(data), apptest.FormatSHA256(f.ReadFile(node)))
		f.Equal(3, f.CountRows(`object_references JOIN documents USING (document_id) WHERE account_id = $1 AND graph_id = 'g'`, apptest.Account))

		f.Exec(`UPDATE documents SET purged_through = 1 WHERE account_id = $1 AND graph_id <> 'g'`, apptest.Account)
		node.GraphAddressId = "later"
		f.RequireFailure(f.TrySave(source(1, apptest.Core)), repov2.Reason_SOURCE_PURGED)
	})
}

func TestCarriedBlobs(t *testing.T) {
	apptest.RunWithEachWorker(t, func(f *apptest.Fixture) {
		large := apptest.NewRandomBytes(300_000)
		f.Save(apptest.NewSave(apptest.WithFiles(apptest.ParseDocument("d", `{}`),
			&repov2.Blob{BlobId: "kept", Data: large, Filename: "k.bin", SchemaSubject: "no.such.Type"},
			&repov2.Blob{BlobId: "renamed", Data: []byte("r"), Filename: "old"},
			&repov2.Blob{BlobId: "dropped", Data: []byte("d")}), 0))
		change := func(files ...*repov2.Blob) *repov2.SaveDocumentRequest {
			return apptest.NewSave(apptest.WithFiles(apptest.ParseDocument("d", `{}`), files...), 1, apptest.Blobs)
		}
		f.RequireFailure(f.TrySave(change(&repov2.Blob{BlobId: "never"})), repov2.Reason_MALFORMED_REQUEST, "blobs[0]", `"never"`)
		f.RequireFailure(f.TrySave(change(&repov2.Blob{BlobId: "kept", SizeBytes: proto.Int64(1)})), repov2.Reason_MALFORMED_REQUEST, "size_bytes")
		f.Save(change(&repov2.Blob{BlobId: "nothing", Data: []byte{}}, &repov2.Blob{BlobId: "kept"}, &repov2.Blob{BlobId: "renamed", Filename: "new"}))

		got := apptest.Must(f.Read(&repov2.GetDocumentRequest{Address: apptest.NewAddress("d"), IncludeBlobData: true})).GetDocument().GetBlobBag().GetBlobs()
		var summary []string
		for _, blob := range got {
			f.NotNil(blob.Data)
			f.Equal(apptest.FormatSHA256(blob.GetData()), blob.GetChecksum())
			summary = append(summary, fmt.Sprint(blob.GetBlobId(), " ", blob.GetFilename(), " ", blob.GetSizeBytes(), " ", blob.GetWritten().GetRevision()))
		}
		f.Equal([]string{"nothing  0 2", "kept k.bin 300000 1", "renamed new 1 1"}, summary)
		f.Equal("no.such.Type", got[1].GetSchemaSubject())
		f.Nil(f.GetDocument("d", 0).GetBlobBag().GetBlobs()[1].Data, "bytes come only on request")
		f.Equal(1, f.CountRows(`objects WHERE account_id = $1 AND size = $2`, apptest.Account, len(large)))

		_, err := f.Reader.FindFile(f.Ctx, auth.Operator, &repov2.ReadBlobRequest{Address: apptest.NewAddress("d"), BlobId: "dropped"})
		f.RequireFailure(err, repov2.Reason_NOT_FOUND, `"dropped"`)
		_, err = f.Reader.FindFile(f.Ctx, auth.Operator, &repov2.ReadBlobRequest{Address: apptest.NewAddress("d")})
		f.RequireFailure(err, repov2.Reason_MALFORMED_REQUEST, "blob_id")
	})
}

func TestTombstoneAndRevival(t *testing.T) {
	apptest.RunWithEachWorker(t, func(f *apptest.Fixture) {
		doc := apptest.ParseDocument("d", everyPart)
		f.Save(apptest.NewSave(doc, 0))
		remove := func(operationID, id string, expected int64) (*repov2.DeleteDocumentResponse, error) {
			return f.Submitter.Delete(f.Ctx, auth.Operator, &repov2.DeleteDocumentRequest{OperationId: operationID, Address: apptest.NewAddress(id), ExpectedRevision: expected, Reason: "old"})
		}
		_, err := remove("rm", "d", 2)
		f.RequireFailure(err, repov2.Reason_REVISION_CONFLICT)
		_, err = remove("rm", "never", 1)
		f.RequireFailure(err, repov2.Reason_NOT_FOUND)

		tombstone := apptest.Must(remove("rm", "d", 1)).GetAccession()
		f.Equal([]any{int64(2), true, "old", repov2.ValidationStatus_VALIDATION_STATUS_NOT_APPLICABLE},
			[]any{tombstone.GetRevision(), tombstone.GetTombstone(), tombstone.GetTombstoneReason(), tombstone.GetValidationStatus()})
		f.True(apptest.Must(remove("rm", "d", 1)).GetReplayed())
		f.True(apptest.Must(remove("rm again", "d", 2)).GetUnchanged())

		_, err = f.Read(&repov2.GetDocumentRequest{Address: apptest.NewAddress("d")})
		f.RequireFailure(err, repov2.Reason_DOCUMENT_DELETED, "revision 2")
		_, err = f.Read(&repov2.GetDocumentRequest{Address: apptest.NewAddress("d"), Revision: 3})
		f.RequireFailure(err, repov2.Reason_NOT_FOUND)
		f.EqualProto(tombstone, f.GetManifest(apptest.NewAddress("d"), 0).GetAccession())
		f.EqualProto(doc, f.GetDocument("d", 1))
		f.RequireFailure(f.TrySave(apptest.NewSave(doc, 0)), repov2.Reason_REVISION_CONFLICT)

		revive := apptest.NewSave(apptest.ParseDocument("d", `{}`), 2)
		revive.Writes = nil
		f.False(f.Save(revive).GetUnchanged())
		f.EqualProto(doc, f.GetDocument("d", 3))
		f.RequireRevisionCount(3)
	})
}

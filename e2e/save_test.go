package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/docket/docket/client"
	"github.com/docket/docket/internal/document"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// uncut completes a segmentation that has no segments.
const uncut = `"derived_text": "", "offset_unit": "OFFSET_UNIT_UTF8_BYTES"`

func noVectors(segmentation, set string) string {
	digest := client.SegmentationDigest(&repov2.Segmentation{SegmentationId: segmentation, OffsetUnit: repov2.OffsetUnit_OFFSET_UNIT_UTF8_BYTES})
	return fmt.Sprintf(`{"segmentation_id": %q, "embedding_set_id": %q, "segmentation_digest": %q, "model": "m", "dimension": 1}`, segmentation, set, digest)
}

var everyPart = `{
	"search_metadata": {
		"title": "Tides", "body": "high low", "metadata": {"a": "1", "b": "2"},
		"semantic_results": [{"result_id": "z", "text": "1"}, {"result_id": "z", "text": "2"}, {"result_id": "pages", "text": "3"}],
		"segmentations": [{"segmentation_id": "pages", ` + uncut + `}, {"segmentation_id": "lines", ` + uncut + `}],
		"embedding_sets": [` + noVectors("pages", "m2") + `, ` + noVectors("lines", "m1") + `, ` + noVectors("pages", "m1") + `]
	},
	"parser_results": {"text": {"parser_version": "1"}}
}`

func TestDocumentReadsBackByteForByte(t *testing.T) {
	both(t, func(f *fixture) {
		doc := f.doc("d", everyPart)
		accession := f.save(f.request(doc, 0)).GetAccession()
		f.Equal(int64(1), accession.GetRevision())
		f.Equal("files", accession.GetOwner().GetIntake().GetDatasourceId())
		f.Equal("operator", accession.GetCaller())
		f.same(doc, f.get("d", 0))

		got := must(f.Get(f.ctx, &repov2.GetDocumentRequest{Address: f.at("d"), IncludeManifest: true}))
		f.same(accession, got.GetAccession())
		f.same(f.manifest(f.at("d"), 1), got.GetManifest())
		for i, part := range must(document.Split(doc)) {
			f.Equal(digest(must(part.Encode())), got.GetManifest().GetParts()[i].GetSha256())
		}
		f.holds(1)
	})
}

func TestPartialReads(t *testing.T) {
	f := shared(t)
	doc := f.doc("d", everyPart)
	f.save(f.request(doc, 0))
	fields := doc.GetSearchMetadata()
	only := func(m *repov2.SearchMetadata) *repov2.Document {
		return &repov2.Document{DocId: "d", SearchMetadata: m}
	}

	f.same(&repov2.Document{DocId: "d", ParserResults: doc.GetParserResults()}, f.get("d", 0, parsed))
	f.same(only(&repov2.SearchMetadata{Segmentations: fields.GetSegmentations()[:1]}), f.get("d", 0, segmentation("pages")))
	f.same(only(&repov2.SearchMetadata{SemanticResults: fields.GetSemanticResults(), Segmentations: fields.GetSegmentations()}),
		f.get("d", 0, &repov2.PartSelector{Part: document.Chunks}))
	f.same(only(&repov2.SearchMetadata{EmbeddingSets: fields.GetEmbeddingSets()[1:]}),
		f.get("d", 0, &repov2.PartSelector{Part: document.Embeddings, EmbeddingSetId: "m1"}))
	f.same(&repov2.Document{DocId: "d"}, f.get("d", 0, blobs))
}

func TestLongestIdsSave(t *testing.T) {
	f := shared(t)
	f.account = strings.Repeat("😀", 50)
	must(f.Accounts.CreateAccount(f.ctx, &repov2.CreateAccountRequest{AccountId: f.account}))
	workflows := map[string]bool{}
	for _, last := range []string{"😀", "😁"} {
		id := strings.Repeat("😀", 255) + last
		req := f.request(&repov2.Document{DocId: id}, 0)
		req.OperationId = strings.Repeat("😀", 199) + last
		req.Target = &repov2.SaveDocumentRequest_Address{Address: &repov2.NodeAddress{
			AccountId: f.account, GraphId: strings.Repeat("g", 255), GraphAddressId: strings.Repeat("n", 255), DocId: id,
		}}
		f.save(req)
		workflow := f.outcome(req.GetOperationId()).GetWorkflowId()
		f.NoError(f.temporal.GetWorkflow(f.ctx, workflow, "").Get(f.ctx, nil))
		workflows[workflow] = true
	}
	f.Len(workflows, 2)
}

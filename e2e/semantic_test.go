package e2e

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
	"unicode/utf16"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/client"
	"github.com/docket/docket/internal/document"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

const (
	inBytes  = repov2.OffsetUnit_OFFSET_UNIT_UTF8_BYTES
	inUTF16  = repov2.OffsetUnit_OFFSET_UNIT_UTF16_UNITS
	inPoints = repov2.OffsetUnit_OFFSET_UNIT_CODE_POINTS
	mixed    = "aé한😀 b\x00c"
)

var vectors = &repov2.PartSelector{Part: document.Embeddings, SegmentationId: "s", EmbeddingSetId: "e"}

// cutOf segments a text at pairs of offsets that count characters.
func cutOf(field, text string, unit repov2.OffsetUnit, spans ...int) *repov2.Segmentation {
	s := &repov2.Segmentation{SegmentationId: "s", OffsetUnit: unit, Source: &repov2.Segmentation_SourceField{SourceField: field}}
	if field == "" {
		s.Source = &repov2.Segmentation_DerivedText{DerivedText: text}
	}
	characters := []rune(text)
	offset := func(at int) int64 {
		return int64(map[repov2.OffsetUnit]int{inBytes: len(string(characters[:at])), inUTF16: len(utf16.Encode(characters[:at])), inPoints: at}[unit])
	}
	for i := 0; i < len(spans); i += 2 {
		s.Segments = append(s.Segments, &repov2.Segment{
			SegmentId: strconv.Itoa(i / 2), Start: offset(spans[i]), End: offset(spans[i+1]), Text: string(characters[spans[i]:spans[i+1]]),
		})
	}
	return s
}

func vectorsOf(s *repov2.Segmentation) *repov2.EmbeddingSet {
	set := &repov2.EmbeddingSet{SegmentationId: "s", EmbeddingSetId: "e", SegmentationDigest: client.SegmentationDigest(s), Model: "m", Dimension: 2}
	for _, segment := range s.GetSegments() {
		set.Embeddings = append(set.Embeddings, &repov2.Embedding{SegmentId: segment.GetSegmentId(), Vector: []float32{1, 2}})
	}
	return set
}

// semantic PUTs any body, segmentation and embedding set, each as its own part.
func (f *fixture) semantic(id string, expected int64, body string, s *repov2.Segmentation, set *repov2.EmbeddingSet) *repov2.SaveDocumentRequest {
	doc, parts := f.titled(id, ""), []*repov2.PartSelector{}
	if doc.SearchMetadata.Body = body; body != "" {
		parts = append(parts, core)
	}
	if s != nil {
		doc.SearchMetadata.Segmentations, parts = []*repov2.Segmentation{s}, append(parts, segmentation("s"))
	}
	if set != nil {
		doc.SearchMetadata.EmbeddingSets, parts = []*repov2.EmbeddingSet{set}, append(parts, vectors)
	}
	return f.request(doc, expected, parts...)
}

func (f *fixture) rejects(req *repov2.SaveDocumentRequest, reason repov2.Reason, rule string) {
	f.t.Helper()
	rejection := f.fails(f.try(req), codes.FailedPrecondition, reason)
	f.Equal(rule, rejection.GetViolations()[0].GetRuleId(), rejection.GetMessage())
	f.True(rejection.GetRecorded())
}

func (f *fixture) mismatches(req *repov2.SaveDocumentRequest, rule string) {
	f.t.Helper()
	f.rejects(req, repov2.Reason_SEGMENTATION_MISMATCH, rule)
}

func TestSegmentsFitTheirTextInEachUnit(t *testing.T) {
	f, random := shared(t), rand.New(rand.NewPCG(5, 5))
	for _, unit := range []repov2.OffsetUnit{inBytes, inUTF16, inPoints} {
		var spans []int
		for start := 0; start <= 8; start += random.IntN(3) {
			spans = append(spans, start, start+random.IntN(9-start))
		}
		f.save(f.semantic(unit.String(), 0, mixed, cutOf("search_metadata.body", mixed, unit, spans...), nil))
		for _, other := range []repov2.OffsetUnit{inBytes, inUTF16, inPoints} {
			miscounted := cutOf("", mixed, unit, 5, 6)
			if miscounted.OffsetUnit = other; other != unit {
				f.fails(f.try(f.semantic("d", 0, "", miscounted, nil)), codes.FailedPrecondition, repov2.Reason_SEGMENTATION_MISMATCH, `segmentations["s"].segments[0]`)
			}
		}
	}
	for rule, spoilers := range map[string][]func(*repov2.Segmentation){
		"segment.span": {
			func(s *repov2.Segmentation) { s.Segments[1].End-- }, func(s *repov2.Segmentation) { s.Segments[1].End = math.MaxInt64 },
			func(s *repov2.Segmentation) { s.Segments[1].End = 0 }, func(s *repov2.Segmentation) { s.Segments[1].Start++ },
		},
		"segment.order":            {func(s *repov2.Segmentation) { s.Segments[0].Start = -1 }, func(s *repov2.Segmentation) { s.Segments[1].Start = 0 }},
		"segment.text":             {func(s *repov2.Segmentation) { s.Segments[0].Text = "" }},
		"segment.id":               {func(s *repov2.Segmentation) { s.Segments[1].SegmentId = "0" }, func(s *repov2.Segmentation) { s.Segments[1].SegmentId = "" }},
		"segmentation.offset_unit": {func(s *repov2.Segmentation) { s.OffsetUnit = 0 }},
		"segmentation.source":      {func(s *repov2.Segmentation) { s.Source = nil }},
	} {
		for _, spoil := range spoilers {
			s := cutOf("", mixed, inUTF16, 1, 2, 3, 4)
			spoil(s)
			f.mismatches(f.semantic("d", 0, "", s, nil), rule)
		}
	}
	for _, path := range []string{"search_metadata", "nope", "search_metadata.body[0]", "search_metadata..body", `parser_results["p"].parser_version`, "structured_data.payer"} {
		f.mismatches(f.semantic("d", 0, "text", cutOf(path, "", inBytes), nil), "segmentation.source")
	}
}

func TestEmbeddingsFitTheirSegmentation(t *testing.T) {
	both(t, func(f *fixture) {
		s := cutOf("", mixed, inPoints, 0, 2, 2, 4)
		f.mismatches(f.semantic("d", 0, "", nil, vectorsOf(s)), "embedding_set.segmentation")
		f.save(f.semantic("d", 0, "", s, nil))
		f.Equal(client.SegmentationDigest(s), f.manifest(f.at("d"), 0).GetParts()[0].GetSegmentationDigest())
		for rule, spoil := range map[string]func(*repov2.EmbeddingSet){
			"embedding_set.digest":   func(e *repov2.EmbeddingSet) { e.SegmentationDigest = digest(nil) },
			"embedding_set.model":    func(e *repov2.EmbeddingSet) { e.Model = "" },
			"embedding_set.complete": func(e *repov2.EmbeddingSet) { e.Embeddings = e.GetEmbeddings()[1:] },
			"embedding.segment_id":   func(e *repov2.EmbeddingSet) { e.Embeddings = append(e.Embeddings, e.GetEmbeddings()[0]) },
			"embedding.dimension":    func(e *repov2.EmbeddingSet) { e.Dimension = 3 },
			"embedding.finite":       func(e *repov2.EmbeddingSet) { e.Embeddings[1].Vector[1] = float32(math.Inf(-1)) },
		} {
			set := vectorsOf(s)
			spoil(set)
			f.mismatches(f.semantic("d", 1, "", nil, set), rule)
		}
		f.save(f.semantic("d", 1, "", nil, vectorsOf(s)))

		recut := cutOf("", mixed, inPoints, 0, 1, 2, 4)
		f.mismatches(f.semantic("d", 2, "", recut, nil), "embedding_set.digest")
		removal := f.request(f.doc("d", `{}`), 2)
		removal.Writes = []*repov2.PartWrite{{Selector: segmentation("s"), Action: deleted, Reason: "r"}}
		f.mismatches(removal, "embedding_set.segmentation")
		f.save(f.semantic("d", 2, "", recut, vectorsOf(recut)))
	})
}

func TestTextCannotChangeUnderASegmentation(t *testing.T) {
	both(t, func(f *fixture) {
		s := cutOf("search_metadata.body", mixed, inBytes, 0, 3)
		f.save(f.semantic("d", 0, mixed, s, vectorsOf(s)))
		f.mismatches(f.semantic("d", 1, mixed+"!", nil, nil), "segmentation.source_changed")
		// The same segments fit the longer text, and from then on answer for that one.
		f.save(f.semantic("d", 1, mixed+"!", s, nil))
		f.mismatches(f.semantic("d", 2, mixed, nil, nil), "segmentation.source_changed")

		for body, fits := range map[string]bool{mixed + "!": true, mixed: false} {
			hop := f.semantic("d", 0, body, nil, nil)
			hop.Target = &repov2.SaveDocumentRequest_Address{Address: &repov2.NodeAddress{AccountId: f.account, GraphId: "g", GraphAddressId: strconv.FormatBool(fits), DocId: "d"}}
			if hop.Sources = []*repov2.PartSource{{Selector: segmentation("s"), Address: f.at("d"), Revision: 2}}; fits {
				f.save(hop)
			} else {
				f.mismatches(hop, "segmentation.source_changed")
			}
		}

		f.register(acmeSchema())
		parse := func(sku string, expected int64) *repov2.SaveDocumentRequest {
			return f.request(f.doc("p", `{"parser_results": {"a.\"b": {"result": {`+invoice+`, "total": 1, "lines": [{"sku": "`+sku+`"}]}}}}`), expected, parsed)
		}
		f.save(parse("abc", 0))
		f.save(f.semantic("p", 1, "", cutOf(`parser_results["a.\"b"].result.lines[0].sku`, "abc", inBytes, 1, 3), nil))
		f.mismatches(parse("abd", 2), "segmentation.source_changed")
	})
}

// A part whose bytes are damaged shows whether a save has read it.
func TestCarriedPartIsReadOnlyForACheckThatNeedsIt(t *testing.T) {
	both(t, func(f *fixture) {
		s := cutOf("search_metadata.body", mixed, inBytes, 0, 3)
		f.save(f.semantic("d", 0, mixed, s, vectorsOf(s)))
		for _, part := range f.manifest(f.at("d"), 0).GetParts()[1:] {
			f.exec(`UPDATE placements SET inline = 'damaged' WHERE object_id IN (SELECT object_id FROM objects WHERE account_id = $1 AND encode(sha256, 'hex') = $2)`,
				f.account, part.GetSha256())
		}
		f.setPolicy(`rules: [{id: titled, expression: "this.search_metadata.title != ''"}]`)
		retitled := f.semantic("d", 1, mixed, nil, nil)
		retitled.Document.SearchMetadata.Title = "T"
		f.save(retitled)
		f.save(f.request(f.doc("d", `{"parser_results": {"p": {}}}`), 2, parsed))

		set := proto.CloneOf(vectorsOf(s))
		set.Model = "another"
		f.fails(f.try(f.semantic("d", 3, "", nil, set)), codes.DataLoss, repov2.Reason_DATA_LOSS)
		f.setPolicy(`rules: [{id: cut, expression: "size(this.search_metadata.segmentations) > 0"}]`)
		f.fails(f.try(f.request(f.doc("d", `{"parser_results": {"q": {}}}`), 3, parsed)), codes.DataLoss, repov2.Reason_DATA_LOSS)
	})
}

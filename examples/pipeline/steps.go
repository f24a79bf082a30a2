package main

import (
	"context"
	"hash/crc32"
	"regexp"
	"strconv"
	"strings"

	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/docket/docket/client"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// step makes one part.
type step struct {
	name string
	part *repov2.PartSelector
	make func(context.Context, input) (*repov2.Document, error)
}

var (
	parsed     = &repov2.PartSelector{Part: repov2.DocumentPart_DOCUMENT_PART_PARSED}
	paragraphs = &repov2.PartSelector{Part: repov2.DocumentPart_DOCUMENT_PART_CHUNKS, SegmentationId: "paragraphs"}
	vectors    = &repov2.PartSelector{Part: repov2.DocumentPart_DOCUMENT_PART_EMBEDDINGS, SegmentationId: "paragraphs", EmbeddingSetId: "words"}

	steps = []step{{"parse", parsed, parse}, {"chunk", paragraphs, chunk}, {"embed", vectors, embed}}
)

// input is the revision that a step works on.
type input struct {
	docket *client.Client
	row    *repov2.ListedDocument
}

func (in input) read(ctx context.Context, part *repov2.PartSelector) (*repov2.Document, error) {
	read, err := in.docket.Read(ctx, &repov2.ReadDocumentRequest{Address: in.row.GetAddress(), Revision: in.row.GetRevision(), Parts: []*repov2.PartSelector{part}})
	return read.GetDocument(), err
}

func parse(ctx context.Context, in input) (*repov2.Document, error) {
	var raw strings.Builder
	if _, err := in.docket.Download(ctx, &repov2.ReadBlobRequest{Address: in.row.GetAddress(), Revision: in.row.GetRevision()}, &raw, nil); err != nil {
		return nil, err
	}
	text, err := anypb.New(wrapperspb.String(strings.ReplaceAll(strings.ToValidUTF8(raw.String(), "\uFFFD"), "\r\n", "\n")))
	return &repov2.Document{ParserResults: map[string]*repov2.ParserResult{"text": {Result: text, ParserVersion: "1"}}}, err
}

var paragraph = regexp.MustCompile(`.+(?:\n.+)*`)

func chunk(ctx context.Context, in input) (*repov2.Document, error) {
	doc, err := in.read(ctx, parsed)
	if err != nil {
		return nil, err
	}
	var text wrapperspb.StringValue
	err = doc.GetParserResults()["text"].GetResult().UnmarshalTo(&text)
	cut := &repov2.Segmentation{
		SegmentationId: paragraphs.GetSegmentationId(), OffsetUnit: repov2.OffsetUnit_OFFSET_UNIT_UTF8_BYTES,
		Source: &repov2.Segmentation_SourceField{SourceField: `parser_results["text"].result.value`},
	}
	for i, span := range paragraph.FindAllStringIndex(text.GetValue(), -1) {
		cut.Segments = append(cut.Segments, &repov2.Segment{
			SegmentId: strconv.Itoa(i), Start: int64(span[0]), End: int64(span[1]), Text: text.GetValue()[span[0]:span[1]],
		})
	}
	return &repov2.Document{SearchMetadata: &repov2.SearchMetadata{Segmentations: []*repov2.Segmentation{cut}}}, err
}

// embed counts a segment's words in a few buckets. A real step would call a model here.
func embed(ctx context.Context, in input) (*repov2.Document, error) {
	const dimension = 16
	doc, err := in.read(ctx, paragraphs)
	set := &repov2.EmbeddingSet{
		SegmentationId: vectors.GetSegmentationId(), EmbeddingSetId: vectors.GetEmbeddingSetId(), Model: "hashed-words", Dimension: dimension,
	}
	for _, cut := range doc.GetSearchMetadata().GetSegmentations() {
		set.SegmentationDigest = client.SegmentationDigest(cut)
		for _, segment := range cut.GetSegments() {
			vector := make([]float32, dimension)
			for word := range strings.FieldsSeq(strings.ToLower(segment.GetText())) {
				vector[crc32.ChecksumIEEE([]byte(word))%dimension]++
			}
			set.Embeddings = append(set.Embeddings, &repov2.Embedding{SegmentId: segment.GetSegmentId(), Vector: vector})
		}
	}
	return &repov2.Document{SearchMetadata: &repov2.SearchMetadata{EmbeddingSets: []*repov2.EmbeddingSet{set}}}, err
}

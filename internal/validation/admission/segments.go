package admission

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// cursor is a place in a text, between characters.
type cursor struct {
	rest   string
	offset int64
	unit   repov2.OffsetUnit
}

// seek moves forward to an offset, or else returns what is wrong with that.
func (c *cursor) seek(offset int64) string {
	for c.offset < offset && c.rest != "" {
		character, size := utf8.DecodeRuneInString(c.rest)
		switch c.rest = c.rest[size:]; c.unit {
		case repov2.OffsetUnit_OFFSET_UNIT_UTF8_BYTES:
			c.offset += int64(size)
		case repov2.OffsetUnit_OFFSET_UNIT_UTF16_UNITS:
			c.offset += int64(utf16.RuneLen(character))
		default:
			c.offset++
		}
	}
	switch unit := strings.TrimPrefix(c.unit.String(), "OFFSET_UNIT_"); {
	case c.offset < offset:
		return fmt.Sprintf("%d is past the end of the text, which has %d %s", offset, c.offset, unit)
	case c.offset > offset:
		return fmt.Sprintf("%d is inside a character, counted in %s", offset, unit)
	}
	return ""
}

// checkSegments stops at the first segment that is wrong, so it reads the text once and each segment once.
func checkSegments(s *repov2.Segmentation, text string, refuse mismatch) {
	from, ids := cursor{rest: text, unit: s.GetOffsetUnit()}, make(map[string]bool, len(s.GetSegments()))
	for i, segment := range s.GetSegments() {
		if field, rule, problem := checkSegment(segment, &from, ids); problem != "" {
			refuse(fmt.Sprintf(".segments[%d].%s", i, field), rule, "%s", problem)
			return
		}
		ids[segment.GetSegmentId()] = true
	}
}

func checkSegment(segment *repov2.Segment, from *cursor, ids map[string]bool) (field, rule, problem string) {
	switch id := segment.GetSegmentId(); {
	case id == "" || ids[id]:
		return "segment_id", "segment.id", "each segment needs an id of its own"
	case segment.GetStart() < from.offset:
		return "start", "segment.order", "segments go in the order of their starts, from 0"
	case segment.GetEnd() < segment.GetStart():
		return "end", "segment.span", "it is before the start"
	}
	if problem := from.seek(segment.GetStart()); problem != "" {
		return "start", "segment.span", problem
	}
	to := *from
	if problem := to.seek(segment.GetEnd()); problem != "" {
		return "end", "segment.span", problem
	}
	if spanned := from.rest[:len(from.rest)-len(to.rest)]; spanned != segment.GetText() {
		return "text", "segment.text", fmt.Sprintf("the span holds %.100q", spanned)
	}
	return "", "", ""
}

func checkVectors(set *repov2.EmbeddingSet, segments []*repov2.Segment, refuse mismatch) {
	if set.GetModel() == "" || set.GetDimension() < 1 {
		refuse("", "embedding_set.model", "it needs a model, and a dimension of at least 1")
		return
	}
	expected := make(map[string]bool, len(segments))
	for _, segment := range segments {
		expected[segment.GetSegmentId()] = true
	}
	for i, embedding := range set.GetEmbeddings() {
		switch id, vector := embedding.GetSegmentId(), embedding.GetVector(); {
		case !expected[id]:
			refuse(fmt.Sprintf(".embeddings[%d].segment_id", i), "embedding.segment_id", "%q is no segment's id, or has a vector already", id)
		case len(vector) != int(set.GetDimension()):
			refuse(fmt.Sprintf(".embeddings[%d].vector", i), "embedding.dimension", "it has %d numbers, and the dimension is %d", len(vector), set.GetDimension())
		case slices.ContainsFunc(vector, func(x float32) bool { return math.IsNaN(float64(x)) || math.IsInf(float64(x), 0) }):
			refuse(fmt.Sprintf(".embeddings[%d].vector", i), "embedding.finite", "it holds NaN or an infinity")
		default:
			delete(expected, id)
			continue
		}
		return
	}
	if at := slices.IndexFunc(segments, func(s *repov2.Segment) bool { return expected[s.GetSegmentId()] }); at >= 0 {
		refuse(".embeddings", "embedding_set.complete", "the segment %q has no vector", segments[at].GetSegmentId())
	}
}

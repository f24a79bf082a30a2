package search

import (
	"context"
	"unicode/utf16"

	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/storage/object"
	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

// findSection names the section of an entry's outline that a hit is in, or else the segment of its source that it is in.
func (x *Searcher) findSection(ctx context.Context, h *docketv1.SearchHit, revision *catalog.Revision, refs map[catalog.ID]object.Ref) error {
	for _, file := range revision.Contents.GetFiles() {
		if h.GetSource() != "text" || file.GetEntry().GetBlobId() != "outline" {
			continue
		}
		outline := &archivev1.Outline{}
		found, err := x.decode(ctx, refs[catalog.ID(file.GetObjectId())], outline)
		// A section comes before its children, and the root is the whole text.
		for _, s := range outline.GetSections() {
			if found && s.GetDepth() > 0 && s.GetStart() <= h.GetOffset() && h.GetOffset() < s.GetEnd() {
				h.SectionId, h.SectionTitle = s.GetId(), s.GetTitle()
			}
		}
		return err
	}
	for _, part := range revision.Contents.GetParts() {
		ofField := part.GetSourceField() == "search_metadata."+h.GetSource()
		if part.GetObjectId() == nil || (!ofField && document.KeyOf(part.GetEntry().GetSelector()).String() != h.GetSource()) {
			continue
		}
		doc := &repov2.Document{}
		if found, err := x.decode(ctx, refs[catalog.ID(part.GetObjectId())], doc); !found {
			return err
		}
		segmentation := doc.GetSearchMetadata().GetSegmentations()[0]
		text := segmentation.GetDerivedText()
		if ofField && segmentation.GetOffsetUnit() != repov2.OffsetUnit_OFFSET_UNIT_UTF8_BYTES {
			if found, err := x.decode(ctx, refs[catalog.ID(revision.Contents.GetParts()[0].GetObjectId())], doc); !found {
				return err
			}
			text = map[string]string{"title": doc.GetSearchMetadata().GetTitle(), "body": doc.GetSearchMetadata().GetBody()}[h.GetSource()]
		}
		at := convertOffset(segmentation.GetOffsetUnit(), text, h.GetOffset())
		for _, s := range segmentation.GetSegments() {
			if s.GetStart() <= at && at < s.GetEnd() {
				h.SectionId = s.GetSegmentId()
			}
		}
		break
	}
	return nil
}

// decode reports false for what is too large to read for one hit, and for a caller's own rendition that is no outline.
func (x *Searcher) decode(ctx context.Context, ref object.Ref, into proto.Message) (bool, error) {
	if ref.Size > 32<<20 || !x.reader.FitsMessage(ref.Size) {
		return false, nil
	}
	whole, err := x.reader.ReadObjects(ctx, []object.Ref{ref})
	return err == nil && proto.Unmarshal(whole[0], into) == nil, err
}

// convertOffset converts an offset in bytes.
func convertOffset(unit repov2.OffsetUnit, text string, offset int64) (units int64) {
	if unit == repov2.OffsetUnit_OFFSET_UNIT_UTF8_BYTES {
		return offset
	}
	for _, r := range text[:min(offset, int64(len(text)))] {
		if units++; unit == repov2.OffsetUnit_OFFSET_UNIT_UTF16_UNITS {
			units += int64(utf16.RuneLen(r) - 1)
		}
	}
	return units
}

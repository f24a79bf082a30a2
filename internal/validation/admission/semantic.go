package admission

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/document/typed"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	storagev1 "github.com/docket/docket/proto/docket/storage/v1"
)

// semantics checks the segmentations and embedding sets of one candidate.
type semantics struct {
	*Review
	ctx context.Context
	// parts are the candidate's, and changed are those that the save writes or sources.
	parts   map[document.Key]*storagev1.Part
	changed map[document.Key]bool
	// texts are by path.
	texts map[string]*source
}

// source is the text at a path, or why there is none.
type source struct {
	text    string
	sha256  []byte
	missing error
}

func getPartKey(part *storagev1.Part) document.Key {
	return document.KeyOf(part.GetEntry().GetSelector())
}

// CheckSemantics checks what a save's changes could have broken, and fills in the digests of the parts that it PUTs.
// Those digests judge a part that is carried or sourced, so that is read only for a new one that rests on it.
func (r *Review) CheckSemantics(ctx context.Context, changes *storagev1.Contents) error {
	var parts []*storagev1.Part
	all := slices.Concat(r.input.Base.GetParts(), changes.GetParts())
	for _, part := range all {
		if getPartKey(part).Segmentation != "" && part.GetObjectId() != nil {
			parts = append(parts, part)
		}
	}
	if len(parts) == 0 {
		return nil
	}
	s := semantics{r, ctx, map[document.Key]*storagev1.Part{}, map[document.Key]bool{}, map[string]*source{}}
	for i, part := range all {
		s.parts[getPartKey(part)], s.changed[getPartKey(part)] = part, i >= len(r.input.Base.GetParts())
	}
	slices.SortStableFunc(parts, func(a, b *storagev1.Part) int { return getPartKey(a).Rank() - getPartKey(b).Rank() })
	for _, part := range parts {
		check := s.segmentation
		if getPartKey(part).Part == document.Embeddings {
			check = s.embeddings
		}
		if s.parts[getPartKey(part)] != part || r.hasMaxFindings() {
			continue
		}
		if err := check(part); err != nil {
			return err
		}
	}
	return nil
}

// mismatch notes a violation in a part, whose path names it by its ids.
type mismatch func(field, rule, format string, args ...any)

func (s semantics) in(path string) mismatch {
	return func(field, rule, format string, args ...any) {
		s.addFinding(repov2.Reason_SEGMENTATION_MISMATCH, path+field, rule, format, args...)
	}
}

func isNew(part *storagev1.Part) bool { return part.GetEntry().GetWritten() == nil }

func (s semantics) segmentation(part *storagev1.Part) error {
	key := getPartKey(part)
	refuse := s.in(fmt.Sprintf("search_metadata.segmentations[%q]", key.Segmentation))
	if path := part.GetSourceField(); !isNew(part) {
		if path == "" || (!s.changed[key] && !s.changed[typed.FindHolder(path)]) {
			return nil
		}
		from, err := s.source(path)
		if err == nil && !bytes.Equal(from.sha256, part.GetSourceSha256()) {
			refuse(".source_field", "segmentation.source_changed", "%s is not the text that this segmentation was made of; write it again, or mark it DELETED", path)
		}
		return err
	}
	opened, err := s.input.Open(s.ctx, part)
	if err != nil {
		return err
	}
	stated := opened.Content.GetSearchMetadata().GetSegmentations()[0]
	from := &source{text: stated.GetDerivedText()}
	if _, ofField := stated.GetSource().(*repov2.Segmentation_SourceField); ofField {
		if from, err = s.source(stated.GetSourceField()); err != nil {
			return err
		}
	}
	part.Entry.SegmentationDigest, part.SourceField, part.SourceSha256 = document.SegmentationDigest(stated), stated.GetSourceField(), from.sha256
	switch {
	case stated.GetSource() == nil:
		refuse("", "segmentation.source", "it needs source_field or derived_text")
	case from.missing != nil:
		refuse(".source_field", "segmentation.source", "%v", from.missing)
	case stated.GetOffsetUnit() == repov2.OffsetUnit_OFFSET_UNIT_UNSPECIFIED:
		refuse(".offset_unit", "segmentation.offset_unit", "it must say what the offsets count")
	default:
		checkSegments(stated, from.text, refuse)
	}
	return nil
}

func (s semantics) source(path string) (*source, error) {
	if s.texts[path] != nil {
		return s.texts[path], nil
	}
	holder, err := s.input.Open(s.ctx, s.parts[typed.FindHolder(path)])
	if err != nil {
		return nil, err
	}
	from := &source{}
	if from.text, from.missing = holder.Text(path); from.missing == nil {
		sum := sha256.Sum256([]byte(from.text))
		from.sha256 = sum[:]
	}
	s.texts[path] = from
	return from, nil
}

func (s semantics) embeddings(part *storagev1.Part) error {
	key := getPartKey(part)
	refuse := s.in(fmt.Sprintf("search_metadata.embedding_sets[%q][%q]", key.Segmentation, key.EmbeddingSet))
	var stated *repov2.EmbeddingSet
	if isNew(part) {
		opened, err := s.input.Open(s.ctx, part)
		if err != nil {
			return err
		}
		stated = opened.Content.GetSearchMetadata().GetEmbeddingSets()[0]
		part.Entry.SegmentationDigest = stated.GetSegmentationDigest()
	}
	of := s.parts[document.Key{Part: document.Chunks, Segmentation: key.Segmentation}]
	switch digest := of.GetEntry().GetSegmentationDigest(); {
	case of.GetObjectId() == nil:
		refuse(".segmentation_id", "embedding_set.segmentation", "the revision has no segmentation %q; one that is removed takes its embedding sets with it", key.Segmentation)
	case part.GetEntry().GetSegmentationDigest() != digest && stated == nil:
		refuse(".segmentation_digest", "embedding_set.digest", "this set was made of another version of its segmentation; write it again, or mark it DELETED")
	case part.GetEntry().GetSegmentationDigest() != digest:
		refuse(".segmentation_digest", "embedding_set.digest", "the segmentation's digest is %s", digest)
	case stated != nil:
		segmentation, err := s.input.Open(s.ctx, of)
		if err != nil {
			return err
		}
		checkVectors(stated, segmentation.Content.GetSearchMetadata().GetSegmentations()[0].GetSegments(), refuse)
	}
	return nil
}

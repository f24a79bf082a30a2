package document

import (
	"bufio"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"

	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// SegmentationDigest returns the digest by which an embedding set names a segmentation.
// Programs in other languages compute it too, from docs/pipelines.md, so it must never change.
func SegmentationDigest(s *repov2.Segmentation) string {
	hash := sha256.New()
	out := bufio.NewWriter(hash) // a hash never fails to write
	number := func(n int64) { _, _ = out.Write(binary.BigEndian.AppendUint64(out.AvailableBuffer(), uint64(n))) }
	text := func(texts ...string) {
		for _, t := range texts {
			number(int64(len(t)))
			_, _ = out.WriteString(t)
		}
	}
	text("docket.segmentation.v1", s.GetSegmentationId(), s.GetSourceField(), s.GetDerivedText())
	number(int64(s.GetOffsetUnit()))
	number(int64(len(s.GetSegments())))
	for _, segment := range s.GetSegments() {
		text(segment.GetSegmentId())
		number(segment.GetStart())
		number(segment.GetEnd())
		text(segment.GetText())
	}
	_ = out.Flush()
	return hex.EncodeToString(hash.Sum(nil))
}

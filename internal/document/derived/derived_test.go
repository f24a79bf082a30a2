package derived

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/docket/docket/internal/document"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	storagev1 "github.com/docket/docket/proto/docket/storage/v1"
)

// A history has the files of each revision, one letter for each content. The text is written with the first revision.
func TestDerivedTextIsSearchedUntilItsFileIsReplaced(t *testing.T) {
	for history, expected := range map[string]bool{
		"a":            true,
		"a ab":         true,
		"a ab abc ab":  true,
		"a ab ac":      true,
		"a -":          true,
		"ab a":         true,
		"a b":          false,
		"a b a":        false,
		"a b -":        false,
		"ab ac":        false,
		"a ab b":       false,
		"a - b":        false,
		"ax x xb":      false,
		"- a":          false,
		"- a ab":       false,
		"a b bc bcd b": false,
	} {
		newStamp := func(revision int) *repov2.WriteStamp {
			return &repov2.WriteStamp{WrittenAt: &timestamppb.Timestamp{Seconds: int64(revision)}}
		}
		part := &storagev1.Part{ObjectId: []byte("id"), Entry: &repov2.PartEntry{
			Selector: &repov2.PartSelector{Part: document.Chunks, SegmentationId: "s"}, Written: newStamp(0),
		}}
		var files []*storagev1.File
		for revision, letters := range strings.Fields(history) {
			var next []*storagev1.File
			for _, letter := range strings.Trim(letters, "-") {
				file := &storagev1.File{Entry: &repov2.BlobEntry{Sha256: string(letter), Written: newStamp(revision)}}
				for _, carried := range files {
					if carried.GetEntry().GetSha256() == string(letter) {
						file = carried
					}
				}
				next = append(next, file)
			}
			if revision > 0 {
				part.FileHistory = TrackFileHistory(files, next)(part)
			}
			files = next
		}
		contents := &storagev1.Contents{Parts: []*storagev1.Part{part}, Files: files}
		searched, _ := FindTextSources(document.Intake("acme", "files", "d"), contents)
		require.Equal(t, expected, len(searched) == 1, history)
	}
}

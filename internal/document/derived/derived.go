// Package derived decides whether content that was derived from a document's raw files still describes them.
package derived

import (
	"math"
	"slices"

	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/platform/errs"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	storagev1 "github.com/docket/docket/proto/docket/storage/v1"
)

const (
	filesAdded    = storagev1.FileHistory_FILE_HISTORY_ADDED
	filesRemoved  = storagev1.FileHistory_FILE_HISTORY_REMOVED
	filesReplaced = storagev1.FileHistory_FILE_HISTORY_REPLACED
)

// getWriteTime returns a stamp's time in microseconds. Content without a stamp is being written now.
func getWriteTime(stamp *repov2.WriteStamp) int64 {
	if stamp == nil {
		return math.MaxInt64
	}
	return stamp.GetWrittenAt().AsTime().UnixMicro()
}

func isDerived(part *storagev1.Part) bool {
	kind := part.GetEntry().GetSelector().GetPart()
	return kind != document.Core && kind != document.Blobs
}

// NewOutdatedTest returns the test for a derived part that has not seen all of some raw files.
func NewOutdatedTest(files []*storagev1.File) func(*storagev1.Part) bool {
	newest := int64(math.MinInt64)
	for _, file := range files {
		newest = max(newest, getWriteTime(file.GetEntry().GetWritten()))
	}
	return func(part *storagev1.Part) bool {
		return isDerived(part) &&
			(part.GetFileHistory() == filesReplaced || getWriteTime(part.GetEntry().GetWritten()) < newest)
	}
}

// newSupersededTest returns the test for a derived part that may come from a file which is no longer among files.
func newSupersededTest(files []*storagev1.File) func(*storagev1.Part) bool {
	outdated := NewOutdatedTest(files)
	return func(part *storagev1.Part) bool { return part.GetFileHistory() != filesAdded && outdated(part) }
}

// TrackFileHistory returns the function that gives a carried part's FileHistory after the raw files have changed.
func TrackFileHistory(before, after []*storagev1.File) func(*storagev1.Part) storagev1.FileHistory {
	removed, gained := findOtherContent(before, after), len(findOtherContent(after, before)) > 0
	oldestRemoved := int64(math.MaxInt64)
	for _, file := range removed {
		oldestRemoved = min(oldestRemoved, getWriteTime(file.GetEntry().GetWritten()))
	}
	superseded := newSupersededTest(before)
	return func(part *storagev1.Part) storagev1.FileHistory {
		history := part.GetFileHistory()
		// A file that is newer than the part cannot be what it was derived from.
		lostSource := history == filesRemoved || oldestRemoved <= getWriteTime(part.GetEntry().GetWritten())
		switch {
		case !isDerived(part):
			return history
		case superseded(part), lostSource && (gained || history == filesAdded):
			return filesReplaced
		case lostSource:
			return filesRemoved
		case gained && len(before) > 0:
			return filesAdded
		default:
			return history
		}
	}
}

// findOtherContent returns those of files whose bytes none of others has.
func findOtherContent(files, others []*storagev1.File) []*storagev1.File {
	digests := make(map[string]bool, len(others))
	for _, file := range others {
		digests[file.GetEntry().GetSha256()] = true
	}
	return slices.DeleteFunc(slices.Clone(files), func(file *storagev1.File) bool {
		return digests[file.GetEntry().GetSha256()]
	})
}

// FindTextSources returns what holds a revision's text beside CORE: segmentations of derived text, and an entry's text
// renditions. It leaves out text that was written for a file which has since been replaced.
func FindTextSources(
	address *repov2.NodeAddress, contents *storagev1.Contents,
) (parts []*storagev1.Part, files []*storagev1.File) {
	superseded := newSupersededTest(contents.GetFiles())
	for _, part := range contents.GetParts() {
		selector := part.GetEntry().GetSelector()
		isSegmentation := selector.GetPart() == document.Chunks && selector.GetSegmentationId() != ""
		if isSegmentation && part.GetObjectId() != nil && part.GetSourceField() == "" && !superseded(part) {
			parts = append(parts, part)
		}
	}
	if !document.IsEntry(address) {
		return parts, nil
	}
	predatesOriginal := NewPredatesOriginalTest(contents.GetFiles())
	for _, file := range contents.GetFiles() {
		entry := file.GetEntry()
		if document.IsTextRendition(entry.GetBlobId()) && entry.GetSizeBytes() > 0 && !predatesOriginal(file) {
			files = append(files, file)
		}
	}
	return parts, files
}

// NewPredatesOriginalTest returns the test for a rendition that was written before the original among files.
func NewPredatesOriginalTest(files []*storagev1.File) func(*storagev1.File) bool {
	originalTime := int64(math.MinInt64)
	for _, file := range files {
		if file.GetEntry().GetBlobId() == document.Original {
			originalTime = getWriteTime(file.GetEntry().GetWritten())
		}
	}
	return func(file *storagev1.File) bool { return getWriteTime(file.GetEntry().GetWritten()) < originalTime }
}

// ErrOriginalChanged refuses what was derived from an original that has been replaced or deleted since.
var ErrOriginalChanged = errs.New(repov2.Reason_ORIGINAL_CHANGED, "the entry no longer has the original that this was derived from, so nothing was saved")

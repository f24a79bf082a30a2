package write

import (
	"github.com/docket/docket/internal/platform/errs"
	storagev1 "github.com/docket/docket/proto/docket/storage/v1"
)

// Limits bound one revision.
type Limits struct {
	Parts, Blobs, Nesting             int
	RevisionBytes, BlobBytes, CELCost int64
}

func (l Limits) checkCounts(parts, blobs int) error {
	if parts > l.Parts {
		return errs.NewLimitExceeded("writes: a revision may have %d parts (DOCKET_MAX_PARTS), and this one would have %d", l.Parts, parts)
	}
	if blobs > l.Blobs {
		return errs.NewLimitExceeded("document.blob_bag.blobs: a revision may have %d raw files (DOCKET_MAX_BLOBS), and this one would have %d", l.Blobs, blobs)
	}
	return nil
}

func (l Limits) checkBlobSize(size int64) error {
	if size > l.BlobBytes {
		return errs.NewLimitExceeded("document.blob_bag.blobs: a raw file may have %d bytes (DOCKET_MAX_BLOB_BYTES), and this one has more", l.BlobBytes)
	}
	return nil
}

func (l Limits) checkContents(contents *storagev1.Contents) error {
	var size int64
	for _, part := range contents.GetParts() {
		if part.GetObjectId() != nil {
			size += part.GetEntry().GetSizeBytes()
		}
	}
	if size > l.RevisionBytes {
		return errs.NewLimitExceeded("document: a revision's parts may have %d bytes together (DOCKET_MAX_REVISION_BYTES), and these would have %d", l.RevisionBytes, size)
	}
	return l.checkCounts(len(contents.GetParts()), len(contents.GetFiles()))
}

package document

import (
	"cmp"

	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// FindUploadBase returns the revision that an upload to address expects, and the CORE and BLOBS that it builds on, which
// are those of the last revision up to that one that is not a tombstone. They are nil if the caller finds none, and the
// save's own check then reports any conflict.
//
// Without pinned, the upload expects the current revision, and fails on a tombstone unless revive is set.
// getFailure returns the store's description of an error from get.
func FindUploadBase(
	address *repov2.NodeAddress, pinned *int64, revive bool,
	get func(*repov2.GetDocumentRequest) (*repov2.GetDocumentResponse, error), getFailure func(error) *repov2.ItemError,
) (expected int64, base *repov2.GetDocumentResponse, err error) {
	if pinned != nil {
		expected = *pinned
		if expected == 0 {
			return 0, nil, nil
		}
	}
	// This ends, since revision 1 is never a tombstone.
	for revision := expected; ; revision-- {
		base, err = get(&repov2.GetDocumentRequest{Address: address, Revision: revision, Parts: FileParts, AllowOpaque: true})
		if err == nil {
			return cmp.Or(expected, base.GetAccession().GetRevision()), base, nil
		}
		switch failure := getFailure(err); {
		case failure.GetReason() == repov2.Reason_NOT_FOUND:
			return expected, nil, nil
		case failure.GetReason() == repov2.Reason_DOCUMENT_DELETED && (revive || pinned != nil):
			expected = cmp.Or(expected, failure.GetCurrentRevision())
			revision = cmp.Or(revision, expected)
		default:
			return expected, nil, err
		}
	}
}

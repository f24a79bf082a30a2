package archive

import (
	"cmp"
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/internal/auth"
	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/document/write"
	"github.com/docket/docket/internal/platform/errs"
	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// Delete commits an entry's tombstone.
func (a *Store) Delete(ctx context.Context, caller *auth.Caller, req *archivev1.DeleteEntryRequest) (*archivev1.DeleteEntryResponse, error) {
	if err := a.AuthorizeRevision(ctx, caller, req.GetAddress()); err != nil {
		return nil, err
	}
	for {
		pinned, err := a.resolveDelete(ctx, caller, req)
		if err != nil {
			return nil, err
		}
		deleted, err := a.submitter.DeleteInAnyGraph(ctx, caller, pinned)
		if req.GetExpectedVersion() > 0 || !errs.HasReason(err, repov2.Reason_REVISION_CONFLICT) {
			return &archivev1.DeleteEntryResponse{
				OperationId: deleted.GetOperationId(), Version: deleted.GetAccession().GetRevision(), Replayed: deleted.GetReplayed(), Unchanged: deleted.GetUnchanged(),
			}, err
		}
	}
}

// resolveDelete names the revision to delete. A retry must name the one that its first try did, whatever is current by now.
func (a *Store) resolveDelete(ctx context.Context, caller *auth.Caller, req *archivev1.DeleteEntryRequest) (*repov2.DeleteDocumentRequest, error) {
	at := func(revision int64) *repov2.DeleteDocumentRequest {
		pinned := &repov2.DeleteDocumentRequest{Address: toNodeAddress(req.GetAddress()), ExpectedRevision: revision, Reason: req.GetReason()}
		pinned.OperationId = cmp.Or(req.GetOperationId(), write.DeriveOperationID(caller, pinned))
		return pinned
	}
	head, err := a.catalog.GetRevision(ctx, caller.Viewer, toNodeAddress(req.GetAddress()), 0, false)
	if err != nil || head == nil || head.IsPurged() {
		return nil, cmp.Or(err, newNotFoundError(req.GetAddress(), 0))
	}
	if req.GetExpectedVersion() > 0 {
		return at(req.GetExpectedVersion()), nil
	}
	live := head.Head.Revision
	if head.Accession.GetTombstone() {
		live--
	}
	earlier, err := a.catalog.GetOperation(ctx, catalog.Key{Account: req.GetAddress().GetAccountId(), OperationID: at(live).GetOperationId()})
	if earlier != nil && earlier.State != catalog.Withdrawn && earlier.Expected > 0 {
		return at(earlier.Expected), nil
	}
	return at(head.Head.Revision), err
}

// Removal is a request to take bytes out of an entry's history.
type Removal interface {
	proto.Message
	GetAddress() *archivev1.EntryAddress
	GetOperationId() string
}

// RejectRemoval records that a call cannot be made of a live entry, and returns that.
func (a *Store) RejectRemoval(ctx context.Context, caller *auth.Caller, call string, req Removal) error {
	archive, err := a.getForWriting(ctx, caller, req.GetAddress().GetAccountId(), req.GetAddress().GetArchive())
	if err = cmp.Or(err, a.AuthorizeRevision(ctx, caller, req.GetAddress())); err != nil {
		return err
	}
	if _, err := a.GetLiveVersion(ctx, caller, req.GetAddress()); err != nil {
		return err
	}
	e := NewEdit(archive, &archivev1.EntryWrite{Address: req.GetAddress(), OperationId: cmp.Or(req.GetOperationId(), write.DeriveOperationID(caller, req))})
	e.Request, e.Rejection = req, errs.New(repov2.Reason_RETENTION_FORBIDS, "%s: every version is kept whole; PutEntry can mark a rendition DELETED in a new one", call).Item
	draft := a.submitter.DraftEdit(caller, e)
	a.submitter.SubmitAll(ctx, draft)
	_, err = draft.Result()
	return err
}

// GetMutation says what an operation id has recorded. One that was used outside the archive looks unused.
func (a *Store) GetMutation(ctx context.Context, caller *auth.Caller, key catalog.Key) (*repov2.GetOperationOutcomeResponse, error) {
	outcome, err := a.submitter.GetOutcome(ctx, caller, key)
	if outcome.GetAddress() != nil && !document.IsEntry(outcome.GetAddress()) {
		outcome = &repov2.GetOperationOutcomeResponse{OperationId: key.OperationID, Outcome: &repov2.GetOperationOutcomeResponse_NotRecorded{NotRecorded: &repov2.NotRecorded{}}}
	}
	return outcome, err
}

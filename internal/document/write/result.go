package write

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/platform/errs"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// setResult gives a draft the result of a settled operation.
func (d *Draft) setResult(op *catalog.Operation, accession *repov2.Accession, replayed bool) {
	if op.State != catalog.Committed {
		d.err = &errs.Error{Item: getRefusal(op, replayed)}
		return
	}
	d.reply = &repov2.SaveDocumentResponse{
		OperationId: op.OperationID, Accession: accession, Replayed: replayed, Unchanged: op.Revision == op.Expected,
	}
	if op.Kind == KindUpload {
		d.reply.Upload = &repov2.UploadedFile{SizeBytes: op.Intent.GetUploadSize(), Sha256: op.Intent.GetUploadSha256()}
	}
}

func getRefusal(op *catalog.Operation, replayed bool) *repov2.ItemError {
	refusal := proto.CloneOf(op.Refusal)
	refusal.Recorded, refusal.Replayed = op.State == catalog.Rejected, replayed
	return refusal
}

// readOutcome reads an operation's row, and the accession if it has committed.
func (s *Submitter) readOutcome(ctx context.Context, key catalog.Key) (*catalog.Operation, *repov2.Accession, error) {
	op, err := s.catalog.GetOperation(ctx, key)
	if err != nil || op == nil || op.State != catalog.Committed {
		return op, nil, err
	}
	revision, err := s.catalog.GetRevision(ctx, catalog.ProcessViewer, op.Address, op.Revision, false)
	if err != nil {
		return nil, nil, err
	}
	return op, revision.Accession, nil
}

// replay answers a draft whose operation id has a recorded outcome.
func (s *Submitter) replay(ctx context.Context, d *Draft) {
	op, accession, err := s.readOutcome(ctx, d.op.Key)
	if err != nil {
		d.err = newOutcomeUnknownError(err)
		return
	}
	s.replayAs(ctx, d, op, accession)
}

// authorizeReplay refuses a draft whose operation id has an outcome that is not for its caller. That looks like any other use of the id.
func (s *Submitter) authorizeReplay(ctx context.Context, d *Draft, op *catalog.Operation) error {
	switch known, err := s.mayReadOutcome(ctx, d.caller, op); {
	case errs.HasReason(err, repov2.Reason_WRITE_DENIED):
		return err
	case err != nil:
		return newOutcomeUnknownError(err)
	case !known:
		return newReusedIDError(op)
	}
	return nil
}

func (s *Submitter) replayAs(ctx context.Context, d *Draft, op *catalog.Operation, accession *repov2.Accession) {
	if d.err = s.authorizeReplay(ctx, d, op); d.err != nil {
		return
	}
	if !proto.Equal(op.Intent, d.op.Intent) {
		d.err = newReusedIDError(op)
		return
	}
	d.setResult(op, accession, true)
}

func newReusedIDError(op *catalog.Operation) error {
	return errs.New(repov2.Reason_OPERATION_ID_REUSED, "operation_id: %q has recorded a different request; use a new id", op.OperationID)
}

// setResultFromCatalog answers a draft whose attempt is no longer staged. By now
// another attempt may have taken the row, and that one's receipt is only a replay.
func (s *Submitter) setResultFromCatalog(ctx context.Context, d *Draft) {
	op, accession, err := s.readOutcome(ctx, d.op.Key)
	switch {
	case err != nil:
		d.err = newOutcomeUnknownError(err)
	case op == nil || op.State == catalog.Staged:
		d.err = newOutcomeUnknownError(errWorkflowEnded)
	case op.Attempt == d.op.Attempt:
		d.setResult(op, accession, false)
	case op.State == catalog.Withdrawn:
		d.err = newOutcomeUnknownError(errWorkflowEnded)
	default:
		s.replayAs(ctx, d, op, accession)
	}
}

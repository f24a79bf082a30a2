package write

import (
	"context"

	"github.com/docket/docket/internal/account"
	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/storage/drive"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// checkPreconditions reads each draft's standing, and refuses those that cannot go on. It writes nothing.
func (p *planner) checkPreconditions(ctx context.Context, drafts []*Draft) {
	params := make([]catalog.PreconditionParams, len(drafts))
	for i, d := range drafts {
		if d.appliesToCurrent() {
			d.op.Expected = catalog.AnyRevision
		}
		params[i] = newPreconditionParams(d.caller, d.op, d.drive)
	}
	results, err := p.catalog.ReadPreconditions(ctx, params)
	for i, d := range drafts {
		// A purged document is answered as a missing one is, so a create continues its numbering.
		if d.appliesToCurrent() || (d.op.Expected == 0 && results[i].Head.IsEmpty()) {
			d.op.Expected = results[i].Head.Revision
		}
		if d.precondition, d.err = results[i], err; err == nil {
			d.err = d.checkPrecondition()
		}
	}
}

func (d *Draft) checkPrecondition() (err error) {
	s := d.precondition
	if !s.AccountExists {
		return account.NewNotFoundError(d.op.Account)
	}
	if d.grantID, err = findGrant(d.caller, d.op, s); err != nil {
		return err
	}
	head, forbidden := checkRules(d.caller, d.op, s)
	switch {
	case s.Drive.Prefix == "":
		return drive.NewNotFoundError(d.op.Account, d.drive)
	case !d.mayStage():
		return nil // the operation id's own outcome comes before any conflict, and is authorized by itself
	case forbidden != nil:
		return forbidden
	case d.op.Kind == KindDelete && head.IsEmpty():
		return errs.NewNotFound("document %q not found", d.op.Address.GetDocId())
	case head.Revision != d.op.Expected:
		return newConflictError(d.op.Expected, head.Revision)
	}
	return d.checkBase()
}

// checkBase returns an error if the draft cannot build on the revision that it expects.
func (d *Draft) checkBase() error {
	switch s := d.precondition; {
	case d.refuseDeleted && s.Head.IsEmpty() && s.Head.Revision > 0:
		return errs.New(repov2.Reason_DOCUMENT_DELETED, "document %q has been purged", d.op.Address.GetDocId())
	case d.refuseDeleted && s.BaseRevision != s.Head.Revision:
		return errs.New(repov2.Reason_DOCUMENT_DELETED, "document %q has been deleted", d.op.Address.GetDocId())
	case d.op.Kind != KindDelete: // a damaged document can still be deleted, and then purged
		return s.BaseDamage
	}
	return nil
}

// appliesToCurrent reports whether a draft applies to whichever revision is current.
func (d *Draft) appliesToCurrent() bool { return d.edit != nil && !d.edit.GetPinned() }

func (d *Draft) mayStage() bool {
	return d.precondition.State == "" || d.precondition.State == catalog.Withdrawn
}

func newConflictError(expected, current int64) *errs.Error {
	err := errs.New(repov2.Reason_REVISION_CONFLICT, "expected: revision %d was expected, but the current revision is %d", expected, current)
	if expected == 0 {
		err = errs.New(repov2.Reason_REVISION_CONFLICT, "expected: a new document was expected, but it exists, at revision %d", current)
	} else if current == 0 {
		err = errs.New(repov2.Reason_REVISION_CONFLICT, "expected: revision %d was expected, but there is no such document", expected)
	}
	err.Item.CurrentRevision = new(current)
	return err
}

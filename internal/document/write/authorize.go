package write

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/docket/docket/internal/auth"
	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/platform/errs"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

var (
	errRevoked              = newDeniedError("the writer grant was revoked before the save could commit")
	errArchiveAccessChanged = newDeniedError("the archive's access rules changed before the save could commit")
)

func newDeniedError(format string, args ...any) *errs.Error {
	return errs.New(repov2.Reason_WRITE_DENIED, format, args...)
}

func newPreconditionParams(caller *auth.Caller, op *catalog.Operation, drive string) catalog.PreconditionParams {
	return catalog.PreconditionParams{Operation: op, Drive: drive, Principal: caller.Name, Viewer: caller.Viewer}
}

// restoreCaller returns the caller of a staged operation.
func restoreCaller(op *catalog.Operation) *auth.Caller {
	return auth.RestoreCaller(op.Caller, op.Account, op.Plan.GetIdentities())
}

// isGranted reports whether a staged operation is the operator's, or its grant is among those in force.
func isGranted(op *catalog.Operation, inForce map[catalog.ID]bool) bool {
	if grantID := op.Plan.GetGrantId(); grantID != nil {
		return inForce[catalog.ID(grantID)]
	}
	return restoreCaller(op).IsOperator()
}

// isVisible reports whether the document exists, for all that the caller may know.
func isVisible(s catalog.PreconditionResult) bool { return s.Head.Revision > 0 && s.MayRead }

// findGrant returns the grant under which a caller may make an operation, which for the operator is none.
func findGrant(caller *auth.Caller, op *catalog.Operation, s catalog.PreconditionResult) ([]byte, error) {
	if caller.IsOperator() {
		return nil, nil
	}
	creates, claimed := op.Expected == 0 || op.Expected == s.Head.PurgedThrough, op.Owner.GetIntake().GetConnectorId()
	at := slices.IndexFunc(s.Grants, func(g catalog.Grant) bool {
		if creates {
			return g.AllowCreate && (g.Connector == "" || g.Connector == claimed)
		}
		// A revision that names no connector leaves the document with the one that it has.
		return g.Connector == "" || ((claimed == "" || claimed == g.Connector) && (!isVisible(s) || s.Connector == g.Connector))
	})
	if at >= 0 {
		return s.Grants[at].ID[:], nil
	}
	what := "revise this document"
	if creates {
		what = "create documents"
	}
	return nil, newDeniedError("the principal %q has no writer grant to %s for %s", caller.Name, what, describeOwner(op))
}

func describeOwner(op *catalog.Operation) string {
	intake := op.Owner.GetIntake()
	switch {
	case document.IsEntry(op.Address):
		return fmt.Sprintf("the datasource %q, which is the archive's name", op.Address.GetGraphAddressId())
	case intake == nil:
		return fmt.Sprintf("the step %q at node %q of graph %q", op.Owner.GetStep().GetModuleId(), op.Address.GetGraphAddressId(), op.Address.GetGraphId())
	case intake.GetConnectorId() == "":
		return fmt.Sprintf("the datasource %q with no connector named", intake.GetDatasourceId())
	}
	return fmt.Sprintf("the datasource %q and the connector %q", intake.GetDatasourceId(), intake.GetConnectorId())
}

// checkRules refuses a write that the document's rules do not allow. It returns the head
// as the caller may know it, so that a hidden document is answered as a missing one is.
func checkRules(caller *auth.Caller, op *catalog.Operation, s catalog.PreconditionResult) (catalog.Head, error) {
	switch {
	case s.Head.IsEmpty() && (s.Head.Revision == op.Expected || caller.IsOperator()), s.MayWrite:
		return s.Head, nil
	case s.Head.IsEmpty():
		return catalog.Head{}, nil
	case !s.MayRead && op.Expected > 0 && !document.IsEntry(op.Address):
		return catalog.Head{}, nil
	}
	// A create cannot be told that the id is free, so this much shows of a hidden document.
	return catalog.Head{}, newDeniedError("the access rules do not let the principal %q write document %q", caller.Name, op.Address.GetDocId())
}

// checkSourcedCore holds a granted save's sourced CORE to what a PUT of it would have to meet.
func checkSourcedCore(op *catalog.Operation, core *repov2.Document) error {
	if restoreCaller(op).IsOperator() || core == nil {
		return nil
	}
	_, mismatch := resolveOwner(op.Address, op.Owner, core.GetOwnership())
	if err := cmp.Or(checkBelongs(core, op.Address), mismatch); err != nil {
		return errs.NewMalformed("sources: the sourced CORE does not belong here: %v", err)
	}
	return nil
}

// mayReadOutcome authorizes a replay or a lookup as the operation itself would be now. Its own caller also knows it
// for as long as nothing has followed it, whatever rules it wrote, and is told if it may know it no longer.
func (s *Submitter) mayReadOutcome(ctx context.Context, caller *auth.Caller, op *catalog.Operation) (bool, error) {
	own := op.Caller == caller.Name
	if caller.IsOperator() || (own && op.State != catalog.Committed && op.State != catalog.Rejected) {
		return true, nil
	}
	results, err := s.catalog.ReadPreconditions(ctx, []catalog.PreconditionParams{newPreconditionParams(caller, op, "")})
	if err != nil {
		return false, err
	}
	state := results[0]
	// A rejection quotes what was sent, and no rules govern that until it commits.
	ruled := state.MayWrite && (own || op.State == catalog.Committed)
	if _, err = findGrant(caller, op, state); err == nil && (ruled || (own && state.Head.Revision == max(op.Revision, op.Expected))) {
		return true, nil
	}
	if own {
		return false, newDeniedError("the principal %q could not make operation %q now, and so may not learn its outcome", caller.Name, op.OperationID)
	}
	return false, nil
}

// withOwnRules returns a shallow copy of a document, with the rules that its creator is to get.
func (d *Draft) withOwnRules(doc *repov2.Document) *repov2.Document {
	if doc = shallowCopy(doc); d.openToCaller && (d.op.Expected == 0 || d.op.Expected == d.precondition.Head.PurgedThrough) && !d.caller.IsOperator() {
		doc.Ownership = shallowCopy(doc.GetOwnership())
		doc.Ownership.AccountId = d.op.Account
		doc.Ownership.AccessRules = slices.Concat(doc.GetOwnership().GetAccessRules(), d.caller.NewOwnRules())
	}
	return doc
}

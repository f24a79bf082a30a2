package write

import (
	"slices"
	"time"

	"github.com/docket/docket/internal/auth/grant"
	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/platform/xslices"
	"github.com/docket/docket/internal/postgres"
	"github.com/docket/docket/internal/projection"
	"github.com/docket/docket/internal/validation/linkcheck"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

var errPurged = errs.New(repov2.Reason_SOURCE_PURGED, "content that this save carries or sources has been purged")

// commitState is all that could have changed since some operations were staged. The next flush fills it.
// A document's own rules are not here: they change only with its revision, which is compared. An archive's change by themselves.
type commitState struct {
	deadlines map[catalog.Key]time.Time
	// heads has an element for each operation that admission has not refused, at its index in headIndexes.
	heads       []*catalog.Head
	headIndexes map[catalog.Key]int
	// live holds objects, and inForce grants.
	live, inForce map[catalog.ID]bool
	// referenced says which sources still hold the parts that are taken from them.
	referenced map[catalog.Reference]bool
	// readable holds the sources of each save whose caller rules bind.
	readable map[catalog.Key]map[int64]bool
	writable map[catalog.Key]*bool
	targets  map[catalog.Key][]linkcheck.Target
	// linked counts the links to each document that a delete must leave if it has any.
	linked map[catalog.Key]*int64
	now    time.Time
	// writeProjections must follow the flush.
	writeProjections func([]projection.Revision)
}

// getHead returns nil for an operation that admission has refused.
func (l *commitState) getHead(key catalog.Key) *catalog.Head {
	if index, ok := l.headIndexes[key]; ok {
		return l.heads[index]
	}
	return nil
}

// lockAndRead queues the locks of a commit, in the order that all transactions use, and the reads that they protect.
func (c *Committer) lockAndRead(tx *postgres.Tx, results []admissionResult) *commitState {
	state := &commitState{
		headIndexes: make(map[catalog.Key]int, len(results)),
		readable:    map[catalog.Key]map[int64]bool{},
		writable:    map[catalog.Key]*bool{},
		targets:     map[catalog.Key][]linkcheck.Target{},
		linked:      map[catalog.Key]*int64{},
	}
	var (
		ops, recording  []*catalog.Operation
		sourced, grants []catalog.ID
		taken           []catalog.ID
		sources         []int64
		revised         []*repov2.NodeAddress
	)
	for _, v := range results {
		ops, sourced = append(ops, v.op), append(sourced, v.sourced...)
		taken, sources = append(taken, v.getSourcedPartObjects()...), append(sources, v.op.Plan.GetSourceDocumentIds()...)
		if v.refusal == nil {
			state.headIndexes[v.op.Key] = len(recording)
			recording = append(recording, v.op)
		}
		if v.op.Expected > 0 {
			revised = append(revised, v.op.Address)
		}
		if grantID := v.op.Plan.GetGrantId(); grantID != nil {
			grants = append(grants, catalog.ID(grantID))
		}
	}
	state.deadlines = catalog.LockOperations(tx, ops)
	catalog.LockStagedDocuments(tx, recording)
	state.heads = catalog.ReadHeads(tx, xslices.Map(recording, func(op *catalog.Operation) *repov2.NodeAddress { return op.Address }))
	state.live = catalog.LockObjects(tx, append(sourced, taken...))
	state.inForce = grant.LockShared(tx, grants)
	state.referenced = catalog.FindReferences(tx, sources, taken)
	state.writeProjections = c.projections.BeginCommit(tx, revised)
	for _, v := range results {
		plan := v.op.Plan
		viewer := restoreCaller(v.op).Viewer
		if !viewer.Process && len(plan.GetSourceDocumentIds()) > 0 {
			state.readable[v.op.Key] = catalog.FindReadable(tx, viewer, plan.GetSourceDocumentIds())
		}
		if !viewer.Process && plan.GetBaseRevision() > 0 && document.IsEntry(v.op.Address) {
			state.writable[v.op.Key] = catalog.CheckWritable(tx, viewer, v.op.Address)
		}
		if v.protected {
			state.linked[v.op.Key] = c.countLinks(tx, v.op.Address, nil)
		}
		state.targets[v.op.Key] = linkcheck.FindTargets(tx, viewer, v.op.Account, v.uncheckedLinks)
	}
	tx.ReadClock(&state.now)
	return state
}

// getSourcedPartObjects returns the objects of the parts that a save sources.
func (v admissionResult) getSourcedPartObjects() (ids []catalog.ID) {
	for _, part := range v.op.Plan.GetChanges().GetParts() {
		if part.GetObjectId() != nil && !isPut(part) {
			ids = append(ids, catalog.ID(part.GetObjectId()))
		}
	}
	return ids
}

// isSourcePurged reports whether a source has been purged since the plan. Its bytes may still be live, under another call number.
func (v admissionResult) isSourcePurged(state *commitState) bool {
	sources := v.op.Plan.GetSourceDocumentIds()
	return len(sources) > 0 && slices.ContainsFunc(v.getSourcedPartObjects(), func(object catalog.ID) bool {
		return !slices.ContainsFunc(sources, func(id int64) bool { return state.referenced[catalog.Reference{DocumentID: id, Object: object}] })
	})
}

// decide returns the operation as it is to be settled. An edit that has been overtaken stays staged.
func (v admissionResult) decide(state *commitState) *catalog.Operation {
	op, plan, head := *v.op, v.op.Plan, state.getHead(v.op.Key)
	readable, ruled := state.readable[op.Key]
	// The expected revision is a tombstone unless it is the one that parts carry from.
	deleted := op.Expected > 0 && plan.GetBaseRevision() != op.Expected
	purged := (head != nil && plan.GetBaseRevision() > 0 && plan.GetBaseRevision() <= head.PurgedThrough) || slices.ContainsFunc(v.sourced, func(id catalog.ID) bool { return !state.live[id] }) || v.isSourcePurged(state)
	switch linkRejection := linkcheck.GetRejection(v.uncheckedLinks, state.targets[op.Key]); {
	case state.now.After(state.deadlines[op.Key]):
		op.State, op.Refusal = catalog.Withdrawn, errOverdue.Item
	case v.refusal != nil:
		op.State, op.Refusal = catalog.Withdrawn, v.refusal.Item
	case !isGranted(v.op, state.inForce):
		op.State, op.Refusal = catalog.Withdrawn, errRevoked.Item
	case state.writable[op.Key] != nil && !*state.writable[op.Key]:
		op.State, op.Refusal = catalog.Withdrawn, errArchiveAccessChanged.Item
	case head.Revision != op.Expected && plan.GetEdit() != nil && !plan.GetEdit().GetPinned():
		op.State = catalog.Staged
	case head.Revision != op.Expected:
		op.State, op.Refusal = catalog.Withdrawn, newConflictError(op.Expected, head.Revision).Item
	case v.rejection != nil && !purged: // it may quote what has been purged
		op.State, op.Refusal = catalog.Rejected, v.rejection
	case ruled && len(readable) < len(plan.GetSourceDocumentIds()):
		op.State, op.Refusal = catalog.Rejected, errs.New(repov2.Reason_SOURCE_NOT_FOUND, "sources: a revision that this save sources is no longer found").Item
	case plan.GetTombstone() && deleted:
		op.State, op.Revision = catalog.Committed, op.Expected
	case purged:
		op.State, op.Refusal = catalog.Rejected, errPurged.Item
	case v.protected && *state.linked[op.Key] > 0:
		op.State, op.Refusal = catalog.Withdrawn, linkcheck.NewProtectedError(op.Address, *state.linked[op.Key]).Item
	case linkRejection != nil:
		op.State, op.Refusal = catalog.Rejected, linkRejection
	case len(v.changed) == 0 && !deleted && !plan.GetTombstone():
		op.State, op.Revision = catalog.Committed, op.Expected
	default:
		op.State, op.Revision = catalog.Committed, op.Expected+1
	}
	return &op
}

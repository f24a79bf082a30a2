package write

import (
	"context"
	"maps"
	"time"

	"github.com/google/uuid"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/platform/xslices"
	"github.com/docket/docket/internal/postgres"
	"github.com/docket/docket/internal/projection"
	"github.com/docket/docket/internal/validation/concept"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// CountLinksFunc has the next flush count the live documents that link to target, except those in excludedIDs.
type CountLinksFunc func(tx *postgres.Tx, target *repov2.NodeAddress, excludedIDs []int64) *int64

// Committer is the worker's side of the write path. It admits and commits staged attempts.
type Committer struct {
	*planner
	db          *postgres.DB
	concepts    *concept.Mounts
	projections *projection.Registry
	countLinks  CountLinksFunc
	attempts    *AttemptCache
}

// NewCommitter returns a committer that writes projections with each revision.
func NewCommitter(
	config Config, db *postgres.DB, concepts *concept.Mounts, projections *projection.Registry,
	countLinks CountLinksFunc, attempts *AttemptCache,
) *Committer {
	return &Committer{
		planner: newPlanner(config), db: db, concepts: concepts, projections: projections,
		countLinks: countLinks, attempts: attempts,
	}
}

// settlement is an operation as a commit left it, with the accession if it made one.
type settlement struct {
	op        *catalog.Operation
	accession *repov2.Accession
}

// Commit settles the operations of an attempt that are still staged. Run again, it changes nothing and says the same.
func (c *Committer) Commit(ctx context.Context, attempt catalog.Attempt) (Summary, error) {
	results, err := c.admitAttempt(ctx, attempt.ID, "commit")
	if err != nil {
		return Summary{}, err
	}
	settled := make(map[catalog.Key]settlement, len(results))
	for len(results) > 0 {
		count := countIndependent(results)
		if err := c.commitBatch(ctx, results[:count], settled); err != nil {
			return Summary{}, err
		}
		var overtaken []admissionResult
		for _, v := range results[:count] {
			if s := settled[v.op.Key]; s.op != nil && s.op.State == catalog.Staged {
				delete(settled, v.op.Key)
				again, err := c.admitAgain(ctx, v.op)
				if overtaken = append(overtaken, again); err != nil {
					return Summary{}, err
				}
			}
		}
		results = append(overtaken, results[count:]...)
	}
	if cached := c.attempts.get(attempt.ID); cached != nil {
		select {
		case cached.settled <- settled:
		default:
		}
	}
	if len(settled) != attempt.OperationCount || len(settled) == 0 {
		// An earlier run of this step, or a withdrawal, has settled the others.
		ops, err := c.catalog.ListSettled(ctx, attempt)
		return newSummary(ops, attempt.OperationCount), err
	}
	ops := make([]*catalog.Operation, 0, len(settled))
	for _, s := range settled {
		ops = append(ops, s.op)
	}
	return newSummary(ops, attempt.OperationCount), nil
}

// commitBatch commits verdicts together, and withdraws any whose SQL cannot succeed.
func (c *Committer) commitBatch(ctx context.Context, results []admissionResult, settled map[catalog.Key]settlement) error {
	commit := func(batch []admissionResult) error {
		committed, err := c.commit(ctx, batch)
		if err == nil {
			maps.Copy(settled, committed)
		}
		return err
	}
	return isolateFailures(results, commit, func(v admissionResult, cause error) error {
		return commit([]admissionResult{{op: v.op, refusal: errs.From(cause)}})
	})
}

// commit is one transaction of two round trips: the locks, and then the writes.
func (c *Committer) commit(ctx context.Context, results []admissionResult) (map[catalog.Key]settlement, error) {
	settled := map[catalog.Key]settlement{}
	return settled, c.db.Transact(ctx, func(tx *postgres.Tx) error {
		state := c.lockAndRead(tx, results)
		if err := tx.Flush(ctx); err != nil {
			return err
		}
		var (
			revisions []projection.Revision
			ended     []*catalog.Operation
		)
		for _, v := range results {
			if _, ours := state.deadlines[v.op.Key]; !ours {
				continue
			}
			// The detail cannot travel with a withdrawal. It is logged no sooner, since an attempt that has ended finds its bytes gone.
			if v.refusal != nil && v.refusal.Detail != "" {
				c.log.Error("save failed", "workflow", v.op.WorkflowID, "cause", v.refusal.Code())
			}
			head, s := state.getHead(v.op.Key), settlement{op: v.decide(state)}
			switch {
			case s.op.State == catalog.Staged:
				settled[v.op.Key] = s
				continue
			case s.op.State == catalog.Rejected:
				catalog.RecordRejection(tx, s.op, append([]int64{head.DocumentID}, v.op.Plan.GetSourceDocumentIds()...))
			case s.op.Revision > s.op.Expected:
				head.Revision = s.op.Revision
				revision := v.newRevision(head, state.now)
				s.accession = revision.Accession
				revisions = append(revisions, projection.Revision{NewRevision: revision, Core: v.core, Edit: v.op.Plan.GetEdit()})
			}
			settled[v.op.Key], ended = s, append(ended, s.op)
		}
		catalog.InsertRevisions(tx, xslices.Map(revisions, func(r projection.Revision) catalog.NewRevision { return r.NewRevision }))
		state.writeProjections(revisions)
		catalog.SettleOperations(tx, ended)
		return nil
	})
}

// newRevision returns the revision that the verdict makes at a head that has just advanced.
func (v admissionResult) newRevision(head *catalog.Head, now time.Time) catalog.NewRevision {
	op, plan := v.op, v.op.Plan
	accession := &repov2.Accession{
		Address: op.Address, NodeId: document.NodeID(op.Address), Revision: head.Revision, PreviousRevision: op.Expected,
		CommittedAt: timestamppb.New(now), OperationId: op.OperationID, Owner: op.Owner, Caller: op.Caller,
		ValidationStatus: v.status,
		Tombstone:        plan.GetTombstone(), TombstoneReason: plan.GetTombstoneReason(),
	}
	if grant := plan.GetGrantId(); grant != nil {
		accession.WriterGrantId = uuid.UUID(grant).String()
	}
	if plan.GetTombstone() {
		accession.ValidationStatus = repov2.ValidationStatus_VALIDATION_STATUS_NOT_APPLICABLE
	}
	stamp := &repov2.WriteStamp{Revision: head.Revision, WrittenAt: accession.GetCommittedAt(), Owner: op.Owner}
	return catalog.NewRevision{
		DocumentID: head.DocumentID, Accession: accession, Contents: applyStamp(v.contents, stamp), NewObjectIDs: v.newObjectIDs, ChangedParts: v.changed, Rules: v.rules,
	}
}

// Package purge erases documents for good. It owns the table purges, and the log of purges in the host's stack.
package purge

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/internal/auth"
	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/job"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/platform/xslices"
	"github.com/docket/docket/internal/postgres"
	"github.com/docket/docket/internal/projection"
	"github.com/docket/docket/internal/projection/link"
	"github.com/docket/docket/internal/retention"
	"github.com/docket/docket/internal/storage/drive"
	"github.com/docket/docket/internal/storage/object"
	"github.com/docket/docket/internal/validation/linkcheck"
	"github.com/docket/docket/internal/validation/policy"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	storagev1 "github.com/docket/docket/proto/docket/storage/v1"
)

// deletionWait is how long a caller waits for a purge's objects to be deleted.
const deletionWait = 5 * time.Second

// errDryRun rolls back the transaction of a dry run.
var errDryRun error = errs.Literal("dry run")

// Purger erases documents, and deletes their objects.
type Purger struct {
	db          *postgres.DB
	catalog     *catalog.Catalog
	objects     *object.Store
	stacks      *drive.Stacks
	jobs        *job.Store
	protections *retention.Store
	policies    *policy.Store
	projections *projection.Registry
	log         *slog.Logger
}

// NewPurger returns a purger that erases from the catalog and from projections whatever protections do not cover.
func NewPurger(
	db *postgres.DB, cat *catalog.Catalog, objects *object.Store, stacks *drive.Stacks, jobs *job.Store,
	protections *retention.Store, policies *policy.Store, projections *projection.Registry, log *slog.Logger,
) *Purger {
	return &Purger{
		db: db, catalog: cat, objects: objects, stacks: stacks, jobs: jobs,
		protections: protections, policies: policies, projections: projections, log: log,
	}
}

func newJobRequest(req *repov2.PurgeDocumentRequest) job.Request {
	req = proto.CloneOf(req)
	req.RefuseLive = false // a retry need not repeat it
	return job.Request{
		Account: req.GetAddress().GetAccountId(), OperationID: req.GetPurgeId(), Kind: job.Purge, Order: &storagev1.JobOrder{Purge: req},
	}
}

// Purge erases a document in one transaction, which also records the job that deletes its objects.
// A refusal records nothing. The caller must be a purge administrator.
func (p *Purger) Purge(
	ctx context.Context, caller *auth.Caller, req *repov2.PurgeDocumentRequest,
) (*repov2.PurgeDocumentResponse, error) {
	jobRequest := newJobRequest(req)
	accountPolicy, err := p.policies.Get(ctx, jobRequest.Account)
	if err != nil {
		return nil, err
	}
	var receipt *repov2.PurgeReceipt
	err = p.protections.Guard(ctx, func(check retention.CheckFunc) (err error) {
		receipt, err = p.tryErase(ctx, caller, req, accountPolicy.GetPolicy().GetProtectLinked(), check)
		return err
	})
	switch {
	case errors.Is(err, errDryRun):
		receipt.PurgedAt = nil
		return &repov2.PurgeDocumentResponse{Receipt: receipt}, nil
	case err != nil && !req.GetDryRun():
		return nil, job.MarkOutcomeUnknown(err, jobRequest.OperationID)
	case err != nil:
		return nil, err
	}
	replayed := receipt == nil
	deletion, err := p.jobs.ResumeInserted(ctx, caller, jobRequest)
	if err != nil {
		return nil, err
	}
	waitCtx, cancel := context.WithTimeout(ctx, deletionWait)
	defer cancel()
	_, _ = p.jobs.WaitUntilEnded(waitCtx, deletion) // the receipt has the progress
	receipt, err = p.GetReceipt(ctx, jobRequest.Key)
	return &repov2.PurgeDocumentResponse{Receipt: receipt, Replayed: replayed}, job.MarkOutcomeUnknown(err, jobRequest.OperationID)
}

// tryErase is a purge's transaction. It returns no receipt if the purge id is taken.
func (p *Purger) tryErase(
	ctx context.Context, caller *auth.Caller, req *repov2.PurgeDocumentRequest, protectLinked bool, check retention.CheckFunc,
) (receipt *repov2.PurgeReceipt, _ error) {
	err := p.db.Transact(ctx, func(tx *postgres.Tx) error {
		if !req.GetDryRun() {
			inserted, err := job.Insert(ctx, tx, caller.Name, newJobRequest(req))
			if err != nil || !inserted {
				return err
			}
		}
		documents, err := lockTargets(ctx, tx, req)
		if err != nil {
			return err
		}
		if err := check(tx, documents); err != nil {
			return err
		}
		if protectLinked {
			if err := checkUnlinked(ctx, tx, documents); err != nil {
				return err
			}
		}
		receipt = &repov2.PurgeReceipt{
			AccountId: req.GetAddress().GetAccountId(), PurgeId: req.GetPurgeId(), Caller: caller.Name, Reason: req.GetReason(),
		}
		if err := p.erase(ctx, tx, receipt, documents); err != nil {
			return err
		}
		if req.GetDryRun() {
			return errDryRun
		}
		insertReceipt(tx, receipt)
		return nil
	})
	return receipt, err
}

// lockTargets locks the documents that a request covers, and checks that those which must be deleted are.
func lockTargets(ctx context.Context, tx *postgres.Tx, req *repov2.PurgeDocumentRequest) ([]*catalog.Document, error) {
	named := req.GetAddress()
	addresses := []*repov2.NodeAddress{named}
	if req.GetAllAddresses() {
		catalog.FindOtherAddresses(tx, named, &addresses)
		if err := tx.Flush(ctx); err != nil {
			return nil, err
		}
	}
	documents, err := catalog.LockAndReadDocuments(ctx, tx, addresses)
	if err != nil {
		return nil, err
	}
	index := slices.IndexFunc(documents, func(d *catalog.Document) bool { return proto.Equal(d.Address, named) })
	if index < 0 {
		return nil, errs.NewNotFound("document %q not found", named.GetDocId())
	}
	if documents[index].IsLive {
		return nil, errs.New(repov2.Reason_NOT_DELETED, "document %q is not deleted, and only a deleted one can be purged", named.GetDocId())
	}
	for _, d := range documents {
		if d.IsLive && req.GetRefuseLive() {
			return nil, errs.New(repov2.Reason_NOT_DELETED, "refuse_live: document %q is live at node %q of graph %q",
				d.Address.GetDocId(), d.Address.GetGraphAddressId(), d.Address.GetGraphId())
		}
	}
	return documents, nil
}

// checkUnlinked returns an error if a document that the purge leaves links to a live one among documents.
func checkUnlinked(ctx context.Context, tx *postgres.Tx, documents []*catalog.Document) error {
	documentIDs := xslices.Map(documents, (*catalog.Document).GetID)
	live := slices.DeleteFunc(slices.Clone(documents), func(d *catalog.Document) bool { return !d.IsLive })
	linkCounts := xslices.Map(live, func(d *catalog.Document) *int64 { return link.CountBacklinks(tx, d.Address, documentIDs) })
	if err := tx.Flush(ctx); err != nil {
		return err
	}
	for i, count := range linkCounts {
		if *count > 0 {
			return linkcheck.NewProtectedError(live[i].Address, *count)
		}
	}
	return nil
}

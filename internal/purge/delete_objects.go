package purge

import (
	"cmp"
	"context"
	"time"

	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/document/derived"
	"github.com/docket/docket/internal/job"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/postgres"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

// progressInterval is the minimum time between two updates of a purge's count of deleted objects.
const progressInterval = 500 * time.Millisecond

// JobKind is the kind of job that finishes a purge.
var JobKind = job.Kind{
	Value: job.Purge, WorkflowType: "Purge", Unit: "objects", Parallelism: 1, PageSize: 1, MustComplete: true,
	Stages: []job.Stage{{Name: "EraseJobRecords", IsDone: (*job.Job).HasPosition}, {Name: "DeleteObjects"}},
}

// NewJobHandler returns the handler of purge jobs.
func (p *Purger) NewJobHandler() job.Handler {
	return job.Handler{Kind: job.Purge, NewStep: func() job.Step { return p.runStage }}
}

func (p *Purger) runStage(ctx context.Context, j *job.Job, _ int) error {
	receipt, err := p.GetReceipt(ctx, j.Key())
	if err != nil {
		return err
	}
	if j.HasPosition() {
		return p.deleteObjects(ctx, j, receipt)
	}
	if err := p.eraseJobItems(ctx, j, receipt); err != nil {
		return err
	}
	return p.jobs.RecordCheckpoint(ctx, j, job.Checkpoint{Position: "objects"}, nil)
}

// deleteObjects finishes a purge. It touches nothing that is live, so the document may have been saved again.
// It ends with one whole pass of the reaper over the account, which also deletes what rejected saves and bridges have left.
func (p *Purger) deleteObjects(ctx context.Context, j *job.Job, receipt *repov2.PurgeReceipt) error {
	// A move that was copying one of the objects abandons the copy, or loses its lease.
	isCopying, err := p.catalog.IsCopyingPurgedObject(ctx, j.GetAccountId())
	if err != nil {
		return err
	}
	logErr := p.writeLogRecord(ctx, receipt)
	reportedAt := time.Now()
	report := func(deletedCount int) {
		_ = p.jobs.RaiseSucceeded(ctx, j, j.GetSucceeded()+int64(deletedCount)) // the count is only for display
		reportedAt = time.Now()
	}
	deletedCount, err := p.objects.Reap(ctx, j.GetAccountId(), func(deletedCount int) {
		if time.Since(reportedAt) > progressInterval {
			report(deletedCount)
		}
	})
	err = cmp.Or(err, logErr)
	if err == nil && isCopying {
		err = errs.NewUnavailable("storage", "a move is still copying a purged object")
	}
	if err != nil {
		report(deletedCount)
		return err
	}
	return p.jobs.RecordCheckpoint(ctx, j, job.Checkpoint{Done: true}, func(tx *postgres.Tx) {
		job.MarkAllSucceeded(tx, j, receipt.GetBytes())
		catalog.InsertPurgeEvents(tx, docketv1.EventKind_EVENT_KIND_PURGE_COMPLETE, receipt.GetDocuments())
	})
}

// eraseJobItems erases what jobs have of the archive entries that receipt lists.
func (p *Purger) eraseJobItems(ctx context.Context, j *job.Job, receipt *repov2.PurgeReceipt) error {
	for _, purged := range receipt.GetDocuments() {
		address := purged.GetAddress()
		if !document.IsEntry(address) {
			continue
		}
		item := job.PurgedItem{Archive: address.GetGraphAddressId(), ItemID: address.GetDocId(), ThroughRevision: purged.GetThroughRevision()}
		if err := p.jobs.EraseItem(ctx, j, item, derived.ErrOriginalChanged.Item); err != nil {
			return err
		}
	}
	return nil
}

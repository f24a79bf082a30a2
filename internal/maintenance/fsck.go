package maintenance

import (
	"cmp"
	"context"
	"errors"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/docket/docket/internal/auth"
	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/job"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/postgres"
	"github.com/docket/docket/internal/storage/object"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	storagev1 "github.com/docket/docket/proto/docket/storage/v1"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

// verifyBytes ends a page, whose small objects are held together.
const verifyBytes = 16 << 20

// StartFsck starts to verify an account, or the whole store.
func (m *Maintainer) StartFsck(ctx context.Context, req *docketv1.StartFsckRequest) (*job.Job, error) {
	return m.jobs.Start(ctx, auth.Operator, job.Request{
		Account: req.GetAccountId(), OperationID: req.GetOperationId(), Kind: job.Fsck, Order: &storagev1.JobOrder{BytesPerSecond: req.GetBytesPerSecond()},
	})
}

// newVerifyStep returns a step that keeps one job's rate from page to page.
func (m *Maintainer) newVerifyStep() job.Step {
	var throttle *rate.Limiter
	return func(ctx context.Context, j *job.Job, pageSize int) error {
		if throttle == nil {
			limit := cmp.Or(rate.Limit(j.Order.GetBytesPerSecond()), rate.Inf)
			throttle = rate.NewLimiter(limit, object.ChunkSize)
		}
		return m.verifyPage(ctx, j, pageSize, throttle)
	}
}

func (m *Maintainer) verifyPage(ctx context.Context, j *job.Job, pageSize int, throttle *rate.Limiter) error {
	objects, checkpoint, err := m.readNextPage(ctx, j, objectQuery{from: `objects o WHERE ` + referencedSQL, args: []any{j.GetAccountId()}}, pageSize, verifyBytes)
	if err != nil {
		return err
	}
	var small []catalog.ID
	for _, v := range objects {
		if v.Size <= object.ChunkSize {
			small = append(small, v.ID)
		}
	}
	inline, err := m.catalog.ReadInlineObjects(ctx, small)
	if err != nil {
		return err
	}
	results := make([]error, len(objects))
	var group errgroup.Group
	group.SetLimit(j.GetParallelism())
	for i, v := range objects {
		v.Unverified = inline[v.ID]
		group.Go(func() error {
			results[i] = m.objects.Verify(ctx, v.Ref, func(bytes int) error { return throttle.WaitN(ctx, bytes) })
			return nil
		})
	}
	_ = group.Wait() // none fails
	damaged := map[catalog.ID]string{}
	for i, err := range results {
		switch {
		case err == nil:
			checkpoint.Succeeded, checkpoint.Bytes = checkpoint.Succeeded+1, checkpoint.Bytes+objects[i].Size
		case errors.Is(err, object.ErrPurged):
			checkpoint.Skip(objects[i].formatID(), "it has been purged")
		case errs.HasReason(err, repov2.Reason_DATA_LOSS):
			m.log.Error("stored bytes are damaged", "workflow", j.GetWorkflowId(), "cause", errs.From(err).Code())
			damaged[objects[i].ID] = job.FormatFailure(err)
		default:
			return err
		}
	}
	return m.jobs.RecordCheckpoint(ctx, j, checkpoint, func(tx *postgres.Tx) {
		for id, reason := range damaged {
			recordObjectFailure(tx, j, id, reason)
		}
		if checkpoint.Done {
			job.InsertFailures(tx, j, `
				SELECT format('schema %s of account %s', sha256, account_id), 'it fails its SHA-256', NULL::bigint FROM schemas
				WHERE $2 IN ('', account_id) AND encode(sha256(descriptor_set), 'hex') <> sha256`, j.GetAccountId())
		}
	})
}

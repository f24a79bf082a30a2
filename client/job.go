package client

import (
	"context"
	"iter"
	"time"

	"github.com/cenkalti/backoff/v7"

	docketv1 "github.com/docket/docket/proto/docket/v1"
)

// StartArchiveJob starts to bridge or classify a whole archive. It sets the request's operation id if it has none.
func (c *Client) StartArchiveJob(ctx context.Context, req *docketv1.StartArchiveJobRequest) (*docketv1.Job, error) {
	reply, err := operate(ctx, c, c.Jobs.StartArchiveJob, req, &req.OperationId)
	return reply.GetJob(), err
}

// Job returns a job as it stands.
func (c *Client) Job(ctx context.Context, account, operationID string) (*docketv1.Job, error) {
	reply, err := unary(ctx, c, c.Jobs.GetJob, &docketv1.GetJobRequest{AccountId: account, OperationId: operationID})
	return reply.GetJob(), err
}

// AwaitJob returns a job once it has ended, and tells progress of it meanwhile if that is not nil. The job goes on if the context ends.
func (c *Client) AwaitJob(ctx context.Context, job *docketv1.Job, progress func(*docketv1.Job)) (_ *docketv1.Job, err error) {
	delays := &backoff.ExponentialBackOff{InitialInterval: 20 * time.Millisecond, Multiplier: 1.25, MaxInterval: 500 * time.Millisecond}
	for err == nil && job.GetState() == docketv1.JobState_JOB_STATE_RUNNING {
		if progress != nil {
			progress(job)
		}
		waitForRetry(ctx, delays)
		job, err = c.Job(ctx, job.GetAccountId(), job.GetOperationId())
	}
	return job, err
}

// JobFailures yields the entries that a job has failed on.
func (c *Client) JobFailures(ctx context.Context, job *docketv1.Job) iter.Seq2[*docketv1.JobFailure, error] {
	return c.listJobItems(ctx, job, false)
}

// ListSkippedItems yields the items that a job has skipped, each with its reason.
func (c *Client) ListSkippedItems(ctx context.Context, job *docketv1.Job) iter.Seq2[*docketv1.JobFailure, error] {
	return c.listJobItems(ctx, job, true)
}

func (c *Client) listJobItems(ctx context.Context, job *docketv1.Job, skipped bool) iter.Seq2[*docketv1.JobFailure, error] {
	return Pages(func(token string) ([]*docketv1.JobFailure, string, error) {
		page, err := unary(ctx, c, c.Jobs.ListJobFailures, &docketv1.ListJobFailuresRequest{
			AccountId: job.GetAccountId(), OperationId: job.GetOperationId(), PageSize: fullPage, PageToken: token, Skipped: skipped,
		})
		return page.GetFailures(), page.GetNextPageToken(), err
	})
}

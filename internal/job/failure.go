package job

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/platform/pagination"
	"github.com/docket/docket/internal/postgres"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

// InsertFailures records the rows of a query as failures, each once: what it is, the reason, and any document. The query's arguments begin at $2.
func InsertFailures(tx *postgres.Tx, job *Job, query string, args ...any) {
	tx.Exec(`
		WITH found AS (INSERT INTO job_failures (job_id, entry_id, reason, document_id) SELECT $1, * FROM (`+query+`) q ON CONFLICT DO NOTHING RETURNING 1)
		UPDATE jobs SET failed = failed + (SELECT count(*) FROM found) WHERE job_id = $1`, append([]any{job.ID}, args...)...)
}

// ListFailures returns a page of what a job has failed on, or skipped.
func (s *Store) ListFailures(ctx context.Context, job *Job, req *docketv1.ListJobFailuresRequest) (*docketv1.ListJobFailuresResponse, error) {
	scope := fmt.Sprint(job.ID)
	if req.GetSkipped() {
		scope += " skipped"
	}
	p, err := pagination.Parse(req, scope)
	if err != nil {
		return nil, err
	}
	reply := &docketv1.ListJobFailuresResponse{}
	err = s.db.Query(ctx, func(row pgx.Row) error {
		var (
			failure  = &docketv1.JobFailure{}
			segments []string
		)
		err := row.Scan(&failure.EntryId, &failure.Reason, &segments)
		if segments != nil {
			failure.Address = &repov2.NodeAddress{AccountId: segments[0], GraphId: segments[1], GraphAddressId: segments[2], DocId: segments[3]}
		}
		reply.Failures = append(reply.Failures, failure)
		return err
	}, `
		SELECT entry_id, reason, (SELECT ARRAY[account_id, graph_id, graph_address_id, doc_id] FROM documents WHERE document_id = f.document_id)
		FROM job_failures f WHERE job_id = $1 AND entry_id > $2 AND skipped = $4 ORDER BY entry_id LIMIT $3`,
		job.ID, p.After, p.FetchCount(), req.GetSkipped())
	reply.Failures, reply.NextPageToken = pagination.Trim(p, reply.GetFailures(), (*docketv1.JobFailure).GetEntryId)
	return reply, err
}

// FormatFailure returns an error's message with its detail, for the operator.
func FormatFailure(err error) string {
	failure := errs.From(err)
	if failure.Detail == "" {
		return failure.Error()
	}
	return fmt.Sprintf("%s (%s)", failure.Error(), failure.Detail)
}

package purge

import (
	"cmp"
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/job"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/platform/pagination"
	"github.com/docket/docket/internal/postgres"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

// insertReceipt stores the receipt of a purge that has a job.
func insertReceipt(tx *postgres.Tx, receipt *repov2.PurgeReceipt) {
	tx.Exec(`INSERT INTO purges (account_id, purge_id, log_name, receipt) VALUES ($1, $2, $3, $4)`,
		receipt.GetAccountId(), receipt.GetPurgeId(), formatLogName(receipt), postgres.Encode(receipt))
	job.SetTotal(tx, getJobKey(receipt), receipt.GetObjects())
}

func getJobKey(receipt *repov2.PurgeReceipt) catalog.Key {
	return catalog.Key{Account: receipt.GetAccountId(), OperationID: receipt.GetPurgeId()}
}

// Import records an exported purge as complete, unless its id is taken.
func Import(tx *postgres.Tx, accountID string, record *docketv1.PurgeRecord) {
	receipt := record.GetReceipt()
	req := job.Request{Account: accountID, OperationID: receipt.GetPurgeId(), Kind: job.Purge, Order: record.GetOrder()}
	job.ImportCompleted(tx, receipt.GetCaller(), req, receipt.GetObjects(), receipt.GetBytes(), receipt.GetPurgedAt().AsTime())
	tx.Exec(`
		INSERT INTO purges (account_id, purge_id, log_name, receipt)
		SELECT account_id, operation_id, $4, $5 FROM jobs WHERE account_id = $1 AND operation_id = $2 AND kind = $3
		ON CONFLICT DO NOTHING`, accountID, receipt.GetPurgeId(), int16(job.Purge), formatLogName(receipt), postgres.Encode(receipt))
}

func (p *Purger) queryReceipts(ctx context.Context, condition string, args ...any) (found []*repov2.PurgeReceipt, err error) {
	err = p.db.Query(ctx, func(row pgx.Row) error {
		var (
			r        *repov2.PurgeReceipt
			complete bool
			deleted  int64
		)
		if err := row.Scan(postgres.Decoded(&r), &complete, &deleted); err != nil {
			return err
		}
		r.Complete, r.ObjectsDeleted = complete, deleted
		r.WorkflowUrl = p.jobs.GetWorkflowURL(job.Purge, getJobKey(r))
		found = append(found, r)
		return nil
	}, `SELECT receipt, state <> 1, succeeded FROM purges p JOIN jobs j ON (j.account_id, operation_id) = (p.account_id, purge_id) WHERE p.account_id = $1 AND `+condition, args...)
	return found, err
}

// GetReceipt returns a purge as it stands.
func (p *Purger) GetReceipt(ctx context.Context, key catalog.Key) (*repov2.PurgeReceipt, error) {
	found, err := p.queryReceipts(ctx, `purge_id = $2`, key.Account, key.OperationID)
	if err != nil || len(found) == 0 {
		return nil, cmp.Or(err, error(errs.NewNotFound("account %q has no purge %q", key.Account, key.OperationID)))
	}
	return found[0], nil
}

// ListReceipts returns a page of an account's purges.
func (p *Purger) ListReceipts(ctx context.Context, req *docketv1.ListPurgesRequest) (*docketv1.ListPurgesResponse, error) {
	pager, err := pagination.Parse(req, req.GetAccountId())
	if err != nil {
		return nil, err
	}
	found, err := p.queryReceipts(ctx, `purge_id > $2 ORDER BY purge_id LIMIT $3`, req.GetAccountId(), pager.After, pager.FetchCount())
	reply := &docketv1.ListPurgesResponse{}
	reply.Receipts, reply.NextPageToken = pagination.Trim(pager, found, (*repov2.PurgeReceipt).GetPurgeId)
	return reply, err
}

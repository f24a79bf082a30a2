package retention

import (
	"context"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/docket/docket/internal/account"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/postgres"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

// retainedUntilSQL is the later of the own date of the document $1, and the account's default from its last save. It is null without either.
const retainedUntilSQL = `
	SELECT greatest((SELECT until FROM retentions WHERE document_id = $1), (
		SELECT committed_at + nullif(retention_days, 0) * interval '24 hours' FROM revisions
		WHERE document_id = $1 AND revision > purged_through AND NOT tombstone ORDER BY revision DESC LIMIT 1))
	FROM documents JOIN accounts USING (account_id) WHERE document_id = $1`

// ExtendRetention extends a document's retention or the account's default, and returns them as they stand.
func (s *Store) ExtendRetention(ctx context.Context, req *docketv1.ExtendRetentionRequest) (*docketv1.ExtendRetentionResponse, error) {
	var (
		reply       = &docketv1.ExtendRetentionResponse{}
		own, latest *time.Time
		until       = req.GetUntil().AsTime().Truncate(time.Microsecond)
	)
	err := s.db.Transact(ctx, func(tx *postgres.Tx) error {
		if req.DefaultDays != nil {
			lockProtections(tx, req.GetAccountId())
			account.ExtendDefaultRetention(tx, req.GetAccountId(), req.GetDefaultDays())
		}
		tx.Query(postgres.Into(&reply.DefaultDays), `SELECT retention_days FROM accounts WHERE account_id = $1`, req.GetAccountId())
		return nil
	})
	if err == nil && req.GetAddress() != nil {
		on := &docketv1.HoldTarget{Target: &docketv1.HoldTarget_Address{Address: req.GetAddress()}}
		err = s.changeDocument(ctx, req.GetAccountId(), on, func(tx *postgres.Tx, documentID int64) {
			if req.GetUntil() != nil {
				tx.Query(postgres.Into(&own), `
					INSERT INTO retentions AS r VALUES ($1, $2)
					ON CONFLICT (document_id) DO UPDATE SET until = greatest(r.until, $2) RETURNING until`, documentID, until)
			}
			tx.Query(postgres.Into(&latest), retainedUntilSQL, documentID)
		})
	}
	switch {
	case err != nil:
		return nil, err
	case req.DefaultDays != nil && reply.GetDefaultDays() > req.GetDefaultDays():
		return nil, errs.New(repov2.Reason_UNDER_RETENTION, "default_days: it is %d already, and can only be extended", reply.GetDefaultDays())
	case own != nil && own.After(until):
		return nil, errs.New(repov2.Reason_UNDER_RETENTION, "until: it is %s already, and can only be extended", own.UTC().Format(time.RFC3339))
	case latest != nil:
		reply.Until = timestamppb.New(*latest)
	}
	return reply, nil
}

// ImportRetention extends a document's retention to the exported date. The document must have a row.
func ImportRetention(tx *postgres.Tx, accountID string, record *docketv1.RetentionRecord) {
	address := record.GetAddress()
	tx.Exec(`
		INSERT INTO retentions AS r
		SELECT document_id, $5 FROM documents WHERE (account_id, graph_id, graph_address_id, doc_id) = ($1, $2, $3, $4)
		ON CONFLICT (document_id) DO UPDATE SET until = greatest(r.until, $5)`,
		accountID, address.GetGraphId(), address.GetGraphAddressId(), address.GetDocId(), record.GetUntil().AsTime())
}

// Package account owns the table accounts. Other packages change an account's settings through its functions.
package account

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/docket/docket/internal/auth"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/platform/pagination"
	"github.com/docket/docket/internal/postgres"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

// Drives keeps the drives of accounts.
type Drives interface {
	// InsertDefaults queues the creation of the two default drives of an account that tx has inserted.
	InsertDefaults(tx *postgres.Tx, accountID string)
	// ListDefaults returns the default drives of some accounts, those for intake first.
	ListDefaults(ctx context.Context, caller *auth.Caller, accountIDs []string) ([]*repov2.Drive, error)
}

// Store creates and reads accounts.
type Store struct {
	db     *postgres.DB
	drives Drives
}

// NewStore returns the accounts in db.
func NewStore(db *postgres.DB, drives Drives) *Store { return &Store{db: db, drives: drives} }

// NewNotFoundError is the error for an account that does not exist.
func NewNotFoundError(id string) error {
	return errs.NewNotFound("account %q does not exist", id)
}

// Create adds an account with its two drives, which follow the host.
func (d *Store) Create(ctx context.Context, req *repov2.CreateAccountRequest) (*repov2.Account, error) {
	var created bool
	err := d.db.Transact(ctx, func(tx *postgres.Tx) error {
		tx.Query(postgres.Into(&created),
			`INSERT INTO accounts (account_id, display_name) VALUES ($1, $2) ON CONFLICT DO NOTHING RETURNING true`,
			req.GetAccountId(), req.GetDisplayName())
		if err := tx.Flush(ctx); err != nil || !created {
			return err
		}
		d.drives.InsertDefaults(tx, req.GetAccountId())
		return nil
	})
	if err != nil {
		return nil, err
	}
	if !created {
		return nil, errs.New(repov2.Reason_ACCOUNT_EXISTS, "account_id: account %q exists already", req.GetAccountId())
	}
	return d.Get(ctx, auth.Operator, req.GetAccountId())
}

// Get returns one account.
func (d *Store) Get(ctx context.Context, caller *auth.Caller, id string) (*repov2.Account, error) {
	if err := caller.AuthorizeAccount(id); err != nil {
		return nil, err
	}
	found, err := d.find(ctx, caller, `WHERE account_id = $1`, id)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, NewNotFoundError(id)
	}
	return found[0], nil
}

// List returns a page of the accounts that a caller reaches.
func (d *Store) List(ctx context.Context, caller *auth.Caller, req *repov2.ListAccountsRequest) (*repov2.ListAccountsResponse, error) {
	p, err := pagination.Parse(req, "")
	if err != nil {
		return nil, err
	}
	const reached = `WHERE ($1 OR account_id = ANY($2::text[]))`
	found, err := d.find(ctx, caller, reached+` AND account_id > $3 ORDER BY account_id LIMIT $4`, caller.IsOperator(), caller.Accounts(), p.After, p.FetchCount())
	if err != nil {
		return nil, err
	}
	reply := &repov2.ListAccountsResponse{}
	reply.Accounts, reply.NextPageToken = pagination.Trim(p, found, (*repov2.Account).GetAccountId)
	return reply, d.db.Query(ctx, postgres.Into(&reply.TotalCount), `SELECT count(*) FROM accounts `+reached, caller.IsOperator(), caller.Accounts())
}

func (d *Store) find(ctx context.Context, caller *auth.Caller, condition string, args ...any) (found []*repov2.Account, err error) {
	byID := map[string]*repov2.Account{}
	err = d.db.Query(ctx, func(row pgx.Row) error {
		var (
			account repov2.Account
			created time.Time
		)
		err := row.Scan(&account.AccountId, &account.DisplayName, &created)
		account.CreatedAt = timestamppb.New(created)
		found, byID[account.GetAccountId()] = append(found, &account), &account
		return err
	}, `SELECT account_id, display_name, created_at FROM accounts `+condition, args...)
	if err != nil {
		return nil, err
	}
	drives, err := d.drives.ListDefaults(ctx, caller, slices.Collect(maps.Keys(byID)))
	for _, each := range drives {
		owner := byID[each.GetAccountId()]
		owner.Drives = append(owner.Drives, each)
	}
	return found, err
}

// Import makes an account the one that was exported. It refuses an account that has documents or settings of its own.
func (d *Store) Import(ctx context.Context, a *docketv1.AccountIdentity) error {
	if _, err := d.Create(ctx, &repov2.CreateAccountRequest{AccountId: a.GetAccountId()}); err != nil && !errs.HasReason(err, repov2.Reason_ACCOUNT_EXISTS) {
		return err
	}
	var adopted bool
	err := d.db.Write(ctx, postgres.Into(&adopted), `
		UPDATE accounts SET created_at = $2, display_name = $3, retention_days = greatest(retention_days, $4)
		WHERE account_id = $1 AND (created_at = $2 OR (schema_generation + policy_generation = 0 AND NOT EXISTS (SELECT FROM documents WHERE account_id = $1 AND revision > 0)))
		RETURNING true`, a.GetAccountId(), a.GetCreatedAt().AsTime(), a.GetDisplayName(), a.GetRetentionDays())
	if err == nil && !adopted {
		return errs.New(repov2.Reason_ACCOUNT_EXISTS,
			"the account %q has documents, schemas or a policy that did not come from this export, and an import overwrites nothing; import into an empty store", a.GetAccountId())
	}
	return err
}

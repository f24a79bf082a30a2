// Package policy keeps each account's ingest policy, and judges files and documents by it.
package policy

import (
	"cmp"
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/maypok86/otter/v2"

	"github.com/docket/docket/internal/account"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/postgres"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

const cachedPolicies = 1000

// Store is the policies of all accounts.
type Store struct {
	db       *postgres.DB
	compiled *otter.Cache[version, *Policy]
}

type version struct {
	account    string
	generation int64
}

// NewStore returns the policies in a catalog.
func NewStore(db *postgres.DB) *Store {
	return &Store{db: db, compiled: otter.Must(&otter.Options[version, *Policy]{MaximumSize: cachedPolicies})}
}

// Set makes a policy an account's newest, if it compiles.
func (b *Store) Set(ctx context.Context, req *repov2.SetIngestPolicyRequest) (*repov2.SetIngestPolicyResponse, error) {
	if _, err := compile(req.GetPolicy()); err != nil {
		return nil, err
	}
	reply := &repov2.SetIngestPolicyResponse{}
	return reply, b.db.Transact(ctx, func(tx *postgres.Tx) (err error) {
		reply.Generation, err = account.IncrementGeneration(ctx, tx, req.GetAccountId(), account.PolicyGeneration)
		if err != nil || reply.GetGeneration() == 0 {
			return cmp.Or(err, account.NewNotFoundError(req.GetAccountId()))
		}
		tx.Exec(`INSERT INTO policies (account_id, generation, policy) VALUES ($1, $2, coalesce($3::bytea, ''))`,
			req.GetAccountId(), reply.GetGeneration(), postgres.Encode(req.GetPolicy()))
		return nil
	})
}

// Import adds an exported policy. The next flush fails if the account has a different one in that generation.
func Import(tx *postgres.Tx, accountID string, record *docketv1.PolicyRecord) {
	generation, setAt := record.GetGeneration(), record.GetSetAt().AsTime()
	tx.Query(func(pgx.Row) error { return account.NewImportConflictError("ingest policy") },
		`SELECT FROM policies WHERE account_id = $1 AND generation = $2 AND set_at <> $3`, accountID, generation, setAt)
	tx.Exec(`
		INSERT INTO policies (account_id, generation, set_at, policy) VALUES ($1, $2, $3, coalesce($4::bytea, ''))
		ON CONFLICT DO NOTHING`, accountID, generation, setAt, postgres.Encode(record.GetPolicy()))
	account.RaiseGeneration(tx, accountID, account.PolicyGeneration, generation)
}

// Get returns an account's newest policy.
func (b *Store) Get(ctx context.Context, owner string) (*repov2.GetIngestPolicyResponse, error) {
	reply := &repov2.GetIngestPolicyResponse{}
	err := b.db.Query(ctx, postgres.Into(&reply.Generation, postgres.Decoded(&reply.Policy)), `
		SELECT policy_generation, coalesce((SELECT policy FROM policies WHERE account_id = $1 AND generation = policy_generation), '')
		FROM accounts WHERE account_id = $1`, owner)
	if err == nil && reply.GetPolicy() == nil {
		return nil, account.NewNotFoundError(owner)
	}
	return reply, err
}

var defaultPolicy = &Policy{}

// GetGeneration returns one of an account's policies.
func (b *Store) GetGeneration(ctx context.Context, owner string, generation int64) (*Policy, error) {
	if generation == 0 {
		return defaultPolicy, nil
	}
	if policy, cached := b.compiled.GetIfPresent(version{owner, generation}); cached {
		return policy, nil
	}
	var stated *repov2.IngestPolicy
	if err := b.db.Query(ctx, postgres.Into(postgres.Decoded(&stated)), `SELECT policy FROM policies WHERE account_id = $1 AND generation = $2`, owner, generation); err != nil {
		return nil, err
	}
	policy, err := compile(stated)
	if err != nil || stated == nil {
		return nil, errs.NewInternal("a stored ingest policy is missing or does not compile")
	}
	b.compiled.Set(version{owner, generation}, policy)
	return policy, nil
}

// Package grant keeps writer grants: those that an operator gives to pipeline
// steps, and those that follow the account bindings.
package grant

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/docket/docket/internal/auth"
	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/platform/pagination"
	"github.com/docket/docket/internal/postgres"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

// The issuers of grants.
const (
	byOperator = "operator"
	byBindings = "repo-account-bindings"
)

// scope are the columns in which no two grants in force agree.
const scope = `account_id, principal, graph_id, graph_address_id, module_id, connector_id, allow_create`

// Store creates, revokes and lists grants.
type Store struct {
	db *postgres.DB
}

// NewStore returns the grants in db.
func NewStore(db *postgres.DB) *Store { return &Store{db: db} }

// Create grants a step, in an account that exists.
func (b *Store) Create(ctx context.Context, req *docketv1.CreateGrantRequest) (*docketv1.Grant, error) {
	if err := document.CheckGraph(req.GetAccountId(), req.GetGraphId()); err != nil {
		return nil, errs.NewMalformed("graph_id: %v", err)
	}
	if req.GetPrincipal() == auth.Operator.Name {
		return nil, errs.NewMalformed("principal: the operator needs no grant")
	}
	values := []any{req.GetAccountId(), req.GetPrincipal(), req.GetGraphId(), req.GetGraphAddressId(), req.GetModuleId(), "", req.GetAllowCreate()}
	if err := b.db.Write(ctx, postgres.Into(), `
		INSERT INTO grants (`+scope+`, grant_id, issuer) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT DO NOTHING`,
		append(values, catalog.NewID(), byOperator)...); err != nil {
		return nil, err
	}
	return b.findOne(ctx, `(`+scope+`) = ($1, $2, $3, $4, $5, $6, $7) ORDER BY revoked_at DESC NULLS FIRST LIMIT 1`, values...)
}

// Revoke ends a step's grant. One that has ended stays as it is.
func (b *Store) Revoke(ctx context.Context, req *docketv1.RevokeGrantRequest) (*docketv1.Grant, error) {
	const named = `account_id = $1 AND grant_id = $2`
	grant, err := b.findOne(ctx, named, req.GetAccountId(), req.GetGrantId())
	if err != nil {
		return nil, err
	}
	if grant.GetIssuer() == byBindings {
		return nil, errs.NewMalformed("grant_id: this grant follows PROTOMOLT_ACCOUNT_BINDINGS; take it out of that file")
	}
	if err := b.db.Transact(ctx, func(tx *postgres.Tx) error {
		revoke(tx, []catalog.ID{uuid.MustParse(grant.GetGrantId())})
		return nil
	}); err != nil {
		return nil, err
	}
	return b.findOne(ctx, named, req.GetAccountId(), req.GetGrantId())
}

// List returns a page of the grants that a caller may see.
func (b *Store) List(ctx context.Context, caller *auth.Caller, req *docketv1.ListGrantsRequest) (*docketv1.ListGrantsResponse, error) {
	p, err := pagination.Parse(req, fmt.Sprint(req.GetIncludeRevoked(), req.GetAccountId()))
	if err != nil {
		return nil, err
	}
	after, err := uuid.Parse(cmp.Or(p.After, uuid.Nil.String()))
	if err != nil {
		return nil, pagination.ErrToken
	}
	found, err := b.find(ctx, `account_id = $1 AND grant_id > $2 AND ($3 OR principal = $4) AND ($5 OR revoked_at IS NULL) ORDER BY grant_id LIMIT $6`,
		req.GetAccountId(), catalog.ID(after), caller.IsOperator(), caller.Name, req.GetIncludeRevoked(), p.FetchCount())
	reply := &docketv1.ListGrantsResponse{}
	reply.Grants, reply.NextPageToken = pagination.Trim(p, found, (*docketv1.Grant).GetGrantId)
	return reply, err
}

// RequireWriter refuses a caller that may write nothing in an account.
func (b *Store) RequireWriter(ctx context.Context, caller *auth.Caller, account string) error {
	if err := caller.AuthorizeAccount(account); err != nil || caller.IsOperator() {
		return err
	}
	found, err := b.find(ctx, `account_id = $1 AND principal = $2 AND revoked_at IS NULL LIMIT 1`, account, caller.Name)
	if err == nil && len(found) == 0 {
		return errs.New(repov2.Reason_WRITE_DENIED, "this call is for writers, and the principal %q has no writer grant in account %q", caller.Name, account)
	}
	return err
}

func (b *Store) findOne(ctx context.Context, condition string, args ...any) (*docketv1.Grant, error) {
	found, err := b.find(ctx, condition, args...)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, errs.NewNotFound("grant_id: the account has no such grant")
	}
	return found[0], nil
}

func (b *Store) find(ctx context.Context, condition string, args ...any) (found []*docketv1.Grant, err error) {
	err = b.db.Query(ctx, func(row pgx.Row) error {
		var (
			g       docketv1.Grant
			created time.Time
			revoked *time.Time
		)
		err := row.Scan(&g.AccountId, &g.Principal, &g.GraphId, &g.GraphAddressId, &g.ModuleId, &g.ConnectorId, &g.AllowCreate,
			&g.GrantId, &g.Issuer, &created, &revoked)
		if g.CreatedAt = timestamppb.New(created); revoked != nil {
			g.RevokedAt = timestamppb.New(*revoked)
		}
		found = append(found, &g)
		return err
	}, `SELECT `+scope+`, grant_id::text, issuer, created_at, revoked_at FROM grants WHERE `+condition, args...)
	return found, err
}

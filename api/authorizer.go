// Package api is the front end: the gRPC services and the NewHTTPServer routes. Each authorizes a call, passes it to the
// packages in internal, and shapes the reply. Package transport admits, frames and records the calls.
package api

import (
	"cmp"
	"context"

	"github.com/docket/docket/api/transport"
	"github.com/docket/docket/internal/account"
)

// authorizer checks the caller of an admitted call against an account.
type authorizer struct {
	accounts *account.Store
}

// requireAccount refuses an account that the caller is not bound to, and then one that does not exist.
func (a authorizer) requireAccount(ctx context.Context, accountID string) error {
	_, err := a.accounts.Get(ctx, transport.GetCaller(ctx), accountID)
	return err
}

// requireOperator is requireAccount for the operator alone.
func (a authorizer) requireOperator(ctx context.Context, accountID string) error {
	return cmp.Or(a.requireAccount(ctx, accountID), transport.GetCaller(ctx).RequireOperator())
}

// requireStoreOperator is requireOperator for a call in which an empty accountID means the whole store.
func (a authorizer) requireStoreOperator(ctx context.Context, accountID string) error {
	if accountID == "" {
		return transport.GetCaller(ctx).RequireOperator()
	}
	return a.requireOperator(ctx, accountID)
}

// requirePurgeAdmin is requireAccount for a purge administrator alone.
func (a authorizer) requirePurgeAdmin(ctx context.Context, accountID string) error {
	return cmp.Or(a.requireAccount(ctx, accountID), transport.GetCaller(ctx).RequirePurgeAdmin())
}

// requireOperatorOrPurgeAdmin is requireAccount for either of the two.
func (a authorizer) requireOperatorOrPurgeAdmin(ctx context.Context, accountID string) error {
	if transport.GetCaller(ctx).RequirePurgeAdmin() == nil {
		return a.requireAccount(ctx, accountID)
	}
	return a.requireOperator(ctx, accountID)
}

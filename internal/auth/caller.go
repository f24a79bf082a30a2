// Package auth says who a caller is, and where it may go. What it may do with
// a document is decided by the SQL function permits, from the identities given here.
package auth

import (
	"slices"

	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/platform/errs"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

// Caller is whoever makes a call. One made without a binding may go nowhere.
type Caller struct {
	Name string
	// Viewer is what access rules see of it, inside the accounts that it reaches.
	Viewer  catalog.Viewer
	binding *docketv1.AccountBinding
	// hasAllAccounts binds it to every account.
	hasAllAccounts bool
}

// Operator has process authority.
var Operator = &Caller{Name: "operator", Viewer: catalog.ProcessViewer}

// localAdmin is the purge administrator of `docket dev`. It has no identity, and so reads no document.
var localAdmin = &Caller{Name: "purge-admin", binding: &docketv1.AccountBinding{Principal: "purge-admin", PurgeAdmin: true}, hasAllAccounts: true}

func newBoundCaller(binding *docketv1.AccountBinding) *Caller {
	named := "principal:" + binding.GetPrincipal()
	if len(binding.GetAclIdentities()) == 0 {
		// Otherwise it could not be given what it uploads.
		binding.AclIdentities = []*docketv1.AclIdentity{{Identity: named}}
	}
	identities := []string{foldedPublic, document.FoldIdentity(named)}
	for _, each := range binding.GetAclIdentities() {
		identities = append(identities, document.FoldIdentity(each.GetIdentity()))
	}
	return &Caller{Name: binding.GetPrincipal(), Viewer: catalog.Viewer{Identities: identities}, binding: binding}
}

// RestoreCaller returns the caller of some work that has outlived its call, from what was kept of it.
// A principal has at least one identity, so any other caller without one is bound to no account.
func RestoreCaller(name, account string, identities []string) *Caller {
	switch {
	case len(identities) > 0:
		binding := &docketv1.AccountBinding{AccountIds: []string{account}}
		return &Caller{Name: name, Viewer: catalog.Viewer{Identities: identities}, binding: binding}
	case name == Operator.Name:
		return Operator
	default:
		return &Caller{Name: name}
	}
}

// IsOperator reports whether the caller has process authority.
func (c *Caller) IsOperator() bool { return c.Viewer.Process }

// Accounts returns those that a caller other than the operator is bound to.
func (c *Caller) Accounts() []string { return c.binding.GetAccountIds() }

// AuthorizeAccount refuses an account that the caller is not bound to, whether or not it exists.
func (c *Caller) AuthorizeAccount(account string) error {
	if c.IsOperator() || c.hasAllAccounts || slices.Contains(c.Accounts(), account) {
		return nil
	}
	return errs.New(repov2.Reason_ACCOUNT_NOT_BOUND, "the principal %q is not bound to account %q", c.Name, account)
}

// RequireOperator refuses all but the operator.
func (c *Caller) RequireOperator() error {
	if c.IsOperator() {
		return nil
	}
	return errs.New(repov2.Reason_OPERATOR_ONLY, "this call takes the operator token, and the caller is the principal %q", c.Name)
}

// RequirePurgeAdmin refuses all but a purge administrator, and so the operator too.
func (c *Caller) RequirePurgeAdmin() error {
	if c.binding.GetPurgeAdmin() {
		return nil
	}
	return errs.New(repov2.Reason_PURGE_DENIED, `%q is no purge administrator; give a principal's binding purge_admin, or run "docket dev --purge-admin", and set DOCKET_PURGE_TOKEN to its token`, c.Name)
}

// Describe returns what the caller may know of itself.
func (c *Caller) Describe() *docketv1.GetCallerResponse {
	return &docketv1.GetCallerResponse{Principal: c.Name, Operator: c.IsOperator(), Binding: c.binding}
}

// NewOwnRules returns the rules that open a document to each of the caller's identities. The operator has none.
func (c *Caller) NewOwnRules() (rules []*repov2.AccessRule) {
	for _, each := range c.binding.GetAclIdentities() {
		rules = append(rules,
			&repov2.AccessRule{Identity: each.GetIdentity(), Access: repov2.Access_ACCESS_READ},
			&repov2.AccessRule{Identity: each.GetIdentity(), Access: repov2.Access_ACCESS_WRITE})
	}
	return rules
}

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/docket/docket/client"
	"github.com/docket/docket/cmd/docket/host"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

const (
	mayRead  = repov2.Access_ACCESS_READ
	mayWrite = repov2.Access_ACCESS_WRITE
	mayNot   = repov2.Access_ACCESS_DENY
)

// staff binds a principal of each kind. Documents made by ruled are open to the reader and the writer.
const staff = `
bindings:
  - principal: outsider
    account_ids: [other]
    acl_identities: [{identity: readers}, {identity: writers}]
    intake_writers: [{account_id: other, datasource_id: files, allow_create: true}]
  - principal: stranger
    account_ids: [acme]
    intake_writers: [{account_id: acme, datasource_id: files, allow_create: true}]
  - principal: denied
    account_ids: [acme]
    acl_identities: [{identity: writers}, {identity: "Δέσποινας@example.com"}]
    intake_writers: [{account_id: acme, datasource_id: files, allow_create: true}]
  - principal: reader
    account_ids: [acme]
    acl_identities: [{identity: Readers}]
  - principal: writer
    account_ids: [acme, not-yet]
    acl_identities: [{identity: writers}]
    intake_writers: [{account_id: acme, datasource_id: files, allow_create: true}]
`

var principals = []string{"outsider", "stranger", "denied", "reader", "writer", "step", "unbound"}

func tokenOf(principal string) string {
	if principal == "operator" {
		return token
	}
	return principal + "-token-MARKER"
}

func policyOf(names ...string) string {
	var entries []string
	for _, name := range names {
		entries = append(entries, fmt.Sprintf(`{"name": %q, "token_sha256": %q}`, name, digest([]byte(tokenOf(name)))))
	}
	return `{"principals": [` + strings.Join(entries, ", ") + `]}`
}

// tenants returns the operator in the account acme, on a host with these bindings and a second account.
func tenants(t *testing.T, bindings string, adjust func(*host.Config)) *fixture {
	t.Parallel()
	f := own(t, func(c *host.Config) {
		c.PolicyFile, c.BindingsFile = filepath.Join(t.TempDir(), "policy.json"), filepath.Join(t.TempDir(), "bindings.yaml")
		must(0, os.WriteFile(c.PolicyFile, []byte(policyOf(principals...)), 0o600))
		must(0, os.WriteFile(c.BindingsFile, []byte(bindings), 0o600))
		if adjust != nil {
			adjust(c)
		}
	})
	for _, f.account = range []string{"other", "acme"} {
		must(f.Accounts.CreateAccount(f.ctx, &repov2.CreateAccountRequest{AccountId: f.account}))
	}
	return f
}

// as returns the fixture as a principal of the policy sees it.
func (f *fixture) as(principal string) *fixture { return f.bearing(tokenOf(principal)) }

func (f *fixture) bearing(token string) *fixture {
	through, s := *f, *f.store
	s.config.Token, through.store = token, &s
	s.Client = must(client.New(client.Config{Address: s.config.GRPC.Addr().String(), Token: token, Tries: 1}))
	f.t.Cleanup(func() { _ = s.Close() })
	return &through
}

type rules map[string]repov2.Access

var usualRules = rules{"readers": mayRead, "WRITERS": mayWrite, "ΔΈΣΠΟΙΝΑΣ@EXAMPLE.COM ": mayNot}

func (f *fixture) ruled(id string, given rules) *repov2.Document {
	doc := f.titled(id, "T")
	for identity, access := range given {
		doc.Ownership.AccessRules = append(doc.Ownership.AccessRules, &repov2.AccessRule{Identity: identity, Access: access})
	}
	return doc
}

func (f *fixture) sees(id string, revision int64) bool {
	f.t.Helper()
	_, err := f.Manifest(f.ctx, f.at(id), revision)
	if err != nil {
		f.Equal(repov2.Reason_NOT_FOUND, client.Failure(err).GetReason(), "%v", err)
	}
	return err == nil
}

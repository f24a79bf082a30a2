package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/docket/docket/client"
	"github.com/docket/docket/internal/auth"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

const scopedBindings = `
bindings:
  - principal: bench
    account_ids: [dev]
    acl_identities: [{identity: bench@example.com}, {identity: staff}, {identity: finance}, {identity: berlin}, {identity: on-call}]
    intake_writers: [{account_id: dev, datasource_id: bench, allow_create: true}]
`

var scopedRules = []*repov2.AccessRule{
	{Identity: "auditors", Access: repov2.Access_ACCESS_READ}, {Identity: "legal", Access: repov2.Access_ACCESS_READ},
	{Identity: "finance", Access: repov2.Access_ACCESS_WRITE}, {Identity: "contractors", Access: repov2.Access_ACCESS_DENY},
}

// scopedCost has a principal with five identities, and the operator, work on documents with four rules.
func scopedCost(ctx context.Context, scratch string) error {
	const target = 0.87 // 15% more time
	token, entry := auth.GenerateToken("bench")
	policy, bindings := filepath.Join(scratch, "policy.yaml"), filepath.Join(scratch, "bindings.yaml")
	if err := errors.Join(os.WriteFile(bindings, []byte(scopedBindings), 0o600),
		os.WriteFile(policy, fmt.Appendf(nil, "principals: [{name: bench, token_sha256: %q}]", entry.GetTokenSha256()), 0o600)); err != nil {
		return err
	}
	return withStore(ctx, scratch, func(operator *store) (err error) {
		scoped := *operator
		if scoped.Client, err = client.New(client.Config{Address: operator.dev.Env["DOCKET_ADDR"], Token: token}); err != nil {
			return err
		}
		defer scoped.Close()
		var count atomic.Int64
		saves := func(s *store) func() (float64, error) {
			return throughput(ctx, callers, func(ctx context.Context) error {
				doc := numbered(int(count.Add(1)) - 1)
				doc.Ownership.AccessRules = scopedRules
				return s.save(ctx, saveOf(doc, 0, core))
			})
		}
		gets := func(s *store) func() (float64, error) {
			return throughput(ctx, callers, func(ctx context.Context) error {
				address := addressOf(rand.IntN(int(count.Load())))
				got, err := s.Documents.GetDocument(ctx, &repov2.GetDocumentRequest{Address: address})
				if err == nil && got.GetDocument().GetDocId() != address.GetDocId() {
					return fmt.Errorf("document %s came back wrong", address.GetDocId())
				}
				return err
			})
		}
		if err := compare("/s", contender{"SaveDocument, scoped", target, saves(&scoped)}, contender{"SaveDocument, operator", 0, saves(operator)}); err != nil {
			return err
		}
		return compare("/s", contender{"GetDocument, scoped", target, gets(&scoped)}, contender{"GetDocument, operator", 0, gets(operator)})
	}, "PROTOMOLT_ACCESS_POLICY="+policy, "PROTOMOLT_ACCOUNT_BINDINGS="+bindings)
}

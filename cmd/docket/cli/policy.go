package cli

import (
	"context"
	"fmt"
	"strings"

	"buf.build/go/protoyaml"
	"github.com/spf13/cobra"

	"github.com/docket/docket/internal/platform/textfile"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

func policyCommand() *cobra.Command {
	return group("policy", "Set and show what an account lets in",
		command("set FILE", `Replace the ingest policy with one in JSON or YAML, from a file or standard input ("-")`, 1, onAccount, setPolicy),
		command("clear", "Accept everything again", 0, onAccount, func(ctx context.Context, c *call, _ []string) error {
			return c.replacePolicy(ctx, &repov2.IngestPolicy{})
		}),
		command("show", "Print the ingest policy, in a form that set reads", 0, onAccount, showPolicy))
}

func setPolicy(ctx context.Context, c *call, args []string) error {
	text, err := readText(args[0])
	if err != nil {
		return err
	}
	if strings.TrimSpace(string(text)) == "" {
		return fmt.Errorf(`%s is empty; "docket policy clear" accepts everything`, args[0])
	}
	policy := &repov2.IngestPolicy{}
	if err := textfile.Decode(args[0], text, policy); err != nil {
		return err
	}
	return c.replacePolicy(ctx, policy)
}

func (c *call) replacePolicy(ctx context.Context, policy *repov2.IngestPolicy) error {
	reply, err := c.Accounts.SetIngestPolicy(ctx, &repov2.SetIngestPolicyRequest{AccountId: c.account, Policy: policy})
	if err != nil {
		return err
	}
	return c.print(reply, fmt.Sprintf("policy %d of account %s is in force", reply.GetGeneration(), plain(c.account)))
}

func showPolicy(ctx context.Context, c *call, _ []string) error {
	reply, err := c.Accounts.GetIngestPolicy(ctx, &repov2.GetIngestPolicyRequest{AccountId: c.account})
	if err != nil {
		return err
	}
	text, err := protoyaml.MarshalOptions{UseProtoNames: true, Indent: 2}.Marshal(reply.GetPolicy())
	if err != nil {
		return err
	}
	return c.print(reply, strings.TrimSpace(string(text)))
}

package cli

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/docket/docket/internal/auth"
	"github.com/docket/docket/internal/platform/errs"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

func whoamiCommand() *cobra.Command {
	return command("whoami", "Show who the store takes you for", 0, onStore, func(ctx context.Context, c *call, _ []string) error {
		caller, err := c.Grants.GetCaller(ctx, &docketv1.GetCallerRequest{})
		if err != nil {
			return err
		}
		text, binding := "Principal  "+plain(caller.GetPrincipal()), caller.GetBinding()
		if caller.GetOperator() {
			text += ", who reaches every account"
		} else if len(binding.GetAccountIds()) == 0 {
			text += ", who is bound to no account"
		}
		for _, account := range binding.GetAccountIds() {
			text += "\nAccount    " + plain(account)
		}
		for _, identity := range binding.GetAclIdentities() {
			text += "\nIdentity   " + plain(identity.GetIdentity())
		}
		for _, w := range binding.GetIntakeWriters() {
			text += fmt.Sprintf("\nWrites     %s in %s", datasourceText(w.GetDatasourceId(), w.GetConnectorId()), plain(w.GetAccountId()))
		}
		return c.print(caller, text)
	})
}

// tokenCommand needs no store.
func tokenCommand() *cobra.Command {
	var asJSON bool
	mint := &cobra.Command{
		Use: "mint NAME", Short: "Make a token for a principal, with its entry for the access policy", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			token, entry := auth.GenerateToken(args[0])
			if err := errs.Validate(entry); err != nil {
				return err
			}
			line, err := json.Marshal(map[string]string{"name": entry.GetName(), "token_sha256": entry.GetTokenSha256()})
			if err != nil {
				return err
			}
			format := "Token  %s\nEntry  %s\n\nAdd the entry to the principals in PROTOMOLT_ACCESS_POLICY. The token is kept nowhere, so hand it over now.\n"
			if asJSON {
				format = `{"token":%q,"entry":%s}` + "\n"
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), format, token, line)
			return err
		},
	}
	mint.Flags().BoolVar(&asJSON, "json", false, "print one line of JSON")
	return group("token", "Make tokens", mint)
}

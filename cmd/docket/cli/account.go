package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/docket/docket/client"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

func accountCommand() *cobra.Command {
	var name string
	create := command("create ID", "Create an account with its intake and pipeline drives", 1, onStore, func(ctx context.Context, c *call, args []string) error {
		reply, err := c.Accounts.CreateAccount(ctx, &repov2.CreateAccountRequest{AccountId: args[0], DisplayName: name})
		if err != nil {
			return err
		}
		return c.print(reply, accountText(reply.GetAccount()))
	})
	create.Flags().StringVar(&name, "name", "", "a name for people to read")
	return group("account", "Create and list accounts", create,
		command("show ID", "Show an account with its drives", 1, onStore, showAccount),
		command("ls", "List the accounts", 0, onStore, listAccounts))
}

func showAccount(ctx context.Context, c *call, args []string) error {
	reply, err := c.Accounts.GetAccount(ctx, &repov2.GetAccountRequest{AccountId: args[0]})
	if err != nil {
		return err
	}
	return c.print(reply, accountText(reply.GetAccount()))
}

func listAccounts(ctx context.Context, c *call, _ []string) error {
	accounts := client.Pages(func(token string) ([]*repov2.Account, string, error) {
		page, err := c.Accounts.ListAccounts(ctx, &repov2.ListAccountsRequest{PageToken: token})
		return page.GetAccounts(), page.GetNextPageToken(), err
	})
	return list(c, "ACCOUNT\tCREATED\tNAME", accounts, func(a *repov2.Account) string {
		return plain(a.GetAccountId()) + "\t" + when(a.GetCreatedAt()) + "\t" + plain(a.GetDisplayName())
	})
}

func accountText(a *repov2.Account) string {
	text := fmt.Sprintf("Account  %s  %s\nCreated  %s", plain(a.GetAccountId()), plain(a.GetDisplayName()), when(a.GetCreatedAt()))
	for _, drive := range a.GetDrives() {
		text += fmt.Sprintf("\nDrive    %s: %s, on the %s stack", plain(drive.GetName()), driveTypeText(drive), drive.GetStack())
	}
	return text
}

// Package seed is the sample corpus. It loads as any client's documents do, under fixed operation ids, so a second run only replays.
package seed

import (
	"context"
	"embed"
	"fmt"
	"io"
	"strings"

	"github.com/docket/docket/client"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

const (
	finance, research, library = "demo-finance", "demo-research", "demo-library"
	// mark begins each of the corpus's operation ids.
	mark = "seed/"
)

//go:embed corpus
var corpus embed.FS

var accounts = []struct {
	id, name string
	fill     func(*loader)
}{{finance, "Invoices and contracts", fillFinance}, {research, "Papers and their pipeline", fillResearch}, {library, "Files of many formats", fillLibrary}}

// Load saves the corpus. It saves nothing if one of its accounts holds a document that it did not create.
func Load(ctx context.Context, config client.Config, out io.Writer) error {
	c, err := client.New(config)
	if err != nil {
		return err
	}
	defer c.Close()
	for _, account := range accounts {
		if err := checkOurs(ctx, c, account.id); err != nil {
			return err
		}
	}
	for _, account := range accounts {
		_, err := c.Accounts.CreateAccount(ctx, &repov2.CreateAccountRequest{AccountId: account.id, DisplayName: account.name})
		if err != nil && client.Failure(err).GetReason() != repov2.Reason_ACCOUNT_EXISTS {
			return err
		}
		l := newLoader(ctx, c, account.id, out)
		account.fill(l)
		if err := l.close(); err != nil {
			return fmt.Errorf("seeding %s: %w", account.id, err)
		}
	}
	_, err = fmt.Fprintf(out, "The sample corpus is in the accounts %s, %s and %s.\n", finance, research, library)
	return err
}

func checkOurs(ctx context.Context, c *client.Client, account string) error {
	for row, err := range c.List(ctx, &repov2.ListDocumentsRequest{AccountId: account, IncludeTombstoned: true}) {
		if client.Failure(err).GetReason() == repov2.Reason_NOT_FOUND {
			return nil
		} else if err != nil {
			return err
		}
		first, err := c.Manifest(ctx, row.GetAddress(), 1)
		if err != nil && client.Failure(err).GetReason() != repov2.Reason_NOT_FOUND {
			return err
		}
		if !strings.HasPrefix(first.GetAccession().GetOperationId(), mark) && !isShelf(row.GetAddress()) {
			return fmt.Errorf("account %q holds the document %q, which is not of the sample corpus, so nothing was seeded", account, row.GetAddress().GetDocId())
		}
	}
	return nil
}

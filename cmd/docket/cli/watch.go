package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	docketv1 "github.com/docket/docket/proto/docket/v1"
)

func watchCommand() *cobra.Command {
	req := &docketv1.WatchRequest{}
	cmd := command("watch", "Print what happens to an account's documents, from the beginning on", 0, onAccount, func(ctx context.Context, c *call, _ []string) error {
		if req.AccountId = c.account; req.GetCursor() == "now" {
			req.Cursor, req.FromNow = "", true
		}
		for event, err := range c.Watch(ctx, req) {
			if err == nil {
				err = c.print(event, strings.TrimSpace(fmt.Sprintf("%s  %s  %-14s  %s  %s", event.GetCursor(), when(event.GetCommittedAt()),
					strings.ToLower(strings.TrimPrefix(event.GetKind().String(), "EVENT_KIND_")), placeText(event.GetAddress(), event.GetRevision()), strings.Join(event.GetChangedParts(), " "))))
			}
			// Ctrl-C is how following is meant to end.
			if err != nil && (ctx.Err() == nil || req.GetNoFollow()) {
				return err
			}
		}
		return nil
	})
	cmd.Flags().StringVar(&req.Cursor, "from", "", "begin after the event of this `cursor`, or with \"now\" at what commits next")
	cmd.Flags().BoolVar(&req.NoFollow, "no-follow", false, "end once all that has happened is printed")
	return cmd
}

package cli

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	docketv1 "github.com/docket/docket/proto/docket/v1"
)

// maxUnconfirmedYears is the longest retention that is set without a confirmation. A longer one is often a typo.
const maxUnconfirmedYears = 100

func retainCommand() *cobra.Command {
	var (
		req docketv1.ExtendRetentionRequest
		yes bool
	)
	const short = "Show or extend how long a document, or every one, cannot be purged"
	cmd := command("retain [ID]", short, 1, onDocument, func(ctx context.Context, c *call, args []string) error {
		req.AccountId = c.account
		if len(args) == 1 {
			req.Address = c.address(args[0])
		}
		if consequence := describeLongRetention(&req, time.Now()); consequence != "" && !yes {
			if err := c.confirm(consequence); err != nil {
				return err
			}
		}
		reply, err := c.Lifecycle.ExtendRetention(ctx, &req)
		switch {
		case err != nil:
			return err
		case len(args) == 0:
			return c.print(reply, fmt.Sprintf("every document is kept for %d days from its last save", reply.GetDefaultDays()))
		case reply.GetUntil() == nil:
			return c.print(reply, plain(args[0])+" has no minimum retention")
		}
		return c.print(reply, fmt.Sprintf("%s is kept until %s", plain(args[0]), when(reply.GetUntil())))
	})
	flags := cmd.Flags()
	dateFlag(flags, "until", "with an ID, the `date` before which it cannot be purged; this cannot be undone", &req.Until)
	flags.Func("default-days", "without an ID, the account's default in `days`; this cannot be undone", func(text string) error {
		days, err := strconv.ParseInt(text, 10, 32)
		req.DefaultDays = new(int32(days))
		return err
	})
	flags.BoolVar(&yes, "yes", false, fmt.Sprintf("confirm a retention of over %d years", maxUnconfirmedYears))
	return cmd
}

// describeLongRetention returns what a request would do, or nothing unless that lasts over maxUnconfirmedYears.
func describeLongRetention(req *docketv1.ExtendRetentionRequest, now time.Time) string {
	limit := now.AddDate(maxUnconfirmedYears, 0, 0)
	if until := req.GetUntil().AsTime(); req.GetAddress() != nil && until.After(limit) {
		return fmt.Sprintf("Nobody will be able to purge %s until %s, which is %d years from now.",
			placeText(req.GetAddress(), 0), when(req.GetUntil()), until.Year()-now.Year())
	}
	if until := now.AddDate(0, 0, int(req.GetDefaultDays())); req.GetAddress() == nil && until.After(limit) {
		return fmt.Sprintf("Nobody will be able to purge any document of the account %s for %d days (%d years) after its last save.",
			plain(req.GetAccountId()), req.GetDefaultDays(), until.Year()-now.Year())
	}
	return ""
}

package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/client"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

// targetFlags adds the flags that choose documents to hold, and returns what gives the target, or nil if nothing names one.
func targetFlags(cmd *cobra.Command) func(*call, []string) (*docketv1.HoldTarget, error) {
	filter, all := filterFlags(cmd.Flags()), cmd.Flags().Bool("all", false, "look through the whole account, and not one datasource, node or archive")
	cmd.MarkFlagsMutuallyExclusive("all", "datasource", "graph", "archive")
	return func(c *call, args []string) (*docketv1.HoldTarget, error) {
		conditions, err := filter()
		switch chosen := *all || proto.Size(conditions) > 0; {
		case err != nil:
			return nil, err
		case len(args) == 1 && chosen:
			return nil, errors.New("name a document, or give conditions, and not both")
		case len(args) == 1:
			return &docketv1.HoldTarget{Target: &docketv1.HoldTarget_Address{Address: c.address(args[0])}}, nil
		case !chosen && c.archive != "":
			return &docketv1.HoldTarget{Target: &docketv1.HoldTarget_Archive{Archive: c.archive}}, nil
		case !chosen && !cmd.Flags().Changed("datasource") && c.graph == "":
			return nil, nil
		}
		query := &repov2.ListDocumentsRequest{AccountId: c.account, Filter: conditions, IncludeTombstoned: true}
		if at := c.address(""); !*all {
			query.GraphId, query.GraphAddressId = at.GetGraphId(), at.GetGraphAddressId()
		}
		return &docketv1.HoldTarget{Target: &docketv1.HoldTarget_Matching{Matching: query}}, nil
	}
}

func holdAddCommand() *cobra.Command {
	var (
		req    docketv1.PlaceHoldRequest
		target func(*call, []string) (*docketv1.HoldTarget, error)
	)
	cmd := command("add [ID]", "Hold a document, an archive, or every document that has met conditions or comes to", 1, onDocument, func(ctx context.Context, c *call, args []string) (err error) {
		if req.Target, err = target(c, args); err != nil || req.GetTarget() == nil {
			return cmp.Or(err, errors.New("name a document, an --archive, or conditions as for ls"))
		}
		req.AccountId = c.account
		reply, err := c.Lifecycle.PlaceHold(ctx, &req)
		if err != nil {
			return err
		}
		text := fmt.Sprintf("%d placed, and %d there already", reply.GetPlaced(), reply.GetExisting())
		if rule := req.GetTarget().GetMatching(); rule != nil {
			text += fmt.Sprintf("\nThe rule %s matches %s now. It also covers those that matched before, and those that come to.",
				formatRule(rule), english.Plural(int(reply.GetCurrentMatches()), "document", ""))
		}
		return c.print(reply, text)
	})
	target = targetFlags(cmd)
	cmd.Flags().StringVar(&req.Name, "name", "default", "the hold's name")
	cmd.Flags().StringVar(&req.Reason, "reason", "", "why it is held")
	cmd.MarkFlagsOneRequired("reason")
	return cmd
}

func holdReleaseCommand() *cobra.Command {
	var (
		req    docketv1.ReleaseHoldRequest
		target func(*call, []string) (*docketv1.HoldTarget, error)
	)
	cmd := command("release [ID]", "End a hold; its record stays", 1, onDocument, func(ctx context.Context, c *call, args []string) (err error) {
		if req.Target, err = target(c, args); err == nil && (req.GetTarget() != nil) == req.GetEverywhere() {
			err = errors.New("name a document, an --archive or conditions as for ls, or else pass --everywhere")
		}
		if err = cmp.Or(err, c.asAdministrator()); err != nil {
			return err
		}
		req.AccountId = c.account
		reply, err := c.Lifecycle.ReleaseHold(ctx, &req)
		if err != nil {
			return err
		} else if reply.GetReleased() == 0 {
			return fmt.Errorf(`there is no hold named %q on that; "docket hold ls" lists them, and a rule is released by its own conditions`, req.GetName())
		}
		return c.print(reply, fmt.Sprintf("%d released", reply.GetReleased()))
	})
	target = targetFlags(cmd)
	cmd.Flags().StringVar(&req.Name, "name", "default", "the hold's name")
	cmd.Flags().BoolVar(&req.Everywhere, "everywhere", false, "release every hold of that name in the account")
	return cmd
}

func holdCommand() *cobra.Command {
	var req docketv1.ListHoldsRequest
	ls := command("ls [ID]", "List the holds in the account, or those that cover a document", 1, onDocument, func(ctx context.Context, c *call, args []string) error {
		if req.AccountId = c.account; len(args) == 1 {
			req.Address = c.address(args[0])
		}
		return list(c, "NAME\tON\tPLACED\tRELEASED\tREASON", client.Pages(func(token string) ([]*docketv1.Hold, string, error) {
			req.PageToken = token
			page, err := c.Lifecycle.ListHolds(ctx, &req)
			return page.GetHolds(), page.GetNextPageToken(), err
		}), func(h *docketv1.Hold) string {
			on, released := "the archive "+plain(h.GetArchive()), ""
			if h.GetAddress() != nil {
				on = placeText(h.GetAddress(), 0)
			}
			if h.GetMatching() != nil {
				on = "the rule " + formatRule(h.GetMatching())
			}
			if h.GetReleasedAt() != nil {
				released = when(h.GetReleasedAt()) + " by " + plain(h.GetReleasedBy())
			}
			return fmt.Sprintf("%s\t%s\t%s by %s\t%s\t%s", plain(h.GetName()), on, when(h.GetPlacedAt()), plain(h.GetPlacedBy()), released, plain(h.GetReason()))
		})
	})
	ls.Flags().StringVar(&req.Name, "name", "", "only holds of this name")
	ls.Flags().BoolVar(&req.IncludeReleased, "released", false, "list those that have been released too")
	return group("hold", "Block purges, until that is released", holdAddCommand(), holdReleaseCommand(), ls)
}

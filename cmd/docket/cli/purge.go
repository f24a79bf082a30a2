package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/client"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

// asAdministrator has a call use DOCKET_PURGE_TOKEN from here on, if that is set.
func (c *call) asAdministrator() error {
	config, err := client.ConfigFromEnv()
	if err != nil || config.PurgeToken == "" {
		return err
	}
	config.Token = config.PurgeToken
	administrator, err := client.New(config)
	if err == nil {
		err, c.Client = c.Close(), administrator
	}
	return err
}

func purgeCommand() *cobra.Command {
	var (
		req         repov2.PurgeDocumentRequest
		noWait, yes bool
	)
	cmd := command("purge ID", "Erase a deleted document for good", 1, onDocument, func(ctx context.Context, c *call, args []string) error {
		if err := c.asAdministrator(); err != nil {
			return err
		}
		req.Address = c.address(args[0])
		if req.GetDryRun() {
			req.Reason = cmp.Or(req.GetReason(), "a dry run")
		}
		req.RefuseLive = req.GetAllAddresses() && !req.GetDryRun() && !yes
		reply, err := c.purgeConfirmed(ctx, &req)
		if err == nil && !reply.GetReceipt().GetComplete() && !req.GetDryRun() && !noWait {
			reply.Receipt, err = c.awaitPurge(ctx, req.GetPurgeId())
		}
		if err != nil {
			return err
		}
		return c.printReceipt(reply, reply.GetReceipt())
	})
	flags := cmd.Flags()
	flags.StringVar(&req.Reason, "reason", "", "why it is purged, which the receipt keeps")
	flags.BoolVar(&req.AllAddresses, "all-addresses", false, "erase every call number of this id in the account, deleted or not")
	flags.BoolVar(&yes, "yes", false, "with --all-addresses, confirm erasing documents that are live")
	flags.BoolVar(&req.DryRun, "dry-run", false, "say what it would erase, and change nothing")
	flags.BoolVar(&noWait, "no-wait", false, "leave the store to finish deleting the bytes")
	flags.StringVar(&req.PurgeId, "op", "", "the purge `id`; the same command again is then a retry")
	cmd.MarkFlagsOneRequired("reason", "dry-run")
	return cmd
}

// purgeConfirmed purges. If the store refuses to erase a live document, it shows the plan and asks the user.
func (c *call) purgeConfirmed(ctx context.Context, req *repov2.PurgeDocumentRequest) (*repov2.PurgeDocumentResponse, error) {
	reply, err := c.Purge(ctx, req)
	if !req.GetRefuseLive() || client.Failure(err).GetReason() != repov2.Reason_NOT_DELETED {
		return reply, err
	}
	req.RefuseLive = false
	dryRun := proto.CloneOf(req)
	dryRun.DryRun = true
	plan, err := c.Purge(ctx, dryRun)
	if err != nil {
		return nil, err
	}
	consequence := "This erases every revision of:"
	for _, d := range plan.GetReceipt().GetDocuments() {
		consequence += "\n  " + placeText(d.GetAddress(), 0)
		if d.GetWasLive() {
			consequence += ", which is live"
		}
	}
	if err := c.confirm(consequence); err != nil {
		return nil, err
	}
	return c.Purge(ctx, req)
}

func (c *call) awaitPurge(ctx context.Context, id string) (*repov2.PurgeReceipt, error) {
	fmt.Fprintf(c.errs, "Nothing of it reads any more. The store goes on deleting its bytes, even if you stop waiting; \"docket receipt %s\" shows how far it is.\n", plain(id))
	job, err := c.Job(ctx, c.account, id)
	if err == nil {
		_, err = c.await(ctx, job)
	}
	if err != nil {
		return nil, err
	}
	reply, err := c.Lifecycle.GetPurge(ctx, &docketv1.GetPurgeRequest{AccountId: c.account, PurgeId: id})
	return reply.GetReceipt(), err
}

func amountText(objects, bytes int64) string {
	return fmt.Sprintf("%s, %s", english.Plural(int(objects), "object", ""), humanize.IBytes(uint64(bytes)))
}

func purgeState(r *repov2.PurgeReceipt) string {
	switch {
	case r.GetPurgedAt() == nil:
		return "a dry run, which has changed nothing"
	case r.GetComplete():
		return "complete"
	}
	return fmt.Sprintf("deleting, %d of %d", r.GetObjectsDeleted(), r.GetObjects())
}

func (c *call) printReceipt(reply proto.Message, r *repov2.PurgeReceipt) error {
	return c.printTable(reply, func(out io.Writer) {
		if r.GetPurgedAt() != nil {
			fmt.Fprintf(out, "Purge\t%s\nBy\t%s, %s\nReason\t%s\n", plain(r.GetPurgeId()), plain(r.GetCaller()), when(r.GetPurgedAt()), plain(r.GetReason()))
		}
		fmt.Fprintf(out, "State\t%s\nBytes\t%s\n", purgeState(r), amountText(r.GetObjects(), r.GetBytes()))
		for _, d := range r.GetDocuments() {
			fmt.Fprintf(out, "Erases\t%s, through revision %d%s\n", placeText(d.GetAddress(), 0), d.GetThroughRevision(), map[bool]string{true: ", which deletes it"}[d.GetWasLive()])
		}
		for _, kept := range r.GetRetained() {
			fmt.Fprintf(out, "Leaves\t%s, which still reads %s of it; --all-addresses erases that too\n", placeText(kept.GetAddress(), 0), amountText(kept.GetObjects(), kept.GetBytes()))
		}
		if r.GetWorkflowUrl() != "" {
			fmt.Fprintf(out, "Workflow\t%s\n", r.GetWorkflowUrl())
		}
	})
}

func receiptCommand() *cobra.Command {
	return command("receipt [ID]", "Show a purge's receipt, or list them", 1, onAccount, func(ctx context.Context, c *call, args []string) error {
		if len(args) == 1 {
			reply, err := c.Lifecycle.GetPurge(ctx, &docketv1.GetPurgeRequest{AccountId: c.account, PurgeId: args[0]})
			if err != nil {
				return err
			}
			return c.printReceipt(reply.GetReceipt(), reply.GetReceipt())
		}
		return list(c, "PURGE\tWHEN\tBY\tDOCUMENT\tSTATE\tREASON", client.Pages(func(token string) ([]*repov2.PurgeReceipt, string, error) {
			page, err := c.Lifecycle.ListPurges(ctx, &docketv1.ListPurgesRequest{AccountId: c.account, PageToken: token})
			return page.GetReceipts(), page.GetNextPageToken(), err
		}), func(r *repov2.PurgeReceipt) string {
			var id string
			for _, d := range r.GetDocuments() {
				id = d.GetAddress().GetDocId()
			}
			return fmt.Sprintf("%s\t%s\t%s\t%s\t%s\t%s", plain(r.GetPurgeId()), when(r.GetPurgedAt()), plain(r.GetCaller()), plain(id), purgeState(r), plain(r.GetReason()))
		})
	})
}

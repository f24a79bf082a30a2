package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	docketv1 "github.com/docket/docket/proto/docket/v1"
)

// storeJob returns a command that starts a job on the store's objects, and follows it. Without a job, start has said all.
func storeJob(use, short string, operationID *string, start func(context.Context, *call) (*docketv1.Job, error)) *cobra.Command {
	var noWait bool
	cmd := command(use, short, 0, onStore, func(ctx context.Context, c *call, _ []string) error {
		job, err := start(ctx, c)
		if err != nil || job == nil {
			return err
		}
		return c.follow(ctx, job, !noWait)
	})
	cmd.Flags().BoolVar(&noWait, "no-wait", false, "start the job, and leave it running")
	cmd.Flags().StringVar(operationID, "op", "", "the operation `id`; the same command again then joins the job")
	return cmd
}

func fsckCommand() *cobra.Command {
	var req docketv1.StartFsckRequest
	cmd := storeJob("fsck", "Verify every stored byte, and name the documents that have lost any", &req.OperationId, func(ctx context.Context, c *call) (*docketv1.Job, error) {
		reply, err := c.Lifecycle.StartFsck(ctx, &req)
		return reply.GetJob(), err
	})
	cmd.Flags().StringVar(&req.AccountId, "account", "", "verify this account alone")
	cmd.Flags().Func("rate", "read at most these `bytes` a second, such as 50MiB", func(text string) error {
		bytes, err := humanize.ParseBytes(text)
		req.BytesPerSecond = int64(bytes)
		return err
	})
	return cmd
}

func reconcileCommand() *cobra.Command {
	var (
		req    docketv1.StartReconcileRequest
		accept bool
	)
	cmd := storeJob("reconcile", "Compare the stacks with the catalog", &req.OperationId, func(ctx context.Context, c *call) (*docketv1.Job, error) {
		if accept {
			reply, err := c.Lifecycle.AcknowledgeRestore(ctx, &docketv1.AcknowledgeRestoreRequest{})
			if err != nil {
				return nil, err
			}
			return nil, c.print(reply, "Stacks that had seen a newer database, and now follow this one: "+cmp.Or(strings.Join(reply.GetStacks(), ", "), "none"))
		}
		reply, err := c.Lifecycle.StartReconcile(ctx, &req)
		return reply.GetJob(), err
	})
	cmd.Flags().BoolVar(&req.RemoveStrays, "remove-strays", false, "delete the objects that it would report as having no row")
	cmd.Flags().BoolVar(&accept, "accept-restore", false, "instead, let a restored database delete bytes again; no newer one may still be in use")
	cmd.MarkFlagsMutuallyExclusive("remove-strays", "accept-restore")
	return cmd
}

func moveCommand() *cobra.Command {
	var (
		req         docketv1.StartMoveRequest
		yes, dryRun bool
	)
	cmd := storeJob("move", "Move objects out of a stack: copy, verify, switch, and then delete", &req.OperationId, func(ctx context.Context, c *call) (*docketv1.Job, error) {
		req.DryRun = true
		plan, err := c.Lifecycle.StartMove(ctx, &req)
		if err != nil {
			return nil, err
		}
		amount := "To move: " + amountText(plan.GetObjects(), plan.GetBytes())
		if dryRun {
			return nil, c.print(plan, amount)
		}
		if fmt.Fprintln(c.errs, amount); plan.GetNeedsAcknowledgement() && !yes {
			return nil, errors.New("that is more than the host moves unasked (DOCKET_MOVE_THRESHOLD_BYTES); see that the drive has room, and pass --yes")
		}
		// Saves may add to it meanwhile.
		if req.DryRun = false; yes {
			req.AcknowledgedBytes = 2 * plan.GetBytes()
		}
		reply, err := c.Lifecycle.StartMove(ctx, &req)
		return reply.GetJob(), err
	})
	flags := cmd.Flags()
	flags.StringVar(&req.FromStack, "from", "", "the `stack`: file, postgres, s3, or an id from \"docket drive ls\"")
	flags.StringVar(&req.ToDrive, "to", "", "the `drive` of each account that takes its objects (default: its intake drive)")
	flags.StringVar(&req.AccountId, "account", "", "move this account's objects alone")
	flags.BoolVar(&yes, "yes", false, "acknowledge a large move")
	flags.BoolVar(&dryRun, "dry-run", false, "say how much it would move, and move nothing")
	cmd.MarkFlagsOneRequired("from")
	return cmd
}

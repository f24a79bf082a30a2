package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/docket/docket/client"
	"github.com/docket/docket/internal/document"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

func opCommand() *cobra.Command {
	cmd := command("op ID", "Show an operation's outcome, or a job's state, with its workflow", 1, onAccount, func(ctx context.Context, c *call, args []string) error {
		outcome, err := c.Outcome(ctx, c.account, args[0])
		if err != nil {
			return err
		}
		if outcome.GetAddress() == nil {
			// A job's id has no outcome. Where the caller can see no such job, the outcome is the answer.
			if job, err := c.Job(ctx, c.account, args[0]); err == nil {
				return c.printJob(ctx, job)
			}
		}
		return c.print(outcome, outcomeText(outcome))
	})
	cmd.AddCommand(newOperationListCommand(), command("withdraw ID", "End a pending operation, so that it never commits", 1, onAccount, withdraw))
	return cmd
}

func newOperationListCommand() *cobra.Command {
	var (
		req       docketv1.ListOperationsRequest
		isPending bool
	)
	cmd := command("ls", "List saves, uploads and deletes, newest first", 0, onAccount, func(ctx context.Context, c *call, _ []string) error {
		if isPending {
			return listPending(ctx, c)
		}
		req.AccountId = c.account
		operations := client.Pages(func(token string) ([]*docketv1.ListedOperation, string, error) {
			req.PageToken = token
			page, err := c.Jobs.ListOperations(ctx, &req)
			return page.GetOperations(), page.GetNextPageToken(), err
		})
		return list(c, "OPERATION\tKIND\tDOCUMENT\tSTAGED\tSTATE\tWORKFLOW", operations, formatOperationRow)
	})
	flags := cmd.Flags()
	enumFlag(cmd, "state", "list only those in this `state`", func(state docketv1.OperationState) { req.State = state },
		docketv1.OperationState_OPERATION_STATE_STAGED)
	flags.StringVar(&req.DocId, "document", "", "list only those on a document or an entry of this `id`")
	flags.Func("since", "list only those staged since a date, an RFC 3339 `time`, or an age such as 90m", func(value string) (err error) {
		if age, err := time.ParseDuration(value); err == nil {
			req.Since = timestamppb.New(time.Now().Add(-age.Abs()))
			return nil
		}
		if req.Since, err = document.ParseDate(value); req.GetSince() == nil || err != nil {
			return errors.New("it is not a date like 2030-12-31, a time like 2030-12-31T18:00:00Z or an age like 90m")
		}
		return nil
	})
	flags.BoolVar(&isPending, "pending", false, "list the staged ones, each with its age and its workflow's step")
	for _, name := range []string{"state", "document", "since"} {
		cmd.MarkFlagsMutuallyExclusive("pending", name)
	}
	return cmd
}

func formatOperationRow(op *docketv1.ListedOperation) string {
	state := strings.ToLower(word(op.GetState()))
	if op.GetRevision() > 0 {
		state += fmt.Sprint(", revision ", op.GetRevision())
	} else if op.GetReason() != 0 {
		state += ", " + op.GetReason().String()
	}
	return strings.Join([]string{
		plain(op.GetOperationId()), op.GetKind(), plain(op.GetAddress().GetDocId()), when(op.GetStagedAt()), state, op.GetWorkflowId(),
	}, "\t")
}

func listPending(ctx context.Context, c *call) error {
	pending := client.Pages(func(token string) ([]*docketv1.PendingOperation, string, error) {
		page, err := c.Jobs.ListPendingOperations(ctx, &docketv1.ListPendingOperationsRequest{AccountId: c.account, PageToken: token})
		return page.GetOperations(), page.GetNextPageToken(), err
	})
	return list(c, "OPERATION\tKIND\tDOCUMENT\tAGE\tSTEP\tWORKFLOW", pending, func(op *docketv1.PendingOperation) string {
		return fmt.Sprintf("%s\t%s\t%s\t%s\t%s\t%s", plain(op.GetOperationId()), op.GetKind(), plain(op.GetAddress().GetDocId()),
			time.Since(op.GetStagedAt().AsTime()).Round(time.Second), op.GetStep(), op.GetWorkflowId())
	})
}

func withdraw(ctx context.Context, c *call, args []string) error {
	reply, err := c.Jobs.WithdrawOperation(ctx, &docketv1.WithdrawOperationRequest{AccountId: c.account, OperationId: args[0]})
	if err != nil {
		return err
	}
	if err := c.print(reply, outcomeText(reply.GetOutcome())); err != nil || reply.GetOutcome().GetNotRecorded() != nil {
		return err
	}
	return fmt.Errorf("operation %s has a recorded outcome, and cannot be withdrawn", plain(args[0]))
}

func outcomeText(o *repov2.GetOperationOutcomeResponse) string {
	var state string
	switch accession, nothing := o.GetCommitted().GetAccession(), o.GetNotRecorded(); {
	case o.GetCommitted().GetUnchanged():
		state = fmt.Sprintf("committed, unchanged at revision %d", accession.GetRevision())
	case accession != nil:
		state = fmt.Sprintf("committed as revision %d at %s, %s", accession.GetRevision(), when(accession.GetCommittedAt()), verdictText(accession))
	case o.GetRejected() != nil:
		state = "rejected, " + failureText(o.GetRejected())
	case nothing.GetPending():
		state = "none yet; it is staged, and may still commit"
	case nothing.GetWithdrawn() != nil:
		state = "none; it was withdrawn, and its id is free again. " + failureText(nothing.GetWithdrawn())
	default:
		state = "nothing recorded; a call under way may still commit, and a mistyped id looks the same"
	}
	text := fmt.Sprintf("Operation  %s\nOutcome    %s", plain(o.GetOperationId()), state)
	if o.GetAddress() != nil {
		text += fmt.Sprintf("\nDocument   %s\nWorkflow   %s\n           %s", plain(o.GetAddress().GetDocId()), o.GetWorkflowId(), o.GetWorkflowUrl())
	}
	return text
}

func rebuildCommand() *cobra.Command {
	return command("rebuild", "Work out an account's lookup fields, links, tags and search index again from its stored parts", 0, onAccount, func(ctx context.Context, c *call, _ []string) error {
		reply, err := c.Jobs.RebuildCatalog(ctx, &docketv1.RebuildCatalogRequest{AccountId: c.account})
		if err == nil {
			err = c.print(reply, fmt.Sprintf("%d rebuilt, %d damaged", reply.GetRebuilt(), reply.GetDamaged()))
		}
		if err == nil && reply.GetDamaged() > 0 {
			return fmt.Errorf(`the rows of the damaged documents stay as they were; "docket job show %s" names them`, reply.GetOperationId())
		}
		return err
	})
}

package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/docket/docket/client"
	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

func logCommand() *cobra.Command {
	return command("log ID", "List a document's revisions, newest first", 1, onDocument, func(ctx context.Context, c *call, args []string) error {
		return list(c, "REVISION\tCOMMITTED\tFOR\tOPERATION\tVERDICT", c.Revisions(ctx, c.address(args[0])), func(a *repov2.Accession) string {
			return fmt.Sprintf("%d\t%s\t%s\t%s\t%s", a.GetRevision(), when(a.GetCommittedAt()), ownerText(a.GetOwner()), plain(a.GetOperationId()), verdictText(a))
		})
	})
}

func rmCommand(inArchive bool) *cobra.Command {
	var req repov2.DeleteDocumentRequest
	cmd := eitherCommand(inArchive, "rm", "ID", "Delete with a tombstone; earlier revisions stay", func(ctx context.Context, c *call, id string) error {
		if c.archive != "" {
			deleted, err := c.DeleteEntry(ctx, &archivev1.DeleteEntryRequest{
				Address: client.Entry(c.account, c.archive, id), OperationId: req.GetOperationId(), ExpectedVersion: req.GetExpectedRevision(), Reason: req.GetReason(),
			})
			if err != nil {
				return err
			}
			return c.printEntryReceipt("deleted", id, deleted, deleted.GetUnchanged())
		}
		req.Address = c.address(id)
		deleted, err := c.Delete(ctx, &req)
		if err != nil {
			return err
		}
		return c.print(deleted, receiptText("deleted", deleted))
	})
	cmd.Flags().StringVar(&req.Reason, "reason", "", "why it is deleted")
	cmd.Flags().Int64Var(&req.ExpectedRevision, "expect", 0, "the `revision` to delete (default: the current one)")
	cmd.Flags().StringVar(&req.OperationId, "op", "", "the operation `id`; the same command again is then a retry")
	return cmd
}

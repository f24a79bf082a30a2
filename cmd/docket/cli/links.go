package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

func linksCommand() *cobra.Command {
	var (
		revision int64
		back     bool
	)
	cmd := command("links ID", "List a document's links, or those that lead to it", 1, onDocument, func(ctx context.Context, c *call, args []string) error {
		if back {
			return list(c, "FROM\tFIELD\tORDINAL\tRELATION", c.Backlinks(ctx, c.address(args[0])), func(b *repov2.Backlink) string {
				return fmt.Sprintf("%s\t%s\t%d\t%s", placeText(b.GetSource(), b.GetSourceRevision()), plain(b.GetFieldPath()), b.GetOrdinal(), plain(b.GetRelation()))
			})
		}
		return list(c, "FIELD\tORDINAL\tRELATION\tSTATE\tTARGET", c.Links(ctx, c.address(args[0]), revision), func(l *repov2.Link) string {
			target := "DYNAMIC\t" + plain(l.GetLink().GetDynamicTarget().String())
			if static := l.GetLink().GetStaticTarget(); static != nil {
				target = strings.TrimPrefix(l.GetTargetState().String(), "LINK_TARGET_STATE_") + "\t" + placeText(static.GetAddress(), static.GetRevision())
			}
			return fmt.Sprintf("%s\t%d\t%s\t%s", plain(l.GetFieldPath()), l.GetOrdinal(), plain(l.GetRelation()), target)
		})
	})
	cmd.Flags().Int64Var(&revision, "revision", 0, "the `revision` whose links to list (default: the current one)")
	cmd.Flags().BoolVar(&back, "back", false, "list the links that lead to it")
	cmd.MarkFlagsMutuallyExclusive("revision", "back")
	return cmd
}

func placeText(a *repov2.NodeAddress, revision int64) string {
	text := fmt.Sprintf("%s (%s, %s)", plain(a.GetDocId()), plain(a.GetGraphId()), plain(a.GetGraphAddressId()))
	if revision > 0 {
		text += fmt.Sprint(" revision ", revision)
	}
	return text
}

package cli

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/docket/docket/internal/document"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

// screenful is how many hits a person is shown unasked.
const screenful = 20

func searchCommand() *cobra.Command {
	var (
		req     = &docketv1.SearchRequest{}
		filter  func() (*repov2.DocumentFilter, error)
		archive string
		limit   uint
	)
	cmd := command("search QUERY", "Find current documents by their words, best first", 1, onAccount, func(ctx context.Context, c *call, args []string) (err error) {
		if req.AccountId, req.Query = c.account, args[0]; archive != "" {
			req.GraphId, req.GraphAddressId = document.ArchivePrefix+c.account, archive
		}
		if req.Filter, err = filter(); err != nil {
			return err
		}
		if limit == 0 && isTerminal(c.out) && !c.json {
			limit = screenful
		}
		if err := checkUTF8(args[0]); err != nil {
			return fmt.Errorf("the query: %w", err)
		}
		return c.search(ctx, req, int(min(cmp.Or(limit, math.MaxInt32), math.MaxInt32)))
	})
	cmd.Long = cmd.Short + `.
Every word must occur. "A phrase" goes in quotes, -word excludes, and OR stands between alternatives:

  docket search '"notice period" lease OR tenancy -draft'`
	// Words that the shell has parted are one query.
	run := cmd.RunE
	cmd.Args, cmd.RunE = cobra.MinimumNArgs(1), func(cmd *cobra.Command, args []string) error { return run(cmd, []string{strings.Join(args, " ")}) }
	flags := cmd.Flags()
	flags.StringVar(&req.DatasourceId, "datasource", "", "search this datasource's intake, and not the whole account")
	flags.StringVar(&req.GraphId, "graph", "", "search this pipeline graph")
	flags.StringVar(&req.GraphAddressId, "node", "", "with --graph, one of its nodes")
	flags.StringVar(&archive, "archive", "", "search this archive")
	cmd.MarkFlagsMutuallyExclusive("datasource", "graph", "archive")
	flags.UintVar(&limit, "limit", 0, "show at most this many (default: 20 on a terminal, and otherwise all)")
	filter = filterFlags(flags)
	return cmd
}

func (c *call) search(ctx context.Context, req *docketv1.SearchRequest, limit int) error {
	var first *docketv1.SearchResponse
	shown := 0
	for req.PageSize = 100; ; req.PageSize = 1000 {
		req.PageSize = int32(min(int(req.GetPageSize()), limit-shown))
		page, err := c.Search(ctx, req)
		if err != nil {
			return err
		}
		for _, hit := range page.GetHits() {
			if err := c.print(hit, hitText(hit, isTerminal(c.out))); err != nil {
				return err
			}
		}
		first, shown, req.PageToken = cmp.Or(first, page), shown+len(page.GetHits()), page.GetNextPageToken()
		if req.GetPageToken() == "" || shown == limit {
			break
		}
	}
	if shown == 0 {
		fmt.Fprintln(c.errs, "Nothing matches.")
	} else if req.GetPageToken() != "" {
		fmt.Fprintf(c.errs, "These are the best %d; --limit shows more.\n", shown)
	}
	if count := int(first.GetDocumentsWithoutText()); count > 0 {
		fmt.Fprintf(c.errs, "%s in scope with files but no text: only titles were searched there. \"docket archive bridge\" extracts the text of an archive's files.\n", english.Plural(count, "document", ""))
	}
	if count := int(first.GetDocumentsPartlyIndexed()); count > 0 {
		fmt.Fprintf(c.errs, "%s in scope with text that is too long, or could not be read: only some of it was searched.\n", english.Plural(count, "document", ""))
	}
	return nil
}

func hitText(hit *docketv1.SearchHit, bold bool) string {
	row, where := hit.GetDocument(), hit.GetSource()
	if section := cmp.Or(hit.GetSectionTitle(), hit.GetSectionId()); section != "" {
		where += ", " + section
	}
	marks := map[bool][2]string{true: {"\x1b[1m", "\x1b[0m"}, false: {"**", "**"}}[bold]
	var snippet strings.Builder
	for _, piece := range hit.GetFragments() {
		if piece.GetMatch() {
			snippet.WriteString(marks[0] + plain(piece.GetText()) + marks[1])
		} else {
			snippet.WriteString(plain(piece.GetText()))
		}
	}
	return strings.TrimSpace(placeText(row.GetAddress(), 0)+"  "+plain(row.GetLookup().GetTitle())) + "\n    " + plain(where) + ": " + snippet.String()
}

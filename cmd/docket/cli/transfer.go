package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/docket/docket/cmd/docket/internal/mirror"
)

func exportCommand() *cobra.Command {
	var verify bool
	cmd := command("export DIR", "Write an account to a folder in OCFL 1.1, or bring that up to date", 1, onAccount, func(ctx context.Context, c *call, args []string) error {
		return c.transfer("Exported", func(progress func(mirror.Summary)) (mirror.Summary, error) {
			return mirror.Export(ctx, c.Client, c.account, args[0], verify, progress)
		})
	})
	cmd.Flags().BoolVar(&verify, "verify", false, "read all that the folder has, and replace what is damaged")
	return cmd
}

func importCommand() *cobra.Command {
	return command("import DIR", "Restore the account in an export, or go on with that", 1, onStore, func(ctx context.Context, c *call, args []string) error {
		return c.transfer("Imported", func(progress func(mirror.Summary)) (mirror.Summary, error) {
			return mirror.Import(ctx, c.Client, args[0], progress)
		})
	})
}

// transfer shows a running count on a terminal, and then what was done, even after a failure.
func (c *call) transfer(verb string, run func(progress func(mirror.Summary)) (mirror.Summary, error)) error {
	const clearLine = "\r\x1b[K"
	shown, live := time.Now(), isTerminal(c.errs)
	tally, failure := run(func(t mirror.Summary) {
		if live && time.Since(shown) > 200*time.Millisecond {
			fmt.Fprintf(c.errs, clearLine+"%d revisions, %s", t.Revisions, size(t.Bytes))
			shown = time.Now()
		}
	})
	if live {
		fmt.Fprint(c.errs, clearLine)
	}
	if failure != nil && tally.Documents == 0 {
		return failure
	}
	if c.json {
		return cmp.Or(failure, json.NewEncoder(c.out).Encode(tally))
	}
	text := fmt.Sprintf("%s %s (%s) of account %s; %s up to date", verb, english.Plural(int(tally.Revisions), "revision", ""), size(tally.Bytes), plain(tally.Account),
		english.Plural(int(tally.Documents), "document is", "documents are"))
	if tally.Removed > 0 {
		text += fmt.Sprintf("; %d purged and removed", tally.Removed)
	}
	if tally.Replaced > 0 {
		text += fmt.Sprintf("; %d damaged and replaced", tally.Replaced)
	}
	_, err := fmt.Fprintln(c.out, text+".")
	return cmp.Or(failure, err)
}

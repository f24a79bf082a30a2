package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/client"
	"github.com/docket/docket/internal/extraction/format"
	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

// claimFlags adds the flags that declare a format, and returns what gives their claim, or nil.
func claimFlags(cmd *cobra.Command) func() (*archivev1.FormatFact, error) {
	claim, flags := &archivev1.FormatFact{}, cmd.Flags()
	flags.Func("format", "declare the original's `format`, such as csv or pdf", func(name string) error {
		if claim.Format = format.Parse(name); claim.GetFormat() == format.Unknown {
			return errors.New("it is not a format or an extension that the archive knows")
		}
		return nil
	})
	flags.Func("delimiter", "with --format csv, its `separator`, or tab", func(given string) error {
		if claim.Delimiter = given; given == "tab" || given == `\t` {
			claim.Delimiter = "\t"
		}
		return checkUTF8(given)
	})
	flags.BoolFunc("header", "with --format, say that the first row names the columns; =false, that it does not", func(given string) error {
		named, err := strconv.ParseBool(given)
		claim.Header = &named
		return err
	})
	flags.StringVar(&claim.Charset, "charset", "", "with --format, the `charset` of a text that is not UTF-8")
	return func() (*archivev1.FormatFact, error) {
		if claim.GetFormat() != format.Unknown {
			return claim, nil
		} else if proto.Size(claim) > 0 {
			return nil, errors.New("--delimiter, --header and --charset are parts of a claim, so they need --format")
		}
		return nil, nil
	}
}

// jobFlags are those of a command that works on one entry, or with --all on a whole archive.
type jobFlags struct {
	whole       docketv1.StartArchiveJobRequest
	all, noWait bool
}

func (f *jobFlags) command(use, short string, kind docketv1.JobKind, one func(context.Context, *call, *archivev1.EntryAddress) error) *cobra.Command {
	cmd := command(use, short, 2, onAccount, func(ctx context.Context, c *call, args []string) error {
		if f.all == (len(args) == 2) {
			return errors.New("name one entry, or pass --all")
		} else if !f.all {
			return one(ctx, c, client.Entry(c.account, args[0], args[1]))
		}
		f.whole.AccountId, f.whole.Archive, f.whole.Kind = c.account, args[0], kind
		job, err := c.StartArchiveJob(ctx, &f.whole)
		if err != nil {
			return err
		}
		return c.follow(ctx, job, !f.noWait)
	})
	flags := cmd.Flags()
	flags.BoolVar(&f.all, "all", false, "do it for every entry, as one job")
	flags.BoolVar(&f.noWait, "no-wait", false, "start the job, and leave it running")
	flags.Int32Var(&f.whole.Parallelism, "parallel", 0, "with --all, the `number` of entries to work on at once (default 4)")
	flags.StringVar(&f.whole.OperationId, "op", "", "the operation `id`; the same command again then joins the job")
	return cmd
}

func classifyCommand() *cobra.Command {
	var (
		f     jobFlags
		req   archivev1.ClassifyEntryRequest
		claim func() (*archivev1.FormatFact, error)
	)
	cmd := f.command("classify NAME [ID]", "Look at an entry's original again, or declare its format", docketv1.JobKind_JOB_KIND_CLASSIFY,
		func(ctx context.Context, c *call, address *archivev1.EntryAddress) (err error) {
			req.Address, req.OperationId = address, f.whole.GetOperationId()
			if req.Declared, err = claim(); err != nil {
				return err
			}
			reply, err := c.ClassifyEntry(ctx, &req)
			if err != nil {
				return err
			}
			return c.print(reply, fmt.Sprintf("%s  version %d  %s", plain(address.GetEntryId()), reply.GetVersion(), classificationText(reply.GetClassification())))
		})
	claim = claimFlags(cmd)
	cmd.Flags().BoolVar(&req.ClearDeclared, "no-format", false, "take back the entry's claim")
	for _, name := range []string{"format", "delimiter", "header", "charset", "no-format"} {
		cmd.MarkFlagsMutuallyExclusive("all", name)
	}
	cmd.MarkFlagsMutuallyExclusive("format", "no-format")
	return cmd
}

func bridgeCommand() *cobra.Command {
	var f jobFlags
	cmd := f.command("bridge NAME [ID]", "Derive an entry's text, tables or contents", docketv1.JobKind_JOB_KIND_BRIDGE, func(ctx context.Context, c *call, address *archivev1.EntryAddress) error {
		reply, err := c.BridgeEntry(ctx, &archivev1.BridgeEntryRequest{Address: address, OperationId: f.whole.GetOperationId(), Bridges: f.whole.GetBridges(), NoWait: f.noWait})
		if err != nil {
			return err
		}
		if reply.GetRunning() {
			return c.print(reply, fmt.Sprintf(`started; "docket job show %s" has its progress`, plain(reply.GetOperationId())))
		}
		if err := c.printTable(reply, func(out io.Writer) {
			fmt.Fprintf(out, "%s  version %d  operation %s\n", plain(address.GetEntryId()), reply.GetVersion(), plain(reply.GetOperationId()))
			if describeResults(out, reply.GetResults()); len(reply.GetResults()) == 0 {
				fmt.Fprintln(out, "its format has no bridges")
			}
		}); err != nil {
			return err
		}
		for _, result := range reply.GetResults() {
			if result.GetStatus() == archivev1.BridgeStatus_BRIDGE_STATUS_FAILED {
				return fmt.Errorf("the bridge %s failed: %s", result.GetBridge(), result.GetReason())
			}
		}
		return nil
	})
	cmd.Flags().StringSliceVar(&f.whole.Bridges, "only", nil, "make only these `renditions`")
	cmd.Flags().BoolVar(&f.whole.Again, "again", false, "with --all, bridge the entries that are ready too")
	return cmd
}

// Command docket runs a Docket store, and is its command-line client.
package main

import (
	"context"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/docket/docket/cmd/docket/cli"
	"github.com/docket/docket/cmd/docket/dev"
	"github.com/docket/docket/cmd/docket/seed"
	"github.com/docket/docket/cmd/docket/serve"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// The first signal asks for a clean stop, and a second ends the process.
	context.AfterFunc(ctx, stop)
	go paceCollector()

	root := &cobra.Command{
		Use:           "docket",
		Short:         "Docket keeps documents and files as immutable, numbered, verified revisions",
		Version:       version(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	cobra.EnableCommandSorting = false
	cli.AddHelpGroup(root, "Run a store", slices.Concat([]*cobra.Command{dev.Command()}, serve.Commands(), []*cobra.Command{seed.Command()})...)
	cli.AddCommands(root)
	root.AddCommand(versionCommand(), bridgeCommand(), newReferenceCommand())
	if err := root.ExecuteContext(ctx); err != nil {
		cli.Report(os.Stderr, err)
		os.Exit(1)
	}
}

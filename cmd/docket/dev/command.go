// Package dev is `docket dev`: the whole store in one process, with a private Postgres.
package dev

import (
	"github.com/spf13/cobra"

	"github.com/docket/docket/internal/platform/datadir"
)

type options struct {
	dir, grpc, http, ui string
	purgeAdmin, seed    bool
}

// Command returns the dev command.
func Command() *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Run the whole store on this machine",
		Long: "Runs Postgres, Temporal with its UI, the API, the worker and the console, on loopback, until Ctrl-C.\n" +
			"All data stays in the data folder. Port 0 picks a free port.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return run(cmd.Context(), o, cmd.OutOrStdout()) },
	}
	cmd.Flags().StringVar(&o.dir, "data", datadir.Default, "the data `folder`")
	cmd.Flags().StringVar(&o.grpc, "grpc", "127.0.0.1:9090", "the `address` of the gRPC API")
	cmd.Flags().StringVar(&o.http, "http", "127.0.0.1:8080", "the `address` of the HTTP routes")
	cmd.Flags().StringVar(&o.ui, "temporal-ui", "127.0.0.1:8233", "the `address` of the Temporal UI")
	cmd.Flags().BoolVar(&o.purgeAdmin, "purge-admin", false, "bind a purge administrator, whose token is DOCKET_PURGE_TOKEN in the env file")
	cmd.Flags().BoolVar(&o.seed, "seed", false, "load the sample corpus into three accounts of its own")
	return cmd
}

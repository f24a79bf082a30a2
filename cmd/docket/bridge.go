package main

import (
	"strconv"

	"github.com/spf13/cobra"

	"github.com/docket/docket/internal/extraction/converter"
	"github.com/docket/docket/internal/extraction/sandbox"
)

// bridgeCommand is what a worker runs its bridges in.
func bridgeCommand() *cobra.Command {
	return &cobra.Command{Use: sandbox.Command + " MEMORY SCRATCH", Hidden: true, Args: cobra.ExactArgs(2), RunE: func(_ *cobra.Command, args []string) error {
		memory, err := strconv.ParseUint(args[0], 10, 64)
		if err != nil {
			return err
		}
		return sandbox.Serve(memory, args[1], converter.Convert)
	}}
}

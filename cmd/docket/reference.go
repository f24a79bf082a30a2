package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
)

const referenceHeader = `<!-- Generated from the commands by "make generate". DO NOT EDIT. -->

# Command reference

Every command, with its arguments and flags. [Commands](../cli.md) explains how they connect to a store, and what they print.
`

// newReferenceCommand returns the command that prints docs/reference/commands.md.
func newReferenceCommand() *cobra.Command {
	return &cobra.Command{Use: "reference", Hidden: true, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		var page strings.Builder
		page.WriteString(referenceHeader)
		for _, group := range cmd.Root().Groups() {
			fmt.Fprintf(&page, "\n## %s\n", group.ID)
			for _, command := range cmd.Root().Commands() {
				if command.GroupID == group.ID {
					writeCommandSection(&page, command)
				}
			}
		}
		_, err := io.WriteString(cmd.OutOrStdout(), page.String())
		return err
	}}
}

// writeCommandSection writes the Markdown section of cmd, followed by those of its subcommands.
func writeCommandSection(page *strings.Builder, cmd *cobra.Command) {
	description := cmd.Long
	if !strings.HasPrefix(description, cmd.Short) {
		description = strings.TrimSpace(cmd.Short + ".\n" + description)
	}
	fmt.Fprintf(page, "\n### %s\n\n%s\n", cmd.CommandPath(), description)
	if usage := cmd.UseLine(); usage != cmd.CommandPath() {
		fmt.Fprintf(page, "\n```text\n%s\n%s```\n", usage, cmd.LocalFlags().FlagUsages())
	}
	for _, subcommand := range cmd.Commands() {
		writeCommandSection(page, subcommand)
	}
}

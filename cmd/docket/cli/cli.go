// Package cli holds the client commands. They are built on the public client.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/docket/docket/client"
	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/platform/textfile"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// AddCommands adds every client command to root, in groups by task.
func AddCommands(root *cobra.Command) {
	AddHelpGroup(root, "Store and read documents",
		putCommand(false), getCommand(), saveCommand(), showCommand(), logCommand(), setCommand(), rmCommand(false))
	AddHelpGroup(root, "Find documents", lsCommand(), searchCommand(), linksCommand(), watchCommand())
	AddHelpGroup(root, "Work with archives, jobs and operations", archiveCommand(), jobCommand(), opCommand())
	AddHelpGroup(root, "Validate content", schemaCommand(), policyCommand(), conceptsCommand())
	AddHelpGroup(root, "Retain and erase documents", holdCommand(), retainCommand(), purgeCommand(), receiptCommand())
	AddHelpGroup(root, "Manage accounts and access", accountCommand(), accessCommand(), grantCommand(), tokenCommand(), whoamiCommand())
	AddHelpGroup(root, "Maintain stored data",
		driveCommand(), fsckCommand(), reconcileCommand(), moveCommand(), rebuildCommand(), exportCommand(), importCommand())
}

// AddHelpGroup adds commands to root, which --help lists under title.
func AddHelpGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, cmd := range commands {
		cmd.GroupID = title
	}
	root.AddCommand(commands...)
}

// call is one run of a client command.
type call struct {
	*client.Client
	account                          string
	datasource, graph, node, archive string
	// types resolves what a printed reply holds in an Any.
	types *client.Types
	json  bool
	// output guards out and errs, which a tree's workers share.
	output    sync.Mutex
	out, errs io.Writer
}

// scope says which flags and settings a command needs.
type scope int

const (
	onStore scope = iota
	onAccount
	onDocument
)

// offline returns a command that needs no store.
func offline(use, short string, args int, run func(*call, []string) error) *cobra.Command {
	c := &call{}
	return c.command(use, short, args, func(_ context.Context, args []string) error { return run(c, args) })
}

func (c *call) command(use, short string, args int, run func(context.Context, []string) error) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short}
	cmd.Args = func(cmd *cobra.Command, given []string) error {
		// Those in brackets may be left out.
		if len(given) > args || len(given) < args-strings.Count(use, "[") {
			return fmt.Errorf("usage: %s", cmd.UseLine())
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := checkText(cmd, args); err != nil {
			return err
		}
		c.out, c.errs = cmd.OutOrStdout(), cmd.ErrOrStderr()
		return interruptibly(cmd.Context(), func() error { return run(cmd.Context(), args) })
	}
	cmd.Flags().BoolVar(&c.json, "json", false, "print one line of protobuf JSON for each reply or row")
	return cmd
}

// command returns a command that runs with a connected call.
func command(use, short string, args int, needs scope, run func(context.Context, *call, []string) error) *cobra.Command {
	c := &call{}
	cmd := c.command(use, short, args, func(ctx context.Context, args []string) error {
		config, err := client.ConfigFromEnv()
		if err != nil {
			return err
		}
		if c.account = cmp.Or(c.account, config.Account); c.account == "" && needs > onStore {
			return errors.New("no account is named; set DOCKET_ACCOUNT, or pass --account")
		}
		if c.Client, err = client.New(config); err != nil {
			return err
		}
		defer func() { _ = c.Close() }()
		return run(ctx, c, args)
	})
	flags := cmd.Flags()
	if needs > onStore {
		flags.StringVar(&c.account, "account", "", "the account (default $DOCKET_ACCOUNT)")
	}
	if needs == onDocument {
		flags.StringVar(&c.datasource, "datasource", "files", "the datasource whose intake holds the document")
		flags.StringVar(&c.graph, "graph", "", "the pipeline graph that holds the document, with --node")
		flags.StringVar(&c.node, "node", "", "the pipeline node that holds the document, with --graph")
		cmd.MarkFlagsRequiredTogether("graph", "node")
		flags.StringVar(&c.archive, "archive", "", "the archive that holds the document, as an entry")
		cmd.MarkFlagsMutuallyExclusive("graph", "datasource", "archive")
	}
	return cmd
}

// eitherCommand returns a command on a document, or its twin under "archive", whose first argument names the archive.
func eitherCommand(inArchive bool, verb, argument, short string, run func(context.Context, *call, string) error) *cobra.Command {
	if !inArchive {
		return command(verb+" "+argument, short, 1, onDocument, func(ctx context.Context, c *call, args []string) error { return run(ctx, c, args[0]) })
	}
	return command(verb+" NAME "+argument, short, 2, onAccount, func(ctx context.Context, c *call, args []string) error {
		if c.archive = args[0]; c.archive == "" {
			return errors.New("the archive's name is empty")
		}
		return run(ctx, c, args[1])
	})
}

// checkText refuses what protobuf could not carry, and an empty name, which is more often an unset variable than a wish for the default.
func checkText(cmd *cobra.Command, args []string) (err error) {
	for i, arg := range args {
		if name := strings.Trim(strings.Fields(cmd.Use)[i+1], "[]"); (name == "ID" || name == "NAME") && !utf8.ValidString(arg) {
			return fmt.Errorf("%q is not valid UTF-8", arg)
		}
	}
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		switch value := flag.Value.String(); {
		case value == "" && flag.Value.Type() == "string" &&
			slices.Contains([]string{"id", "op", "account", "output", "drive", "bucket", "endpoint", "credentials-ref", "datasource", "graph", "node", "archive", "section", "name", "to", "from", "document"}, flag.Name):
			err = fmt.Errorf("--%s is empty", flag.Name)
		case !utf8.ValidString(value) && flag.Name != "output" && flag.Name != "include":
			err = fmt.Errorf("--%s: %q is not valid UTF-8", flag.Name, value)
		}
	})
	return err
}

func checkUTF8(text string) error {
	if !utf8.ValidString(text) {
		return errors.New("it is not valid UTF-8")
	}
	return nil
}

// interruptibly gives work a moment to clear up after Ctrl-C, and no more: nothing can cancel a read of standard input.
func interruptibly(ctx context.Context, work func() error) error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	defer context.AfterFunc(ctx, func() {
		time.Sleep(time.Second)
		done <- errors.New("interrupted")
	})()
	return <-done
}

// group returns a command that only holds others.
func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(commands...)
	return cmd
}

func (c *call) address(docID string) *repov2.NodeAddress {
	if c.archive != "" {
		return document.Entry(c.account, c.archive, docID)
	}
	if c.graph != "" || c.node != "" {
		return &repov2.NodeAddress{AccountId: c.account, GraphId: c.graph, GraphAddressId: c.node, DocId: docID}
	}
	return client.Intake(c.account, c.datasource, docID)
}

// openInput opens a file, where "-" means standard input.
func openInput(path string) (*os.File, error) {
	if path == "-" {
		return os.Stdin, nil
	}
	return os.Open(path)
}

func readText(path string) ([]byte, error) {
	file, err := openInput(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return textfile.ReadText(file)
}

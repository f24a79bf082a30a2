package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/docket/docket/client"
	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
)

func archiveCommand() *cobra.Command {
	return group("archive", "Keep files with their versions, and derive their text, tables and contents",
		defineCommand("create NAME", "Create an archive", createArchive), defineCommand("update NAME", "Change an archive's settings or access rules", updateArchive),
		putCommand(true), entryGetCommand(), entryShowCommand(), entryLsCommand(), entryLogCommand(), rmCommand(true),
		command("stats NAME", "Count an archive's entries and bytes", 1, onAccount, stats), classifyCommand(), bridgeCommand())
}

// word returns an enum's value without its prefix.
func word(value protoreflect.Enum) string {
	values := value.Descriptor().Values()
	prefix := strings.TrimSuffix(string(values.Get(0).Name()), "UNSPECIFIED")
	return strings.Replace(strings.TrimPrefix(fmt.Sprint(value), prefix), "UNSPECIFIED", "-", 1)
}

// enumFlag adds a flag that takes a value's word, in any case.
func enumFlag[Value interface {
	~int32
	protoreflect.Enum
}](cmd *cobra.Command, name, usage string, set func(Value), first Value) {
	var words []string
	for number := first; first.Descriptor().Values().ByNumber(number.Number()) != nil; number++ {
		words = append(words, strings.Replace(strings.ToLower(word(number)), "-", "none", 1))
	}
	cmd.Flags().Func(name, usage+": "+strings.Join(words, ", "), func(given string) error {
		at := slices.Index(words, strings.ToLower(given))
		if set(first + Value(at)); at < 0 {
			return errors.New("choose one of " + strings.Join(words, ", "))
		}
		return nil
	})
}

type define func(context.Context, *call, *archivev1.UpdateArchiveRequest, ruleChanges) (*archivev1.Archive, error)

func defineCommand(use, short string, run define) *cobra.Command {
	var (
		req     = &archivev1.UpdateArchiveRequest{}
		changes ruleChanges
	)
	cmd := command(use, short, 1, onAccount, func(ctx context.Context, c *call, args []string) error {
		req.AccountId, req.Archive = c.account, args[0]
		archive, err := run(ctx, c, req, changes)
		if err != nil {
			return err
		}
		return c.printArchive(archive)
	})
	flags := cmd.Flags()
	textFlag(flags, "description", "a `text` that says what the archive is for", req.ProtoReflect(), "description")
	textFlag(flags, "drive", "the `drive` for new bytes (default: the account's intake drive)", req.ProtoReflect(), "drive")
	enumFlag(cmd, "versioning", "the `policy` for which versions it serves", func(v archivev1.Versioning) { req.Versioning = v }, 1)
	flags.BoolFunc("auto-bridge", "bridge each new original without being asked; =false stops that", func(given string) error {
		on, err := strconv.ParseBool(given)
		req.AutoBridge = &on
		return err
	})
	changes.flags(flags)
	return cmd
}

func createArchive(ctx context.Context, c *call, req *archivev1.UpdateArchiveRequest, changes ruleChanges) (*archivev1.Archive, error) {
	rules, err := changes.apply(nil)
	if err != nil {
		return nil, err
	}
	reply, err := c.Archives.CreateArchive(ctx, &archivev1.CreateArchiveRequest{Archive: &archivev1.Archive{
		AccountId: c.account, Name: req.GetArchive(), Description: req.GetDescription(), Versioning: req.GetVersioning(),
		AutoBridge: req.GetAutoBridge(), Drive: req.GetDrive(), AccessRules: rules,
	}})
	return reply.GetArchive(), err
}

func (c *call) getArchive(ctx context.Context, name string) (*archivev1.Archive, error) {
	reply, err := c.Archives.GetArchive(ctx, &archivev1.GetArchiveRequest{AccountId: c.account, Archive: name})
	return reply.GetArchive(), err
}

func updateArchive(ctx context.Context, c *call, req *archivev1.UpdateArchiveRequest, changes ruleChanges) (*archivev1.Archive, error) {
	if len(changes.named()) > 0 {
		current, err := c.getArchive(ctx, req.GetArchive())
		if req.Access, req.ExpectedRevision = (&archivev1.AccessRules{}), current.GetRevision(); err == nil {
			req.Access.Rules, err = changes.apply(current.GetAccessRules())
		}
		if err != nil {
			return nil, err
		}
	}
	reply, err := c.Archives.UpdateArchive(ctx, req)
	return reply.GetArchive(), err
}

const archiveHeading = "ARCHIVE\tVERSIONING\tAUTO-BRIDGE\tACCESS\tDESCRIPTION"

func archiveCells(a *archivev1.Archive) string {
	var rules []string
	for _, rule := range a.GetAccessRules() {
		rules = append(rules, word(rule.GetAccess())+" "+plain(rule.GetIdentity()))
	}
	return fmt.Sprintf("%s\t%s\t%t\t%s\t%s", plain(a.GetName()), word(a.GetVersioning()), a.GetAutoBridge(), cmp.Or(strings.Join(rules, ", "), "operator only"), plain(a.GetDescription()))
}

func (c *call) printArchive(archive *archivev1.Archive) error {
	return list(c, archiveHeading, rowsOf(archive), archiveCells)
}

func (c *call) listArchives(ctx context.Context) error {
	return list(c, archiveHeading, client.Pages(func(token string) ([]*archivev1.Archive, string, error) {
		page, err := c.Archives.ListArchives(ctx, &archivev1.ListArchivesRequest{AccountId: c.account, PageToken: token})
		return page.GetArchives(), page.GetNextPageToken(), err
	}), archiveCells)
}

func stats(ctx context.Context, c *call, args []string) error {
	s, err := c.Archives.GetArchiveStats(ctx, &archivev1.GetArchiveStatsRequest{AccountId: c.account, Archive: args[0]})
	if err != nil {
		return err
	}
	return c.printTable(s, func(out io.Writer) {
		fmt.Fprintf(out, "Entries\t%d\nVersions\t%d\nCurrent\t%s\nRetained\t%s\n", s.GetEntries(), s.GetVersions(), size(s.GetCurrentBytes()), size(s.GetRetainedBytes()))
		for _, count := range s.GetClassifications() {
			fmt.Fprintf(out, "%s\t%d\n", word(count.GetState()), count.GetEntries())
		}
		for _, count := range s.GetProcessing()[1:] {
			fmt.Fprintf(out, "%s\t%d\n", word(count.GetState()), count.GetEntries())
		}
		fmt.Fprintln(out, "\nRENDITION\tOBJECTS\tSIZE")
		for _, r := range s.GetRenditions() {
			fmt.Fprintf(out, "%s\t%d\t%s\n", plain(r.GetName()), r.GetObjects(), size(r.GetBytes()))
		}
	})
}

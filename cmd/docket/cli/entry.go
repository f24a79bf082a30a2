package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/docket/docket/client"
	"github.com/docket/docket/internal/extraction/format"
	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
)

// renditionFlag adds --rendition, which takes NAME or NAME/SUB-KEY.
func renditionFlag(cmd *cobra.Command, usage string, into **archivev1.RenditionKey) {
	cmd.Flags().Func("rendition", usage+", as `NAME` or NAME/SUB-KEY (default: original)", func(given string) error {
		name, subKey, _ := strings.Cut(given, "/")
		if *into = (&archivev1.RenditionKey{Name: name, SubKey: subKey}); name == "" {
			return errors.New("it is empty")
		}
		return checkUTF8(given)
	})
}

func entryGetCommand() *cobra.Command {
	var (
		req    archivev1.ReadRenditionRequest
		output string
	)
	cmd := command("get NAME ID", "Write a rendition, verified, to standard output or a file", 2, onAccount, func(ctx context.Context, c *call, args []string) error {
		req.Address = client.Entry(c.account, args[0], args[1])
		download := func(to io.Writer) (proto.Message, error) {
			counted := c.counted(to)
			defer counted.close()
			return c.DownloadRendition(ctx, &req, counted, func(header *archivev1.ReadRenditionHeader) { counted.expect(header.GetLength()) })
		}
		if output != "" && output != "-" || (!c.json && !isTerminal(c.out)) {
			return c.deliver(output, download)
		}
		return c.printRendition(ctx, &req, download)
	})
	flags := cmd.Flags()
	renditionFlag(cmd, "the rendition to read", &req.Rendition)
	flags.Int64Var(&req.Version, "version", 0, "the `version` to read (default: the current one)")
	flags.StringVar(&req.SectionId, "section", "", "read only the text of the outline's section with this `id`")
	flags.StringVarP(&output, "output", "o", "", "the `file` to write")
	return cmd
}

// printRendition shows a structured rendition as JSON, and any other as it is.
func (c *call) printRendition(ctx context.Context, req *archivev1.ReadRenditionRequest, download func(io.Writer) (proto.Message, error)) error {
	manifest, err := c.EntryManifest(ctx, req.GetAddress(), req.GetVersion())
	if err != nil {
		return err
	}
	req.Version = manifest.GetEntry().GetVersion()
	at := slices.IndexFunc(manifest.GetRenditions(), func(r *archivev1.Rendition) bool {
		return r.GetName() == cmp.Or(req.GetRendition().GetName(), "original") && r.GetSubKey() == cmp.Or(req.GetRendition().GetSubKey(), r.GetSubKey())
	})
	if at >= 0 && (manifest.GetRenditions()[at].GetSchemaSubject() == "" || req.GetSectionId() != "") {
		return c.deliver("", download)
	}
	var content bytes.Buffer
	header, err := download(&content)
	if err != nil {
		return err
	}
	types, subject := c.NewestTypes(ctx, c.account), header.(*archivev1.ReadRenditionHeader).GetRendition().GetSchemaSubject()
	kind, err := types.FindMessageByName(protoreflect.FullName(subject))
	if err != nil {
		return err
	}
	message := kind.New().Interface()
	if err := proto.Unmarshal(content.Bytes(), message); err != nil {
		return fmt.Errorf("the rendition does not decode as %s: %w", plain(subject), err)
	}
	options, text := jsonOptions(types), ""
	if c.types, options.Multiline = types, true; !c.json {
		text = options.Format(message)
	}
	return c.print(message, text)
}

func entryShowCommand() *cobra.Command {
	var version int64
	cmd := command("show NAME [ID]", "Show an entry with its renditions, or an archive's settings", 2, onAccount, func(ctx context.Context, c *call, args []string) error {
		if len(args) == 1 {
			archive, err := c.getArchive(ctx, args[0])
			if err != nil {
				return err
			}
			return c.printArchive(archive)
		}
		manifest, err := c.EntryManifest(ctx, client.Entry(c.account, args[0], args[1]), version)
		if err != nil {
			return err
		}
		return c.printTable(manifest, func(out io.Writer) { describeEntry(out, manifest) })
	})
	cmd.Flags().Int64Var(&version, "version", 0, "the `version` to show (default: the current one)")
	return cmd
}

func formatText(f archivev1.Format) string {
	return strings.Replace(format.Name(f), "unspecified", "-", 1)
}

func classificationText(c *archivev1.Classification) string {
	text := strings.TrimSuffix(word(c.GetState())+" "+formatText(c.GetFormat()), " -")
	if c.GetDeclared() != nil {
		text += ", declared " + formatText(c.GetDeclared().GetFormat())
	}
	if e := c.GetEvidence(); e != nil {
		text += fmt.Sprintf(" (the bytes show %s: %s)", cmp.Or(plain(e.GetMediaType()), "nothing"), e.GetBasis())
	}
	return text
}

func processingText(p *archivev1.Processing) string {
	return strings.TrimSuffix(word(p.GetState())+": "+plain(p.GetReason()), ": ")
}

func describeEntry(out io.Writer, manifest *archivev1.EntryManifest) {
	info := manifest.GetEntry()
	fmt.Fprintf(out, "Entry\t%s\nVersion\t%d, committed %s for %s\n", plain(info.GetAddress().GetEntryId()), info.GetVersion(), when(info.GetCommittedAt()), ownerText(manifest.GetAccession().GetOwner()))
	for field, value := range info.GetFields().ProtoReflect().Range {
		if field.Kind() == protoreflect.StringKind {
			fmt.Fprintf(out, "%s\t%s\n", field.Name(), plain(value.String()))
		}
	}
	if expiry := info.GetFields().GetExpiryDate(); expiry != nil {
		fmt.Fprintf(out, "Expires\t%s\n", when(expiry))
	}
	for _, key := range slices.Sorted(maps.Keys(info.GetFields().GetMetadata())) {
		fmt.Fprintf(out, "Metadata\t%s=%s\n", plain(key), plain(info.GetFields().GetMetadata()[key]))
	}
	fmt.Fprintf(out, "Format\t%s\nProcessing\t%s\n", classificationText(info.GetClassification()), processingText(info.GetProcessing()))
	describeResults(out, info.GetProcessing().GetResults())
	fmt.Fprintln(out, "\nRENDITION\tSTATE\tSIZE\tTYPE\tSHA-256")
	for _, r := range manifest.GetRenditions() {
		fmt.Fprintf(out, "%s\t%s\t%s\t%s\t%s\n", plain(strings.TrimSuffix(r.GetName()+"/"+r.GetSubKey(), "/")), strings.TrimSuffix(word(r.GetState())+": "+plain(r.GetDeletedReason()), ": "),
			size(r.GetSizeBytes()), plain(r.GetMediaType()), r.GetSha256())
	}
}

func describeResults(out io.Writer, results []*archivev1.BridgeResult) {
	for _, result := range results {
		fmt.Fprintf(out, "%s\t%s\n", result.GetBridge(), strings.TrimSuffix(word(result.GetStatus())+": "+plain(result.GetReason()), ": "))
		for _, note := range result.GetNotes() {
			fmt.Fprintf(out, "\tnote: %s\n", plain(note))
		}
	}
}

func entryLsCommand() *cobra.Command {
	req := &archivev1.ListEntriesRequest{}
	cmd := command("ls [NAME]", "List an archive's entries, or the archives", 1, onAccount, func(ctx context.Context, c *call, args []string) error {
		if len(args) == 0 {
			return c.listArchives(ctx)
		}
		req.AccountId, req.Archive = c.account, args[0]
		return list(c, "ID\tVERSION\tSIZE\tFORMAT\tSTATE\tPROCESSING", c.Entries(ctx, req), func(e *archivev1.EntryInfo) string {
			if e.GetDeleted() {
				return fmt.Sprintf("%s\t%d (deleted)\t\t\t\t", plain(e.GetAddress().GetEntryId()), e.GetVersion())
			}
			return fmt.Sprintf("%s\t%d\t%s\t%s\t%s\t%s", plain(e.GetAddress().GetEntryId()), e.GetVersion(), size(e.GetOriginal().GetSizeBytes()),
				formatText(e.GetClassification().GetFormat()), word(e.GetClassification().GetState()), processingText(e.GetProcessing()))
		})
	})
	enumFlag(cmd, "state", "only entries in this `state` of classification", func(s archivev1.ClassificationState) { req.ClassificationState = s }, 1)
	enumFlag(cmd, "processing", "only entries in this `state` of processing", func(s archivev1.ProcessingState) { req.ProcessingState = &s }, 0)
	cmd.Flags().BoolVar(&req.IncludeDeleted, "deleted", false, "list deleted entries too")
	return cmd
}

func entryLogCommand() *cobra.Command {
	return command("log NAME ID", "List an entry's versions, newest first", 2, onAccount, func(ctx context.Context, c *call, args []string) error {
		return list(c, "VERSION\tCOMMITTED\tFOR\tWROTE", c.Versions(ctx, client.Entry(c.account, args[0], args[1])), func(m *archivev1.EntryManifest) string {
			var wrote []string
			for _, r := range m.GetRenditions() {
				if r.GetWritten().GetRevision() == m.GetEntry().GetVersion() {
					wrote = append(wrote, plain(r.GetName()))
				}
			}
			if m.GetEntry().GetDeleted() {
				wrote = []string{verdictText(m.GetAccession())}
			}
			return fmt.Sprintf("%d\t%s\t%s\t%s", m.GetEntry().GetVersion(), when(m.GetEntry().GetCommittedAt()), ownerText(m.GetAccession().GetOwner()), strings.Join(slices.Compact(wrote), ", "))
		})
	})
}

// entryReceipt is the reply to a write of an entry.
type entryReceipt interface {
	proto.Message
	GetOperationId() string
	GetVersion() int64
	GetReplayed() bool
}

func (c *call) printEntryReceipt(verb, id string, r entryReceipt, unchanged bool) error {
	return c.print(r, receiptLine(verb, id, fmt.Sprint("version ", r.GetVersion()), r.GetOperationId(), r.GetReplayed(), unchanged))
}

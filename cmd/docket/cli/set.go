package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/docket/docket/client"
	"github.com/docket/docket/internal/document"
	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

var corePart = &repov2.PartSelector{Part: document.Core}

func (c *call) core(ctx context.Context, address *repov2.NodeAddress, revision int64) (*repov2.GetDocumentResponse, error) {
	return c.Read(ctx, &repov2.ReadDocumentRequest{Address: address, Revision: revision, Parts: []*repov2.PartSelector{corePart}, AllowOpaque: true})
}

// saveCore replaces the expected revision with a CORE that has been read and changed.
func (c *call) saveCore(ctx context.Context, expected int64, core *repov2.GetDocumentResponse) (*repov2.SaveDocumentResponse, error) {
	return c.Save(ctx, &repov2.SaveDocumentRequest{
		Target: &repov2.SaveDocumentRequest_Address{Address: core.GetAccession().GetAddress()}, Expected: client.Expect(expected),
		Document: core.GetDocument(), Writes: []*repov2.PartWrite{{Selector: corePart, Action: repov2.WriteAction_WRITE_ACTION_PUT}},
		ValidationMode: document.ModeAfter(core.GetAccession()),
	})
}

func setCommand() *cobra.Command {
	var (
		cmd     *cobra.Command
		given   = &repov2.SearchMetadata{Metadata: map[string]string{}}
		expires string
		unset   []string
		expect  int64
	)
	// edit gives the fields whose flags are named the values of those, which may be empty.
	edit := func(fields *repov2.SearchMetadata) (err error) {
		named := len(given.GetMetadata())+len(unset) > 0
		for _, text := range textFlags {
			if field := fields.ProtoReflect().Descriptor().Fields().ByName(protoreflect.Name(text.field)); cmd.Flags().Changed(text.flag) {
				named = true
				fields.ProtoReflect().Set(field, given.ProtoReflect().Get(field))
			}
		}
		if cmd.Flags().Changed("expires") {
			if fields.ExpiryDate, err = document.ParseDate(expires); err != nil {
				return fmt.Errorf("--expires: %w", err)
			}
		} else if !named {
			return errors.New("name a field to set, such as --type or --expires")
		}
		metadata := map[string]string{}
		maps.Copy(metadata, fields.GetMetadata())
		for _, key := range unset {
			delete(metadata, key)
		}
		maps.Copy(metadata, given.GetMetadata())
		fields.Metadata = metadata
		return nil
	}
	cmd = command("set ID", "Change a document's lookup fields in a new revision; an empty value clears one", 1, onDocument, func(ctx context.Context, c *call, args []string) error {
		core, err := c.core(ctx, c.address(args[0]), expect)
		if err != nil {
			return err
		}
		core.Document.SearchMetadata = cmp.Or(core.GetDocument().GetSearchMetadata(), &repov2.SearchMetadata{})
		if err := edit(core.GetDocument().GetSearchMetadata()); err != nil {
			return err
		}
		if c.archive != "" {
			return c.setEntry(ctx, core, unset)
		}
		saved, err := c.saveCore(ctx, core.GetAccession().GetRevision(), core)
		if err != nil {
			return err
		}
		return c.print(saved, receiptText("saved", saved))
	})
	flags := cmd.Flags()
	for _, text := range textFlags {
		textFlag(flags, text.flag, "the `"+text.about+"`", given.ProtoReflect(), text.field)
	}
	flags.StringVar(&expires, "expires", "", "the `date` when the document stops being valid")
	metaFlag(flags, "a `KEY=VALUE` of metadata; may be repeated", func(key, value string) { given.Metadata[key] = value })
	flags.StringArrayVar(&unset, "unset-meta", nil, "a `key` of metadata to take out; may be repeated")
	cmd.MarkFlagsMutuallyExclusive("archive", "mime-type")
	flags.Int64Var(&expect, "expect", 0, "the `revision` to replace (default: the current one)")
	return cmd
}

// setEntry gives an entry the lookup fields of a CORE that has been read and changed.
func (c *call) setEntry(ctx context.Context, core *repov2.GetDocumentResponse, unset []string) error {
	from, id := core.GetDocument().GetSearchMetadata(), core.GetDocument().GetDocId()
	maps.DeleteFunc(from.GetMetadata(), func(key, _ string) bool { return strings.HasPrefix(key, "archive.") })
	put, err := c.PutEntry(ctx, &archivev1.PutEntryRequest{Write: &archivev1.EntryWrite{
		Address: client.Entry(c.account, c.archive, id), ExpectedVersion: &core.GetAccession().Revision,
		Fields: &archivev1.EntryFields{
			Title: &from.Title, SourceUri: &from.SourceUri, DocumentType: &from.DocumentType, Language: &from.Language, Author: &from.Author, Category: &from.Category,
			ExpiryDate: from.GetExpiryDate(), ClearExpiryDate: from.GetExpiryDate() == nil, Metadata: from.GetMetadata(), ClearMetadata: unset,
		},
	}})
	if err != nil {
		return err
	}
	return c.printEntryReceipt("saved", id, put, put.GetDeduplicated())
}

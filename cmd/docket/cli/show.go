package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/client"
	"github.com/docket/docket/internal/document"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

func showCommand() *cobra.Command {
	var revision int64
	cmd := command("show ID", "Show a document with its manifest", 1, onDocument, func(ctx context.Context, c *call, args []string) error {
		return c.show(ctx, c.address(args[0]), revision)
	})
	cmd.Flags().Int64Var(&revision, "revision", 0, "the `revision` to show (default: the current one)")
	return cmd
}

func (c *call) show(ctx context.Context, address *repov2.NodeAddress, revision int64) error {
	read, err := c.Read(ctx, &repov2.ReadDocumentRequest{Address: address, Revision: revision, AllowOpaque: true})
	if err != nil {
		return err
	}
	manifest, err := c.Manifest(ctx, address, read.GetAccession().GetRevision())
	if err != nil {
		return err
	}
	content, err := documentJSON(read.GetDocument(), manifest, c.RetainedTypes(ctx, manifest))
	if err != nil {
		return err
	}
	encoder := json.NewEncoder(c.out)
	encoder.SetEscapeHTML(false)
	if !c.json {
		encoder.SetIndent("", "  ")
		return errors.Join(describe(c.out, manifest, read.GetDocument()), encoder.Encode(content))
	}
	reply, err := toJSON(&repov2.GetDocumentResponse{Accession: read.GetAccession(), Manifest: manifest}, nil)
	if err != nil {
		return err
	}
	reply["document"] = content
	return encoder.Encode(reply)
}

func describe(out io.Writer, manifest *repov2.Manifest, doc *repov2.Document) error {
	a, table := manifest.GetAccession(), newTable(out)
	address := a.GetAddress()
	fmt.Fprintf(table, "Document\t%s\n", plain(address.GetDocId()))
	fmt.Fprintf(table, "At\taccount %s, graph %s, node %s\n", plain(address.GetAccountId()), plain(address.GetGraphId()), plain(address.GetGraphAddressId()))
	fmt.Fprintf(table, "Revision\t%d, committed %s for %s\n", a.GetRevision(), when(a.GetCommittedAt()), ownerText(a.GetOwner()))
	fmt.Fprintf(table, "Caller\t%s\n", strings.TrimSuffix(plain(a.GetCaller())+", under grant "+a.GetWriterGrantId(), ", under grant "))
	fmt.Fprintf(table, "Operation\t%s\nVerdict\t%s\n", plain(a.GetOperationId()), verdictText(a))
	for _, schema := range manifest.GetValidation().GetSchemas() {
		fmt.Fprintf(table, "Schema\t%s  %s\n", schema.GetTypeName(), schema.GetDescriptorSha256())
	}
	for _, part := range manifest.GetParts() {
		for _, value := range part.GetOpaqueValues() {
			fmt.Fprintf(table, "Opaque\t%s  %s, %s\n", plain(value.GetFieldPath()), plain(value.GetTypeUrl()), size(value.GetSizeBytes()))
		}
	}
	fmt.Fprintln(table, "\nPART\tSTATE\tSIZE\tREVISION\tWRITER\tSHA-256")
	for _, part := range manifest.GetParts() {
		state := strings.TrimSuffix(strings.TrimPrefix(part.GetState().String(), "PART_STATE_")+": "+plain(part.GetDeletedReason()), ": ")
		fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%s\t%s\n", document.KeyOf(part.GetSelector()), state, size(part.GetSizeBytes()),
			part.GetWritten().GetRevision(), ownerText(part.GetWritten().GetOwner()), part.GetSha256())
	}
	for i, blob := range doc.GetBlobBag().GetBlobs() {
		if i == 0 {
			fmt.Fprintln(table, "\nFILE\tNAME\tSIZE\tREVISION\tSHA-256")
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%s\n", plain(blob.GetBlobId()), plain(blob.GetFilename()), size(blob.GetSizeBytes()),
			blob.GetWritten().GetRevision(), blob.GetChecksum())
	}
	fmt.Fprintln(table)
	return table.Flush()
}

// documentJSON decodes a document part by part, since each has the schemas that admitted it.
func documentJSON(doc *repov2.Document, manifest *repov2.Manifest, retained []*client.Types) (map[string]any, error) {
	types := map[document.Key]*client.Types{}
	for i, part := range manifest.GetParts() {
		types[document.KeyOf(part.GetSelector())] = retained[i]
	}
	parts, err := document.Split(doc)
	if err != nil {
		return nil, err
	}
	whole := map[string]any{}
	for _, part := range parts {
		piece, err := toJSON(part.Content, types[document.KeyOf(part.Selector)])
		if err != nil {
			return nil, err
		}
		mergeJSON(whole, piece)
	}
	return whole, nil
}

func toJSON(message proto.Message, types *client.Types) (object map[string]any, err error) {
	encoded, err := jsonOptions(types).Marshal(message)
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.UseNumber()
	err = decoder.Decode(&object)
	return object, err
}

// mergeJSON merges as protobuf does: objects by key, and lists end to end.
func mergeJSON(into, from map[string]any) {
	for key, value := range from {
		switch have := into[key].(type) {
		case map[string]any:
			mergeJSON(have, value.(map[string]any))
		case []any:
			into[key] = append(have, value.([]any)...)
		default:
			into[key] = value
		}
	}
}

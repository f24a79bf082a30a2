package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/docket/docket/client"
	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/platform/datadir"
	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

type putFlags struct {
	client.EntryOptions
	id, expires string
	expect      int64
}

func putCommand(inArchive bool) *cobra.Command {
	var (
		f     putFlags
		cmd   *cobra.Command
		claim = func() (*archivev1.FormatFact, error) { return nil, nil }
	)
	cmd = eitherCommand(inArchive, "put", "PATH", `Store a file, a tree of files, or standard input ("-")`, func(ctx context.Context, c *call, path string) (err error) {
		if cmd.Flags().Changed("expect") {
			f.Expect = &f.expect
		}
		if f.Declared, err = claim(); err == nil {
			err = f.parse()
		}
		if err != nil {
			return err
		}
		return c.put(ctx, path, f)
	})
	flags := cmd.Flags()
	flags.StringVar(&f.id, "id", "", "the document's id (default: the file's name)")
	flags.StringVar(&f.Title, "title", "", "the document's title")
	flags.StringVar(&f.DocumentType, "type", "", "the document's type")
	flags.StringVar(&f.expires, "expires", "", "the `date` when the document stops being valid")
	f.Metadata = map[string]string{}
	metaFlag(flags, "a `KEY=VALUE` of metadata; may be repeated", func(key, value string) { f.Metadata[key] = value })
	flags.Int64Var(&f.expect, "expect", 0, "the `revision` to replace, or 0 to create (default: the current one)")
	flags.StringVar(&f.OperationID, "op", "", "the operation `id`; the same command again is then a retry")
	flags.BoolVar(&f.Revive, "revive", false, "store files whose documents were deleted or purged, too")
	if inArchive {
		claim = claimFlags(cmd)
		renditionFlag(cmd, "the rendition to write", &f.Rendition)
		flags.StringVar(&f.MediaType, "media-type", "", "the file's media `type` (default: what its bytes show)")
		return cmd
	}
	flags.StringVar(&f.Connector, "connector", "", "the connector that brings the document in")
	flags.StringVar(&f.Drive, "drive", "", "the drive for new bytes (default: the account's intake or pipeline drive)")
	cmd.MarkFlagsMutuallyExclusive("archive", "connector")
	cmd.MarkFlagsMutuallyExclusive("archive", "drive")
	return cmd
}

func (f *putFlags) parse() (err error) {
	if f.expect < 0 {
		return errors.New("--expect: a revision cannot be negative")
	}
	if f.Expiry, err = document.ParseDate(f.expires); err != nil {
		return fmt.Errorf("--expires: %w", err)
	}
	return nil
}

func (c *call) put(ctx context.Context, path string, f putFlags) error {
	file, err := openInput(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	switch {
	case err != nil:
		return err
	case path == "-" && f.id == "":
		return errors.New("standard input has no name; give the document one with --id")
	case path != "-" && inDataFolder(path):
		return fmt.Errorf(`%s is in the data folder of a "docket dev", which holds its secrets and is never stored`, path)
	case info.IsDir() && (f.id != "" || f.Expect != nil || f.OperationID != ""):
		return fmt.Errorf("--id, --expect and --op are for one file, and %s is a folder", path)
	case info.IsDir():
		return c.putTree(ctx, path, f.EntryOptions)
	}
	var done func()
	f.Progress, done = c.progress(info.Size())
	defer done()
	_, err = c.putFile(ctx, cmp.Or(f.id, filepath.Base(path)), file, f.EntryOptions)
	return err
}

// unchanged is the effect of a put that makes no revision.
const unchanged client.PutEffect = "unchanged"

// putFile stores one file, and prints and returns the effect.
func (c *call) putFile(ctx context.Context, id string, file *os.File, options client.EntryOptions) (client.PutEffect, error) {
	if !utf8.ValidString(id) || !utf8.ValidString(filepath.Base(file.Name())) {
		return "", fmt.Errorf("the name %q is not valid UTF-8; rename the file", file.Name())
	}
	var (
		saved  *repov2.SaveDocumentResponse
		put    *archivev1.PutEntryResponse
		err    error
		effect client.PutEffect
	)
	options.OnPlan = func(planned client.PutEffect) { effect = planned }
	if c.archive == "" {
		saved, err = c.PutFile(ctx, c.address(id), file, options.PutOptions)
	} else {
		put, err = c.PutEntryFile(ctx, client.Entry(c.account, c.archive, id), file, options)
	}
	switch {
	case client.Failure(err).GetReason() == repov2.Reason_DOCUMENT_DELETED:
		return "", fmt.Errorf("%s was not stored: its document has been deleted or purged; --revive stores it again", plain(id))
	case err != nil:
		return "", fmt.Errorf("%s: %w", plain(id), err)
	case saved.GetUnchanged() || put.GetDeduplicated():
		effect = unchanged
	}
	if put != nil {
		return effect, c.printEntryReceipt(string(effect), id, put, put.GetDeduplicated())
	}
	return effect, c.print(saved, receiptText(string(effect), saved))
}

func (c *call) skip(id, why string) {
	c.output.Lock()
	defer c.output.Unlock()
	fmt.Fprintf(c.errs, "skipped   %s: %s\n", plain(id), why)
}

func inDataFolder(path string) bool {
	path, _ = filepath.Abs(path)
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	for ; !datadir.Is(path); path = filepath.Dir(path) {
		if path == filepath.Dir(path) {
			return false
		}
	}
	return true
}

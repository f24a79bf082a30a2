package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

func getCommand() *cobra.Command {
	var (
		req    repov2.ReadBlobRequest
		output string
	)
	cmd := command("get ID", "Write a document's raw file, verified, to standard output or a file", 1, onDocument, func(ctx context.Context, c *call, args []string) error {
		req.Address = c.address(args[0])
		return c.deliver(output, func(to io.Writer) (proto.Message, error) {
			counted := c.counted(to)
			defer counted.close()
			return c.Download(ctx, &req, counted, func(header *repov2.ReadBlobHeader) { counted.expect(header.GetLength()) })
		})
	})
	cmd.Flags().Int64Var(&req.Revision, "revision", 0, "the `revision` to read (default: the current one)")
	cmd.Flags().StringVar(&req.BlobId, "blob", "", "the `id` of the raw file, if the document has several")
	cmd.Flags().StringVarP(&output, "output", "o", "", "the `file` to write")
	return cmd
}

// deliver runs a download into a file, or without one to standard output. With --json it prints the download's header.
func (c *call) deliver(output string, download func(io.Writer) (proto.Message, error)) error {
	if output == "" || output == "-" {
		if c.json {
			return errors.New("--json needs -o FILE, since the bytes would go to standard output too")
		}
		_, err := download(c.out)
		return err
	}
	var header proto.Message
	if err := replaceFile(output, func(file io.Writer) (err error) {
		header, err = download(file)
		return err
	}); err != nil || !c.json {
		return err
	}
	return c.print(header, "")
}

// counting shows the progress of what is written to it, once it knows how much to expect.
type counting struct {
	call *call
	to   io.Writer
	add  func(int)
	done func()
}

func (c *call) counted(to io.Writer) *counting { return &counting{call: c, to: to, done: func() {}} }

func (w *counting) expect(length int64) { w.add, w.done = w.call.progress(length) }

func (w *counting) close() { w.done() }

func (w *counting) Write(p []byte) (int, error) {
	w.add(len(p))
	return w.to.Write(p)
}

// replaceFile puts what write produces at path only once it is whole, so that a failure leaves what was there.
func replaceFile(path string, write func(io.Writer) error) error {
	mode := os.FileMode(0o666)
	if info, err := os.Stat(path); err == nil {
		if info.IsDir() {
			return fmt.Errorf("-o: %s is a folder; name the file to write", path)
		}
		if !info.Mode().IsRegular() {
			return writeFile(path, os.O_WRONLY, 0, write)
		}
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return err
		}
		mode = info.Mode().Perm()
	}
	if _, err := os.Stat(filepath.Dir(path)); err != nil {
		return fmt.Errorf("-o: %w", err)
	}
	partial := filepath.Join(filepath.Dir(path), ".docket-get-"+rand.Text())
	defer os.Remove(partial)
	if err := writeFile(partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode, write); err != nil {
		return err
	}
	return os.Rename(partial, path)
}

func writeFile(path string, flags int, mode os.FileMode, write func(io.Writer) error) error {
	file, err := os.OpenFile(path, flags, mode)
	if err != nil {
		return err
	}
	return errors.Join(write(file), file.Close())
}

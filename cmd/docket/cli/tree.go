package cli

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/docket/docket/client"
	"github.com/docket/docket/internal/platform/datadir"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

// Small files share workflows, so many wait at once. A large one is an upload of its own.
const parallelSmall, parallelLarge = 512, 16

// tree is the put of a folder.
type tree struct {
	*call
	root            string
	small, large    []string
	bytes           int64
	skipped, failed atomic.Int64
	// effects counts the files that were stored or unchanged.
	effects map[client.PutEffect]*atomic.Int64
}

// putTree stores every regular file under root, with its relative path as its id. One file's failure does not stop the others.
func (c *call) putTree(ctx context.Context, root string, options client.EntryOptions) (err error) {
	// A missing account would otherwise be reported once for each file.
	if _, err := c.Accounts.GetAccount(ctx, &repov2.GetAccountRequest{AccountId: c.account}); err != nil {
		return err
	}
	// A writer that may not read an archive does not find it either.
	if c.archive != "" {
		if _, err := c.getArchive(ctx, c.archive); err != nil {
			if who, _ := c.Grants.GetCaller(ctx, &docketv1.GetCallerRequest{}); who.GetOperator() {
				return err
			}
		}
	}
	t := &tree{call: c, effects: map[client.PutEffect]*atomic.Int64{
		client.Created: {}, client.Replaced: {}, client.Revived: {}, client.Updated: {}, unchanged: {},
	}}
	if t.root, err = filepath.EvalSymlinks(root); err != nil {
		return err
	}
	if err := filepath.WalkDir(t.root, t.visit); err != nil {
		return err
	}
	add, done := c.progress(t.bytes)
	options.Progress = add
	if err = t.storeAll(ctx, t.small, parallelSmall, options); err == nil {
		err = t.storeAll(ctx, t.large, parallelLarge, options)
	}
	done()
	if !c.json {
		fmt.Fprintln(c.out, t.formatSummary())
	}
	if failed := t.failed.Load(); err == nil && failed > 0 {
		return fmt.Errorf("%d could not be stored; fix the causes above and run this again, which skips what is done", failed)
	}
	return err
}

func (t *tree) formatSummary() string {
	created, replaced := t.effects[client.Created].Load(), t.effects[client.Replaced].Load()
	stored := created + replaced
	details := fmt.Sprintf("%d created, %d replaced", created, replaced)
	for _, effect := range []client.PutEffect{client.Revived, client.Updated} {
		if count := t.effects[effect].Load(); count > 0 {
			stored += count
			details += fmt.Sprintf(", %d %s", count, effect)
		}
	}
	return fmt.Sprintf("%d stored, %d unchanged, %d skipped, %d failed; of those stored, %s",
		stored, t.effects[unchanged].Load(), t.skipped.Load(), t.failed.Load(), details)
}

func (t *tree) visit(path string, entry fs.DirEntry, err error) error {
	id, _ := filepath.Rel(t.root, path) // the walk keeps under root
	switch id = filepath.ToSlash(id); {
	case err != nil:
		t.failed.Add(1)
		t.report(err)
	case entry.IsDir() && datadir.Is(path):
		t.skipped.Add(1)
		t.skip(id, `it is the data folder of a "docket dev"`)
		return fs.SkipDir
	case entry.IsDir():
	case !entry.Type().IsRegular():
		t.skipped.Add(1)
		t.skip(id, "it is a link or a device, not a regular file")
	default:
		var size int64
		if info, err := entry.Info(); err == nil {
			size = info.Size()
		}
		if t.bytes += size; size <= client.SmallFile {
			t.small = append(t.small, id)
		} else {
			t.large = append(t.large, id)
		}
	}
	return nil
}

func (t *tree) storeAll(parent context.Context, ids []string, parallel int, options client.EntryOptions) error {
	workers, ctx := errgroup.WithContext(parent)
	options.Saver = t.NewSaver(ctx)
	defer options.Saver.Close()
	var taken atomic.Int64
	for range min(parallel, len(ids)) {
		workers.Go(func() (err error) {
			for n := taken.Add(1); err == nil && n <= int64(len(ids)); n = taken.Add(1) {
				err = cmp.Or(t.store(ctx, ids[n-1], options), ctx.Err())
			}
			return err
		})
	}
	return workers.Wait()
}

func (t *tree) store(ctx context.Context, id string, options client.EntryOptions) error {
	var effect client.PutEffect
	file, err := os.Open(filepath.Join(t.root, filepath.FromSlash(id)))
	if err == nil {
		defer file.Close()
		effect, err = t.putFile(ctx, id, file, options)
	}
	switch {
	case hopeless(err):
		return err
	case err != nil:
		t.failed.Add(1)
		t.report(err)
	default:
		t.effects[effect].Add(1)
	}
	return nil
}

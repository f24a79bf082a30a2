package main

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
)

// exportTimes has cp flush its copy to the disk, as an export does.
func exportTimes(ctx context.Context, scratch string) error {
	for _, load := range []struct{ files, size int }{{10_000, 4 << 10}, {1000, 1 << 20}, {4, 256 << 20}} {
		dir := filepath.Join(scratch, fmt.Sprint(load.files))
		at := func(name string) string { return filepath.Join(dir, name) }
		content, random := make([]byte, load.size), rand.NewChaCha8([32]byte{})
		err := os.MkdirAll(at("tree"), 0o700)
		for n := 0; err == nil && n < load.files; n++ {
			_, _ = random.Read(content) // it never fails
			err = os.WriteFile(filepath.Join(at("tree"), fmt.Sprint(n, ".bin")), content, 0o600)
		}
		times := map[string][]float64{}
		clock := func(name string, run func() ([]byte, error)) {
			if syscall.Sync(); err == nil {
				start := time.Now()
				if out, failure := run(); failure != nil {
					err = fmt.Errorf("%s: %w: %s", name, failure, out)
				}
				times[name] = append(times[name], time.Since(start).Seconds())
			}
		}
		docket := func(s *store, args ...string) func() ([]byte, error) {
			return func() ([]byte, error) { return s.command(ctx, args...) }
		}
		cp := func(from, to string) func() ([]byte, error) {
			return exec.CommandContext(ctx, "sh", "-c", `cp -r "$0" "$1" && sync`, at(from), at(to)).CombinedOutput
		}
		failure := withStore(ctx, at("from"), func(s *store) error {
			clock("put", docket(s, "put", at("tree")))
			for round := range *rounds {
				export := fmt.Sprint("export-", round)
				clock("cp -r of the files", cp("tree", fmt.Sprint("copy-", round)))
				clock("export", docket(s, "export", at(export)))
				clock("cp -r of the export", cp(export, fmt.Sprint("twin-", round)))
				clock("export again", docket(s, "export", at(export)))
			}
			return nil
		})
		failure = cmp.Or(failure, withEmptyStore(ctx, at("to"), func(s *store) error {
			clock("import", docket(s, "import", at("export-0")))
			return nil
		}))
		if err = cmp.Or(failure, err, os.RemoveAll(dir)); err != nil {
			return err
		}
		for _, name := range []string{"cp -r of the files", "cp -r of the export", "export", "export again", "import", "put"} {
			fmt.Printf("  %6d files of %-8s %-20s %6.2f s  (%.2f to %.2f)\n", load.files, humanize.IBytes(uint64(load.size)), name, median(times[name]), slices.Min(times[name]), slices.Max(times[name]))
		}
	}
	return nil
}

package e2e

import (
	"path/filepath"
	"testing"

	"github.com/docket/docket/internal/document"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// forEachPutTarget runs a test on documents and on an archive's entries. The flags choose between them.
func forEachPutTarget(t *testing.T, test func(f *fixture, run func(args ...string) *command, address func(id string) *repov2.NodeAddress)) {
	t.Parallel()
	t.Run("documents", func(t *testing.T) {
		f := shared(t)
		test(f, f.docket, f.at)
	})
	t.Run("archive", func(t *testing.T) {
		f := shared(t)
		f.createArchive(nil)
		run := func(args ...string) *command { return f.docket(append(args, "--archive", box)...) }
		test(f, run, func(id string) *repov2.NodeAddress { return document.Entry(f.account, box, id) })
	})
}

func TestPutFailsOnADeletedOrPurgedDocument(t *testing.T) {
	forEachPutTarget(t, func(f *fixture, run func(...string) *command, address func(string) *repov2.NodeAddress) {
		large := string(noise(2 * mib))
		run("put", f.tree(map[string]string{"deleted": "old", "purged": "old", "large": large})).ok()
		for _, id := range []string{"deleted", "purged", "large"} {
			run("rm", id).ok()
		}
		f.purge(address("purged"))
		f.purge(address("large"))

		directory := f.tree(map[string]string{"deleted": "new", "purged": "old", "large": large, "other": "x"})
		for _, id := range []string{"deleted", "purged", "large"} {
			f.Contains(run("put", filepath.Join(directory, id)).failed(), "--revive")
			f.Contains(run("put", filepath.Join(directory, id), "--op", "put "+id).failed(), "--revive")
		}
		tree := run("put", directory)
		f.Contains(tree.failed(), "purged was not stored")
		f.Contains(tree.stdout.String(), "1 stored, 0 unchanged, 0 skipped, 3 failed")
		run("get", "purged").failed()

		f.Contains(run("put", directory, "--revive").ok(), "2 created, 0 replaced, 1 revived")
		f.Equal("new", run("get", "deleted").ok())
		f.Equal("old", run("get", "purged").ok())
	})
}

func TestPutTellsCreatedFromReplaced(t *testing.T) {
	forEachPutTarget(t, func(f *fixture, run func(...string) *command, _ func(string) *repov2.NodeAddress) {
		output := run("put", f.tree(map[string]string{"contract.txt": "Acme", "same.txt": "x"})).ok()
		f.Regexp(`(?m)^created +contract.txt`, output)
		f.Contains(output, "2 created, 0 replaced")

		directory := f.tree(map[string]string{"contract.txt": "Globex", "same.txt": "x", "new.txt": "y"})
		output = run("put", directory).ok()
		f.Regexp(`(?m)^replaced +contract.txt`, output)
		f.Regexp(`(?m)^created +new.txt`, output)
		f.Contains(output, "2 stored, 1 unchanged, 0 skipped, 0 failed; of those stored, 1 created, 1 replaced")
		f.Regexp(`^updated +same.txt`, run("put", filepath.Join(directory, "same.txt"), "--title", "T").ok())
	})
}

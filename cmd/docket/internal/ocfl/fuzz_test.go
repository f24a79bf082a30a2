package ocfl_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/docket/docket/cmd/docket/internal/ocfl"
	"github.com/docket/docket/internal/platform/fuzztest"
)

// Whatever an inventory says, it gives only verified bytes, and none from outside its folder.
func FuzzInventory(f *testing.F) {
	const inside, outside = "inside", "outside"
	dir := f.TempDir()
	root, err := ocfl.Create(dir, outside)
	require.NoError(f, err)
	defer root.Close()
	require.NoError(f, root.Begin())
	draft, directory := root.Draft("id", nil), root.GetDirectory("id")
	digest, err := draft.Add("a", strings.NewReader(inside))
	require.NoError(f, err)
	draft.EndVersion(time.Unix(0, 0), "user", "message")
	require.NoError(f, draft.Commit())
	sound, err := os.ReadFile(filepath.Join(directory, "inventory.json"))
	require.NoError(f, err)

	f.Add(string(sound))
	for _, path := range []string{"../../README.txt", filepath.Join(dir, "README.txt")} {
		f.Add(strings.NewReplacer(digest, fmt.Sprintf("%x", sha256.Sum256([]byte(outside))), "v1/content/a", path).Replace(string(sound)))
	}
	f.Fuzz(func(t *testing.T, inventory string) {
		require.NoError(t, os.WriteFile(filepath.Join(directory, "inventory.json"), []byte(inventory), 0o600))
		require.NoError(t, os.WriteFile(filepath.Join(directory, "inventory.json.sha256"), fmt.Appendf(nil, "%x", sha256.Sum256([]byte(inventory))), 0o600))
		var (
			object *ocfl.Object
			err    error
		)
		if fuzztest.CheckAllocations(t, len(inventory), func() { object, err = ocfl.Read(directory) }); err != nil {
			require.ErrorContains(t, err, "damaged")
			return
		}
		whole := object.Verify() == nil
		require.True(t, whole || inventory != string(sound))
		for digest := range object.Manifest {
			content, err := object.ReadFile(digest)
			require.NotEqual(t, outside, string(content))
			require.Equal(t, err == nil, err == nil && fmt.Sprintf("%x", sha256.Sum256(content)) == digest)
			require.True(t, err == nil || !whole)
		}
	})
}

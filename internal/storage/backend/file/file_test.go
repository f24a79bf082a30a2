package file_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/docket/docket/internal/storage/backend/backendtest"
	"github.com/docket/docket/internal/storage/backend/file"
)

func open(t *testing.T, dir string) *file.Stack {
	stack, err := file.Open(dir)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, stack.Close()) })
	return stack
}

func TestContract(t *testing.T) { backendtest.Run(t, open(t, t.TempDir())) }

func TestKeysStayInsideAndAreWrittenOnce(t *testing.T) {
	outer := t.TempDir()
	stack := open(t, filepath.Join(outer, "a", "objects"))
	for _, key := range []string{"../../x", "b/../../x", filepath.Join(outer, "x")} {
		require.Error(t, stack.Put(t.Context(), key, strings.NewReader("x"), 6), key)
	}
	require.NoFileExists(t, filepath.Join(outer, "x"))
	require.NoFileExists(t, filepath.Join(outer, "a", "x"))

	require.NoError(t, stack.Put(t.Context(), "k", strings.NewReader("first"), 6))
	require.ErrorIs(t, stack.Put(t.Context(), "k", strings.NewReader("second"), 6), os.ErrExist)
}

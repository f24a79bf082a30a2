package mirror

import (
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

// Any file name becomes one segment that stays in its folder.
func FuzzSafeName(f *testing.F) {
	for _, seed := range []string{"", "..", "a/../b\\c\x00", "a. ", strings.Repeat("é", 150) + ".pdf"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, name string) {
		safe := safeName(name)
		require.True(t, filepath.IsLocal(safe) && safe != "." && !strings.ContainsAny(safe, "/\\\x00") && utf8.ValidString(safe), "%q", safe)
		require.LessOrEqual(t, len(safe), 255)
	})
}

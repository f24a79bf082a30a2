package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/docket/docket/internal/platform/datadir"
)

func TestDevRejectsShortTokens(t *testing.T) {
	t.Parallel()
	f := bareFixture(t)
	runDev := func(dataDirectory string, environ ...string) string {
		return f.command(environ, "dev", "--data", dataDirectory, "--purge-admin",
			"--grpc", ":0", "--http", ":0", "--temporal-ui", ":0").failed()
	}
	const expected = ` must hold a token of at least 16 characters; generate one with "openssl rand -hex 24"`
	// Neither surrounding whitespace nor the extra bytes of a multibyte character count.
	for _, shortToken := range []string{"", "a", "15-chars-MARKER", " 15-chars-MARKER ", strings.Repeat("é", 15)} {
		message := runDev(t.TempDir(), "PROTOMOLT_API_TOKEN="+shortToken)
		f.Contains(message, "PROTOMOLT_API_TOKEN"+expected)
		f.NotContains(message, "MARKER")

		for _, fileName := range []string{"token", "purge-token"} {
			dataDirectory := f.tree(map[string]string{datadir.LockFile: ""})
			path := filepath.Join(dataDirectory, fileName)
			f.NoError(os.WriteFile(path, []byte(shortToken+"\n"), 0o600))
			message := runDev(dataDirectory)
			f.Contains(message, path+expected+", or delete the file")
			f.NotContains(message, "MARKER")
		}
	}
}

package textfile_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/docket/docket/internal/platform/textfile"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

func TestEveryKindOfLineEndGivesTheSameResult(t *testing.T) {
	const good = "allowed_media_types:\n- image/png\n- text/plain"
	for _, end := range []string{"\n", "\r\n", "\r", "\u0085", "\u2028", "\u2029"} {
		decode := func(text string) (*repov2.IngestPolicy, error) {
			policy := &repov2.IngestPolicy{}
			return policy, textfile.Decode("file.yaml", []byte(strings.ReplaceAll(text, "\n", end)), policy)
		}
		policy, err := decode(good)
		require.NoError(t, err, "%q", end)
		require.Equal(t, []string{"image/png", "text/plain"}, policy.GetAllowedMediaTypes(), "%q", end)
		_, err = decode(good + "\nmisspelt: 1")
		require.ErrorContains(t, err, `file.yaml:4:1 unknown field "misspelt"`, "%q", end)
	}
}

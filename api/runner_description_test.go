package api

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/platform/xslices"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	"github.com/docket/docket/temporal"
)

func TestDescriptionFitsTemporalAndKeepsIDsAsText(t *testing.T) {
	for _, unit := range []string{"a", "<", `"`, "`", "\n", "é", "\u2028", "😀"} {
		id := strings.Repeat(unit, 300)
		op := &catalog.Operation{Account: id, OperationID: id, Kind: "upload", Address: document.Entry(id, id, id)}
		for _, ops := range [][]*catalog.Operation{{op}, slices.Repeat([]*catalog.Operation{op}, 512)} {
			about := RunnerConfig{ConsoleURL: "http://localhost/console"}.describeAttempt(ops)
			summary, err := json.Marshal(about.summary)
			require.NoError(t, err)
			require.LessOrEqual(t, len(summary), 370, "the payload's metadata takes the rest of 400 bytes")
			require.Less(t, len(about.details), 10_000)
			require.Regexp(t, "^[a-z0-9 ]+(`[^`\n]+`[a-z ]*)+$", about.summary)
			keyword, _ := about.getAttributes().GetKeyword(temporal.ArchiveAttribute)
			require.Regexp(t, `(?s)^.{40,190}#[0-9a-f]{64}$`, keyword)
			require.LessOrEqual(t, len(keyword), 255)
		}
	}
}

func TestBatchHasTheAttributesThatItsOperationsShare(t *testing.T) {
	describe := func(addresses ...*repov2.NodeAddress) []string {
		about := RunnerConfig{}.describeAttempt(xslices.Map(addresses, func(a *repov2.NodeAddress) *catalog.Operation {
			return &catalog.Operation{Kind: "save", Address: a}
		}))
		return []string{about.account, about.archive, about.document}
	}
	first := document.Entry("acme", "papers", "1")
	require.Equal(t, []string{"acme", "papers", "1"}, describe(first))
	require.Equal(t, []string{"acme", "papers", ""}, describe(first, document.Entry("acme", "papers", "2")))
	require.Equal(t, []string{"acme", "", ""}, describe(first, document.Intake("acme", "papers", "2"), first))
	require.Equal(t, []string{"", "", ""}, describe(first, document.Entry("other", "papers", "2"), first))
}

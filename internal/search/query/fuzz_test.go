package query

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/docket/docket/internal/platform/errs"
)

// spelled writes a query with every phrase in quotes.
func spelled(q *Query) string {
	quote := func(p phrase) string {
		var written []string
		for _, at := range p {
			written = append(written, string(q.text[q.words[at].Start:q.words[at].End]))
		}
		return `"` + strings.Join(written, " ") + `"`
	}
	var pieces []string
	for _, clause := range q.clauses {
		var choices []string
		for _, p := range clause {
			choices = append(choices, quote(p))
		}
		pieces = append(pieces, strings.Join(choices, " OR "))
	}
	for _, p := range q.excluded {
		pieces = append(pieces, "-"+quote(p))
	}
	return strings.Join(pieces, " ")
}

// A query is refused as the caller's mistake, or means the same when it is spelled out.
func FuzzQuery(f *testing.F) {
	for _, seed := range []string{`a "b c" OR d -e INV-2031`, `or or or`, `„a“ –«b c» - "`, `a OR -b`, "東京 \xff"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		q, err := Parse(text)
		if err != nil {
			require.Contains(t, errs.From(err).Item.GetMessage(), "query: ")
			return
		}
		require.LessOrEqual(t, len(q.words), maxQueryWords)
		require.NotContains(t, spelled(q), `""`)
		again, err := Parse(spelled(q))
		require.NoError(t, err)
		require.Equal(t, spelled(q), spelled(again))
	})
}

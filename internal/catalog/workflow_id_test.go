package catalog

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestWorkflowIDsNeverCollide(t *testing.T) {
	id := func(account, operation string, attempt int32) string {
		return FormatWorkflowID("save", Key{Account: account, OperationID: operation}, attempt)
	}
	require.Equal(t, "save/dev/op 1", id("dev", "op 1", 1))
	require.Equal(t, "save/a%2Fb/%C3%A9/attempt-2", id("a/b", "é", 2))

	long, seen := strings.Repeat("😀", 199), map[string]bool{}
	for _, account := range []string{"a", "a/b", "a%2Fb", strings.Repeat("a", 200)} {
		for _, operation := range []string{"b", "b/b", "b/attempt-2", long + "x", long + "y", strings.Repeat("b", 49), strings.Repeat("b", 50)} {
			for attempt := range int32(3) {
				got := id(account, operation, attempt+1)
				require.Regexp(t, `^[ -~]{1,255}$`, got)
				require.False(t, seen[got], got)
				seen[got] = true
			}
		}
	}
}

package pagination_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/docket/docket/internal/platform/pagination"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// A token gives back its key, in its own scope alone. One that has been changed gives text that Postgres takes, or is refused.
func FuzzToken(f *testing.F) {
	f.Add("key", "scope", "")
	f.Add("a\x00\xff", "", "AA=")
	f.Fuzz(func(t *testing.T, key, scope, appended string) {
		req := &repov2.ListAccountsRequest{PageSize: 1}
		first, err := pagination.Parse(req, scope)
		require.NoError(t, err)
		_, req.PageToken = pagination.Trim(first, make([]*repov2.Account, 2), func(*repov2.Account) string { return key })
		next, err := pagination.ParseBinary(req, scope)
		require.NoError(t, err)
		require.Equal(t, key, next.After)
		_, err = pagination.ParseBinary(req, scope+"x")
		require.ErrorIs(t, err, pagination.ErrToken)

		req.PageToken += appended
		if next, err = pagination.Parse(req, scope); err != nil {
			require.ErrorIs(t, err, pagination.ErrToken)
		}
		require.True(t, utf8.ValidString(next.After) && !strings.Contains(next.After, "\x00"))
	})
}

// Whatever opens is the seal of what it opens to.
func FuzzSeal(f *testing.F) {
	seal := pagination.NewCipher([16]byte{1})
	f.Add(seal.Encrypt(1, -1))
	f.Add("00")
	f.Fuzz(func(t *testing.T, token string) {
		if a, b, ok := seal.Decrypt(token); ok {
			require.Equal(t, strings.ToLower(token), seal.Encrypt(a, b))
		}
	})
}

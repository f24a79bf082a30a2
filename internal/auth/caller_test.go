package auth

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestResumeFailsClosedWithoutIdentities(t *testing.T) {
	for _, name := range []string{"", "ana", localAdmin.Name} {
		caller := RestoreCaller(name, "acme", nil)
		require.False(t, caller.IsOperator(), name)
		require.Error(t, caller.AuthorizeAccount("acme"), name)
	}
	require.True(t, RestoreCaller(Operator.Name, "acme", nil).IsOperator())

	principal := RestoreCaller("ana", "acme", []string{foldedPublic})
	require.False(t, principal.IsOperator())
	require.NoError(t, principal.AuthorizeAccount("acme"))
	require.Error(t, principal.AuthorizeAccount("other"))
}

package signin_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/docket/docket/internal/auth/signin"
)

func TestTicketExpiresAfter30Seconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		links, code := signin.NewLinks(func(string) {})
		session := links.Redeem(code)
		firstTicket := links.IssueTicket(session, "first")
		secondTicket := links.IssueTicket(session, "second")

		time.Sleep(29 * time.Second)
		resource, ok := links.RedeemTicket(firstTicket)
		require.True(t, ok)
		require.Equal(t, "first", resource)

		time.Sleep(time.Second)
		_, ok = links.RedeemTicket(secondTicket)
		require.False(t, ok)
	})
}

package transport

import (
	"context"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	"github.com/docket/docket/internal/platform/errs"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// lineWriter delivers each log line on a channel.
type lineWriter chan string

func (w lineWriter) Write(queue []byte) (int, error) {
	w <- string(queue)
	return len(queue), nil
}

func TestAuthFailuresAreLoggedOncePerInterval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lines := make(lineWriter, 1000)
		recorder := newAuthFailureRecorder(slog.New(slog.NewTextHandler(lines, nil)), prometheus.NewRegistry())
		attempt := authAttempt{protocol: "http", credential: CredentialSignIn}
		recordFailures := func(count int) {
			for range count {
				recorder.recordResult(attempt, errs.New(repov2.Reason_UNAUTHENTICATED, "the token is unknown"))
			}
		}
		requireOneLine := func(expected string) {
			t.Helper()
			synctest.Wait()
			require.Len(t, lines, 1)
			require.Contains(t, <-lines, expected)
		}

		for _, otherResult := range []error{nil, context.Canceled, errs.NewUnavailable("the OpenID provider", "timeout")} {
			recorder.recordResult(attempt, otherResult)
		}
		require.Empty(t, lines)

		recordFailures(300)
		requireOneLine(`level=WARN msg="authentication failed" count=1 `)
		time.Sleep(authFailureLogInterval)
		requireOneLine("count=299 ")

		recordFailures(5)
		require.Empty(t, lines)
		time.Sleep(3 * authFailureLogInterval)
		requireOneLine("count=5 ")

		// After an interval without failures, the next one is logged at once.
		recordFailures(3)
		requireOneLine("count=1 ")
		recorder.close()
		requireOneLine("count=2 ")
	})
}

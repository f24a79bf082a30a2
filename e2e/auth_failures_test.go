package e2e

import (
	"fmt"
	"net"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/docket/docket/cmd/docket/host"
	"github.com/docket/docket/internal/auth/signin"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

func TestAuthenticationFailuresAreCountedAndLogged(t *testing.T) {
	f, _ := withProvider(t, func(c *host.Config) {
		c.Metrics = must(net.Listen("tcp", "127.0.0.1:0"))
		c.Links, _ = signin.NewLinks(func(string) {})
	})
	const wrongSecret = "wrong-MARKER"
	baseURL := "http://" + f.config.HTTP.Addr().String()
	sessionURL := baseURL + "/console/session"
	b := f.browser()
	requireRejected := func(response *http.Response) {
		t.Helper()
		f.body(response, http.StatusUnauthorized)
	}

	requireRejected(b.getFrom(sessionURL))
	f.NoError(second(f.principal()))
	f.NotContains(f.scrape(), "docket_authentication_failures_total{")
	f.NotContains(f.log.String(), "authentication failed")

	startTime := time.Now()
	wrongClient := f.bearing(wrongSecret)
	for range 300 {
		f.Error(second(wrongClient.principal()))
	}
	f.Regexp(`level=WARN msg="authentication failed" count=1 protocol=grpc credential=token remote_address=127.0.0.1:`,
		f.log.String())

	connectURL := baseURL + "/connect" + repov2.AccountService_ListAccounts_FullMethodName
	requireRejected(b.postTo(connectURL, "Content-Type", "application/proto", "Authorization", "Bearer "+wrongSecret))
	requireRejected(b.postTo(connectURL, "Content-Type", "application/proto", linkSessionHeader, wrongSecret))
	requireRejected(b.do(f.fetch("d")))
	requireRejected(b.do(f.fetch("d"), "Authorization", "Bearer "+wrongSecret))
	requireRejected(b.getFrom(sessionURL, "Authorization", "Basic "+wrongSecret))
	requireRejected(b.getFrom(sessionURL, "Cookie", sessionCookie+"="+wrongSecret))
	requireRejected(b.postTo(sessionURL+"/ticket", linkSessionHeader, wrongSecret))
	requireRejected(b.getFrom(sessionURL + "/download?ticket=" + wrongSecret))
	requireRejected(b.postTo(sessionURL+"/link", linkCodeHeader, wrongSecret))
	state := b.begin().Query().Get("state")
	requireRejected(b.getFrom(sessionURL + "/callback?state=" + state + "&code=" + wrongSecret))

	expectedTotal := 0
	for labels, expected := range map[string]int{
		`credential="token",protocol="grpc"`:      300,
		`credential="token",protocol="connect"`:   1,
		`credential="session",protocol="connect"`: 1,
		`credential="none",protocol="http"`:       1,
		`credential="token",protocol="http"`:      2,
		`credential="session",protocol="http"`:    2,
		`credential="ticket",protocol="http"`:     1,
		`credential="sign_in",protocol="http"`:    2,
	} {
		f.Equal(float64(expected), f.metric(fmt.Sprintf("docket_authentication_failures_total{%s}", labels)), labels)
		expectedTotal += expected
	}

	// Stopping logs the remainder. Before that there is the first line, and at most one more per minute.
	f.host.Stop()
	lines := regexp.MustCompile(`"authentication failed" count=(\d+)`).FindAllStringSubmatch(f.log.String(), -1)
	f.LessOrEqual(len(lines), 2+int(time.Since(startTime).Minutes()))
	loggedTotal := 0
	for _, line := range lines {
		loggedTotal += must(strconv.Atoi(line[1]))
	}
	f.Equal(expectedTotal, loggedTotal)
	f.Equal(1, strings.Count(f.log.String(), "the code was refused"), "only the bounded log has the callback's cause")
	f.NotContains(f.log.String(), "level=ERROR")
	f.NotContains(f.log.String(), "MARKER")
}

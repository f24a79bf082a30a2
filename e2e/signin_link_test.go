package e2e

import (
	"net"
	"net/http"
	"testing"

	"github.com/docket/docket/cmd/docket/host"
	"github.com/docket/docket/internal/auth/signin"
)

const (
	linkCodeHeader    = "Docket-Link-Code"
	linkSessionHeader = "Docket-Link-Session"
)

func (b *browser) getFrom(url string, headers ...string) *http.Response {
	return b.do(must(http.NewRequestWithContext(b.ctx, http.MethodGet, url, nil)), headers...)
}

func (b *browser) postTo(url string, headers ...string) *http.Response {
	return b.do(must(http.NewRequestWithContext(b.ctx, http.MethodPost, url, nil)), headers...)
}

// linkFixture is a browser and a host that has sign-in links, as `docket dev` does.
type linkFixture struct {
	*browser
	sessionURL string
	// codes holds the code of the current link.
	codes chan string
}

func newLinkFixture(t *testing.T) *linkFixture {
	t.Parallel()
	codes := make(chan string, 1)
	links, firstCode := signin.NewLinks(func(code string) { codes <- code })
	codes <- firstCode
	f := own(t, func(c *host.Config) { c.Links = links })
	return &linkFixture{f.browser(), "http://" + f.config.HTTP.Addr().String() + "/console/session", codes}
}

func (f *linkFixture) redeemCode(code string, headers ...string) *http.Response {
	return f.postTo(f.sessionURL+"/link", append(headers, linkCodeHeader, code)...)
}

func (f *linkFixture) openSession() string { return f.body(f.redeemCode(<-f.codes), http.StatusOK) }

func TestSignInLinkWorksOnce(t *testing.T) {
	f := newLinkFixture(t)
	f.Contains(f.body(f.getFrom(f.sessionURL), http.StatusServiceUnavailable), "sign-in link")
	code := <-f.codes
	for _, wrongCode := range []string{"", code[1:], token} {
		f.body(f.redeemCode(wrongCode), http.StatusUnauthorized)
	}
	f.body(f.redeemCode(code, "Sec-Fetch-Site", "same-site"), http.StatusForbidden)

	response := f.redeemCode(code)
	f.Equal("no-store", response.Header.Get("Cache-Control"))
	firstSession := f.body(response, http.StatusOK)
	f.Contains(f.body(f.getFrom(f.sessionURL, linkSessionHeader, firstSession), http.StatusOK), "operator")
	f.body(f.redeemCode(code), http.StatusUnauthorized)

	secondSession := f.openSession()
	f.body(f.postTo(f.sessionURL+"/logout", linkSessionHeader, firstSession), http.StatusNoContent)
	f.body(f.getFrom(f.sessionURL, linkSessionHeader, firstSession), http.StatusUnauthorized)
	f.body(f.do(f.fetch("d"), linkSessionHeader, firstSession), http.StatusUnauthorized)
	f.Contains(f.body(f.getFrom(f.sessionURL, linkSessionHeader, secondSession), http.StatusOK), "operator")
}

func TestLinkSessionCountsOnlyInItsHeaderAndOnItsHost(t *testing.T) {
	f := newLinkFixture(t)
	f.file("d", []byte("content"))
	session := f.openSession()
	f.Equal("content", f.body(f.do(f.fetch("d"), linkSessionHeader, session), http.StatusOK))

	// A browser would send its cookies to every port of this host.
	f.Empty(f.cookies)
	f.body(f.do(f.fetch("d")), http.StatusUnauthorized)
	crossOrigin := f.do(f.post("forged", []byte("x")), linkSessionHeader, session, "Sec-Fetch-Site", "same-site")
	f.Contains(f.body(crossOrigin, http.StatusForbidden), "CROSS_ORIGIN")

	// A host without links, on the same catalog, accepts neither the session nor a code.
	otherConfig := f.config
	otherConfig.Links = nil
	otherConfig.GRPC = must(net.Listen("tcp", "127.0.0.1:0"))
	otherConfig.HTTP = must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(must(host.Start(f.ctx, otherConfig)).Stop)
	request := f.fetch("d")
	request.URL.Host = otherConfig.HTTP.Addr().String()
	f.body(f.do(request, linkSessionHeader, session), http.StatusUnauthorized)
	otherLinkURL := "http://" + request.URL.Host + "/console/session/link"
	f.body(f.postTo(otherLinkURL, linkCodeHeader, <-f.codes), http.StatusNotFound)
}

func TestTicketAuthorizesOneDownload(t *testing.T) {
	f := newLinkFixture(t)
	f.file("d", []byte("content"))
	f.file("other", []byte("other content"))
	session := f.openSession()
	issueURL := f.sessionURL + "/ticket?" + f.fetch("d").URL.RawQuery
	downloadURL := f.sessionURL + "/download?ticket="
	issueTicket := func() string { return f.body(f.postTo(issueURL, linkSessionHeader, session), http.StatusOK) }

	ticket := issueTicket()
	f.body(f.postTo(issueURL), http.StatusUnauthorized)
	f.body(f.postTo(issueURL, linkSessionHeader, ticket), http.StatusUnauthorized)
	f.body(f.do(f.fetch("d"), linkSessionHeader, ticket), http.StatusUnauthorized)
	f.body(f.getFrom(downloadURL+session), http.StatusUnauthorized)
	f.body(f.getFrom(downloadURL+ticket, "Sec-Fetch-Site", "same-site"), http.StatusForbidden)

	response := f.getFrom(downloadURL + ticket + "&" + f.fetch("other").URL.RawQuery)
	f.Equal("content", f.body(response, http.StatusOK))
	f.Contains(response.Header.Get("Content-Disposition"), "attachment")
	f.body(f.getFrom(downloadURL+ticket), http.StatusUnauthorized)

	ticket = issueTicket()
	f.body(f.postTo(f.sessionURL+"/logout", linkSessionHeader, session), http.StatusNoContent)
	f.body(f.getFrom(downloadURL+ticket), http.StatusUnauthorized)
	f.NotRegexp(session+"|"+ticket, f.log.String())
}

package api

import (
	"net/http"

	"github.com/docket/docket/api/transport"
	"github.com/docket/docket/internal/auth"
	"github.com/docket/docket/internal/platform/errs"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// SignInLinkPrefix goes between a host's URL and a code in a sign-in link of `docket dev`. The code is in the fragment,
// which a browser puts in no request and no Referer header. The console reads it and calls redeemLink.
const SignInLinkPrefix = ConsolePath + "/sign-in#code="

const linkCodeHeader = "Docket-Link-Code"

var (
	errInvalidLink = errs.New(repov2.Reason_UNAUTHENTICATED,
		"%s: the sign-in link has been used, or is from an earlier start", linkCodeHeader)
	errInvalidTicket = errs.New(repov2.Reason_UNAUTHENTICATED,
		"ticket: it is unknown, used or expired; start the download again")
)

// requireLinks wraps the handler of a route that only `docket dev` serves.
func (s *consoleRoutes) requireLinks(handle func(*transport.Exchange) error) func(*transport.Exchange) error {
	return func(x *transport.Exchange) error {
		if s.links == nil {
			return errs.New(repov2.Reason_NOT_FOUND, `only "docket dev" has sign-in links`)
		}
		if err := transport.CheckSameOrigin(x.Request); err != nil {
			return err
		}
		x.Writer.Header().Set("Cache-Control", "no-store")
		return handle(x)
	}
}

// redeemLink exchanges a link's code for a session, which is the response body.
func (s *consoleRoutes) redeemLink(x *transport.Exchange) error {
	session := s.links.Redeem(x.Request.Header.Get(linkCodeHeader))
	if session == "" {
		s.server.RecordAuthResult(x.Request, transport.CredentialSignIn, errInvalidLink)
		return errInvalidLink
	}
	x.Send(http.StatusOK, "text/plain", []byte(session))
	return nil
}

// issueTicket responds with a ticket for the download that the request's query describes. A browser needs one to
// stream a download to disk, because it cannot add LinkSessionHeader to such a request.
func (s *consoleRoutes) issueTicket(x *transport.Exchange) error {
	credentials := auth.Credentials{LinkSession: x.Request.Header.Get(transport.LinkSessionHeader)}
	ticket := s.links.IssueTicket(credentials.LinkSession, x.Request.URL.RawQuery)
	if ticket == "" {
		err := auth.ErrLinkSessionEnded
		s.server.RecordAuthResult(x.Request, transport.ClassifyCredentials(credentials), err)
		return err
	}
	x.Send(http.StatusOK, "text/plain", []byte(ticket))
	return nil
}

// downloadWithTicket serves the download that the parameter ticket was issued for. Other parameters are ignored.
func (s *consoleRoutes) downloadWithTicket(x *transport.Exchange) error {
	downloadQuery, ok := s.links.RedeemTicket(x.Request.URL.Query().Get("ticket"))
	if !ok {
		s.server.RecordAuthResult(x.Request, transport.CredentialTicket, errInvalidTicket)
		return errInvalidTicket
	}
	x.Request = x.Request.Clone(x.Request.Context())
	x.Request.URL.RawQuery = downloadQuery
	getOperator := func() (*auth.Caller, error) { return auth.Operator, nil }
	return s.server.ServeAs(x, transport.Downloads, getOperator, s.files.download)
}

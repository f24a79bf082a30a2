package transport

import (
	"context"
	"net/http"
	"strings"

	"google.golang.org/grpc/peer"

	"github.com/docket/docket/internal/auth"
	"github.com/docket/docket/internal/platform/errs"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// The credentials of a browser. A link's session is sent in a header, because a browser sends a cookie to every port of
// the host that set it. The cookie's prefix keeps a neighbouring host from planting it.
const (
	LinkSessionHeader = "Docket-Link-Session"
	SessionCookie     = "__Host-docket-session"
)

// IdentifyFunc finds who is calling. A stream asks again, since it may outlast its token or its caller's binding.
type IdentifyFunc = func() (*auth.Caller, error)

// NewGRPCIdentifier returns a function that resolves the caller from the metadata of ctx, and records a failure.
func (s *Server) NewGRPCIdentifier(ctx context.Context) IdentifyFunc {
	return func() (*auth.Caller, error) {
		credentials := auth.Credentials{Authorization: getHeader(ctx, "authorization")}
		caller, err := s.callers.Resolve(ctx, credentials)
		if err != nil {
			s.monitor.authFailures.recordResult(newGRPCAttempt(ctx, ClassifyCredentials(credentials)), err)
		}
		return caller, err
	}
}

// NewHTTPIdentifier is NewGRPCIdentifier for an HTTP request. It also refuses a cross-origin request.
func (s *Server) NewHTTPIdentifier(r *http.Request) IdentifyFunc {
	return func() (*auth.Caller, error) {
		if err := CheckSameOrigin(r); err != nil {
			return nil, err
		}
		credentials := ReadCredentials(r)
		caller, err := s.callers.Resolve(r.Context(), credentials)
		if err != nil {
			s.RecordAuthResult(r, ClassifyCredentials(credentials), err)
		}
		return caller, err
	}
}

// ReadCredentials returns the credentials in the headers and cookies of r.
func ReadCredentials(r *http.Request) auth.Credentials {
	return auth.Credentials{
		Authorization: r.Header.Get("Authorization"),
		LinkSession:   r.Header.Get(LinkSessionHeader),
		Session:       GetCookie(r, SessionCookie),
	}
}

// ClassifyCredentials returns the kind of the credential that takes precedence.
func ClassifyCredentials(credentials auth.Credentials) CredentialKind {
	switch {
	case credentials.Authorization != "":
		return credentialToken
	case credentials.LinkSession != "", credentials.Session != "":
		return credentialSession
	}
	return CredentialNone
}

func newGRPCAttempt(ctx context.Context, credential CredentialKind) authAttempt {
	attempt := authAttempt{protocol: "grpc", credential: credential}
	if client, ok := peer.FromContext(ctx); ok {
		attempt.remoteAddress = client.Addr.String()
	}
	return attempt
}

// RecordAuthResult counts and logs err if it is a failure of r to authenticate with credential.
func (s *Server) RecordAuthResult(r *http.Request, credential CredentialKind, err error) {
	attempt := authAttempt{protocol: "http", credential: credential, remoteAddress: r.RemoteAddr}
	if strings.HasSuffix(r.Pattern, " "+GatewayPath+"/") {
		attempt.protocol = "connect"
	}
	s.monitor.authFailures.recordResult(attempt, err)
}

var origins http.CrossOriginProtection

// CheckSameOrigin refuses what another site's page has a browser send. That goes for a GET too, which would show what exists.
func CheckSameOrigin(r *http.Request) error {
	if origins.Check(&http.Request{Method: http.MethodPost, Header: r.Header, Host: r.Host, URL: r.URL}) != nil {
		return errs.New(repov2.Reason_CROSS_ORIGIN, "a browser may call this host only from its own pages")
	}
	return nil
}

// GetCookie returns the value of the cookie called name, or "" if r has none.
func GetCookie(r *http.Request, name string) string {
	if cookie, err := r.Cookie(name); err == nil {
		return cookie.Value
	}
	return ""
}

package api

import (
	"net/http"
	"strings"
	"time"

	"github.com/docket/docket/api/transport"
	"github.com/docket/docket/internal/auth/signin"
	"github.com/docket/docket/internal/platform/config"
	"github.com/docket/docket/internal/platform/errs"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

const (
	// The prefix keeps a neighbouring host from planting the cookie.
	attemptCookie = "__Host-docket-sign-in"
	attemptLife   = 10 * time.Minute

	// ConsolePath is where a host serves the console.
	ConsolePath = "/console"
)

// setCookie removes the cookie if it has no life.
func setCookie(x *transport.Exchange, name, value string, life time.Duration, sameSite http.SameSite) {
	cookie := &http.Cookie{Name: name, Value: value, Path: "/", MaxAge: int(life.Seconds()), HttpOnly: true, Secure: true, SameSite: sameSite}
	if life == 0 {
		cookie.MaxAge = -1
	}
	http.SetCookie(x.Writer, cookie)
}

// newNoProviderError says how a browser can sign in on a host without an OpenID provider.
func (s *consoleRoutes) newNoProviderError() error {
	needs := strings.Join(config.ConsoleNames(), ", ")
	if s.links != nil {
		return errs.New(repov2.Reason_UNAVAILABLE, `open the newest sign-in link that "docket dev" has printed. To sign in through an OpenID provider instead, set %s`, needs)
	}
	return errs.New(repov2.Reason_UNAVAILABLE, "sign-in is not set up on this host; it needs %s", needs)
}

// requireProvider is a route that has no caller yet, and needs a provider.
func (s *consoleRoutes) requireProvider(handle func(*transport.Exchange, *signin.Sessions) error) http.Handler {
	return s.server.HandlePublic(func(x *transport.Exchange) error {
		x.Writer.Header().Set("Cache-Control", "no-store")
		if s.sessions == nil {
			return s.newNoProviderError()
		}
		return handle(x, s.sessions)
	})
}

func (s *consoleRoutes) session(x *transport.Exchange) error {
	x.Writer.Header().Set("Cache-Control", "no-store")
	if err := transport.CheckSameOrigin(x.Request); err != nil {
		return err
	}
	credentials := transport.ReadCredentials(x.Request)
	// The console asks this on every load, so a request without a credential is not an authentication failure.
	if transport.ClassifyCredentials(credentials) == transport.CredentialNone {
		if s.sessions == nil {
			return s.newNoProviderError()
		}
		return errs.New(repov2.Reason_UNAUTHENTICATED, "the request has no session and no token; sign in")
	}
	caller, err := s.server.NewHTTPIdentifier(x.Request)()
	if err == nil {
		x.SendProto(http.StatusOK, caller.Describe())
		return nil
	}
	// The console discards a link's session when it gets UNAUTHENTICATED, so that error is not replaced.
	if s.sessions == nil && credentials.LinkSession == "" && errs.HasReason(err, repov2.Reason_UNAUTHENTICATED) {
		return s.newNoProviderError()
	}
	return err
}

func login(x *transport.Exchange, sessions *signin.Sessions) error {
	attempt, page, err := sessions.Begin(x.Request.Context())
	if err != nil {
		return err
	}
	// Lax, since the provider's site sends the browser back.
	setCookie(x, attemptCookie, string(attempt), attemptLife, http.SameSiteLaxMode)
	http.Redirect(x.Writer, x.Request, page, http.StatusFound)
	return nil
}

func (s *consoleRoutes) finishSignIn(x *transport.Exchange, sessions *signin.Sessions) error {
	session, err := sessions.Finish(x.Request.Context(), signin.Attempt(transport.GetCookie(x.Request, attemptCookie)), x.Request.URL.Query())
	if err != nil {
		s.server.RecordAuthResult(x.Request, transport.CredentialSignIn, err)
		return err
	}
	setCookie(x, attemptCookie, "", 0, http.SameSiteLaxMode)
	setCookie(x, transport.SessionCookie, session, sessions.GetLifetime(), http.SameSiteStrictMode)
	http.Redirect(x.Writer, x.Request, ConsolePath, http.StatusSeeOther)
	return nil
}

func (s *consoleRoutes) logout(x *transport.Exchange) error {
	if err := transport.CheckSameOrigin(x.Request); err != nil {
		return err
	}
	links, sessions := s.links, s.sessions
	if links == nil && sessions == nil {
		return s.newNoProviderError()
	}
	if links != nil {
		links.End(x.Request.Header.Get(transport.LinkSessionHeader))
	}
	if sessions != nil {
		if err := sessions.End(x.Request.Context(), transport.GetCookie(x.Request, transport.SessionCookie)); err != nil {
			return err
		}
		setCookie(x, transport.SessionCookie, "", 0, http.SameSiteStrictMode)
	}
	x.Writer.WriteHeader(http.StatusNoContent)
	return nil
}

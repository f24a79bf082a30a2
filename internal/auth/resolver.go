package auth

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/docket/docket/internal/auth/signin"
	"github.com/docket/docket/internal/platform/errs"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// ErrNoToken stops a host that would be open to anyone.
var ErrNoToken = errors.New("PROTOMOLT_API_TOKEN is unset or blank, and no listener starts without a token")

// ErrLinkSessionEnded rejects a Credentials.LinkSession that is not open on this host.
var ErrLinkSessionEnded = errs.New(repov2.Reason_UNAUTHENTICATED,
	`the session has ended; open the newest sign-in link that "docket dev" has printed`)

// minTokenLength is the minimum number of characters in an operator token or a purge token.
const minTokenLength = 16

// ValidateToken rejects a token that is short enough to guess. source names the setting or file that holds it.
func ValidateToken(source, token string) error {
	if utf8.RuneCountInString(token) >= minTokenLength {
		return nil
	}
	return fmt.Errorf(`%s must hold a token of at least %d characters; generate one with "openssl rand -hex 24"`,
		source, minTokenLength)
}

// Credentials are what a request's headers present.
type Credentials struct {
	Authorization string
	// LinkSession is the session of a sign-in link, from a header. It counts only without an Authorization.
	LinkSession string
	// Session is the OpenID session, from a cookie. It counts only without either of the others.
	Session string
}

// Authenticators are a host's optional sources of callers.
type Authenticators struct {
	// PurgeToken, if set, is that of a purge administrator in every account.
	PurgeToken string
	// A session from Links is the operator's.
	Links    *signin.Links
	Provider *signin.Provider
	Sessions *signin.Sessions
}

// Resolver finds the caller of every request, on every listener.
type Resolver struct {
	operator [sha256.Size]byte
	// admin is zero, which is the digest of no token, on a host without a purge token.
	admin     [sha256.Size]byte
	directory *Directory
	links     *signin.Links
	provider  *signin.Provider
	sessions  *signin.Sessions
}

// NewResolver returns a resolver that knows operatorToken, the tokens in register, and the callers of optional.
func NewResolver(operatorToken string, directory *Directory, optional Authenticators) (*Resolver, error) {
	operatorToken = strings.TrimSpace(operatorToken)
	if operatorToken == "" {
		return nil, ErrNoToken
	}
	r := &Resolver{
		operator: sha256.Sum256([]byte(operatorToken)), directory: directory,
		links: optional.Links, provider: optional.Provider, sessions: optional.Sessions,
	}
	if optional.PurgeToken != "" {
		r.admin = sha256.Sum256([]byte(optional.PurgeToken))
	}
	return r, nil
}

// Resolve tries the operator token, the access policy and the provider, in that order. It needs nothing of a request's body.
func (r *Resolver) Resolve(ctx context.Context, presented Credentials) (*Caller, error) {
	if presented.Authorization == "" && presented.LinkSession != "" {
		if !r.links.HasSession(presented.LinkSession) {
			return nil, ErrLinkSessionEnded
		}
		return Operator, nil
	}
	if presented.Authorization == "" && presented.Session != "" && r.sessions != nil {
		name, err := r.sessions.GetPrincipal(ctx, presented.Session)
		return r.resolvePrincipal(name, err, "the session has ended; sign in again")
	}
	scheme, token, _ := strings.Cut(presented.Authorization, " ")
	if token = strings.TrimSpace(token); !strings.EqualFold(scheme, "Bearer") || token == "" {
		return nil, errs.New(repov2.Reason_UNAUTHENTICATED, `authorization: send the token as "Authorization: Bearer TOKEN"`)
	}
	digest := sha256.Sum256([]byte(token))
	if subtle.ConstantTimeCompare(digest[:], r.operator[:]) == 1 {
		return Operator, nil
	} else if subtle.ConstantTimeCompare(digest[:], r.admin[:]) == 1 {
		return localAdmin, nil
	}
	var err error
	name := r.directory.current.Load().names[digest]
	if name == "" && r.provider != nil && !strings.HasPrefix(token, tokenPrefix) {
		name, err = r.provider.GetPrincipal(ctx, token)
	}
	return r.resolvePrincipal(name, err, "authorization: this host does not know the token")
}

// resolvePrincipal binds a principal afresh for each request, so that neither a cache nor a session outlives a binding.
func (r *Resolver) resolvePrincipal(name string, err error, unknown string) (*Caller, error) {
	if err != nil {
		return nil, err
	}
	if name == "" || name == Operator.Name {
		return nil, errs.New(repov2.Reason_UNAUTHENTICATED, "%s", unknown)
	}
	return r.directory.current.Load().getCaller(name), nil
}

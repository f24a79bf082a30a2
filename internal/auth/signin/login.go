package signin

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/docket/docket/internal/platform/errs"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// Attempt is one sign-in under way. Only its browser holds it, so it can end on any copy, and a stranger's visit stores nothing.
type Attempt string

// derive gives the state, the nonce and the PKCE verifier. None tells anything of the others.
func (a Attempt) derive(purpose string) string {
	sum := sha256.Sum256([]byte(purpose + " " + string(a)))
	return base64.RawURLEncoding.EncodeToString(sum[:])
}

func (s *Sessions) client(ctx context.Context) (*oauth2.Config, *discovered, error) {
	provider, err := s.provider.discover(ctx)
	if err != nil {
		return nil, nil, err
	}
	endpoint := provider.Endpoint()
	endpoint.AuthStyle = oauth2.AuthStyleInHeader
	return &oauth2.Config{
		ClientID: s.provider.config.ClientID, ClientSecret: s.provider.config.ClientSecret, Endpoint: endpoint,
		RedirectURL: s.redirectURL, Scopes: []string{oidc.ScopeOpenID, "profile", "email"},
	}, provider, nil
}

// Begin returns a new attempt, and the provider's page for it.
func (s *Sessions) Begin(ctx context.Context) (_ Attempt, page string, _ error) {
	client, _, err := s.client(ctx)
	if err != nil {
		return "", "", err
	}
	a := Attempt(rand.Text())
	return a, client.AuthCodeURL(a.derive("state"), oidc.Nonce(a.derive("nonce")), oauth2.S256ChallengeOption(a.derive("verifier"))), nil
}

func newSignInError(cause string) *errs.Error {
	return errs.New(repov2.Reason_UNAUTHENTICATED, "sign-in failed: %s", cause)
}

// Finish checks what the provider sent the browser back with, and returns a new session.
func (s *Sessions) Finish(ctx context.Context, a Attempt, reply url.Values) (session string, err error) {
	if a == "" || subtle.ConstantTimeCompare([]byte(reply.Get("state")), []byte(a.derive("state"))) != 1 {
		return "", newSignInError("this browser did not begin it, or it took too long; sign in again")
	}
	if reply.Has("error") {
		return "", newSignInError("the provider answered " + errs.Truncate(reply.Get("error"), 100))
	}
	client, provider, err := s.client(ctx)
	if err != nil {
		return "", err
	}
	ctx = oidc.ClientContext(ctx, s.provider.http)
	tokens, err := client.Exchange(ctx, reply.Get("code"), oauth2.VerifierOption(a.derive("verifier")))
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok && refusal.Response.StatusCode < http.StatusInternalServerError {
		return "", newSignInError("the provider does not take the code").WithDetail("OpenID provider: the code was refused: " + errs.Truncate(refusal.ErrorCode, 100))
	}
	if err != nil {
		return "", newUnavailableError("the code could not be exchanged")
	}
	signed, _ := tokens.Extra("id_token").(string)
	id, err := provider.Verifier(&oidc.Config{ClientID: client.ClientID}).Verify(ctx, signed)
	if err != nil {
		return "", newSignInError("the ID token is not valid").WithDetail("OpenID provider: " + errs.Truncate(err.Error(), 300))
	}
	if id.Nonce != a.derive("nonce") {
		return "", newSignInError("the ID token is another sign-in's")
	}
	name, err := s.provider.GetPrincipal(ctx, tokens.AccessToken)
	if err != nil {
		return "", err
	}
	if name == "" {
		return "", newSignInError("the access token is not active for this host, or lacks the claim " + s.provider.config.Claim)
	}
	return s.create(ctx, name)
}

package host

import (
	"cmp"
	"context"
	"sync"

	"github.com/docket/docket/internal/auth"
	"github.com/docket/docket/internal/auth/signin"
)

// followFiles comes last in a start, so that a copy which fails to start changes nobody's grants.
func (h *Host) followFiles(ctx context.Context) error {
	if err := h.frontEnd.directory.SyncGrants(ctx, h.App.Grants.SyncBindings, h.log); err != nil {
		return err
	}
	var following sync.WaitGroup
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	following.Go(func() { h.frontEnd.directory.WatchFiles(ctx, h.App.Grants.SyncBindings, h.log) })
	h.stops = append(h.stops, following.Wait, stop)
	return nil
}

// newAuthenticators returns the sources of callers that c configures, beside the access files.
func (h *Host) newAuthenticators(c Config) auth.Authenticators {
	newProvider := func(issuer, id, secret, audience string) *signin.Provider {
		p := signin.NewProvider(signin.Config{Issuer: issuer, ClientID: id, ClientSecret: secret, Audience: audience, Claim: c.PrincipalClaim, CacheFor: c.TokenCache})
		h.stops = append(h.stops, p.Close)
		return p
	}
	authenticators := auth.Authenticators{PurgeToken: c.PurgeToken, Links: c.Links}
	if b := c.Bearer; b.Issuer != "" {
		authenticators.Provider = newProvider(b.Issuer, b.ClientID, b.ClientSecret, cmp.Or(c.Audience, b.ClientID))
	}
	if b := c.Console; b.ConsoleIssuer != "" {
		provider := newProvider(b.ConsoleIssuer, b.ConsoleClientID, b.ConsoleClientSecret, b.ConsoleClientID)
		authenticators.Sessions = signin.NewSessions(h.App.DB, provider, b.Redirect, b.SessionLife)
	}
	return authenticators
}

// Package signin learns who people are from an OpenID provider, and keeps their browsers' sessions.
package signin

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/maypok86/otter/v2"
	"golang.org/x/sync/semaphore"

	"github.com/docket/docket/internal/platform/errs"
)

const (
	requestTimeout = 5 * time.Second
	// parallelQuestions keeps a flood of made-up tokens from becoming one at the provider.
	parallelQuestions = 32
	cachedTokens      = 10_000
)

// Config is this host as a provider's client.
type Config struct {
	Issuer, ClientID, ClientSecret string
	// Audience is whom a token must be meant for, and Claim what names its principal.
	Audience, Claim string
	// CacheFor is how long an answer about a token is believed.
	CacheFor time.Duration
}

// Provider is an OpenID provider. It is first asked when it is needed, so a host starts while it is down.
type Provider struct {
	config     Config
	http       *http.Client
	discovered atomic.Pointer[discovered]
	answers    *otter.Cache[digest, introspectionResult]
	questions  *semaphore.Weighted
}

type discovered struct {
	*oidc.Provider
	Introspection string `json:"introspection_endpoint"`
}

// NewProvider returns a provider.
func NewProvider(c Config) *Provider {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = parallelQuestions
	return &Provider{
		config: c, questions: semaphore.NewWeighted(parallelQuestions),
		// A redirect could lead tokens anywhere.
		http: &http.Client{Transport: transport, Timeout: requestTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
		answers: otter.Must(&otter.Options[digest, introspectionResult]{
			MaximumSize:      cachedTokens,
			ExpiryCalculator: otter.ExpiryWritingFunc(func(entry otter.Entry[digest, introspectionResult]) time.Duration { return entry.Value.life }),
		}),
	}
}

// Close drops the idle connections and the cache.
func (p *Provider) Close() {
	p.http.CloseIdleConnections()
	p.answers.StopAllGoroutines()
}

func (p *Provider) discover(ctx context.Context) (*discovered, error) {
	if known := p.discovered.Load(); known != nil {
		return known, nil
	}
	provider, err := oidc.NewProvider(oidc.ClientContext(ctx, p.http), p.config.Issuer)
	found := &discovered{Provider: provider}
	if err == nil {
		err = provider.Claims(found)
	}
	if err != nil {
		return nil, newUnavailableError("discovery: " + errs.Truncate(err.Error(), 300))
	}
	if found.Introspection == "" {
		return nil, newUnavailableError("it has no introspection_endpoint")
	}
	p.discovered.Store(found)
	return found, nil
}

func newUnavailableError(detail string) error {
	return errs.NewUnavailable("the OpenID provider", "OpenID provider: "+detail)
}

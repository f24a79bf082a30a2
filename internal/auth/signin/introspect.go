package signin

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/maypok86/otter/v2"
)

const (
	maxTokenBytes = 16 << 10
	maxReplyBytes = 1 << 20
	maxNameBytes  = 255
	// refusalLife is short, since a token may reach us before all of its provider knows it.
	refusalLife = 2 * time.Second
)

type digest = [sha256.Size]byte

// introspectionResult is what a provider said of a token. The name is empty for one that is no good here.
type introspectionResult struct {
	name string
	life time.Duration
}

// GetPrincipal returns whose an access token is, or nothing. An outage is an error, and is never remembered or papered over.
func (p *Provider) GetPrincipal(ctx context.Context, token string) (string, error) {
	if len(token) > maxTokenBytes {
		return "", nil
	}
	found, err := p.answers.Get(ctx, sha256.Sum256([]byte(token)), otter.LoaderFunc[digest, introspectionResult](func(ctx context.Context, _ digest) (introspectionResult, error) {
		// Other callers may be waiting for this answer too.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
		defer cancel()
		if p.questions.Acquire(ctx, 1) != nil {
			return introspectionResult{}, newUnavailableError("too many tokens wait to be checked")
		}
		defer p.questions.Release(1)
		claims, err := p.introspect(ctx, token)
		return p.validateClaims(claims), err
	}))
	return found.name, err
}

// introspect asks as RFC 7662 has it.
func (p *Provider) introspect(ctx context.Context, token string) (claims map[string]any, err error) {
	provider, err := p.discover(ctx)
	if err != nil {
		return nil, err
	}
	form := url.Values{"token": {token}, "token_type_hint": {"access_token"}}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, provider.Introspection, strings.NewReader(form.Encode()))
	if err != nil {
		return nil, newUnavailableError(err.Error())
	}
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	req.Header.Set("Accept", "application/json")
	req.SetBasicAuth(url.QueryEscape(p.config.ClientID), url.QueryEscape(p.config.ClientSecret))
	reply, err := p.http.Do(req)
	if err != nil {
		return nil, newUnavailableError(err.Error())
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return nil, newUnavailableError("introspection answered " + reply.Status + "; check the client id and secret")
	}
	if json.NewDecoder(io.LimitReader(reply.Body, maxReplyBytes)).Decode(&claims) != nil {
		return nil, newUnavailableError("introspection did not answer in JSON")
	}
	return claims, nil
}

func (p *Provider) validateClaims(claims map[string]any) introspectionResult {
	name, _ := claims[p.config.Claim].(string)
	life := p.config.CacheFor
	if expiry, ok := claims["exp"].(float64); ok {
		life = min(life, time.Until(time.Unix(int64(expiry), 0)))
	}
	// Anyone can claim an address that the provider has not verified.
	unverified := p.config.Claim == "email" && claims["email_verified"] != true
	if claims["active"] != true || life <= 0 || unverified || len(name) > maxNameBytes || !p.hasAudience(claims) {
		return introspectionResult{life: min(refusalLife, p.config.CacheFor)}
	}
	return introspectionResult{name, life}
}

// hasAudience keeps another service from replaying here the tokens that its own users gave it.
func (p *Provider) hasAudience(claims map[string]any) bool {
	for _, claim := range []string{"token_type", "token_use", "typ"} {
		if kind, _ := claims[claim].(string); strings.HasPrefix(strings.ToLower(kind), "refresh") {
			return false
		}
	}
	audiences, _ := claims["aud"].([]any)
	audiences = append(audiences, claims["aud"], claims["client_id"])
	return slices.ContainsFunc(audiences, func(audience any) bool { return audience == p.config.Audience })
}

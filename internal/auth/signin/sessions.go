package signin

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"time"

	"github.com/docket/docket/internal/postgres"
)

// Sessions are the browsers that have signed in. Postgres keeps the digest of each, so any copy knows it and no backup opens it.
type Sessions struct {
	db          *postgres.DB
	provider    *Provider
	redirectURL string
	lifetime    time.Duration
}

// NewSessions returns the sessions in db. redirectURL is this host's callback, as browsers reach it.
func NewSessions(db *postgres.DB, provider *Provider, redirectURL string, lifetime time.Duration) *Sessions {
	return &Sessions{db: db, provider: provider, redirectURL: redirectURL, lifetime: lifetime}
}

// GetLifetime returns how long a new session lasts.
func (s *Sessions) GetLifetime() time.Duration { return s.lifetime }

func hashSession(session string) []byte {
	sum := sha256.Sum256([]byte(session))
	return sum[:]
}

// create also clears away the sessions that have run out.
func (s *Sessions) create(ctx context.Context, principal string) (string, error) {
	session := rand.Text()
	return session, s.db.Write(ctx, postgres.Into(), `
		WITH expired AS (
			DELETE FROM sessions WHERE sha256 IN (SELECT sha256 FROM sessions WHERE expires_at < now() LIMIT 100 FOR UPDATE SKIP LOCKED))
		INSERT INTO sessions (sha256, principal, expires_at) VALUES ($1, $2, now() + $3::interval)`, hashSession(session), principal, s.lifetime)
}

// GetPrincipal returns whose a session is, or nothing if it has ended.
func (s *Sessions) GetPrincipal(ctx context.Context, session string) (name string, err error) {
	err = s.db.Query(ctx, postgres.Into(&name), `SELECT principal FROM sessions WHERE sha256 = $1 AND expires_at > now()`, hashSession(session))
	return name, err
}

// End ends a session on every copy.
func (s *Sessions) End(ctx context.Context, session string) error {
	return s.db.Write(ctx, postgres.Into(), `DELETE FROM sessions WHERE sha256 = $1`, hashSession(session))
}

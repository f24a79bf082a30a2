package signin

import (
	"crypto/rand"
	"maps"
	"time"
)

// ticketLifetime limits the time until a download starts, not its duration.
const ticketLifetime = 30 * time.Second

// ticket authorizes one request for one resource on behalf of a link's session.
type ticket struct {
	sessionDigest string
	resource      string
	expiresAt     time.Time
}

func (t ticket) isExpired() bool { return !time.Now().Before(t.expiresAt) }

// IssueTicket returns a single-use secret for resource, or "" if session is not open.
func (l *Links) IssueTicket(session, resource string) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	sessionDigest := string(hashSession(session))
	if !l.sessions[sessionDigest] {
		return ""
	}
	maps.DeleteFunc(l.tickets, func(_ string, issued ticket) bool { return issued.isExpired() })
	secret := rand.Text()
	l.tickets[string(hashSession(secret))] = ticket{
		sessionDigest: sessionDigest,
		resource:      resource,
		expiresAt:     time.Now().Add(ticketLifetime),
	}
	return secret
}

// RedeemTicket consumes the ticket with this secret and returns its resource.
// ok is false if the ticket is unknown, used or expired, or if its session has ended.
func (l *Links) RedeemTicket(secret string) (resource string, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	key := string(hashSession(secret))
	issued, found := l.tickets[key]
	delete(l.tickets, key)
	if !found || issued.isExpired() || !l.sessions[issued.sessionDigest] {
		return "", false
	}
	return issued.resource, true
}

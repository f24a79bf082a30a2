package signin

import (
	"crypto/rand"
	"crypto/subtle"
	"sync"
)

// Links sign browsers in with no provider, each by a code that works once. Their sessions
// are in this process's memory alone, so no other host on the same catalog honours one.
type Links struct {
	mu       sync.Mutex
	code     string
	sessions map[string]bool
	tickets  map[string]ticket
	next     func(code string)
}

// NewLinks returns links, and their first code. Each time that one is used, next gets the following one.
func NewLinks(next func(code string)) (_ *Links, first string) {
	l := &Links{code: rand.Text(), sessions: map[string]bool{}, tickets: map[string]ticket{}, next: next}
	return l, l.code
}

// Redeem returns a new session, or nothing if the code is not the current one.
func (l *Links) Redeem(code string) (session string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if subtle.ConstantTimeCompare([]byte(code), []byte(l.code)) != 1 {
		return ""
	}
	session, l.code = rand.Text(), rand.Text()
	l.sessions[string(hashSession(session))] = true
	l.next(l.code)
	return session
}

// HasSession reports whether a session is open. A host without links knows none.
func (l *Links) HasSession(session string) bool {
	if l == nil {
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.sessions[string(hashSession(session))]
}

// End ends a session.
func (l *Links) End(session string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.sessions, string(hashSession(session)))
}

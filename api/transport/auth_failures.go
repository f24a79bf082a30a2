package transport

import (
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/docket/docket/internal/platform/errs"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// authFailureLogInterval is the minimum time between two log lines about authentication failures.
const authFailureLogInterval = time.Minute

// CredentialKind is the type of credential that a request presented. It is a metric label.
type CredentialKind string

// The kinds of credential, as metrics label them.
const (
	CredentialNone    CredentialKind = "none"
	credentialToken   CredentialKind = "token"
	credentialSession CredentialKind = "session"
	CredentialSignIn  CredentialKind = "sign_in"
	CredentialTicket  CredentialKind = "ticket"
)

// authAttempt describes a request that tries to authenticate. It never holds the credential itself.
type authAttempt struct {
	protocol      string
	credential    CredentialKind
	remoteAddress string
}

// authFailureRecorder counts every authentication failure. It logs the first one at once, and then one summary per
// authFailureLogInterval until an interval has no failure, so that unauthenticated callers cannot flood the log.
type authFailureRecorder struct {
	log     *slog.Logger
	counter *prometheus.CounterVec

	mu sync.Mutex
	// summaryTimer is nil when the next failure is to be logged at once.
	summaryTimer *time.Timer
	pendingCount int
	lastAttempt  authAttempt
	lastCause    string
}

func newAuthFailureRecorder(log *slog.Logger, registry prometheus.Registerer) *authFailureRecorder {
	counter := promauto.With(registry).NewCounterVec(prometheus.CounterOpts{
		Name: "docket_authentication_failures_total",
		Help: "Requests that failed to authenticate, by protocol and by the kind of credential that they presented.",
	}, []string{"protocol", "credential"})
	return &authFailureRecorder{log: log, counter: counter}
}

// recordResult records a failure of attempt if err has the reason UNAUTHENTICATED, and ignores any other result.
func (r *authFailureRecorder) recordResult(attempt authAttempt, err error) {
	if !errs.HasReason(err, repov2.Reason_UNAUTHENTICATED) {
		return
	}
	r.counter.WithLabelValues(attempt.protocol, string(attempt.credential)).Inc()

	r.mu.Lock()
	defer r.mu.Unlock()
	r.pendingCount++
	r.lastAttempt = attempt
	r.lastCause = errs.From(err).Code()
	if r.summaryTimer == nil {
		r.logPending()
		r.summaryTimer = time.AfterFunc(authFailureLogInterval, r.endInterval)
	}
}

func (r *authFailureRecorder) endInterval() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.summaryTimer = nil
	if r.pendingCount > 0 {
		r.logPending()
		r.summaryTimer = time.AfterFunc(authFailureLogInterval, r.endInterval)
	}
}

// close logs the failures that no line has reported yet, and stops the timer.
func (r *authFailureRecorder) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.summaryTimer != nil {
		r.summaryTimer.Stop()
	}
	if r.pendingCount > 0 {
		r.logPending()
	}
}

// logPending writes one line with the pending count and the most recent failure. The caller must hold r.mu.
func (r *authFailureRecorder) logPending() {
	r.log.Warn("authentication failed",
		"count", r.pendingCount,
		"protocol", r.lastAttempt.protocol,
		"credential", string(r.lastAttempt.credential),
		"remote_address", r.lastAttempt.remoteAddress,
		"cause", r.lastCause)
	r.pendingCount = 0
}

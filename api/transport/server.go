// Package transport has what all calls share, over gRPC and HTTP: authentication, admission control, framing and metrics.
package transport

import (
	"context"
	"time"

	"github.com/docket/docket/internal/auth"
)

// These bound what an unauthenticated client can make a host hold.
const (
	maxHeaderBytes   = 64 << 10
	handshakeTimeout = 10 * time.Second
)

// Config has the settings of a Server.
type Config struct {
	MaxMessageBytes int64
	// StallTimeout ends a transfer that makes no progress, since each holds some of a limiter.
	StallTimeout time.Duration
	// MarkWrite returns the context in which a call that writes runs.
	MarkWrite func(context.Context) context.Context
}

// Server admits, frames and records the calls of every protocol.
type Server struct {
	config  Config
	gate    *Gate
	monitor *Monitor
	callers *auth.Resolver
}

// NewServer returns a server that authenticates with callers, and limits calls with gate.
func NewServer(config Config, gate *Gate, monitor *Monitor, callers *auth.Resolver) *Server {
	return &Server{config: config, gate: gate, monitor: monitor, callers: callers}
}

type callerKey struct{}

// admit authenticates a call and counts it against the concurrency limit of its class, before its body is read.
// The call must run in the context that admit returns, and call release at its end.
func (s *Server) admit(ctx context.Context, class CallClass, identify IdentifyFunc) (_ context.Context, release func(), _ error) {
	caller, err := identify()
	if err != nil {
		return nil, nil, err
	}
	release, err = s.gate.acquire(class)
	if err != nil {
		return nil, nil, err
	}
	if class == Writes || class == Uploads {
		ctx = s.config.MarkWrite(ctx)
	}
	return context.WithValue(ctx, callerKey{}, caller), release, nil
}

// GetCaller returns the caller of an admitted call.
func GetCaller(ctx context.Context) *auth.Caller { return ctx.Value(callerKey{}).(*auth.Caller) }

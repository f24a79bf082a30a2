package activities

import (
	"context"
	"sync/atomic"
	"time"

	"go.temporal.io/sdk/activity"
)

// HeartbeatInterval is how often a step of a job says that it is alive, and what it is doing.
const HeartbeatInterval = time.Second

// startHeartbeat sends heartbeats with the last beat until stop is called. A bridge may be silent for minutes, and has a time limit of its own.
func startHeartbeat[Beat any](ctx context.Context) (report func(Beat), stop func()) {
	var last atomic.Pointer[Beat]
	done, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for ticks := time.Tick(HeartbeatInterval); ; {
			select {
			case <-ticks:
				activity.RecordHeartbeat(ctx, last.Load())
			case <-done:
				return
			}
		}
	}()
	return func(b Beat) { last.Store(&b) }, func() { close(done); <-stopped }
}

// maxActivityDuration is about how long one step of a long job works before the workflow hears of it.
const maxActivityDuration = 30 * time.Second

// maxOutageAttempts of a step span about a minute. After them an outage fails the entry, or any scan but a purge's.
const maxOutageAttempts = 8

func newHeartbeatFunc(ctx context.Context) func(int) {
	return func(done int) { activity.RecordHeartbeat(ctx, done) }
}

// mayRetry reports whether an outage should end this attempt of an activity, and not fail its work.
func mayRetry(ctx context.Context) bool { return activity.GetInfo(ctx).Attempt <= maxOutageAttempts }

package postgres

import (
	"context"

	"github.com/jackc/pgx/v5/pgxpool"
)

type (
	writeKey struct{}
	slotKey  struct{}
)

// slotMark is on a connection that a write holds.
const slotMark = "write"

// MarkWrite marks the work of a context as a write. Writes leave a quarter of the pool to the rest, so that
// reads and probes still get a connection when every write waits for a lock or for the disk.
func MarkWrite(ctx context.Context) context.Context { return context.WithValue(ctx, writeKey{}, true) }

// writeLimiter has a token for each connection that writes hold. The pool's hooks see every way of getting one.
type writeLimiter chan struct{}

func newWriteLimiter(connections int32) writeLimiter {
	return make(writeLimiter, connections-connections/4)
}

func (s writeLimiter) TraceAcquireStart(ctx context.Context, _ *pgxpool.Pool, _ pgxpool.TraceAcquireStartData) context.Context {
	if ctx.Value(writeKey{}) == nil {
		return ctx
	}
	select {
	case s <- struct{}{}:
		return context.WithValue(ctx, slotKey{}, true)
	case <-ctx.Done():
		return ctx // the pool refuses it
	}
}

func (s writeLimiter) TraceAcquireEnd(ctx context.Context, _ *pgxpool.Pool, got pgxpool.TraceAcquireEndData) {
	switch {
	case ctx.Value(slotKey{}) == nil:
	case got.Err != nil:
		<-s
	default:
		got.Conn.PgConn().CustomData()[slotMark] = true
	}
}

func (s writeLimiter) TraceRelease(_ *pgxpool.Pool, released pgxpool.TraceReleaseData) {
	if marks := released.Conn.PgConn().CustomData(); marks[slotMark] != nil {
		delete(marks, slotMark)
		<-s
	}
}

// Package limiter caps what one host holds for its callers: bytes in buffers, and calls in progress.
package limiter

import (
	"sync"

	"github.com/docket/docket/internal/platform/errs"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// Limiter is a pool of bytes, or of calls. What does not fit is refused, never queued.
type Limiter struct {
	size     int64
	newError func(n int64) error

	mutex                sync.Mutex
	used, rejectionCount int64
}

// NewBufferLimiter returns the pool for the buffers of reads, or of saves.
func NewBufferLimiter(name string, size int64) *Limiter {
	return NewByteLimiter(name, "DOCUMENT_PLATFORM_READ_BUDGET_BYTES", size)
}

// NewByteLimiter returns a pool whose refusals give its name, and the setting that sizes it.
func NewByteLimiter(name, setting string, size int64) *Limiter {
	return &Limiter{size: size, newError: func(n int64) error {
		return errs.New(repov2.Reason_BUDGET_EXHAUSTED, "%s buffer budget exhausted: this call needs %d bytes, and %s gives all calls together %d", name, n, setting, size)
	}}
}

// NewConcurrencyLimiter is NewByteLimiter for calls of some kind, each of which takes 1.
func NewConcurrencyLimiter(kind, setting string, size int64) *Limiter {
	full := errs.New(repov2.Reason_BUDGET_EXHAUSTED, "this host has %d %s in progress, which is all that %s allows; try again", size, kind, setting)
	return &Limiter{size: size, newError: func(int64) error { return full }}
}

// Reserve takes n until release is called, which may be more than once.
func (b *Limiter) Reserve(n int64) (release func(), err error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if n > b.size-b.used {
		b.rejectionCount++
		return nil, b.newError(n)
	}
	return b.acquire(n), nil
}

// ReserveOptional takes n bytes that would only make a call faster, or returns nil. It
// leaves half the pool to the calls that cannot do without.
func (b *Limiter) ReserveOptional(n int64) (release func()) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if n > b.size/2-b.used {
		return nil
	}
	return b.acquire(n)
}

// ForceReserve takes n bytes that it is too late to refuse. Others are refused in their place.
func (b *Limiter) ForceReserve(n int64) (release func()) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.acquire(n)
}

func (b *Limiter) acquire(n int64) (release func()) {
	b.used += n
	return func() {
		b.mutex.Lock()
		defer b.mutex.Unlock()
		b.used, n = b.used-n, 0
	}
}

// Size returns how much the pool has in all.
func (b *Limiter) Size() int64 { return b.size }

// Usage returns how much is taken now, and how often the pool has refused.
func (b *Limiter) Usage() (used, refusals int64) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.used, b.rejectionCount
}

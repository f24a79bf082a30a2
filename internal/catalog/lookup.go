package catalog

import (
	"context"
	"runtime"
	"sync"
	"time"

	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/platform/xslices"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

const (
	lookupsPerQuery = 64
	// sharedQueryTimeout bounds a query that no one caller may cancel.
	sharedQueryTimeout = 30 * time.Second
)

var errSlowRead = errs.NewUnavailable("the catalog", "a read timed out")

// lookupBatcher has the reads that arrive while others are running share one query,
// since a round trip costs more than a row. It never waits to fill a query, and
// each query starts after all its reads did, so none sees a stale head.
type lookupBatcher struct {
	mutex   sync.Mutex
	running int
	waiting []*lookup
}

type lookup struct {
	RevisionRef
	found *Revision
	err   error
	done  chan struct{}
}

// GetRevision returns a revision, where 0 means the current one, or nil if there is none
// that the viewer may read. With prefetch, a small document's bytes come in the same statement.
func (c *Catalog) GetRevision(ctx context.Context, viewer Viewer, address *repov2.NodeAddress, number int64, prefetch bool) (*Revision, error) {
	own := &lookup{RevisionRef: RevisionRef{viewer, address, number, prefetch}, done: make(chan struct{})}
	if c.lookups.tryStart(own) {
		c.runLookups(ctx, []*lookup{own})
		if next := c.lookups.takeNextBatch(); next != nil {
			go c.serveLookups(next)
		}
	}
	select {
	case <-own.done:
		return own.found, own.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// tryStart reports whether a lookup may run now. If not, it waits in line.
func (l *lookupBatcher) tryStart(one *lookup) bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.running < max(2, runtime.NumCPU()) {
		l.running++
		return true
	}
	l.waiting = append(l.waiting, one)
	return false
}

// takeNextBatch returns the lookups to run after a query, or nil, which gives up its turn.
func (l *lookupBatcher) takeNextBatch() []*lookup {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if len(l.waiting) == 0 {
		l.running--
		return nil
	}
	count := min(len(l.waiting), lookupsPerQuery)
	batch := l.waiting[:count:count]
	if l.waiting = l.waiting[count:]; len(l.waiting) == 0 {
		l.waiting = nil
	}
	return batch
}

func (c *Catalog) serveLookups(batch []*lookup) {
	for ; batch != nil; batch = c.lookups.takeNextBatch() {
		ctx, cancel := context.WithTimeoutCause(context.Background(), sharedQueryTimeout, errSlowRead)
		c.runLookups(ctx, batch)
		cancel()
	}
}

func (c *Catalog) runLookups(ctx context.Context, batch []*lookup) {
	found, err := c.TryGetRevisions(ctx, xslices.Map(batch, func(l *lookup) RevisionRef { return l.RevisionRef }))
	if cause := context.Cause(ctx); err != nil && cause != nil {
		err = cause
	}
	for i, one := range batch {
		one.found, one.err = found[i], err
		if err == nil && found[i] != nil && found[i].Damage != nil {
			one.found, one.err = nil, found[i].Damage
		}
		close(one.done)
	}
}

package write

import (
	"sync"
	"sync/atomic"

	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/platform/xslices"
)

// AttemptCache has the attempts that callers in this process await. A Committer that shares one with the Submitter
// need not read what the caller still holds, and the caller need not poll. The zero value is empty.
type AttemptCache struct {
	// attempts maps an attempt's id to its *cachedAttempt.
	attempts sync.Map
}

type cachedAttempt struct {
	saves   []stagedSave
	results atomic.Pointer[[]admissionResult]
	// step is the name of the workflow's current step, for operators.
	step    atomic.Value
	settled chan map[catalog.Key]settlement
}

// add caches the attempt that drafts are staged in, until remove is called.
func (c *AttemptCache) add(drafts []*Draft) (attempt *cachedAttempt, remove func()) {
	id := drafts[0].op.Attempt
	attempt = &cachedAttempt{
		saves:   xslices.Map(drafts, (*Draft).toStagedSave),
		settled: make(chan map[catalog.Key]settlement, 1),
	}
	attempt.step.Store("start")
	c.attempts.Store(id, attempt)
	return attempt, func() { c.attempts.Delete(id) }
}

// get returns nil for an attempt that no caller here awaits.
func (c *AttemptCache) get(id catalog.ID) *cachedAttempt {
	found, _ := c.attempts.Load(id)
	attempt, _ := found.(*cachedAttempt)
	return attempt
}

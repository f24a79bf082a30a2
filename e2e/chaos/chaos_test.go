// Package chaos runs clients against the production topology while its processes and its network fail, and checks what they were told.
package chaos

import (
	"context"
	"flag"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

var (
	long = flag.Bool("long", false, "run at full length")
	seed = flag.Uint64("seed", 1, "the seed of the clients' choices and of the faults")
)

// length is the least that a run must do. Operations are calls with a definite answer, made while the faults go on.
type length struct {
	operations, commits, faults, rest int64
	readers                           int
}

// wanted are the outcomes that a run must have seen, by the kind of call.
var wanted = map[string][]verdict{
	"save": {done, "replayed", conflict}, "bulk save": {done, "replayed", conflict}, "upload": {done}, "source": {done}, "bulk source": {done},
	"delete": {done}, "purge": {done}, "read": {done, deleted, notFound}, "look up": {done},
}

func TestChaos(t *testing.T) {
	least := length{operations: 1000, commits: 300, rest: 10, readers: 1}
	if *long {
		least = length{operations: 100_000, commits: 5000, faults: 200, rest: 25, readers: 10}
	}
	ctx := t.Context()
	booting, cancel := context.WithTimeout(ctx, 10*time.Minute) // it may have programs to build
	defer cancel()
	c := startCluster(booting, t)
	must(c.doors[0].operator.Accounts.CreateAccount(ctx, &repov2.CreateAccountRequest{AccountId: account}))

	h := &history{}
	clients, feed, harm := &workload{history: h, doors: c.doors}, &consumer{doors: c.doors}, &nemesis{cluster: c, history: h, rest: least.rest, log: t.Logf, tally: tally{}}
	working, stop := context.WithCancel(ctx)
	defer stop()
	group, working := errgroup.WithContext(working)
	group.Go(func() error { clients.run(working, *seed, 12, least.readers); return nil })
	group.Go(func() error { return feed.follow(working) })
	group.Go(func() error {
		defer stop()
		return harm.run(working, *seed, func() bool {
			return h.answered.Load() >= least.operations && h.committed.Load() >= least.commits && harm.count.Load() >= least.faults && h.hasSeen(wanted)
		})
	})
	err := group.Wait()
	t.Logf("seed %d: %d calls, %d with a definite answer, %d acknowledged commits%s", *seed, len(h.calls), h.answered.Load(), h.committed.Load(), tallyOf(h.calls))
	t.Logf("%d faults%s", harm.count.Load(), harm.tally)
	require.NoError(t, err)

	c.awaitRest(ctx, t)
	before := len(h.calls)
	require.NoError(t, clients.readBack(ctx))
	require.NoError(t, feed.catchUp(ctx))
	afresh := &consumer{doors: c.doors}
	require.NoError(t, afresh.catchUp(ctx))
	assert.True(t, slices.Equal(feed.events, afresh.events), "the feed reads the same from its beginning")
	assert.NotZero(t, feed.resumed, "how often the consumer has resumed")
	t.Logf("read back in %d calls; %d events, resumed %d times; fsck verified %d objects", len(h.calls)-before, len(feed.events), feed.resumed, c.fsck(ctx, t))

	problems := check(h.calls, feed.events, time.Minute)
	for _, problem := range problems[:min(len(problems), 8)] {
		t.Error(problem)
	}
	assert.Zero(t, len(problems), "problems in all")
}

func (h *history) hasSeen(outcomes map[string][]verdict) bool {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	counts := tallyOf(h.calls)
	for kind, verdicts := range outcomes {
		if slices.ContainsFunc(verdicts, func(v verdict) bool { return counts[kind][string(v)] == 0 }) {
			return false
		}
	}
	return true
}

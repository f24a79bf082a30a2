package chaos

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	docketv1 "github.com/docket/docket/proto/docket/v1"
)

// consumer follows the feed from its cursor, on each API copy in turn.
type consumer struct {
	doors   []door
	cursor  string
	events  []event
	resumed int
}

// watch returns once a stream has ended, with the error that a consumer could not get over.
func (c *consumer) watch(ctx context.Context, follow bool) (complete bool, _ error) {
	request := &docketv1.WatchRequest{AccountId: account, Cursor: c.cursor, NoFollow: !follow}
	c.doors = append(slices.Clone(c.doors[1:]), c.doors[0])
	stream, err := c.doors[0].operator.Feed.Watch(ctx, request)
	for first := true; err == nil; first = false {
		var reply *docketv1.WatchResponse
		if reply, err = stream.Recv(); err == nil && first && c.cursor != "" {
			c.resumed++
		}
		for _, e := range reply.GetEvents() {
			if e.GetSequence() != int64(len(c.events))+1 {
				return false, fmt.Errorf("the feed goes from event %d to %d", len(c.events), e.GetSequence())
			}
			at := map[bool]int{true: intake, false: node}[e.GetAddress().GetGraphAddressId() == "files"]
			c.events, c.cursor = append(c.events, event{e.GetKind(), e.GetAddress().GetDocId(), at, e.GetRevision(), e.GetOperationId()}), e.GetCursor()
		}
	}
	if errors.Is(err, io.EOF) {
		return true, nil
	} else if !failed(err).definite() {
		return false, nil
	}
	return false, err
}

func (c *consumer) follow(ctx context.Context) (err error) {
	for ; err == nil && ctx.Err() == nil; pause(ctx, 100*time.Millisecond) {
		_, err = c.watch(ctx, true)
	}
	return err
}

func (c *consumer) catchUp(ctx context.Context) error {
	var failure error
	return errors.Join(until(ctx, "the feed is read to its end", func() (complete bool) {
		complete, failure = c.watch(ctx, false)
		return complete || failure != nil
	}), failure)
}

// awaitRest returns once the store has cleared up by itself. From then on, no earlier call can commit.
func (c *cluster) awaitRest(ctx context.Context, t *testing.T) {
	db := must(pgx.Connect(ctx, c.postgres.URL("docket")))
	defer db.Close(ctx)
	count := func(from string) (n int) {
		require.NoError(t, db.QueryRow(ctx, `SELECT count(*) FROM `+from).Scan(&n))
		return n
	}
	for _, left := range []string{`operations WHERE state = 'staged'`, `jobs WHERE state = 1`, `placements WHERE state <> 'live'`} {
		require.NoError(t, until(ctx, "there are no "+left, func() bool { return count(left) == 0 }))
	}
	assert.Zero(t, count(`placements p WHERE NOT EXISTS (SELECT FROM live_references WHERE object_id = p.object_id)`), "bytes that no document needs")
	assert.Zero(t, count(`stacks WHERE behind`), "stacks that take this database for a restored one")
	assert.NotZero(t, count(`placements WHERE stack IS NOT NULL`), "objects in S3")
}

// fsck returns how many objects are sound, which all must be.
func (c *cluster) fsck(ctx context.Context, t *testing.T) int64 {
	store, job := c.doors[0].operator, &docketv1.Job{}
	require.NoError(t, until(ctx, "fsck has ended", func() bool {
		reply, err := store.Lifecycle.StartFsck(ctx, &docketv1.StartFsckRequest{OperationId: "fsck"})
		if job = reply.GetJob(); err == nil {
			job, err = store.AwaitJob(ctx, job, nil)
		}
		return err == nil
	}))
	assert.Equal(t, docketv1.JobState_JOB_STATE_COMPLETED, job.GetState(), "%v", job)
	assert.Zero(t, job.GetFailed(), "what fsck has found")
	assert.NotZero(t, job.GetSucceeded(), "what fsck has verified")
	return job.GetSucceeded()
}

// insist makes calls until each has a definite answer.
func (w *workload) insist(ctx context.Context, requests map[request]bool) error {
	var group errgroup.Group
	group.SetLimit(8)
	for r := range requests {
		group.Go(func() error {
			return until(ctx, fmt.Sprintf("%+v is answered", r), func() bool { return w.call(w.doors[rand.N(len(w.doors))], r, callTimeout).definite() })
		})
	}
	return group.Wait()
}

// readBack adds to the history what the store has in the end: the outcome of each operation id, and each revision that anyone has heard of.
func (w *workload) readBack(ctx context.Context) error {
	first, lookUps, reads := map[string]request{}, map[request]bool{}, map[request]bool{}
	contested := map[string][]request{}
	for _, c := range w.calls {
		if c.writes() {
			lookUps[request{kind: lookUp, id: c.id, doc: c.doc}] = true
			if r, known := first[c.id]; !known {
				first[c.id] = c.request
			} else if r != c.request {
				contested[c.id] = []request{r, c.request}
			}
		}
	}
	if err := w.insist(ctx, lookUps); err != nil {
		return err
	}
	// Only a replay tells which of two requests an id has recorded.
	replays, again := map[request]bool{}, map[request]bool{}
	for _, c := range w.calls {
		if c.kind == lookUp && c.answer.lasts() {
			for _, r := range contested[c.id] {
				replays[r], again[c.request] = true, true
			}
		}
	}
	if err := errors.Join(w.insist(ctx, replays), w.insist(ctx, again)); err != nil {
		return err
	}
	for _, c := range w.calls {
		if c.writes() {
			reads[request{kind: read, doc: c.doc, at: c.at}] = true
			reads[request{kind: read, doc: c.doc, at: c.at, revision: c.revision + 1}] = true
			reads[request{kind: read, doc: c.doc, at: c.at, revision: c.answer.revision}] = true
		}
	}
	return w.insist(ctx, reads)
}

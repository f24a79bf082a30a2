package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"
)

const (
	callTimeout = 20 * time.Second
	bulkItems   = 60
)

// workload is the clients of a run, and what they tell each other.
type workload struct {
	*history
	doors []door
	// heads has the latest sighting of each place.
	heads sync.Map
}

type place struct {
	doc string
	at  int
}

type sighting struct {
	revision int64
	deleted  bool
}

func (w *workload) head(doc string, at int) sighting {
	known, _ := w.heads.Load(place{doc, at})
	seen, _ := known.(sighting)
	return seen
}

func (w *workload) note(c call) {
	w.record(c)
	if a := c.answer; c.kind != lookUp && a.revision >= max(1, w.head(c.doc, c.at).revision) {
		w.heads.Store(place{c.doc, c.at}, sighting{a.revision, a.verdict == deleted || (a.verdict == done && (c.kind == remove || c.kind == purge))})
	}
}

func (w *workload) call(d door, r request, timeout time.Duration) answer {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	c := call{request: r, began: w.tick()}
	c.answer = d.send(ctx, r)
	w.note(c)
	return c.answer
}

// actor is one client. The seed decides its choices, and the machine how they interleave with the others'.
type actor struct {
	*workload
	*rand.Rand
	name, made int
	// earlier has some of its writes, to send again much later.
	earlier []request
}

func (a *actor) chance(percent int) bool { return a.IntN(100) < percent }

func (a *actor) door() door { return a.doors[a.IntN(len(a.doors))] }

// pick returns one of a few documents that all contend for, or one of many. Both sets move on, which keeps each history short.
func (a *actor) pick(hotPercent int) (doc string, at int) {
	if doc = fmt.Sprint("cold-", a.committed.Load()/10+a.Int64N(200)); a.chance(hotPercent) {
		doc = fmt.Sprint("hot-", a.committed.Load()/200+a.Int64N(3))
	}
	return doc, a.IntN(3) / 2
}

// fresh names new content of one of some sizes. Over 64 KiB, it goes to S3.
func (a *actor) fresh(sizes ...int) string {
	a.made++
	return fmt.Sprintf("%d c%dn%d", sizes[a.IntN(len(sizes))], a.name, a.made)
}

func (a *actor) newSave(doc string, at int) request {
	seen := a.head(doc, at)
	r := request{kind: save, doc: doc, at: at, revision: seen.revision, core: a.fresh(100, 1000)}
	r.id = fmt.Sprintf("op-%d-%d", a.name, a.made)
	switch from := a.head(doc, intake).revision; {
	case at == node && from > 0 && a.chance(70):
		r.kind, r.from = source, max(1, from-a.Int64N(3))
	case a.chance(60):
		r.file = a.fresh(50, 100, 200, 500, 1000, 2000, 5000, 70_000)
	case a.chance(5):
		r.core = a.fresh(70_000)
	}
	if seen.deleted && a.chance(30) {
		r.revision = 0 // a create, which succeeds after a purge
	}
	return r
}

func (a *actor) newWrite() request {
	r := a.newSave(a.pick(70))
	switch seen := a.head(r.doc, r.at); {
	case seen.deleted && a.chance(50), seen.revision > 0 && a.chance(2):
		return request{kind: purge, id: purgePrefix + r.id, doc: r.doc, at: r.at}
	case seen.revision > 0 && a.chance(25):
		return request{kind: remove, id: r.id, doc: r.doc, at: r.at, revision: seen.revision}
	case r.kind == save && a.chance(25):
		// These ride in the header, are streamed, and have a checkpoint.
		r.kind, r.file = upload, a.fresh(1000, 70_000, 300_000, 300_000, 1_100_000)
	}
	return r
}

// try sends a request until it has a definite answer, or gives up, which shows whether a refusal holds.
func (a *actor) try(ctx context.Context, r request) {
	for again := true; again && ctx.Err() == nil; again = a.chance(70) {
		timeout := callTimeout
		if a.chance(5) {
			timeout = time.Duration(a.Int64N(int64(100 * time.Millisecond)))
		}
		if a.call(a.door(), r, timeout).definite() {
			return
		}
		pause(ctx, 100*time.Millisecond)
	}
}

func (a *actor) write(ctx context.Context) {
	r := a.newWrite()
	var rivals sync.WaitGroup
	if rival, d := r, a.door(); a.chance(25) {
		// The same operation id at the same time: with the same request, or with another.
		if r.kind != purge && a.chance(50) {
			rival = a.newSave(r.doc, a.IntN(2))
			rival.id = r.id
		}
		rivals.Go(func() { a.call(d, rival, callTimeout) })
	}
	a.try(ctx, r)
	rivals.Wait()
	a.remember(r)
}

func (a *actor) remember(r request) { a.earlier = append(a.earlier[max(0, len(a.earlier)-200):], r) }

func (a *actor) bulk(ctx context.Context) {
	var requests, open []request
	for count := 1 + a.IntN(bulkItems); len(requests) < count; {
		r := a.newSave(a.pick(5))
		if requests = append(requests, r); a.chance(10) {
			next := a.newSave(r.doc, r.at)
			next.revision = r.revision + 1
			requests = append(requests, next, r)
		}
	}
	limited, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	began := a.tick()
	a.door().stream(limited, requests, func(i int, got answer) {
		if a.note(call{request: requests[i], answer: got, began: began, bulk: true}); !got.definite() && a.chance(10) {
			open = append(open, requests[i])
		}
	})
	for _, r := range open {
		a.try(ctx, r)
	}
	a.remember(requests[0])
}

func (a *actor) read(ctx context.Context) {
	r := request{kind: read}
	if r.doc, r.at = a.pick(70); a.chance(30) {
		r.revision = a.Int64N(a.head(r.doc, r.at).revision + 2)
	}
	a.try(ctx, r)
}

// act does one thing of any kind.
func (a *actor) act(ctx context.Context) {
	switch n := a.IntN(100); {
	case n < 35 || len(a.earlier) == 0:
		a.write(ctx)
	case n < 50:
		a.bulk(ctx)
	case n < 56:
		a.try(ctx, a.earlier[a.IntN(len(a.earlier))])
	case n < 62:
		r := a.earlier[len(a.earlier)-1]
		a.try(ctx, request{kind: lookUp, id: r.id, doc: r.doc})
	default:
		for range 1 + a.IntN(10) {
			a.read(ctx)
		}
	}
}

// run keeps clients busy until the context ends. Some only read, so that reads go on while all the others wait.
func (w *workload) run(ctx context.Context, seed uint64, writers, readers int) {
	var running sync.WaitGroup
	for name := range writers + readers {
		a := &actor{workload: w, Rand: rand.New(rand.NewPCG(seed, uint64(name))), name: name}
		running.Go(func() {
			for ; ctx.Err() == nil; pause(ctx, 20*time.Millisecond) {
				if name < readers {
					a.read(ctx)
				} else {
					a.act(ctx)
				}
			}
		})
	}
	running.Wait()
}

func pause(ctx context.Context, span time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(span):
	}
}

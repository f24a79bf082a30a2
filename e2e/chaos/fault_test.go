package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/docket/docket/e2e/harness"
)

// fault is one way to harm one part of the cluster.
type fault struct{ harm, target string }

var (
	processFaults = []fault{
		{"kill -9", "API"}, {"kill -9", "worker"}, {"kill -9", "Postgres"}, {"kill -9", "Temporal"}, {"kill -9", "S3"},
		{"restart", "API"}, {"restart", "Postgres"}, {"restart", "Temporal"},
	}
	networkFaults = func() (all []fault) {
		for _, harm := range []string{"delay", "cut", "drop replies"} {
			for _, target := range []string{"API", "Postgres", "Temporal", "S3"} {
				all = append(all, fault{harm, target})
			}
		}
		return all
	}()
)

// nemesis harms the processes and the network at the same time, each by one fault after another.
type nemesis struct {
	*cluster
	history *history
	// rest is how many writes must commit between two faults of a sort, so that each meets a store at work.
	rest int64
	log  func(format string, args ...any)

	count atomic.Int64
	mutex sync.Mutex
	tally tally
}

// run goes on until each kind of fault has happened, and there has been enough. It leaves the cluster whole.
func (n *nemesis) run(ctx context.Context, seed uint64, enough func() bool) error {
	group, ctx := errgroup.WithContext(ctx)
	var dealt atomic.Int32
	lane := func(stream uint64, deck []fault, inflict func(context.Context, *rand.Rand, fault) error) {
		random := rand.New(rand.NewPCG(^seed, stream))
		group.Go(func() error {
			for round := 0; ; round++ {
				for _, i := range random.Perm(len(deck)) {
					if dealt.Load() == 2 && enough() {
						return nil
					}
					goal := n.history.committed.Load() + n.rest
					if err := until(ctx, "writes commit again", func() bool { return n.history.committed.Load() >= goal }); err != nil {
						return err
					}
					if err := inflict(ctx, random, deck[i]); err != nil {
						return fmt.Errorf("%v: %w", deck[i], err)
					}
					n.note(deck[i])
				}
				if round == 0 {
					dealt.Add(1)
				}
			}
		})
	}
	lane(0, processFaults, n.endProcess)
	lane(1, networkFaults, n.breakLink)
	return group.Wait()
}

func (n *nemesis) note(f fault) {
	n.log("%s fault %d, %v, is over at tick %d, with %d answers and %d commits",
		time.Now().Format(time.TimeOnly), n.count.Add(1), f, n.history.tick(), n.history.answered.Load(), n.history.committed.Load())
	n.mutex.Lock()
	defer n.mutex.Unlock()
	n.tally.add(f.harm, f.target)
}

func (n *nemesis) endProcess(ctx context.Context, random *rand.Rand, f fault) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	signal, down := syscall.SIGKILL, time.Duration(random.Int64N(int64(500*time.Millisecond)))
	if f.harm == "restart" {
		signal = syscall.SIGINT
	}
	if f.target == "Postgres" {
		n.postgres.End(signal)
		pause(ctx, down)
		started, err := n.StartPostgres(ctx)
		if err == nil {
			n.postgres = started
		}
		return err
	}
	s := n.servers[f.target][random.IntN(len(n.servers[f.target]))]
	if err := s.end(signal); err != nil {
		return err
	}
	pause(ctx, down)
	return s.revive(ctx)
}

// breakLink harms a share of what passes on the link of one API copy, or on those of all hosts. It lasts until it has struck, and a while longer.
func (n *nemesis) breakLink(ctx context.Context, random *rand.Rand, f fault) error {
	links := n.links[f.target]
	if one := random.IntN(3); one < 2 {
		links = links[one : one+1]
	}
	share, span := 0.02+random.Float64()/4, time.Duration(random.Int64N(int64(1500*time.Millisecond)))
	lasting, heal := context.WithCancel(ctx)
	defer heal()
	var struck atomic.Bool
	filter := harness.Filter(func([]byte) bool {
		if lasting.Err() != nil || rand.Float64() > share {
			return true
		}
		if struck.Store(true); f.harm != "cut" {
			pause(lasting, rand.N(span+1))
		}
		return f.harm == "delay"
	})
	for _, link := range links {
		if link.Replies.Store(&filter); f.harm != "drop replies" {
			link.Requests.Store(&filter)
		}
		defer link.Replies.Store(nil)
		defer link.Requests.Store(nil)
	}
	err := until(ctx, "the link carries something", struck.Load)
	pause(ctx, span)
	return err
}

// patience is how long anything may take before the store counts as stuck.
const patience = 3 * time.Minute

func until(ctx context.Context, what string, holds func() bool) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for ; !holds(); pause(ctx, 50*time.Millisecond) {
		if ctx.Err() != nil {
			return fmt.Errorf("gave up waiting until %s: %w", what, ctx.Err())
		}
	}
	return nil
}

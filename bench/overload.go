package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/docket/docket/client"
	"github.com/docket/docket/internal/document"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

const (
	overloadFactor = 10
	largeBytes     = 8 << 20
	// overloadStall is the store's DOCKET_STALL_TIMEOUT, so that the row need not wait for the usual one.
	overloadStall = 10 * time.Second
)

// overload gives each kind of load a store of its own, so that none starts with another's memory.
func overload(ctx context.Context, scratch string) error {
	for i, part := range []func(*store, context.Context) error{(*store).floodSaves, (*store).floodReads, (*store).floodLarge, (*store).stallClients} {
		if err := withStore(ctx, fmt.Sprint(scratch, "/", i), func(s *store) error { return part(s, ctx) }, fmt.Sprint("DOCKET_STALL_TIMEOUT=", overloadStall)); err != nil {
			return err
		}
	}
	return nil
}

// smallSaves returns a call that makes a new document each time, and costs its caller little.
func (s *store) smallSaves() func(context.Context) error {
	var number atomic.Int64
	model := numbered(0)
	return func(ctx context.Context) error {
		return s.save(ctx, saveOf(&repov2.Document{
			DocId: fmt.Sprint(number.Add(1)), Ownership: model.GetOwnership(), SearchMetadata: model.GetSearchMetadata(), StructuredData: model.GetStructuredData(),
		}, 0, core))
	}
}

func (s *store) floodSaves(ctx context.Context) error {
	return s.flood(ctx, "Saves of 4 KiB", callers, 4096, s.smallSaves())
}

func (s *store) floodReads(ctx context.Context) error {
	const count = 100
	if err := forEach(ctx, count, callers, func(ctx context.Context, n int) error { return s.save(ctx, saveOf(numbered(n), 0, core)) }); err != nil {
		return err
	}
	return s.flood(ctx, "Reads of 4 KiB", callers, 4096, func(ctx context.Context) error {
		_, err := s.Documents.GetDocument(ctx, &repov2.GetDocumentRequest{Address: addressOf(rand.IntN(count))})
		return err
	})
}

var largeFile = sync.OnceValue(func() []byte {
	data := make([]byte, largeBytes)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // it never fails
	return data
})

func largeSave(id string) *repov2.SaveDocumentRequest {
	doc := &repov2.Document{DocId: id, BlobBag: &repov2.BlobBag{Blobs: []*repov2.Blob{{BlobId: "original", Data: largeFile()}}}}
	return saveOf(doc, 0, &repov2.PartSelector{Part: document.Blobs})
}

func (s *store) floodLarge(ctx context.Context) error {
	var number atomic.Int64
	return s.flood(ctx, "Saves of 8 MiB in one message", 8, 128, func(ctx context.Context) error { return s.save(ctx, largeSave(fmt.Sprint(number.Add(1)))) })
}

// flood measures a call's capacity with some callers, offers far more, and then measures it again.
func (s *store) flood(ctx context.Context, name string, callers, most int, call func(context.Context) error) error {
	capacity, err := throughput(ctx, callers, call)()
	if err != nil {
		return err
	}
	var t tally
	peak, err := s.peakMemory(ctx, func() error { return t.offer(ctx, overloadFactor*capacity, most, call) })
	if err != nil {
		return err
	}
	after, err := throughput(ctx, callers, call)()
	fmt.Printf("  %s\n    capacity %.0f/s; offered %.1f times that; goodput %.0f/s (%.2f of capacity), in %s\n", name, capacity,
		float64(len(t.served)+len(t.refused)+t.unavailable)/t.took.Seconds()/capacity, float64(len(t.served))/t.took.Seconds(), float64(len(t.served))/t.took.Seconds()/capacity, spread(t.served))
	fmt.Printf("    %d refused, in %s; %d UNAVAILABLE\n    memory %s\n    idle %.2f s after the last offer; then %.0f/s with no refusal\n", len(t.refused), spread(t.refused), t.unavailable, peak, (t.took - *span).Seconds(), after)
	return err
}

// tally has the times of calls, in milliseconds. Any failure but a refusal or an outage is an error.
type tally struct {
	mutex           sync.Mutex
	served, refused []float64
	unavailable     int
	err             error
	took            time.Duration
}

func refused(err error) bool {
	return client.Failure(err).GetReason() == repov2.Reason_BUDGET_EXHAUSTED
}

func (t *tally) time(ctx context.Context, call func(context.Context) error) {
	began := time.Now()
	err := call(ctx)
	took, wasRefused := time.Since(began).Seconds()*1000, refused(err)
	t.mutex.Lock()
	defer t.mutex.Unlock()
	switch {
	case err == nil:
		t.served = append(t.served, took)
	case wasRefused:
		t.refused = append(t.refused, took)
	case status.Code(err) == codes.Unavailable:
		t.unavailable++
	default:
		t.err = err
	}
}

// offer starts calls at a rate, whether or not earlier ones have been answered. To spare this
// process it holds back while it has too many open, so on a small machine the rate may fall short.
func (t *tally) offer(ctx context.Context, rate float64, most int, call func(context.Context) error) error {
	var calls sync.WaitGroup
	open, start := make(chan struct{}, most), time.Now()
	for n := 0.0; time.Since(start) < *span && ctx.Err() == nil; n++ {
		time.Sleep(time.Until(start.Add(time.Duration(n / rate * float64(time.Second)))))
		open <- struct{}{}
		calls.Go(func() {
			t.time(ctx, call)
			<-open
		})
	}
	calls.Wait()
	t.took = time.Since(start)
	return t.err
}

func spread(times []float64) string {
	if len(times) == 0 {
		return "no time"
	}
	return fmt.Sprintf("%.1f ms (p99 %.1f)", median(times), percentile(times, 99))
}

func (s *store) peakMemory(ctx context.Context, work func() error) (string, error) {
	before, err := s.metrics(ctx)
	if err != nil {
		return "", err
	}
	growth, err := s.dev.MemoryGrowth(work)
	resident := int64(before["process_resident_memory_bytes"])
	return fmt.Sprintf("%d MiB before, %d at the peak", resident>>20, (resident+growth)>>20), err
}

// stallClients has clients ask for far more than fits the budgets. Half stop in the middle of a request, and half never read a reply.
func (s *store) stallClients(ctx context.Context) error {
	const clients = 400
	large, small := largeSave("large"), s.smallSaves()
	get := func(ctx context.Context, c *client.Client) error {
		_, err := c.Documents.GetDocument(ctx, &repov2.GetDocumentRequest{Address: large.GetAddress(), IncludeBlobData: true})
		return err
	}
	if err := s.save(ctx, large); err != nil {
		return err
	}
	var (
		stalled          sync.WaitGroup
		others, smallest tally
		recovery         time.Duration
	)
	hanging, hangUp := context.WithCancel(ctx)
	defer stalled.Wait()
	defer hangUp()
	peak, err := s.peakMemory(ctx, func() error {
		for n := range clients {
			c, err := s.stallingClient(hanging)
			if err != nil {
				return err
			}
			stalled.Go(func() {
				defer c.Close()
				if n%2 == 0 {
					_ = get(hanging, c)
				} else {
					_, _ = c.Documents.SaveDocument(hanging, large)
				}
			})
			time.Sleep(overloadStall / 2 / clients)
		}
		// The stalled clients stay connected, so it is the store that must make room.
		for last := time.Now(); ctx.Err() == nil && others.err == nil && smallest.err == nil && recovery == 0; time.Sleep(100 * time.Millisecond) {
			smallest.time(ctx, small)
			if others.time(ctx, func(ctx context.Context) error {
				if err := get(ctx, s.Client); err != nil {
					return err
				}
				return s.save(ctx, largeSave("after"))
			}); len(others.served) > 0 {
				recovery = time.Since(last)
			} else if time.Since(last) > 6*overloadStall {
				return errors.New("the store has not recovered from stalled clients")
			}
		}
		return errors.Join(others.err, smallest.err)
	})
	fmt.Printf("  %d clients that stall on messages of 8 MiB, with DOCKET_STALL_TIMEOUT=%s\n    %d small saves served meanwhile, in %s, and %d not\n", clients, overloadStall,
		len(smallest.served), spread(smallest.served), len(smallest.refused)+smallest.unavailable)
	fmt.Printf("    %d large calls refused, in %s\n    memory %s\n    large calls are served again %.1f s after the last client stalled\n", len(others.refused), spread(others.refused), peak, recovery.Seconds())
	return err
}

// stallingClient returns one whose connection stands still after a MiB in either direction, until the context ends.
func (s *store) stallingClient(ctx context.Context) (*client.Client, error) {
	return client.New(client.Config{Address: s.dev.Env["DOCKET_ADDR"], Token: s.dev.Env["DOCKET_TOKEN"]}, grpc.WithContextDialer(func(_ context.Context, address string) (net.Conn, error) {
		conn, err := net.Dial("tcp", address)
		return &stalling{Conn: conn, until: ctx.Done()}, err
	}))
}

type stalling struct {
	net.Conn
	until         <-chan struct{}
	read, written int
}

func (s *stalling) pass(total *int, move func([]byte) (int, error), data []byte) (int, error) {
	if *total > 1<<20 {
		<-s.until
		return 0, io.ErrClosedPipe
	}
	n, err := move(data)
	*total += n
	return n, err
}

func (s *stalling) Read(p []byte) (int, error)  { return s.pass(&s.read, s.Conn.Read, p) }
func (s *stalling) Write(p []byte) (int, error) { return s.pass(&s.written, s.Conn.Write, p) }

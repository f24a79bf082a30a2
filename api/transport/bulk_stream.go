package transport

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/internal/auth"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/platform/frames"
)

// batchDelay is how long a batch waits for another item, while an earlier batch keeps the store busy.
const batchDelay = 2 * time.Millisecond

// Workers are the goroutines of one stream. The first to fail cancels it, and the rest then soon come to their ends.
type Workers struct {
	stream grpc.ServerStream
	group  errgroup.Group
}

// NewWorkers returns the goroutines of stream, of which none is running yet.
func NewWorkers(stream grpc.ServerStream) *Workers { return &Workers{stream: stream} }

// Start runs work in a goroutine.
func (w *Workers) Start(work func() error) { w.group.Go(func() error { return w.do(work) }) }

func (w *Workers) do(work func() error) error {
	err := errs.CatchPanic(work)
	if err != nil {
		getCancelFunc(w.stream.Context())()
	}
	return err
}

// BulkStream is one stream of items. It receives while it runs a batch, and the next batch is whatever has come meanwhile.
type BulkStream[Request proto.Message, Item any] struct {
	Workers     *Workers
	BatchSize   int
	WindowBytes int64
	// Prepare gets the refusal of a request that is malformed, and what gives the item's share of the window back.
	Prepare func(_ *auth.Caller, _ Request, refusal error, done func()) Item
	// IsBusy, if set, reports whether a batch is still under way after its run.
	IsBusy func() bool
	// Run gets every item, even after a failure.
	Run func([]Item) error
}

// Serve receives items until the stream ends, and returns once every goroutine has.
func (b BulkStream[Request, Item]) Serve(server *Server) error {
	queue := make(chan Item, b.BatchSize)
	b.Workers.Start(func() (err error) {
		for first := range queue {
			items := b.gather(first, queue)
			err = cmp.Or(err, b.Workers.do(func() error { return b.Run(items) }))
		}
		return err
	})
	capacity := &byteWindow{Weighted: semaphore.NewWeighted(b.WindowBytes), size: b.WindowBytes}
	defer context.AfterFunc(server.gate.closed, func() { capacity.endWhenIdle(b.Workers.stream.Context()) })()
	err := errs.CatchPanic(func() error { return b.receive(server, capacity, queue) })
	close(queue)
	if err = cmp.Or(b.Workers.group.Wait(), err); capacity.idle.Load() {
		return errStopping
	}
	return err
}

// gather returns the next batch. Callers who wait for their answers all come back at about one time, and a batch for each few of them would be mostly overhead.
func (b BulkStream[Request, Item]) gather(first Item, queue <-chan Item) []Item {
	items := []Item{first}
	for len(items) < b.BatchSize {
		if len(queue) == 0 && b.IsBusy != nil && b.IsBusy() {
			time.Sleep(batchDelay)
		}
		if len(queue) == 0 {
			break
		}
		items = append(items, <-queue)
	}
	return items
}

func (b BulkStream[Request, Item]) receive(server *Server, window *byteWindow, queue chan<- Item) error {
	var kind Request
	for stream, identify := b.Workers.stream, server.NewGRPCIdentifier(b.Workers.stream.Context()); ; {
		req := kind.ProtoReflect().New().Interface().(Request)
		received := &frames.Item{Message: req}
		if err := stream.RecvMsg(received); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		window.used.Store(true)
		caller, err := identify()
		if err != nil {
			return err
		}
		share := min(int64(received.Size), b.WindowBytes)
		if err := window.Acquire(stream.Context(), share); err != nil {
			return err
		}
		if err = received.Err; err == nil {
			err = errs.Validate(req)
		}
		queue <- b.Prepare(caller, req, err, func() { window.Release(share) })
	}
}

// idleStream is how long a host that is stopping waits for a stream's next item.
const idleStream = time.Second

// byteWindow is a bulk stream's window, and what shows whether the stream is in use.
type byteWindow struct {
	*semaphore.Weighted
	size       int64
	used, idle atomic.Bool
}

// endWhenIdle keeps a stream that is merely open from holding up a stop.
func (r *byteWindow) endWhenIdle(stream context.Context) {
	for stream.Err() == nil {
		r.used.Store(false)
		empty := r.TryAcquire(r.size)
		if empty {
			r.Release(r.size)
		}
		select {
		case <-stream.Done():
		case <-time.After(idleStream):
			if empty && !r.used.Load() {
				r.idle.Store(true)
				getCancelFunc(stream)()
			}
		}
	}
}

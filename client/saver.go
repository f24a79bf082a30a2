package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// idleStream is how long a saver keeps a stream that has nothing to send.
const idleStream = time.Second

// Saver sends saves over one bulk stream, where those that are waiting share a workflow. Any number of
// goroutines may share it. Saves run in the order in which they were started, and retry as those of Client.Save do.
type Saver struct {
	client  *Client
	ctx     context.Context
	queue   chan *Pending
	ended   chan struct{}
	entries entryLine
}

// Pending is a save that has been started.
type Pending struct {
	item  *repov2.SaveDocumentsRequest
	tries int
	// doubted is whether a try went unanswered, and so may have committed.
	doubted bool
	done    chan struct{}
	saved   *repov2.SaveDocumentResponse
	err     error
}

// NewSaver returns a saver that works until it is closed. Once the context ends, its saves fail.
func (c *Client) NewSaver(ctx context.Context) *Saver {
	s := &Saver{client: c, ctx: ctx, queue: make(chan *Pending, 64), ended: make(chan struct{})}
	go func() {
		defer close(s.ended)
		for first := range s.queue {
			s.deliver([]*Pending{first}, s.queue)
		}
	}()
	return s
}

// Close waits for the saves that have been started. None may be started after.
func (s *Saver) Close() {
	close(s.queue)
	<-s.ended
}

// Save is Start and then Wait.
func (s *Saver) Save(ctx context.Context, req *repov2.SaveDocumentRequest) (*repov2.SaveDocumentResponse, error) {
	return s.Start(ctx, req).Wait(ctx)
}

// Start puts a save in line, and blocks only while the store is behind. It sets the request's
// operation id if it has none. The request must not change until the save has its result.
func (s *Saver) Start(ctx context.Context, req *repov2.SaveDocumentRequest) *Pending {
	return s.start(ctx, &repov2.SaveDocumentsRequest{Save: req})
}

func (s *Saver) start(ctx context.Context, item *repov2.SaveDocumentsRequest) *Pending {
	nameOperation(&item.Save.OperationId)
	p := &Pending{item: item, done: make(chan struct{})}
	select {
	case s.queue <- p:
	case <-ctx.Done():
		p.settle(nil, status.FromContextError(ctx.Err()).Err())
	}
	return p
}

// Wait returns the save's result. If the context ends first, the save may still commit.
func (p *Pending) Wait(ctx context.Context) (*repov2.SaveDocumentResponse, error) {
	select {
	case <-p.done:
		return p.saved, p.err
	case <-ctx.Done():
		return nil, operationError(p.item.GetSave().GetOperationId(), status.FromContextError(ctx.Err()).Err())
	}
}

func (p *Pending) settle(saved *repov2.SaveDocumentResponse, err error) {
	if p.doubted && retryable(err) && Failure(err) != nil {
		err = errorOf(&repov2.ItemError{
			Code: int32(codes.Unavailable), Reason: repov2.Reason_OUTCOME_UNKNOWN,
			Message: fmt.Sprintf("an earlier try may have committed, and the last one failed: %s", Failure(err).GetMessage()),
		})
	}
	p.saved, p.err = saved, operationError(p.item.GetSave().GetOperationId(), err)
	close(p.done)
}

// deliver settles some saves, and those that it takes from more. After an outage it sends all that are open again, in their order.
func (s *Saver) deliver(open []*Pending, more <-chan *Pending) {
	delays := newBackOff(maxPause)
	for {
		var err error
		if open, err = s.exchange(open, more); len(open) > 1 && !retryable(err) {
			// The stream itself was refused, perhaps for one message that is too large.
			for _, p := range open {
				s.deliver([]*Pending{p}, nil)
			}
			return
		}
		for len(open) > 0 && (!s.worthRetrying(open[0], err) || s.ctx.Err() != nil) {
			open[0].settle(nil, err)
			open = open[1:]
		}
		if len(open) == 0 {
			return
		}
		if open[0].tries <= 1 {
			delays.Reset() // this is a new outage
		}
		waitForRetry(s.ctx, delays)
	}
}

func (s *Saver) worthRetrying(p *Pending, err error) bool {
	return retryable(err) && p.tries < s.client.tries
}

// exchange runs one stream. It returns the saves that this left open, and why.
func (s *Saver) exchange(open []*Pending, more <-chan *Pending) ([]*Pending, error) {
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	for _, p := range open {
		p.tries++
	}
	stream, err := s.client.Documents.SaveDocuments(ctx)
	if err != nil {
		return open, err
	}
	sent := &line{open: open}
	var sending sync.WaitGroup
	sending.Go(func() { sent.send(stream, open, more) })
	for err == nil {
		var reply *repov2.SaveDocumentsResponse
		if reply, err = stream.Recv(); err != nil {
			break
		}
		p := sent.first()
		p.doubted = p.doubted || reply.GetError().GetReason() == repov2.Reason_OUTCOME_UNKNOWN
		if err = errorOf(reply.GetError()); !s.worthRetrying(p, err) {
			p.settle(reply.GetSaved(), err)
			sent.drop()
			err = nil
		}
	}
	cancel()
	sending.Wait()
	for i, p := range sent.open {
		p.doubted = p.doubted || i > 0 || Failure(err) == nil
	}
	if errors.Is(err, io.EOF) {
		err = status.Error(codes.Unavailable, "the store ended the stream early")
	}
	return sent.open, err
}

// line is the saves that a stream has taken on, and not yet answered.
type line struct {
	mutex sync.Mutex
	open  []*Pending
}

// send leaves any error to Recv, which has its cause.
func (l *line) send(stream repov2.DocumentService_SaveDocumentsClient, backlog []*Pending, more <-chan *Pending) {
	for _, p := range backlog {
		if stream.Send(p.item) != nil {
			return
		}
	}
	for idle := time.NewTimer(idleStream); more != nil; idle.Reset(idleStream) {
		var p *Pending
		select {
		case p = <-more:
		case <-idle.C:
		case <-stream.Context().Done():
		}
		if p == nil {
			break
		}
		p.tries++
		l.mutex.Lock()
		l.open = append(l.open, p)
		l.mutex.Unlock()
		if stream.Send(p.item) != nil {
			return
		}
	}
	_ = stream.CloseSend()
}

func (l *line) first() *Pending {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.open[0]
}

func (l *line) drop() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.open = l.open[1:]
}

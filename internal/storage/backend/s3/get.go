package s3

import (
	"context"
	"errors"
	"io"
)

// Get streams the range. Of a long one it fetches the parts ahead in parallel, with such memory as the budget can spare.
func (s *Stack) Get(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	ctx, cancel := context.WithCancel(ctx)
	return &download{Stack: s, ctx: ctx, cancel: cancel, key: key, next: offset, end: offset + length}, nil
}

// download reads a range as a row of spans.
type download struct {
	*Stack
	ctx    context.Context
	cancel context.CancelFunc
	key    string
	// next is where the spans that are under way end.
	next, end int64
	// The first span is read now. It is fetched, or else streamed, which takes no memory.
	spans []*span
}

func (d *download) Read(p []byte) (int, error) {
	for {
		if len(d.spans) == 0 && !d.begin() {
			return 0, io.EOF
		}
		n, err := d.spans[0].Read(p)
		if errors.Is(err, io.EOF) {
			d.advance()
			err = nil
		}
		if n > 0 || err != nil {
			return n, err
		}
	}
}

// begin streams the next span, if there is one, and fetches those after it.
func (d *download) begin() bool {
	if d.next == d.end {
		return false
	}
	for d.add(); len(d.spans) < ConcurrentParts && d.next < d.end; {
		spare, ok := newOptionalBuffer(d.config.Reads, min(PartSize, d.end-d.next))
		if !ok {
			break
		}
		d.add().fetch(spare)
	}
	return true
}

// advance ends the first span, and hands its buffer on to a new one.
func (d *download) advance() {
	done := d.spans[0]
	if d.spans = d.spans[1:]; done.held.bytes != nil && d.next < d.end {
		d.add().fetch(done.held)
		return
	}
	done.close()
}

func (d *download) add() *span {
	s := &span{Stack: d.Stack, ctx: d.ctx, key: d.key, offset: d.next, end: min(d.next+PartSize, d.end)}
	d.next, d.spans = s.end, append(d.spans, s)
	return s
}

func (d *download) Close() error {
	d.cancel()
	for _, s := range d.spans {
		s.close()
	}
	d.spans, d.next = nil, d.end
	return nil
}

// span is one request's share of a download.
type span struct {
	stream
	// These are set if it arrives in memory before its turn.
	held    buffer
	arrived chan struct{}
	unread  []byte
	err     error
}

func (s *span) fetch(into buffer) {
	s.held, s.arrived = into, make(chan struct{})
	go func() {
		defer close(s.arrived)
		defer s.disconnect()
		n, err := io.ReadFull(&s.stream, into.bytes)
		if s.unread, s.err = into.bytes[:n], err; err == nil || errors.Is(err, io.ErrUnexpectedEOF) {
			s.err = io.EOF
		}
	}()
}

func (s *span) Read(p []byte) (int, error) {
	if s.arrived == nil {
		return s.stream.Read(p)
	}
	if <-s.arrived; len(s.unread) == 0 {
		return 0, s.err
	}
	n := copy(p, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

func (s *span) close() {
	if s.arrived != nil {
		<-s.arrived
	}
	s.disconnect()
	s.held.free()
}

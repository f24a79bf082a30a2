package client

import (
	"cmp"
	"context"
	"errors"
	"io"
	"iter"

	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// ReadMany reads documents of any size over one bulk stream, and yields a document or an error for each request, in their order.
// What the stream fails to deliver for now, it reads as Read does.
func (c *Client) ReadMany(ctx context.Context, requests []*repov2.ReadDocumentRequest) iter.Seq2[*repov2.GetDocumentResponse, error] {
	return func(yield func(*repov2.GetDocumentResponse, error) bool) {
		var (
			bulk   *readStream
			outage error
		)
		defer func() { bulk.close() }()
		for i, req := range requests {
			if outage != nil {
				if !yield(nil, outage) {
					return
				}
				continue
			}
			if bulk == nil {
				bulk = c.openReads(ctx, requests[i:])
			}
			got, err := bulk.next()
			if bulk.err != nil || retryable(err) {
				got, err = c.Read(ctx, req)
			}
			if bulk.err != nil {
				bulk.close()
				if bulk = nil; retryable(err) && Failure(err) == nil {
					outage = err
				}
			}
			if !yield(got, err) {
				return
			}
		}
	}
}

// readStream is one bulk stream, and why it ended.
type readStream struct {
	stream repov2.DocumentService_ReadDocumentsClient
	cancel func()
	sent   chan struct{}
	err    error
}

func (c *Client) openReads(ctx context.Context, requests []*repov2.ReadDocumentRequest) *readStream {
	r := &readStream{sent: make(chan struct{})}
	ctx, r.cancel = context.WithCancel(ctx)
	if r.stream, r.err = c.Documents.ReadDocuments(ctx); r.err != nil {
		close(r.sent)
		return r
	}
	go func() {
		defer close(r.sent)
		for _, req := range requests {
			if r.stream.Send(&repov2.ReadDocumentsRequest{Read: req}) != nil {
				return // Recv has the cause
			}
		}
		_ = r.stream.CloseSend()
	}()
	return r
}

func (r *readStream) close() {
	if r != nil {
		r.cancel()
		<-r.sent
	}
}

func (r *readStream) next() (*repov2.GetDocumentResponse, error) {
	var (
		a      assembly
		failed error
	)
	for r.err == nil {
		var reply *repov2.ReadDocumentsResponse
		switch reply, r.err = r.stream.Recv(); {
		case errors.Is(r.err, io.EOF):
			r.err = errDamagedInTransit
		case r.err != nil:
		case reply.GetFrame() == nil:
			return reply.GetDocument(), errorOf(reply.GetError())
		default:
			if failed = cmp.Or(failed, a.take(reply.GetFrame())); reply.GetFrame().GetCompletion() != nil {
				return a.result(failed)
			}
		}
	}
	return nil, r.err
}

package client

import (
	"context"
	"errors"
	"io"
	"iter"

	"google.golang.org/protobuf/proto"

	docketv1 "github.com/docket/docket/proto/docket/v1"
)

// Watch yields an account's events, each once and in order, and ends at the first error. After an outage it resumes where it was.
// A stream that follows the feed waits out any outage, once the store has answered it.
func (c *Client) Watch(ctx context.Context, req *docketv1.WatchRequest) iter.Seq2[*docketv1.Event, error] {
	return func(yield func(*docketv1.Event, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		req, answered := proto.CloneOf(req), false
		watch := func() error {
			stream, err := c.Feed.Watch(ctx, req)
			for err == nil {
				var reply *docketv1.WatchResponse
				if reply, err = stream.Recv(); err == nil {
					req.Cursor, req.FromNow, answered = reply.GetCursor(), false, true
				}
				for _, event := range reply.GetEvents() {
					if !yield(event, nil) {
						return io.EOF
					}
				}
			}
			return err
		}
		err := c.Retry(ctx, watch)
		delays := newBackOff(8 * firstPause)
		for answered && !req.GetNoFollow() && retryable(err) && ctx.Err() == nil {
			waitForRetry(ctx, delays)
			err = watch()
		}
		if !errors.Is(err, io.EOF) {
			yield(nil, err)
		}
	}
}

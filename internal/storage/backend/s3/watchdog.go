package s3

import (
	"context"
	"io"
	"net/http"
	"time"

	"github.com/docket/docket/internal/platform/errs"
)

var errStalled error = errs.Literal("the server made no progress within DOCKET_S3_TIMEOUT")

// watchdog ends a request once the server has neither taken nor sent a byte for a while. A slow transfer goes on.
type watchdog struct {
	transport http.RoundTripper
	limit     time.Duration
}

func (w watchdog) Do(req *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(req.Context())
	timer := time.AfterFunc(w.limit, func() { cancel(errStalled) })
	defer timer.Stop()
	if req = req.WithContext(ctx); req.Body != nil && req.Body != http.NoBody {
		req.Body = requestBody{req.Body, timer, w.limit}
	}
	reply, err := w.transport.RoundTrip(req)
	if err != nil {
		cancel(nil)
		return nil, err
	}
	reply.Body = responseBody{reply.Body, timer, w.limit, cancel}
	return reply, nil
}

// requestBody starts the clock again whenever the connection is ready for more.
type requestBody struct {
	io.ReadCloser
	timer *time.Timer
	limit time.Duration
}

func (s requestBody) Read(p []byte) (int, error) {
	s.timer.Reset(s.limit)
	return s.ReadCloser.Read(p)
}

// responseBody runs the clock only while it waits, since our own reader may be the slow one.
type responseBody struct {
	io.ReadCloser
	timer  *time.Timer
	limit  time.Duration
	cancel context.CancelCauseFunc
}

func (r responseBody) Read(p []byte) (int, error) {
	r.timer.Reset(r.limit)
	defer r.timer.Stop()
	return r.ReadCloser.Read(p)
}

func (r responseBody) Close() error {
	defer r.cancel(nil)
	return r.ReadCloser.Close()
}

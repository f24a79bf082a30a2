package transport

import (
	"errors"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/docket/docket/internal/document/write"
	"github.com/docket/docket/internal/platform/errs"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// requestBody is a request's body as an upload's. The first Read sends any "100 Continue".
type requestBody struct {
	*Exchange
	control      *http.ResponseController
	stallTimeout time.Duration
}

// NewBody returns the body of a request, which fails if its client stalls.
func (s *Server) NewBody(x *Exchange) write.Body {
	return requestBody{x, http.NewResponseController(x.Writer), s.config.StallTimeout}
}

func (b requestBody) Accept() error {
	b.BodyRequested = true
	return nil
}

func (b requestBody) Read(p []byte) (int, error) {
	_ = b.control.SetReadDeadline(time.Now().Add(b.stallTimeout))
	n, err := b.Request.Body.Read(p)
	switch {
	case errors.Is(err, io.EOF):
		_ = b.control.SetReadDeadline(time.Time{})
	case err != nil:
		err = errs.NewMalformed("Content-Length: the body broke off before that many bytes, and nothing was saved")
	}
	return n, err
}

func (requestBody) Trailer() *repov2.UploadTrailer { return nil }

// RequireContentLength refuses a request without a Content-Length.
func (x *Exchange) RequireContentLength() error {
	if x.Request.Header.Get("Content-Length") == "" {
		x.status = http.StatusLengthRequired
		return errs.NewMalformed("Content-Length: an upload must state it")
	}
	return nil
}

// stallWriter fails once its client has taken nothing for a while.
type stallWriter struct {
	http.ResponseWriter
	control      *http.ResponseController
	stallTimeout time.Duration
}

// NewStallWriter returns a writer that fails if the client stalls.
func (s *Server) NewStallWriter(w http.ResponseWriter) http.ResponseWriter {
	return &stallWriter{w, http.NewResponseController(w), s.config.StallTimeout}
}

func (p *stallWriter) Write(data []byte) (written int, err error) {
	for part := range slices.Chunk(data, maxFrameBytes) {
		_ = p.control.SetWriteDeadline(time.Now().Add(p.stallTimeout))
		n, err := p.ResponseWriter.Write(part)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}

func (p *stallWriter) Flush() { _ = p.control.Flush() } // the next write fails too

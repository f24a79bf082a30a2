package transport

import (
	"io"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/internal/platform/errs"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

const (
	protoType = "application/proto"
	// JSONType is the media type of a JSON response.
	JSONType = "application/json"
	// drainTimeout is how long a refused body is read and dropped.
	drainTimeout = 10 * time.Second
)

// NewHTTPServer returns a server with some routes, and those of health.
func NewHTTPServer(routes map[string]http.Handler, health *Health, log *slog.Logger) *http.Server {
	mux := http.NewServeMux()
	for pattern, handler := range routes {
		mux.Handle(pattern, handler)
	}
	health.routes(mux)
	return &http.Server{
		Handler:           mux,
		MaxHeaderBytes:    maxHeaderBytes,
		ReadHeaderTimeout: handshakeTimeout,
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
}

// Exchange is one request with its response.
type Exchange struct {
	Writer  http.ResponseWriter
	Request *http.Request
	// status, if set, overrides the one that an error's reason gives.
	status int
	// BodyRequested is set once the client has been asked for its body, and responding once the headers have gone.
	BodyRequested, HeadersSent bool
}

// SetSecurityHeaders keeps a browser from running whatever a response holds.
func SetSecurityHeaders(w http.ResponseWriter) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Content-Security-Policy", "default-src 'none'; sandbox")
}

// HandleAuthenticated authenticates a request, and counts it against the limit of its class, before its body is touched.
func (s *Server) HandleAuthenticated(class CallClass, handle func(*Exchange) error) http.Handler {
	return s.Handle(class, func(x *Exchange) error { return s.ServeAs(x, class, s.NewHTTPIdentifier(x.Request), handle) })
}

// ServeAs runs handle as the caller that identify returns, within the concurrency limit of l.
func (s *Server) ServeAs(x *Exchange, class CallClass, identify IdentifyFunc, handle func(*Exchange) error) error {
	ctx, release, err := s.admit(x.Request.Context(), class, identify)
	if err != nil {
		return err
	}
	defer release()
	x.Request = x.Request.WithContext(ctx)
	return handle(x)
}

// HandlePublic lets anyone call a handler.
func (s *Server) HandlePublic(handle func(*Exchange) error) http.Handler { return s.Handle("", handle) }

// Handle records a request, and answers its error.
func (s *Server) Handle(class CallClass, handle func(*Exchange) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		SetSecurityHeaders(w)
		ctx, c := s.monitor.begin(r.Context(), &method{name: r.Pattern, class: class, isWrite: class == Uploads}, "http", func() string { return r.Header.Get(traceHeader) })
		x := &Exchange{Writer: w, Request: r.WithContext(ctx)}
		err := errs.CatchPanic(func() error { return handle(x) })
		if err == nil {
			c.end(nil)
			return
		}
		item := c.end(errs.From(err))
		if x.HeadersSent {
			// The status has gone out. Only a broken connection tells the client that this is no success.
			panic(http.ErrAbortHandler)
		}
		x.fail(item)
	})
}

// AcceptsProto reports whether the request's Accept header names binary protobuf.
func (x *Exchange) AcceptsProto() bool {
	return strings.Contains(x.Request.Header.Get("Accept"), protoType)
}

func (x *Exchange) fail(item *repov2.ItemError) {
	if x.status == 0 {
		x.status = statuses[item.GetReason()].http
	}
	x.Writer.Header().Set("Grpc-Status", strconv.Itoa(int(item.GetCode())))
	setRetryHeaders(x.Writer.Header(), x.status)
	if x.AcceptsProto() {
		x.SendProto(x.status, item)
		return
	}
	body, _ := protojson.MarshalOptions{UseProtoNames: true}.Marshal(item) // its text is valid UTF-8
	x.Send(x.status, JSONType, append(body, '\n'))
}

// setRetryHeaders says what a client can do about a status.
func setRetryHeaders(header http.Header, status int) {
	switch status {
	case http.StatusUnauthorized:
		header.Set("WWW-Authenticate", "Bearer")
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		header.Set("Retry-After", "1")
	}
}

// SendProto writes a whole response with message as binary protobuf.
func (x *Exchange) SendProto(status int, message proto.Message) {
	body, _ := proto.Marshal(message) // its text is valid UTF-8
	x.Send(status, protoType, body)
}

// Send writes a whole response. A client that is still sending would see a reset
// and not the answer if the connection closed now, so its body is drained after.
func (x *Exchange) Send(status int, contentType string, body []byte) {
	control := http.NewResponseController(x.Writer)
	sending := x.Request.ContentLength != 0 && (x.BodyRequested || !strings.EqualFold(x.Request.Header.Get("Expect"), "100-continue"))
	if sending {
		_ = control.EnableFullDuplex()
	}
	x.Writer.Header().Set("Content-Type", contentType)
	x.Writer.Header().Set("Content-Length", strconv.Itoa(len(body)))
	x.Writer.WriteHeader(status)
	if _, err := x.Writer.Write(body); err == nil && sending && control.Flush() == nil {
		_ = control.SetReadDeadline(time.Now().Add(drainTimeout))
		_, _ = io.Copy(io.Discard, x.Request.Body)
	}
}

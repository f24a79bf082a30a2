package harness

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
)

// Exchange is one request on its way through a relay.
type Exchange struct {
	http.ResponseWriter
	Request *http.Request
	// Content is the request's body, which a fault may change.
	Content []byte
	server  http.Handler
}

// Is reports whether the request has a method, and some query parameters, each given as "name" or "name=value".
func (x *Exchange) Is(method string, parameters ...string) bool {
	query := x.Request.URL.Query()
	return x.Request.Method == method && !slices.ContainsFunc(parameters, func(parameter string) bool {
		name, value, exact := strings.Cut(parameter, "=")
		return !query.Has(name) || (exact && query.Get(name) != value)
	})
}

// Record sends the request on, and keeps the server's reply. The reply's headers are set, and not yet sent.
func (x *Exchange) Record() *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	x.Pass(reply)
	maps.Copy(x.Header(), reply.Header())
	return reply
}

// Pass sends the request on, and writes the server's reply.
func (x *Exchange) Pass(to http.ResponseWriter) {
	x.Request.Body = io.NopCloser(bytes.NewReader(x.Content))
	x.server.ServeHTTP(to, x.Request)
}

// Relay is a handler that stands in front of an HTTP server, and can meddle with its requests.
type Relay struct {
	server *httputil.ReverseProxy
	mutex  sync.Mutex
	fault  func(*Exchange) bool
	seen   []*http.Request
}

// NewRelay returns a relay to a server. It keeps the Host header, which signatures cover.
func NewRelay(server *url.URL) *Relay {
	return &Relay{server: &httputil.ReverseProxy{
		Rewrite:      func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = server.Scheme, server.Host },
		Transport:    &http.Transport{DisableKeepAlives: true, DisableCompression: true},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	}}
}

// Meddle has a fault see each request from now on, or none if it is nil. A request that it does not answer itself is passed on.
func (r *Relay) Meddle(fault func(*Exchange) (answered bool)) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.fault = fault
}

// Seen returns the requests so far, without their bodies.
func (r *Relay) Seen() []*http.Request {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.seen[:len(r.seen):len(r.seen)]
}

func (r *Relay) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	content, err := io.ReadAll(req.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	r.mutex.Lock()
	fault := r.fault
	r.seen = append(r.seen, req.Clone(req.Context()))
	r.mutex.Unlock()
	if x := (&Exchange{ResponseWriter: w, Request: req, Content: content, server: r.server}); fault == nil || !fault(x) {
		x.Pass(w)
	}
}

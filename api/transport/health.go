package transport

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"golang.org/x/sync/singleflight"
)

const (
	catalogTimeout = 5 * time.Second
	// degradedTimeout is short, so that an outage which a host can ride out never makes a prober give up on it.
	degradedTimeout = 700 * time.Millisecond
)

// Health answers probes. They carry no credential, so it names no address and no bucket.
type Health struct {
	pingCatalog  func(context.Context) error
	listDegraded func(context.Context) []string
	stopping     context.Context
	checks       singleflight.Group
}

// NewHealth returns the health of a host that is down if pingCatalog fails, or once stopping has ended.
// listDegraded returns a line for each other dependency that does not work.
func NewHealth(stopping context.Context, pingCatalog func(context.Context) error, listDegraded func(context.Context) []string) *Health {
	return &Health{pingCatalog: pingCatalog, listDegraded: listDegraded, stopping: stopping}
}

func (h *Health) routes(mux *http.ServeMux) {
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		// Probes that arrive together share one check.
		report, err, _ := h.checks.Do("", func() (any, error) { return h.check() })
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		w.Header().Set("Cache-Control", "no-store")
		if err != nil {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		_, _ = fmt.Fprintln(w, report)
	})
}

func (h *Health) check() (string, error) {
	if err := h.stopping.Err(); err != nil {
		return "stopping", err
	}
	ctx, cancel := context.WithTimeout(context.Background(), catalogTimeout)
	defer cancel()
	if err := h.pingCatalog(ctx); err != nil {
		return "unavailable\npostgres: it does not answer, so nothing works", err
	}
	ctx, cancel = context.WithTimeout(ctx, degradedTimeout)
	defer cancel()
	if lines := h.listDegraded(ctx); len(lines) > 0 {
		return "degraded\n" + strings.Join(lines, "\n"), nil
	}
	return "ok", nil
}

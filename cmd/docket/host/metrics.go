package host

import (
	"context"
	"net/http"
	"runtime/pprof"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/otel/trace"

	"github.com/docket/docket/api/transport"
	"github.com/docket/docket/internal/storage/backend/s3"
)

// scrapeTimeout is short, so that a scrape still has the host's own metrics when the catalog is stuck.
const scrapeTimeout = 3 * time.Second

// registerMetrics sets up the host's metrics, and the monitor of its calls. tracer is nil unless traces are sent.
func (h *Host) registerMetrics(tracer trace.Tracer) {
	h.metrics = prometheus.NewRegistry()
	h.monitor = transport.NewMonitor(h.log, tracer, h.metrics)
	h.stops = append(h.stops, h.monitor.Close)
	h.metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), s3.Requests,
		scraper(h.limitMetrics), scraper(h.poolMetrics), scraper(h.backlogMetrics), scraper(h.indexMetrics))
}

func (h *Host) metricsServer() *http.Server {
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(h.metrics, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError}))
	// A heap profile has stacks and sizes, and nothing of what the memory holds.
	routes.HandleFunc("GET /debug/pprof/heap", func(w http.ResponseWriter, _ *http.Request) { _ = pprof.WriteHeapProfile(w) })
	return &http.Server{Handler: routes, ReadHeaderTimeout: scrapeTimeout, IdleTimeout: 2 * time.Minute}
}

func (h *Host) limitMetrics(_ context.Context, s samples) {
	budgets := h.gate.GetLimiters()
	budgets["read_bytes"], budgets["save_bytes"] = h.App.ReadBytes, h.App.SaveBytes
	for name, b := range budgets {
		used, refusals := b.Usage()
		limit := prometheus.Labels{"limit": name}
		s.gauge("docket_limit_used", "The calls in progress, or the bytes held.", float64(used), limit)
		s.gauge("docket_limit_size", "The most that docket_limit_used is meant to be.", float64(b.Size()), limit)
		s.counter("docket_limit_refusals_total", "How often there was no room.", float64(refusals), limit)
	}
}

func (h *Host) poolMetrics(_ context.Context, s samples) {
	pool := h.App.DB.GetPoolStats()
	s.gauge("docket_pool_used_connections", "The connections to Postgres that are in use.", float64(pool.AcquiredConns()), nil)
	s.gauge("docket_pool_max_connections", "The most connections to Postgres.", float64(pool.MaxConns()), nil)
	s.counter("docket_pool_wait_seconds_total", "The time spent waiting for a connection.", pool.EmptyAcquireWaitTime().Seconds(), nil)
}

func (h *Host) backlogMetrics(ctx context.Context, s samples) {
	b, err := h.App.Catalog.GetBacklog(ctx)
	if err != nil {
		return
	}
	s.gauge("docket_staged_saves", "The saves that are staged, and neither committed nor withdrawn.", float64(b.Staged), nil)
	s.gauge("docket_staged_oldest_seconds", "The age of the oldest staged save.", b.OldestStaged, nil)
	s.gauge("docket_doomed_objects", "The copies of objects that the reaper has yet to delete.", float64(b.PendingDeletionCount), nil)
	s.gauge("docket_doomed_bytes", "The size of those copies, where it is known.", float64(b.PendingDeletionBytes), nil)
	s.gauge("docket_running_jobs", "The jobs that have not ended.", float64(b.RunningJobs), nil)
}

// indexMetrics asks the catalog, so that the lag shows even when no indexer runs.
func (h *Host) indexMetrics(ctx context.Context, s samples) {
	status, err := h.App.Indexer.GetStatus(ctx, "")
	if err != nil {
		return
	}
	s.gauge("docket_search_lag_seconds", "The age of the oldest event that the search index has yet to take in.", status.GetLag().AsDuration().Seconds(), nil)
	s.gauge("docket_search_pending_events", "The events that the search index has yet to take in.", float64(status.GetPendingEvents()), nil)
}

// scraper reads some metrics at each scrape, and leaves out those that it cannot read.
type scraper func(context.Context, samples)

func (scraper) Describe(chan<- *prometheus.Desc) {}

func (read scraper) Collect(to chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	read(ctx, to)
}

type samples chan<- prometheus.Metric

func (s samples) gauge(name, help string, value float64, labels prometheus.Labels) {
	s <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, labels), prometheus.GaugeValue, value)
}

func (s samples) counter(name, help string, value float64, labels prometheus.Labels) {
	s <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, labels), prometheus.CounterValue, value)
}

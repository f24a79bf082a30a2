// Package host wires the catalog, the stacks, Temporal, the worker and the front end into one running store.
package host

import (
	"context"
	"log/slog"
	"net"
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"go.temporal.io/sdk/client"

	"github.com/docket/docket/api"
	"github.com/docket/docket/api/transport"
	"github.com/docket/docket/internal/app"
	"github.com/docket/docket/internal/auth/signin"
	"github.com/docket/docket/internal/platform/config"
	"github.com/docket/docket/internal/platform/telemetry"
)

// Config is what a host runs on.
type Config struct {
	config.Settings
	config.External
	config.Callers
	Token string
	// PurgeToken, if set, is that of a purge administrator in every account.
	PurgeToken string
	// Links, if set, sign browsers in as the operator.
	Links *signin.Links

	// Without GRPC the host has no front end, and any HTTP listener has the health routes alone.
	GRPC, HTTP net.Listener
	// Metrics may be nil.
	Metrics  net.Listener
	NoWorker bool
	Log      *slog.Logger
	// Bounded serves the archive alone, and nothing of it that streams or bridges.
	Bounded bool
	// Program is the one that runs as a bridge's process. If empty, it is this one.
	Program string
}

func (c Config) getAppConfig() app.Config {
	return app.Config{Settings: c.Settings, External: c.External, ConverterProgram: c.Program, Log: c.Log}
}

func (c Config) getRunnerConfig() api.RunnerConfig {
	return api.RunnerConfig{
		Namespace: c.TemporalNamespace, UIURL: c.TemporalUI, ConsoleURL: c.ConsoleURL,
		HashDocumentIDs: c.TemporalDocumentIDs == "hashed", Log: c.Log,
	}
}

// Host is a store that this process runs.
type Host struct {
	// App has the host's services.
	App *app.App
	// Failed has the cause once a part of the host has stopped for good.
	Failed chan error

	log      *slog.Logger
	stops    []func()
	temporal client.Client
	runner   *api.Runner
	gate     *transport.Gate
	monitor  *transport.Monitor
	metrics  *prometheus.Registry
	// frontEnd is nil on a host that only runs a worker.
	frontEnd *frontEnd
}

// Start opens a host, runs its worker, and serves on its listeners. A setting that is wrong
// stops it. Temporal or S3 being down does not, since much works without either.
func Start(ctx context.Context, c Config) (*Host, error) {
	h := &Host{Failed: make(chan error, 1), log: c.Log, gate: transport.NewGate(c.Settings)}
	if err := h.start(ctx, c); err != nil {
		h.Stop()
		return nil, err
	}
	return h, nil
}

func (h *Host) start(ctx context.Context, c Config) error {
	tracer, flush, err := telemetry.Open(ctx, c.Log)
	if err != nil {
		return err
	}
	h.stops = append(h.stops, flush)
	if h.temporal, err = newTemporalClient(ctx, c, tracer); err != nil {
		return err
	}
	h.stops = append(h.stops, h.temporal.Close)
	h.runner = api.NewRunner(h.temporal, c.getRunnerConfig())
	if h.App, err = app.Open(ctx, c.getAppConfig(), h.runner, h.runner); err != nil {
		return err
	}
	h.stops = append(h.stops, h.App.Close)
	h.registerMetrics(tracer)
	if c.GRPC != nil {
		if h.frontEnd, err = h.newFrontEnd(c); err != nil {
			return err
		}
	}
	if err := h.checkStack(ctx, c); err != nil {
		return err
	}
	if err := h.joinTemporal(ctx, c); err != nil {
		return err
	}
	if err := h.serve(ctx, c); err != nil {
		return err
	}
	if !c.NoWorker && !c.Bounded {
		h.followFeed(ctx)
	}
	return nil
}

// followFeed runs the indexer, which needs no Temporal.
func (h *Host) followFeed(ctx context.Context) {
	var indexing sync.WaitGroup
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	indexing.Go(func() { h.App.Indexer.Run(ctx) })
	h.stops = append(h.stops, indexing.Wait, stop)
}

func (h *Host) fail(err error) {
	select {
	case h.Failed <- err:
	default:
	}
}

// Stop lets calls in progress finish, and then stops everything that the host started.
func (h *Host) Stop() {
	for _, stop := range slices.Backward(h.stops) {
		stop()
	}
	h.stops = nil
}

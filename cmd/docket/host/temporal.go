package host

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v7"
	"go.opentelemetry.io/otel/trace"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"google.golang.org/grpc/codes"

	"github.com/docket/docket/activities"
	"github.com/docket/docket/internal/platform/tlsconfig"
	"github.com/docket/docket/temporal"
	"github.com/docket/docket/worker"
	"github.com/docket/docket/workflows"
)

const (
	// bootTimeout is how long a host waits for Temporal, and for S3, before it starts without.
	bootTimeout = 10 * time.Second
	// setUpTimeout bounds one try at the namespace and the schedule.
	setUpTimeout = 20 * time.Second
	setUpPause   = 500 * time.Millisecond
)

// newTemporalClient returns a client that connects when it is first used.
func newTemporalClient(ctx context.Context, c Config, tracer trace.Tracer) (client.Client, error) {
	tlsConfig, err := c.TemporalTLSConfig()
	if err != nil {
		return nil, err
	}
	if err := tlsconfig.CheckHandshake(ctx, c.TemporalAddress, tlsConfig); err != nil {
		return nil, fmt.Errorf("DOCKET_TEMPORAL_ADDR: its TLS is not trusted, or it speaks none (DOCKET_TEMPORAL_TLS_CA_FILE, DOCKET_TEMPORAL_TLS_SERVER_NAME): %w", err)
	}
	temporalClient, err := temporal.NewClient(temporal.Config{
		Address: c.TemporalAddress, Namespace: c.TemporalNamespace, APIKey: c.TemporalAPIKey, TLS: tlsConfig, Tracer: tracer,
	}, c.Log)
	if err != nil {
		return nil, fmt.Errorf("DOCKET_TEMPORAL_ADDR: %w", err)
	}
	return temporalClient, nil
}

// joinTemporal sets up the namespace and runs the worker. If that takes long, it goes on in the background.
func (h *Host) joinTemporal(ctx context.Context, c Config) (err error) {
	working, stop := context.WithCancel(context.WithoutCancel(ctx))
	joined, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		h.work(working, c, joined)
	}()
	h.stops = append(h.stops, func() { stop(); <-stopped })
	select {
	case <-joined:
	case <-time.After(bootTimeout):
	case err = <-h.Failed:
	case <-ctx.Done():
		err = ctx.Err()
	}
	return err
}

// work tries until it has joined Temporal or is refused, and then keeps the worker running until the context ends.
func (h *Host) work(ctx context.Context, c Config, joined chan<- struct{}) {
	join := func() (func(), error) {
		stop, err := h.setUp(ctx, c)
		if setting := refusedSetting(err); setting != "" {
			h.fail(fmt.Errorf("%s: Temporal refuses this host: %w", setting, err))
			return nil, backoff.Permanent(err)
		}
		return stop, err
	}
	stop, err := backoff.Retry(ctx, join,
		backoff.WithBackOff(backoff.NewConstantBackOff(setUpPause)), backoff.WithMaxElapsedTime(0),
		backoff.WithNotify(func(err error, _ time.Duration) {
			c.Log.Warn("Temporal does not answer (DOCKET_TEMPORAL_ADDR, DOCKET_TEMPORAL_TLS); until it does, writes are refused", "cause", err)
		}))
	if err == nil {
		close(joined)
		h.runner.WatchAttributes(ctx)
		stop()
	}
}

func (h *Host) setUp(ctx context.Context, c Config) (stop func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, setUpTimeout)
	defer cancel()
	if err := temporal.EnsureNamespace(ctx, h.temporal, c.TemporalNamespace, workflows.SaveQueue); err != nil {
		return nil, err
	}
	if h.runner.EnsureAttributes(ctx); c.NoWorker {
		return func() {}, nil
	}
	config := worker.Config{RecoverEvery: c.RecoveryInterval, Failed: h.fail, Log: c.Log}
	if c.GRPC == nil { // a front end has spent that time on its callers' saves
		config.DrainTimeout = c.DrainTimeout
	}
	a := h.App
	return worker.Start(ctx, h.temporal, worker.Activities{
		Saves:     activities.NewSaves(a.Committer, a.Recoverer),
		Recovery:  activities.NewRecovery(a.Recoverer, a.Catalog, a.Objects, a.Jobs),
		Rebuilds:  activities.NewRebuilds(a.Rebuilder, a.Lister),
		Jobs:      activities.NewJobs(a.Processor, a.Jobs, c.getRunnerConfig().FormatDocumentID),
		JobKinds:  a.Jobs.ListKinds(),
		Lifecycle: activities.NewLifecycle(a.Executor, a.Maintainer),
	}, a.ArchiveJobs.StartAutomaticJobs, config)
}

// refusedSetting names the settings that an error blames, or none if waiting may mend it.
func refusedSetting(err error) string {
	for ; err != nil; err = errors.Unwrap(err) {
		switch serviceerror.ToStatus(err).Code() {
		case codes.Unauthenticated, codes.PermissionDenied:
			return "DOCKET_TEMPORAL_API_KEY or DOCKET_TEMPORAL_TLS_CERT_FILE, for DOCKET_TEMPORAL_NAMESPACE"
		case codes.InvalidArgument:
			return "DOCKET_TEMPORAL_NAMESPACE"
		case codes.Unimplemented:
			return "DOCKET_TEMPORAL_ADDR"
		}
	}
	return ""
}

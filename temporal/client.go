// Package temporal connects to Temporal, and sets up the namespace and schedules there.
package temporal

import (
	"context"
	"crypto/tls"
	"log/slog"
	"strings"
	"time"

	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/opentelemetry"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/log"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
)

// Namespace is where Docket's workflows run by default.
const Namespace = "docket"

// Config says how to reach Temporal.
type Config struct {
	Address, Namespace string
	// TLS is nil for a plain connection. An API key is sent over TLS only.
	TLS    *tls.Config
	APIKey string
	// Tracer, if set, follows traces through workflows and activities, in the workers of this client too.
	Tracer trace.Tracer
}

// NewClient returns a client that connects on first use, so that a host can start while Temporal is down.
func NewClient(c Config, logger *slog.Logger) (client.Client, error) {
	reconnect := backoff.DefaultConfig
	reconnect.BaseDelay, reconnect.MaxDelay = 100*time.Millisecond, 2*time.Second
	options := client.Options{
		HostPort: c.Address, Namespace: c.Namespace, Logger: log.NewStructuredLogger(logger),
		ConnectionOptions: client.ConnectionOptions{
			TLS: c.TLS,
			// Messages hold a few keys, and compressing them costs more than it saves.
			GrpcCompression: &client.GrpcCompressionNone{},
			DialOptions: []grpc.DialOption{
				grpc.WithChainUnaryInterceptor(noteEager),
				grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: 10 * time.Second}),
			},
		},
	}
	if c.APIKey != "" {
		options.Credentials = client.NewAPIKeyStaticCredentials(c.APIKey)
	}
	if c.Tracer != nil {
		tracing, err := opentelemetry.NewTracingInterceptor(opentelemetry.TracerOptions{
			Tracer: c.Tracer, DisableBaggage: true, AllowInvalidParentSpans: true, SpanStarter: startSpan,
		})
		if err != nil {
			return nil, err
		}
		options.Interceptors = []interceptor.ClientInterceptor{tracing}
	}
	return client.NewLazyClient(options)
}

// startSpan leaves out the making of a schedule, or all its runs would be one endless trace.
func startSpan(ctx context.Context, tracer trace.Tracer, name string, options ...trace.SpanStartOption) trace.Span {
	if strings.HasPrefix(name, "CreateSchedule:") {
		return noop.Span{}
	}
	_, span := tracer.Start(ctx, name, options...)
	return span
}

type eagerKey struct{}

// WatchEager returns a context for starting a workflow. The start sets eager if its first task went to a worker in this process.
func WatchEager(ctx context.Context, eager *bool) context.Context {
	return context.WithValue(ctx, eagerKey{}, eager)
}

func noteEager(ctx context.Context, method string, req, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	err := invoke(ctx, method, req, reply, conn, options...)
	if started, ok := reply.(*workflowservice.StartWorkflowExecutionResponse); ok {
		if eager, ok := ctx.Value(eagerKey{}).(*bool); ok {
			*eager = started.GetEagerWorkflowTask() != nil
		}
	}
	return err
}

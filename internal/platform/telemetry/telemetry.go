// Package telemetry sends traces. A span holds names, keys and codes, as the log does. The stock
// instrumentation of pgx, gRPC and HTTP records messages and URLs, which quote content and name objects.
package telemetry

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"
)

const (
	scope = "docket"
	// flushTimeout is how long a collector may hold up a stop.
	flushTimeout = 3 * time.Second
)

// Open returns the tracer that the OTEL_* variables ask for, or nil if they ask for none. Flush sends what is left.
func Open(ctx context.Context, log *slog.Logger) (tracer trace.Tracer, flush func(), err error) {
	if expected, err := isEnabled(); !expected {
		return nil, func() {}, err
	}
	service, err := resource.New(ctx, resource.WithAttributes(attribute.String("service.name", scope)), resource.WithHost(), resource.WithProcessPID(), resource.WithFromEnv())
	if err != nil {
		return nil, nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	exporter, err := otlptracegrpc.New(ctx)
	if err != nil {
		return nil, nil, fmt.Errorf("OTEL_EXPORTER_OTLP_ENDPOINT: %w", err)
	}
	lost := func(err error) {
		log.Warn("spans did not reach the collector (OTEL_EXPORTER_OTLP_ENDPOINT)", "cause", err)
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(lost))
	provider := sdk.NewTracerProvider(sdk.WithBatcher(exporter), sdk.WithResource(service))
	return provider.Tracer(scope), func() {
		ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
		defer cancel()
		if err := provider.Shutdown(ctx); err != nil {
			lost(err)
		}
	}, nil
}

// isEnabled departs from the standard in one way: with nothing set, nothing is sent to localhost.
func isEnabled() (bool, error) {
	get := func(name string) string { return strings.ToLower(strings.TrimSpace(os.Getenv("OTEL_" + name))) }
	exporter, endpoint := get("TRACES_EXPORTER"), cmp.Or(get("EXPORTER_OTLP_TRACES_ENDPOINT"), get("EXPORTER_OTLP_ENDPOINT"))
	switch protocol := cmp.Or(get("EXPORTER_OTLP_TRACES_PROTOCOL"), get("EXPORTER_OTLP_PROTOCOL"), "grpc"); {
	case get("SDK_DISABLED") == "true" || exporter == "none" || exporter+endpoint == "":
		return false, nil
	case exporter != "" && exporter != "otlp":
		return false, fmt.Errorf(`OTEL_TRACES_EXPORTER takes "otlp" or "none", not %q`, exporter)
	case protocol != "grpc":
		return false, fmt.Errorf(`OTEL_EXPORTER_OTLP_PROTOCOL: traces go by "grpc", not %q; OTEL_TRACES_EXPORTER=none turns them off`, protocol)
	case endpoint != "" && !strings.HasPrefix(endpoint, "http://") && !strings.HasPrefix(endpoint, "https://"):
		return false, fmt.Errorf("OTEL_EXPORTER_OTLP_ENDPOINT takes a URL like http://HOST:4317, or https for TLS")
	}
	return true, nil
}

// IsTraced reports whether the work of a context is part of a trace.
func IsTraced(ctx context.Context) bool { return trace.SpanFromContext(ctx).IsRecording() }

// StartRequest starts the span of a request to another server. Outside a trace it does nothing, so polling makes no traces.
func StartRequest(ctx context.Context, name string, attributes ...attribute.KeyValue) (context.Context, trace.Span) {
	if !IsTraced(ctx) {
		return ctx, noop.Span{}
	}
	return trace.SpanFromContext(ctx).TracerProvider().Tracer(scope).Start(ctx, name, trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(attributes...))
}

// EndSpan ends a span, as a failure if there is a code.
func EndSpan(span trace.Span, code string) {
	if code != "" {
		span.SetStatus(codes.Error, code)
	}
	span.End()
}

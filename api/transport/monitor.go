package transport

import (
	"context"
	"log/slog"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/platform/telemetry"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// traceHeader is all that a caller adds to a trace. Its baggage and trace state are free text, which would reach Temporal.
const traceHeader = "traceparent"

// Monitor counts, traces and logs calls.
type Monitor struct {
	log          *slog.Logger
	tracer       trace.Tracer
	seconds      *prometheus.HistogramVec
	outcomes     *prometheus.CounterVec
	authFailures *authFailureRecorder
}

// NewMonitor registers its metrics. The tracer may be nil.
func NewMonitor(log *slog.Logger, tracer trace.Tracer, registry prometheus.Registerer) *Monitor {
	return &Monitor{
		log: log, tracer: tracer,
		seconds: promauto.With(registry).NewHistogramVec(prometheus.HistogramOpts{
			Name: "docket_call_seconds", Help: "How long calls took, by method or route and by gRPC code.",
			Buckets: []float64{0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 60},
		}, []string{"protocol", "call", "code"}),
		outcomes: promauto.With(registry).NewCounterVec(prometheus.CounterOpts{
			Name: "docket_writes_total", Help: "Writes, each item of a batch apart: committed, unchanged, replayed, or the reason why they failed.",
		}, []string{"outcome"}),
		authFailures: newAuthFailureRecorder(log, registry),
	}
}

// Close logs the authentication failures that are not logged yet. Call it after the listeners have stopped.
func (m *Monitor) Close() { m.authFailures.close() }

// Call is one call in progress.
type Call struct {
	*method
	monitor  *Monitor
	protocol string
	began    time.Time
	// span is nil if tracing is off.
	span trace.Span
	// Request is the message that says what the call is about, once it has come.
	Request any
}

type callKey struct{}

// GetCall returns the call that ctx belongs to. It panics outside a call.
func GetCall(ctx context.Context) *Call { return ctx.Value(callKey{}).(*Call) }

func (m *Monitor) begin(ctx context.Context, method *method, protocol string, parent func() string) (context.Context, *Call) {
	c := &Call{method: method, monitor: m, protocol: protocol, began: time.Now()}
	if m.tracer != nil && method.class != "" {
		ctx = propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{traceHeader: parent()})
		ctx, c.span = m.tracer.Start(ctx, method.name, trace.WithSpanKind(trace.SpanKindServer), trace.WithAttributes(attribute.String("docket.protocol", protocol)))
	}
	return context.WithValue(ctx, callKey{}, c), c
}

// end records a call, and returns what its caller is told of a failure. That is nil for an error of gRPC's own.
func (c *Call) end(err error) (item *repov2.ItemError) {
	code, cause, took := codes.OK, "", time.Since(c.began)
	if own, isStatus := status.FromError(err); !isStatus {
		item = c.RecordFailure(GetSubject(c.Request), err)
		code, cause = codes.Code(item.GetCode()), errs.From(err).Code()
	} else if err != nil {
		code, cause = own.Code(), own.Code().String()
		c.report(GetSubject(c.Request), slog.LevelInfo, strings.ToLower(cause), cause)
	}
	c.monitor.seconds.WithLabelValues(c.protocol, c.name, code.String()).Observe(took.Seconds())
	if c.monitor.log.Enabled(context.Background(), slog.LevelDebug) {
		c.log(slog.LevelDebug, "call", GetSubject(c.Request), slog.String("code", code.String()), slog.Float64("seconds", took.Seconds()))
	}
	if c.span != nil {
		subject := GetSubject(c.Request).truncate()
		c.span.SetAttributes(attribute.String("docket.code", code.String()), attribute.String("docket.account", subject.account), attribute.String("docket.operation_id", subject.operation))
		telemetry.EndSpan(c.span, cause)
	}
	return item
}

// RecordFailure records the failure of a call or of one of its items, and returns what the caller is told.
func (c *Call) RecordFailure(subject Subject, err error) *repov2.ItemError {
	failure, level := errs.From(err), slog.LevelInfo
	switch reason := failure.Reason(); {
	case reason == repov2.Reason_UNAUTHENTICATED: // authFailures logs these, at a bounded rate
		level = slog.LevelDebug
	case failure.Detail != "":
		level = slog.LevelError
	case reason == repov2.Reason_BUDGET_EXHAUSTED: // a line for each would turn a flood of calls into one of lines
		level = slog.LevelDebug
	}
	c.report(subject, level, strings.ToLower(failure.Reason().String()), failure.Code())
	return SetCode(proto.CloneOf(failure.Item))
}

// report leaves out a read that failed by its caller's doing.
func (c *Call) report(subject Subject, level slog.Level, outcome, cause string) {
	if c.isWrite {
		c.monitor.outcomes.WithLabelValues(outcome).Inc()
	}
	if c.isWrite || level == slog.LevelError {
		c.log(level, "call failed", subject, slog.String("cause", cause))
	}
}

// RecordReply counts the write that a reply tells of, if it tells of one.
func (c *Call) RecordReply(reply any) {
	if outcome := getOutcome(reply); outcome != "" {
		c.monitor.outcomes.WithLabelValues(outcome).Inc()
	}
}

func (c *Call) log(level slog.Level, message string, subject Subject, more ...slog.Attr) {
	if !c.monitor.log.Enabled(context.Background(), level) {
		return
	}
	subject = subject.truncate()
	attrs := []slog.Attr{slog.String("call", c.name), slog.String("account", subject.account), slog.String("operation_id", subject.operation)}
	if c.span != nil {
		attrs = append(attrs, slog.String("trace_id", c.span.SpanContext().TraceID().String()))
	}
	c.monitor.log.LogAttrs(context.Background(), level, message, append(attrs, more...)...)
}

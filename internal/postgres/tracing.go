package postgres

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/platform/telemetry"
	"github.com/docket/docket/internal/platform/xslices"
)

const maxSpanText = 4000

// tracer gives each round trip a span with its statements. Their arguments stay out.
type tracer struct{}

type spanKey struct{}

func (tracer) TraceQueryStart(ctx context.Context, _ *pgx.Conn, query pgx.TraceQueryStartData) context.Context {
	if !telemetry.IsTraced(ctx) {
		return ctx
	}
	return startSpan(ctx, "postgres query", query.SQL)
}

func (tracer) TraceBatchStart(ctx context.Context, _ *pgx.Conn, start pgx.TraceBatchStartData) context.Context {
	if !telemetry.IsTraced(ctx) {
		return ctx
	}
	return startSpan(ctx, "postgres batch", strings.Join(xslices.Map(start.Batch.QueuedQueries, func(q *pgx.QueuedQuery) string { return q.SQL }), "; "))
}

func (tracer) TraceBatchQuery(context.Context, *pgx.Conn, pgx.TraceBatchQueryData) {}

func (tracer) TraceQueryEnd(ctx context.Context, _ *pgx.Conn, end pgx.TraceQueryEndData) {
	endSpan(ctx, end.Err)
}

func (tracer) TraceBatchEnd(ctx context.Context, _ *pgx.Conn, end pgx.TraceBatchEndData) {
	endSpan(ctx, end.Err)
}

func startSpan(ctx context.Context, name, sql string) context.Context {
	_, span := telemetry.StartRequest(ctx, name, attribute.String("db.system.name", "postgresql"),
		attribute.String("db.query.text", errs.Truncate(strings.Join(strings.Fields(sql), " "), maxSpanText)))
	return context.WithValue(ctx, spanKey{}, span)
}

func endSpan(ctx context.Context, err error) {
	if span, ok := ctx.Value(spanKey{}).(trace.Span); ok && err == nil {
		span.End()
	} else if ok {
		telemetry.EndSpan(span, errs.From(classifyError(ctx, err)).Code())
	}
}

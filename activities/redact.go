package activities

import (
	"context"
	"log/slog"
	"runtime/debug"

	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/temporal"

	"github.com/docket/docket/internal/platform/errs"
)

// Redactor reduces every activity's error or panic to a code. Errors quote
// values, and a workflow's history outlives a purge.
type Redactor struct {
	interceptor.WorkerInterceptorBase
	log *slog.Logger
}

// NewRedactor returns an interceptor that logs panics to log.
func NewRedactor(log *slog.Logger) *Redactor { return &Redactor{log: log} }

// InterceptActivity wraps one activity.
func (r *Redactor) InterceptActivity(_ context.Context, next interceptor.ActivityInboundInterceptor) interceptor.ActivityInboundInterceptor {
	return &redacting{interceptor.ActivityInboundInterceptorBase{Next: next}, r.log}
}

type redacting struct {
	interceptor.ActivityInboundInterceptorBase
	log *slog.Logger
}

func (r *redacting) ExecuteActivity(ctx context.Context, in *interceptor.ExecuteActivityInput) (result any, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			r.log.Error("activity panicked", "cause", errs.DescribePanic(cause), "stack", string(debug.Stack()))
			err = errs.NewInternal("panic")
		}
		if err != nil {
			result, err = nil, redact(ctx, err)
		}
	}()
	return r.Next.ExecuteActivity(ctx, in)
}

// redact also tells Temporal whether to retry.
func redact(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	failure := errs.From(err)
	return temporal.NewApplicationErrorWithOptions(failure.Code(), failure.Reason().String(), temporal.ApplicationErrorOptions{
		NonRetryable: !errs.IsRetryable(failure),
	})
}

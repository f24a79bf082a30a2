package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v7"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

const (
	firstPause = 100 * time.Millisecond
	maxPause   = 5 * time.Second
	// A store that takes this long to report an outage has been retrying by itself, so it gets only slowTries.
	slowOutage = 30 * time.Second
	slowTries  = 2
)

// Failure returns the store's account of an error from any call: its reason, and
// any violations or current revision. It is nil for an error that is not the store's.
func Failure(err error) *repov2.ItemError {
	for _, detail := range status.Convert(err).Details() {
		if item, ok := detail.(*repov2.ItemError); ok {
			return item
		}
	}
	return nil
}

// errorOf is the inverse of Failure, for the items of a bulk stream.
func errorOf(item *repov2.ItemError) error {
	if item == nil {
		return nil
	}
	failure, err := status.New(codes.Code(item.GetCode()), item.GetMessage()).WithDetails(item)
	return cmp.Or(err, failure.Err())
}

// final marks a failure after which a call cannot be made again.
type final struct{ error }

// retryable includes a call that the store cancelled, as it does a transfer that has stalled.
func retryable(err error) bool {
	return status.Code(err) == codes.Unavailable || status.Code(err) == codes.Canceled || Failure(err).GetReason() == repov2.Reason_BUDGET_EXHAUSTED
}

// Retry calls again after a failure that may pass, as the client's own methods do. It is for calls on the stubs that are safe to repeat.
func (c *Client) Retry(ctx context.Context, call func() error) error {
	var (
		lastErr   error
		slowCount int
	)
	try := func() (struct{}, error) {
		start := time.Now()
		lastErr = call()
		if time.Since(start) > slowOutage && Failure(lastErr).GetReason() == repov2.Reason_UNAVAILABLE {
			slowCount++
		}
		last, isFinal := errors.AsType[final](lastErr)
		if isFinal {
			lastErr = last.error
		}
		if isFinal || slowCount >= slowTries || !retryable(lastErr) {
			return struct{}{}, backoff.Permanent(lastErr)
		}
		return struct{}{}, lastErr
	}
	// The call's own error says more than that of a context which ends between tries.
	_, _ = backoff.Retry(ctx, try,
		backoff.WithBackOff(newBackOff(maxPause)), backoff.WithMaxTries(uint(max(c.tries, 1))), backoff.WithMaxElapsedTime(0))
	return lastErr
}

// newBackOff returns delays that double from firstPause up to maxDelay, with jitter.
func newBackOff(maxDelay time.Duration) backoff.BackOff {
	return &backoff.ExponentialBackOff{InitialInterval: firstPause, Multiplier: 2, RandomizationFactor: 0.5, MaxInterval: maxDelay}
}

// waitForRetry returns after the next of delays, or when ctx ends.
func waitForRetry(ctx context.Context, delays backoff.BackOff) {
	select {
	case <-ctx.Done():
	case <-time.After(delays.NextBackOff()):
	}
}

// write is Retry for a call that may commit. Once a try is in doubt, a later
// one that also fails for now must not be taken to mean that nothing committed.
func (c *Client) write(ctx context.Context, operationID string, call func() error) error {
	var doubt error
	err := c.Retry(ctx, func() error {
		err := call()
		if reason := Failure(err).GetReason(); status.Code(err) == codes.Unavailable && reason != repov2.Reason_UNAVAILABLE {
			doubt = err
		}
		return err
	})
	if doubt != nil && retryable(err) {
		err = doubt
	}
	return operationError(operationID, err)
}

func operationError(operationID string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("operation %s: %w", operationID, err)
}

func unary[Request, Reply any](ctx context.Context, c *Client,
	method func(context.Context, Request, ...grpc.CallOption) (Reply, error), req Request,
) (reply Reply, err error) {
	err = c.Retry(ctx, func() error {
		reply, err = method(ctx, req)
		return err
	})
	return reply, err
}

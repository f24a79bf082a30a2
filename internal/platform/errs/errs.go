// Package errs is the store's one error type. It keeps apart what a caller is
// told, which may quote their content, and what may be logged, which may not.
package errs

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"

	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

const (
	// MaxViolations is the most violations that one error lists.
	MaxViolations = 100
	maxMessage    = 1000
	maxViolation  = 500
)

// Error is a failure with a reason that callers can act on.
type Error struct {
	// Item is for the caller alone.
	Item *repov2.ItemError
	// Detail is for operators. It holds keys and codes, never content.
	Detail string
}

func (e *Error) Error() string { return e.Item.GetMessage() }

// Reason returns the cause.
func (e *Error) Reason() repov2.Reason { return e.Item.GetReason() }

// Code returns all that is safe to log or to keep in a workflow's history.
func (e *Error) Code() string {
	if e.Detail == "" {
		return e.Reason().String()
	}
	return e.Reason().String() + ": " + e.Detail
}

// WithDetail adds the detail for operators.
func (e *Error) WithDetail(detail string) *Error {
	e.Detail = detail
	return e
}

// New returns an error with a formatted message.
func New(reason repov2.Reason, format string, args ...any) *Error {
	return &Error{Item: &repov2.ItemError{Reason: reason, Message: Truncate(fmt.Sprintf(format, args...), maxMessage)}}
}

// NewMalformed reports a request that breaks the contract. The message starts with the field.
func NewMalformed(format string, args ...any) *Error {
	return New(repov2.Reason_MALFORMED_REQUEST, format, args...)
}

// NewLimitExceeded reports a request past a stated limit. The message names the limit.
func NewLimitExceeded(format string, args ...any) *Error {
	return New(repov2.Reason_LIMIT_EXCEEDED, format, args...)
}

// NewNotFound reports that something does not exist for this caller.
func NewNotFound(format string, args ...any) *Error {
	return New(repov2.Reason_NOT_FOUND, format, args...)
}

// NewUnavailable reports that a dependency, named by what, failed for now.
func NewUnavailable(what, detail string) *Error {
	return New(repov2.Reason_UNAVAILABLE, "%s is unavailable; try again", what).WithDetail(detail)
}

// NewInternal reports a defect.
func NewInternal(detail string) *Error {
	return New(repov2.Reason_INTERNAL, "internal error; the server's log has the cause").WithDetail(detail)
}

// From returns any error as an Error. One that is not ours becomes INTERNAL, with Describe as its detail.
func From(err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return New(repov2.Reason_CANCELLED, "the call was cancelled or ran out of time")
	}
	return NewInternal(Describe(err))
}

// CatchPanic turns a panic into an error. The panic's value may quote content, so only its type and stack are kept.
func CatchPanic(call func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = NewInternal(DescribePanic(cause) + "\n" + string(debug.Stack()))
		}
	}()
	return call()
}

// HasReason reports whether err has this reason.
func HasReason(err error, reason repov2.Reason) bool {
	return err != nil && From(err).Reason() == reason
}

// Truncate returns valid UTF-8 of at most limit bytes, ending between characters.
func Truncate(text string, limit int) string {
	const ellipsis = "…"
	if text = strings.ToValidUTF8(text, "\uFFFD"); len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len(ellipsis)], "") + ellipsis
}

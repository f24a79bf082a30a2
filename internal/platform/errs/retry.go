package errs

import repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"

// IsInterrupted reports whether an outage or a cancellation ended the work. A write may have committed all the same.
func IsInterrupted(err error) bool {
	return HasReason(err, repov2.Reason_UNAVAILABLE) || HasReason(err, repov2.Reason_OUTCOME_UNKNOWN) || HasReason(err, repov2.Reason_CANCELLED)
}

// IsRetryable reports whether the same work may succeed later: it was interrupted, or a limiter had no capacity for it.
func IsRetryable(err error) bool {
	return IsInterrupted(err) || HasReason(err, repov2.Reason_BUDGET_EXHAUSTED)
}

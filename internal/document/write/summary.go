package write

import (
	"cmp"
	"slices"

	"github.com/docket/docket/internal/catalog"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

const maxListedFailures = 100

// partial is the state of a batch of which some operations have committed, and some have not.
const partial catalog.State = "partial"

// Summary tells operators how the operations of an attempt ended. It holds no content.
type Summary struct {
	State catalog.State `json:"state"`
	// Revision is set for one operation that has committed, and Reason if none has.
	Revision int64  `json:"revision,omitempty"`
	Reason   string `json:"reason,omitempty"`
	// Counts is nil in the histories of the first release.
	Counts map[catalog.State]int `json:"counts,omitempty"`
	// Failures are the first maxListedFailures operations that have not committed, by id.
	Failures []Failure `json:"not_committed,omitempty"`
}

// Failure is an operation that has not committed.
type Failure struct {
	OperationID string        `json:"operation_id"`
	State       catalog.State `json:"state"`
	Reason      string        `json:"reason"`
}

// GetOutcome returns "rejected", "withdrawn" or "partial", or "" if every operation has committed.
func (s Summary) GetOutcome() string {
	if s.Counts == nil || s.State == catalog.Committed {
		return ""
	}
	return string(s.State)
}

// newSummary summarizes an attempt of operationCount operations. Those that settled lacks were withdrawn, and their
// ids have been used again.
func newSummary(settled []*catalog.Operation, operationCount int) Summary {
	summary := Summary{Counts: map[catalog.State]int{}}
	for _, op := range settled {
		summary.Counts[op.State]++
		if op.State != catalog.Committed {
			summary.Failures = append(summary.Failures, Failure{op.OperationID, op.State, op.Refusal.GetReason().String()})
		}
	}
	if missingCount := max(operationCount, 1) - len(settled); missingCount > 0 {
		summary.Counts[catalog.Withdrawn] += missingCount
	}
	slices.SortFunc(summary.Failures, func(a, b Failure) int { return cmp.Compare(a.OperationID, b.OperationID) })
	summary.Failures = summary.Failures[:min(len(summary.Failures), maxListedFailures)]

	switch committedCount := summary.Counts[catalog.Committed]; {
	case committedCount > 0 && len(summary.Counts) > 1:
		summary.State = partial
	case committedCount > 1:
		summary.State = catalog.Committed
	case committedCount == 1:
		summary.State, summary.Revision = catalog.Committed, settled[0].Revision
	case len(summary.Failures) > 0:
		summary.State, summary.Reason = summary.Failures[0].State, summary.Failures[0].Reason
	default:
		summary.State, summary.Reason = catalog.Withdrawn, repov2.Reason_WITHDRAWN.String()
	}
	return summary
}

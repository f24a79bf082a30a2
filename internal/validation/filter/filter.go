// Package filter checks the document filters of listings and of dynamic links.
package filter

import (
	"fmt"

	"github.com/docket/docket/internal/document"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// FindContradiction returns what is wrong with a filter beyond its buf.validate rules, or nil.
func FindContradiction(filter *repov2.DocumentFilter) *repov2.Violation {
	values := map[string]string{}
	for i, match := range filter.GetMetadata() {
		if value, twice := values[match.GetKey()]; twice && value != match.GetValue() {
			return &repov2.Violation{
				FieldPath: fmt.Sprintf("filter.metadata[%d]", i), RuleId: "filter.metadata_conflict",
				Message: fmt.Sprintf("the key %q cannot have two values", match.GetKey()),
			}
		}
		values[match.GetKey()] = match.GetValue()
	}
	if part := filter.GetNeedsPart(); part != nil && !document.KeyOf(part).Exact() {
		return &repov2.Violation{FieldPath: "filter.needs_part", RuleId: "filter.needs_part", Message: "it " + document.InexactKey}
	}
	return nil
}

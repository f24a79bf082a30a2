package admission

import (
	"github.com/docket/docket/internal/document/typed"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/validation/filter"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

const (
	maxMarks    = 10_000
	maxMarkPath = 1024
)

// checkMark judges a link or a tag. Outside CORE a link is plain content, and a tag is checked but not catalogued.
// An unchanged value may have moved, so only its concepts are exempt.
func (r *Review) checkMark(m typed.Mark, core, unchanged bool) {
	refuse := func(rule, message string) {
		r.addFinding(repov2.Reason_VALIDATION_FAILED, m.Element(), rule, "%s", message)
	}
	linking, tagging := core && (m.IsLink || m.Link != nil), len(m.Schemes) > 0
	switch {
	case linking && !m.IsLink:
		refuse("link.field_type", "the link option is for fields of the type DocumentLink")
	case linking && m.Link == nil:
		refuse("link.option", "a DocumentLink field needs the link option, with its relation")
	case linking && m.UnderMap:
		refuse("link.map_value", "a link cannot stand in a map's value")
	case linking && len(m.Path) > maxMarkPath:
		refuse("link-catalog-storable", "the path of a link may have 1024 bytes")
	case tagging && !m.IsConcept:
		refuse("concept.field_type", "concept_schemes is for fields of the type ConceptRef")
	case tagging && m.ThroughAny:
		refuse("concept.map_value", "a tag cannot stand in an Any in a map's value")
	case tagging && m.UnderMap:
	case tagging && core && len(m.Path) > maxMarkPath:
		refuse("concept-catalog-storable", "the path of a tag may have 1024 bytes")
	case tagging && !unchanged:
		if rule, message := r.concepts.Check(m.Concept(), m.Schemes); rule != "" {
			refuse(rule, message)
		}
	}
}

func (r *Review) collectMark(m typed.Mark, core bool) {
	if core && !m.UnderMap && len(r.marks) <= maxMarks {
		r.marks = append(r.marks, m)
	}
}

func (r *Review) checkMarkCount() error {
	if len(r.marks) > maxMarks {
		return errs.NewLimitExceeded("document: CORE may have %d links and tags together", maxMarks)
	}
	return nil
}

// GetMarks returns the links and tags of the CORE that the save PUTs, once nothing else is wrong with that.
// It holds each link to the contract's rules, which the field's own may have turned off.
func (r *Review) GetMarks() typed.Marks {
	for _, m := range r.marks {
		if !m.IsLink || r.hasMaxFindings() {
			continue
		}
		if violations, _ := errs.FindRequestViolations("", m.Link); len(violations) > 0 {
			r.addFinding(repov2.Reason_VALIDATION_FAILED, m.Element(), violations[0].GetRuleId(), "%s", violations[0].GetMessage())
		}
		target := m.Target()
		violations, err := errs.FindRequestViolations(m.Element(), target)
		r.addViolations(m.Element(), violations, err)
		if contradiction := filter.FindContradiction(target.GetDynamicTarget().GetFilter()); contradiction != nil {
			r.addFinding(repov2.Reason_VALIDATION_FAILED, m.Element()+".dynamic_target."+contradiction.GetFieldPath(), contradiction.GetRuleId(), "%s", contradiction.GetMessage())
		}
	}
	return typed.Collect(r.marks)
}

package policy

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/validation/rule"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// Policy is an ingest policy, ready to judge with.
type Policy struct {
	Rules         []rule.Rule
	ProtectLinked bool
	// allowed and the keys of caps are in their usual spelling.
	allowed []string
	caps    map[string]int64
	expiry  map[string]repov2.ExpiryRule
}

func compile(stated *repov2.IngestPolicy) (*Policy, error) {
	p := &Policy{ProtectLinked: stated.GetProtectLinked(), caps: map[string]int64{}, expiry: stated.GetExpiry()}
	for i, text := range stated.GetAllowedMediaTypes() {
		name, err := parsePattern(text)
		if err != nil {
			return nil, errs.NewMalformed("policy.allowed_media_types[%d]: %v", i, err)
		}
		p.allowed = append(p.allowed, name)
	}
	for text, limit := range stated.GetMaxBytes() {
		name, err := parsePattern(text)
		if _, twice := p.caps[name]; twice {
			err = fmt.Errorf("two keys stand for %s", name)
		}
		if err != nil {
			return nil, errs.NewMalformed("policy.max_bytes: %v", err)
		}
		p.caps[name] = limit
	}
	for i, each := range stated.GetRules() {
		if slices.ContainsFunc(stated.GetRules()[:i], func(r *repov2.PolicyRule) bool { return r.GetId() == each.GetId() }) {
			return nil, errs.NewMalformed("policy.rules[%d].id: an earlier rule has the id %q too", i, each.GetId())
		}
		compiled, err := rule.Compile(each)
		if err != nil {
			return nil, errs.NewMalformed("policy.rules[%d].expression: the rule %q does not compile: %v", i, each.GetId(), err)
		}
		p.Rules = append(p.Rules, compiled)
	}
	return p, nil
}

// CheckExpiry returns what is wrong with the expiry date of a CORE, or nil.
func (p *Policy) CheckExpiry(core *repov2.Document) *repov2.Violation {
	fields := core.GetSearchMetadata()
	violation := func(message string) *repov2.Violation {
		return &repov2.Violation{
			FieldPath: "search_metadata.expiry_date", RuleId: "policy.expiry",
			Message: fmt.Sprintf("by the account's policy, a document of the type %q %s", fields.GetDocumentType(), message),
		}
	}
	switch expiry := cmp.Or(p.expiry[fields.GetDocumentType()], p.expiry["*"]); {
	case expiry == repov2.ExpiryRule_EXPIRY_RULE_REQUIRED && fields.GetExpiryDate() == nil:
		return violation("must have an expiry date")
	case expiry == repov2.ExpiryRule_EXPIRY_RULE_FORBIDDEN && fields.GetExpiryDate() != nil:
		return violation("may not have an expiry date")
	}
	return nil
}

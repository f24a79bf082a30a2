package concept

import (
	"cmp"
	"slices"

	"github.com/docket/docket/internal/platform/errs"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	typesv1 "github.com/docket/docket/proto/ai/protomolt/proto/types/v1"
)

// maxSkipped keeps the evidence a small part of a page.
const maxSkipped = 100

// expansion is the concepts reached so far.
type expansion struct {
	nodes []*node
	seen  map[*node]bool
	limit int
}

func (e *expansion) add(nodes ...*node) {
	for _, n := range nodes {
		if !e.seen[n] && len(e.nodes) <= e.limit {
			e.seen[n], e.nodes = true, append(e.nodes, n)
		}
	}
}

// follow takes one kind of edge as far as it goes.
func (e *expansion) follow(edges func(*node) []*node) {
	for i := 0; i < len(e.nodes); i++ {
		e.add(edges(e.nodes[i])...)
	}
}

// Expand returns the concepts that a filter matches: its own and any descendants, then all that
// are equivalent to one of those or were replaced by it, and last any close matches of all these.
func (m *Mounts) Expand(filter *repov2.ConceptFilter) (concepts []*typesv1.ConceptRef, _ *repov2.ConceptEvidence, _ error) {
	start, wider := m.find(filter.GetConcept()), filter.GetExpansion()
	if id := filter.GetConcept().GetSchemeId(); m.schemes[id] == nil {
		return nil, nil, errs.New(repov2.Reason_SCHEME_NOT_MOUNTED, "filter.concept: %s", newUnmountedError(id))
	}
	if start == nil {
		return nil, nil, errs.NewMalformed("filter.concept: %s", newUnknownConceptError(filter.GetConcept()))
	}
	e, evidence := expansion{seen: map[*node]bool{}, limit: m.MaxExpansion}, &repov2.ConceptEvidence{}
	if e.add(start); wider.GetNarrower() {
		e.follow(func(n *node) []*node { return n.narrower })
	}
	e.follow(func(n *node) []*node { return slices.Concat(n.exact, n.replaces) })
	for _, n := range e.nodes {
		if m.skip(evidence, n, "exact_match", n.lostExact); wider.GetCloseMatch() {
			e.add(n.close...)
			m.skip(evidence, n, "close_match", n.lostClose)
		}
	}
	if len(e.nodes) > e.limit {
		return nil, nil, errs.NewLimitExceeded("filter.concept: it expands to more than %d concepts (DOCKET_MAX_CONCEPT_EXPANSION)", e.limit)
	}
	consulted := map[*scheme]bool{}
	for _, n := range e.nodes {
		if concepts = append(concepts, n.ref()); !consulted[n.scheme] {
			consulted[n.scheme] = true
			evidence.Schemes = append(evidence.Schemes, &repov2.ConsultedScheme{SchemeId: n.scheme.id, Version: n.scheme.version})
		}
	}
	evidence.ConceptCount = int32(len(concepts))
	return concepts, evidence, nil
}

func (n *node) ref() *typesv1.ConceptRef {
	return &typesv1.ConceptRef{SchemeId: n.scheme.id, ConceptId: n.GetConceptId()}
}

func (m *Mounts) skip(evidence *repov2.ConceptEvidence, from *node, relation string, lost []*typesv1.ConceptMapping) {
	evidence.SkippedMappingCount += int32(len(lost))
	for _, mapping := range lost[:min(len(lost), maxSkipped-len(evidence.GetSkippedMappings()))] {
		to, reason := mapping.GetConcept(), "no mounted concept has that IRI"
		if to != nil && m.schemes[to.GetSchemeId()] == nil {
			reason = "its scheme is not mounted"
		} else if to != nil {
			reason = "its scheme has no such concept"
		}
		evidence.SkippedMappings = append(evidence.SkippedMappings, &repov2.SkippedMapping{
			Source: from.ref(), Relation: relation, Target: cmp.Or(mapping.GetIri(), to.GetSchemeId()+":"+to.GetConceptId()), Reason: reason,
		})
	}
}

package listing

import (
	"bytes"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/projection"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// Matcher applies a listing's scope and filter to any revision, where a listing sees only current ones.
type Matcher struct {
	prefix string
	filter *repov2.DocumentFilter
	// A revision must have all of saveTerms and coreTerms, and one of concepts if the filter names a concept.
	saveTerms, coreTerms []term
	concepts             map[term]bool
	// conceptError is set if that concept cannot be expanded on this host.
	conceptError error
}

// NewMatcher returns the matcher for a request that has passed its buf.validate rules.
func (l *Lister) NewMatcher(req *repov2.ListDocumentsRequest) (*Matcher, error) {
	prefix, err := getCallNumberPrefix(req)
	if err != nil {
		return nil, err
	}
	m := &Matcher{prefix: prefix, filter: req.GetFilter(), concepts: map[term]bool{}}
	v := newTermBuilder(req.GetAccountId())
	for _, t := range v.getRequiredTerms(m.filter) {
		if t[kindAt] == ofCore {
			m.coreTerms = append(m.coreTerms, t)
		} else {
			m.saveTerms = append(m.saveTerms, t)
		}
	}
	if m.filter.GetConcept() != nil {
		concepts, _, err := l.concepts.Expand(m.filter.GetConcept())
		m.conceptError = err
		for _, concept := range concepts {
			m.concepts[v.concept(concept)] = true
		}
	}
	return m, nil
}

// InScope reports whether a call number is in the request's account, graph and node.
func (m *Matcher) InScope(address *repov2.NodeAddress) bool {
	return strings.HasPrefix(document.CallNumber(address), m.prefix)
}

// Matches reports whether the listing would show a revision in scope if that were current.
// It calls loadCore only if all else matches and the filter has a condition on CORE.
func (m *Matcher) Matches(revision *catalog.Revision, loadCore func() (*projection.Core, error)) (bool, error) {
	filter, accession := m.filter, revision.Accession
	if !isInWindow(encodeTime(accession.GetCommittedAt()), filter.GetCommittedAfter(), filter.GetCommittedBefore()) {
		return false, nil
	}
	if !containsAll(newTermBuilder(accession.GetAddress().GetAccountId()).getSaveTerms(accession), m.saveTerms) {
		return false, nil
	}
	if part := filter.GetNeedsPart(); part != nil {
		if accession.GetTombstone() || slices.Contains(findDoneParts(revision.Contents), partName(part)) {
			return false, nil
		}
	}
	filtersExpiry := filter.GetExpiresAfter() != nil || filter.GetExpiresBefore() != nil
	if len(m.coreTerms) == 0 && filter.GetConcept() == nil && !filtersExpiry {
		return true, nil
	}
	if accession.GetTombstone() {
		return false, nil
	}
	loaded, err := loadCore()
	if err != nil {
		return false, err
	}
	core := newCoreColumns(accession.GetAddress(), loaded)
	if !containsAll(core.terms, m.coreTerms) {
		return false, nil
	}
	if filtersExpiry && !isInWindow(core.expiry, filter.GetExpiresAfter(), filter.GetExpiresBefore()) {
		return false, nil
	}
	if filter.GetConcept() == nil {
		return true, nil
	}
	return slices.ContainsFunc(core.terms, func(t term) bool { return m.concepts[t] }), m.conceptError
}

func containsAll(terms, required []term) bool {
	return !slices.ContainsFunc(required, func(t term) bool { return !slices.Contains(terms, t) })
}

func isInWindow(encodedTime []byte, since, until *timestamppb.Timestamp) bool {
	low, high := encodeTimeRange(since, until)
	return bytes.Compare(encodedTime, low) >= 0 && bytes.Compare(encodedTime, high) < 0
}

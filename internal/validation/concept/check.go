package concept

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	typesv1 "github.com/docket/docket/proto/ai/protomolt/proto/types/v1"
)

const (
	maxID      = 1024
	idForm     = "1 to 1024 bytes in Unicode's form NFC, with no control character and no space at either end"
	schemeForm = "1 to 128 letters, digits, dots, dashes or underscores"
)

var schemeID = regexp.MustCompile(`^[A-Za-z0-9._-]{1,128}$`)

func canonical(id string) bool {
	return id != "" && len(id) <= maxID && id == strings.TrimSpace(id) && !strings.ContainsFunc(id, unicode.IsControl) && norm.NFC.IsNormalString(id)
}

// Validate returns why a scheme cannot be mounted, or nil.
func Validate(s *typesv1.ConceptScheme) error {
	if !schemeID.MatchString(s.GetSchemeId()) {
		return fmt.Errorf("the scheme id %q must be %s", s.GetSchemeId(), schemeForm)
	}
	if len(s.GetConcepts()) == 0 {
		return errors.New("the scheme has no concept")
	}
	ids := map[string]bool{}
	for _, c := range s.GetConcepts() {
		switch id := c.GetConceptId(); {
		case !canonical(id):
			return fmt.Errorf("the concept id %.200q must be %s", id, idForm)
		case ids[id]:
			return fmt.Errorf("two concepts have the id %q", id)
		case len(c.GetReplacedBy()) > 0 && !c.GetDeprecated():
			return fmt.Errorf("the concept %q is replaced, but not deprecated", id)
		}
		ids[c.GetConceptId()] = true
	}
	for _, c := range s.GetConcepts() {
		for _, other := range slices.Concat(c.GetBroader(), c.GetRelated(), c.GetReplacedBy()) {
			if !ids[other] {
				return fmt.Errorf("the concept %q refers to %.200q, which the scheme lacks", c.GetConceptId(), other)
			}
		}
	}
	return nil
}

// Check returns the rule that a tag breaks in a field that is bound to some schemes, if any.
func (m *Mounts) Check(tag *typesv1.ConceptRef, bound []string) (rule, message string) {
	switch in := tag.GetSchemeId(); {
	case !schemeID.MatchString(in) || !canonical(tag.GetConceptId()):
		return "concept.canonical", "a scheme id is " + schemeForm + ", and a concept id " + idForm
	case !slices.Contains(bound, in):
		return "concept.scheme", fmt.Sprintf("this field takes concepts of %q, not of %q", bound, in)
	case m.schemes[in] == nil:
		return "concept.unmounted", newUnmountedError(in)
	case m.find(tag) == nil:
		return "concept.member", newUnknownConceptError(tag)
	}
	return "", ""
}

func newUnmountedError(id string) string {
	return fmt.Sprintf("this host has not mounted the scheme %q (DOCUMENT_PLATFORM_CONCEPT_SCHEMES)", id)
}

func newUnknownConceptError(ref *typesv1.ConceptRef) string {
	return fmt.Sprintf("the scheme %q has no concept %q", ref.GetSchemeId(), ref.GetConceptId())
}

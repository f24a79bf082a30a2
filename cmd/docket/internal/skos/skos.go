// Package skos turns a SKOS vocabulary in Turtle into a concept scheme.
package skos

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/cmd/docket/internal/turtle"
	"github.com/docket/docket/internal/validation/concept"
	typesv1 "github.com/docket/docket/proto/ai/protomolt/proto/types/v1"
)

const (
	skos    = "http://www.w3.org/2004/02/skos/core#"
	owl     = "http://www.w3.org/2002/07/owl#"
	dcterms = "http://purl.org/dc/terms/"
)

// Options are the choices of an import.
type Options struct {
	SchemeID string
	// Version is by default the start of a digest of the concepts.
	Version string
	// WholeIRIs makes a concept's id its IRI, in place of what follows the last slash or hash there.
	WholeIRIs bool
}

// importer has the concepts by their IRIs.
type importer struct {
	concepts map[string]*typesv1.Concept
	seen     map[turtle.Triple]bool
	outside  int
}

// Import takes all the concepts in a text as one scheme. It also counts the broader, narrower,
// related and replacement statements that it leaves out, since their other end is not among them.
func Import(text string, options Options) (scheme *typesv1.ConceptScheme, outside int, _ error) {
	var triples []turtle.Triple
	im := importer{concepts: map[string]*typesv1.Concept{}, seen: map[turtle.Triple]bool{}}
	err := turtle.Parse(text, func(t turtle.Triple) {
		if triples = append(triples, t); t.Subject.Kind == turtle.IRI && makesConcept(t) {
			im.concepts[t.Subject.Text] = &typesv1.Concept{Iri: t.Subject.Text}
		}
	})
	if err != nil {
		return nil, 0, fmt.Errorf("line %w", err)
	}
	scheme = &typesv1.ConceptScheme{}
	if scheme.Concepts, err = im.name(options.WholeIRIs); err != nil {
		return nil, 0, err
	}
	for _, t := range triples {
		if c := im.concepts[t.Subject.Text]; c != nil && t.Subject.Kind == turtle.IRI && im.first(t) {
			im.state(c, t.Predicate, t.Object)
		}
	}
	encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(scheme)
	scheme.SchemeId, scheme.Version = options.SchemeID, cmp.Or(options.Version, fmt.Sprintf("%.6x", sha256.Sum256(encoded)))
	return scheme, im.outside, cmp.Or(err, concept.Validate(scheme))
}

// makesConcept reports whether a statement says, or by the rules of SKOS implies, that its subject is a concept.
func makesConcept(t turtle.Triple) bool {
	if t.Predicate == turtle.RDF+"type" {
		return t.Object.Text == skos+"Concept"
	}
	return t.Predicate == skos+"broader" || t.Predicate == skos+"narrower" || t.Predicate == skos+"topConceptOf"
}

func (im *importer) name(wholeIRIs bool) (concepts []*typesv1.Concept, _ error) {
	owners := map[string]string{}
	for _, iri := range slices.Sorted(maps.Keys(im.concepts)) {
		id := iri
		if !wholeIRIs {
			id = strings.TrimRight(iri, "/#")
			id = id[strings.LastIndexAny(id, "/#")+1:]
		}
		if id = norm.NFC.String(id); owners[id] != "" {
			return nil, fmt.Errorf("<%s> and <%s> would both have the id %q; --whole-iris keeps them apart", owners[id], iri, id)
		}
		owners[id], im.concepts[iri].ConceptId = iri, id
		concepts = append(concepts, im.concepts[iri])
	}
	return concepts, nil
}

func (im *importer) first(t turtle.Triple) bool {
	seen := im.seen[t]
	im.seen[t] = true
	return !seen
}

func (im *importer) state(c *typesv1.Concept, predicate string, object turtle.Term) {
	label := func(to *[]*typesv1.ConceptLabel) {
		*to = append(*to, &typesv1.ConceptLabel{Text: object.Text, Language: object.Language})
	}
	mapping := func(to *[]*typesv1.ConceptMapping) {
		*to = append(*to, &typesv1.ConceptMapping{Target: &typesv1.ConceptMapping_Iri{Iri: object.Text}})
	}
	switch predicate {
	case skos + "prefLabel":
		label(&c.PrefLabels)
	case skos + "altLabel":
		label(&c.AltLabels)
	case skos + "hiddenLabel":
		label(&c.HiddenLabels)
	case skos + "notation":
		c.Notations = append(c.Notations, object.Text)
	case owl + "deprecated":
		c.Deprecated = c.GetDeprecated() || object.Text == "true" || object.Text == "1"
	case skos + "exactMatch":
		mapping(&c.ExactMatch)
	case skos + "closeMatch":
		mapping(&c.CloseMatch)
	case skos + "broadMatch":
		mapping(&c.BroadMatch)
	case skos + "narrowMatch":
		mapping(&c.NarrowMatch)
	case skos + "relatedMatch":
		mapping(&c.RelatedMatch)
	case skos + "broader", skos + "narrower", skos + "related", dcterms + "isReplacedBy", dcterms + "replaces":
		if other := im.concepts[object.Text]; other != nil {
			im.relate(c, predicate, other)
		} else {
			im.outside++
		}
	}
}

// relate records a relation once, from whichever end it is stated.
func (im *importer) relate(c *typesv1.Concept, predicate string, other *typesv1.Concept) {
	add := func(from *typesv1.Concept, list *[]string, kind string, to *typesv1.Concept) {
		if im.first(turtle.Triple{Subject: turtle.Term{Text: from.GetIri()}, Predicate: kind, Object: turtle.Term{Text: to.GetIri()}}) {
			*list = append(*list, to.GetConceptId())
		}
	}
	if predicate == skos+"narrower" || predicate == dcterms+"replaces" {
		c, other = other, c
	}
	switch predicate {
	case skos + "broader", skos + "narrower":
		add(c, &c.Broader, "broader", other)
	case skos + "related":
		add(c, &c.Related, "related", other)
		add(other, &other.Related, "related", c)
	default:
		c.Deprecated = true
		add(c, &c.ReplacedBy, "replaced", other)
	}
}

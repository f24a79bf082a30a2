// Package turtle reads RDF in the Turtle syntax, of which N-Triples is a part.
package turtle

import (
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// RDF is the namespace of rdf:type and of lists.
const RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"

const maxNesting = 1000

// Kind is what a term is.
type Kind int

// The kinds of term.
const (
	IRI Kind = iota
	Blank
	Literal
)

// Term is a node of a graph. A literal keeps its text and language, and not its datatype.
type Term struct {
	Kind           Kind
	Text, Language string
}

// Triple is one statement.
type Triple struct {
	Subject   Term
	Predicate string
	Object    Term
}

type parser struct {
	scanner
	base          *url.URL
	prefixes      map[string]string
	emit          func(Triple)
	blanks, depth int
}

// Parse passes emit each statement of a text. Its error begins with the line.
func Parse(text string, emit func(Triple)) error {
	p := &parser{text: text, rest: text, prefixes: map[string]string{}, emit: emit}
	for p.checkEncoding(); p.skip() != ""; {
		p.statement()
	}
	return p.err
}

func (p *parser) statement() {
	word := p.take(directive)
	if word == nil {
		// Only a list of properties in brackets may stand alone.
		alone := strings.HasPrefix(p.rest, "[")
		if subject := p.node(); !alone || !strings.HasPrefix(p.skip(), ".") {
			p.properties(subject)
		}
		p.expect(".")
		return
	}
	if strings.EqualFold(word[2], "base") {
		p.base, _ = parseIRI(p.iri())
	} else if name := p.take(prefixedName); name == nil || name[2] != "" {
		p.fail("a prefix such as skos:")
	} else {
		p.prefixes[name[1]] = p.iri()
	}
	if word[1] == "@" {
		p.expect(".")
	}
}

func (p *parser) properties(subject Term) {
	for more := true; more; {
		predicate := RDF + "type"
		if !p.keyword("a") {
			predicate = p.iri()
		}
		for listed := true; listed; listed = p.accept(",") {
			p.emit(Triple{subject, predicate, p.object()})
		}
		for more = false; p.accept(";"); {
			more = p.skip() != "" && p.rest[0] != '.' && p.rest[0] != ']'
		}
	}
}

func (p *parser) object() Term {
	if text, ok := p.quoted(); ok {
		term := Term{Kind: Literal, Text: text}
		if tag := p.take(languageTag); tag != nil {
			term.Language = tag[1]
		} else if p.accept("^^") {
			p.iri()
		}
		return term
	}
	if digits := p.take(number); digits != nil {
		return Term{Kind: Literal, Text: digits[0]}
	}
	for _, truth := range []string{"true", "false"} {
		if p.keyword(truth) {
			return Term{Kind: Literal, Text: truth}
		}
	}
	return p.node()
}

func (p *parser) node() Term {
	if p.depth++; p.depth > maxNesting {
		p.stop("brackets nest more than %d deep", maxNesting)
	}
	defer func() { p.depth-- }()
	switch {
	case p.accept("["):
		blank := p.blank()
		if !p.accept("]") {
			p.properties(blank)
			p.expect("]")
		}
		return blank
	case p.accept("("):
		return p.list()
	}
	if label := p.take(blankLabel); label != nil {
		return Term{Kind: Blank, Text: label[0]}
	}
	return Term{Text: p.iri()}
}

func (p *parser) blank() Term {
	p.blanks++
	return Term{Kind: Blank, Text: strconv.Itoa(p.blanks)}
}

func (p *parser) list() Term {
	var items []Term
	for !p.accept(")") && p.err == nil {
		items = append(items, p.object())
	}
	rest := Term{Text: RDF + "nil"}
	for _, item := range slices.Backward(items) {
		cell := p.blank()
		p.emit(Triple{cell, RDF + "first", item})
		p.emit(Triple{cell, RDF + "rest", rest})
		rest = cell
	}
	return rest
}

func (p *parser) iri() string {
	if reference := p.take(iriReference); reference != nil {
		return p.resolve(p.unescape(reference[1]))
	}
	name := p.take(prefixedName)
	if name == nil {
		p.fail("an IRI")
		return ""
	}
	namespace, declared := p.prefixes[name[1]]
	if !declared {
		p.stop("the prefix %s: is not declared", name[1])
	}
	return namespace + strings.ReplaceAll(name[2], `\`, "")
}

// parseIRI escapes the percent signs, so that they come out of resolve as they went in.
func parseIRI(text string) (*url.URL, error) { return url.Parse(strings.ReplaceAll(text, "%", "%25")) }

// resolve keeps a reference's own characters, where net/url would percent-encode them.
func (p *parser) resolve(reference string) string {
	relative, err := parseIRI(reference)
	if p.base == nil || err != nil || relative.IsAbs() {
		return reference
	}
	path, _, _ := strings.Cut(reference, "#")
	resolved, _, _ := strings.Cut(p.base.ResolveReference(relative).String(), "#")
	if plain, err := url.PathUnescape(resolved); err == nil {
		resolved = plain
	}
	return resolved + reference[len(path):]
}

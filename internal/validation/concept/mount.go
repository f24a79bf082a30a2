// Package concept holds the concept schemes that a host has mounted. It decides which tags are valid, and expands a filter's concept.
package concept

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"google.golang.org/protobuf/proto"

	typesv1 "github.com/docket/docket/proto/ai/protomolt/proto/types/v1"
)

// Mounts are the schemes of one host. They never change.
type Mounts struct {
	// MaxExpansion is the most concepts that one filter may reach.
	MaxExpansion int
	schemes      map[string]*scheme
}

type scheme struct {
	id, version string
	concepts    map[string]*node
}

// node is a concept with the edges that an expansion follows.
type node struct {
	*typesv1.Concept
	scheme                           *scheme
	narrower, replaces, exact, close []*node
	// The mappings that lead to nothing that is mounted.
	lostExact, lostClose []*typesv1.ConceptMapping
}

// Mount reads a list of folders, files and id=path pairs, with commas or semicolons between.
func Mount(list string, maxExpansion int) (*Mounts, error) {
	m := &Mounts{MaxExpansion: maxExpansion, schemes: map[string]*scheme{}}
	var all []*node
	for item := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' || r == ';' }) {
		files, err := listFiles(strings.TrimSpace(item))
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			nodes, err := m.add(file)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", file.path, err)
			}
			all = append(all, nodes...)
		}
	}
	m.connect(all)
	return m, nil
}

// schemeFile has an id unless the file is to name itself.
type schemeFile struct{ id, path string }

func stem(path string) string { return strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)) }

func listFiles(item string) (files []schemeFile, _ error) {
	if id, path, paired := strings.Cut(item, "="); paired && schemeID.MatchString(strings.TrimSpace(id)) {
		return []schemeFile{{strings.TrimSpace(id), strings.TrimSpace(path)}}, nil
	}
	if item == "" {
		return nil, nil
	}
	if info, err := os.Stat(item); err != nil || !info.IsDir() {
		return []schemeFile{{path: item}}, err
	}
	entries, err := os.ReadDir(item)
	for _, entry := range entries {
		if name := entry.Name(); name[0] != '.' && (filepath.Ext(name) == ".pb" || filepath.Ext(name) == ".binpb") {
			files = append(files, schemeFile{stem(name), filepath.Join(item, name)})
		}
	}
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("%s holds no .pb or .binpb file", item)
	}
	return files, err
}

func (m *Mounts) add(file schemeFile) (nodes []*node, _ error) {
	encoded, err := os.ReadFile(file.path)
	if err != nil {
		return nil, err
	}
	stated := &typesv1.ConceptScheme{}
	if proto.Unmarshal(encoded, stated) != nil {
		return nil, fmt.Errorf(`it is not an encoded %s; "docket concepts import" makes one from Turtle`, proto.MessageName(stated))
	}
	stated.SchemeId = cmp.Or(file.id, stated.GetSchemeId(), stem(file.path))
	if err := Validate(stated); err != nil {
		return nil, err
	}
	if m.schemes[stated.GetSchemeId()] != nil {
		return nil, fmt.Errorf("the scheme %q is mounted twice", stated.GetSchemeId())
	}
	s := &scheme{id: stated.GetSchemeId(), version: stated.GetVersion(), concepts: map[string]*node{}}
	for _, concept := range stated.GetConcepts() {
		n := &node{Concept: concept, scheme: s}
		s.concepts[concept.GetConceptId()], nodes = n, append(nodes, n)
	}
	m.schemes[s.id] = s
	return nodes, nil
}

// connect turns each statement round, since an expansion goes from parent to child and from successor to what it replaced.
func (m *Mounts) connect(all []*node) {
	byIRI := map[string][]*node{}
	for _, n := range all {
		if n.GetIri() != "" {
			byIRI[n.GetIri()] = append(byIRI[n.GetIri()], n)
		}
	}
	pair := func(n *node, mappings []*typesv1.ConceptMapping, edges func(*node) *[]*node) (lost []*typesv1.ConceptMapping) {
		for _, mapping := range mappings {
			others := byIRI[mapping.GetIri()]
			if other := m.find(mapping.GetConcept()); other != nil {
				others = []*node{other}
			}
			for _, other := range others {
				*edges(n), *edges(other) = append(*edges(n), other), append(*edges(other), n)
			}
			if len(others) == 0 {
				lost = append(lost, mapping)
			}
		}
		return lost
	}
	for _, n := range all {
		for _, id := range n.GetBroader() {
			n.scheme.concepts[id].narrower = append(n.scheme.concepts[id].narrower, n)
		}
		for _, id := range n.GetReplacedBy() {
			n.scheme.concepts[id].replaces = append(n.scheme.concepts[id].replaces, n)
		}
		n.lostExact = pair(n, n.GetExactMatch(), func(n *node) *[]*node { return &n.exact })
		n.lostClose = pair(n, n.GetCloseMatch(), func(n *node) *[]*node { return &n.close })
	}
}

func (m *Mounts) find(ref *typesv1.ConceptRef) *node {
	if s := m.schemes[ref.GetSchemeId()]; s != nil {
		return s.concepts[ref.GetConceptId()]
	}
	return nil
}

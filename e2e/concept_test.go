package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/cmd/docket/host"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	typesv1 "github.com/docket/docket/proto/ai/protomolt/proto/types/v1"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

const (
	turtlePrefixes = `@prefix skos: <http://www.w3.org/2004/02/skos/core#> . @prefix dc: <http://purl.org/dc/terms/> .
		@prefix t: <https://example.com/topics/> . @prefix o: <https://example.com/other#> . `
	topicsTurtle = turtlePrefixes + `
		t:money a skos:Concept ; skos:narrower t:tax ; skos:closeMatch o:wealth, <https://example.com/lost> .
		t:tax a skos:Concept . t:vat skos:broader t:tax . t:sport a skos:Concept .
		t:coin a skos:Concept ; dc:isReplacedBy t:cash . t:cash a skos:Concept ; dc:isReplacedBy t:money .`
	otherTurtle = turtlePrefixes + `
		o:geld a skos:Concept ; skos:exactMatch t:money, <https://example.com/gone> . o:wealth a skos:Concept ; skos:closeMatch t:sport .`
)

// withConcepts returns an account with the memo schema, on a host that has mounted topics and other.
func withConcepts(t *testing.T) *fixture {
	t.Parallel()
	bare := bareFixture(t)
	dir := bare.tree(map[string]string{"topics.ttl": topicsTurtle, "other.ttl": otherTurtle, "mounted/notes.txt": ""})
	bare.command(nil, "concepts", "import", dir+"/topics.ttl", "--scheme", "topics", "--version", "v1", "-o", dir+"/mounted/topics.binpb").ok()
	bare.command(nil, "concepts", "import", dir+"/other.ttl", "--scheme", "renamed", "--version", "v2", "-o", dir+"/x").ok()
	f := own(t, func(c *host.Config) { c.ConceptSchemePaths, c.MaxConceptExpansion = dir+"/mounted; other="+dir+"/x", 6 })
	f.register(f.compile(memos))
	return f
}

func conceptOf(name string) *typesv1.ConceptRef {
	scheme, concept, _ := strings.Cut(name, ":")
	return &typesv1.ConceptRef{SchemeId: scheme, ConceptId: concept}
}

func tagged(name string) string {
	return fmt.Sprintf(`"topics": [{"scheme_id": %q, "concept_id": %q}]`, conceptOf(name).GetSchemeId(), conceptOf(name).GetConceptId())
}

func (f *fixture) about(name string, narrower, closeMatch bool) (*repov2.ListDocumentsResponse, error) {
	return f.Documents.ListDocuments(f.ctx, &repov2.ListDocumentsRequest{AccountId: f.account, Filter: &repov2.DocumentFilter{
		Concept: &repov2.ConceptFilter{Concept: conceptOf(name), Expansion: &repov2.ConceptExpansion{Narrower: narrower, CloseMatch: closeMatch}},
	}})
}

func TestConceptFilterExpands(t *testing.T) {
	f := withConcepts(t)
	for name := range strings.FieldsSeq("topics:money topics:tax topics:vat topics:sport topics:coin other:geld other:wealth") {
		f.save(f.memo(conceptOf(name).GetConceptId(), 0, `"sections": [{}, {`+tagged(name)+`}]`))
	}
	f.save(f.request(f.doc("parsed", `{"parser_results": {"p": {"result": {`+memoType+`, `+tagged("topics:money")+`}}}}`), 0))
	f.save(f.memo("mapped", 0, `"by_name": {"k": {`+tagged("topics:money")+`}}, "unbound": {"scheme_id": "topics", "concept_id": "money"}`))

	found := func(name string, narrower, closeMatch bool) string {
		return strings.Join(idsOf(must(f.about(name, narrower, closeMatch)).GetDocuments()), " ")
	}
	f.Equal("coin geld money", found("topics:money", false, false))
	f.Equal("coin geld money", found("other:geld", false, false))
	f.Equal("coin", found("topics:coin", true, true))
	f.Equal("coin geld money tax vat", found("topics:money", true, false))
	f.Equal("coin geld money wealth", found("topics:money", false, true))
	f.Equal("sport wealth", found("topics:sport", false, true))

	page := must(f.about("topics:money", false, true))
	f.same(&repov2.ConceptTag{FieldPath: "structured_data.sections[1].topics", Concept: conceptOf("topics:coin")}, page.GetDocuments()[0].GetLookup().GetTags()[0])
	f.same(&repov2.ConceptEvidence{
		ConceptCount: 5, Schemes: []*repov2.ConsultedScheme{{SchemeId: "topics", Version: "v1"}, {SchemeId: "other", Version: "v2"}}, SkippedMappingCount: 2,
		SkippedMappings: []*repov2.SkippedMapping{
			{Source: conceptOf("topics:money"), Relation: "close_match", Target: "https://example.com/lost", Reason: "no mounted concept has that IRI"},
			{Source: conceptOf("other:geld"), Relation: "exact_match", Target: "https://example.com/gone", Reason: "no mounted concept has that IRI"},
		},
	}, page.GetConceptEvidence())

	_, err := f.about("topics:money", true, true)
	f.fails(err, codes.InvalidArgument, repov2.Reason_LIMIT_EXCEEDED, "more than 6")
	_, err = f.about("topics:nope", false, false)
	f.fails(err, codes.InvalidArgument, repov2.Reason_MALFORMED_REQUEST, "nope")
	_, err = warm.fixture(t).about("topics:money", false, false)
	f.fails(err, codes.FailedPrecondition, repov2.Reason_SCHEME_NOT_MOUNTED, "topics")

	f.save(f.memo("index", 0, `"see": [{"dynamic_target": {"filter": {"concept": {"concept": {"scheme_id": "topics", "concept_id": "tax"}, "expansion": {"narrower": true}}}}}]`))
	f.Equal([]string{"tax", "vat"}, f.resolve("index", 0))
	f.save(f.memo("tax", 1, tagged("topics:sport")))
	f.Equal([]string{"vat"}, f.resolve("index", 0))
	f.Contains(f.docket("ls", "--concept", "topics:tax", "--narrower").ok(), "vat")
}

func TestTagsAreDecidedAtTheSave(t *testing.T) {
	f := withConcepts(t)
	for rule, fields := range map[string]string{
		"concept.member": tagged("topics:nope"), "concept.unmounted": tagged("absent:money"), "concept.scheme": tagged("third:money"),
		"concept.canonical": tagged("topics:money "), "concept.field_type": `"no_tag": "money"`,
		"concept.map_value": `"by_name": {"k": {"packed": {` + memoType + `, ` + tagged("topics:money") + `}}}`,
	} {
		f.rejects(f.memo("d", 0, fields), repov2.Reason_VALIDATION_FAILED, rule)
		f.rejects(f.request(f.doc("d", `{"parser_results": {"p": {"result": {`+memoType+`, `+fields+`}}}}`), 0), repov2.Reason_VALIDATION_FAILED, rule)
	}
	deep := strings.Repeat(`"sections": [{`, 90) + tagged("topics:money") + strings.Repeat(`}]`, 90)
	f.rejects(f.memo("d", 0, deep), repov2.Reason_VALIDATION_FAILED, "concept-catalog-storable")
	f.holds(0)
}

func TestBadMountsStopTheHost(t *testing.T) {
	f := shared(t)
	scheme := func(concepts ...*typesv1.Concept) string {
		return string(must(proto.Marshal(&typesv1.ConceptScheme{Concepts: concepts})))
	}
	dir := f.tree(map[string]string{
		"good.pb": scheme(&typesv1.Concept{ConceptId: "a"}), "text.ttl": topicsTurtle, "empty.pb": "", "none/x": "",
		"orphan.pb": scheme(&typesv1.Concept{ConceptId: "a", Broader: []string{"b"}}), "twins.pb": scheme(&typesv1.Concept{ConceptId: "a"}, &typesv1.Concept{ConceptId: "a"}),
	})
	for list, words := range map[string]string{
		"/good.pb,good=/good.pb": "mounted twice", "/missing": "no such file", "/text.ttl": "docket concepts import", "/empty.pb": "no concept",
		"/orphan.pb": `refers to "b"`, "/twins.pb": "two concepts", "/none": "holds no .pb",
	} {
		config := f.config
		config.ConceptSchemes = strings.ReplaceAll(list, "/", dir+"/")
		_, err := host.Start(f.ctx, config)
		f.ErrorContains(err, words)
		f.ErrorContains(err, "DOCUMENT_PLATFORM_CONCEPT_SCHEMES")
	}
}

// With DOCKET_SAMPLES, the counts are those that rdflib finds in the Physics Subject Headings.
func TestImportOfAWholeVocabulary(t *testing.T) {
	t.Parallel()
	bare := bareFixture(t)
	path, summary, descendants := filepath.Join(os.Getenv("DOCKET_SAMPLES"), "skos", "physh_skos_compat.ttl"),
		"3925 concepts, 397 with several parents", map[string]int{"Magnetism": 92, "Superconductivity": 34}
	if _, err := os.Stat(path); err != nil {
		path = filepath.Join(bare.tree(map[string]string{"t.ttl": topicsTurtle + `t:tax skos:prefLabel "Tax"@en .`}), "t.ttl")
		summary, descendants = "6 concepts, 0 with several parents", map[string]int{"Tax": 1}
	}
	out, scheme := filepath.Join(t.TempDir(), "out.binpb"), &typesv1.ConceptScheme{}
	bare.Contains(bare.command(nil, "concepts", "import", path, "--scheme", "topics", "-o", out).ok(), summary)
	bare.NoError(proto.Unmarshal(must(os.ReadFile(out)), scheme))
	f := own(t, func(c *host.Config) { c.ConceptSchemes = out })
	f.register(f.compile(memos))
	for _, concept := range scheme.GetConcepts() {
		for _, label := range concept.GetPrefLabels() {
			if want, ok := descendants[label.GetText()]; ok {
				name := "topics:" + concept.GetConceptId()
				f.save(f.memo(label.GetText(), 0, tagged(name)))
				page := must(f.about(name, true, false))
				f.Equal(want, int(page.GetConceptEvidence().GetConceptCount())-1)
				f.Contains(idsOf(page.GetDocuments()), label.GetText())
				delete(descendants, label.GetText())
			}
		}
	}
	f.Empty(descendants)
}

func (f *fixture) projections() (rows string) {
	f.NoError(f.db.QueryRow(f.ctx, `SELECT concat_ws(E'\n',
		(SELECT string_agg(e::text, E'\n' ORDER BY call_number) FROM entries e), (SELECT string_agg(p::text, E'\n' ORDER BY p) FROM postings p),
		(SELECT string_agg(l::text, E'\n' ORDER BY l) FROM links l))`).Scan(&rows))
	return rows
}

func TestRebuildGivesTheSameRows(t *testing.T) {
	f := withConcepts(t)
	bystander := f.fixture(t)
	bystander.save(bystander.request(bystander.titled("d", "T"), 0))
	f.populate(150)
	for _, id := range []string{"linking", "deleted", "revived", "carried"} {
		f.save(f.memo(id, 0, tagged("topics:vat")+`, "see": [{"dynamic_target": {}}, `+f.to("1", 0)+`]`))
	}
	f.remove("deleted")
	f.remove("revived")
	f.registerBreaking(f.compile(`message Memo {}`))
	f.save(f.request(f.doc("revived", `{"parser_results": {"p": {}}}`), 2, parsed))
	f.save(f.request(f.doc("carried", `{"parser_results": {"p": {}}}`), 1, parsed))
	f.save(f.request(f.doc("coreless", `{"parser_results": {"p": {}}}`), 0, parsed))
	f.Error(f.try(f.request(f.packed("rejected", unknownURL, nil), 0)))
	before := f.projections()
	f.Equal(3, f.count(`links`))

	const ours = ` WHERE position(convert_to($1, 'UTF8') IN call_number) = 1`
	for _, damage := range [][]string{
		{`DELETE FROM entries`, `DELETE FROM postings`, `DELETE FROM links`},
		{`UPDATE entries SET lookup = '', title_up = 'x', readers = '{PUBLIC}', terms = terms[2:], done = '{}'`, `UPDATE links SET relation = 'x', position = position + 10`},
		{`INSERT INTO postings SELECT term, call_number || 'x', time_up, title_up FROM postings`},
	} {
		for _, statement := range damage {
			f.exec(statement+ours, f.account)
		}
		f.NotEqual(before, f.projections())
		f.Equal("155 rebuilt, 0 damaged\n", f.docket("rebuild").ok())
		f.Equal(before, f.projections())
	}

	f.flipInline(int(f.manifest(f.at("linking"), 0).GetParts()[0].GetSizeBytes()), 10)
	rebuilt := must(f.Jobs.RebuildCatalog(f.ctx, &docketv1.RebuildCatalogRequest{AccountId: f.account}))
	f.Positive(rebuilt.GetDamaged())
	f.Equal(int64(155), rebuilt.GetRebuilt()+rebuilt.GetDamaged())
	f.Equal(before, f.projections())
}

package skos_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/cmd/docket/internal/skos"
	"github.com/docket/docket/internal/platform/fuzztest"
	"github.com/docket/docket/internal/validation/concept"
	typesv1 "github.com/docket/docket/proto/ai/protomolt/proto/types/v1"
)

// What imports has one version, and a host mounts it.
func FuzzImport(f *testing.F) {
	const prefixes = `@prefix s: <http://www.w3.org/2004/02/skos/core#> . @prefix d: <http://purl.org/dc/terms/> . @prefix : <http://e.example/> . `
	f.Add(`:a a s:Concept ; s:prefLabel "A"@en ; s:narrower :b ; s:related :c . :b a s:Concept ; s:prefLabel "B"@en . :c s:broader :a, :z ; s:prefLabel "C"@en .`, false)
	f.Add(`:a a s:Concept ; s:prefLabel "A"@en ; s:notation "1" ; d:replaces :b ; s:exactMatch <x:y> . :b s:topConceptOf :s ; s:prefLabel "B"@en ; s:altLabel "b"@de .`, true)
	f.Add(`:a s:broader :b . :b s:broader :a .`, false)
	path := filepath.Join(f.TempDir(), "s.binpb")
	f.Fuzz(func(t *testing.T, text string, wholeIRIs bool) {
		var (
			scheme *typesv1.ConceptScheme
			err    error
		)
		options := skos.Options{SchemeID: "s", WholeIRIs: wholeIRIs}
		if fuzztest.CheckAllocations(t, len(text), func() { scheme, _, err = skos.Import(prefixes+text, options) }); err != nil {
			return
		}
		twice, _, err := skos.Import(prefixes+text, options)
		require.NoError(t, err)
		require.Equal(t, scheme.GetVersion(), twice.GetVersion())
		encoded, err := proto.Marshal(scheme)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(path, encoded, 0o600))
		_, err = concept.Mount(path, 1)
		require.NoError(t, err)
	})
}

package typed

import (
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/reflect/protoreflect"

	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// A path gives an error, or one of the document's strings.
func FuzzTextPath(f *testing.F) {
	for _, seed := range []string{"search_metadata.body", `search_metadata.metadata["k\"."]`, "search_metadata.semantic_results[0].result_id", `parser_results["p"].result.x`, "doc_id.x[1]"} {
		f.Add(seed)
	}
	doc := &repov2.Document{DocId: "found", ParserResults: map[string]*repov2.ParserResult{"p": {}}, SearchMetadata: &repov2.SearchMetadata{
		Body: "found", Metadata: map[string]string{`k".`: "found"}, SemanticResults: []*repov2.SemanticResult{{ResultId: "found"}},
	}}
	f.Fuzz(func(t *testing.T, path string) {
		text, err := (&Part{Content: doc, opened: map[string]protoreflect.Message{}}).Text(path)
		require.True(t, text == "" || (text == "found" && err == nil), "%q", text)
	})
}

package codec_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/document/codec"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// Any document that decodes and splits merges back to the same bytes.
func FuzzSplit(f *testing.F) {
	f.Add(encode(f, &repov2.Document{
		DocId: "d", BlobBag: &repov2.BlobBag{Blobs: []*repov2.Blob{{BlobId: "b"}}}, ParserResults: map[string]*repov2.ParserResult{"p": {}},
		SearchMetadata: &repov2.SearchMetadata{
			Title: "t", SemanticResults: []*repov2.SemanticResult{{ResultId: "a"}, {ResultId: "a"}, {ResultId: "b"}},
			Segmentations: []*repov2.Segmentation{{SegmentationId: "s"}}, EmbeddingSets: []*repov2.EmbeddingSet{{SegmentationId: "s", EmbeddingSetId: "e"}},
		},
	}))
	f.Fuzz(func(t *testing.T, wire []byte) {
		doc, merged := &repov2.Document{}, &repov2.Document{}
		if proto.Unmarshal(wire, doc) != nil {
			return
		}
		parts, err := document.Split(doc)
		if err != nil {
			require.Regexp(t, `^search_metadata\.\w+\[\d+\]: `, err.Error())
			return
		}
		for _, part := range parts {
			require.NoError(t, codec.Merge(merged, encode(t, part.Content)))
		}
		require.Equal(t, encode(t, doc), encode(t, merged))
	})
}

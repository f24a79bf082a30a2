package document_test

import (
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/docket/docket/internal/document"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

func TestDigestsOfTheManual(t *testing.T) {
	manual, err := os.ReadFile("../../docs/pipelines.md")
	require.NoError(t, err)
	vectors := regexp.MustCompile(`(?m)^(\{.*\})\n([0-9a-f]{64})$`).FindAllSubmatch(manual, -1)
	require.Len(t, vectors, 3)
	for _, vector := range vectors {
		segmentation := &repov2.Segmentation{}
		require.NoError(t, protojson.Unmarshal(vector[1], segmentation))
		require.Equal(t, string(vector[2]), document.SegmentationDigest(segmentation))
	}
}

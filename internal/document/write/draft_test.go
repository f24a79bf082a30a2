package write

import (
	"encoding/hex"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/internal/auth"
	"github.com/docket/docket/internal/platform/limiter"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// If these digests change, recorded operations no longer replay.
func TestIntentOfARequestIsPinned(t *testing.T) {
	w := NewSubmitter(Config{SaveBytes: limiter.NewBufferLimiter("Save", 1000), Limits: Limits{Parts: 9, Blobs: 9, BlobBytes: 9}}, nil, nil, 0)
	req := &repov2.SaveDocumentRequest{}
	require.NoError(t, prototext.Unmarshal([]byte(`
		operation_id: "op" use_datasource_id: "files" expected {revision: 1}
		writes {selector {part: DOCUMENT_PART_BLOBS} action: WRITE_ACTION_PUT}
		document {doc_id: "d" ownership {account_id: "a"} blob_bag {blobs {blob_id: "inline" data: "x"} blobs {blob_id: "other" size_bytes: 3}}}`), req))
	before := proto.CloneOf(req)
	for uploadID, expected := range map[string]string{
		"":      "20163232b04d3ff0e01d736c213d1795a5289c955eca58c69ff6ac59d0607455",
		"other": "dd64f98650da9a83240d88b94aab00ecb73dbea8f6c23e1bc9a6ae2770f8c6a1",
	} {
		d, err := w.draftSave(KindSave, auth.Operator, req, &repov2.UploadHeader{BlobId: uploadID})
		require.NoError(t, err)
		require.Equal(t, expected, hex.EncodeToString(d.op.Intent.GetRequestSha256()))
		require.True(t, proto.Equal(before, req), "drafting leaves the request alone")
	}
}

package intent_test

import (
	"crypto/sha256"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/prototext"

	"github.com/docket/docket/internal/document/intent"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// The expected bytes are written out from the definition. If this fails, recorded operations no longer replay.
func TestDefinition(t *testing.T) {
	doc := &repov2.Document{}
	require.NoError(t, prototext.Unmarshal([]byte(`
		doc_id: "d"
		structured_data {type_url: "t" value: "\x08\x81\x00"}
		search_metadata {
			metadata {key: "b" value: "2"} metadata {key: "a" value: "1"}
			segmentations {offset_unit: OFFSET_UNIT_CODE_POINTS segments {start: -1 end: 300}}
			embedding_sets {embeddings {vector: [0, 2]}}
		}`), doc))
	doc.ProtoReflect().SetUnknown([]byte{0xb8, 0x3e, 0x01})
	none := &repov2.ExpectedRevision{Expected: &repov2.ExpectedRevision_None{None: true}}

	const end = "\x00\x00" // no more fields, and no unknown bytes
	expected := sha256.Sum256([]byte("\x23ai.protomolt.proto.repo.v2.Document" +
		"\x01\x01d" +
		"\x02" +
		"\x0c\x02" + "\x01a\x011" + "\x01b\x012" +
		"\x0e\x01" + "\x04\x03" + "\x05\x01" + "\x02\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01" + "\x03\xac\x02" + end + end +
		"\x0f\x01" + "\x06\x01" + "\x02\x02" + "\x00" + "\x80\x80\x80\x80\x80\x80\x80\x80\x40" + end + end +
		end +
		"\x04" + "\x01\x01t" + "\x02\x03\x08\x81\x00" + end +
		"\x00\x03\xb8\x3e\x01" +
		"\x2bai.protomolt.proto.repo.v2.ExpectedRevision" + "\x01\x01" + end))
	require.Equal(t, expected[:], intent.Digest(doc, none))
}

package frames_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/internal/platform/frames"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// A receiver agrees with protobuf's own decoder, whatever frame it held before.
func FuzzReceiver(f *testing.F) {
	f.Add([]byte("\x12\x03abc"), []byte("\x0a\x03\x12\x01b"))
	f.Add([]byte("\x12\x01a\x12\x01b"), []byte("\x12\x80\x00"))
	f.Add([]byte("\x12\x05a"), []byte{})
	f.Fuzz(func(t *testing.T, first, second []byte) {
		receiver := &frames.Receiver{Message: &repov2.UploadDocumentRequest{}}
		defer receiver.Close()
		for _, wire := range [][]byte{first, second} {
			expected := &repov2.UploadDocumentRequest{}
			refusal := proto.Unmarshal(wire, expected)
			err := frames.Codec.Unmarshal(mem.BufferSlice{mem.SliceBuffer(wire[:len(wire)/2]), mem.SliceBuffer(wire[len(wire)/2:])}, receiver)
			require.Equal(t, refusal == nil, err == nil)
			require.True(t, err != nil || proto.Equal(expected, receiver.Message))
		}
	})
}

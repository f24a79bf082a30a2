package format_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/e2e/fixture"
	"github.com/docket/docket/internal/extraction/format"
	"github.com/docket/docket/internal/platform/fuzztest"
	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
)

// A file is some spaces between two ends. What it is does not depend on how it arrives, and can be stored.
func FuzzExamine(f *testing.F) {
	for _, seed := range []string{"a,b\n1,2\n", "{\"a\":1}\n{}", "<html><p>", "\xff\xfea\x00\t\x00b\x00", `{\rtf1`, "%PDF-1.4", "Obj\x01", gzipped(nil)} {
		f.Add([]byte(seed), uint8(0), []byte{}, "a.csv")
	}
	for _, members := range [][]string{fixture.DOCX(""), fixture.OpenDocument("text", ""), fixture.EPUB("")} {
		f.Add(fixture.Zip(members...)[:30], uint8(130), fixture.Zip(members...), "a.tar.gz")
	}
	f.Fuzz(func(t *testing.T, head []byte, gap uint8, tail []byte, name string) {
		data := slices.Concat(head, bytes.Repeat([]byte(" "), max(0, int(gap)-127)<<11), tail)
		var whole *archivev1.Evidence
		fuzztest.CheckAllocations(t, len(head)+len(tail), func() { whole = format.NewWindows(data).Examine() })
		var streamed format.Windows
		for piece := range slices.Chunk(data, 1+len(head)*int(gap)) {
			_, _ = streamed.Write(piece)
		}
		require.True(t, proto.Equal(whole, streamed.Examine()), "%v, and in pieces %v", whole, streamed.Examine())
		classified := format.Classify(whole, nil, name)
		require.NotZero(t, classified.GetState())
		_, err := proto.Marshal(whole)
		require.NoError(t, err)
	})
}

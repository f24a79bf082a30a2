package sandbox_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"io"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/docket/docket/internal/extraction/sandbox"
	"github.com/docket/docket/internal/platform/fuzztest"
)

// FuzzChildsFrames gives the parent any bytes, as a child that a file has taken over might. It reads only within the original.
func FuzzChildsFrames(f *testing.F) {
	original, sound := []byte("original"), &bytes.Buffer{}
	task := sandbox.Task{Size: int64(len(original)), MaxInflated: 100}
	must(sandbox.RunHere(task, (&result{made: map[string][]byte{}}).host(original), func(s *sandbox.Session) error {
		s.AtPage(1, 2)
		s.Note("note")
		must(io.Copy(s.BeginText("a"), s.Open()))
		return s.BeginText("b").WriteByte('b')
	}, sound))
	f.Add(sound.Bytes())
	f.Fuzz(func(t *testing.T, sent []byte) {
		r := &result{made: map[string][]byte{}}
		host := r.host(original)
		host.Read = func(_ context.Context, offset, length int64, _ func([]byte) error) error {
			require.True(t, offset >= 0 && length > 0 && length <= task.Size-offset, "%d bytes at %d", length, offset)
			return nil
		}
		fuzztest.CheckAllocations(t, len(sent), func() { _, _ = sandbox.Parent(bytes.NewReader(sent), io.Discard, task, host) })
		for _, made := range r.made {
			require.LessOrEqual(t, len(made), len(sent))
		}
	})
}

// FuzzRanges has a child read any ranges and send them back. They agree with those of a bytes.Reader.
func FuzzRanges(f *testing.F) {
	original := make([]byte, 3<<20+5)
	_, _ = rand.NewChaCha8([32]byte{}).Read(original)
	f.Add([]byte{0x0f, 0xff, 0xff, 9, 0x20, 0, 0, 255, 0x30, 0, 0, 9, 0x3f, 0, 0, 1, 0, 0, 0, 0})
	f.Fuzz(func(t *testing.T, ranges []byte) {
		copyRanges := func(to io.Writer, from io.ReaderAt) (err error) {
			for rest := ranges[:min(len(ranges), 80)]; len(rest) >= 4; rest = rest[4:] {
				_, failure := io.Copy(to, io.NewSectionReader(from, int64(binary.BigEndian.Uint32(rest)>>8%(4<<20)), int64(rest[3])*int64(rest[3])*5))
				err = cmp.Or(err, failure)
			}
			return err
		}
		var expected bytes.Buffer
		require.NoError(t, copyRanges(&expected, bytes.NewReader(original)))
		r := &result{made: map[string][]byte{}}
		report := must(sandbox.RunHere(sandbox.Task{Size: int64(len(original)), MaxInflated: 1 << 30}, r.host(original), func(s *sandbox.Session) error {
			return copyRanges(s.BeginText("copy"), s)
		}, io.Discard))
		require.Empty(t, report.Failure)
		require.True(t, bytes.Equal(expected.Bytes(), r.made["copy"]))
	})
}

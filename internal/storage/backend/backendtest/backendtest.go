// Package backendtest is the contract that every stack must pass.
package backendtest

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"

	"github.com/docket/docket/internal/storage/backend"
)

const mib = 1 << 20

// NewRandomBytes returns the same random bytes each time.
func NewRandomBytes(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

// Pipe returns a body that can be read once, and tells nothing of its size.
func Pipe(data []byte) io.Reader { return io.MultiReader(bytes.NewReader(data)) }

// Read returns a range of an object.
func Read(ctx context.Context, s backend.Stack, key string, offset, length int) ([]byte, error) {
	reader, err := s.Get(ctx, key, int64(offset), int64(length))
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	return io.ReadAll(reader)
}

// Run tests an empty stack, and leaves it empty.
func Run(t *testing.T, s backend.Stack) {
	ctx := t.Context()
	gone := func(t *testing.T, key string) {
		for range 2 {
			require.NoError(t, s.Delete(ctx, key))
		}
		_, err := Read(ctx, s, key, 0, 1)
		require.ErrorIs(t, err, fs.ErrNotExist)
	}
	require.NoError(t, s.Check(ctx, "a"))
	noise := NewRandomBytes(26*mib + 7)
	for _, body := range []struct{ size, stated int }{
		{0, 0}, {0, backend.UnknownSize}, {1, 1}, {5, backend.UnknownSize}, {5, 9}, {5 * mib, 5 * mib}, {5*mib + 1, backend.UnknownSize},
		{10 * mib, backend.UnknownSize}, {len(noise), len(noise)},
	} {
		t.Run(fmt.Sprintf("%d bytes stated as %d", body.size, body.stated), func(t *testing.T) {
			size := body.size
			key, data := fmt.Sprint("a/b/", size, "-", body.stated), noise[:size]
			require.NoError(t, s.Put(ctx, key, Pipe(data), int64(body.stated)))
			// The last two reach past the end, as they would of an object that has been cut short.
			for _, span := range [][2]int{{0, size}, {size / 3, size / 2}, {size - size/9, 12 * mib}, {size, 1}} {
				got, err := Read(ctx, s, key, span[0], span[1])
				require.NoError(t, err, span)
				require.True(t, bytes.Equal(data[span[0]:min(span[0]+span[1], size)], got), span)
			}
			gone(t, key)
		})
	}
	for _, size := range []int{1, 11 * mib} {
		t.Run(fmt.Sprint("a body that breaks off after ", size), func(t *testing.T) {
			key, body := fmt.Sprint("c/", size), io.MultiReader(Pipe(noise[:size]), iotest.ErrReader(io.ErrUnexpectedEOF))
			require.ErrorIs(t, s.Put(ctx, key, body, backend.UnknownSize), io.ErrUnexpectedEOF)
			gone(t, key)
		})
	}
	t.Run("deleting a key leaves one that begins with it", func(t *testing.T) {
		require.NoError(t, s.Put(ctx, "d/key2", Pipe(noise[:3]), 3))
		gone(t, "d/key")
		got, err := Read(ctx, s, "d/key2", 0, 3)
		require.NoError(t, err)
		require.Equal(t, noise[:3], got)
		gone(t, "d/key2")
	})
	t.Run("keys come in byte order", func(t *testing.T) {
		keys := []string{"e/0/z", "e/1/a", "e/1/b", "e/2"}
		for _, key := range append(keys, "ee") {
			require.NoError(t, s.Put(ctx, key, Pipe(nil), 0))
			defer gone(t, key)
		}
		for from, after := range append([]string{""}, keys...) {
			listed := []string{}
			for key, err := range s.Keys(ctx, "e/", after) {
				require.NoError(t, err)
				listed = append(listed, key)
			}
			require.Equal(t, keys[from:], listed, after)
		}
	})
	t.Run("deleting what was never put", func(t *testing.T) { gone(t, "no/such/key") })
}

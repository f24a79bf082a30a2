package object

import (
	"context"
	"crypto/sha256"
	"encoding/hex"

	"golang.org/x/sync/errgroup"

	"github.com/docket/docket/internal/catalog"
)

// Ref is an object as a manifest records it. Reads verify against it.
type Ref struct {
	ID   catalog.ID
	Size int64
	// SHA256 is in hex.
	SHA256 string
	// Unverified may hold the bytes already.
	Unverified []byte
}

// Entry is a manifest's record of a part or of a raw file.
type Entry interface {
	GetSizeBytes() int64
	GetSha256() string
}

// NewRef returns the reference that a manifest entry makes.
func NewRef(id []byte, entry Entry) Ref {
	return Ref{ID: catalog.ID(id), Size: entry.GetSizeBytes(), SHA256: entry.GetSha256()}
}

func (r Ref) matches(data []byte) bool {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:]) == r.SHA256
}

// ReadEach passes emit the verified bytes of objects, in order and in pieces that are
// valid until it returns. It buffers about depth chunks.
func (s *Store) ReadEach(ctx context.Context, refs []Ref, depth int, emit func(index int, piece []byte) error) error {
	for i := 0; i < len(refs); {
		contents, err := s.ReadAll(ctx, takeWithinSize(refs[i:], int64(depth)*ChunkSize))
		if err == nil && len(contents) == 0 {
			err = s.ReadRange(ctx, refs[i], 0, refs[i].Size, depth, func(piece []byte) error { return emit(i, piece) })
			i++
		}
		for ; err == nil && len(contents) > 0; i, contents = i+1, contents[1:] {
			err = emit(i, contents[0])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// takeWithinSize returns the first objects that fit in some bytes together.
func takeWithinSize(refs []Ref, capacity int64) []Ref {
	for i, ref := range refs {
		if capacity -= ref.Size; capacity < 0 {
			return refs[:i]
		}
	}
	return refs
}

// ReadAll returns the verified bytes of objects. The small inline ones come in one query, and the others in parallel.
func (s *Store) ReadAll(ctx context.Context, refs []Ref) ([][]byte, error) {
	var small []catalog.ID
	for _, ref := range refs {
		if ref.Unverified == nil && ref.Size <= ChunkSize {
			small = append(small, ref.ID)
		}
	}
	fetched, err := s.catalog.ReadInlineObjects(ctx, small)
	if err != nil {
		return nil, err
	}
	contents := make([][]byte, len(refs))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelObjects)
	for i, ref := range refs {
		if contents[i] = ref.Unverified; contents[i] == nil {
			contents[i] = fetched[ref.ID]
		}
		if contents[i] != nil && ref.matches(contents[i]) {
			continue
		}
		contents[i] = make([]byte, 0, ref.Size)
		group.Go(func() error {
			return s.ReadRange(ctx, ref, 0, ref.Size, 1, func(piece []byte) error {
				contents[i] = append(contents[i], piece...)
				return nil
			})
		})
	}
	return contents, group.Wait()
}

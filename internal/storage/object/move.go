package object

import (
	"context"
	"io"

	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/storage/backend"
)

func discard([]byte) error { return nil }

// Verify reads all of an object from its stack of record, and tells each of the size of every piece.
func (s *Store) Verify(ctx context.Context, ref Ref, each func(bytes int) error) error {
	if ref.Unverified != nil && ref.matches(ref.Unverified) {
		return each(len(ref.Unverified))
	}
	return s.read(ctx, ref, readOptions{direct: true}, 0, ref.Size, 2, func(piece []byte) error { return each(len(piece)) })
}

// Move copies an object to where a drive would put it, verifies the copy, and dooms the placement that it had. The new key holds a mark.
// It reports false if that is no longer live, since a purge or another move has come first.
func (s *Store) Move(ctx context.Context, ref Ref, from catalog.Placement, drive catalog.Drive, mark string) (moved bool, err error) {
	drive, tag := s.stacks.Resolve(drive), newTag(mark)
	if fitsInline(drive, ref.Size) {
		contents, err := s.ReadAll(ctx, []Ref{ref})
		if err != nil {
			return false, err
		}
		return s.catalog.SwitchPlacement(ctx, from, catalog.Placement{Key: tag}, contents[0])
	}
	made := []*Unstaged{{ID: ref.ID}}
	err = s.writeReserved(ctx, drive, made, tag, func(ctx context.Context, target backend.Stack) error {
		to := made[0].Reserved
		err := s.copy(ctx, ref, backend.BypassCache(target), to.Key)
		if err == nil {
			err = s.read(ctx, ref, readOptions{direct: true, at: to}, 0, ref.Size, 2, discard)
		}
		if err == nil {
			moved, err = s.catalog.SwitchPlacement(ctx, from, *to, nil)
		}
		return err
	})
	if !moved {
		detached, cancel := context.WithTimeout(context.WithoutCancel(ctx), reapTimeout)
		defer cancel()
		_ = s.Abandon(detached, made) // otherwise its lease runs out
	}
	return moved, err
}

func (s *Store) copy(ctx context.Context, ref Ref, target backend.Stack, key string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	from, into := io.Pipe()
	defer from.Close()
	go func() {
		into.CloseWithError(s.read(ctx, ref, readOptions{direct: true}, 0, ref.Size, 2, func(piece []byte) error {
			_, err := into.Write(piece)
			return err
		}))
	}()
	return target.Put(ctx, key, from, ref.Size)
}

package object

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"path"
	"strings"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/storage/backend"
)

// Unstaged is an object that is measured but not yet staged.
type Unstaged = catalog.Object

// FromBytes measures bytes that are in memory.
func FromBytes(data []byte) *Unstaged {
	object, digest := &Unstaged{ID: catalog.NewID(), Bytes: data}, newDigester()
	digest.write(data)
	digest.finish(object)
	return object
}

// Measure reads body to its end and keeps only its size and digest.
func Measure(body io.Reader) (*Unstaged, error) {
	object := &Unstaged{}
	return object, (&hashingReader{body: body, digest: newDigester()}).finish(object)
}

func fitsInline(drive catalog.Drive, size int64) bool {
	return drive.InlineThreshold > 0 && size <= drive.InlineThreshold
}

// getOverflowStack returns the stack for objects that are too large to go inline.
func (s *Store) getOverflowStack(ctx context.Context, drive catalog.Drive) (backend.Stack, error) {
	if drive.Stack == backend.Postgres {
		return nil, errs.NewLimitExceeded("drive: it keeps everything in Postgres, where a raw file or a part may have %d bytes (its inline threshold)", drive.InlineThreshold)
	}
	return s.getStack(ctx, drive.Stack)
}

// newPlacement returns a key that ends in an object's id. A later copy has a tag, so that no key is used twice.
func newPlacement(drive catalog.Drive, id catalog.ID, tag string) catalog.Placement {
	// An id ends in random digits, so they spread keys evenly over folders.
	name := uuid.UUID(id).String()
	return catalog.Placement{Object: id, Key: path.Join(drive.Prefix, "documents", name[len(name)-2:], tag+name), Stack: drive.Stack}
}

func newTag(mark string) string { return mark + strings.ToLower(rand.Text()[:12]) + "-" }

// ParseID returns the object that a key is named for, or zero.
func ParseID(key string) catalog.ID {
	const length = 36
	if id, err := uuid.Parse(key[max(0, len(key)-length):]); err == nil {
		return id
	}
	return catalog.ID{}
}

func findUploads(drive catalog.Drive, objects []*Unstaged) (large []*Unstaged) {
	for _, object := range objects {
		if object.Reserved == nil && !fitsInline(drive, object.Size) {
			large = append(large, object)
		}
	}
	return large
}

// NeedsUpload reports whether some held objects are too large to go inline, and so need a Upload.
func (s *Store) NeedsUpload(drive catalog.Drive, objects []*Unstaged) bool {
	return len(findUploads(s.stacks.Resolve(drive), objects)) > 0
}

// Upload writes those objects to the drive's stack. Whether or not it fails, the caller must stage or CancelReservations them.
func (s *Store) Upload(ctx context.Context, drive catalog.Drive, objects []*Unstaged) error {
	drive = s.stacks.Resolve(drive)
	large := findUploads(drive, objects)
	return s.writeReserved(ctx, drive, large, "", func(ctx context.Context, target backend.Stack) error {
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(parallelObjects)
		for _, object := range large {
			group.Go(func() error { return target.Put(ctx, object.Reserved.Key, bytes.NewReader(object.Bytes), object.Size) })
		}
		return group.Wait()
	})
}

// writeReserved reserves keys for objects, and keeps their lease alive while put runs. So a lease runs out only if its host dies.
func (s *Store) writeReserved(ctx context.Context, drive catalog.Drive, objects []*Unstaged, tag string, put func(context.Context, backend.Stack) error) error {
	target, err := s.getOverflowStack(ctx, drive)
	if err != nil {
		return err
	}
	placements := make([]catalog.Placement, len(objects))
	for i, object := range objects {
		placements[i] = newPlacement(drive, object.ID, tag)
		object.Reserved = new(placements[i])
	}
	if err := s.catalog.ReservePlacements(ctx, placements, s.lease); err != nil {
		return err
	}
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	go s.renewLeases(ctx, placements, end)
	return WrapStackError(ctx, drive.Stack, put(ctx, target))
}

func (s *Store) renewLeases(ctx context.Context, placements []catalog.Placement, lost func(error)) {
	for renewals := time.Tick(s.lease / 4); ctx.Err() == nil; {
		select {
		case <-ctx.Done():
		case <-renewals:
			if err := s.catalog.RenewLeases(ctx, placements, s.lease); errors.Is(err, catalog.ErrLeaseLost) {
				lost(err)
			}
		}
	}
}

// KeepReserved renews the lease of an object that has been written, until the context ends. Staging it shows whether that has held.
func (s *Store) KeepReserved(ctx context.Context, object *Unstaged) {
	if object.Reserved != nil {
		go s.renewLeases(ctx, []catalog.Placement{*object.Reserved}, func(error) {})
	}
}

// BufferSize returns how much memory a Stream needs, or why the drive cannot take a body of that size.
func (s *Store) BufferSize(ctx context.Context, drive catalog.Drive, size int64) (int64, error) {
	switch drive = s.stacks.Resolve(drive); {
	case size != backend.UnknownSize && fitsInline(drive, size):
		return size, nil
	case size == backend.UnknownSize && drive.Stack == backend.Postgres:
		return drive.InlineThreshold, nil
	}
	target, err := s.getOverflowStack(ctx, drive)
	if err != nil {
		return 0, err
	}
	if size == backend.UnknownSize {
		return drive.InlineThreshold + target.BufferSize(size), nil
	}
	return target.BufferSize(size), nil
}

// Stream reads body to its end. A body that fits inline is held, and a larger one goes to
// the stack as it arrives. What runs past a stated size is only measured, so the caller must
// not stage such an object. It must stage or CancelReservations any other, which comes with an error too.
func (s *Store) Stream(ctx context.Context, drive catalog.Drive, body io.Reader, size int64) (*Unstaged, error) {
	return s.stream(ctx, drive, catalog.NewID(), "", body, size)
}

// StreamAs is Stream for an object that has an id from another store.
func (s *Store) StreamAs(ctx context.Context, drive catalog.Drive, id catalog.ID, body io.Reader, size int64) (*Unstaged, error) {
	return s.stream(ctx, drive, id, newTag("import-"), body, size)
}

func (s *Store) stream(ctx context.Context, drive catalog.Drive, id catalog.ID, tag string, body io.Reader, size int64) (*Unstaged, error) {
	drive = s.stacks.Resolve(drive)
	object, in := &Unstaged{ID: id}, &hashingReader{body: body, digest: newDigester()}
	var (
		head bytes.Buffer
		rest = io.Reader(in)
		err  error
	)
	switch {
	case size == backend.UnknownSize:
		_, err = head.ReadFrom(io.LimitReader(in, drive.InlineThreshold+1))
	case fitsInline(drive, size):
		head.Grow(int(size) + bytes.MinRead)
		_, err = head.ReadFrom(io.LimitReader(in, size))
	default:
		rest = io.LimitReader(in, size)
	}
	if fitsInline(drive, max(size, int64(head.Len()))) {
		object.Bytes = head.Bytes()
	} else if err == nil {
		err = s.writeReserved(ctx, drive, []*Unstaged{object}, tag, func(ctx context.Context, target backend.Stack) error {
			return target.Put(ctx, object.Reserved.Key, io.MultiReader(&head, rest), size)
		})
	}
	if err != nil {
		return object, cmp.Or(in.getBodyError(), err)
	}
	return object, in.finish(object)
}

// Abandon hands the reaper those objects that were written but never staged.
func (s *Store) Abandon(ctx context.Context, objects []*Unstaged) error {
	var placements []catalog.Placement
	for _, object := range objects {
		if object.Reserved != nil {
			placements = append(placements, *object.Reserved)
		}
	}
	if len(placements) == 0 {
		return nil
	}
	return s.catalog.CancelReservations(ctx, placements)
}

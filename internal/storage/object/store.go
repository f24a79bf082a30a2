// Package object moves bytes between the store and its placements. It measures
// all that it writes, and hands out nothing that it has not verified.
package object

import (
	"context"
	"errors"
	"time"

	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/storage/backend"
	"github.com/docket/docket/internal/storage/drive"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// parallelObjects is how many objects one call moves at once.
const parallelObjects = 8

// Store reaches every placement whose stack this host can open.
type Store struct {
	catalog *catalog.Catalog
	stacks  *drive.Stacks
	lease   time.Duration
}

// NewStore returns a store. A write whose host has been dead for the length of a lease loses its reservation.
func NewStore(c *catalog.Catalog, stacks *drive.Stacks, lease time.Duration) *Store {
	return &Store{catalog: c, stacks: stacks, lease: lease}
}

func (s *Store) getStack(ctx context.Context, name string) (backend.Stack, error) {
	found, err := s.stacks.Get(ctx, name)
	return found, WrapStackError(ctx, name, err)
}

// WrapStackError keeps the text of the error for the log: a stack names buckets and keys, never content.
func WrapStackError(ctx context.Context, name string, err error) error {
	if _, ours := errors.AsType[*errs.Error](err); ours || err == nil {
		return err
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	detail := "stack " + name + ": " + err.Error()
	if errors.Is(err, backend.ErrMisconfigured) {
		return errs.New(repov2.Reason_UNAVAILABLE, "storage is unavailable until its settings are mended; the server's log has the cause").WithDetail(detail)
	}
	return errs.NewUnavailable("storage", detail)
}

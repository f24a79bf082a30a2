package activities

import (
	"context"
	"time"

	"go.temporal.io/sdk/activity"

	"github.com/docket/docket/internal/projection/listing"
	"github.com/docket/docket/internal/projection/rebuild"
)

// RebuildProgress is the input and the result of a rebuild.
type RebuildProgress = rebuild.Progress

// Rebuilds are the steps of a Rebuild workflow that the first release started.
type Rebuilds struct {
	rebuilder *rebuild.Rebuilder
	lister    *listing.Lister
}

// NewRebuilds returns the steps of a rebuild.
func NewRebuilds(rebuilder *rebuild.Rebuilder, lister *listing.Lister) *Rebuilds {
	return &Rebuilds{rebuilder: rebuilder, lister: lister}
}

// SweepPostings deletes the index rows that no listing row answers for.
func (r *Rebuilds) SweepPostings(ctx context.Context, account string) error {
	return r.lister.DeleteOrphanPostings(ctx, account, func() { activity.RecordHeartbeat(ctx) })
}

// RebuildRows rebuilds documents for up to maxActivityDuration, and says how far it came.
func (r *Rebuilds) RebuildRows(ctx context.Context, p rebuild.Progress) (_ rebuild.Progress, err error) {
	for start := time.Now(); err == nil && !p.Done && time.Since(start) < maxActivityDuration; activity.RecordHeartbeat(ctx, p) {
		p, err = r.rebuilder.RebuildBatch(ctx, p)
	}
	return p, err
}

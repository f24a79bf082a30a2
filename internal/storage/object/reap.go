package object

import (
	"cmp"
	"context"
	"path"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/docket/docket/internal/catalog"
)

const (
	reapPage = 500
	// reapTimeout bounds one request, so that progress is still reported when a server hangs.
	reapTimeout = 8 * time.Second
)

// Reap deletes the bytes of doomed placements, and then their rows: an account's, or with none all. It is the only
// code that deletes objects. A placement that it cannot delete stays doomed for the
// next pass. Neither that, nor a stack that is down, holds up the others.
func (s *Store) Reap(ctx context.Context, account string, progress func(reaped int)) (int, error) {
	p := &reapPass{Store: s, progress: progress, open: map[string]bool{"": true}}
	for after := (catalog.Placement{}); ; {
		placements, err := s.catalog.ListPendingDeletions(ctx, account, after, reapPage)
		if err != nil || len(placements) == 0 {
			return p.reaped, cmp.Or(err, p.failure)
		}
		if err := s.catalog.DeletePlacements(ctx, p.deleteAll(ctx, placements)); err != nil {
			return p.reaped, err
		}
		after = placements[len(placements)-1]
	}
}

// reapPass is one run of the reaper.
type reapPass struct {
	*Store
	progress func(int)
	mutex    sync.Mutex
	// open has each stack that it has met, and whether it may still delete there.
	open    map[string]bool
	reaped  int
	failure error
}

func (p *reapPass) deleteAll(ctx context.Context, placements []catalog.Placement) (deleted []catalog.Placement) {
	for _, placement := range placements {
		if _, met := p.open[placement.Stack]; !met {
			err := p.AdvancePass(ctx, placement.Stack)
			p.open[placement.Stack], p.failure = err == nil, cmp.Or(err, p.failure)
			p.progress(p.reaped)
		}
	}
	var group errgroup.Group
	group.SetLimit(2 * parallelObjects)
	for _, placement := range placements {
		group.Go(func() error {
			p.mutex.Lock()
			open := p.open[placement.Stack]
			if p.mutex.Unlock(); !open {
				return nil
			}
			err := p.delete(ctx, placement)
			down := err != nil && !p.isReachable(ctx, placement)
			p.mutex.Lock()
			defer p.mutex.Unlock()
			if err == nil {
				deleted, p.reaped = append(deleted, placement), p.reaped+1
			} else {
				p.failure, p.open[placement.Stack] = WrapStackError(ctx, placement.Stack, err), p.open[placement.Stack] && !down
			}
			p.progress(p.reaped)
			return nil
		})
	}
	_ = group.Wait() // none fails
	return deleted
}

// AdvancePass is drive.Stacks's, within a time limit.
func (s *Store) AdvancePass(ctx context.Context, name string) error {
	limited, cancel := context.WithTimeout(ctx, reapTimeout)
	defer cancel()
	return WrapStackError(ctx, name, s.stacks.AdvancePass(limited, name))
}

func (s *Store) delete(ctx context.Context, placement catalog.Placement) error {
	if placement.Stack == "" {
		return nil // inline bytes go with their row
	}
	ctx, cancel := context.WithTimeout(ctx, reapTimeout)
	defer cancel()
	target, err := s.stacks.Get(ctx, placement.Stack)
	if err != nil {
		return err
	}
	return target.Delete(ctx, placement.Key)
}

func (s *Store) isReachable(ctx context.Context, placement catalog.Placement) bool {
	ctx, cancel := context.WithTimeout(ctx, reapTimeout)
	defer cancel()
	target, err := s.stacks.Get(ctx, placement.Stack)
	return err == nil && target.Check(ctx, path.Dir(placement.Key)) == nil
}

package host

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/storage/backend"
	"github.com/docket/docket/internal/storage/drive"
	"github.com/docket/docket/temporal"
	"github.com/docket/docket/workflows"
)

// checkStack asks the host's own stack, which is the only one open at the start. A database that has been restored serves nothing before it has its purges again.
func (h *Host) checkStack(ctx context.Context, c Config) error {
	limited, cancel := context.WithTimeout(ctx, bootTimeout)
	defer cancel()
	for _, err := range h.App.Stacks.Check(limited) {
		if errors.Is(err, backend.ErrMisconfigured) {
			return fmt.Errorf("%s: %w", c.getAppConfig().DescribeStorage(), err)
		}
		c.Log.Warn(c.getAppConfig().DescribeStorage()+" does not answer; until it does, only small objects work", "cause", err)
		return nil
	}
	if own := h.App.Stacks.GetOwnName(); own == backend.Postgres || !errors.Is(h.App.Stacks.AdvancePass(limited, own), drive.ErrBehind) {
		return nil
	}
	c.Log.Warn(drive.ErrBehind.Error())
	if err := h.App.Purger.ReapplyLogs(ctx); err != nil {
		return fmt.Errorf("the database has been restored, and its purges cannot be applied again: %s", errs.From(err).Code())
	}
	return nil
}

// degraded says what does not work, and what that costs.
func (h *Host) degraded(ctx context.Context) (lines []string) {
	var (
		stacks           map[string]error
		behind, uncached bool
		checks           sync.WaitGroup
	)
	checks.Go(func() { stacks = h.App.Stacks.Check(ctx) })
	checks.Go(func() { behind, _ = h.App.Stacks.IsBehind(ctx) }) // the catalog has answered just now
	checks.Go(func() { uncached = h.App.Cache != nil && h.App.Cache.Ping(ctx) != nil })
	switch polled, err := temporal.HasWorker(ctx, h.temporal, workflows.SaveQueue); {
	case err != nil:
		lines = append(lines, "temporal: it does not answer, so writes are refused; reads work")
	case !polled:
		lines = append(lines, "worker: none is running, so writes do not commit; reads work")
	}
	checks.Wait()
	for name, err := range stacks {
		cause := "it does not answer"
		if errors.Is(err, backend.ErrMisconfigured) {
			cause = backend.ErrMisconfigured.Error()
		}
		lines = append(lines, fmt.Sprintf("stack %s: %s, so its objects cannot be read or written; small documents work", name, cause))
	}
	if behind {
		lines = append(lines, "restore: "+drive.ErrBehind.Error())
	}
	if uncached {
		lines = append(lines, "redis: it does not answer, so reads go to S3 and deletions wait")
	}
	if h.frontEnd != nil && h.frontEnd.directory.HasInvalidFile() {
		lines = append(lines, "access: a file cannot be used, so callers are as they last were; the log has the cause")
	}
	slices.Sort(lines)
	return lines
}

// Package maintenance verifies, reconciles and moves stored objects. It owns the table strays.
// Each of those is a job that works a page at a time, and records a checkpoint after each.
package maintenance

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/job"
	"github.com/docket/docket/internal/postgres"
	"github.com/docket/docket/internal/storage/drive"
	"github.com/docket/docket/internal/storage/object"
	storagev1 "github.com/docket/docket/proto/docket/storage/v1"
)

// Config has the settings of maintenance. An interval of 0 turns its job off.
type Config struct {
	ScrubInterval, ReconcileInterval time.Duration
	// ScrubRate is in bytes per second.
	ScrubRate int64
	// StrayGrace is how long a key without a placement is left unreported.
	StrayGrace time.Duration
	// MoveThreshold is the most bytes that a move takes without an acknowledgement.
	MoveThreshold int64
}

// Maintainer starts fsck, reconcile and move jobs, and runs their steps.
type Maintainer struct {
	config  Config
	db      *postgres.DB
	catalog *catalog.Catalog
	objects *object.Store
	stacks  *drive.Stacks
	jobs    *job.Store
	// reapplyPurges applies the purges in the stacks' logs to a database that has been restored.
	reapplyPurges func(context.Context) error
	log           *slog.Logger
}

// NewMaintainer returns a maintainer. It calls reapplyPurges when it finds the database behind one of its stacks.
func NewMaintainer(
	config Config, db *postgres.DB, cat *catalog.Catalog, objects *object.Store, stacks *drive.Stacks, jobs *job.Store,
	reapplyPurges func(context.Context) error, log *slog.Logger,
) *Maintainer {
	return &Maintainer{
		config: config, db: db, catalog: cat, objects: objects, stacks: stacks, jobs: jobs,
		reapplyPurges: reapplyPurges, log: log,
	}
}

// JobKinds are the kinds of job that a Maintainer handles.
var JobKinds = []job.Kind{
	{
		Value: job.Fsck, WorkflowType: "Fsck", Unit: "objects", Parallelism: concurrency, PageSize: scanPageSize,
		Stages: []job.Stage{{Name: "CountObjects", IsDone: (*job.Job).HasPosition}, {Name: "VerifyObjects"}},
	},
	{
		Value: job.Reconcile, WorkflowType: "Reconcile", Unit: "keys", Parallelism: concurrency, PageSize: inventoryPageSize,
		Stages: []job.Stage{{Name: "CountPlacements", IsDone: (*job.Job).HasPosition}, {Name: "CompareKeys"}},
	},
	{
		Value: job.Move, WorkflowType: "Move", Unit: "objects", Parallelism: concurrency, PageSize: scanPageSize,
		Stages: []job.Stage{{Name: "CountObjects", IsDone: (*job.Job).HasPosition}, {Name: "MoveObjects"}},
	},
}

// NewJobHandlers returns the handlers of fsck, reconcile and move jobs.
func (m *Maintainer) NewJobHandlers() []job.Handler {
	return []job.Handler{
		{Kind: job.Fsck, NewStep: m.newVerifyStep},
		{Kind: job.Reconcile, NewStep: func() job.Step { return m.reconcilePage }},
		{Kind: job.Move, NewStep: func() job.Step { return m.movePage }},
	}
}

// RunMaintenance advances each stack's pass count, which detects a restored database, and starts the jobs that are due.
func (m *Maintainer) RunMaintenance(ctx context.Context) error {
	names, err := m.stacks.ListBound(ctx)
	var group errgroup.Group
	group.SetLimit(concurrency)
	for _, name := range names {
		group.Go(func() error {
			if err := m.objects.AdvancePass(ctx, name); errors.Is(err, drive.ErrBehind) {
				return err
			}
			return nil // /readyz reports an outage
		})
	}
	if group.Wait() != nil {
		err = m.reapplyPurges(ctx)
	}
	return errors.Join(err,
		m.jobs.StartDue(ctx, "scrub", job.Fsck, m.config.ScrubInterval, &storagev1.JobOrder{BytesPerSecond: m.config.ScrubRate}),
		m.jobs.StartDue(ctx, "reconcile", job.Reconcile, m.config.ReconcileInterval, &storagev1.JobOrder{}))
}

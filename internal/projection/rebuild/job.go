package rebuild

import (
	"context"
	"fmt"
	"strconv"

	"github.com/docket/docket/internal/auth"
	"github.com/docket/docket/internal/job"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/postgres"
	"github.com/docket/docket/internal/projection/listing"
	storagev1 "github.com/docket/docket/proto/docket/storage/v1"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

// JobKind is the kind of job that rebuilds an account. The sweep comes first, so that the rebuild restores whatever
// that took from a save in progress.
var JobKind = job.Kind{
	Value: job.Rebuild, WorkflowType: "RebuildJob", Unit: "documents", Parallelism: 1, PageSize: batchSize,
	Stages: []job.Stage{{Name: "DeleteOrphanPostings", IsDone: (*job.Job).HasPosition}, {Name: "RebuildDocuments"}},
}

// Service starts rebuild jobs, and runs their steps.
type Service struct {
	rebuilder *Rebuilder
	lister    *listing.Lister
	jobs      *job.Store
}

// NewService returns a service that records its jobs in jobs.
func NewService(rebuilder *Rebuilder, lister *listing.Lister, jobs *job.Store) *Service {
	return &Service{rebuilder: rebuilder, lister: lister, jobs: jobs}
}

// Rebuild starts a job for an account, or joins the one that is running, and waits for its end.
func (s *Service) Rebuild(ctx context.Context, accountID string) (*docketv1.RebuildCatalogResponse, error) {
	j, err := s.jobs.FindRunning(ctx, accountID, job.Rebuild)
	if err != nil {
		return nil, err
	}
	req := job.Request{Account: accountID, Kind: job.Rebuild, Order: &storagev1.JobOrder{}}
	if j != nil {
		req.OperationID = j.GetOperationId()
	}
	if j, err = s.jobs.Start(ctx, auth.Operator, req); err != nil {
		return nil, err
	}
	if j, err = s.jobs.WaitUntilEnded(ctx, j); err != nil {
		return nil, err
	}
	if j.GetError() != nil {
		return nil, &errs.Error{Item: j.GetError()}
	}
	return &docketv1.RebuildCatalogResponse{
		Rebuilt: j.GetSucceeded(), Damaged: j.GetFailed(), OperationId: j.GetOperationId(), WorkflowUrl: j.GetWorkflowUrl(),
	}, nil
}

// NewJobHandler returns the handler of rebuild jobs.
func (s *Service) NewJobHandler() job.Handler {
	return job.Handler{Kind: job.Rebuild, NewStep: func() job.Step { return s.runStep }}
}

func (s *Service) runStep(ctx context.Context, j *job.Job, pageSize int) error {
	if !j.HasPosition() {
		return s.deleteOrphanPostings(ctx, j)
	}
	after, err := strconv.ParseInt(j.Position, 10, 64)
	if err != nil {
		return errs.Wrap(err, "parsing the position of a rebuild")
	}
	b := &batch{Account: j.GetAccountId(), After: after, size: pageSize, parallelism: j.GetParallelism()}
	if err := s.rebuilder.rebuildBatch(ctx, b); err != nil {
		return err
	}
	checkpoint := job.Checkpoint{Position: fmt.Sprint(b.After), Succeeded: b.Rebuilt, Done: b.Done}
	return s.jobs.RecordCheckpoint(ctx, j, checkpoint, func(tx *postgres.Tx) {
		for documentID, cause := range b.damage {
			job.InsertFailures(tx, j, `SELECT 'document ' || $2::bigint, $3::text, $2`, documentID, job.FormatFailure(cause))
		}
	})
}

func (s *Service) deleteOrphanPostings(ctx context.Context, j *job.Job) error {
	if err := s.lister.DeleteOrphanPostings(ctx, j.GetAccountId(), func() {}); err != nil {
		return err
	}
	checkpoint := job.Checkpoint{Position: "0"}
	err := s.rebuilder.db.Query(ctx, postgres.Into(&checkpoint.Total),
		`SELECT count(*) FROM documents WHERE account_id = $1 AND revision > purged_through`, j.GetAccountId())
	if err != nil {
		return err
	}
	return s.jobs.RecordCheckpoint(ctx, j, checkpoint, nil)
}

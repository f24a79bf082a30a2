package job

import (
	"cmp"
	"context"
	"time"

	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/internal/auth"
	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/postgres"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	storagev1 "github.com/docket/docket/proto/docket/storage/v1"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

const (
	startTimeout = 5 * time.Second
	// maxAutomaticJobs lets new originals past one long job, and keeps a stream of them from making a job each.
	maxAutomaticJobs   = 2
	automaticRetention = 24 * time.Hour
)

// Request asks for a job.
type Request struct {
	// The operation id is random if it is empty.
	catalog.Key
	Kind    docketv1.JobKind
	Archive string
	Order   *storagev1.JobOrder
	// Automatic is set if no caller has asked for the job.
	Automatic bool
}

func newReusedIDError(id string) error {
	return errs.New(repov2.Reason_OPERATION_ID_REUSED, "operation_id: %q has recorded a different request; use a new id", id)
}

// Resume returns the job that a request has started before, or nil. It sees to it that its workflow is running.
func (s *Store) Resume(ctx context.Context, caller *auth.Caller, req Request) (*Job, error) {
	job, err := s.Get(ctx, auth.Operator, req.Key)
	if errs.HasReason(err, repov2.Reason_NOT_FOUND) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	order := proto.CloneOf(req.Order)
	order.Identities = job.Order.GetIdentities()
	if job.GetCaller() != caller.Name || job.GetKind() != req.Kind || job.GetArchive() != req.Archive || !proto.Equal(order, job.Order) {
		return nil, newReusedIDError(req.OperationID)
	}
	if job.GetState() != Running {
		return job, nil
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	if err := s.runner.StartJob(ctx, job); err != nil {
		return nil, errs.New(repov2.Reason_OUTCOME_UNKNOWN, "the job %q is recorded, and will start once Temporal answers; retry under that operation id", req.OperationID).
			WithDetail(errs.From(err).Code())
	}
	return job, nil
}

// Start records a job, unless the same request has, and starts its workflow.
func (s *Store) Start(ctx context.Context, caller *auth.Caller, req Request) (*Job, error) {
	if _, known := s.kinds[req.Kind]; !known {
		return nil, newUnknownKindError(req.Kind)
	}
	req.OperationID = cmp.Or(req.OperationID, uuid.NewString())
	own := req
	own.Order = proto.CloneOf(req.Order)
	own.Order.Identities = caller.Viewer.Identities
	if err := s.db.Transact(ctx, func(tx *postgres.Tx) error {
		_, err := Insert(ctx, tx, caller.Name, own)
		return err
	}); err != nil {
		return nil, MarkOutcomeUnknown(err, req.OperationID)
	}
	if req.Automatic {
		return s.Resume(ctx, caller, req)
	}
	return s.ResumeInserted(ctx, caller, req)
}

// Insert records a job, and reports false if its operation id is taken. The save of a job for one entry takes the job's id.
func Insert(ctx context.Context, tx *postgres.Tx, caller string, req Request) (entered bool, err error) {
	tx.Query(postgres.Into(&entered), `
		INSERT INTO jobs (account_id, operation_id, kind, archive, caller, automatic, job_order, entry_id) SELECT $1, $2, $3, $4, $5, $6, coalesce($7::bytea, ''), $9
		WHERE NOT EXISTS (SELECT FROM operations WHERE account_id = $1 AND operation_id = $2 AND state <> 'withdrawn')
			AND (NOT $6 OR (SELECT count(*) FROM jobs WHERE account_id = $1 AND state = 1 AND archive = $4 AND automatic) < $8)
		ON CONFLICT ON CONSTRAINT jobs_operation DO NOTHING RETURNING true`,
		req.Account, req.OperationID, int16(req.Kind), req.Archive, caller, req.Automatic, postgres.Encode(req.Order), maxAutomaticJobs, req.Order.GetEntryId())
	err = tx.Flush(ctx)
	return entered, err
}

// ResumeInserted is Resume for a request that has been through Insert.
func (s *Store) ResumeInserted(ctx context.Context, caller *auth.Caller, req Request) (*Job, error) {
	job, err := s.Resume(ctx, caller, req)
	if err == nil && job == nil {
		err = newReusedIDError(req.OperationID)
	}
	return job, MarkOutcomeUnknown(err, req.OperationID)
}

// MarkOutcomeUnknown is for the failure of a call that may have recorded its job, since UNAVAILABLE would promise that it has not.
func MarkOutcomeUnknown(err error, id string) error {
	if !errs.HasReason(err, repov2.Reason_UNAVAILABLE) {
		return err
	}
	return errs.New(repov2.Reason_OUTCOME_UNKNOWN, "the operation %q may or may not be recorded; retry under that id", id).WithDetail(errs.From(err).Detail)
}

// StartDue starts a job on the whole store if an interval has passed since the last such, or since the first account was made. An interval of 0 never does.
func (s *Store) StartDue(ctx context.Context, name string, kind docketv1.JobKind, interval time.Duration, order *storagev1.JobOrder) error {
	var last time.Time
	err := s.db.Query(ctx, postgres.Into(&last), `
		SELECT last FROM (
			SELECT greatest(max(started_at), (SELECT min(created_at) FROM accounts)), bool_or(state = 1) FROM jobs WHERE account_id = '' AND automatic AND kind = $1) j (last, running)
		WHERE running IS NOT TRUE AND last < now() - $2::interval`, int16(kind), interval)
	if err == nil && interval > 0 && !last.IsZero() {
		// Every copy comes to the same id.
		id := name + "-" + last.Add(interval).UTC().Format("20060102-150405.000")
		_, err = s.Start(ctx, auth.Operator, Request{OperationID: id, Kind: kind, Order: order, Automatic: true})
	}
	return err
}

// Retry starts a job for the failures of one that is complete, or for all the work of one that ended otherwise.
func (s *Store) Retry(ctx context.Context, job *Job) (*Job, error) {
	order := proto.CloneOf(job.Order)
	switch {
	case job.GetState() == Running:
		return nil, errs.NewMalformed("operation_id: the job %q is still running", job.GetOperationId())
	case job.GetState() == Completed && job.GetFailed() == 0:
		return nil, errs.NewMalformed("operation_id: nothing failed in the job %q", job.GetOperationId())
	case (job.GetState() == Completed || job.GetState() == CompletedWithFailures) && job.kind.Items != nil && job.GetEntryId() == "":
		order.RetryOf = job.ID
	}
	return s.Start(ctx, auth.Operator, Request{Account: job.GetAccountId(), Kind: job.GetKind(), Archive: job.GetArchive(), Order: order})
}

// RestartWorkflows starts the workflows that running jobs lack, and says how many jobs are running. It forgets automatic bridging jobs that ended long ago.
func (s *Store) RestartWorkflows(ctx context.Context, progress func(int)) (int, error) {
	running, err := s.find(ctx, `state = 1`)
	for i := 0; err == nil && i < len(running); i++ {
		// A later release may have recorded a kind that this one lacks.
		if running[i].GetWorkflowType() != "" {
			err = s.runner.StartJob(ctx, running[i])
		}
		progress(i)
	}
	return len(running), cmp.Or(err, s.db.Write(ctx, postgres.Into(), `DELETE FROM jobs WHERE automatic AND archive <> '' AND ended_at < now() - $1::interval`, automaticRetention))
}

// Cancel ends a running job at once. Its workflow hears of that a moment later.
func (s *Store) Cancel(ctx context.Context, job *Job) (*Job, error) {
	if job.GetState() != Running {
		return job, nil
	} else if job.kind.MustComplete {
		return nil, errs.NewMalformed("operation_id: a %s cannot be cancelled, since what it has done cannot be undone", FormatKind(job.GetKind()))
	}
	if err := s.End(ctx, job, Cancelled, errCancelled.Item); err != nil {
		return nil, err
	}
	told, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	_ = s.runner.CancelJob(told, job) // otherwise it finds no work left
	return s.Get(ctx, auth.Operator, job.Key())
}

var errCancelled = errs.New(repov2.Reason_WITHDRAWN, "an operator cancelled this job")

// ImportCompleted records a job that another store has completed at endedAt, unless its operation id has a job.
func ImportCompleted(tx *postgres.Tx, caller string, req Request, itemCount, byteCount int64, endedAt time.Time) {
	tx.Exec(`
		INSERT INTO jobs (account_id, operation_id, kind, state, archive, entry_id, automatic, caller, job_order,
			total, succeeded, bytes, started_at, ended_at)
		VALUES ($1, $2, $3, $4, '', '', false, $5, coalesce($6::bytea, ''), $7, $7, $8, $9, $9) ON CONFLICT DO NOTHING`,
		req.Account, req.OperationID, int16(req.Kind), int16(Completed), caller, postgres.Encode(req.Order), itemCount, byteCount, endedAt)
}

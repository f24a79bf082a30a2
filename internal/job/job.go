// Package job keeps long work in the catalog: what was asked for, the items that are left, what has been
// staged for them, and the result. A workflow only drives that, and can be started again from here.
package job

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v7"
	"github.com/jackc/pgx/v5"

	"github.com/docket/docket/internal/auth"
	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/platform/pagination"
	"github.com/docket/docket/internal/platform/xslices"
	"github.com/docket/docket/internal/postgres"
	storagev1 "github.com/docket/docket/proto/docket/storage/v1"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

// The kinds and the states, by shorter names. The catalog's indexes know that running is 1.
const (
	Bridge    = docketv1.JobKind_JOB_KIND_BRIDGE
	Classify  = docketv1.JobKind_JOB_KIND_CLASSIFY
	Purge     = docketv1.JobKind_JOB_KIND_PURGE
	Fsck      = docketv1.JobKind_JOB_KIND_FSCK
	Reconcile = docketv1.JobKind_JOB_KIND_RECONCILE
	Move      = docketv1.JobKind_JOB_KIND_MOVE
	Rebuild   = docketv1.JobKind_JOB_KIND_REBUILD
	Running   = docketv1.JobState_JOB_STATE_RUNNING
	Completed = docketv1.JobState_JOB_STATE_COMPLETED
	Failed    = docketv1.JobState_JOB_STATE_FAILED
	Cancelled = docketv1.JobState_JOB_STATE_CANCELLED

	CompletedWithFailures = docketv1.JobState_JOB_STATE_COMPLETED_WITH_FAILURES
)

// Job is a job as callers see it, with what it was asked to do.
type Job struct {
	*docketv1.Job
	ID    int64
	Order *storagev1.JobOrder
	// Position is how far it has walked, and empty at first.
	Position string

	kind           Kind
	controlVersion int64
}

// Key returns the job's operation id in its account.
func (j *Job) Key() catalog.Key {
	return catalog.Key{Account: j.GetAccountId(), OperationID: j.GetOperationId()}
}

// FormatKind returns a kind's name in lower case.
func FormatKind(kind docketv1.JobKind) string {
	return strings.ToLower(strings.TrimPrefix(kind.String(), "JOB_KIND_"))
}

// FormatWorkflowID returns the id of a job's workflow.
func FormatWorkflowID(kind docketv1.JobKind, key catalog.Key) string {
	return catalog.FormatWorkflowID(FormatKind(kind), key, 1)
}

// GetActor returns the caller that the job works for.
func (j *Job) GetActor() *auth.Caller {
	return auth.RestoreCaller(j.GetCaller(), j.GetAccountId(), j.Order.GetIdentities())
}

// Runner runs jobs as workflows.
type Runner interface {
	// StartJob starts a job's workflow, unless it is running.
	StartJob(ctx context.Context, job *Job) error
	// NotifyJob has a job's workflow read the job again.
	NotifyJob(ctx context.Context, job *Job) error
	// CancelJob tells a job's workflow to stop.
	CancelJob(ctx context.Context, job *Job) error
	// GetWorkflowURL returns the page where operators see a workflow, if there is one.
	GetWorkflowURL(workflowID string) string
}

// Store owns the tables jobs, job_items, job_results and job_failures.
type Store struct {
	db     *postgres.DB
	runner Runner
	kinds  map[docketv1.JobKind]Kind
}

// NewStore returns the jobs in db, which may be of kinds. runner runs their workflows.
func NewStore(db *postgres.DB, runner Runner, kinds ...Kind) *Store {
	s := &Store{db: db, runner: runner, kinds: map[docketv1.JobKind]Kind{}}
	for _, kind := range kinds {
		s.kinds[kind.Value] = kind
	}
	return s
}

// GetWorkflowURL returns the page of a job's workflow in the Temporal UI, if there is one.
func (s *Store) GetWorkflowURL(kind docketv1.JobKind, key catalog.Key) string {
	return s.runner.GetWorkflowURL(FormatWorkflowID(kind, key))
}

func (s *Store) find(ctx context.Context, condition string, args ...any) (found []*Job, err error) {
	err = s.db.Query(ctx, func(row pgx.Row) error {
		job, err := s.scanJob(row)
		found = append(found, job)
		return err
	}, `
		SELECT job_id, account_id, operation_id, kind, archive, caller, automatic, job_order, state,
			total, succeeded, skipped, failed, bytes, coalesce(reached, ''), started_at, ended_at, error, outcome,
			paused, coalesce(parallelism, 0), rate_limit, control_version,
			(succeeded + skipped + failed - controlled_count)
				/ greatest(extract(epoch FROM now() - coalesce(controlled_at, started_at))::float8, 0.001)
		FROM jobs WHERE `+condition, args...)
	return found, err
}

func (s *Store) scanJob(row pgx.Row) (*Job, error) {
	var (
		j           = &Job{Job: &docketv1.Job{}}
		activity    = &docketv1.JobActivity{}
		kind, state int32
	)
	err := row.Scan(&j.ID, &j.AccountId, &j.OperationId, &kind, &j.Archive, &j.Caller, &j.Automatic, postgres.Decoded(&j.Order), &state,
		&j.Total, &j.Succeeded, &j.Skipped, &j.Failed, &j.Bytes, &j.Position, postgres.Time(&j.StartedAt), postgres.Time(&j.EndedAt),
		postgres.Decoded(&j.Error), postgres.Decoded(&j.Outcome),
		&activity.Paused, &activity.Parallelism, &activity.RateLimit, &j.controlVersion, &activity.Rate)
	j.Kind, j.State, j.EntryId = docketv1.JobKind(kind), docketv1.JobState(state), j.Order.GetEntryId()
	j.kind = s.kinds[j.GetKind()]
	j.WorkflowId = FormatWorkflowID(j.GetKind(), j.Key())
	j.WorkflowUrl = s.runner.GetWorkflowURL(j.GetWorkflowId())
	if j.GetState() == Running {
		j.setActivity(activity)
	}
	return j, err
}

// Get returns a job that a caller has started, or any to the operator.
func (s *Store) Get(ctx context.Context, caller *auth.Caller, key catalog.Key) (*Job, error) {
	if err := caller.AuthorizeAccount(key.Account); err != nil {
		return nil, err
	}
	found, err := s.find(ctx, `account_id = $1 AND operation_id = $2 AND ($3 OR caller = $4)`, key.Account, key.OperationID, caller.IsOperator(), caller.Name)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, errs.NewNotFound("account %q has no job %q", key.Account, key.OperationID)
	}
	return found[0], nil
}

// FindRunning returns a running job of kind in an account, or nil.
func (s *Store) FindRunning(ctx context.Context, accountID string, kind docketv1.JobKind) (*Job, error) {
	found, err := s.find(ctx, `account_id = $1 AND state = 1 AND kind = $2 LIMIT 1`, accountID, int16(kind))
	if err != nil || len(found) == 0 {
		return nil, err
	}
	return found[0], nil
}

var errRunning error = errs.Literal("the job is running")

// WaitUntilEnded returns a job once it has ended.
func (s *Store) WaitUntilEnded(ctx context.Context, job *Job) (*Job, error) {
	if job.GetState() != Running {
		return job, nil
	}
	poll := &backoff.ExponentialBackOff{InitialInterval: 4 * time.Millisecond, Multiplier: 1.125, MaxInterval: 250 * time.Millisecond}
	ended, err := backoff.Retry(ctx, func() (*Job, error) {
		current, err := s.Get(ctx, auth.Operator, job.Key())
		if err == nil && current.GetState() == Running {
			return nil, errRunning
		}
		return current, backoff.Permanent(err)
	}, backoff.WithBackOff(poll), backoff.WithMaxElapsedTime(0))
	return ended, backoff.LastError(err)
}

// List returns a page of an account's jobs, with those on the whole store.
func (s *Store) List(ctx context.Context, req *docketv1.ListJobsRequest) (*docketv1.ListJobsResponse, error) {
	p, err := pagination.Parse(req, fmt.Sprint(req.GetOnlyRunning(), req.GetAccountId()))
	if err != nil {
		return nil, err
	}
	below := int64(math.MaxInt64)
	if p.After != "" {
		if below, err = strconv.ParseInt(p.After, 10, 64); err != nil {
			return nil, pagination.ErrToken
		}
	}
	found, err := s.find(ctx, fmt.Sprintf(`job_id = ANY(ARRAY(
		SELECT job_id FROM (SELECT $1::text UNION SELECT '') a (id) CROSS JOIN LATERAL (
			SELECT job_id FROM jobs WHERE account_id = a.id AND job_id < $2 AND (%t OR state = 1) ORDER BY job_id DESC LIMIT $3) j))
		ORDER BY job_id DESC LIMIT $3`, !req.GetOnlyRunning()),
		req.GetAccountId(), below, p.FetchCount())
	found, next := pagination.Trim(p, found, func(last *Job) string { return fmt.Sprint(last.ID) })
	return &docketv1.ListJobsResponse{Jobs: xslices.Map(found, func(j *Job) *docketv1.Job { return j.Job }), NextPageToken: next}, err
}

package maintenance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/google/uuid"
	"golang.org/x/sync/semaphore"

	"github.com/docket/docket/internal/auth"
	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/job"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/postgres"
	"github.com/docket/docket/internal/storage/backend"
	"github.com/docket/docket/internal/storage/drive"
	"github.com/docket/docket/internal/storage/object"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	storagev1 "github.com/docket/docket/proto/docket/storage/v1"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

const (
	// moveBytes ends a page, and movingBytes is about the most that the objects in flight hold in memory.
	moveBytes, movingBytes = 256 << 20, 64 << 20
)

// newMoveQuery is the objects in one stack that a drive of their account would put in another.
func (m *Maintainer) newMoveQuery(account string, order *storagev1.JobOrder) objectQuery {
	threshold := func(name string) int64 {
		return m.stacks.Resolve(catalog.Drive{Stack: name, InlineThreshold: catalog.HostThreshold}).InlineThreshold
	}
	return objectQuery{
		columns: `, p.key, coalesce(p.stack, ''), v.stack, v.prefix, v.threshold`,
		from: `objects o CROSS JOIN LATERAL (SELECT key, stack FROM placements WHERE object_id = o.object_id AND state = 'live' LIMIT 1) p
			CROSS JOIN LATERAL (
				SELECT coalesce(stack, $4) stack, prefix, coalesce(inline_threshold, CASE coalesce(stack, $4) WHEN 'postgres' THEN $5::bigint ELSE $6::bigint END) threshold
				FROM accounts a JOIN drives d ON d.account_id = a.account_id AND name = ` + catalog.ChooseDriveSQL("$3", "true") + ` WHERE a.account_id = o.account_id LIMIT 1) v
			WHERE coalesce(p.stack, 'postgres') = $2 AND CASE WHEN threshold > 0 AND o.size <= threshold THEN 'postgres' ELSE v.stack END <> $2 AND ` + referencedSQL,
		args: []any{account, order.GetFromStack(), order.GetToDrive(), m.stacks.GetOwnName(), threshold(backend.Postgres), threshold(backend.File)},
	}
}

// newMoveOrder finds the stack that a request means, and checks that each account has its drive.
func (m *Maintainer) newMoveOrder(ctx context.Context, req *docketv1.StartMoveRequest) (*storagev1.JobOrder, error) {
	var (
		meant, all []string
		lacking    string
	)
	err := m.db.Query(ctx, postgres.Into(&meant, &all, &lacking), `
		WITH known AS (SELECT stack, kind FROM stacks WHERE bound UNION SELECT 'postgres', 'postgres' ORDER BY 1)
		SELECT ARRAY(SELECT stack FROM known WHERE $1 IN (stack, kind)), ARRAY(SELECT stack FROM known), coalesce((
			SELECT account_id FROM accounts a WHERE $2 IN ('', account_id) AND $3 <> '' AND NOT EXISTS (SELECT FROM drives WHERE account_id = a.account_id AND name = $3) LIMIT 1), '')`,
		req.GetFromStack(), req.GetAccountId(), req.GetToDrive())
	switch {
	case err != nil:
		return nil, err
	case len(meant) != 1:
		return nil, errs.NewMalformed("from_stack: %q is not one stack; choose among %q", req.GetFromStack(), all)
	case lacking != "":
		return nil, drive.NewNotFoundError(lacking, req.GetToDrive())
	}
	return &storagev1.JobOrder{FromStack: meant[0], ToDrive: req.GetToDrive()}, nil
}

// StartMove says how much a move has to do, and starts it unless that is a dry run.
func (m *Maintainer) StartMove(ctx context.Context, req *docketv1.StartMoveRequest) (*docketv1.StartMoveResponse, error) {
	order, err := m.newMoveOrder(ctx, req)
	if err != nil {
		return nil, err
	}
	reply := &docketv1.StartMoveResponse{}
	reply.Objects, reply.Bytes, err = m.countObjects(ctx, m.newMoveQuery(req.GetAccountId(), order))
	if reply.NeedsAcknowledgement = reply.GetBytes() > max(m.config.MoveThreshold, req.GetAcknowledgedBytes()); err != nil || req.GetDryRun() {
		return reply, err
	}
	start := m.jobs.Start
	if reply.GetNeedsAcknowledgement() {
		start = m.jobs.Resume // a retry has its job, however much the stack has grown since
	}
	started, err := start(ctx, auth.Operator, job.Request{Account: req.GetAccountId(), OperationID: req.GetOperationId(), Kind: job.Move, Order: order})
	if err != nil {
		return nil, err
	} else if started == nil {
		return nil, errs.New(repov2.Reason_ACKNOWLEDGEMENT_NEEDED, "acknowledged_bytes: this would move %d bytes in %d objects, and more than %d must be acknowledged (DOCKET_MOVE_THRESHOLD_BYTES)",
			reply.GetBytes(), reply.GetObjects(), m.config.MoveThreshold)
	}
	reply.Job, reply.NeedsAcknowledgement = started.Job, false
	return reply, nil
}

// movePage moves some objects, and then deletes what they have left. After a failure it starts no more, and keeps its place.
func (m *Maintainer) movePage(ctx context.Context, j *job.Job, pageSize int) error {
	visits, checkpoint, err := m.readNextPage(ctx, j, m.newMoveQuery(j.GetAccountId(), j.Order), pageSize, moveBytes)
	if err != nil {
		return err
	}
	// A crash loses the count of its page, so at the end the job counts the keys that it has made.
	mark := fmt.Sprintf("move%d-", j.ID)
	if checkpoint.Done {
		objects, bytes, err := m.countObjects(ctx, objectQuery{from: `objects o JOIN placements USING (object_id) WHERE state = 'live' AND strpos(key, $1) > 0`, args: []any{mark}})
		if checkpoint.Succeeded, checkpoint.Bytes = max(0, objects-j.GetSucceeded()), max(0, bytes-j.GetBytes()); err != nil {
			return err
		}
	}
	var (
		capacity = semaphore.NewWeighted(movingBytes)
		moving   sync.WaitGroup
		mutex    sync.Mutex
		failed   catalog.ID
		failure  error
	)
	for _, v := range visits {
		weight := min(max(v.Size, movingBytes/int64(j.GetParallelism())), movingBytes)
		err := capacity.Acquire(ctx, weight)
		mutex.Lock()
		failure = cmp.Or(failure, err)
		stop := failure != nil
		if mutex.Unlock(); stop {
			break
		}
		moving.Go(func() {
			defer capacity.Release(weight)
			moved, err := m.objects.Move(ctx, v.Ref, v.from, v.to, mark)
			mutex.Lock()
			defer mutex.Unlock()
			switch {
			case moved:
				checkpoint.Succeeded, checkpoint.Bytes = checkpoint.Succeeded+1, checkpoint.Bytes+v.Size
			case err == nil, errors.Is(err, object.ErrPurged):
				checkpoint.Skip(v.formatID(), "it has been purged, or another move has taken it")
			case failure == nil:
				failed, failure = v.ID, errs.New(errs.From(err).Reason(), "moving object %s: %s", uuid.UUID(v.ID), errs.From(err).Error()).WithDetail(errs.From(err).Detail)
			}
		})
	}
	moving.Wait()
	_, err = m.objects.Reap(ctx, j.GetAccountId(), func(int) {})
	if failure = cmp.Or(failure, err); failure != nil {
		checkpoint.Position, checkpoint.Done = j.Position, false
	}
	return cmp.Or(m.jobs.RecordCheckpoint(ctx, j, checkpoint, func(tx *postgres.Tx) {
		if failure != nil && !errs.IsRetryable(failure) {
			recordObjectFailure(tx, j, failed, failure.Error())
		}
	}), failure)
}

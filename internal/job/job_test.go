package job_test

import (
	"context"
	"testing"
	"time"

	"github.com/docket/docket/internal/app/apptest"
	"github.com/docket/docket/internal/auth"
	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/job"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/platform/xslices"
	"github.com/docket/docket/internal/postgres"
	"github.com/docket/docket/internal/postgres/pgtest"
	"github.com/docket/docket/internal/storage/object"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	storagev1 "github.com/docket/docket/proto/docket/storage/v1"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// startBridgeJob starts a job on an archive with entries of these ids, and enqueues them.
func startBridgeJob(f *apptest.Fixture, entryIDs ...string) *job.Job {
	f.CreateArchive()
	for _, entryID := range entryIDs {
		f.PutOriginal(entryID, "text")
	}
	started := apptest.Must(f.Jobs.Start(f.Ctx, auth.Operator, job.Request{
		Account: apptest.Account, Kind: job.Bridge, Archive: apptest.Datasource, Order: &storagev1.JobOrder{},
	}))
	f.True(apptest.Must(f.Jobs.EnqueueItems(f.Ctx, started)))
	return started
}

func reload(f *apptest.Fixture, j *job.Job) *job.Job {
	return apptest.Must(f.Jobs.Get(f.Ctx, auth.Operator, j.Key()))
}

func takeIDs(f *apptest.Fixture, j *job.Job, workerIndex, limit int) []string {
	return xslices.Map(apptest.Must(f.Jobs.TakeItems(f.Ctx, j, workerIndex, limit)), func(item *job.Item) string { return item.EntryID })
}

func TestOperationIDNamesOneRequest(t *testing.T) {
	f := apptest.New(t)
	req := job.Request{Account: apptest.Account, OperationID: "j", Kind: job.Bridge, Archive: "a", Order: &storagev1.JobOrder{}}
	first := apptest.Must(f.Jobs.Start(f.Ctx, auth.Operator, req))
	f.Equal(first.ID, apptest.Must(f.Jobs.Start(f.Ctx, auth.Operator, req)).ID)
	req.Order.Again = true
	f.RequireFailure(apptest.GetError(f.Jobs.Start(f.Ctx, auth.Operator, req)), repov2.Reason_OPERATION_ID_REUSED)
	req.OperationID = f.Save(apptest.NewSave(apptest.NewDocument("d", "T"), 0)).GetOperationId()
	f.RequireFailure(apptest.GetError(f.Jobs.Start(f.Ctx, auth.Operator, req)), repov2.Reason_OPERATION_ID_REUSED)
}

func TestWorkerKeepsItsItemsUntilItReturnsThem(t *testing.T) {
	f := apptest.New(t)
	j := startBridgeJob(f, "a", "b", "c")
	f.True(apptest.Must(f.Jobs.EnqueueItems(f.Ctx, j)), "a repeated step adds nothing")
	f.Equal(int64(3), reload(f, j).GetTotal())
	f.Equal([]string{"a", "b"}, takeIDs(f, j, 0, 2))
	f.Equal([]string{"c"}, takeIDs(f, j, 1, 2))

	f.PutOriginal("a", "replaced")
	again := apptest.Must(f.Jobs.TakeItems(f.Ctx, j, 0, 2))
	f.Equal([]any{"a", int64(1)}, []any{again[0].EntryID, again[0].Revision}, "an item keeps the revision that it was first taken at")
	f.NoError(f.Jobs.ReturnItems(f.Ctx, j, again[1:]))
	f.Equal([]string{"b", "c"}, takeIDs(f, j, 1, 2))
}

func TestItemIsCountedOnceAndOnlyFailuresAreRetried(t *testing.T) {
	f := apptest.New(t)
	j := startBridgeJob(f, "a", "b", "c")
	for range 2 {
		f.NoError(f.Jobs.SettleItems(f.Ctx, j, []job.ItemResult{{EntryID: "a"}, {EntryID: "b", Skipped: true, Reason: "empty"}, {EntryID: "c", Reason: "bad"}}, nil))
	}
	f.RequireFailure(apptest.GetError(f.Jobs.Retry(f.Ctx, reload(f, j))), repov2.Reason_MALFORMED_REQUEST, "still running")
	progress := apptest.Must(f.Jobs.EndWorkflow(f.Ctx, j.Key(), job.Finished))
	f.Equal(job.Progress{Unit: "entries", WorkerCount: 4, Total: 3, Succeeded: 1, Skipped: 1, Failed: 1, Outcome: job.OutcomePartial}, progress)
	f.Equal(job.CompletedWithFailures, reload(f, j).GetState())
	for skipped, expected := range map[bool]*docketv1.JobFailure{true: {EntryId: "b", Reason: "empty"}, false: {EntryId: "c", Reason: "bad"}} {
		f.EqualProto(&docketv1.ListJobFailuresResponse{Failures: []*docketv1.JobFailure{expected}},
			apptest.Must(f.Jobs.ListFailures(f.Ctx, j, &docketv1.ListJobFailuresRequest{Skipped: skipped})))
	}

	retry := apptest.Must(f.Jobs.Retry(f.Ctx, reload(f, j)))
	apptest.Must(f.Jobs.EnqueueItems(f.Ctx, retry))
	f.Equal([]string{"c"}, takeIDs(f, retry, 0, 10))
}

func TestCancelReleasesItemsAndStagedObjects(t *testing.T) {
	f := apptest.New(t)
	j := startBridgeJob(f, "a", "b")
	item := apptest.Must(f.Jobs.TakeItems(f.Ctx, j, 0, 1))[0]
	stage := func() {
		f.NoError(f.Jobs.StageResult(f.Ctx, j, item, "text", &storagev1.Staged{}, []*catalog.Object{object.FromBytes([]byte("x"))}))
	}
	stage()
	stage()
	f.Equal(1, f.CountRows(`objects WHERE size = 1`), "the first result stands")
	f.Equal(2, f.CountRows(`archive_entries WHERE activity IS NOT NULL`))

	f.Equal(job.Cancelled, apptest.Must(f.Jobs.Cancel(f.Ctx, j)).GetState())
	stage()
	f.Zero(f.CountRows(`job_items`) + f.CountRows(`job_results`) + f.CountRows(`archive_entries WHERE activity IS NOT NULL`))
	f.RequireNoStrayObjects()
	apptest.Must(f.Jobs.EndWorkflow(f.Ctx, j.Key(), job.Finished))
	f.Equal(job.Cancelled, reload(f, j).GetState(), "a job ends once")
}

func TestCheckpointOfARepeatedStepCountsOnce(t *testing.T) {
	f := apptest.New(t)
	j, callCount := startBridgeJob(f), 0
	f.Exec(`UPDATE jobs SET reached = ''`)
	for range 2 {
		f.NoError(f.Jobs.RecordCheckpoint(f.Ctx, j, job.Checkpoint{Position: "p", Succeeded: 5}, func(*postgres.Tx) { callCount++ }))
	}
	f.Equal([]any{int64(5), "p", 1}, []any{reload(f, j).GetSucceeded(), reload(f, j).Position, callCount})
}

func TestExecutorDecidesWhichErrorsFailAJob(t *testing.T) {
	outage, defect := errs.NewUnavailable("storage", "down"), errs.NewInternal("defect")
	for name, c := range map[string]struct {
		err                    error
		mayRetry, mustComplete bool
		expected               docketv1.JobState
	}{
		"outage":                  {outage, true, false, job.Running},
		"outage past its retries": {outage, false, false, job.Failed},
		"defect":                  {defect, true, false, job.Failed},
		"must complete":           {defect, false, true, job.Running},
	} {
		t.Run(name, func(t *testing.T) {
			f := apptest.New(t)
			j := startBridgeJob(f)
			step := func(context.Context, *job.Job, int) error { return c.err }
			jobs := job.NewStore(f.DB, f.GetJobRunner(), job.Kind{Value: job.Bridge, PageSize: 1, MustComplete: c.mustComplete})
			executor := job.NewExecutor(jobs, job.Handler{Kind: job.Bridge, NewStep: func() job.Step { return step }})
			_, err := executor.Run(f.Ctx, j.Key(), time.Minute, c.mayRetry, func(job.Progress) {})
			f.Equal(c.expected, reload(f, j).GetState())
			f.Equal(c.expected == job.Running, err != nil)
		})
	}
}

func TestUnregisteredKindIsAnError(t *testing.T) {
	f := apptest.New(t)
	_, err := job.NewExecutor(f.Jobs).Run(f.Ctx, startBridgeJob(f).Key(), time.Minute, true, func(job.Progress) {})
	f.Contains(errs.From(err).Code(), "JOB_KIND_BRIDGE")
	_, err = f.Jobs.Start(f.Ctx, auth.Operator, job.Request{Account: apptest.Account, Kind: 99, Order: &storagev1.JobOrder{}})
	f.Contains(errs.From(err).Code(), "99 is not registered")
}

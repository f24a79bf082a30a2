package job_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/docket/docket/internal/app/apptest"
	"github.com/docket/docket/internal/job"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

func TestControlsAreCheckedAndRecorded(t *testing.T) {
	f := apptest.New(t)
	j := startBridgeJob(f, "a")
	control := func(controls job.Controls) error { return apptest.GetError(f.Jobs.Control(f.Ctx, j.Key(), controls)) }
	f.RequireFailure(control(job.Controls{Parallelism: new(int32(65))}), repov2.Reason_MALFORMED_REQUEST, "parallelism: 65")
	f.RequireFailure(control(job.Controls{RateLimit: new(-1.0)}), repov2.Reason_MALFORMED_REQUEST, "rate_limit: -1")
	f.NoError(control(job.Controls{Paused: new(true), RateLimit: new(2.5)}))
	f.NoError(control(job.Controls{Parallelism: new(int32(7))}))
	f.EqualProto(&docketv1.JobActivity{Paused: true, Parallelism: 7, RateLimit: 2.5}, reload(f, j).GetActivity())

	apptest.Must(f.Jobs.Cancel(f.Ctx, j))
	f.NoError(control(job.Controls{Paused: new(false)}))
	f.Equal(1, f.CountRows(`jobs WHERE paused AND state = $1`, int16(job.Cancelled)), "a job that has ended stays as it is")

	f.Exec(`UPDATE jobs SET state = 1, kind = $1`, int16(job.Purge))
	f.RequireFailure(control(job.Controls{Paused: new(true)}), repov2.Reason_MALFORMED_REQUEST, "a purge cannot be paused")
}

func TestRateLimitIsSharedByAllWorkers(t *testing.T) {
	f := apptest.New(t)
	j := startBridgeJob(f)
	acquire := func(rateLimit float64) int {
		if reload(f, j).GetActivity().GetRateLimit() != rateLimit {
			apptest.Must(f.Jobs.Control(f.Ctx, j.Key(), job.Controls{RateLimit: &rateLimit}))
		}
		return apptest.Must(f.Jobs.AcquireQuota(f.Ctx, reload(f, j), 100))
	}
	f.Equal([]int{100, 1, 0, 20, 100}, []int{acquire(0), acquire(0.001), acquire(0.001), acquire(40), acquire(0)})
}

func TestRateAndTimeRemainingCountFromTheLastControl(t *testing.T) {
	f := apptest.New(t)
	j := startBridgeJob(f)
	f.Exec(`UPDATE jobs SET total = 10000, succeeded = 1000`)
	apptest.Must(f.Jobs.Control(f.Ctx, j.Key(), job.Controls{Paused: new(false)}))
	f.Exec(`UPDATE jobs SET succeeded = 8200, controlled_at = controlled_at - interval '1 hour'`)
	activity := reload(f, j).GetActivity()
	f.InEpsilon(2, activity.GetRate(), 0.02)
	f.InEpsilon(15*time.Minute, activity.GetTimeRemaining().AsDuration(), 0.02)
	f.Exec(`UPDATE jobs SET rate_limit = 1`)
	f.Equal(30*time.Minute, reload(f, j).GetActivity().GetTimeRemaining().AsDuration())
}

func TestLowerParallelismReassignsItems(t *testing.T) {
	f := apptest.New(t)
	j := startBridgeJob(f, "a", "b", "c")
	f.Equal([]string{"a"}, takeIDs(f, j, 3, 1))
	f.Equal([]string{"b"}, takeIDs(f, j, 0, 1))
	j = apptest.Must(f.Jobs.Control(f.Ctx, j.Key(), job.Controls{Parallelism: new(int32(1))}))
	f.NoError(f.Jobs.ReadItemsInProgress(f.Ctx, j))
	f.Equal([]string{"a", "b"}, j.GetActivity().GetEntriesInProgress())
	f.Equal([]string{"a", "b", "c"}, takeIDs(f, j, 0, 5))
}

func TestReadingsMergeInAnyOrder(t *testing.T) {
	counted := job.Progress{Running: true, WorkerCount: 4, Total: 9, Succeeded: 2}
	controlled := job.Progress{Running: true, WorkerCount: 1, Paused: true, ControlVersion: 1}
	expected := job.Progress{Running: true, WorkerCount: 1, Paused: true, ControlVersion: 1, Total: 9, Succeeded: 2}
	require.Equal(t, expected, counted.Merge(controlled))
	require.Equal(t, expected, controlled.Merge(counted))
	ended := job.Progress{Total: 2, Succeeded: 2, WorkerCount: 4}
	require.Equal(t, ended, counted.Merge(ended))
	require.Equal(t, ended, ended.Merge(counted))
}

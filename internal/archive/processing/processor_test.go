package processing_test

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/docket/docket/internal/app/apptest"
	"github.com/docket/docket/internal/archive/processing"
	"github.com/docket/docket/internal/auth"
	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/job"
	"github.com/docket/docket/internal/postgres/pgtest"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	storagev1 "github.com/docket/docket/proto/docket/storage/v1"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// startJob returns the activity of a job on one entry, or with "" on the whole archive.
func startJob(f *apptest.Fixture, kind docketv1.JobKind, entryID string) processing.Activity {
	started := apptest.Must(f.Jobs.Start(f.Ctx, auth.Operator, job.Request{
		Account: apptest.Account, Kind: kind, Archive: apptest.Datasource, Order: &storagev1.JobOrder{EntryId: entryID},
	}))
	return processing.Activity{Job: started.Key(), Report: func(processing.Heartbeat) {}}
}

func TestJobEndsIfItsEntryIsPurgedBeforeItBegins(t *testing.T) {
	f := apptest.New(t)
	f.CreateArchive()
	f.PutOriginal("a", "text")
	activity := startJob(f, job.Bridge, "a")
	address := document.Entry(apptest.Account, apptest.Datasource, "a")
	f.Delete(address)
	f.Purge(address)
	f.Empty(apptest.Must(f.Processor.PlanBridges(f.Ctx, activity)))
	progress := apptest.Must(f.Processor.SaveResults(f.Ctx, activity))
	f.Equal([]any{false, "ORIGINAL_CHANGED"}, []any{progress.Running, progress.Reason})
}

func TestEntryOnALostBackendFailsAndTheRestContinue(t *testing.T) {
	f := apptest.New(t)
	f.CreateArchive()
	f.PutOriginal("a", strings.Repeat("large ", 20_000))
	f.PutOriginal("b", "small")
	// Opening a link to itself fails as an outage does, where a missing file is DATA_LOSS.
	stored := f.ListStoredFiles()[0]
	f.NoError(errors.Join(os.Remove(stored), os.Symlink(stored, stored)))
	activity := startJob(f, job.Classify, "")
	apptest.Must(f.Processor.EnqueueItems(f.Ctx, activity.Job))

	var reported []string
	activity.MayRetry, activity.Report = true, func(beat processing.Heartbeat) { reported = append(reported, beat.EntryID) }
	f.RequireFailure(apptest.GetError(f.Processor.ProcessItems(f.Ctx, activity, 0, time.Minute)), repov2.Reason_UNAVAILABLE)
	f.Contains(reported, "a")
	activity.MayRetry = false
	f.True(apptest.Must(f.Processor.ProcessItems(f.Ctx, activity, 0, time.Minute)))
	progress := apptest.Must(f.Jobs.GetProgress(f.Ctx, activity.Job))
	f.Equal([]int64{1, 1}, []int64{progress.Succeeded, progress.Failed})
}

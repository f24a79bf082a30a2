package e2e

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/url"
	"regexp"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	sdk "go.temporal.io/sdk/client"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/docket/docket/cmd/docket/host"
	"github.com/docket/docket/e2e/harness"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	"github.com/docket/docket/workflows"
)

// recover runs one pass of recovery.
func (f *fixture) recover() (done workflows.Recovered) {
	f.t.Helper()
	f.NoError(f.startRecovery(rand.Text()).Get(f.ctx, &done))
	return done
}

func (f *fixture) startRecovery(id string) sdk.WorkflowRun {
	return must(f.temporal.ExecuteWorkflow(f.ctx, sdk.StartWorkflowOptions{ID: id, TaskQueue: workflows.JobQueue}, workflows.Recover))
}

func behindProxy(t *testing.T, address *string) *harness.Proxy {
	proxy := must(harness.NewProxy(*address))
	t.Cleanup(proxy.Close)
	*address = proxy.Address
	return proxy
}

func postgresProxy(t *testing.T, c *host.Config) *harness.Proxy {
	u := must(url.Parse(c.DatabaseURL))
	proxy := behindProxy(t, &u.Host)
	c.DatabaseURL = u.String()
	return proxy
}

func (f *fixture) largeSave(id string) *repov2.SaveDocumentRequest {
	return f.request(withFiles(f.titled(id, "T"), &repov2.Blob{BlobId: "x", Data: noise(200_000)}), 0)
}

func TestLostReplyToCommit(t *testing.T) {
	t.Parallel()
	var postgres *harness.Proxy
	f := own(t, func(c *host.Config) { postgres, c.SaveTimeout = postgresProxy(t, c), 8*time.Second })
	f.holdIndexer()
	// A large save has three transactions that change rows: the reservation, the stage and the commit.
	const stage, commit = 2, 3
	writeCommit := regexp.MustCompile(`(?s)(INSERT 0|UPDATE) [1-9].*COMMIT\x00`)
	lose := func(nth int32, andAllAfter bool) {
		var seen atomic.Int32
		postgres.Replies.Store(new(harness.Filter(func(data []byte) bool {
			if writeCommit.Match(data) && seen.Add(1) == nth {
				return false
			}
			return !andAllAfter || seen.Load() < nth
		})))
	}

	lose(commit, false)
	f.False(f.save(f.largeSave("looked up")).GetReplayed())

	lose(commit, true)
	unknown := f.largeSave("unknown")
	// Its later tries are refused before they stage, and that must not hide the doubt about the first.
	retrying, _ := f.through(3)
	_, err := retrying.Save(f.ctx, unknown)
	f.fails(err, codes.Unavailable, repov2.Reason_OUTCOME_UNKNOWN)
	f.ErrorContains(err, unknown.GetOperationId())
	_, err = f.Outcome(f.ctx, f.account, unknown.GetOperationId())
	f.fails(err, codes.Unavailable, repov2.Reason_UNAVAILABLE)
	postgres.Replies.Store(nil)
	f.True(f.save(unknown).GetReplayed())

	lose(stage, false)
	unstaged := f.largeSave("staged in doubt")
	f.fails(f.try(unstaged), codes.Unavailable, repov2.Reason_UNAVAILABLE)
	f.NotNil(f.outcome(unstaged.GetOperationId()).GetNotRecorded().GetWithdrawn())
	f.False(f.save(unstaged).GetReplayed())

	f.recover()
	for _, id := range []string{"looked up", "unknown", "staged in doubt"} {
		f.Equal(digest(noise(200_000)), digest(f.download(id)))
	}
	f.holds(3)
	f.Len(filesUnder(f.config.ObjectsDir), 3)
}

func TestSaveRefusedForTemporalNeverCommits(t *testing.T) {
	t.Parallel()
	var engine *harness.Proxy
	f := own(t, func(c *host.Config) { engine = behindProxy(t, &c.TemporalAddress) })
	f.file("readable", []byte("x"))

	// The start reaches Temporal and its reply is held back, so the workflow runs after the caller has been refused.
	held := make(chan struct{})
	release := sync.OnceFunc(func() { close(held) })
	defer release()
	engine.Replies.Store(new(harness.Filter(func([]byte) bool { <-held; return true })))
	late := f.largeSave("late")
	f.fails(f.try(late), codes.Unavailable, repov2.Reason_UNAVAILABLE, "Temporal")
	release()
	f.ErrorContains(f.temporal.GetWorkflow(f.ctx, f.outcome(late.GetOperationId()).GetWorkflowId(), "").Get(f.ctx, nil), "withdrawn: UNAVAILABLE")
	f.holds(1)
	f.False(f.save(late).GetReplayed())

	engine.Close()
	down := f.largeSave("down")
	f.fails(f.try(down), codes.Unavailable, repov2.Reason_UNAVAILABLE, "Temporal")
	f.NotNil(f.outcome(down.GetOperationId()).GetNotRecorded().GetWithdrawn())
	f.Equal("x", string(f.download("readable")), "reads never touch Temporal")
	f.True(f.save(late).GetReplayed(), "nor do replays")
	f.holds(2)
	f.noStrayObjects()
}

// newlyRegistered returns content whose schema admission has yet to look up.
func (f *fixture) newlyRegistered() *anypb.Any {
	f.register(f.compile(`message Invoice {} message M` + rand.Text() + ` {}`))
	return &anypb.Any{TypeUrl: invoiceURL}
}

// stuck starts a save that stays in admission until the barrier lifts.
func (f *fixture) stuck(ctx context.Context, id string) (*repov2.SaveDocumentRequest, <-chan answer, *barrier) {
	req := f.largeSave(id)
	req.Document.StructuredData = f.newlyRegistered()
	admission := f.block(f.db, "schema_types")
	pending := f.saveLater(ctx, req)
	admission.reached()
	return req, pending, admission
}

func TestOperatorSeesAndEndsAStuckSave(t *testing.T) {
	t.Parallel()
	f := own(t, nil)
	req, pending, admission := f.stuck(f.ctx, "d")
	id := req.GetOperationId()
	f.Regexp(id+` +save +d +\d+s +admit +save/`, f.docket("op", "ls", "--pending").ok())
	f.Contains(f.docket("op", id).ok(), "may still commit")
	f.Contains(f.docket("op", "withdraw", id).ok(), "withdrawn")
	f.fails((<-pending).err, codes.Aborted, repov2.Reason_WITHDRAWN)
	f.Empty(f.docket("op", "ls", "--pending").ok())

	admission.lift()
	f.ErrorContains(f.temporal.GetWorkflow(f.ctx, f.outcome(id).GetWorkflowId(), "").Get(f.ctx, nil), "withdrawn: WITHDRAWN")
	f.holds(0)
	f.save(req)
	f.Contains(f.docket("op", "withdraw", id).failed(), "cannot be withdrawn")
	f.Contains(f.docket("op", "withdraw", "never").failed(), "NOT_FOUND")
	f.holds(1)
}

func TestSaveHasAServerSideCap(t *testing.T) {
	t.Parallel()
	f := own(t, func(c *host.Config) { c.SaveTimeout = time.Second })
	_, pending, _ := f.stuck(f.ctx, "d")
	f.fails((<-pending).err, codes.Unavailable, repov2.Reason_UNAVAILABLE, "DOCKET_SAVE_TIMEOUT")
	f.noStrayObjects()
}

func TestScheduledRecovery(t *testing.T) {
	t.Parallel()
	f := own(t, func(c *host.Config) { c.RecoveryInterval = time.Second })
	f.file("kept", noise(100_000))
	silent := f.open(f.ctx, f.header("silent", 0, &repov2.Blob{})).data(noise(mib))
	req, pending, admission := f.stuck(f.ctx, "overdue")
	f.until("all three files are written", func() bool { return len(filesUnder(f.config.ObjectsDir)) == 3 })

	f.exec(`UPDATE operations SET deadline = now() WHERE state = 'staged'; UPDATE placements SET lease_until = now() WHERE state = 'reserved'`)
	f.fails((<-pending).err, codes.Unavailable, repov2.Reason_UNAVAILABLE, "DOCKET_SAVE_TIMEOUT")
	admission.lift()
	f.until("the reaper has been", func() bool { return f.count(`placements WHERE state <> 'live'`) == 0 })
	f.Len(filesUnder(f.config.ObjectsDir), 1)
	f.Equal(f.count(`object_references`), f.count(`objects`))
	_, err := silent.finish()
	f.fails(err, codes.Unavailable, repov2.Reason_UNAVAILABLE, "DOCKET_STALL_TIMEOUT")

	f.exec(`UPDATE operations SET settled_at = now() - interval '31 days' WHERE state = 'withdrawn'`)
	f.until("the withdrawn row is gone", func() bool { return f.count(`operations WHERE operation_id = $1`, req.GetOperationId()) == 0 })
	f.Equal(digest(noise(100_000)), digest(f.download("kept")))
	f.holds(1)
}

func TestSavePastItsDeadlineNeverCommits(t *testing.T) {
	t.Parallel()
	f := own(t, nil)
	_, pending, admission := f.stuck(f.ctx, "d")
	f.exec(`UPDATE operations SET deadline = now()`)
	admission.lift()
	f.fails((<-pending).err, codes.Unavailable, repov2.Reason_UNAVAILABLE, "DOCKET_SAVE_TIMEOUT")
	f.holds(0)
}

func TestStalledTransfersGiveBackTheirBudget(t *testing.T) {
	t.Parallel()
	f := own(t, func(c *host.Config) { c.BudgetBytes, c.StallTimeout = mib, 2*time.Second })
	data := noise(32 * mib)
	must(f.Upload(f.ctx, f.header("d", 0, &repov2.Blob{}), bytes.NewReader(data)))

	silent := f.open(f.ctx, f.header("silent", 0, &repov2.Blob{})).data(noise(mib))
	next := f.header("next", 0, &repov2.Blob{})
	f.fails(f.open(f.ctx, next).err, codes.ResourceExhausted, repov2.Reason_BUDGET_EXHAUSTED)
	_, err := silent.Recv()
	f.Equal(codes.Canceled, status.Code(err))
	f.until("the save budget is free", func() bool { return f.open(f.ctx, next).err == nil })

	// The client picks a download up again where the store dropped it.
	patient, _ := f.through(0)
	reader, writer := io.Pipe()
	go func() {
		_, err := patient.Download(f.ctx, &repov2.ReadBlobRequest{Address: f.at("d")}, writer, nil)
		writer.CloseWithError(err)
	}()
	must(io.ReadFull(reader, make([]byte, 1)))
	_, err = f.readRange("d", 0, 1)
	f.fails(err, codes.ResourceExhausted, repov2.Reason_BUDGET_EXHAUSTED)
	f.until("the read budget is free", func() bool { return second(f.readRange("d", 0, 1)) == nil })
	f.True(bytes.Equal(data[1:], must(io.ReadAll(reader))))
}

func second[T any](_ T, err error) error { return err }

func TestUploadEndsWhenItsBodyFails(t *testing.T) {
	f := shared(t)
	broken := fmt.Errorf("the source broke off: %w", io.EOF)
	_, err := f.Upload(f.ctx, f.header("d", 0, &repov2.Blob{}), io.MultiReader(bytes.NewReader(noise(mib)), iotest.ErrReader(broken)))
	f.ErrorIs(err, broken)
	f.holds(0)
}

func TestStreamingRenewsItsLease(t *testing.T) {
	t.Parallel()
	f := own(t, func(c *host.Config) { c.StallTimeout = 3 * time.Second })
	slow := f.open(f.ctx, f.header("d", 0, &repov2.Blob{})).data(noise(100_000))
	f.until("a key is reserved", func() bool { return f.count(`placements WHERE state = 'reserved'`) == 1 })
	var first time.Time
	f.NoError(f.db.QueryRow(f.ctx, `SELECT lease_until FROM placements`).Scan(&first))
	f.until("the lease is renewed", func() bool {
		slow.data([]byte("x"))
		return f.count(`placements WHERE lease_until > $1`, first) == 1
	})
	must(slow.finish())
}

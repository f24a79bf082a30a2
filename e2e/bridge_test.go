package e2e

import (
	"bytes"
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	files "github.com/docket/docket/e2e/fixture"
	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

const (
	completed = docketv1.JobState_JOB_STATE_COMPLETED
	cancelled = docketv1.JobState_JOB_STATE_CANCELLED
)

func (f *fixture) bridge(id string, only ...string) *archivev1.BridgeEntryResponse {
	f.t.Helper()
	reply, err := f.BridgeEntry(f.ctx, &archivev1.BridgeEntryRequest{Address: f.entry(id), Bridges: only})
	f.NoError(err)
	return reply
}

func statuses(results []*archivev1.BridgeResult) string {
	var all []string
	for _, result := range results {
		all = append(all, result.GetBridge()+" "+strings.TrimPrefix(result.GetStatus().String(), "BRIDGE_STATUS_"))
	}
	return strings.Join(all, ", ")
}

func (f *fixture) startJob(req *docketv1.StartArchiveJobRequest) *docketv1.Job {
	req.AccountId, req.Archive, req.Kind = f.account, box, max(req.GetKind(), docketv1.JobKind_JOB_KIND_BRIDGE)
	return must(f.StartArchiveJob(f.ctx, req))
}

func (f *fixture) ended(job *docketv1.Job) *docketv1.Job { return must(f.AwaitJob(f.ctx, job, nil)) }

func tally(j *docketv1.Job) string {
	return fmt.Sprint(j.GetSucceeded(), "+", j.GetSkipped(), "+", j.GetFailed(), "=", j.GetTotal())
}

func (f *fixture) inState(state archivev1.ProcessingState) []string {
	return f.entries(&archivev1.ListEntriesRequest{ProcessingState: &state})
}

func TestClassificationStates(t *testing.T) {
	f := shared(t)
	f.createArchive(nil)
	state := func(c *archivev1.Classification) string {
		return strings.TrimPrefix(c.GetState().String(), "CLASSIFICATION_STATE_")
	}
	declare := func(id string, format archivev1.Format) *archivev1.ClassifyEntryRequest {
		return &archivev1.ClassifyEntryRequest{Address: f.entry(id), Declared: &archivev1.FormatFact{Format: format}}
	}
	// The directory of this one is in the tail of a stream.
	book := files.Zip(append([]string{"picture", string(noise(2 * mib))}, files.DOCX("")...)...)
	must(f.UploadRendition(f.ctx, &archivev1.UploadRenditionHeader{Write: &archivev1.EntryWrite{Address: f.entry("a.dat")}}, bytes.NewReader(book)))
	f.Equal([]any{"IDENTIFIED", archivev1.Format_FORMAT_DOCX}, []any{state(f.info("a.dat").GetClassification()), f.info("a.dat").GetClassification().GetFormat()})
	f.Equal(int64(1), must(f.ClassifyEntry(f.ctx, &archivev1.ClassifyEntryRequest{Address: f.entry("a.dat")})).GetVersion(), "a second look finds the same")

	verify := declare("a.dat", archivev1.Format_FORMAT_DOCX)
	f.Equal("VERIFIED", state(must(f.ClassifyEntry(f.ctx, verify)).GetClassification()))
	f.Equal("CONFLICTED", state(must(f.ClassifyEntry(f.ctx, declare("a.dat", archivev1.Format_FORMAT_PDF))).GetClassification()))
	replayed := must(f.ClassifyEntry(f.ctx, verify))
	f.Equal([]any{true, int64(2), "VERIFIED"}, []any{replayed.GetReplayed(), replayed.GetVersion(), state(replayed.GetClassification())})
	verify.Declared = nil
	f.fails(second(f.ClassifyEntry(f.ctx, verify)), codes.AlreadyExists, repov2.Reason_OPERATION_ID_REUSED)
	f.fails(second(f.BridgeEntry(f.ctx, &archivev1.BridgeEntryRequest{Address: f.entry("a.dat")})), codes.FailedPrecondition, repov2.Reason_NO_FORMAT, "declared pdf")

	f.putFile("a.dat", "name\nA\nB\n")
	f.Equal("IDENTIFIED", state(f.info("a.dat").GetClassification()), "a claim goes with its original")
	f.Equal("DECLARED", state(must(f.ClassifyEntry(f.ctx, declare("a.dat", archivev1.Format_FORMAT_CSV))).GetClassification()))
	f.Equal("dataset PRODUCED, schema PRODUCED", statuses(f.bridge("a.dat").GetResults()))
	f.Contains(f.docket("ls", "--archive", box, "--meta", "archive.classification_state=DECLARED").ok(), "a.dat")
	f.Equal("1+0+0=1", tally(f.ended(f.startJob(&docketv1.StartArchiveJobRequest{Kind: docketv1.JobKind_JOB_KIND_CLASSIFY}))))
}

func TestBridgedRenditionsFollowTheirOriginal(t *testing.T) {
	both(t, func(f *fixture) {
		f.createArchive(nil)
		must(f.Accounts.SetIngestPolicy(f.ctx, &repov2.SetIngestPolicyRequest{AccountId: f.account, Policy: &repov2.IngestPolicy{AllowedMediaTypes: []string{"text/*"}}}))
		f.putFile("a.md", "# One\n"+strings.Repeat("filler\n\n", 300_000)+"# Two\nMARKER\n")
		req := &archivev1.BridgeEntryRequest{Address: f.entry("a.md")}
		first := must(f.BridgeEntry(f.ctx, req))
		f.Equal([]any{int64(2), "text PRODUCED, outline PRODUCED"}, []any{first.GetVersion(), statuses(first.GetResults())})
		first.Replayed = true
		f.same(first, must(f.BridgeEntry(f.ctx, req)))
		f.Equal(int64(2), f.outcome(first.GetOperationId()).GetCommitted().GetAccession().GetRevision())
		again := f.bridge("a.md", "outline")
		f.Equal([]any{int64(2), "text UNCHANGED, outline UNCHANGED"}, []any{again.GetVersion(), statuses(again.GetResults())})
		f.Equal(archivev1.ProcessingState_PROCESSING_STATE_READY, f.info("a.md").GetProcessing().GetState())
		f.NotContains(string(must(proto.Marshal(f.history("bridge/"+f.account+"/"+first.GetOperationId())))), "MARKER")

		f.Equal("Two\n\nMARKER\n", f.docket("archive", "get", box, "a.md", "--section", "2").ok())
		f.Contains(f.docket("archive", "get", box, "a.md", "--section", "3").failed(), `no section "3"`)
		f.fails(second(f.BridgeEntry(f.ctx, &archivev1.BridgeEntryRequest{Address: f.entry("a.md"), Bridges: []string{"members"}})), codes.FailedPrecondition, repov2.Reason_NO_FORMAT)

		f.putFile("a.md", "# New")
		f.Equal("original outline- text-", f.renditions("a.md"))
		f.fails(second(f.rendition("a.md", "text", 0)), codes.NotFound, repov2.Reason_NOT_FOUND, "the original has changed")
		f.Zero(f.info("a.md").GetProcessing().GetState())

		f.putEntry(f.setting("a.md", "text", "by hand"))
		f.Equal("text FAILED, outline FAILED", statuses(f.bridge("a.md").GetResults()))
		f.Equal("by hand", must(f.rendition("a.md", "text", 0)))
		f.noStrayObjects()
	})
}

func TestWhatHappensWhileABridgeRuns(t *testing.T) {
	t.Parallel()
	f := own(t, nil)
	f.createArchive(nil)
	during := func(id string, meanwhile func(*docketv1.Job)) *docketv1.Job {
		f.putFile(id, strings.Repeat("old text\n", 10_000))
		// A bridge stages its objects last, so this holds it with its work done.
		hold := must(f.db.Begin(f.ctx))
		defer hold.Rollback(f.ctx) //nolint:errcheck // it only lets go
		must(hold.Exec(f.ctx, `LOCK TABLE job_results IN SHARE MODE`))
		caller, leave := context.WithCancel(f.ctx)
		left := make(chan error)
		go func() {
			left <- second(f.Archives.BridgeEntry(caller, &archivev1.BridgeEntryRequest{Address: f.entry(id), OperationId: id}))
		}()
		(&barrier{f: f, db: f.db, table: "job_results"}).reached()
		leave()
		f.Error(<-left)
		f.Equal([]string{id}, f.inState(archivev1.ProcessingState_PROCESSING_STATE_RUNNING))
		job := must(f.Job(f.ctx, f.account, id))
		meanwhile(job)
		f.NoError(hold.Rollback(f.ctx))
		return job
	}
	f.Equal(int64(3), f.ended(during("beside", func(*docketv1.Job) { f.putEntry(f.setting("beside", "note", "n")) })).GetOutcome().GetVersion())
	f.Equal("note original outline text", f.renditions("beside"))

	f.Equal(repov2.Reason_ORIGINAL_CHANGED, f.ended(during("replaced", func(*docketv1.Job) { f.putFile("replaced", "new") })).GetError().GetReason())
	f.Equal("original", f.renditions("replaced"))
	f.Equal(repov2.Reason_ORIGINAL_CHANGED, f.ended(during("deleted", func(*docketv1.Job) {
		must(f.DeleteEntry(f.ctx, &archivev1.DeleteEntryRequest{Address: f.entry("deleted")}))
	})).GetError().GetReason())
	f.fails(second(f.rendition("deleted", "text", 0)), codes.NotFound, repov2.Reason_DOCUMENT_DELETED)

	terminated := during("terminated", func(job *docketv1.Job) {
		f.NoError(f.temporal.TerminateWorkflow(f.ctx, job.GetWorkflowId(), "", "test"))
	})
	f.Equal(1, f.recover().JobsRunning)
	f.Equal(int64(2), f.ended(terminated).GetOutcome().GetVersion())
	f.reset(terminated.GetWorkflowId())
	f.Equal(int64(2), f.info("terminated").GetVersion())

	f.Empty(f.inState(archivev1.ProcessingState_PROCESSING_STATE_RUNNING))
	f.Zero(f.count(`job_items`) + f.count(`job_results`) + f.count(`placements WHERE state = 'reserved'`))
	f.noStrayObjects()
}

func TestAFolderOfMixedFiles(t *testing.T) {
	f := shared(t)
	root := f.tree(map[string]string{
		"prices.csv": "\ufeffname;price\nA;1,5\n", "sub/pack.zip": string(files.Zip("inner.txt", "hi")), "data.json": "{}", "noise": "\x00\x01", "empty": "",
		"broken.pdf": "%PDF-1.4", "paper.pdf": string(files.PDF("", files.Page{Lines: []string{"Tides"}})), "large.txt": strings.Repeat("line\n", 200_000),
	})
	f.Contains(f.docket("archive", "put", box, root).failed(), "no archive")
	f.Regexp(`files +RETAINED +false +READ ana`, f.docket("archive", "create", box, "--read", "ana").ok())
	f.Contains(f.docket("archive", "put", box, root).ok(), "8 stored, 0 unchanged")
	all := f.docket("archive", "bridge", box, "--all", "--op", "all")
	f.Contains(all.failed(), "1 entries failed")
	f.Regexp(`(?s)4 succeeded, 3 skipped, 1 failed, of 8.*broken.pdf +text: the file is damaged`, all.stdout.String())
	f.Contains(f.docket("archive", "put", box, root).ok(), "0 stored, 8 unchanged")

	f.Contains(f.docket("archive", "get", box, "prices.csv", "--rendition", "schema", "--json").ok(), `{"name":"price","type":"double","nullable":true}],"row_count":"1"`)
	f.Contains(f.docket("archive", "get", box, "sub/pack.zip", "--rendition", "members", "--json").ok(), `{"members":[{"path":"inner.txt"`)
	f.Equal("Tides\n", f.docket("archive", "get", box, "paper.pdf", "--rendition", "text").ok())
	f.Regexp(`^ID.*\nbroken.pdf .* pdf +IDENTIFIED +FAILED: text: .*\n$`, f.docket("archive", "ls", box, "--processing", "failed").ok())
	f.Regexp(`(?s)IDENTIFIED pdf.*READY.*ocr-text +UNCHANGED.*outline +PRESENT`, f.docket("archive", "show", box, "paper.pdf").ok())
	f.Regexp(`(?s)Entries +8\n.*READY +5\nFAILED +1\n`, f.docket("archive", "stats", box).ok())
	f.Regexp(`\n2 .*step bridge +outline, text\n1 `, f.docket("archive", "log", box, "paper.pdf").ok())
	f.Regexp(`all +bridge files +COMPLETED`, f.docket("job", "ls").ok())

	f.docket("put", filepath.Join(root, "paper.pdf"), "--archive", box, "--id", "broken.pdf", "--title", "Mended").ok()
	f.Contains(f.docket("job", "retry", "all").ok(), "1 succeeded, 0 skipped, 0 failed, of 1")
	f.docket("set", "broken.pdf", "--archive", box, "--author", "Jo").ok()
	f.Regexp(`(?s)title +Mended.*Jo.*READY|Jo.*title +Mended.*READY`, f.docket("archive", "show", box, "broken.pdf").ok())
	f.Regexp(`^deleted +noise +version 2`, f.docket("archive", "rm", box, "noise").ok())
	again := f.docket("archive", "put", box, root)
	f.Contains(again.failed(), "noise was not stored")
	f.Contains(again.stdout.String(), "1 stored, 6 unchanged, 0 skipped, 1 failed")
	f.noStrayObjects()
}

func TestAnArchiveThatBridgesByItself(t *testing.T) {
	f := shared(t)
	f.createArchive(func(a *archivev1.Archive) { a.AutoBridge = true })
	for _, content := range []string{"one", "two"} {
		f.putFile("a", content)
		f.putFile("unknown", "\x00"+content)
		f.NotZero(f.info("a").GetProcessing().GetState())
		f.until("it is ready", func() bool { return len(f.inState(archivev1.ProcessingState_PROCESSING_STATE_READY)) == 1 })
		f.Equal(content+"\n", must(f.rendition("a", "text", 0)))
	}
	f.until("nothing is left", func() bool {
		return f.count(`archive_entries WHERE account_id = $1 AND activity IS NOT NULL`, f.account)+f.count(`jobs WHERE account_id = $1 AND state = 1`, f.account) == 0
	})
	f.Equal(int64(4), f.info("a").GetVersion())
}

func (f *fixture) fill(count int) {
	for first := 0; first < count; first += 500 {
		all := &archivev1.PutEntriesRequest{}
		for n := first; n < min(first+500, count); n++ {
			all.Entries = append(all.Entries, f.setting(fmt.Sprint(n), "original", fmt.Sprint("text ", n)))
		}
		must(f.Archives.PutEntries(f.ctx, all))
	}
}

func TestCancelledJobLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	f := own(t, nil)
	f.createArchive(nil)
	f.fill(20)
	// Its first saves wait, with their renditions staged.
	saves := f.block(f.db, "renditions")
	job := f.startJob(&docketv1.StartArchiveJobRequest{})
	saves.reached()
	f.NotEmpty(f.inState(archivev1.ProcessingState_PROCESSING_STATE_PENDING))
	cancelling := f.docket("job", "cancel", job.GetOperationId())
	f.NoError(cancelling.Start())
	f.until("the cancellation waits for those saves", func() bool {
		return f.count(`pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock' AND query LIKE '%FROM objects%FOR UPDATE%'`) > 0
	})
	saves.lift()
	f.NoError(cancelling.Wait())
	f.Equal(cancelled, f.ended(job).GetState())
	f.history(job.GetWorkflowId())
	f.Len(f.inState(0), 20)
	f.until("its saves have settled", func() bool { return f.count(`operations WHERE state = 'staged'`) == 0 })
	f.noStrayObjects()
	f.Contains(f.docket("job", "retry", job.GetOperationId()).ok(), "20 succeeded")
	f.Equal(int64(40), f.stats().GetVersions())
}

func TestWholeArchiveJobOutlivesItsWorker(t *testing.T) {
	const count = 1200
	s := newSite(t)
	front := s.ready(s.launch(s.environ, append(serve, "--no-worker")...))
	doomed := s.ready(s.launch(s.environ, worker...))
	front.createAccount()
	front.createArchive(nil)
	front.fill(count)
	job := front.startJob(&docketv1.StartArchiveJobRequest{})
	front.until("it is part of the way", func() bool { return front.count(`job_results`) > 20 && front.count(`jobs WHERE succeeded > 0`) > 0 })
	must(front.Jobs.UpdateJob(front.ctx, &docketv1.UpdateJobRequest{AccountId: front.account, OperationId: job.GetOperationId(), Parallelism: new(int32(2))}))
	_ = doomed.Stop(syscall.SIGKILL)
	front.NotZero(front.count(`job_items`))
	must(front.Jobs.PauseJob(front.ctx, &docketv1.PauseJobRequest{AccountId: front.account, OperationId: job.GetOperationId()}))
	doneCount := must(front.Job(front.ctx, front.account, job.GetOperationId())).GetSucceeded()
	s.ready(s.launch(s.environ, worker...))
	engine, shown := temporalClient(dev.Env["DOCKET_TEMPORAL_ADDR"], s.name), struct{ Succeeded int }{}
	defer engine.Close()
	front.until("the new worker has no activity of the job", func() bool {
		return len(must(engine.DescribeWorkflowExecution(front.ctx, job.GetWorkflowId(), "")).GetPendingActivities()) == 0
	})
	resumed := must(front.Jobs.ResumeJob(front.ctx, &docketv1.ResumeJobRequest{AccountId: front.account, OperationId: job.GetOperationId()})).GetJob()
	front.Equal([]any{doneCount, int32(2)}, []any{resumed.GetSucceeded(), resumed.GetActivity().GetParallelism()})
	job = front.ended(job)
	front.Equal([]any{completed, fmt.Sprint(count, "+0+0=", count), int64(2 * count)}, []any{job.GetState(), tally(job), front.stats().GetVersions()})
	front.Len(front.inState(archivev1.ProcessingState_PROCESSING_STATE_READY), count)
	front.Equal("text 77\n", must(front.rendition("77", "text", 0)))
	front.noStrayObjects()

	front.NoError(engine.GetWorkflow(front.ctx, job.GetWorkflowId(), "").Get(front.ctx, nil))
	front.NoError(must(engine.QueryWorkflow(front.ctx, job.GetWorkflowId(), "", "progress")).Get(&shown))
	front.Equal(count, shown.Succeeded)
}

func TestAnArchivesJobIsABridgeOrAClassification(t *testing.T) {
	f := shared(t)
	f.createArchive(nil)
	_, err := f.StartArchiveJob(f.ctx, &docketv1.StartArchiveJobRequest{AccountId: f.account, Archive: box, Kind: docketv1.JobKind_JOB_KIND_PURGE})
	f.fails(err, codes.InvalidArgument, repov2.Reason_MALFORMED_REQUEST, "kind")
}

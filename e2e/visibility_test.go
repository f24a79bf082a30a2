package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/operatorservice/v1"
	"go.temporal.io/api/workflowservice/v1"
	sdk "go.temporal.io/sdk/client"
	sdktemporal "go.temporal.io/sdk/temporal"
	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/activities"
	"github.com/docket/docket/cmd/docket/host"
	"github.com/docket/docket/e2e/harness"
	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
	docketv1 "github.com/docket/docket/proto/docket/v1"
	"github.com/docket/docket/workflows"
)

// waitForWorkflows waits until a visibility query finds exactly these ids.
func (f *fixture) waitForWorkflows(query string, expectedIDs ...string) {
	f.t.Helper()
	slices.Sort(expectedIDs)
	f.until(fmt.Sprintf("%s finds %q", query, expectedIDs), func() bool {
		var ids []string
		for _, execution := range must(f.temporal.ListWorkflow(f.ctx, &workflowservice.ListWorkflowExecutionsRequest{Query: query})).GetExecutions() {
			ids = append(ids, execution.GetExecution().GetWorkflowId())
		}
		slices.Sort(ids)
		return slices.Equal(expectedIDs, ids)
	})
}

func (f *fixture) getSummary(workflowID string) string {
	return must(must(f.temporal.DescribeWorkflow(f.ctx, workflowID, "")).GetStaticSummary())
}

func TestOperatorFindsWorkflowsByWhatTheyAreAbout(t *testing.T) {
	t.Parallel()
	f := own(t, nil)
	longID := strings.Repeat("é", 200)
	committed, rejected := f.request(f.titled(longID, "T"), 0), f.request(f.packed("bad", invoiceURL, nil), 0)
	f.save(committed)
	f.Error(f.try(rejected))
	f.waitForWorkflows(fmt.Sprintf("DocketAccount = %q", f.account), f.workflowOf(committed), f.workflowOf(rejected))
	f.waitForWorkflows(`DocketDocument STARTS_WITH "éé" AND DocketOutcome IS NULL`, f.workflowOf(committed))
	f.waitForWorkflows(`DocketDocument = "bad" AND DocketOutcome = "rejected" AND ExecutionStatus = "Failed"`, f.workflowOf(rejected))
	f.Equal("save `bad` in account `"+f.account+"`", f.getSummary(f.workflowOf(rejected)))
	var failure *sdktemporal.ApplicationError
	f.ErrorAs(f.temporal.GetWorkflow(f.ctx, f.workflowOf(rejected), "").Get(f.ctx, nil), &failure)
	f.Equal("SCHEMA_MISSING", failure.Type())
	f.Regexp(`\n`+rejected.GetOperationId()+` +save +bad +\S+ +rejected, SCHEMA_MISSING +save/\S+\n$`,
		f.docket("op", "ls", "--state", "rejected", "--since", "1h").ok())

	f.createArchive(nil)
	f.putFile("good.txt", "text")
	f.putFile("empty.pdf", "")
	f.putFile("broken.pdf", "%PDF-1.7\nnothing more")
	run := f.docket("archive", "bridge", box, "--all", "--op", "all")
	run.failed()
	f.Regexp(`(?s)COMPLETED_WITH_FAILURES.*SKIPPED +REASON\nempty.pdf +\w.*FAILED +REASON\nbroken.pdf +text: `, run.stdout.String())
	f.Contains(f.docket("op", "all").ok(), "COMPLETED_WITH_FAILURES")
	f.waitForWorkflows(fmt.Sprintf(`DocketArchive = %q AND DocketOutcome = "partial"`, box), "bridge/"+f.account+"/all")

	// The operations guide's queries must be valid.
	queries := regexp.MustCompile("(?m)\\| `((?:Docket|WorkflowType)\\w* [^`]+)` \\|$").FindAllSubmatch(must(os.ReadFile("../docs/operations.md")), -1)
	f.Greater(len(queries), 4)
	for _, query := range queries {
		must(f.temporal.CountWorkflow(f.ctx, &workflowservice.CountWorkflowExecutionsRequest{Query: string(query[1])}))
	}
}

func TestBatchResultNamesWhatDidNotCommit(t *testing.T) {
	f := shared(t)
	f.createArchive(nil)
	f.setPolicy(`allowed_media_types: [text/plain]`)
	allowed, refused := f.setting("allowed", "original", "text"), f.setting("refused", "original", "%PDF-1.7\n")
	refused.Write.OperationId = "not text"
	reply := must(f.Archives.PutEntries(f.ctx, &archivev1.PutEntriesRequest{Entries: []*archivev1.PutEntryRequest{allowed, refused}}))
	workflowID := f.outcome("not text").GetWorkflowId()
	f.NotEmpty(workflowID, "%v", reply)
	var result json.RawMessage
	f.NoError(f.temporal.GetWorkflow(f.ctx, workflowID, "").Get(f.ctx, &result))
	f.JSONEq(`{"state": "partial", "counts": {"committed": 1, "rejected": 1},
		"not_committed": [{"operation_id": "not text", "state": "rejected", "reason": "POLICY_REFUSED"}]}`, string(result))
	f.waitForWorkflows(fmt.Sprintf(`DocketAccount = %q AND DocketOutcome = "partial"`, f.account), workflowID)
	f.steps("batch-partial", f.history(workflowID))
}

func TestHashedIDsAndANamespaceWithoutAttributes(t *testing.T) {
	t.Parallel()
	f := own(t, func(c *host.Config) { c.TemporalDocumentIDs = "hashed" })
	req := f.request(f.titled("MARKER", "T"), 0)
	f.save(req)
	f.waitForWorkflows(fmt.Sprintf("DocketDocument = %q", digest([]byte("MARKER"))), f.workflowOf(req))
	f.NotContains(string(must(proto.Marshal(f.history(f.workflowOf(req))))), "MARKER")

	must(f.temporal.OperatorService().RemoveSearchAttributes(f.ctx, &operatorservice.RemoveSearchAttributesRequest{
		Namespace: f.config.TemporalNamespace, SearchAttributes: []string{"DocketAccount", "DocketDocument", "DocketArchive", "DocketOutcome"},
	}))
	f.until("a save starts without attributes", func() bool {
		req = f.request(f.titled(newName(), "T"), 0)
		f.save(req)
		return f.history(f.workflowOf(req)).GetEvents()[0].GetWorkflowExecutionStartedEventAttributes().GetSearchAttributes() == nil
	})
	rejected := f.request(f.packed("bad", invoiceURL, nil), 0)
	f.Error(f.try(rejected))
	f.ErrorContains(f.temporal.GetWorkflow(f.ctx, f.workflowOf(rejected), "").Get(f.ctx, nil), "rejected: SCHEMA_MISSING")
}

func TestJobIsControlledByCommandsAndSignals(t *testing.T) {
	t.Parallel()
	f := own(t, withoutWorker)
	setup := f.config
	setup.NoWorker, setup.GRPC, setup.HTTP = false, nil, nil
	worker := must(host.Start(f.ctx, setup))
	f.createArchive(nil)
	f.fill(12)
	worker.Stop()

	jobs := []*docketv1.Job{
		f.startJob(&docketv1.StartArchiveJobRequest{OperationId: "bridge"}),
		must(f.Lifecycle.StartFsck(f.ctx, &docketv1.StartFsckRequest{AccountId: f.account, OperationId: "fsck"})).GetJob(),
	}
	for _, job := range jobs {
		f.Contains(f.docket("job", "set", job.GetOperationId(), "--rate", "0.001", "--parallel", "2").ok(), "2 at once, limited to 0.001 a second")
	}
	f.startWorker()
	for _, job := range jobs {
		id, workflowID := job.GetOperationId(), job.GetWorkflowId()
		waitForProgress := func(description string, condition func(activities.JobProgress) bool) {
			f.until(description, func() bool {
				var progress activities.JobProgress
				f.NoError(must(f.temporal.QueryWorkflow(f.ctx, workflowID, "", "progress")).Get(&progress))
				return condition(progress)
			})
		}
		f.NoError(f.temporal.SignalWorkflow(f.ctx, workflowID, "", "update", map[string]any{"rate": 0.002, "parallel": 3}))
		waitForProgress("the query has the one item that the limit allows", func(p activities.JobProgress) bool {
			return p.Succeeded > 0 && p.WorkerCount == 3
		})
		f.Regexp(`(?s)RUNNING.* [12] succeeded.*limited to 0.002`, f.docket("job", "show", id).ok())

		f.NoError(f.temporal.SignalWorkflow(f.ctx, workflowID, "", "update", "not an object"))
		f.NoError(f.temporal.SignalWorkflow(f.ctx, workflowID, "", "pause", "any payload"))
		waitForProgress("it is paused", func(p activities.JobProgress) bool { return p.Paused })
		f.Contains(f.docket("job", "set", id, "--rate", "0").ok(), "PAUSED")
		f.until("its activities have ended", func() bool {
			return len(must(f.temporal.DescribeWorkflowExecution(f.ctx, workflowID, "")).GetPendingActivities()) == 0
		})
		f.Regexp(`(?s)PAUSED.* [12] succeeded`, f.docket("job", "show", id).ok())
		f.docket("job", "resume", id).ok()
		f.Equal(completed, f.ended(job).GetState())
		f.steps(id+"-controlled", f.history(workflowID))
	}

	// The first release gave a workflow no progress, and no stage.
	f.exec(`UPDATE jobs SET state = 1, reached = '', total = 0, succeeded = 0 WHERE operation_id = 'fsck'`)
	options := sdk.StartWorkflowOptions{ID: "first release", TaskQueue: workflows.JobQueue}
	f.NoError(must(f.temporal.ExecuteWorkflow(f.ctx, options, "Fsck", activities.Job{Account: f.account, OperationID: "fsck"})).Get(f.ctx, nil))
	f.Equal([]string{"WorkOnObjects", "VerifyObjects", "Completed"}, f.steps("fsck-upgraded", f.history(options.ID)))
}

func TestKilledConverterIsTriedAgain(t *testing.T) {
	t.Parallel()
	program := filepath.Join(t.TempDir(), "converter")
	script := fmt.Sprintf("#!/bin/sh\nmkdir \"$0.started\" && kill -9 $$\nexec %q \"$@\"\n", must(harness.Program("docket")))
	require.NoError(t, os.WriteFile(program, []byte(script), 0o700))
	f := own(t, func(c *host.Config) { c.Program = program })
	f.createArchive(nil)
	f.putFile("a.txt", "text")
	f.bridge("a.txt")
	f.Equal("text\n", must(f.rendition("a.txt", "text", 0)))
	f.Regexp(`level=WARN msg="a converter failed".*signal: killed`, f.log.String())
}

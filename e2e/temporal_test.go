package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/api/temporalproto"
	"go.temporal.io/api/workflowservice/v1"
	sdk "go.temporal.io/sdk/client"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/activities"
	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
	"github.com/docket/docket/workflows"
)

var record = flag.Bool("record", false, "write the workflow histories that workflows/testdata lacks")

// history waits for a workflow to end, and returns its events.
func (f *fixture) history(workflowID string) *history.History {
	h := &history.History{}
	for events := f.temporal.GetWorkflowHistory(f.ctx, workflowID, "", true, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
		h.Events = append(h.Events, must(events.Next()))
	}
	return h
}

// steps names the activities in a history, and how the workflow ended. With -record it keeps the history for the replay test.
func (f *fixture) steps(path string, h *history.History) (steps []string) {
	for _, event := range h.GetEvents() {
		var marker struct{ ActivityType string }
		for _, payload := range event.GetMarkerRecordedEventAttributes().GetDetails()["data"].GetPayloads() {
			f.NoError(json.Unmarshal(payload.GetData(), &marker))
		}
		if name := marker.ActivityType + event.GetActivityTaskScheduledEventAttributes().GetActivityType().GetName(); name != "" && name != "ReadJob" {
			steps = append(steps, name)
		}
	}
	file := filepath.Join("..", "workflows", "testdata", path+".json")
	if _, err := os.Stat(file); *record && err != nil {
		encoded := must(temporalproto.CustomJSONMarshalOptions{Indent: " "}.Marshal(h))
		f.NoError(os.WriteFile(file, regexp.MustCompile(regexp.QuoteMeta(must(os.Hostname()))+`([@:])`).ReplaceAll(encoded, []byte("host$1")), 0o644))
	}
	return append(steps, strings.TrimPrefix(h.GetEvents()[len(h.GetEvents())-1].GetEventType().String(), "WorkflowExecution"))
}

func (f *fixture) workflowOf(req *repov2.SaveDocumentRequest) string {
	return "save/" + f.account + "/" + req.GetOperationId()
}

func TestEachPathOfEachWorkflow(t *testing.T) {
	t.Parallel()
	f := own(t, nil)
	committed, rejected := f.largeSave("d"), f.request(f.packed("e", invoiceURL, nil), 0)
	f.save(committed)
	f.Error(f.try(rejected))
	f.Equal([]string{"Admit", "Commit", "Completed"}, f.steps("save-committed", f.history(f.workflowOf(committed))))
	f.Equal([]string{"Admit", "Commit", "Failed"}, f.steps("save-rejected-failed", f.history(f.workflowOf(rejected))))

	// No transaction can settle this one, so the commit fails for good.
	f.exec(`ALTER TABLE operations ADD CHECK (doc_id <> 'unsettled' OR state = 'staged')`)
	unsettled := f.largeSave("unsettled")
	f.fails(f.try(unsettled), codes.Unavailable, repov2.Reason_OUTCOME_UNKNOWN)
	f.Equal([]string{"Admit", "Commit", "Withdraw", "Failed"}, f.steps("save-failed", f.history(f.workflowOf(unsettled))))

	rebuilt := must(f.Jobs.RebuildCatalog(f.ctx, &docketv1.RebuildCatalogRequest{AccountId: f.account}))
	f.Equal([]string{"DeleteOrphanPostings", "RebuildDocuments", "Completed"}, f.steps("rebuild-job", f.history("rebuild/"+f.account+"/"+rebuilt.GetOperationId())))
	// The first release started a rebuild like this.
	options := sdk.StartWorkflowOptions{ID: "first release", TaskQueue: workflows.JobQueue}
	var progress activities.RebuildProgress
	f.NoError(must(f.temporal.ExecuteWorkflow(f.ctx, options, workflows.Rebuild, activities.RebuildProgress{Account: f.account})).Get(f.ctx, &progress))
	f.Equal(rebuilt.GetRebuilt(), progress.Rebuilt)

	f.createArchive(nil)
	f.putFile("a.txt", "text")
	must(f.ClassifyEntry(f.ctx, &archivev1.ClassifyEntryRequest{Address: f.entry("a.txt"), OperationId: "c"}))
	f.Equal([]string{"SaveFindings", "Completed"}, f.steps("classify", f.history("classify/"+f.account+"/c")))
	f.Equal([]string{"PlanBridges", "RunBridge", "SaveFindings", "Completed"}, f.steps("bridge", f.history("bridge/"+f.account+"/"+f.bridge("a.txt").GetOperationId())))
	whole := f.startJob(&docketv1.StartArchiveJobRequest{Again: true, Parallelism: 2})
	f.Equal([]string{"EnlistEntries", "WorkOnEntries", "WorkOnEntries", "EndJob", "Completed"}, f.steps("archive-job", f.history(whole.GetWorkflowId())))
	results := f.block(f.db, "job_results")
	whole = f.startJob(&docketv1.StartArchiveJobRequest{Again: true, Parallelism: 1})
	results.reached()
	f.NoError(f.temporal.CancelWorkflow(f.ctx, whole.GetWorkflowId(), ""))
	f.until("it ends the job", func() bool {
		return len(must(f.temporal.DescribeWorkflowExecution(f.ctx, whole.GetWorkflowId(), "")).GetPendingActivities()) != 1
	})
	results.lift()
	f.Equal([]string{"EnlistEntries", "WorkOnEntries", "EndJob", "Canceled"}, f.steps("archive-job-cancelled", f.history(whole.GetWorkflowId())))
	f.Equal(cancelled, f.ended(whole).GetState())
	f.exec(`ALTER TABLE job_results ADD CHECK (false) NOT VALID`)
	_, err := f.BridgeEntry(f.ctx, &archivev1.BridgeEntryRequest{Address: f.entry("a.txt"), OperationId: "broken"})
	f.fails(err, codes.Internal, repov2.Reason_INTERNAL, "bridge/"+f.account+"/broken")
	f.Equal([]string{"PlanBridges", "RunBridge", "EndJob", "Failed"}, f.steps("bridge-failed", f.history("bridge/"+f.account+"/broken")))

	for kind, expected := range map[string][]string{
		"fsck": {"CountObjects", "VerifyObjects", "Completed"}, "reconcile": {"CountPlacements", "CompareKeys", "Completed"},
		"move": {"CountObjects", "MoveObjects", "Completed"},
	} {
		f.findings(append([]string{kind, "--op", kind}, map[string][]string{"move": {"--from", "postgres"}}[kind]...)...)
		f.Equal(expected, f.steps(kind+"-stages", f.history(kind+"//"+kind)))
	}
	f.file("slow", noise(2*mib))
	slow := must(f.Lifecycle.StartFsck(f.ctx, &docketv1.StartFsckRequest{BytesPerSecond: 1}))
	f.until("it has begun", func() bool {
		pending := must(f.temporal.DescribeWorkflowExecution(f.ctx, slow.GetJob().GetWorkflowId(), "")).GetPendingActivities()
		return len(pending) > 0 && pending[0].GetActivityType().GetName() == "VerifyObjects"
	})
	f.NoError(f.temporal.CancelWorkflow(f.ctx, slow.GetJob().GetWorkflowId(), ""))
	f.Equal([]string{"CountObjects", "VerifyObjects", "EndJob", "Canceled"}, f.steps("fsck-stages-cancelled", f.history(slow.GetJob().GetWorkflowId())))
	f.Equal([]string{"EraseJobRecords", "DeleteObjects", "Completed"}, f.steps("purge-stages", f.history("purge/"+f.account+"/"+f.purge(f.at("slow")).GetPurgeId())))

	recovery := []string{"WithdrawOverdue", "ExpireLeases", "Reap", "ForgetWithdrawn", "TendStore", "RestartJobs"}
	f.Equal(append(recovery, "Completed"), f.steps("recover", f.history(f.startRecovery("clean").GetID())))
	f.exec(`UPDATE operations SET deadline = now() WHERE state = 'staged'`)
	f.Equal(append(recovery, "Failed"), f.steps("recover-failed", f.history(f.startRecovery("failing").GetID())))
}

func TestReplayOutlivesTheWorkflowsHistory(t *testing.T) {
	f := shared(t)
	req := f.largeSave("d")
	first := f.save(req)
	f.history(f.workflowOf(req))
	must(f.temporal.WorkflowService().DeleteWorkflowExecution(f.ctx, &workflowservice.DeleteWorkflowExecutionRequest{
		Namespace: f.config.TemporalNamespace, WorkflowExecution: &common.WorkflowExecution{WorkflowId: f.workflowOf(req)},
	}))
	f.until("the history is gone", func() bool {
		_, err := f.temporal.DescribeWorkflowExecution(f.ctx, f.workflowOf(req), "")
		return err != nil
	})
	first.Replayed = true
	f.same(first, f.save(req))
	f.holds(1)
}

func (f *fixture) reset(workflowID string) {
	for _, event := range f.history(workflowID).GetEvents() {
		if event.GetEventType() == enums.EVENT_TYPE_WORKFLOW_TASK_STARTED {
			run := must(f.temporal.DescribeWorkflowExecution(f.ctx, workflowID, "")).GetWorkflowExecutionInfo().GetExecution()
			must(f.temporal.ResetWorkflowExecution(f.ctx, &workflowservice.ResetWorkflowExecutionRequest{
				Namespace: f.config.TemporalNamespace, WorkflowExecution: run, WorkflowTaskFinishEventId: event.GetEventId() + 1, Reason: "test",
			}))
			if err := f.temporal.GetWorkflow(f.ctx, workflowID, "").Get(f.ctx, nil); err != nil {
				f.ErrorContains(err, "withdrawn: ")
			}
			return
		}
	}
	f.t.Fatal("the workflow has no task to reset to")
}

func TestOperatorMeddlesInTemporal(t *testing.T) {
	t.Parallel()
	f := own(t, nil)
	for i, how := range []string{"terminate", "cancel"} {
		req, pending, admission := f.stuck(f.ctx, how)
		workflow := f.workflowOf(req)
		if how == "terminate" {
			f.NoError(f.temporal.TerminateWorkflow(f.ctx, workflow, "", "test"))
		} else {
			f.NoError(f.temporal.CancelWorkflow(f.ctx, workflow, ""))
		}
		f.fails((<-pending).err, codes.Unavailable, repov2.Reason_UNAVAILABLE, "workflow ended")
		admission.lift()
		if how == "cancel" {
			f.Equal([]string{"Admit", "Withdraw", "Canceled"}, f.steps("save-cancelled", f.history(workflow)))
		}

		// The first attempt's workflow runs again, before and after a second attempt with other content.
		f.reset(workflow)
		f.holds(i)
		req.Document.SearchMetadata.Title = "second attempt"
		saved := f.save(req)
		f.reset(workflow)
		f.reset(workflow + "/attempt-2")
		f.same(saved.GetAccession(), f.outcome(req.GetOperationId()).GetCommitted().GetAccession())
		f.Equal("second attempt", f.get(how, 0).GetSearchMetadata().GetTitle())
		f.holds(i + 1)
	}

	// A pass of recovery that is ended part-way leaves its work to the next.
	for how, end := range map[string]func(string) error{
		"terminate": func(id string) error { return f.temporal.TerminateWorkflow(f.ctx, id, "", "test") },
		"cancel":    func(id string) error { return f.temporal.CancelWorkflow(f.ctx, id, "") },
	} {
		placements := f.block(f.db, "placements")
		run := f.startRecovery(how)
		placements.reached()
		f.NoError(end(how))
		f.Error(run.Get(f.ctx, nil))
		placements.lift()
		f.reset(how)
		f.Len(filesUnder(f.config.ObjectsDir), 2)
	}
	f.noStrayObjects()
}

func TestContentStaysOutOfHistoriesAndLogs(t *testing.T) {
	t.Parallel()
	f := own(t, nil)
	f.register(acmeSchema())
	large := withFiles(f.titled("large", "MARKER"), &repov2.Blob{BlobId: "x", Filename: "MARKER", Data: []byte("MARKER")})
	large.SearchMetadata.Body = strings.Repeat("MARKER", mib/2)
	requests := []*repov2.SaveDocumentRequest{
		f.request(large, 0),
		f.request(f.doc("rejected", `{"structured_data": {`+invoice+`, "total": 1, "paid": 2, "payer": "MARKER"}}`), 0),
		f.request(f.titled("failing", "MARKER"), 0),
	}
	f.save(requests[0])
	f.Contains(f.try(requests[1]).Error(), "MARKER", "the caller alone is told")
	// Postgres errors quote values, as this one does.
	f.exec(`CREATE FUNCTION quote() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'bad value MARKER'; END $$;
		CREATE TRIGGER quote BEFORE UPDATE ON operations FOR EACH ROW EXECUTE FUNCTION quote()`)
	f.NotContains(f.try(requests[2]).Error(), "MARKER")
	f.body(f.send(f.post("large", nil, "title=MARKER")), http.StatusConflict)

	for _, req := range requests {
		encoded := must(proto.Marshal(f.history(f.workflowOf(req))))
		f.NotContains(string(encoded), "MARKER")
		f.Less(len(encoded), 8<<10, "a history holds keys only")
		f.NotContains(fmt.Sprint(must(f.temporal.DescribeWorkflowExecution(f.ctx, f.workflowOf(req), ""))), "MARKER")
	}
	f.Contains(f.log.String(), "SQLSTATE P0001")
	f.NotContains(f.log.String(), "MARKER")
	f.Zero(f.count(`operations o WHERE state <> 'staged' AND o::text LIKE '%' || encode('MARKER', 'hex') || '%'`), "settled rows hold no content")
}

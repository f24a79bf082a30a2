package e2e

import (
	"bytes"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/docket/docket/cmd/docket/host"
	"github.com/docket/docket/e2e/harness"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

func TestAnOutageAfterAJobIsRecordedIsNoRefusal(t *testing.T) {
	t.Parallel()
	var postgres *harness.Proxy
	f := own(t, func(c *host.Config) { postgres = postgresProxy(t, c) })
	f.file("d", secretFile)
	must(f.Delete(f.ctx, &repov2.DeleteDocumentRequest{Address: f.at("d")}))
	req, admin := purgeOf(f.at("d")), f.admin()
	for id, call := range map[string]func() error{
		req.GetPurgeId(): func() error { return second(admin.Purge(f.ctx, req)) },
		"fsck-in-doubt": func() error {
			return second(f.Lifecycle.StartFsck(f.ctx, &docketv1.StartFsckRequest{OperationId: "fsck-in-doubt"}))
		},
	} {
		// Postgres is lost for whatever names the job once that is recorded.
		postgres.Requests.Store(new(harness.Filter(func(data []byte) bool {
			return !bytes.Contains(data, []byte(id)) || f.count(`jobs WHERE operation_id = $1`, id) == 0
		})))
		f.fails(call(), codes.Unavailable, repov2.Reason_OUTCOME_UNKNOWN)
		postgres.Requests.Store(nil)
		f.NoError(call())
	}
	f.drained(req.GetPurgeId())
}

func TestOnlyAStagedSaveReportsThatItsBytesAreGone(t *testing.T) {
	t.Parallel()
	f := own(t, withoutWorker)
	f.startWorker()
	// Admission is held at CORE, and has yet to read the other part.
	overtake := func(id string, by func(operationID string)) error {
		req := f.request(f.doc(id, `{"search_metadata": {"title": "T"}, "parser_results": {"p": {}}}`), 0)
		req.Document.StructuredData = f.newlyRegistered()
		admission := f.block(f.db, "schema_types")
		pending := f.saveLater(f.ctx, req)
		admission.reached()
		by(req.GetOperationId())
		admission.lift()
		f.history(f.outcome(req.GetOperationId()).GetWorkflowId())
		return (<-pending).err
	}
	f.fails(overtake("withdrawn", func(id string) { f.docket("op", "withdraw", id).ok() }), codes.Aborted, repov2.Reason_WITHDRAWN)
	f.NotContains(f.log.String(), "DATA_LOSS")
	f.fails(overtake("damaged", func(string) { f.exec(`UPDATE placements SET inline = 'x'`) }), codes.DataLoss, repov2.Reason_DATA_LOSS)
	f.Contains(f.log.String(), `msg="save failed"`)
}

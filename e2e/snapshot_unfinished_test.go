package e2e

import (
	"fmt"
	"net/http"

	"google.golang.org/grpc/codes"

	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

// A snapshot's second account holds work that a later version has to continue.
const (
	unfinishedJobID   = "half-done"
	unfinishedEntries = 40
)

// storeUnfinishedWork fills an account with state that later calls depend on. It stops the host halfway through a job.
func (f *fixture) storeUnfinishedWork() {
	f.register(acmeSchema())
	typed := f.doc("typed", `{"structured_data": {`+invoice+`, "total": 5, "payer": "Ana"}}`)
	typed.Ownership = f.ruled("typed", rules{"ana": mayRead}).GetOwnership()
	f.save(f.request(typed, 0))
	f.registerBreaking(f.compile(`message Invoice { string iban = 1 [(buf.validate.field).string.min_len = 15]; }`))

	f.save(f.request(f.titled("held by filter", "lawsuit"), 0))
	f.docket("hold", "add", "--title", "lawsuit", "--name", "suit", "--reason", "case 4").ok()
	f.remove("held by filter")

	f.file("replaced", []byte("first"))
	f.save(f.semantic("replaced", 1, "", cutOf("", "obsolete words", inBytes, 0, 8), nil))
	f.save(f.request(withFiles(f.titled("replaced", "sandpiper"), &repov2.Blob{BlobId: "original", Data: []byte("second")}), 2))

	f.createArchive(nil)
	f.setPolicy(`allowed_media_types: [application/pdf]`)
	f.body(f.send(f.postEntry("refused", "text"), "Authorization", "Bearer "+token), http.StatusUnprocessableEntity)
	f.setPolicy(`{}`)

	f.fill(unfinishedEntries)
	f.indexed()
	barrier := f.gate("UPDATE ON jobs", "NEW.succeeded > 5")
	f.startJob(&docketv1.StartArchiveJobRequest{OperationId: unfinishedJobID, Parallelism: 1})
	barrier.reached()
	f.host.Stop()
	f.exec(`SELECT pg_terminate_backend(pid, 10000) FROM pg_locks WHERE NOT granted AND relation = 'gate'::regclass`)
	barrier.lift()
	f.exec(`DROP FUNCTION gated CASCADE; DROP TABLE gate`)
	f.Equal(1, f.count(`jobs WHERE operation_id = $1 AND state = 1 AND succeeded BETWEEN 1 AND total - 1`, unfinishedJobID))
}

// continueUnfinishedWork checks what today's host makes of storeUnfinishedWork.
func (f *fixture) continueUnfinishedWork() {
	f.recover()
	job := f.ended(must(f.Job(f.ctx, f.account, unfinishedJobID)))
	f.Equal(docketv1.JobState_JOB_STATE_COMPLETED, job.GetState())
	f.Equal(fmt.Sprintf("%[1]d+0+0=%[1]d", unfinishedEntries), tally(job))
	f.Len(f.inState(archivev1.ProcessingState_PROCESSING_STATE_READY), unfinishedEntries)
	f.Equal(int64(2*unfinishedEntries), f.stats().GetVersions(), "each entry is bridged exactly once")

	f.docket("access", "typed", "--remove", "ana").ok()
	f.docket("set", "typed", "--title", "edited").ok()
	f.Contains(f.docket("show", "typed", "--json").ok(), `"payer":"Ana","total":"5"`)

	f.fails(f.tryPurge(f.at("held by filter")), codes.FailedPrecondition, repov2.Reason_ON_HOLD, "suit")
	f.Contains(f.admin().docket("hold", "release", "--name", "suit", "--everywhere").ok(), "1 released")
	f.purge(f.at("held by filter"))

	f.Empty(f.finds("obsolete"))
	f.Equal("replaced", f.finds("sandpiper"))

	f.body(f.send(f.postEntry("refused", "text"), "Authorization", "Bearer "+token), http.StatusOK)
}

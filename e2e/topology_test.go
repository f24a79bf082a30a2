package e2e

import (
	"bytes"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/docket/docket/e2e/harness"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// topology is docker-compose.yml with a second API copy, which has no worker of its own.
type topology struct {
	*native
	engine, storage *harness.Process
	api, worker     *replica
}

func (n *native) launchCopy(service string, more ...string) *harness.Process {
	cmd := n.Command(service, "docket", more...)
	cmd.Env = append(cmd.Env, "DOCKET_RECOVERY_INTERVAL=1s")
	return n.adopt(harness.Start(cmd))
}

func TestProductionTopology(t *testing.T) {
	t.Parallel()
	p := &topology{native: newNative(t)}
	p.storage = p.startSeaweedFS()
	p.NoError(p.InstallTemporalSchema(p.ctx))
	p.NoError(p.InstallTemporalSchema(p.ctx)) // as every later `docker compose up` does
	p.engine = p.healthy("temporal", p.adopt(p.StartTemporal()))
	p.startUI()
	p.healthy("seaweedfs", p.storage)

	together := []*harness.Process{p.launchCopy("api"), p.launchCopy("api", "--no-worker"), p.launchCopy("worker")}
	other := p.ready(together[0])
	p.api, p.worker = p.ready(together[1]), p.ready(together[2])
	for _, each := range []*replica{other, p.api, p.worker} {
		each.reports("^ok")
	}
	other.createAccount()
	other.file("small", []byte("small"))
	p.NoError(p.api.stream("large", noise(11*mib)))
	p.Equal("small", string(p.api.download("small")))
	p.Equal(digest(noise(11*mib)), digest(other.download("large")))
	p.NoError(other.Stop(syscall.SIGTERM))

	p.operatorSeesTheWorkflow()
	p.killedCopyLeavesOneOutcome()
	p.withoutS3()
	p.withoutTemporal()
	p.noStrayObjects()
}

func (p *topology) operatorSeesTheWorkflow() {
	req := p.api.largeSave("seen")
	p.api.save(req)
	outcome := p.api.outcome(req.GetOperationId())
	page := func(address string) string {
		return p.body(p.send(must(http.NewRequestWithContext(p.ctx, http.MethodGet, address, nil))), http.StatusOK)
	}
	p.Contains(page(outcome.GetWorkflowUrl()), "<html")
	p.Contains(page(strings.Replace(outcome.GetWorkflowUrl(), "/namespaces", "/api/v1/namespaces", 1)), "STATUS_COMPLETED")
}

func (p *topology) killedCopyLeavesOneOutcome() {
	reaches := func(state, id string) {
		p.until(id+" is "+state, func() bool { return p.count(`operations WHERE doc_id = $1 AND state = $2`, id, state) == 1 })
	}
	// cutOff stages a save on a copy that can no longer reach Temporal, and kills it. No workflow knows of that save.
	cutOff := func(id string) *repov2.SaveDocumentRequest {
		address, cmd := harness.Loopback(p.Ports["7233"]), p.Command("api", "docket", "--no-worker")
		proxy, killed := behindProxy(p.t, &address), make(chan struct{})
		defer close(killed)
		cmd.Env = append(cmd.Env, "DOCKET_TEMPORAL_ADDR="+address)
		victim := p.ready(p.adopt(harness.Start(cmd)))
		proxy.Requests.Store(new(harness.Filter(func([]byte) bool { <-killed; return false })))
		req := victim.largeSave(id)
		pending := victim.saveLater(p.ctx, req)
		reaches("staged", id)
		p.Error(victim.Stop(syscall.SIGKILL))
		p.Error((<-pending).err)
		return req
	}
	oneOutcome := func(req *repov2.SaveDocumentRequest, replayed bool) {
		id := req.GetDocument().GetDocId()
		retried := p.api.save(req)
		p.Equal(replayed, retried.GetReplayed(), id)
		p.same(retried.GetAccession(), p.api.save(req).GetAccession())
		p.Equal(1, p.count(`revisions JOIN documents USING (document_id) WHERE doc_id = $1`, id))
		p.True(bytes.Equal(noise(200_000), p.api.download(id)))
	}

	// Its workflow was under way, on the copy's own worker or on the other, which finishes it with nobody asking.
	for id, flags := range map[string][]string{"own worker": nil, "no worker": {"--no-worker"}} {
		victim := p.ready(p.launchCopy("api", flags...))
		req, pending, admission := victim.stuck(p.ctx, id)
		p.Error(victim.Stop(syscall.SIGKILL))
		p.Error((<-pending).err)
		admission.lift()
		reaches("committed", id)
		oneOutcome(req, true)
	}

	// The retry itself starts the workflow.
	oneOutcome(cutOff("never started"), true)

	// Recovery comes first, and deletes the bytes. The retry is a new attempt.
	req := cutOff("withdrawn")
	p.exec(`UPDATE operations SET deadline = now() WHERE state = 'staged'`)
	reaches("withdrawn", "withdrawn")
	p.until("the reaper has been", func() bool { return p.count(`placements WHERE state <> 'live'`) == 0 })
	oneOutcome(req, false)
}

func (p *topology) withoutS3() {
	p.NoError(p.storage.Stop(syscall.SIGTERM))
	for _, each := range []*replica{p.api, p.worker} {
		each.reports(`^degraded\nstack s3-\w+: it does not answer[^\n]*small documents work\n$`)
	}
	p.api.file("small without S3", []byte("x"))
	p.Equal("x", string(p.api.download("small without S3")))
	refused := p.api.largeSave("large without S3")
	p.fails(p.api.try(refused), codes.Unavailable, repov2.Reason_UNAVAILABLE, "storage")
	p.fails(second(p.api.readRange("large", 0, 1)), codes.Unavailable, repov2.Reason_UNAVAILABLE, "storage")

	p.storage = p.healthy("seaweedfs", p.adopt(p.storage.Again()))
	p.api.reports("^ok")
	p.until("SeaweedFS takes writes", func() bool { return p.api.try(refused) == nil })
	p.until("SeaweedFS serves reads", func() bool { return second(p.api.readRange("large", 0, 1)) == nil })
}

func (p *topology) withoutTemporal() {
	replay := p.api.largeSave("replayed")
	p.api.save(replay)
	p.Error(p.engine.Stop(syscall.SIGKILL))
	p.api.reports(`^degraded\ntemporal: [^\n]*reads work\n$`)
	p.Equal("small", string(p.api.download("small")))
	p.Equal(digest(noise(11*mib)), digest(p.api.download("large")))
	p.True(p.api.save(replay).GetReplayed())
	refused := p.api.largeSave("without Temporal")
	p.fails(p.api.try(refused), codes.Unavailable, repov2.Reason_UNAVAILABLE, "Temporal")

	p.engine = p.healthy("temporal", p.adopt(p.engine.Again()))
	p.api.reports("^ok")
	p.until("the same copies save again", func() bool { return p.api.try(refused) == nil })
	p.Equal(1, p.count(`revisions JOIN documents USING (document_id) WHERE doc_id = 'without Temporal'`))
}

package e2e

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/docket/docket/cmd/docket/host"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

func TestSIGTERMLetsCallsFinish(t *testing.T) {
	s, spans := newSite(t), newCollector(t)
	r := s.ready(s.launch(s.with(append(spans.environ, "DOCKET_DRAIN_TIMEOUT=1h")...), serve...))
	r.createAccount()
	large := noise(24 * mib)
	s.NoError(r.stream("large", large))
	page := func(path string) *http.Response {
		return s.send(must(http.NewRequestWithContext(s.ctx, http.MethodGet, "http://"+r.http+path, nil)), "Authorization", "Bearer "+token)
	}
	const download = "/v1/documents:download?account_id=acme&datasource_id=files&doc_id=large"

	conn := must(grpc.NewClient(r.grpc, grpc.WithTransportCredentials(insecure.NewCredentials())))
	defer conn.Close()
	health := must(grpc_health_v1.NewHealthClient(conn).Watch(s.ctx, &grpc_health_v1.HealthCheckRequest{}))
	s.Equal(grpc_health_v1.HealthCheckResponse_SERVING, must(health.Recv()).GetStatus())
	watch := must(r.Feed.Watch(s.ctx, &docketv1.WatchRequest{AccountId: s.account, FromNow: true}))
	must(watch.Recv())
	idle, bulk := must(r.Documents.SaveDocuments(s.ctx)), must(r.Documents.SaveDocuments(s.ctx))
	s.NoError(idle.Send(&repov2.SaveDocumentsRequest{Save: r.request(r.titled("early", "T"), 0)}))
	must(idle.Recv())
	downloading, uploading := page(download), r.open(s.ctx, r.header("upload", 0, &repov2.Blob{})).data(large[:mib])
	commits := r.block(s.db, "postings")
	saving := r.saveLater(s.inTrace("last"), r.request(r.titled("save", "T"), 0))
	s.NoError(bulk.Send(&repov2.SaveDocumentsRequest{Save: r.request(r.titled("item", "T"), 0)}))
	s.until("both saves are staged", func() bool { return s.count(`operations WHERE state = 'staged'`) == 2 })

	s.NoError(r.Signal(syscall.SIGTERM))
	s.Equal(grpc_health_v1.HealthCheckResponse_NOT_SERVING, must(health.Recv()).GetStatus())
	s.fails(second(idle.Recv()), codes.Unavailable, repov2.Reason_UNAVAILABLE, "stopping")
	s.Equal("stopping\n", s.body(page("/readyz"), http.StatusServiceUnavailable))
	s.body(page("/healthz"), http.StatusOK)
	s.Contains(s.body(page(download), http.StatusServiceUnavailable), "stopping")

	s.NoError(bulk.Send(&repov2.SaveDocumentsRequest{Save: r.request(r.titled("later item", "T"), 0)}))
	s.NoError(bulk.CloseSend())
	commits.lift()
	s.NoError((<-saving).err)
	s.NotNil(must(bulk.Recv()).GetSaved())
	s.NotNil(must(bulk.Recv()).GetSaved())
	s.Equal(digest(large[:2*mib]), must(uploading.data(large[mib:2*mib]).finish()).GetUpload().GetSha256())
	s.True(bytes.Equal(large, must(io.ReadAll(downloading.Body))))

	s.NoError(r.Wait())
	s.holds(6)
	s.Zero(s.count(`operations WHERE state <> 'committed'`) + s.count(`placements WHERE state <> 'live'`))
	s.Contains(strings.Join(spans.paths(traceOf("last")), "\n"), "SaveDocument > StartWorkflow:Save > RunWorkflow:Save > StartActivity:Commit > RunActivity:Commit")
	s.NotContains(r.Output.String(), `"level":"ERROR"`)
}

func TestCallsThatOutlastTheDrainAreWithdrawn(t *testing.T) {
	t.Parallel()
	f := own(t, func(c *host.Config) { c.DrainTimeout, c.NoWorker = time.Millisecond, true })
	f.open(f.ctx, f.header("upload", 0, &repov2.Blob{})).data(noise(mib))
	saving := f.saveLater(f.ctx, f.request(f.titled("save", "T"), 0))
	f.until("both have begun", func() bool {
		return f.count(`operations WHERE state = 'staged'`) == 1 && f.count(`placements WHERE state = 'reserved'`) == 1
	})
	f.host.Stop()
	f.Error((<-saving).err)
	f.Zero(f.count(`operations WHERE state <> 'withdrawn'`) + f.count(`placements WHERE state <> 'doomed'`))
}

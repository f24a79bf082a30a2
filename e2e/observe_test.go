package e2e

import (
	"cmp"
	"context"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	collect "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	tracev1 "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/docket/docket/client"
	"github.com/docket/docket/cmd/docket/host"
	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// collector receives spans by OTLP.
type collector struct {
	collect.UnimplementedTraceServiceServer
	// environ sends a host's spans here, and only when it stops.
	environ []string

	mutex sync.Mutex
	text  string
	spans map[string]*tracev1.Span
	// services has the service.name of each span's process.
	services map[*tracev1.Span]string
}

func newCollector(t *testing.T) *collector {
	listener, server := must(net.Listen("tcp", "127.0.0.1:0")), grpc.NewServer()
	c := &collector{
		environ: []string{"OTEL_EXPORTER_OTLP_ENDPOINT=http://" + listener.Addr().String(), "OTEL_BSP_SCHEDULE_DELAY=3600000"},
		spans:   map[string]*tracev1.Span{}, services: map[*tracev1.Span]string{},
	}
	collect.RegisterTraceServiceServer(server, c)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return c
}

func (c *collector) Export(_ context.Context, req *collect.ExportTraceServiceRequest) (*collect.ExportTraceServiceResponse, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.text += prototext.Format(req)
	for _, process := range req.GetResourceSpans() {
		for _, scope := range process.GetScopeSpans() {
			for _, span := range scope.GetSpans() {
				c.spans[string(span.GetSpanId())] = span
				for _, about := range process.GetResource().GetAttributes() {
					if about.GetKey() == "service.name" {
						c.services[span] = about.GetValue().GetStringValue()
					}
				}
			}
		}
	}
	return &collect.ExportTraceServiceResponse{}, nil
}

// paths returns the way from the root to each span of a trace, with each change of process.
func (c *collector) paths(trace string) (paths []string) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	var pathOf func(*tracev1.Span) string
	pathOf = func(span *tracev1.Span) string {
		parent := c.spans[string(span.GetParentSpanId())]
		switch {
		case parent == nil:
			return span.GetName()
		case c.services[parent] != c.services[span]:
			return pathOf(parent) + " > " + c.services[span] + ": " + span.GetName()
		}
		return pathOf(parent) + " > " + span.GetName()
	}
	for _, span := range c.spans {
		if hex.EncodeToString(span.GetTraceId()) == trace {
			paths = append(paths, pathOf(span))
		}
	}
	return paths
}

func traceOf(name string) string  { return digest([]byte(name))[:32] }
func parentIn(name string) string { return "00-" + traceOf(name) + "-00f067aa0ba902b7-01" }

func (f *fixture) inTrace(name string) context.Context {
	return metadata.AppendToOutgoingContext(f.ctx, "traceparent", parentIn(name), "tracestate", "a=MARKER", "baggage", "a=MARKER")
}

func TestOneTraceFromTheCallToSQLAndS3(t *testing.T) {
	s, spans := newSite(t), newCollector(t)
	starting := s.launch(s.with(append(spans.environ, "OTEL_SERVICE_NAME=worker")...), worker...)
	front, back := s.ready(s.launch(s.with(append(spans.environ, "DOCKET_LOG_LEVEL=debug")...), append(slices.Clone(serve), "--no-worker")...)), s.ready(starting)
	front.createAccount()
	content := strings.Repeat("MARKER ", 20_000)
	doc := front.titled("MARKER", "MARKER")
	doc.SearchMetadata.Body = content
	must(front.Save(s.inTrace("save"), front.request(doc, 0)))
	stale := front.request(doc, 0)
	s.Error(second(front.Save(s.inTrace("stale"), stale)))

	upload := must(http.NewRequestWithContext(s.ctx, http.MethodPost,
		"http://"+front.http+"/v1/documents:upload?account_id=acme&datasource_id=files&doc_id=MARKER.txt&title=MARKER", strings.NewReader(content)))
	s.body(s.send(upload, "Authorization", "Bearer "+token, "traceparent", parentIn("http")), http.StatusOK)
	get := s.relayed(front.http, repov2.DocumentService_GetDocument_FullMethodName, &repov2.GetDocumentRequest{Address: s.at("MARKER")})
	s.body(s.send(get, "traceparent", parentIn("gateway")), http.StatusOK)

	entry := client.Entry(s.account, "papers", "MARKER.md")
	must(front.Archives.CreateArchive(s.ctx, &archivev1.CreateArchiveRequest{Archive: &archivev1.Archive{AccountId: s.account, Name: "papers"}}))
	must(front.UploadRendition(s.ctx, &archivev1.UploadRenditionHeader{Write: &archivev1.EntryWrite{Address: entry}}, strings.NewReader(content)))
	must(front.BridgeEntry(s.inTrace("bridge"), &archivev1.BridgeEntryRequest{Address: entry}))

	// Postgres quotes a value in its error.
	s.exec(`CREATE FUNCTION quote() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RAISE 'MARKER'; END$$;
		CREATE TRIGGER quote BEFORE INSERT ON revisions FOR EACH ROW EXECUTE FUNCTION quote()`)
	s.Error(second(front.Save(s.inTrace("broken"), front.request(front.titled("broken", "MARKER"), 0))))
	s.NoError(front.Stop(syscall.SIGTERM))
	s.NoError(back.Stop(syscall.SIGTERM))

	const saving = "StartWorkflow:Save > worker: RunWorkflow:Save > "
	for trace, patterns := range map[string][]string{
		"save": {
			"DocumentService/SaveDocument > postgres", "DocumentService/SaveDocument > s3 PutObject",
			"DocumentService/SaveDocument > " + saving + "StartActivity:Admit > RunActivity:Admit > s3 GetObject",
			"DocumentService/SaveDocument > " + saving + "StartActivity:Commit > RunActivity:Commit > postgres batch",
		},
		"http":    {"POST /v1/documents:upload > s3 PutObject", "POST /v1/documents:upload > " + saving + "StartActivity:Commit > RunActivity:Commit > postgres"},
		"gateway": {"DocumentService/GetDocument > s3 GetObject"},
		"bridge":  {`ArchiveService/BridgeEntry > StartWorkflow:BridgeEntry > worker: RunWorkflow:BridgeEntry > StartActivity:\w+ > RunActivity:\w+ > s3 GetObject`},
	} {
		for _, pattern := range patterns {
			s.Regexp("(?m)^"+pattern, strings.Join(spans.paths(traceOf(trace)), "\n"))
		}
	}
	s.Contains(spans.text, "SQLSTATE P0001")
	for _, secret := range append(s.keys(s.name), "MARKER", s.name+"/") {
		s.False(strings.Contains(spans.text, secret), "a span holds %s", secret)
	}

	var lines []string
	for text := range strings.Lines(front.Output.String()) {
		var line map[string]any
		s.NoError(json.Unmarshal([]byte(text), &line), text)
		if line["operation_id"] == stale.GetOperationId() {
			s.Equal([]any{s.account, traceOf("stale")}, []any{line["account"], line["trace_id"]})
			lines = append(lines, fmt.Sprint(line["level"], " ", cmp.Or(line["cause"], line["code"])))
		}
	}
	s.Equal([]string{"INFO REVISION_CONFLICT", "DEBUG Aborted"}, lines)
	s.NotContains(front.Output.String()+back.Output.String(), "MARKER")
}

func TestMetricsAndLogTellOfEachWrite(t *testing.T) {
	f, _ := onS3(t, func(c *host.Config) { c.Metrics = must(net.Listen("tcp", "127.0.0.1:0")) })
	first, stale := f.request(f.titled("MARKER", "MARKER"), 0), f.request(f.titled("MARKER", "stale"), 0)
	f.save(first)
	bulk := must(f.Documents.SaveDocuments(f.ctx))
	for _, save := range []*repov2.SaveDocumentRequest{first, stale, f.request(first.GetDocument(), 1)} {
		f.NoError(bulk.Send(&repov2.SaveDocumentsRequest{Save: save}))
		must(bulk.Recv())
	}
	f.NoError(f.stream("streamed", noise(mib)))
	f.body(f.send(f.post("posted", noise(mib))), http.StatusOK)
	f.body(f.send(f.post("bad", noise(mib), "operation_id=mismatch"), "X-Content-Sha256", digest(nil)), http.StatusUnprocessableEntity)

	for sample, value := range map[string]float64{
		`docket_writes_total{outcome="committed"}`:                                                              3,
		`docket_writes_total{outcome="replayed"}`:                                                               1,
		`docket_writes_total{outcome="unchanged"}`:                                                              1,
		`docket_writes_total{outcome="revision_conflict"}`:                                                      1,
		`docket_writes_total{outcome="upload_mismatch"}`:                                                        1,
		`docket_call_seconds_count{call="DocumentService/SaveDocument",code="OK",protocol="grpc"}`:              1,
		`docket_call_seconds_count{call="POST /v1/documents:upload",code="FailedPrecondition",protocol="http"}`: 1,
		`docket_limit_used{limit="uploads"}`:                                                                    1,
		`docket_running_jobs`:                                                                                   0,
	} {
		f.until(fmt.Sprint(sample, " is ", value), func() bool { return f.metric(sample) == value })
	}
	rejected := f.zeros("rejected", mib)
	rejected.Document.StructuredData = &anypb.Any{TypeUrl: "type.googleapis.com/acme.v1.Unknown"}
	f.fails(f.try(f.request(rejected.GetDocument(), 0)), codes.FailedPrecondition, repov2.Reason_SCHEMA_MISSING)
	f.Equal(float64(f.count(`placements WHERE state = 'doomed'`)), f.metric("docket_doomed_objects"))
	f.GreaterOrEqual(f.metric("docket_doomed_bytes"), float64(mib))
	f.Positive(f.metric(`docket_s3_request_seconds_count{operation="PutObject",status="200"}`))
	f.NotRegexp("MARKER|"+f.account, f.scrape())
	f.Contains(f.log.String(), "account="+f.account+" operation_id="+stale.GetOperationId()+" cause=REVISION_CONFLICT")
	f.Contains(f.log.String(), "account="+f.account+" operation_id=mismatch cause=UPLOAD_MISMATCH")
}

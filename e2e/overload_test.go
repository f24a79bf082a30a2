package e2e

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strconv"
	"testing"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding/gzip"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/cmd/docket/host"
	"github.com/docket/docket/internal/auth"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

// metered is own for a test that reads metrics.
func metered(t *testing.T, adjust func(*host.Config)) *fixture {
	t.Parallel()
	return own(t, func(c *host.Config) {
		c.Metrics = must(net.Listen("tcp", "127.0.0.1:0"))
		adjust(c)
	})
}

func (f *fixture) scrape() string {
	return f.body(f.send(must(http.NewRequestWithContext(f.ctx, http.MethodGet, "http://"+f.config.Metrics.Addr().String()+"/metrics", nil))), http.StatusOK)
}

// metric returns a sample by its name and labels, or -1.
func (f *fixture) metric(sample string) float64 {
	if found := regexp.MustCompile(`\n` + regexp.QuoteMeta(sample) + ` (\S+)`).FindStringSubmatch(f.scrape()); found != nil {
		return must(strconv.ParseFloat(found[1], 64))
	}
	return -1
}

func (f *fixture) used(limit string) int {
	return int(f.metric(`docket_limit_used{limit="` + limit + `"}`))
}

func (f *fixture) untilUsed(limit string, amount int) {
	f.t.Helper()
	f.until(fmt.Sprintf("%d of %s are in use", amount, limit), func() bool { return f.used(limit) == amount })
}

func (f *fixture) refusedBy(setting string, err error) {
	f.t.Helper()
	f.fails(err, codes.ResourceExhausted, repov2.Reason_BUDGET_EXHAUSTED, setting)
	f.IsType(&errdetails.RetryInfo{}, status.Convert(err).Details()[2])
}

func (f *fixture) tooMany(setting string, req *http.Request) {
	f.t.Helper()
	response := f.send(req)
	f.Contains(f.body(response, http.StatusTooManyRequests), setting)
	f.Equal("1", response.Header.Get("Retry-After"))
}

// relayed is a unary call through the Connect gateway.
func (f *fixture) relayed(address, method string, message proto.Message) *http.Request {
	req := must(http.NewRequestWithContext(f.ctx, http.MethodPost, "http://"+address+"/connect"+method, bytes.NewReader(must(proto.Marshal(message)))))
	req.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/proto"}}
	return req
}

func TestReadsAndProbesWorkWhileWritesAreSaturated(t *testing.T) {
	const places = 8
	f := metered(t, func(c *host.Config) { c.MaxWrites, c.DatabaseURL = places, c.DatabaseURL+"&pool_max_conns=4" })
	f.save(f.request(f.titled("d", "T"), 0))
	f.indexed()
	commits := f.block(f.db, "postings")
	var held []<-chan answer
	for n := range places {
		held = append(held, f.saveLater(f.ctx, f.request(f.titled(fmt.Sprint(n), "T"), 0)))
	}
	f.untilUsed("writes", places)
	f.until("writes hold all the connections that they may", func() bool {
		return f.count(`pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`) >= 3
	})

	late := f.request(f.titled("late", "T"), 0)
	f.refusedBy("DOCKET_MAX_WRITES", f.try(late))
	f.Equal("T", f.get("d", 0).GetSearchMetadata().GetTitle())
	f.Len(must(f.Documents.ListDocuments(f.ctx, &repov2.ListDocumentsRequest{AccountId: f.account})).GetDocuments(), 1)
	f.NotContains(f.readyz(f.config.HTTP.Addr().String()), "postgres")
	f.Equal(grpc_health_v1.HealthCheckResponse_SERVING, must(grpc_health_v1.NewHealthClient(f.stock()).Check(f.ctx, nil)).GetStatus())
	f.GreaterOrEqual(f.metric("docket_staged_saves"), 3.0)
	f.Positive(f.metric("docket_staged_oldest_seconds"))
	f.GreaterOrEqual(f.metric("docket_pool_used_connections"), 3.0)
	f.Equal(1.0, f.metric(`docket_limit_refusals_total{limit="writes"}`))

	commits.lift()
	for _, done := range held {
		f.NoError((<-done).err)
	}
	f.False(f.save(late).GetReplayed())
	f.Zero(f.metric("docket_staged_saves"))
}

func TestEachKindOfCallHasPlacesOfItsOwn(t *testing.T) {
	f := metered(t, func(c *host.Config) {
		c.MaxUploads, c.MaxReads, c.MaxQueries, c.MaxDownloads, c.MaxWatchers = 1, 1, 1, 1, 1
	})
	f.file("d", []byte("content"))
	web := f.config.HTTP.Addr().String()
	get, list := &repov2.GetDocumentRequest{Address: f.at("d")}, &repov2.ListDocumentsRequest{AccountId: f.account}
	watch := func() error {
		return second(must(f.Feed.Watch(f.ctx, &docketv1.WatchRequest{AccountId: f.account, NoFollow: true})).Recv())
	}
	for _, kind := range []struct {
		limit, setting, method string
		call                   func() error
		byHTTP                 func() *http.Request
	}{
		{"uploads", "DOCKET_MAX_UPLOADS", repov2.DocumentService_SaveDocuments_FullMethodName,
			func() error { return f.stream("u", []byte("x")) }, func() *http.Request { return f.post("h", []byte("x")) }},
		{"downloads", "DOCKET_MAX_DOWNLOADS", repov2.DocumentService_ReadDocuments_FullMethodName,
			func() error { return second(f.readRange("d", 0, 1)) }, func() *http.Request { return f.fetch("d") }},
		{"reads", "DOCKET_MAX_READS", repov2.DocumentService_GetManifest_FullMethodName,
			func() error { return second(f.Get(f.ctx, get)) },
			func() *http.Request { return f.relayed(web, repov2.DocumentService_GetDocument_FullMethodName, get) }},
		{"queries", "DOCKET_MAX_QUERIES", docketv1.SearchService_Search_FullMethodName,
			func() error { return second(f.Documents.ListDocuments(f.ctx, list)) },
			func() *http.Request { return f.relayed(web, repov2.DocumentService_ListDocuments_FullMethodName, list) }},
		{"watchers", "DOCKET_MAX_WATCHERS", docketv1.FeedService_Watch_FullMethodName, watch, nil},
	} {
		hangUp := f.rawCall(kind.method, nil)
		f.untilUsed(kind.limit, 1)
		f.refusedBy(kind.setting, kind.call())
		if kind.byHTTP != nil {
			f.tooMany(kind.setting, kind.byHTTP())
		}
		f.save(f.request(f.titled(kind.limit, "other kinds go on"), 0))
		hangUp()
		f.untilUsed(kind.limit, 0)
		f.NoError(kind.call())
		if f.untilUsed(kind.limit, 0); kind.byHTTP != nil {
			f.body(f.send(kind.byHTTP()), http.StatusOK)
		}
	}
}

// rawCall is a client on a connection of its own that sends some bytes of a call, and reads no reply. It ends its request only after a whole message.
func (f *fixture) rawCall(method string, sent []byte) (hangUp func()) {
	conn := must(net.Dial("tcp", f.config.GRPC.Addr().String()))
	transport := &http.Transport{
		Protocols: &http.Protocols{}, HTTP2: &http.HTTP2Config{MaxReceiveBufferPerStream: 64 << 10},
		DialContext: func(context.Context, string, string) (net.Conn, error) { return conn, nil },
	}
	transport.Protocols.SetUnencryptedHTTP2(true)
	rest, never := io.Pipe()
	if len(sent) > 5 {
		_ = never.Close()
	}
	req := must(http.NewRequestWithContext(f.ctx, http.MethodPost, "http://docket"+method, io.MultiReader(bytes.NewReader(sent), rest)))
	req.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/grpc"}}
	go func() { _, _ = transport.RoundTrip(req) }()
	hangUp = func() { _, _ = conn.Close(), never.CloseWithError(net.ErrClosed) }
	f.t.Cleanup(hangUp)
	return hangUp
}

// announced is how gRPC says that a message of some size follows.
func announced(size int) []byte { return binary.BigEndian.AppendUint32([]byte{0}, uint32(size)) }

const bulky = 8 * mib

// tight has room for one bulky message in each direction.
func tight(c *host.Config) {
	c.MaxMessageBytes, c.RequestBudgetBytes, c.ReplyBudgetBytes = bulky+mib, 1, 1
}

func (f *fixture) zeros(id string, size int) *repov2.SaveDocumentRequest {
	return f.request(withFiles(f.doc(id, `{}`), &repov2.Blob{BlobId: "x", Data: make([]byte, size)}), 0)
}

func TestRequestsTakeTheirBudgetBeforeTheyArrive(t *testing.T) {
	f := metered(t, tight)
	hangUp := f.rawCall(repov2.DocumentService_SaveDocument_FullMethodName, announced(bulky))
	f.untilUsed("request_bytes", bulky)

	const setting = "DOCKET_REQUEST_BUDGET_BYTES"
	compressed := func(req *repov2.SaveDocumentRequest) error {
		return second(f.Documents.SaveDocument(f.ctx, req, grpc.UseCompressor(gzip.Name)))
	}
	large := f.zeros("large", 2*mib)
	f.refusedBy(setting, f.try(large))
	f.refusedBy(setting, compressed(large))
	f.tooMany(setting, f.relayed(f.config.HTTP.Addr().String(), repov2.DocumentService_ListDocuments_FullMethodName, large))
	f.NoError(compressed(f.zeros("small", 1000)))
	f.NoError(f.stream("streamed", noise(3*mib)))

	bulk := must(f.Documents.SaveDocuments(f.ctx))
	f.NoError(bulk.Send(&repov2.SaveDocumentsRequest{Save: large}))
	f.NoError(bulk.Send(&repov2.SaveDocumentsRequest{Save: f.zeros("item", 1000)}))
	f.Contains(must(bulk.Recv()).GetError().GetMessage(), setting)
	f.NotNil(must(bulk.Recv()).GetSaved(), "a stream goes on after an item that it refuses")

	hangUp()
	f.untilUsed("request_bytes", 0)
	f.NoError(compressed(large))
	f.ErrorContains(compressed(f.zeros("bomb", 2*bulky)), "DOCKET_MAX_MESSAGE_BYTES")
	f.Zero(f.used("request_bytes"))
	_, err := grpc_health_v1.NewHealthClient(f.stock()).Check(f.ctx, &grpc_health_v1.HealthCheckRequest{Service: string(make([]byte, 2000))})
	f.Equal(codes.ResourceExhausted, status.Code(err), "a stranger's message is small")
}

// unreadReplies returns a call with a bulky reply, and the ways of making it without reading that.
func (f *fixture) unreadReplies() (get func() error, stalls map[string]func() (hangUp func())) {
	must(f.host.App.Submitter.Save(f.ctx, auth.Operator, f.zeros("large", bulky)))
	const method = repov2.DocumentService_GetDocument_FullMethodName
	req, web := &repov2.GetDocumentRequest{Address: f.at("large"), IncludeBlobData: true}, f.config.HTTP.Addr().String()
	return func() error { return second(f.Get(f.ctx, req)) }, map[string]func() func(){
		"grpc": func() func() {
			return f.rawCall(method, append(announced(proto.Size(req)), must(proto.Marshal(req))...))
		},
		"connect": func() func() {
			conn := must(net.Dial("tcp", web))
			hangUp := func() { _ = conn.Close() }
			f.t.Cleanup(hangUp)
			f.NoError(conn.(*net.TCPConn).SetReadBuffer(4096))
			f.NoError(f.relayed(web, method, req).Write(conn))
			return hangUp
		},
	}
}

func TestRepliesHoldTheirBudgetUntilTheyAreRead(t *testing.T) {
	f := metered(t, tight)
	get, stalls := f.unreadReplies()
	for protocol, stall := range stalls {
		hangUp := stall()
		f.until("a reply waits, by "+protocol, func() bool { return f.used("reply_bytes") > bulky })
		f.refusedBy("DOCKET_REPLY_BUDGET_BYTES", get())
		f.save(f.request(f.titled(protocol, "T"), 0))
		f.get(protocol, 0)
		hangUp()
		f.untilUsed("reply_bytes", 0)
		f.NoError(get())
		f.untilUsed("reply_bytes", 0)
	}
}

func TestStalledClientsLoseWhatTheyHold(t *testing.T) {
	f := metered(t, func(c *host.Config) {
		tight(c)
		c.StallTimeout = time.Second
	})
	_, stalls := f.unreadReplies()
	ended := func(protocol, method, code string) {
		f.until(method+" has ended", func() bool {
			return f.metric(fmt.Sprintf(`docket_call_seconds_count{call="DocumentService/%s",code=%q,protocol=%q}`, method, code, protocol)) == 1
		})
		f.untilUsed("reads", 0)
		f.untilUsed("request_bytes", 0)
		f.untilUsed("reply_bytes", 0)
	}
	f.rawCall(repov2.DocumentService_SaveDocument_FullMethodName, announced(bulky))
	ended("grpc", "SaveDocument", "Canceled")
	f.rawCall(repov2.DocumentService_SaveDocuments_FullMethodName, announced(bulky))
	ended("grpc", "SaveDocuments", "Canceled")
	for protocol, stall := range stalls {
		stall()
		// gRPC queues a reply and ends the call, where the gateway waits until it is written.
		ended(protocol, "GetDocument", map[string]string{"grpc": "OK", "connect": "Canceled"}[protocol])
	}
}

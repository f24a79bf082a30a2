package e2e

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"
	"connectrpc.com/connect/v2/connectproto"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/docket/docket/api"
	"github.com/docket/docket/api/transport"
	"github.com/docket/docket/client"
	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

// An answer is a reason, or one of these. Hidden means the very answer that the caller gets for what does not exist.
const (
	served = "served"
	hidden = "hidden"

	anonymous = "UNAUTHENTICATED"
	unbound   = "ACCOUNT_NOT_BOUND"
	noWrite   = "WRITE_DENIED"
	adminOnly = "OPERATOR_ONLY"
	noPurge   = "PURGE_DENIED"
)

// kinds are the columns of the table. The first two present no token, and one that nobody has.
var kinds = [...]string{"none", "unknown", "outsider", "stranger", "denied", "reader", "writer", "operator"}

type answers [len(kinds)]string

var (
	forAll     = answers{served, served, served, served, served, served, served, served}
	forKnown   = answers{anonymous, anonymous, served, served, served, served, served, served}
	forBound   = answers{anonymous, anonymous, unbound, served, served, served, served, served}
	forGranted = answers{anonymous, anonymous, unbound, served, served, noWrite, served, served}
	forReaders = answers{anonymous, anonymous, unbound, hidden, hidden, served, served, served}
	forWriters = answers{anonymous, anonymous, unbound, hidden, hidden, noWrite, served, served}
	// The stranger has a grant for the archive, which no rule opens to it.
	forAdders   = answers{anonymous, anonymous, unbound, served, noWrite, noWrite, served, served}
	forEditors  = answers{anonymous, anonymous, unbound, noWrite, noWrite, noWrite, served, served}
	forNobody   = answers{anonymous, anonymous, unbound, noWrite, noWrite, noWrite, "RETENTION_FORBIDS", "RETENTION_FORBIDS"}
	forArchive  = answers{anonymous, anonymous, unbound, "NOT_FOUND", "NOT_FOUND", served, served, served}
	forStarter  = answers{anonymous, anonymous, unbound, "NOT_FOUND", "NOT_FOUND", "NOT_FOUND", "NOT_FOUND", served}
	forPurgers  = answers{anonymous, anonymous, unbound, noPurge, noPurge, noPurge, noPurge, noPurge}
	forHost     = answers{anonymous, anonymous, adminOnly, adminOnly, adminOnly, adminOnly, adminOnly, served}
	forOperator = answers{anonymous, anonymous, unbound, adminOnly, adminOnly, adminOnly, adminOnly, served}
	// The routes of sign-in links exist only in `docket dev`.
	forDevOnly = answers(slices.Repeat([]string{"NOT_FOUND"}, len(kinds)))
)

// matrix calls a host as each kind of caller. An id names a document, and the operation that made it.
type matrix struct {
	*fixture
	conn                *grpc.ClientConn
	schema, job, purged string
}

// gateway are the procedures that a browser may call.
var gateway = []string{
	"GetDocument", "ReadDocument", "ReadBlob", "GetManifest", "GetSchemaDescriptor", "ListRevisions", "GetOperationOutcome", "DeleteDocument", "ListDrives",
	"ListDocuments", "ListLinks", "ResolveLink", "ListBacklinks",
	"GetArchive", "ListArchives", "GetArchiveStats", "GetEntryManifest", "ReadRendition", "ListEntries", "ListVersions",
	"ListAccounts", "ListHolds", "ListJobs", "GetJob", "ListJobFailures", "Search",
}

// result is how a call ended, and all that it showed.
type result struct{ ending, shown string }

func resultOf(reply proto.Message, failure *repov2.ItemError, err error) result {
	switch {
	case failure != nil:
		return result{failure.GetReason().String(), string(must(proto.Marshal(failure)))}
	case err != nil:
		return result{ending: err.Error()}
	}
	return result{served, string(must(proto.Marshal(reply)))}
}

func authorization(kind string) string {
	if kind == "none" {
		return ""
	}
	return "Bearer " + tokenOf(kind)
}

func pathOf(method protoreflect.MethodDescriptor) string {
	return fmt.Sprintf("/%s/%s", method.Parent().FullName(), method.Name())
}

// byGRPC returns the first reply, which an Empty holds as unknown fields.
func (m *matrix) byGRPC(method protoreflect.MethodDescriptor, kind string, req proto.Message) result {
	ctx, cancel := context.WithCancel(metadata.AppendToOutgoingContext(m.ctx, "authorization", authorization(kind)))
	defer cancel()
	stream := must(m.conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, pathOf(method)))
	_, _ = stream.SendMsg(req), stream.CloseSend()
	reply := &emptypb.Empty{}
	err := stream.RecvMsg(reply)
	if field := method.Output().Fields().ByName("error"); field != nil && err == nil {
		item := must(protoregistry.GlobalTypes.FindMessageByName(method.Output().FullName())).New()
		if m.NoError(proto.Unmarshal(must(proto.Marshal(reply)), item.Interface())); item.Has(field) {
			return resultOf(nil, item.Get(field).Message().Interface().(*repov2.ItemError), nil)
		}
	}
	return resultOf(reply, client.Failure(err), err)
}

func (f *fixture) byConnect(method protoreflect.MethodDescriptor, req proto.Message, header ...string) result {
	caller := connect.NewClient(connecthttp.NewTransport(httpClient, "http://"+f.config.HTTP.Addr().String()+"/connect"))
	ctx, call := connect.NewClientContext(f.ctx)
	for i := 0; i < len(header); i += 2 {
		call.RequestHeader().Set(header[i], header[i+1])
	}
	var err error
	spec, reply := connect.Spec{Procedure: pathOf(method)}, &emptypb.Empty{}
	if method.IsStreamingServer() {
		spec.StreamType = connect.StreamTypeServer
		stream := must(caller.CallServerStream(ctx, spec, req))
		defer stream.Close()
		err = stream.Receive(reply)
	} else {
		err = caller.CallUnary(ctx, spec, req, reply)
	}
	if refusal, ok := errors.AsType[*connect.Error](err); ok {
		for _, detail := range refusal.Details() {
			if item, ok := must(connectproto.UnmarshalErrorDetail(detail)).(*repov2.ItemError); ok {
				return resultOf(nil, item, nil)
			}
		}
		return result{ending: refusal.Code().String()}
	}
	return resultOf(reply, nil, err)
}

func (m *matrix) byHTTP(req *http.Request, kind string) result {
	response := m.send(req, "Authorization", authorization(kind), "Accept", "application/proto")
	body, failure := must(io.ReadAll(response.Body)), &repov2.ItemError{}
	if response.StatusCode < http.StatusBadRequest {
		return result{served, string(body)}
	}
	m.NoError(proto.Unmarshal(body, failure), "%s", body)
	response.Header.Del("Date")
	return result{failure.GetReason().String(), fmt.Sprint(response.StatusCode, response.Header, string(body))}
}

// check makes one call as each kind of caller, about a new document whose rules are the usual ones.
func (m *matrix) check(name string, want answers, call func(kind, id string) result) {
	m.t.Helper()
	var id string
	for i, kind := range kinds {
		// The writer may have changed the document.
		if i == 0 || (kind == "operator" && want == forWriters) {
			id = rand.Text()
			req := m.request(withFiles(m.ruled(id, usualRules), &repov2.Blob{BlobId: "original", Data: []byte("content")}), 0)
			req.OperationId, req.Document.StructuredData = id, &anypb.Any{TypeUrl: invoiceURL, Value: field(1, field(2, nil))}
			m.save(req)
		}
		got, absent := call(kind, id), rand.Text()
		if want[i] != hidden {
			m.Equal(want[i], got.ending, "%s as %s", name, kind)
		}
		if want[i] != served {
			missing := call(kind, absent)
			m.Equal(strings.ReplaceAll(fmt.Sprint(missing), absent, id), fmt.Sprint(got), "%s as %s shows what exists", name, kind)
		} else if slices.Contains(want[:], hidden) {
			m.NotEqual(strings.ReplaceAll(fmt.Sprint(call(kind, absent)), absent, id), fmt.Sprint(got), "%s as %s shows nothing", name, kind)
		}
	}
}

func (m *matrix) methods() (methods []protoreflect.MethodDescriptor) {
	stream := must(grpc_reflection_v1.NewServerReflectionClient(m.conn).ServerReflectionInfo(
		metadata.AppendToOutgoingContext(m.ctx, "authorization", "Bearer "+token)))
	m.NoError(stream.Send(&grpc_reflection_v1.ServerReflectionRequest{MessageRequest: &grpc_reflection_v1.ServerReflectionRequest_ListServices{}}))
	for _, service := range must(stream.Recv()).GetListServicesResponse().GetService() {
		all := must(protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(service.GetName()))).(protoreflect.ServiceDescriptor).Methods()
		for i := range all.Len() {
			methods = append(methods, all.Get(i))
		}
	}
	m.NoError(stream.CloseSend())
	return methods
}

func TestEveryCallAsEveryKindOfCaller(t *testing.T) {
	f, _ := withProvider(t, nil)
	m := &matrix{fixture: f, conn: f.stock(), schema: f.register(f.compile(linking + `message Invoice { DocumentLink see = 1 [(link).relation = "see"]; }`)).GetDescriptorSha256()}
	m.createArchive(func(a *archivev1.Archive) { a.AccessRules = m.ruled("d", usualRules).GetOwnership().GetAccessRules() })
	m.putFile("bad", "%PDF-1.4")
	m.job = m.ended(m.startJob(&docketv1.StartArchiveJobRequest{})).GetOperationId()
	m.file("purged", nil)
	m.purged = m.purge(m.at("purged")).GetPurgeId()
	m.Len(gateway, 26)
	rows, unused := m.rpcs(), m.rpcs()
	for _, method := range m.methods() {
		name := fmt.Sprint(method.Parent().Name(), ".", method.Name())
		row, ok := rows[name]
		m.True(ok, "%s has no row", name)
		delete(unused, name)
		m.check(name, row.want, func(kind, id string) result { return m.byGRPC(method, kind, row.request(id)) })

		if !slices.Contains(gateway, string(method.Name())) {
			const none = "unimplemented"
			row.want = answers{anonymous, anonymous, none, none, none, none, none, none}
		}
		m.check(name+" by Connect", row.want, func(kind, id string) result {
			return m.byConnect(method, row.request(id), "Authorization", authorization(kind))
		})
	}
	m.Empty(unused)

	page := func(method, path string) func(string) *http.Request {
		return func(string) *http.Request {
			return must(http.NewRequestWithContext(m.ctx, method, "http://"+m.config.HTTP.Addr().String()+path, nil))
		}
	}
	routes := map[string]struct {
		want    answers
		request func(id string) *http.Request
	}{
		"POST /v1/documents:upload":  {forWriters, func(id string) *http.Request { return m.post(id, []byte("new"), "expected_revision=1") }},
		"GET /v1/documents:download": {forReaders, func(id string) *http.Request { return m.fetch(id) }},
		"POST /v1/archive:upload":    {forAdders, func(string) *http.Request { return m.postEntry(rand.Text(), "new") }},
		"GET /console/session":       {forKnown, page(http.MethodGet, "/console/session")},
		"GET /console/session/login": {forAll, page(http.MethodGet, "/console/session/login")},
		"GET /console/session/callback": {answers(slices.Repeat([]string{anonymous}, len(kinds))),
			page(http.MethodGet, "/console/session/callback?code=c&state=s")},
		"POST /console/session/logout":  {forAll, page(http.MethodPost, "/console/session/logout")},
		"POST /console/session/link":    {forDevOnly, page(http.MethodPost, "/console/session/link")},
		"POST /console/session/ticket":  {forDevOnly, page(http.MethodPost, "/console/session/ticket")},
		"GET /console/session/download": {forDevOnly, page(http.MethodGet, "/console/session/download?ticket=t")},
		"GET /console":                  {forAll, page(http.MethodGet, "/console")},
		"GET /console/":                 {forAll, page(http.MethodGet, "/console/documents")},
		"GET /healthz":                  {forAll, page(http.MethodGet, "/healthz")},
		"GET /readyz":                   {forAll, page(http.MethodGet, "/readyz")},
	}
	server := transport.NewServer(transport.Config{}, nil, nil, nil)
	served := api.NewFileRoutes(server, nil, nil, nil)
	maps.Copy(served, api.NewConsoleRoutes(server, nil, nil, nil, nil, nil))
	for pattern := range served {
		_, ok := routes[pattern]
		m.True(ok || pattern == "POST /connect/", "%s has no row", pattern)
	}
	for pattern, row := range routes {
		m.check(pattern, row.want, func(kind, id string) result { return m.byHTTP(row.request(id), kind) })
	}
	m.NotContains(m.log.String(), "MARKER")
}

package transport

import (
	"errors"
	"io"
	"net/http"
	"path"
	"slices"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"
	"connectrpc.com/connect/v2/connectproto"
	"connectrpc.com/vanguard/vanguardgrpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/internal/platform/errs"
)

const (
	// GatewayPath is the prefix of the Connect procedures.
	GatewayPath = "/connect"
	// gatewayRequestBytes is ample, since no procedure here takes content.
	gatewayRequestBytes = 4 << 20
)

// NewGateway serves the methods of services that are listed in allowed, by the Connect protocol, under GatewayPath.
func (s *Server) NewGateway(implementations []Service, allowed []string) http.Handler {
	services, procedures := connect.NewServer(), http.NewServeMux()
	registrar{vanguardgrpc.NewServiceRegistrar(services), s, true}.registerAll(implementations)
	// A compressed message would take more memory than the budget has counted.
	connecthttp.Mount(procedures, services, connecthttp.WithCompressors(), connecthttp.WithReadMaxBytes(int(min(gatewayRequestBytes, s.config.MaxMessageBytes))))
	failures := connecthttp.NewErrorWriter()
	return http.StripPrefix(GatewayPath, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		SetSecurityHeaders(w)
		m, known := &method{name: GatewayPath, class: Reads}, slices.Contains(allowed, r.URL.Path)
		if known {
			m = classifyMethod(path.Dir(r.URL.Path), path.Base(r.URL.Path), false, false)
		}
		ctx, release, err := s.admit(r.Context(), m.class, s.NewHTTPIdentifier(r))
		if err == nil {
			defer release()
			if !known {
				_ = failures.Write(w, r, connect.NewError(connect.CodeUnimplemented, "the gateway has no such procedure; it may be served over gRPC"))
				return
			}
			err = s.relay(procedures, w, r.WithContext(ctx))
		}
		if err != nil {
			_, c := s.monitor.begin(r.Context(), m, "connect", func() string { return r.Header.Get(traceHeader) })
			item := c.end(errs.From(err))
			refusal := connect.NewError(connect.Code(item.GetCode()), item.GetMessage())
			if detail, err := connectproto.NewErrorDetail(item); err == nil {
				refusal = refusal.WithDetail(detail)
			}
			setRetryHeaders(w.Header(), statuses[item.GetReason()].http)
			_ = failures.Write(w, r, refusal) // there is nobody else to tell
		}
	}))
}

// relay passes a request on, unless there is no room for its body, which Connect buffers.
func (s *Server) relay(procedures http.Handler, w http.ResponseWriter, r *http.Request) error {
	if size := min(uint64(r.ContentLength), gatewayRequestBytes); size > smallRequestBytes { // an unknown length is -1, and counts as the most
		release, err := s.gate.requests.Reserve(int64(size))
		if err != nil {
			return err
		}
		defer release()
	}
	relayed := *r
	relayed.Body = http.MaxBytesReader(w, io.NopCloser(s.NewBody(&Exchange{Writer: w, Request: r})), gatewayRequestBytes)
	procedures.ServeHTTP(s.NewStallWriter(w), &relayed)
	return nil
}

// receiveFromGateway has Connect decode a request, and fails as a gRPC call would.
func (w *serverStream) receiveFromGateway(message any) error {
	err := w.ServerStream.RecvMsg(message)
	refusal, refused := errors.AsType[*connect.Error](err)
	switch {
	case !refused:
		return err
	case refusal.Code() == connect.CodeResourceExhausted:
		return status.Error(codes.ResourceExhausted, refusal.Message())
	}
	return newDecodeError(errors.New(refusal.Message()))
}

// sendToGateway returns once the message has been written.
func (w *serverStream) sendToGateway(message any) error {
	release, err := w.reserveReplyBytes(proto.Size(message.(proto.Message)))
	if err != nil {
		return err
	}
	if release != nil {
		defer release()
	}
	if err = w.ServerStream.SendMsg(message); err == nil {
		return nil
	}
	if connect.CodeOf(err) == connect.CodeInternal { // the codec's, and only JSON's needs to know a payload's type
		return errs.NewMalformed("Content-Type: the reply holds a typed value, which is not served as JSON; ask for protobuf")
	}
	return errBroken
}

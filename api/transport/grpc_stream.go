package transport

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/tap"

	"github.com/docket/docket/internal/platform/errs"
)

// registrar registers services so that each call is admitted before its first message is
// read, which an interceptor cannot do for a unary one. So it serves those as streams of one message.
type registrar struct {
	grpc.ServiceRegistrar
	server *Server
	// isGateway is set for the gateway, which has let its calls in already.
	isGateway bool
}

func (g registrar) registerAll(services []Service) {
	for _, service := range services {
		g.RegisterService(service.Description, service.Implementation)
	}
}

func (g registrar) RegisterService(plain *grpc.ServiceDesc, service any) {
	desc := *plain
	desc.Methods, desc.Streams = nil, slices.Clone(desc.Streams)
	for _, unary := range plain.Methods {
		desc.Streams = append(desc.Streams, grpc.StreamDesc{StreamName: unary.MethodName, Handler: func(service any, stream grpc.ServerStream) error {
			reply, err := unary.Handler(service, stream.Context(), stream.RecvMsg, nil)
			if err != nil {
				return err
			}
			return stream.SendMsg(reply)
		}})
	}
	for i, stream := range desc.Streams {
		desc.Streams[i].Handler = g.serve(classifyMethod(desc.ServiceName, stream.StreamName, stream.ClientStreams, stream.ServerStreams), stream.Handler)
	}
	g.ServiceRegistrar.RegisterService(&desc, service)
}

func (g registrar) serve(m *method, handler grpc.StreamHandler) grpc.StreamHandler {
	return func(service any, stream grpc.ServerStream) error {
		s, ctx, protocol := g.server, stream.Context(), "grpc"
		if g.isGateway {
			protocol = "connect"
		}
		ctx, c := s.monitor.begin(ctx, m, protocol, func() string { return getHeader(stream.Context(), traceHeader) })
		w := &serverStream{ServerStream: stream, call: c, server: s, isGateway: g.isGateway}
		err := errs.CatchPanic(func() (err error) {
			if m.class != "" && !g.isGateway {
				admitted, release, err := s.admit(ctx, m.class, s.NewGRPCIdentifier(ctx))
				if err != nil {
					return err
				}
				defer release()
				ctx = admitted
			}
			defer w.releaseRequestBytes()
			w.ctx = ctx
			if err = handler(service, w); err != nil && !errors.Is(err, errStopping) {
				return cmp.Or(w.receiveErr, err)
			}
			return err
		})
		return newGRPCError(c.end(err), err)
	}
}

func getHeader(ctx context.Context, name string) string {
	return strings.Join(metadata.ValueFromIncomingContext(ctx, name), ",")
}

type cancelKey struct{}

// addCancelFunc comes first for every call. The transport watches this very context,
// so cancelling it is the one way to end a Send or Recv that is blocked.
func addCancelFunc(ctx context.Context, _ *tap.Info) (context.Context, error) {
	ctx, cancel := context.WithCancel(ctx)
	return context.WithValue(ctx, cancelKey{}, cancel), nil
}

func getCancelFunc(ctx context.Context) context.CancelFunc {
	return ctx.Value(cancelKey{}).(context.CancelFunc)
}

// serverStream keeps a stream's messages within the gate's budgets, validates those that it receives, and cancels it if its peer stalls.
type serverStream struct {
	grpc.ServerStream
	ctx    context.Context
	call   *Call
	server *Server
	// isGateway is whether the call came by the gateway.
	isGateway bool

	// releases gives back the budget of the last message received, and broken is why no other can be.
	releases   []func()
	receiveErr error
	// hasSentLargeReply is set once the stream has sent a message that counts.
	hasSentLargeReply bool
}

func (w *serverStream) Context() context.Context { return w.ctx }

func (w *serverStream) startStallTimer() *time.Timer {
	return time.AfterFunc(w.server.config.StallTimeout, getCancelFunc(w.ctx))
}

package transport

import (
	"runtime"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"

	"github.com/docket/docket/internal/platform/frames"
)

// Service is the implementation of a gRPC service.
type Service struct {
	Description    *grpc.ServiceDesc
	Implementation any
}

// NewGRPCServer returns a server with services, health and reflection. Only health takes no credential.
func (s *Server) NewGRPCServer(security credentials.TransportCredentials, health *Health, services []Service) *grpc.Server {
	server := grpc.NewServer(
		grpc.ForceServerCodecV2(replyCodec{frames.Codec}),
		grpc.Creds(socketCredentials{security}),
		grpc.ConnectionTimeout(handshakeTimeout),
		grpc.MaxConcurrentStreams(s.gate.getMaxStreams()),
		// Otherwise the idle streams of a client that has vanished would count against their limits for hours.
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: s.config.StallTimeout, Timeout: max(s.config.StallTimeout, time.Minute)}),
		grpc.InTapHandle(addCancelFunc),
		grpc.MaxHeaderListSize(maxHeaderBytes),
		grpc.StaticStreamWindowSize(frames.StreamWindow),
		grpc.StaticConnWindowSize(frames.ConnWindow),
		grpc.ReadBufferSize(frames.SocketBuffer),
		grpc.WriteBufferSize(frames.SocketBuffer),
		// Handlers wait on Postgres, so there are many. Reusing them saves growing a new stack for each call.
		grpc.NumStreamWorkers(uint32(32*runtime.GOMAXPROCS(0))),
		grpc.WaitForHandlers(true),
	)
	registrar := registrar{server, s, false}
	registrar.registerAll(services)
	reflection.Register(struct {
		grpc.ServiceRegistrar
		reflection.ServiceInfoProvider
	}{registrar, server})
	grpc_health_v1.RegisterHealthServer(registrar, healthServer{stopping: health.stopping})
	return server
}

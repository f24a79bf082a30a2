package transport

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
)

var healthService = grpc_health_v1.Health_ServiceDesc.ServiceName

// healthServer is gRPC's health service, for the host as a whole. A watch of the stock one never ends, and would hold up a stop.
type healthServer struct {
	grpc_health_v1.UnimplementedHealthServer
	stopping context.Context
}

func (p healthServer) Check(_ context.Context, req *grpc_health_v1.HealthCheckRequest) (*grpc_health_v1.HealthCheckResponse, error) {
	switch {
	case req.GetService() != "":
		return nil, status.Error(codes.NotFound, "service: leave it empty, which stands for the whole host")
	case p.stopping.Err() != nil:
		return &grpc_health_v1.HealthCheckResponse{Status: grpc_health_v1.HealthCheckResponse_NOT_SERVING}, nil
	}
	return &grpc_health_v1.HealthCheckResponse{Status: grpc_health_v1.HealthCheckResponse_SERVING}, nil
}

func (p healthServer) List(ctx context.Context, _ *grpc_health_v1.HealthListRequest) (*grpc_health_v1.HealthListResponse, error) {
	whole, err := p.Check(ctx, nil)
	return &grpc_health_v1.HealthListResponse{Statuses: map[string]*grpc_health_v1.HealthCheckResponse{"": whole}}, err
}

func (p healthServer) Watch(req *grpc_health_v1.HealthCheckRequest, stream grpc_health_v1.Health_WatchServer) error {
	for {
		now, err := p.Check(stream.Context(), req)
		if err != nil {
			return err
		}
		if err := stream.Send(now); err != nil || now.GetStatus() != grpc_health_v1.HealthCheckResponse_SERVING {
			return err
		}
		select {
		case <-p.stopping.Done():
		case <-stream.Context().Done():
			return stream.Context().Err()
		}
	}
}

package api

import (
	"context"

	"github.com/docket/docket/api/transport"
	"github.com/docket/docket/internal/account"
	"github.com/docket/docket/internal/storage/drive"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

type driveService struct {
	repov2.UnimplementedDriveServiceServer
	authorizer
	drives *drive.Store
}

// NewDriveService returns the gRPC service of that name.
func NewDriveService(accounts *account.Store, drives *drive.Store) transport.Service {
	return transport.Service{
		Description:    &repov2.DriveService_ServiceDesc,
		Implementation: &driveService{accounts: accounts, drives: drives},
	}
}

func (s *driveService) CreateDrive(ctx context.Context, req *repov2.CreateDriveRequest) (*repov2.CreateDriveResponse, error) {
	if err := s.requireOperator(ctx, req.GetAccountId()); err != nil {
		return nil, err
	}
	drive, err := s.drives.Create(ctx, req)
	return &repov2.CreateDriveResponse{Drive: drive}, err
}

func (s *driveService) GetDrive(ctx context.Context, req *repov2.GetDriveRequest) (*repov2.GetDriveResponse, error) {
	drive, err := s.drives.Get(ctx, transport.GetCaller(ctx), req)
	return &repov2.GetDriveResponse{Drive: drive}, err
}

func (s *driveService) ListDrives(ctx context.Context, req *repov2.ListDrivesRequest) (*repov2.ListDrivesResponse, error) {
	if err := s.requireAccount(ctx, req.GetAccountId()); err != nil {
		return nil, err
	}
	return s.drives.List(ctx, transport.GetCaller(ctx), req)
}

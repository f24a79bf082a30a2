package api

import (
	"context"

	"github.com/docket/docket/api/transport"
	"github.com/docket/docket/internal/account"
	"github.com/docket/docket/internal/auth/grant"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

type grantService struct {
	docketv1.UnimplementedGrantServiceServer
	authorizer
	grants *grant.Store
}

// NewGrantService returns the gRPC service of that name.
func NewGrantService(accounts *account.Store, grants *grant.Store) transport.Service {
	return transport.Service{
		Description:    &docketv1.GrantService_ServiceDesc,
		Implementation: &grantService{accounts: accounts, grants: grants},
	}
}

func (s *grantService) CreateGrant(ctx context.Context, req *docketv1.CreateGrantRequest) (*docketv1.CreateGrantResponse, error) {
	if err := s.requireOperator(ctx, req.GetAccountId()); err != nil {
		return nil, err
	}
	grant, err := s.grants.Create(ctx, req)
	return &docketv1.CreateGrantResponse{Grant: grant}, err
}

func (s *grantService) RevokeGrant(ctx context.Context, req *docketv1.RevokeGrantRequest) (*docketv1.RevokeGrantResponse, error) {
	if err := s.requireOperator(ctx, req.GetAccountId()); err != nil {
		return nil, err
	}
	grant, err := s.grants.Revoke(ctx, req)
	return &docketv1.RevokeGrantResponse{Grant: grant}, err
}

func (s *grantService) ListGrants(ctx context.Context, req *docketv1.ListGrantsRequest) (*docketv1.ListGrantsResponse, error) {
	if err := s.requireAccount(ctx, req.GetAccountId()); err != nil {
		return nil, err
	}
	return s.grants.List(ctx, transport.GetCaller(ctx), req)
}

func (*grantService) GetCaller(ctx context.Context, _ *docketv1.GetCallerRequest) (*docketv1.GetCallerResponse, error) {
	return transport.GetCaller(ctx).Describe(), nil
}

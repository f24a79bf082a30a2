package api

import (
	"context"

	"github.com/docket/docket/api/transport"
	"github.com/docket/docket/internal/account"
	"github.com/docket/docket/internal/auth/grant"
	"github.com/docket/docket/internal/validation/policy"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

type accountService struct {
	repov2.UnimplementedAccountServiceServer
	authorizer
	policies *policy.Store
	grants   *grant.Store
}

// NewAccountService returns the gRPC service of that name.
func NewAccountService(
	accounts *account.Store, policies *policy.Store, grants *grant.Store,
) transport.Service {
	return transport.Service{
		Description:    &repov2.AccountService_ServiceDesc,
		Implementation: &accountService{accounts: accounts, policies: policies, grants: grants},
	}
}

func (s *accountService) CreateAccount(ctx context.Context, req *repov2.CreateAccountRequest) (*repov2.CreateAccountResponse, error) {
	if err := transport.GetCaller(ctx).RequireOperator(); err != nil {
		return nil, err
	}
	account, err := s.accounts.Create(ctx, req)
	return &repov2.CreateAccountResponse{Account: account}, err
}

func (s *accountService) GetAccount(ctx context.Context, req *repov2.GetAccountRequest) (*repov2.GetAccountResponse, error) {
	account, err := s.accounts.Get(ctx, transport.GetCaller(ctx), req.GetAccountId())
	return &repov2.GetAccountResponse{Account: account}, err
}

func (s *accountService) ListAccounts(ctx context.Context, req *repov2.ListAccountsRequest) (*repov2.ListAccountsResponse, error) {
	return s.accounts.List(ctx, transport.GetCaller(ctx), req)
}

func (s *accountService) SetIngestPolicy(ctx context.Context, req *repov2.SetIngestPolicyRequest) (*repov2.SetIngestPolicyResponse, error) {
	if err := s.requireOperator(ctx, req.GetAccountId()); err != nil {
		return nil, err
	}
	return s.policies.Set(ctx, req)
}

func (s *accountService) GetIngestPolicy(ctx context.Context, req *repov2.GetIngestPolicyRequest) (*repov2.GetIngestPolicyResponse, error) {
	if err := s.grants.RequireWriter(ctx, transport.GetCaller(ctx), req.GetAccountId()); err != nil {
		return nil, err
	}
	return s.policies.Get(ctx, req.GetAccountId())
}

package api

import (
	"context"

	"github.com/docket/docket/api/transport"
	"github.com/docket/docket/internal/account"
	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/maintenance"
	"github.com/docket/docket/internal/purge"
	"github.com/docket/docket/internal/retention"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

type lifecycleService struct {
	docketv1.UnimplementedLifecycleServiceServer
	authorizer
	purger      *purge.Purger
	protections *retention.Store
	maintainer  *maintenance.Maintainer
}

// NewLifecycleService returns the gRPC service of that name.
func NewLifecycleService(
	accounts *account.Store, purger *purge.Purger, protections *retention.Store, maintainer *maintenance.Maintainer,
) transport.Service {
	return transport.Service{
		Description: &docketv1.LifecycleService_ServiceDesc,
		Implementation: &lifecycleService{
			accounts: accounts, purger: purger, protections: protections, maintainer: maintainer,
		},
	}
}

func (s *lifecycleService) GetPurge(ctx context.Context, req *docketv1.GetPurgeRequest) (*docketv1.GetPurgeResponse, error) {
	if err := s.requireOperatorOrPurgeAdmin(ctx, req.GetAccountId()); err != nil {
		return nil, err
	}
	receipt, err := s.purger.GetReceipt(ctx, catalog.Key{Account: req.GetAccountId(), OperationID: req.GetPurgeId()})
	return &docketv1.GetPurgeResponse{Receipt: receipt}, err
}

func (s *lifecycleService) ListPurges(ctx context.Context, req *docketv1.ListPurgesRequest) (*docketv1.ListPurgesResponse, error) {
	if err := s.requireOperatorOrPurgeAdmin(ctx, req.GetAccountId()); err != nil {
		return nil, err
	}
	return s.purger.ListReceipts(ctx, req)
}

func (s *lifecycleService) PlaceHold(ctx context.Context, req *docketv1.PlaceHoldRequest) (*docketv1.PlaceHoldResponse, error) {
	if err := s.requireOperatorOrPurgeAdmin(ctx, req.GetAccountId()); err != nil {
		return nil, err
	}
	return s.protections.PlaceHold(ctx, transport.GetCaller(ctx), req)
}

func (s *lifecycleService) ReleaseHold(ctx context.Context, req *docketv1.ReleaseHoldRequest) (*docketv1.ReleaseHoldResponse, error) {
	if err := s.requirePurgeAdmin(ctx, req.GetAccountId()); err != nil {
		return nil, err
	}
	return s.protections.ReleaseHold(ctx, transport.GetCaller(ctx), req)
}

func (s *lifecycleService) ListHolds(ctx context.Context, req *docketv1.ListHoldsRequest) (*docketv1.ListHoldsResponse, error) {
	if err := s.requireOperatorOrPurgeAdmin(ctx, req.GetAccountId()); err != nil {
		return nil, err
	}
	return s.protections.ListHolds(ctx, req)
}

func (s *lifecycleService) ExtendRetention(ctx context.Context, req *docketv1.ExtendRetentionRequest) (*docketv1.ExtendRetentionResponse, error) {
	if err := s.requireOperatorOrPurgeAdmin(ctx, req.GetAccountId()); err != nil {
		return nil, err
	}
	return s.protections.ExtendRetention(ctx, req)
}

func (s *lifecycleService) StartFsck(ctx context.Context, req *docketv1.StartFsckRequest) (*docketv1.StartFsckResponse, error) {
	if err := s.requireStoreOperator(ctx, req.GetAccountId()); err != nil {
		return nil, err
	}
	started, err := s.maintainer.StartFsck(ctx, req)
	return &docketv1.StartFsckResponse{Job: toJobReply(started)}, err
}

func (s *lifecycleService) StartReconcile(ctx context.Context, req *docketv1.StartReconcileRequest) (*docketv1.StartReconcileResponse, error) {
	if err := s.requireStoreOperator(ctx, ""); err != nil {
		return nil, err
	}
	started, err := s.maintainer.StartReconcile(ctx, req)
	return &docketv1.StartReconcileResponse{Job: toJobReply(started)}, err
}

func (s *lifecycleService) StartMove(ctx context.Context, req *docketv1.StartMoveRequest) (*docketv1.StartMoveResponse, error) {
	if err := s.requireStoreOperator(ctx, req.GetAccountId()); err != nil {
		return nil, err
	}
	reply, err := s.maintainer.StartMove(ctx, req)
	transport.SetCode(reply.GetJob().GetError())
	return reply, err
}

func (s *lifecycleService) AcknowledgeRestore(ctx context.Context, _ *docketv1.AcknowledgeRestoreRequest) (*docketv1.AcknowledgeRestoreResponse, error) {
	if err := s.requireStoreOperator(ctx, ""); err != nil {
		return nil, err
	}
	ahead, err := s.purger.AcknowledgeRestore(ctx)
	return &docketv1.AcknowledgeRestoreResponse{Stacks: ahead}, err
}

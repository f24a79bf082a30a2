package api

import (
	"context"

	"github.com/docket/docket/api/transport"
	"github.com/docket/docket/internal/account"
	"github.com/docket/docket/internal/archive/processing"
	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/document/write"
	"github.com/docket/docket/internal/job"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/projection/rebuild"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

type jobService struct {
	docketv1.UnimplementedJobServiceServer
	authorizer
	jobs      *job.Store
	processor *processing.Service
	submitter *write.Submitter
	rebuilds  *rebuild.Service
}

// NewJobService returns the gRPC service of that name.
func NewJobService(
	accounts *account.Store, jobs *job.Store, processor *processing.Service, submitter *write.Submitter, rebuilds *rebuild.Service,
) transport.Service {
	return transport.Service{
		Description: &docketv1.JobService_ServiceDesc,
		Implementation: &jobService{
			accounts: accounts, jobs: jobs, processor: processor, submitter: submitter, rebuilds: rebuilds,
		},
	}
}

func (s *jobService) ListOperations(ctx context.Context, req *docketv1.ListOperationsRequest) (*docketv1.ListOperationsResponse, error) {
	if err := s.requireOperator(ctx, req.GetAccountId()); err != nil {
		return nil, err
	}
	return s.submitter.ListOperations(ctx, req)
}

func (s *jobService) ListPendingOperations(ctx context.Context, req *docketv1.ListPendingOperationsRequest) (*docketv1.ListPendingOperationsResponse, error) {
	if err := s.requireOperator(ctx, req.GetAccountId()); err != nil {
		return nil, err
	}
	return s.submitter.ListPending(ctx, req)
}

func (s *jobService) WithdrawOperation(ctx context.Context, req *docketv1.WithdrawOperationRequest) (*docketv1.WithdrawOperationResponse, error) {
	if err := s.requireOperator(ctx, req.GetAccountId()); err != nil {
		return nil, err
	}
	reply, err := s.submitter.WithdrawOperation(ctx, catalog.Key{Account: req.GetAccountId(), OperationID: req.GetOperationId()})
	addCodes(reply.GetOutcome())
	return reply, err
}

func (s *jobService) RebuildCatalog(ctx context.Context, req *docketv1.RebuildCatalogRequest) (*docketv1.RebuildCatalogResponse, error) {
	if err := s.requireOperator(ctx, req.GetAccountId()); err != nil {
		return nil, err
	}
	return s.rebuilds.Rebuild(ctx, req.GetAccountId())
}

func (s *jobService) StartArchiveJob(ctx context.Context, req *docketv1.StartArchiveJobRequest) (*docketv1.StartArchiveJobResponse, error) {
	if err := s.requireOperator(ctx, req.GetAccountId()); err != nil {
		return nil, err
	}
	started, err := s.processor.StartForArchive(ctx, req)
	return &docketv1.StartArchiveJobResponse{Job: toJobReply(started)}, err
}

func toJobReply(j *job.Job) *docketv1.Job {
	if j == nil {
		return nil
	}
	transport.SetCode(j.GetError())
	return j.Job
}

// jobRequest names a job.
type jobRequest interface {
	GetAccountId() string
	GetOperationId() string
}

func (s *jobService) find(ctx context.Context, req jobRequest) (*job.Job, error) {
	found, err := s.processor.GetJob(ctx, transport.GetCaller(ctx), catalog.Key{Account: req.GetAccountId(), OperationID: req.GetOperationId()})
	if errs.HasReason(err, repov2.Reason_NOT_FOUND) && transport.GetCaller(ctx).IsOperator() {
		if whole, err := s.processor.GetJob(ctx, transport.GetCaller(ctx), catalog.Key{OperationID: req.GetOperationId()}); err == nil {
			return whole, nil
		}
	}
	return found, err
}

// applyToJob lets the operator do something to a job.
func (s *jobService) applyToJob(ctx context.Context, req jobRequest, do func(context.Context, *job.Job) (*job.Job, error)) (*docketv1.Job, error) {
	if err := s.requireStoreOperator(ctx, req.GetAccountId()); err != nil {
		return nil, err
	}
	found, err := s.find(ctx, req)
	if err == nil {
		found, err = do(ctx, found)
	}
	return toJobReply(found), err
}

func (s *jobService) GetJob(ctx context.Context, req *docketv1.GetJobRequest) (*docketv1.GetJobResponse, error) {
	found, err := s.find(ctx, req)
	if err == nil {
		err = s.jobs.ReadItemsInProgress(ctx, found)
	}
	return &docketv1.GetJobResponse{Job: toJobReply(found)}, err
}

func (s *jobService) ListJobs(ctx context.Context, req *docketv1.ListJobsRequest) (*docketv1.ListJobsResponse, error) {
	if err := s.requireStoreOperator(ctx, req.GetAccountId()); err != nil {
		return nil, err
	}
	listed, err := s.jobs.List(ctx, req)
	for _, each := range listed.GetJobs() {
		transport.SetCode(each.GetError())
	}
	return listed, err
}

func (s *jobService) ListJobFailures(ctx context.Context, req *docketv1.ListJobFailuresRequest) (*docketv1.ListJobFailuresResponse, error) {
	found, err := s.find(ctx, req)
	if err != nil {
		return nil, err
	}
	return s.jobs.ListFailures(ctx, found, req)
}

func (s *jobService) CancelJob(ctx context.Context, req *docketv1.CancelJobRequest) (*docketv1.CancelJobResponse, error) {
	cancelled, err := s.applyToJob(ctx, req, s.jobs.Cancel)
	return &docketv1.CancelJobResponse{Job: cancelled}, err
}

func (s *jobService) RetryJob(ctx context.Context, req *docketv1.RetryJobRequest) (*docketv1.RetryJobResponse, error) {
	started, err := s.applyToJob(ctx, req, s.jobs.Retry)
	return &docketv1.RetryJobResponse{Job: started}, err
}

func (s *jobService) controlJob(ctx context.Context, req jobRequest, controls job.Controls) (*docketv1.Job, error) {
	return s.applyToJob(ctx, req, func(ctx context.Context, j *job.Job) (*job.Job, error) {
		return s.jobs.Control(ctx, j.Key(), controls)
	})
}

func (s *jobService) PauseJob(ctx context.Context, req *docketv1.PauseJobRequest) (*docketv1.PauseJobResponse, error) {
	paused, err := s.controlJob(ctx, req, job.Controls{Paused: new(true)})
	return &docketv1.PauseJobResponse{Job: paused}, err
}

func (s *jobService) ResumeJob(ctx context.Context, req *docketv1.ResumeJobRequest) (*docketv1.ResumeJobResponse, error) {
	resumed, err := s.controlJob(ctx, req, job.Controls{Paused: new(false)})
	return &docketv1.ResumeJobResponse{Job: resumed}, err
}

func (s *jobService) UpdateJob(ctx context.Context, req *docketv1.UpdateJobRequest) (*docketv1.UpdateJobResponse, error) {
	updated, err := s.controlJob(ctx, req, job.Controls{Parallelism: req.Parallelism, RateLimit: req.RateLimit})
	return &docketv1.UpdateJobResponse{Job: updated}, err
}

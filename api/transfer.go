package api

import (
	"context"

	"github.com/docket/docket/api/transport"
	"github.com/docket/docket/internal/account"
	"github.com/docket/docket/internal/export"
	"github.com/docket/docket/internal/platform/frames"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

type transferService struct {
	docketv1.UnimplementedTransferServiceServer
	authorizer
	exporter *export.Exporter
	importer *export.Importer
}

// NewTransferService returns the gRPC service of that name.
func NewTransferService(
	accounts *account.Store, exporter *export.Exporter, importer *export.Importer,
) transport.Service {
	return transport.Service{
		Description:    &docketv1.TransferService_ServiceDesc,
		Implementation: &transferService{accounts: accounts, exporter: exporter, importer: importer},
	}
}

func (s *transferService) ExportAccount(req *docketv1.ExportAccountRequest, stream docketv1.TransferService_ExportAccountServer) error {
	if err := s.requireOperator(stream.Context(), req.GetAccountId()); err != nil {
		return err
	}
	return s.exporter.ExportAccount(stream.Context(), req.GetAccountId(), stream.Send)
}

func (s *transferService) ExportDocuments(req *docketv1.ExportDocumentsRequest, stream docketv1.TransferService_ExportDocumentsServer) error {
	if err := transport.GetCaller(stream.Context()).RequireOperator(); err != nil {
		return err
	}
	return s.exporter.ExportDocuments(stream.Context(), req.GetRanges(), stream.Send)
}

func (s *transferService) CompareDocuments(ctx context.Context, req *docketv1.CompareDocumentsRequest) (*docketv1.CompareDocumentsResponse, error) {
	if err := transport.GetCaller(ctx).RequireOperator(); err != nil {
		return nil, err
	}
	revisions, err := s.exporter.CompareRevisions(ctx, req.GetMarks())
	return &docketv1.CompareDocumentsResponse{Revisions: revisions}, err
}

func (s *transferService) ImportAccount(ctx context.Context, req *docketv1.ImportAccountRequest) (*docketv1.ImportAccountResponse, error) {
	if err := transport.GetCaller(ctx).RequireOperator(); err != nil {
		return nil, err
	}
	return &docketv1.ImportAccountResponse{}, s.importer.ImportAccount(ctx, req.GetAccountId(), req.GetRecords())
}

func (s *transferService) ImportDocuments(stream docketv1.TransferService_ImportDocumentsServer) error {
	if err := transport.GetCaller(stream.Context()).RequireOperator(); err != nil {
		return err
	}
	frame := &docketv1.ImportDocumentsRequest{}
	receiver := &frames.Receiver{Message: frame}
	defer receiver.Close()
	if err := s.importer.ImportDocuments(stream.Context(), func() (*docketv1.ImportDocumentsRequest, error) { return frame, stream.RecvMsg(receiver) }); err != nil {
		return err
	}
	return stream.SendAndClose(&docketv1.ImportDocumentsResponse{})
}

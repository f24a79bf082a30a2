package api

import (
	"context"

	"github.com/docket/docket/api/transport"
	"github.com/docket/docket/internal/account"
	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/document/read"
	"github.com/docket/docket/internal/document/write"
	"github.com/docket/docket/internal/projection/listing"
	"github.com/docket/docket/internal/purge"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

type documentService struct {
	repov2.UnimplementedDocumentServiceServer
	authorizer
	server    *transport.Server
	submitter *write.Submitter
	reader    *read.Reader
	lister    *listing.Lister
	purger    *purge.Purger
}

// NewDocumentService returns the gRPC service of that name.
func NewDocumentService(
	server *transport.Server, accounts *account.Store, submitter *write.Submitter, reader *read.Reader, lister *listing.Lister, purger *purge.Purger,
) transport.Service {
	return transport.Service{
		Description: &repov2.DocumentService_ServiceDesc,
		Implementation: &documentService{
			accounts: accounts, server: server, submitter: submitter, reader: reader, lister: lister, purger: purger,
		},
	}
}

func (s *documentService) SaveDocument(ctx context.Context, req *repov2.SaveDocumentRequest) (*repov2.SaveDocumentResponse, error) {
	return s.submitter.Save(ctx, transport.GetCaller(ctx), req)
}

func (s *documentService) DeleteDocument(ctx context.Context, req *repov2.DeleteDocumentRequest) (*repov2.DeleteDocumentResponse, error) {
	return s.submitter.Delete(ctx, transport.GetCaller(ctx), req)
}

func (s *documentService) GetOperationOutcome(ctx context.Context, req *repov2.GetOperationOutcomeRequest) (*repov2.GetOperationOutcomeResponse, error) {
	outcome, err := s.submitter.GetOutcome(ctx, transport.GetCaller(ctx), catalog.Key{Account: req.GetAccountId(), OperationID: req.GetOperationId()})
	addCodes(outcome)
	return outcome, err
}

func addCodes(outcome *repov2.GetOperationOutcomeResponse) {
	transport.SetCode(outcome.GetRejected())
	transport.SetCode(outcome.GetNotRecorded().GetWithdrawn())
}

func (s *documentService) GetDocument(ctx context.Context, req *repov2.GetDocumentRequest) (*repov2.GetDocumentResponse, error) {
	return s.reader.GetDocument(ctx, transport.GetCaller(ctx), req)
}

func (s *documentService) ReadDocument(req *repov2.ReadDocumentRequest, stream repov2.DocumentService_ReadDocumentServer) error {
	return s.reader.StreamDocument(stream.Context(), transport.GetCaller(stream.Context()), req, stream.Send)
}

func (s *documentService) ReadBlob(req *repov2.ReadBlobRequest, stream repov2.DocumentService_ReadBlobServer) error {
	return s.reader.StreamBlob(stream.Context(), transport.GetCaller(stream.Context()), req, stream.Send)
}

func (s *documentService) GetManifest(ctx context.Context, req *repov2.GetManifestRequest) (*repov2.GetManifestResponse, error) {
	manifest, err := s.reader.GetManifest(ctx, transport.GetCaller(ctx), req)
	return &repov2.GetManifestResponse{Manifest: manifest}, err
}

func (s *documentService) GetSchemaDescriptor(ctx context.Context, req *repov2.GetSchemaDescriptorRequest) (*repov2.GetSchemaDescriptorResponse, error) {
	return s.reader.GetSchema(ctx, transport.GetCaller(ctx), req)
}

func (s *documentService) ListRevisions(ctx context.Context, req *repov2.ListRevisionsRequest) (*repov2.ListRevisionsResponse, error) {
	return s.reader.ListRevisions(ctx, transport.GetCaller(ctx), req)
}

func (s *documentService) ListDocuments(ctx context.Context, req *repov2.ListDocumentsRequest) (*repov2.ListDocumentsResponse, error) {
	listed, err := s.lister.List(ctx, transport.GetCaller(ctx), req)
	if err == nil && len(listed.GetDocuments()) == 0 {
		err = s.requireAccount(ctx, req.GetAccountId())
	}
	return listed, err
}

func (s *documentService) ListLinks(ctx context.Context, req *repov2.ListLinksRequest) (*repov2.ListLinksResponse, error) {
	return s.reader.ListLinks(ctx, transport.GetCaller(ctx), req)
}

func (s *documentService) ResolveLink(ctx context.Context, req *repov2.ResolveLinkRequest) (*repov2.ResolveLinkResponse, error) {
	return s.reader.ResolveLink(ctx, transport.GetCaller(ctx), req)
}

func (s *documentService) ListBacklinks(ctx context.Context, req *repov2.ListBacklinksRequest) (*repov2.ListBacklinksResponse, error) {
	return s.reader.ListBacklinks(ctx, transport.GetCaller(ctx), req)
}

func (s *documentService) PurgeDocument(ctx context.Context, req *repov2.PurgeDocumentRequest) (*repov2.PurgeDocumentResponse, error) {
	if err := s.requirePurgeAdmin(ctx, req.GetAddress().GetAccountId()); err != nil {
		return nil, err
	}
	return s.purger.Purge(ctx, transport.GetCaller(ctx), req)
}

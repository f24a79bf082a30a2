package api

import (
	"context"

	"github.com/docket/docket/api/transport"
	"github.com/docket/docket/internal/account"
	"github.com/docket/docket/internal/auth/grant"
	"github.com/docket/docket/internal/validation/schema"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

type schemaService struct {
	docketv1.UnimplementedSchemaServiceServer
	authorizer
	schemas *schema.Registry
	grants  *grant.Store
}

// NewSchemaService returns the gRPC service of that name. It is for writers: a reader gets a document's
// own schemas from GetSchemaDescriptor.
func NewSchemaService(
	accounts *account.Store, schemas *schema.Registry, grants *grant.Store,
) transport.Service {
	return transport.Service{
		Description:    &docketv1.SchemaService_ServiceDesc,
		Implementation: &schemaService{accounts: accounts, schemas: schemas, grants: grants},
	}
}

func (s *schemaService) RegisterSchema(ctx context.Context, req *docketv1.RegisterSchemaRequest) (*docketv1.RegisterSchemaResponse, error) {
	if err := s.requireOperator(ctx, req.GetAccountId()); err != nil {
		return nil, err
	}
	return s.schemas.Register(ctx, req)
}

func (s *schemaService) GetSchema(ctx context.Context, req *docketv1.GetSchemaRequest) (*docketv1.GetSchemaResponse, error) {
	if err := s.grants.RequireWriter(ctx, transport.GetCaller(ctx), req.GetAccountId()); err != nil {
		return nil, err
	}
	return s.schemas.Get(ctx, req)
}

func (s *schemaService) ListSchemas(ctx context.Context, req *docketv1.ListSchemasRequest) (*docketv1.ListSchemasResponse, error) {
	err := s.requireAccount(ctx, req.GetAccountId())
	if err == nil {
		err = s.grants.RequireWriter(ctx, transport.GetCaller(ctx), req.GetAccountId())
	}
	if err != nil {
		return nil, err
	}
	return s.schemas.List(ctx, req)
}

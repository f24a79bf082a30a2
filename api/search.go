package api

import (
	"context"

	"github.com/docket/docket/api/transport"
	"github.com/docket/docket/internal/account"
	"github.com/docket/docket/internal/search"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

type searchService struct {
	docketv1.UnimplementedSearchServiceServer
	authorizer
	searcher *search.Searcher
	indexer  *search.Indexer
}

// NewSearchService returns the gRPC service of that name.
func NewSearchService(
	accounts *account.Store, searcher *search.Searcher, indexer *search.Indexer,
) transport.Service {
	return transport.Service{
		Description:    &docketv1.SearchService_ServiceDesc,
		Implementation: &searchService{accounts: accounts, searcher: searcher, indexer: indexer},
	}
}

func (s *searchService) Search(ctx context.Context, req *docketv1.SearchRequest) (*docketv1.SearchResponse, error) {
	return s.searcher.Search(ctx, transport.GetCaller(ctx), req)
}

func (s *searchService) GetIndexStatus(ctx context.Context, req *docketv1.GetIndexStatusRequest) (*docketv1.GetIndexStatusResponse, error) {
	if err := s.requireOperator(ctx, req.GetAccountId()); err != nil {
		return nil, err
	}
	return s.indexer.GetStatus(ctx, req.GetAccountId())
}

package api

import (
	"github.com/docket/docket/api/transport"
	"github.com/docket/docket/internal/account"
	"github.com/docket/docket/internal/feed"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

type feedService struct {
	docketv1.UnimplementedFeedServiceServer
	authorizer
	server *transport.Server
	events *feed.Feed
}

// NewFeedService returns the gRPC service of that name.
func NewFeedService(
	server *transport.Server, accounts *account.Store, events *feed.Feed,
) transport.Service {
	return transport.Service{
		Description:    &docketv1.FeedService_ServiceDesc,
		Implementation: &feedService{accounts: accounts, server: server, events: events},
	}
}

func (s *feedService) Watch(req *docketv1.WatchRequest, stream docketv1.FeedService_WatchServer) error {
	ctx := stream.Context()
	if err := s.requireAccount(ctx, req.GetAccountId()); err != nil {
		return err
	}
	return s.events.Watch(ctx, s.server.NewGRPCIdentifier(ctx), req, stream.Send)
}

// Package client is the Go client of Docket. It retries a write under one
// operation id, so that it commits once, and verifies what it streams back.
package client

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/platform/frames"
	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

const defaultTries = 6

// Client talks to one store, and is safe for concurrent use. Its methods retry
// and verify. The stubs beside them carry the token and do nothing more.
type Client struct {
	Documents repov2.DocumentServiceClient
	Archives  archivev1.ArchiveServiceClient
	Mutations archivev1.ArchiveMutationServiceClient
	Accounts  repov2.AccountServiceClient
	Drives    repov2.DriveServiceClient
	Schemas   docketv1.SchemaServiceClient
	Grants    docketv1.GrantServiceClient
	Jobs      docketv1.JobServiceClient
	Lifecycle docketv1.LifecycleServiceClient
	Searches  docketv1.SearchServiceClient
	Feed      docketv1.FeedServiceClient
	Transfers docketv1.TransferServiceClient

	conn  *grpc.ClientConn
	tries int
}

// New returns a client. It connects on first use.
func New(config Config, options ...grpc.DialOption) (*Client, error) {
	transport, err := config.transport()
	if err != nil {
		return nil, err
	}
	if config.Token == "" {
		return nil, errors.New("there is no token; set DOCKET_TOKEN")
	}
	reconnect := backoff.DefaultConfig
	reconnect.BaseDelay, reconnect.MaxDelay = 100*time.Millisecond, 2*time.Second
	conn, err := grpc.NewClient(config.Address, append([]grpc.DialOption{
		grpc.WithTransportCredentials(transport),
		grpc.WithPerRPCCredentials(bearer{"authorization": "Bearer " + config.Token}),
		grpc.WithDisableServiceConfig(),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: 10 * time.Second}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),
		grpc.WithStaticStreamWindowSize(frames.StreamWindow),
		grpc.WithStaticConnWindowSize(frames.ConnWindow),
		grpc.WithReadBufferSize(frames.SocketBuffer),
		grpc.WithWriteBufferSize(frames.SocketBuffer),
	}, options...)...)
	if err != nil {
		return nil, err
	}
	return &Client{
		Documents: repov2.NewDocumentServiceClient(conn), Accounts: repov2.NewAccountServiceClient(conn), Drives: repov2.NewDriveServiceClient(conn),
		Schemas: docketv1.NewSchemaServiceClient(conn), Grants: docketv1.NewGrantServiceClient(conn), Jobs: docketv1.NewJobServiceClient(conn),
		Archives: archivev1.NewArchiveServiceClient(conn), Mutations: archivev1.NewArchiveMutationServiceClient(conn),
		Lifecycle: docketv1.NewLifecycleServiceClient(conn), Searches: docketv1.NewSearchServiceClient(conn), Feed: docketv1.NewFeedServiceClient(conn),
		Transfers: docketv1.NewTransferServiceClient(conn), conn: conn, tries: cmp.Or(config.Tries, defaultTries),
	}, nil
}

// Close ends the connection.
func (c *Client) Close() error { return c.conn.Close() }

// Intake returns the call number of a document as a datasource brought it in.
func Intake(account, datasource, docID string) *repov2.NodeAddress {
	return document.Intake(account, datasource, docID)
}

// Expect states the revision that a save replaces, where 0 means a create.
func Expect(revision int64) *repov2.ExpectedRevision { return document.Expect(revision) }

type bearer map[string]string

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return b, nil
}

// RequireTransportSecurity is false because Config decides that.
func (bearer) RequireTransportSecurity() bool { return false }

// SegmentationDigest returns the digest by which an embedding set names a segmentation.
func SegmentationDigest(segmentation *repov2.Segmentation) string {
	return document.SegmentationDigest(segmentation)
}

package e2e

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"testing"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/docket/docket/client"
	"github.com/docket/docket/cmd/docket/host"
	"github.com/docket/docket/internal/auth"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

func TestLimitsAreNamed(t *testing.T) {
	t.Parallel()
	f := own(t, func(c *host.Config) {
		c.MaxParts, c.MaxBlobs, c.MaxRevisionBytes, c.MaxBlobBytes, c.MaxMessageBytes = 3, 2, 10_000, 500_000, 400_000
	})
	over := func(err error, setting string) {
		f.fails(err, codes.InvalidArgument, repov2.Reason_LIMIT_EXCEEDED, setting)
	}
	chunk := func(id string, size int, expected int64) *repov2.SaveDocumentRequest {
		return f.request(f.doc("d", fmt.Sprintf(`{"search_metadata": {"segmentations": [{"segmentation_id": %q, "offset_unit": 1, "derived_text": %q}]}}`,
			id, strings.Repeat("x", size))), expected, segmentation(id))
	}
	f.save(chunk("a", 6000, 0))
	over(f.try(chunk("b", 6000, 1)), "DOCKET_MAX_REVISION_BYTES")
	f.save(chunk("b", 1, 1))
	f.save(chunk("c", 1, 2))
	over(f.try(chunk("d", 1, 3)), "DOCKET_MAX_PARTS")
	over(f.try(f.request(withFiles(f.doc("e", `{}`), &repov2.Blob{BlobId: "1"}, &repov2.Blob{BlobId: "2"}, &repov2.Blob{BlobId: "3"}), 0)), "DOCKET_MAX_BLOBS")

	_, err := f.Upload(f.ctx, f.header("f", 0, &repov2.Blob{}), bytes.NewReader(noise(500_001)))
	over(err, "DOCKET_MAX_BLOB_BYTES")
	must(f.Upload(f.ctx, f.header("f", 0, &repov2.Blob{}), bytes.NewReader(noise(500_000))))
	_, err = f.Get(f.ctx, &repov2.GetDocumentRequest{Address: f.at("f"), IncludeBlobData: true})
	over(err, "DOCKET_MAX_MESSAGE_BYTES")
	f.ErrorContains(f.try(chunk("a", 400_000, 3)), "400000")
	f.holds(4)
}

func TestBudgetsRefuseAtOnceAndApart(t *testing.T) {
	t.Parallel()
	f := own(t, func(c *host.Config) { c.BudgetBytes = 3 * mib })
	exhausted := func(err error, words string) {
		f.fails(err, codes.ResourceExhausted, repov2.Reason_BUDGET_EXHAUSTED, words)
		f.IsType(&errdetails.RetryInfo{}, status.Convert(err).Details()[2])
	}
	save := func(id string) *repov2.SaveDocumentRequest {
		return f.request(withFiles(f.doc(id, `{}`), &repov2.Blob{BlobId: "x", Data: noise(2 * mib)}), 0)
	}
	read := func() error {
		_, err := f.Get(f.ctx, &repov2.GetDocumentRequest{Address: f.at("first"), IncludeBlobData: true})
		return err
	}
	f.save(save("first"))
	must(f.Upload(f.ctx, f.header("huge", 0, &repov2.Blob{}), bytes.NewReader(noise(64*mib))))

	commits := f.block(f.db, "postings")
	held := f.saveLater(f.ctx, save("held"))
	commits.reached()
	refused := save("refused")
	exhausted(f.try(refused), "Save buffer budget exhausted")
	f.NoError(read(), "reads have a pool of their own")
	commits.lift()
	f.NoError((<-held).err)

	// A stream that is not being read holds its buffers.
	ctx, cancel := context.WithCancel(f.ctx)
	stalled := must(f.Documents.ReadBlob(ctx, &repov2.ReadBlobRequest{Address: f.at("huge")}))
	must(stalled.Recv())
	must(stalled.Recv())
	exhausted(read(), "Read buffer budget exhausted")
	f.save(refused)
	cancel()
	f.until("the read budget is free again", func() bool { return read() == nil })
}

// stock returns a connection with gRPC's default limits and no token.
func (f *fixture) stock() *grpc.ClientConn {
	conn := must(grpc.NewClient(f.config.GRPC.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials())))
	f.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func TestNoListenerWithoutAToken(t *testing.T) {
	f := shared(t)
	config := f.config
	config.Token, config.NoWorker = " ", true
	_, err := host.Start(f.ctx, config)
	f.ErrorIs(err, auth.ErrNoToken)
}

func TestAccountsComeWithTwoDrives(t *testing.T) {
	t.Parallel()
	f := own(t, nil)
	for _, id := range []string{"b_z", "bb", "C"} {
		must(f.Accounts.CreateAccount(f.ctx, &repov2.CreateAccountRequest{AccountId: id}))
	}
	_, err := f.Accounts.CreateAccount(f.ctx, &repov2.CreateAccountRequest{AccountId: "bb"})
	f.fails(err, codes.AlreadyExists, repov2.Reason_ACCOUNT_EXISTS)
	_, err = f.Accounts.GetAccount(f.ctx, &repov2.GetAccountRequest{AccountId: "none"})
	f.fails(err, codes.NotFound, repov2.Reason_NOT_FOUND)

	var ids []string
	for account, err := range client.Pages(func(token string) ([]*repov2.Account, string, error) {
		page, err := f.Accounts.ListAccounts(f.ctx, &repov2.ListAccountsRequest{PageSize: 1, PageToken: token})
		f.Equal(int64(4), page.GetTotalCount())
		return page.GetAccounts(), page.GetNextPageToken(), err
	}) {
		f.NoError(err)
		drives := account.GetDrives()
		f.Equal([]repov2.DriveType{repov2.DriveType_DRIVE_TYPE_INTAKE, repov2.DriveType_DRIVE_TYPE_PIPELINE},
			[]repov2.DriveType{drives[0].GetDriveType(), drives[1].GetDriveType()})
		ids = append(ids, account.GetAccountId())
	}
	f.Equal([]string{"C", f.account, "b_z", "bb"}, ids)

	f.file("at the threshold", noise(64<<10))
	f.Empty(filesUnder(f.config.ObjectsDir))
	f.file("../../x", noise(64<<10+1))
	f.file("/x", noise(64<<10+2))
	f.Len(filesUnder(f.config.ObjectsDir), 2)
	f.Equal(2, f.count(`placements p JOIN drives d ON p.key ~ ('^' || d.prefix || '/documents/[0-9a-f/-]+$') WHERE d.name = 'intake'`),
		"keys hold no text of a user's")
}

func TestRequestsAreValidatedBeforeTheirHandlers(t *testing.T) {
	f := shared(t)
	req := f.request(f.titled("d", "T"), 0)
	req.OperationId = ""
	f.fails(second(f.Documents.SaveDocument(f.ctx, req)), codes.InvalidArgument, repov2.Reason_MALFORMED_REQUEST, "operation_id")
	_, err := f.Get(f.ctx, &repov2.GetDocumentRequest{Address: f.at("a\x00b")})
	f.fails(err, codes.InvalidArgument, repov2.Reason_MALFORMED_REQUEST, "address.doc_id")
	_, err = f.Read(f.ctx, &repov2.ReadDocumentRequest{})
	f.fails(err, codes.InvalidArgument, repov2.Reason_MALFORMED_REQUEST, "address")
}

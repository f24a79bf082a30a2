package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/client"
	"github.com/docket/docket/cmd/docket/host"
	"github.com/docket/docket/e2e/harness"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// bulk sends saves, or raw messages, on one stream, and returns each one's revision or reason.
func (f *fixture) bulk(items ...any) (ends []string) {
	ctx := metadata.AppendToOutgoingContext(f.ctx, "authorization", "Bearer "+f.config.Token)
	stream := must(f.stock().NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true},
		repov2.DocumentService_SaveDocuments_FullMethodName, grpc.ForceCodec(rawCodec{})))
	go func() {
		for _, item := range items {
			if req, ok := item.(*repov2.SaveDocumentRequest); ok {
				item = raw(must(proto.Marshal(&repov2.SaveDocumentsRequest{Save: req})))
			}
			_ = stream.SendMsg(item)
		}
		_ = stream.CloseSend()
	}()
	for reply := (&repov2.SaveDocumentsResponse{}); ; {
		switch err := stream.RecvMsg(reply); {
		case errors.Is(err, io.EOF):
			return ends
		case err != nil || reply.GetIndex() != int64(len(ends)):
			return append(ends, fmt.Sprint("stream: ", err))
		case reply.GetError() != nil:
			ends = append(ends, reply.GetError().GetReason().String())
		default:
			ends = append(ends, fmt.Sprint(reply.GetSaved().GetAccession().GetRevision(), map[bool]string{true: " again"}[reply.GetSaved().GetReplayed()]))
		}
	}
}

func (f *fixture) creates(prefix string, count int) (items []any) {
	for n := range count {
		items = append(items, f.request(f.titled(fmt.Sprint(prefix, n), "T"), 0))
	}
	return items
}

func (f *fixture) workflows() int {
	return f.count(`(SELECT DISTINCT workflow_id FROM operations WHERE account_id = $1) w`, f.account)
}

func TestOneItemsFailureIsItsOwn(t *testing.T) {
	t.Parallel()
	f := own(t, nil)
	f.exec(`ALTER TABLE operations ADD CHECK (doc_id <> 'unstageable'); ALTER TABLE entries ADD CHECK (title_up <> '\x62616400')`)
	first, elsewhere := f.request(f.titled("first", "T"), 0), f.request(f.titled("x", "T"), 0)
	elsewhere.Document.Ownership.AccountId = "nobody"
	reused := f.request(f.titled("other", "T"), 0)
	reused.OperationId = first.GetOperationId()
	failing := []any{
		first, raw(field(1, field(1, []byte{0xff}))), raw(nil), f.request(f.titled("nul", "\x00"), 0), f.request(f.packed("typed", invoiceURL, nil), 0), elsewhere,
		f.request(f.titled("unstageable", "T"), 0), f.request(f.titled("uncommittable", "bad"), 0), f.request(f.titled("stale", "T"), 7), first, reused,
	}
	ones := slices.Repeat([]string{"1"}, 100)
	f.Equal(slices.Concat(ones, []string{
		"1", "MALFORMED_REQUEST", "MALFORMED_REQUEST", "MALFORMED_REQUEST", "SCHEMA_MISSING", "NOT_FOUND",
		"INTERNAL", "INTERNAL", "REVISION_CONFLICT", "1 again", "OPERATION_ID_REUSED",
	}, ones), f.bulk(slices.Concat(f.creates("a", 100), failing, f.creates("z", 100))...))
	f.holds(201)
	f.Less(f.workflows(), 50)
	f.noStrayObjects()
}

func TestItemsTakeEffectInTheirOrder(t *testing.T) {
	both(t, func(f *fixture) {
		f.register(f.compile(memos))
		items, want := f.creates("warm-up", 3), []string{"1", "1", "1", "LINK_TARGET_NOT_FOUND", "1", "2", "1", "1"}
		hop := f.request(f.doc("d", `{}`), 0)
		hop.Target = &repov2.SaveDocumentRequest_Address{Address: &repov2.NodeAddress{AccountId: f.account, GraphId: "g", GraphAddressId: "n", DocId: "d"}}
		hop.Writes, hop.Sources = nil, []*repov2.PartSource{{Selector: core, Address: f.at("d"), Revision: 2}}
		items = append(items, f.memo("early", 0, `"see": [`+f.to("d", 0)+`]`), f.memo("d", 0, `"text": "1"`), f.memo("d", 1, `"text": "2"`),
			f.memo("chain0", 0, `"replaces": `+f.to("d", 2)), hop)
		for n := range 30 {
			items, want = append(items, f.memo(fmt.Sprint("chain", n+1), 0, `"replaces": `+f.to(fmt.Sprint("chain", n), 1))), append(want, "1")
		}
		f.Equal(want, f.bulk(items...))
	})
}

func TestOpposedStreamsDoNotDeadlock(t *testing.T) {
	t.Parallel()
	f := own(t, nil)
	const count = 150
	for expected := range int64(3) {
		var (
			streams sync.WaitGroup
			ends    [2][]string
		)
		for side := range ends {
			var items []any
			for n := range count {
				items = append(items, f.request(f.titled(fmt.Sprint([]int{n, count - 1 - n}[side]), fmt.Sprint(side, expected)), expected))
			}
			streams.Go(func() { ends[side] = f.bulk(items...) })
		}
		streams.Wait()
		for n := range count {
			f.ElementsMatch([]string{fmt.Sprint(expected + 1), "REVISION_CONFLICT"}, []string{ends[0][n], ends[1][count-1-n]})
		}
	}
	f.Zero(f.count(`pg_stat_database WHERE datname = current_database() AND deadlocks > 0`))
}

func TestStreamThatIsBehindHoldsItsSenderBack(t *testing.T) {
	t.Parallel()
	f := own(t, func(c *host.Config) { c.BudgetBytes = 4 * mib })
	const count, size = 150, 200_000
	held, stream := f.block(f.db, "revisions"), must(f.Documents.SaveDocuments(f.ctx))
	var sent atomic.Int64
	go func() {
		for n := range count {
			_ = stream.Send(&repov2.SaveDocumentsRequest{Save: f.request(withFiles(f.titled(fmt.Sprint(n), "T"), &repov2.Blob{BlobId: "x", Data: make([]byte, size)}), 0)})
			sent.Add(1)
		}
	}()
	held.reached()
	for before := int64(-1); before != sent.Load(); time.Sleep(300 * time.Millisecond) {
		before = sent.Load()
	}
	f.Less(sent.Load()*size, int64(8*mib))
	held.lift()
	for range count {
		f.Nil(must(stream.Recv()).GetError(), "a stream does not spend the budget on its own items")
	}
}

func TestStreamEndsWithItsToken(t *testing.T) {
	f := tenants(t, staff, nil)
	f.save(f.request(f.ruled("d", usualRules), 0))
	stream := must(f.as("reader").Documents.ReadDocuments(f.ctx))
	read := func() error {
		_ = stream.Send(&repov2.ReadDocumentsRequest{Read: &repov2.ReadDocumentRequest{Address: f.at("d")}})
		_, err := stream.Recv()
		return err
	}
	f.NoError(read())
	f.NoError(os.WriteFile(f.config.PolicyFile, []byte(policyOf("writer")), 0o600))
	f.until("the stream ends", func() bool { return status.Code(read()) == codes.Unauthenticated })
}

func TestReadDocuments(t *testing.T) {
	f := shared(t)
	large := withFiles(f.doc("large", everyPart), &repov2.Blob{BlobId: "x", Data: []byte("x")})
	large.SearchMetadata.Body = strings.Repeat("x", 6*mib)
	f.save(f.request(large, 0))
	f.bulk(append(f.creates("", 200), f.request(f.titled("damaged", strings.Repeat("d", 777)), 0))...)
	must(f.Delete(f.ctx, &repov2.DeleteDocumentRequest{Address: f.at("7")}))
	f.flipInline(int(f.manifest(f.at("damaged"), 0).GetParts()[0].GetSizeBytes()), 100)
	requests := []*repov2.ReadDocumentRequest{{Address: f.at("large")}, {Address: f.at("damaged")}, {}, {Address: f.at("7"), Revision: 1}, {Address: f.at("large"), Parts: []*repov2.PartSelector{parsed}}}
	for n := range 201 {
		requests = append(requests, &repov2.ReadDocumentRequest{Address: f.at(fmt.Sprint(n))})
	}
	stock := must(client.New(client.Config{Address: f.config.GRPC.Addr().String(), Token: token, Tries: 1},
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(4*mib)),
		grpc.WithStreamInterceptor(func(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, options ...grpc.CallOption) (grpc.ClientStream, error) {
			f.Equal(repov2.DocumentService_ReadDocuments_FullMethodName, method)
			return open(ctx, desc, conn, method, options...)
		})))
	defer stock.Close()
	n, failures := 0, []string{}
	for got, err := range stock.ReadMany(f.ctx, requests) {
		if want, failed := f.Read(f.ctx, requests[n]); failed == nil {
			f.NoError(err)
			f.same(want, got)
		} else {
			failures = append(failures, client.Failure(err).GetReason().String())
		}
		n++
	}
	f.Equal(len(requests), n)
	f.Equal([]string{"DATA_LOSS", "MALFORMED_REQUEST", "DOCUMENT_DELETED", "NOT_FOUND"}, failures)
}

func TestSaverIsSharedAndOutlivesItsStreams(t *testing.T) {
	t.Parallel()
	f := own(t, func(c *host.Config) { c.MaxMessageBytes = mib })
	c, proxy := f.through(6)
	var cuts atomic.Int64
	proxy.Replies.Store(new(harness.Filter(func(data []byte) bool { return !bytes.Contains(data, []byte("cut-here")) || cuts.Add(1) > 2 })))
	saver := c.NewSaver(f.ctx)
	var (
		callers sync.WaitGroup
		errs    [64]error
	)
	for n := range errs {
		callers.Go(func() {
			for expected := range int64(3) {
				doc := f.titled(map[int]string{20: "cut-here"}[n]+fmt.Sprint(n), fmt.Sprint(expected))
				if n == 40 && expected == 2 {
					doc.SearchMetadata.Body = strings.Repeat("x", 2*mib)
				}
				_, err := saver.Save(f.ctx, f.request(doc, expected))
				errs[n] = errors.Join(errs[n], err)
			}
		})
	}
	callers.Wait()
	f.ErrorContains(errs[40], "larger than max")
	f.NoError(errors.Join(slices.Delete(errs[:], 40, 41)...))
	f.Greater(cuts.Load(), int64(2))
	f.holds(3*len(errs) - 1)

	proxy.Close()
	unreachable := saver.Start(f.ctx, f.request(f.titled("late", "T"), 0))
	saver.Close()
	_, err := unreachable.Wait(f.ctx)
	f.Equal(codes.Unavailable, status.Code(err))
}

func TestPutAndSaveUseTheBulkStream(t *testing.T) {
	f := tenants(t, staff, nil)
	files, saves := map[string]string{"empty": "", "large": string(noise(client.SmallFile + 1)), "medium": string(noise(100_000))}, ""
	for n := range 200 {
		files[fmt.Sprint("d/", n)] = fmt.Sprint(n)
		saves += fmt.Sprintf(`{"use_datasource_id": "files", "expected": {"revision": %d}, "writes": [{"selector": {"part": 3}, "action": 2}],
			"document": {"doc_id": "d/%d", "ownership": {"account_id": "acme"}}}`, 1+n/199, n%199)
	}
	writer, tree := f.as("writer"), f.tree(files)
	f.Contains(writer.docket("put", tree).ok(), "203 stored")
	f.Contains(writer.docket("put", tree).ok(), "0 stored, 203 unchanged")
	for _, id := range []string{"empty", "large", "medium", "d/7"} {
		f.Equal(digest([]byte(files[id])), digest(writer.download(id)))
	}
	save := writer.docket("save", "-")
	save.Stdin = strings.NewReader(saves)
	lines := strings.Split(strings.TrimSpace(save.ok()), "\n")
	f.Len(lines, 200)
	f.Contains(lines[199], "unchanged d/0  revision 2")
	f.Less(f.workflows(), 100)
}

package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/docket/docket/client"
	"github.com/docket/docket/e2e/harness"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

func (f *fixture) readRange(id string, offset, length int64) ([]byte, error) {
	var got bytes.Buffer
	header, err := f.Download(f.ctx, &repov2.ReadBlobRequest{Address: f.at(id), Offset: offset, Length: &length}, &got, nil)
	f.Equal(err == nil, header.GetVerified())
	return got.Bytes(), err
}

// pathOf returns the file that holds some bytes.
func (f *fixture) pathOf(data []byte) string {
	var key string
	f.NoError(f.db.QueryRow(f.ctx, `SELECT key FROM placements JOIN objects USING (object_id) WHERE account_id = $1 AND sha256 = sha256($2)`,
		f.account, data).Scan(&key))
	return filepath.Join(f.config.ObjectsDir, key)
}

func (f *fixture) flipOnDisk(data []byte, at int) {
	damaged := bytes.Clone(data)
	damaged[at] ^= 1
	f.NoError(os.WriteFile(f.pathOf(data), damaged, 0o600))
}

func (f *fixture) flipInline(size, at int) {
	f.exec(`UPDATE placements SET inline = set_byte(inline, $3, get_byte(inline, $3) # 1)
		WHERE object_id IN (SELECT object_id FROM objects WHERE account_id = $1 AND size = $2)`, f.account, size, at)
}

func TestRangesAroundChunkEdges(t *testing.T) {
	f := shared(t)
	for _, size := range []int64{0, 1, 70_000, mib - 1, mib, mib + 1, 2 * mib, 3*mib + 7} {
		id, data := fmt.Sprint(size), noise(int(size))
		must(f.open(f.ctx, f.header(id, 0, &repov2.Blob{})).data(data).finish())
		for _, offset := range []int64{0, 1, mib - 1, mib, 2 * mib, size - 1, size} {
			for _, length := range []int64{0, 1, 2, mib, 1 << 62} {
				if offset >= 0 && offset <= size {
					f.Equal(digest(data[offset:min(size, offset+length)]), digest(must(f.readRange(id, offset, length))), "%d: %d+%d", size, offset, length)
				}
			}
		}
		_, err := f.readRange(id, size+1, 1)
		f.fails(err, codes.OutOfRange, repov2.Reason_RANGE_NOT_SATISFIABLE, "offset")
	}
}

func TestDamagedChunkIsNeverSent(t *testing.T) {
	for _, place := range []string{"disk", "inline"} {
		for chunk := range 4 {
			t.Run(fmt.Sprint(place, chunk), func(t *testing.T) {
				f := shared(t)
				data, start := noise(3*mib+100), int64(chunk*mib)
				if place == "inline" {
					f.exec(`UPDATE drives SET inline_threshold = $2 WHERE account_id = $1`, f.account, 8*mib)
				}
				f.file("d", data)
				if place == "inline" {
					f.flipInline(len(data), chunk*mib+50)
				} else {
					f.flipOnDisk(data, chunk*mib+50)
				}
				got, err := f.readRange("d", 0, 1<<40)
				f.fails(err, codes.DataLoss, repov2.Reason_DATA_LOSS)
				f.True(bytes.Equal(data[:start], got), "exactly the chunks before the damage arrive")
				got, err = f.readRange("d", start+60, 10)
				f.fails(err, codes.DataLoss, repov2.Reason_DATA_LOSS)
				f.Empty(got)
				elsewhere := int64((chunk + 1) % 4 * mib)
				f.Equal(data[elsewhere:][:10], must(f.readRange("d", elsewhere, 10)))
				_, err = f.Get(f.ctx, &repov2.GetDocumentRequest{Address: f.at("d"), IncludeBlobData: true})
				f.fails(err, codes.DataLoss, repov2.Reason_DATA_LOSS)

				response := f.send(f.httpRequest(http.MethodGet, "download", "d", nil))
				body, err := io.ReadAll(response.Body)
				if chunk == 0 {
					f.Equal(http.StatusInternalServerError, response.StatusCode)
					f.Contains(string(body), "DATA_LOSS")
				} else {
					f.ErrorIs(err, io.ErrUnexpectedEOF)
					f.True(bytes.HasPrefix(data[:start], body))
				}

				out := filepath.Join(t.TempDir(), "out")
				f.Contains(f.docket("get", "d", "-o", out).failed(), "DATA_LOSS")
				f.Empty(filesUnder(filepath.Dir(out)), "a failed read leaves no file")
			})
		}
	}
}

func TestMissingOrShortBytesAreDataLoss(t *testing.T) {
	f := shared(t)
	data := noise(2 * mib)
	f.file("d", data)
	for _, damage := range []func(string) error{func(path string) error { return os.Truncate(path, 2*mib-1) }, os.Remove} {
		f.NoError(damage(f.pathOf(data)))
		_, err := f.readRange("d", 0, 2*mib)
		f.NotContains(f.fails(err, codes.DataLoss, repov2.Reason_DATA_LOSS).GetMessage(), "documents/", "no reply holds a key")
	}
}

func TestDamagedPartIsDataLoss(t *testing.T) {
	f := shared(t)
	f.save(f.request(f.doc("d", everyPart), 0))
	f.flipInline(int(f.manifest(f.at("d"), 0).GetParts()[0].GetSizeBytes()), 20)
	_, err := f.Get(f.ctx, &repov2.GetDocumentRequest{Address: f.at("d")})
	f.fails(err, codes.DataLoss, repov2.Reason_DATA_LOSS)
	_, err = f.Read(f.ctx, &repov2.ReadDocumentRequest{Address: f.at("d")})
	f.fails(err, codes.DataLoss, repov2.Reason_DATA_LOSS)
	f.NotEmpty(f.get("d", 0, parsed).GetParserResults())
}

func TestInlineObjectsAreNotCompressed(t *testing.T) {
	f := shared(t)
	f.exec(`UPDATE drives SET inline_threshold = $2 WHERE account_id = $1`, f.account, 8*mib)
	f.file("d", make([]byte, 5*mib))
	f.Equal(1, f.count(`placements JOIN objects USING (object_id)
		WHERE account_id = $1 AND pg_column_size(inline) = $2 AND pg_column_compression(inline) IS NULL`, f.account, 5*mib))
}

func TestStockClientStreamsALargeDocument(t *testing.T) {
	f := shared(t)
	doc := f.doc("d", everyPart)
	doc.SearchMetadata.Body = strings.Repeat("x", 6*mib)
	for i := range 40 {
		doc.SearchMetadata.Segmentations = append(doc.SearchMetadata.Segmentations, &repov2.Segmentation{
			SegmentationId: fmt.Sprint(i), OffsetUnit: 1, Source: &repov2.Segmentation_DerivedText{DerivedText: strings.Repeat("y", 3000*i)},
		})
	}
	f.save(f.request(doc, 0))
	f.same(doc, f.get("d", 0))
	stream := must(repov2.NewDocumentServiceClient(f.stock()).ReadDocument(
		metadata.AppendToOutgoingContext(f.ctx, "authorization", "Bearer "+token), &repov2.ReadDocumentRequest{Address: f.at("d")}))
	var last *repov2.ReadDocumentResponse
	for frame, err := stream.Recv(); !errors.Is(err, io.EOF); frame, err = stream.Recv() {
		f.NoError(err)
		last = frame
	}
	f.Equal(int32(len(f.manifest(f.at("d"), 0).GetParts())), last.GetCompletion().GetPartCount())
}

// through returns a client that reaches the store through a filter.
func (f *fixture) through(tries int) (*client.Client, *harness.Proxy) {
	proxy := must(harness.NewProxy(f.config.GRPC.Addr().String()))
	c := must(client.New(client.Config{Address: proxy.Address, Token: token, Tries: tries}))
	f.t.Cleanup(func() { _ = c.Close(); proxy.Close() })
	return c, proxy
}

func TestClientCatchesDamageInTransit(t *testing.T) {
	f := shared(t)
	f.file("d", bytes.Repeat([]byte("A"), 1000))
	f.save(f.request(f.titled("d", strings.Repeat("A", 1000)), 1))
	c, proxy := f.through(1)
	proxy.Replies.Store(new(harness.Filter(func(data []byte) bool {
		if at := bytes.Index(data, bytes.Repeat([]byte("A"), 100)); at >= 0 {
			data[at+50] = 'B'
		}
		return true
	})))
	_, err := c.Download(f.ctx, &repov2.ReadBlobRequest{Address: f.at("d")}, io.Discard, nil)
	f.Equal(codes.DataLoss, status.Code(err))
	_, err = c.Read(f.ctx, &repov2.ReadDocumentRequest{Address: f.at("d")})
	f.Equal(codes.DataLoss, status.Code(err))
}

func TestClientSurvivesCutConnections(t *testing.T) {
	f := shared(t)
	c, proxy := f.through(0)
	cutOnceAfter := func(limit int64) *harness.Filter {
		var passed atomic.Int64
		return new(harness.Filter(func(data []byte) bool {
			now := passed.Add(int64(len(data)))
			return now <= limit || now-int64(len(data)) > limit
		}))
	}
	data := noise(6 * mib)
	proxy.Requests.Store(cutOnceAfter(2 * mib))
	must(c.Upload(f.ctx, f.header("d", 0, &repov2.Blob{}), bytes.NewReader(data)))
	proxy.Replies.Store(cutOnceAfter(3 * mib))
	var got bytes.Buffer
	must(c.Download(f.ctx, &repov2.ReadBlobRequest{Address: f.at("d")}, &got, nil))
	f.True(bytes.Equal(data, got.Bytes()))

	var dropped atomic.Bool
	proxy.Replies.Store(new(harness.Filter(func(data []byte) bool { return !bytes.Contains(data, []byte("lost-reply")) || dropped.Swap(true) })))
	f.True(must(c.Save(f.ctx, f.request(f.titled("lost-reply", "T"), 0))).GetReplayed())

	proxy.Requests.Store(cutOnceAfter(2 * mib))
	_, err := c.Upload(f.ctx, f.header("pipe", 0, &repov2.Blob{}), io.MultiReader(bytes.NewReader(data)))
	f.Equal(codes.Unavailable, status.Code(err), "what cannot be read again is not retried")
	f.holds(2)
}

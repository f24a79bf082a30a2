package e2e

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/docket/docket/cmd/docket/host"
	"github.com/docket/docket/e2e/harness"
	"github.com/docket/docket/internal/storage/drive"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// onS3 returns an account on a host whose stack is a new bucket, behind a relay.
func onS3(t *testing.T, adjust func(*host.Config)) (*fixture, *harness.Relay) {
	t.Parallel()
	relay := harness.NewRelay(must(url.Parse(versity.Endpoint)))
	front := httptest.NewServer(relay)
	t.Cleanup(front.Close)
	return own(t, func(c *host.Config) {
		c.BlobStore, c.S3Bucket, c.S3Endpoint, c.CreateBucket = "s3", harness.NewBucketName(), front.URL, true
		if adjust != nil {
			adjust(c)
		}
	}), relay
}

// keys returns a bucket's keys, and checks that it has no unfinished upload.
func (f *fixture) keys(bucket string) []string {
	f.t.Helper()
	objects, uploads, err := versity.Keys(f.ctx, bucket)
	f.NoError(err)
	f.Empty(uploads)
	return slices.DeleteFunc(objects, drive.IsRecord)
}

func inBucket(bucket, key string) string { return filepath.Join(scratch, "s3", bucket, key) }

func (f *fixture) stream(id string, data []byte) error {
	return second(f.Upload(f.ctx, f.header(id, 0, &repov2.Blob{}), bytes.NewReader(data)))
}

func (f *fixture) readyz(address string) string {
	f.t.Helper()
	return f.body(f.send(must(http.NewRequestWithContext(f.ctx, http.MethodGet, "http://"+address+"/readyz", nil))), http.StatusOK)
}

func TestEveryDoorOnS3(t *testing.T) {
	f, relay := onS3(t, withoutWorker)
	f.startWorker()
	requests := len(relay.Seen())
	f.file("small", noise(65_536))
	f.Equal(digest(noise(65_536)), digest(f.download("small")))
	f.Len(relay.Seen(), requests, "a small document needs no S3 call")

	large := noise(17*mib + 3)
	f.file("inline blob", large)
	f.NoError(f.stream("streamed", large))
	f.body(f.send(f.post("posted", large)), http.StatusOK)
	for _, id := range []string{"inline blob", "streamed", "posted"} {
		f.Equal(digest(large), digest(f.download(id)), id)
	}
	f.Equal(digest(large), digest([]byte(f.body(f.send(f.fetch("posted")), http.StatusOK))))

	requests = len(relay.Seen())
	f.Equal(large[6*mib-2:][:5], must(f.readRange("posted", 6*mib-2, 5)))
	f.Equal(fmt.Sprintf("bytes=%d-%d", 5*mib, 7*mib-1), relay.Seen()[requests].Header.Get("Range"), "a range fetches the chunks that cover it")

	doc := f.titled("parts", "T")
	doc.SearchMetadata.Body = strings.Repeat("body ", mib)
	for i := range 20 {
		doc.SearchMetadata.SemanticResults = append(doc.SearchMetadata.SemanticResults, &repov2.SemanticResult{ResultId: fmt.Sprint(i)})
		doc.SearchMetadata.SemanticResults[i].ProtoReflect().SetUnknown(unknownBytes(noise(i * 40_000)))
	}
	f.save(f.request(doc, 0))
	f.same(doc, f.get("parts", 0))

	f.Len(f.keys(f.config.S3Bucket), f.count(`objects WHERE size > 65536`))
	f.Empty(filesUnder(f.config.ObjectsDir))
}

func TestDamageOnS3(t *testing.T) {
	f, relay := onS3(t, nil)
	data := noise(7 * mib)
	f.NoError(f.stream("d", data))
	read := func() error {
		return second(f.Download(f.ctx, &repov2.ReadBlobRequest{Address: f.at("d")}, io.Discard, nil))
	}

	var flipped atomic.Bool
	relay.Meddle(func(x *harness.Exchange) bool {
		if flipped.Swap(true) {
			return false
		}
		reply := x.Record()
		reply.Body.Bytes()[mib+9] ^= 1
		x.WriteHeader(reply.Code)
		_, _ = reply.Body.WriteTo(x)
		return true
	})
	f.Equal(digest(data), digest(f.download("d")), "a bit flipped on the way back is read again")
	f.True(flipped.Load())

	relay.Meddle(func(*harness.Exchange) bool { panic(http.ErrAbortHandler) })
	failure := f.fails(read(), codes.Unavailable, repov2.Reason_UNAVAILABLE, "storage")
	f.NotContains(failure.GetMessage(), f.config.S3Bucket)
	relay.Meddle(nil)

	path := inBucket(f.config.S3Bucket, f.keys(f.config.S3Bucket)[0])
	damaged := slices.Clone(data)
	damaged[6*mib] ^= 1
	for _, content := range [][]byte{damaged, data[:6*mib+1], data[:2*mib]} {
		f.NoError(os.WriteFile(path, content, 0o600))
		f.fails(read(), codes.DataLoss, repov2.Reason_DATA_LOSS)
		f.Equal(data[:9], must(f.readRange("d", 0, 9)))
	}
	f.NoError(os.Remove(path))
	f.fails(read(), codes.DataLoss, repov2.Reason_DATA_LOSS)
}

func TestFailedWriteToS3MakesNoRevision(t *testing.T) {
	f, relay := onS3(t, nil)
	flip := func(x *harness.Exchange) bool {
		if x.Is(http.MethodPut) {
			x.Content[0] ^= 1
		}
		return false
	}
	errorInside := func(x *harness.Exchange) bool {
		complete := x.Is(http.MethodPost, "uploadId")
		if complete {
			_, _ = io.WriteString(x, `<Error><Code>InternalError</Code></Error>`)
		}
		return complete
	}
	for i, write := range []struct {
		fault func(*harness.Exchange) bool
		size  int
	}{{flip, mib}, {flip, 6 * mib}, {errorInside, 6 * mib}} {
		id, data := fmt.Sprint(i), noise(write.size)
		header := f.header(id, 0, &repov2.Blob{})
		relay.Meddle(write.fault)
		f.fails(second(f.Upload(f.ctx, header, bytes.NewReader(data))), codes.Unavailable, repov2.Reason_UNAVAILABLE, "storage")
		f.holds(i)
		relay.Meddle(nil)
		f.False(must(f.Upload(f.ctx, header, bytes.NewReader(data))).GetReplayed())
		f.Equal(digest(data), digest(f.download(id)))
	}
	f.Equal(3, f.recover().Reaped)
	f.Len(f.keys(f.config.S3Bucket), 3)
}

// The racers' writes all reach a server that was given no condition, so nothing but their keys keeps them apart.
func TestRacingWritersNeverShareAKey(t *testing.T) {
	f, relay := onS3(t, nil)
	const racers = 4
	var arrived sync.WaitGroup
	arrived.Add(racers)
	requests := len(relay.Seen())
	relay.Meddle(func(*harness.Exchange) bool {
		arrived.Done()
		arrived.Wait()
		return false
	})
	operation, answers := rand.Text(), make([]<-chan answer, racers)
	for i := range answers {
		req := f.request(withFiles(f.doc("d", `{}`), &repov2.Blob{BlobId: "x", Data: noise(100_000 + i)}), 0)
		req.OperationId = operation
		answers[i] = f.saveLater(f.ctx, req)
	}
	var winners []int
	for i, pending := range answers {
		if (<-pending).err == nil {
			winners = append(winners, i)
		}
	}
	relay.Meddle(nil)
	for _, req := range relay.Seen()[requests:] {
		f.Empty(req.Header.Get("If-None-Match"))
	}
	f.Len(f.keys(f.config.S3Bucket), racers)
	f.Len(winners, 1)
	f.recover()
	f.Len(f.keys(f.config.S3Bucket), 1)
	f.Equal(digest(noise(100_000+winners[0])), digest(f.download("d")))
}

func TestSlowS3KeepsItsLeaseAndADeadOneHoldsUpNoReaping(t *testing.T) {
	f, relay := onS3(t, func(c *host.Config) { c.StallTimeout = 2 * time.Second })
	f.createDrive(&repov2.CreateDriveRequest{Name: "local", Stack: "file"})
	held := make(chan struct{})
	relay.Meddle(func(*harness.Exchange) bool { <-held; return false })
	pending := f.saveLater(f.ctx, f.largeSave("slow"))
	f.until("a key is reserved", func() bool { return f.count(`placements`) == 1 })
	var first time.Time
	f.NoError(f.db.QueryRow(f.ctx, `SELECT lease_until FROM placements`).Scan(&first))
	f.until("the lease is renewed", func() bool { return f.count(`placements WHERE lease_until > $1`, first) == 1 })
	close(held)
	f.NoError((<-pending).err)

	for _, drive := range []string{"intake", "intake", "intake", "local"} {
		refused := f.header("refused", 0, &repov2.Blob{Checksum: digest(nil)})
		refused.Save.Drive = drive
		f.fails(second(f.open(f.ctx, refused).data(noise(100_000)).finish()), codes.FailedPrecondition, repov2.Reason_UPLOAD_MISMATCH)
	}
	requests := len(relay.Seen())
	relay.Meddle(func(x *harness.Exchange) bool { x.WriteHeader(http.StatusServiceUnavailable); return true })
	reaped, err := f.host.App.Objects.Reap(f.ctx, "", func(int) {})
	f.Error(err)
	f.Equal(1, reaped)
	asked := map[string]bool{}
	for _, req := range relay.Seen()[requests:] {
		asked[req.URL.Query().Get("prefix")] = true
	}
	f.Equal(map[string]bool{"_docket/bindings/": true}, asked, "a stack that fails its marker is asked for no key")
	relay.Meddle(nil)
	f.Equal(3, f.recover().Reaped)
}

func TestManyLargeUploadsShareTheBudget(t *testing.T) {
	f, _ := onS3(t, func(c *host.Config) { c.BudgetBytes, c.S3Endpoint = 48*mib, versity.Endpoint })
	// Each must have one part. Those that came first must not have taken the rest for speed.
	data, uploads := noise(16*mib), make([]*upload, 6)
	for i := range uploads {
		uploads[i] = f.open(f.ctx, f.header(fmt.Sprint(i), 0, &repov2.Blob{}))
		f.NoError(uploads[i].err)
		uploads[i].data(data)
	}
	for _, u := range uploads {
		f.Equal(digest(data), must(u.finish()).GetUpload().GetSha256())
	}
}

func TestDevMovesFromFilesToS3(t *testing.T) {
	t.Parallel()
	d := newDev(t)
	before, bucket := noise(mib), harness.NewBucketName()
	d.NoError(d.stream("before", before))
	d.NoError(d.Stop(syscall.SIGINT))

	d.start(append(harness.S3Keys, "DOCUMENT_PLATFORM_BLOB_STORE=s3", "DOCKET_S3_BUCKET="+bucket, "DOCKET_S3_ENDPOINT="+versity.Endpoint)...)
	const size = 512 * mib
	growth, err := d.MemoryGrowth(func() error {
		put := d.run("put", "-", "--id", "after")
		put.Stdin = io.LimitReader(zeros{}, size)
		put.ok()
		return d.run("get", "after", "-o", os.DevNull).Run()
	})
	d.NoError(err)
	d.Less(growth, int64(size/4))
	d.Len(d.keys(bucket), 1)
	d.Equal(digest(before), digest(d.download("before")))
	d.NoError(d.Stop(syscall.SIGINT))

	// Without the endpoint it must not look for the bucket at Amazon, nor take the bytes for lost.
	d.start()
	_, err = d.readRange("after", 0, 1)
	d.fails(err, codes.Unavailable, repov2.Reason_UNAVAILABLE, "settings")
	d.until("the log names the setting", func() bool { return strings.Contains(d.Output.String(), "this host has no DOCKET_S3_ENDPOINT") })
}

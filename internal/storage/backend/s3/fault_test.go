package s3_test

import (
	"io"
	"io/fs"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/docket/docket/e2e/harness"
	"github.com/docket/docket/internal/storage/backend"
	"github.com/docket/docket/internal/storage/backend/backendtest"
	"github.com/docket/docket/internal/storage/backend/s3"
)

const always = 1000

var parts = backendtest.NewRandomBytes(2*s3.PartSize + 3)

func isPut(x *harness.Exchange) bool { return x.Is(http.MethodPut) }
func isGet(x *harness.Exchange) bool { return x.Is(http.MethodGet) }

func isSecondPart(x *harness.Exchange) bool { return x.Is(http.MethodPut, "partNumber=2") }

func isComplete(x *harness.Exchange) bool {
	return x.Is(http.MethodPost, "uploadId")
}

// meet has the next few requests of a kind meet a fault, and checks in the end that one did.
func (b *bucket) meet(times int32, kind func(*harness.Exchange) bool, fault func(*harness.Exchange)) {
	var met atomic.Int32
	b.Meddle(func(x *harness.Exchange) bool {
		if !kind(x) || met.Add(1) > times {
			return false
		}
		fault(x)
		return true
	})
	b.t.Cleanup(func() { b.Positive(met.Load(), "no request met the fault") })
}

func busy(x *harness.Exchange) { x.WriteHeader(http.StatusServiceUnavailable) }

func flipBit(x *harness.Exchange) {
	x.Content[len(x.Content)/2] ^= 4
	x.Pass(x)
}

func loseReply(x *harness.Exchange) {
	x.Record()
	panic(http.ErrAbortHandler)
}

func TestWritesSurviveABusyServer(t *testing.T) {
	t.Parallel()
	onEach(t, nil, func(b *bucket) {
		for key, data := range map[string][]byte{"empty": {}, "one": {1}} {
			b.meet(2, isPut, busy)
			b.NoError(b.put(key, data))
			b.holds(key, data)
		}
		b.meet(2, isSecondPart, busy)
		b.NoError(b.put("parts", parts))
		b.holds("parts", parts)

		b.meet(1, isPut, loseReply)
		b.NoError(b.put("twice", []byte("x")))
		b.holds("twice", []byte("x"))
	})
}

func TestFlippedBitIsNeverStored(t *testing.T) {
	t.Parallel()
	onEach(t, nil, func(b *bucket) {
		for _, write := range []struct {
			data []byte
			kind func(*harness.Exchange) bool
		}{{[]byte("12345"), isPut}, {parts, isSecondPart}} {
			b.meet(always, write.kind, flipBit)
			b.ErrorContains(b.put("refused", write.data), "BadDigest")
			b.lacks("refused")

			b.meet(1, write.kind, flipBit)
			b.NoError(b.put("mended", write.data))
			b.holds("mended", write.data)
			b.NoError(b.Delete(b.ctx, "mended"))
		}
		_, unfinished, err := b.server.Keys(b.ctx, b.config.Bucket)
		b.NoError(err)
		b.Equal([]string{"refused"}, unfinished)
		b.NoError(b.Delete(b.ctx, "refused"))
		b.isEmpty()
	})
}

func TestServerThatChecksNoDigestIsRefused(t *testing.T) {
	t.Parallel()
	b := newBucket(t, servers[0], nil)
	b.meet(always, func(x *harness.Exchange) bool { return len(x.Content) > 0 }, func(*harness.Exchange) {})
	b.ErrorIs(b.put("key", []byte("x")), backend.ErrMisconfigured)
	b.ErrorContains(b.Check(b.ctx, ""), "does not check digests")
}

func TestOnlyTheObjectProvesThatPartsWereJoined(t *testing.T) {
	t.Parallel()
	errorInside := func(x *harness.Exchange) {
		_, _ = io.WriteString(x, `<?xml version="1.0" encoding="UTF-8"?>  <Error><Code>InternalError</Code><Message>Try again</Message></Error>`)
	}
	hollowSuccess := func(x *harness.Exchange) { _, _ = io.WriteString(x, `<CompleteMultipartUploadResult/>`) }
	onEach(t, nil, func(b *bucket) {
		for _, fault := range []func(*harness.Exchange){errorInside, hollowSuccess} {
			b.meet(always, isComplete, fault)
			b.Error(b.put("never", parts))
			b.lacks("never")
		}
		b.meet(1, isComplete, errorInside)
		b.NoError(b.put("second try", parts))
		b.holds("second try", parts)

		b.meet(always, isComplete, loseReply)
		b.NoError(b.put("confirmed", parts))
		seen := b.Seen()
		b.Equal(http.MethodHead, seen[len(seen)-1].Method)
		b.holds("confirmed", parts)
	})
}

// gather holds back the requests of a kind until there are as many as a transfer runs at once, and returns the most that it saw at once.
func (b *bucket) gather(kind func(*harness.Exchange) bool) *atomic.Int32 {
	var (
		now, most atomic.Int32
		all       = make(chan struct{})
		release   = sync.OnceFunc(func() { close(all) })
	)
	b.meet(always, kind, func(x *harness.Exchange) {
		count := now.Add(1)
		if count > most.Load() {
			most.Store(count)
		}
		if count == s3.ConcurrentParts {
			time.AfterFunc(200*time.Millisecond, release) // long enough for one too many to show
		}
		select {
		case <-all:
		case <-time.After(time.Minute):
			release()
		}
		now.Add(-1)
		x.Pass(x)
	})
	return &most
}

func TestPartsTravelInParallelAndNoMoreThanThat(t *testing.T) {
	t.Parallel()
	data := backendtest.NewRandomBytes((s3.ConcurrentParts + 2) * s3.PartSize)
	onEach(t, nil, func(b *bucket) {
		most := b.gather(isPut)
		b.NoError(b.put("key", data))
		b.EqualValues(s3.ConcurrentParts, most.Load())

		most = b.gather(isGet)
		b.holds("key", data)
		b.EqualValues(s3.ConcurrentParts, most.Load())

		// A reader that leaves early gives its memory back too.
		reader := must(b.Get(b.ctx, "key", 0, int64(len(data))))
		must(reader.Read(make([]byte, 1)))
		b.NoError(reader.Close())
	})
}

// cutAfter passes on the start of a reply, and then breaks the connection.
func cutAfter(size int) func(*harness.Exchange) {
	return func(x *harness.Exchange) {
		reply := x.Record()
		x.WriteHeader(reply.Code)
		if _, _ = io.CopyN(x, reply.Body, int64(size)); reply.Body.Len() > 0 {
			_ = http.NewResponseController(x.ResponseWriter).Flush()
			panic(http.ErrAbortHandler)
		}
	}
}

func TestReadsGoOnWhereTheyBroke(t *testing.T) {
	t.Parallel()
	onEach(t, nil, func(b *bucket) {
		b.NoError(b.put("key", parts))
		b.meet(always, isGet, cutAfter(2*mib))
		b.holds("key", parts)
		b.meet(2, isGet, busy)
		b.holds("key", parts)

		for _, fault := range []func(*harness.Exchange){cutAfter(0), loseReply} {
			b.meet(always, isGet, fault)
			_, err := backendtest.Read(b.ctx, b, "key", 0, 10)
			b.Error(err)
			for _, loss := range []error{io.EOF, io.ErrUnexpectedEOF, fs.ErrNotExist} {
				b.NotErrorIs(err, loss, "a broken connection is no proof that bytes are lost")
			}
		}
	})
}

func TestSilentServerTimesOutAndSlowReaderDoesNot(t *testing.T) {
	t.Parallel()
	b := newBucket(t, servers[0], func(b *bucket) { b.config.Timeout = 5 * time.Second })
	b.NoError(b.put("key", parts))
	reader := must(b.Get(b.ctx, "key", 0, s3.PartSize))
	defer reader.Close()
	must(reader.Read(make([]byte, 1)))

	b.meet(always, isPut, func(x *harness.Exchange) { <-x.Request.Context().Done() })
	b.ErrorContains(b.Put(b.ctx, "silent", strings.NewReader("x"), 1), "DOCKET_S3_TIMEOUT")

	requests := len(b.Seen())
	b.Len(must(io.ReadAll(reader)), s3.PartSize-1)
	b.Len(b.Seen(), requests)
}

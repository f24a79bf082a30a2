package s3_test

import (
	"bytes"
	"context"
	"encoding/pem"
	"fmt"
	"io/fs"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/docket/docket/e2e/harness"
	"github.com/docket/docket/internal/platform/limiter"
	"github.com/docket/docket/internal/storage/backend"
	"github.com/docket/docket/internal/storage/backend/backendtest"
	"github.com/docket/docket/internal/storage/backend/s3"
)

const (
	mib        = 1 << 20
	budgetSize = 256 * mib
)

var servers []*harness.S3

func TestMain(m *testing.M) { os.Exit(run(m)) }

func run(m *testing.M) int {
	harness.Isolate(harness.S3Keys...)
	scratch := must(os.MkdirTemp("", "docket-s3"))
	defer os.RemoveAll(scratch)
	for i, start := range []func(context.Context, string) (*harness.S3, error){harness.StartVersity, harness.StartSeaweedFS} {
		server := must(start(context.Background(), filepath.Join(scratch, fmt.Sprint(i))))
		defer server.Close()
		servers = append(servers, server)
	}
	before := goleak.IgnoreCurrent()
	code := m.Run()
	// The harness's own clients keep idle connections.
	idle := []goleak.Option{goleak.IgnoreAnyFunction("net/http.(*persistConn).readLoop"), goleak.IgnoreAnyFunction("net/http.(*persistConn).writeLoop")}
	if err := goleak.Find(append(idle, before)...); err != nil && code == 0 {
		log.Print(err)
		return 1
	}
	return code
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// bucket is a stack on a new bucket, behind a relay.
type bucket struct {
	*s3.Stack
	*harness.Relay
	*require.Assertions
	t      *testing.T
	ctx    context.Context
	server *harness.S3
	config s3.Config
}

func newBucket(t *testing.T, server *harness.S3, adjust func(*bucket)) *bucket {
	b := &bucket{Relay: harness.NewRelay(must(url.Parse(server.Endpoint))), Assertions: require.New(t), t: t, ctx: t.Context(), server: server}
	front := httptest.NewServer(b.Relay)
	t.Cleanup(front.Close)
	b.config = s3.Config{
		Bucket: harness.NewBucketName(), Endpoint: front.URL, CreateBucket: true, Timeout: time.Minute,
		Reads: limiter.NewBufferLimiter("Read", budgetSize), Saves: limiter.NewBufferLimiter("Save", budgetSize),
	}
	if adjust != nil {
		adjust(b)
	}
	b.Stack = must(s3.Open(b.ctx, b.config))
	t.Cleanup(func() { b.NoError(b.Close()) })
	return b
}

// onEach runs a test on each server, and checks that it gives all its memory back.
func onEach(t *testing.T, adjust func(*bucket), test func(*bucket)) {
	for _, server := range servers {
		t.Run(server.Name, func(t *testing.T) {
			b := newBucket(t, server, adjust)
			b.NoError(b.Check(b.ctx, ""))
			test(b)
			must(b.config.Reads.Reserve(budgetSize))
			must(b.config.Saves.Reserve(budgetSize))
		})
	}
}

func (b *bucket) put(key string, data []byte) error {
	return b.Put(b.ctx, key, backendtest.Pipe(data), backend.UnknownSize)
}

func (b *bucket) holds(key string, data []byte) {
	b.t.Helper()
	got, err := backendtest.Read(b.ctx, b, key, 0, len(data)+1)
	b.NoError(err)
	b.True(bytes.Equal(data, got), "%s has other bytes", key)
}

func (b *bucket) lacks(key string) {
	b.t.Helper()
	_, err := backendtest.Read(b.ctx, b, key, 0, 1)
	b.ErrorIs(err, fs.ErrNotExist)
}

func (b *bucket) isEmpty() {
	b.t.Helper()
	objects, uploads, err := b.server.Keys(b.ctx, b.config.Bucket)
	b.NoError(err)
	b.Empty(objects)
	b.Empty(uploads)
}

func TestContract(t *testing.T) {
	t.Parallel()
	onEach(t, func(b *bucket) { b.config.Endpoint = b.server.Endpoint }, func(b *bucket) {
		backendtest.Run(b.t, b.Stack)
		b.isEmpty()
	})
}

func TestContractWithNoMemoryToSpare(t *testing.T) {
	t.Parallel()
	b := newBucket(t, servers[0], func(b *bucket) {
		b.config.Reads, b.config.Saves = limiter.NewBufferLimiter("Read", 1), limiter.NewBufferLimiter("Save", 1)
	})
	backendtest.Run(t, b.Stack)
}

func TestRequestsAreOnlyWhatEveryServerTakes(t *testing.T) {
	plain := func(b *bucket) {
		b.NoError(b.put("five", []byte("12345")))
		b.holds("five", []byte("12345"))
		b.NoError(b.put("parts", backendtest.NewRandomBytes(6*mib)))
		b.holds("parts", backendtest.NewRandomBytes(6*mib))
		for _, req := range b.Seen() {
			b.Equal(must(url.Parse(b.config.Endpoint)).Host, req.Host)
			b.True(strings.HasPrefix(req.URL.Path, "/"+b.config.Bucket), req.URL.Path)
			b.Empty(req.TransferEncoding)
			for name, values := range req.Header {
				b.NotRegexp(`(?i)^(if-|expect|content-encoding|x-amz-(checksum|sdk-checksum|trailer))|STREAMING`, name+": "+values[0])
			}
			if req.Method == http.MethodPut && req.ContentLength > 0 {
				b.NotEmpty(req.Header.Get("Content-MD5"))
			}
		}
	}
	t.Run("HTTP by host name", func(t *testing.T) {
		onEach(t, func(b *bucket) { b.config.Endpoint = strings.Replace(b.config.Endpoint, "127.0.0.1", "localhost", 1) }, plain)
	})
	t.Run("TLS", func(t *testing.T) {
		onEach(t, func(b *bucket) {
			front := httptest.NewUnstartedServer(b.Relay)
			front.Config.ErrorLog = log.New(b.t.Output(), "", 0)
			front.StartTLS()
			b.t.Cleanup(front.Close)
			b.config.Endpoint = front.URL
			b.ErrorContains(must(s3.Open(b.ctx, b.config)).Check(b.ctx, ""), "TLS is not trusted")

			bundle := filepath.Join(b.t.TempDir(), "authority.pem")
			b.NoError(os.WriteFile(bundle, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw}), 0o600))
			b.t.Setenv("AWS_CA_BUNDLE", bundle)
		}, plain)
	})
}

func TestCheckNamesWhatIsWrong(t *testing.T) {
	t.Setenv("WRONG_ACCESS_KEY_ID", harness.AccessKey)
	t.Setenv("WRONG_SECRET_ACCESS_KEY", "not the secret")
	for _, server := range servers {
		for cause, adjust := range map[string]func(*bucket){
			"the bucket does not exist": func(b *bucket) { b.config.CreateBucket = false },
			"refuses the credentials":   func(b *bucket) { b.config.CredentialsRef = "env:WRONG" },
			"UNSET_SECRET_ACCESS_KEY":   func(b *bucket) { b.config.CredentialsRef = "env:UNSET" },
			`AWS profile "absent"`:      func(b *bucket) { b.config.CredentialsRef = "profile:absent" },
			"it speaks none":            func(b *bucket) { b.config.Endpoint = strings.Replace(b.config.Endpoint, "http", "https", 1) },
		} {
			b := newBucket(t, server, adjust)
			err := b.Check(b.ctx, "")
			b.ErrorIs(err, backend.ErrMisconfigured, "%s: %s", server.Name, cause)
			b.ErrorContains(err, cause)
			b.NotContains(err.Error(), "not the secret")
			_, err = backendtest.Read(b.ctx, b, "key", 0, 1)
			b.Error(err)
			b.NotErrorIs(err, fs.ErrNotExist, "a wrong setting is no proof that an object is lost")
			b.Error(b.Delete(b.ctx, "key"), "nor that it is gone")
		}
	}
}

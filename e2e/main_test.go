// Package e2e tests the store through its interfaces, on real Postgres, Temporal and S3.
package e2e

import (
	"context"
	"crypto/rand"
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"
	sdk "go.temporal.io/sdk/client"
	"go.uber.org/goleak"

	"github.com/docket/docket/client"
	"github.com/docket/docket/cmd/docket/host"
	"github.com/docket/docket/e2e/harness"
	"github.com/docket/docket/internal/platform/config"
	"github.com/docket/docket/internal/postgres"
	"github.com/docket/docket/internal/storage/backend"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	"github.com/docket/docket/temporal"
)

const token = "operator-token-MARKER"

var (
	// dev lends its Postgres and Temporal to the hosts that tests run in process, under the race detector.
	dev     *harness.Dev
	versity *harness.S3
	scratch string
	// warm and cold are shared by the tests that break nothing. Cold has its worker in another host, which reads each attempt from the catalog.
	warm, cold *store
)

func TestMain(m *testing.M) { os.Exit(run(m)) }

func run(m *testing.M) int {
	ctx := context.Background()
	scratch = must(os.MkdirTemp("", "docket-e2e"))
	defer os.RemoveAll(scratch)
	harness.Isolate(append(harness.S3Keys, "AWS_SHARED_CREDENTIALS_FILE="+filepath.Join(scratch, "aws-credentials"))...)
	versity = must(harness.StartVersity(ctx, filepath.Join(scratch, "s3")))
	dev = must(harness.StartDev(ctx, filepath.Join(scratch, "dev")))
	defer dev.Stop(syscall.SIGINT)
	adminExec(`CREATE DATABASE migrated`)
	must(postgres.Open(ctx, databaseURL(dev, "migrated"), slog.New(slog.DiscardHandler))).Close()

	before := goleak.IgnoreCurrent()
	warm, cold = openStore(nil), openStore(withoutWorker)
	cold.startWorker()
	code := m.Run()
	warm.close()
	cold.close()
	versity.Close()
	httpClient.CloseIdleConnections()
	// The SDK now and then leaves a workflow's coroutine parked for good, in tests that stop or cut off a worker.
	parked := goleak.IgnoreTopFunction("go.temporal.io/sdk/internal.(*coroutineState).initialYield")
	if err := goleak.Find(before, parked); err != nil && code == 0 {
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

func databaseURL(d *harness.Dev, name string) string {
	u := must(url.Parse(d.Env["DOCKET_DATABASE_URL"]))
	u.Path = name
	return u.String()
}

func adminExec(sql string) {
	pool := must(pgxpool.New(context.Background(), databaseURL(dev, "postgres")))
	defer pool.Close()
	must(pool.Exec(context.Background(), sql))
}

// newName returns a name for a database and a namespace.
func newName() string { return "t" + strings.ToLower(rand.Text()) }

// store is a host with a database and a namespace of its own.
type store struct {
	*client.Client
	host *host.Host
	// worker is nil unless startWorker has been called.
	worker   *host.Host
	config   host.Config
	db       *pgxpool.Pool
	temporal sdk.Client
	log      *harness.Log
}

func openStore(adjust func(*host.Config)) *store {
	ctx, name := context.Background(), newName()
	adminExec(`CREATE DATABASE ` + name + ` TEMPLATE migrated`)
	s := &store{log: &harness.Log{}, db: must(pgxpool.New(ctx, databaseURL(dev, name)))}
	s.config = host.Config{
		Settings: must(config.Parse([]string{"DOCKET_RECOVERY_INTERVAL=24h"}, backend.File)), Token: token, PurgeToken: purgeToken,
		Program:     must(harness.Program("docket")),
		Callers:     must(config.ParseCallers(nil)),
		DatabaseURL: databaseURL(dev, name), ObjectsDir: filepath.Join(scratch, name),
		TemporalAddress: dev.Env["DOCKET_TEMPORAL_ADDR"], TemporalNamespace: name,
		GRPC: must(net.Listen("tcp", "127.0.0.1:0")), HTTP: must(net.Listen("tcp", "127.0.0.1:0")),
		Log: slog.New(slog.NewTextHandler(s.log, &slog.HandlerOptions{Level: slog.LevelDebug})),
	}
	s.temporal = temporalClient(s.config.TemporalAddress, name)
	if adjust != nil {
		adjust(&s.config)
	}
	s.host = must(host.Start(ctx, s.config))
	s.Client = must(client.New(client.Config{Address: s.config.GRPC.Addr().String(), Token: token, Tries: 1}))
	return s
}

func withoutWorker(c *host.Config) { c.NoWorker = true }

// startWorker gives a store that has no worker a second host, which shares no memory with the first.
func (s *store) startWorker() {
	config := s.config
	config.NoWorker, config.GRPC, config.HTTP, config.Metrics, config.DrainTimeout = false, nil, nil, nil, 0
	s.worker = must(host.Start(context.Background(), config))
}

func temporalClient(address, namespace string) sdk.Client {
	return must(temporal.NewClient(temporal.Config{Address: address, Namespace: namespace}, slog.New(slog.DiscardHandler)))
}

func (s *store) close() {
	_ = s.Close()
	s.host.Stop()
	if s.worker != nil {
		s.worker.Stop()
	}
	s.temporal.Close()
	s.db.Close()
}

// fixture is one test's account in a store.
type fixture struct {
	*store
	*require.Assertions
	t       *testing.T
	ctx     context.Context
	account string
}

func (s *store) fixture(t *testing.T) *fixture {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(cancel)
	f := &fixture{store: s, Assertions: require.New(t), t: t, ctx: ctx, account: "a" + rand.Text()}
	_, err := s.Accounts.CreateAccount(ctx, &repov2.CreateAccountRequest{AccountId: f.account})
	f.NoError(err)
	return f
}

// bareFixture is for a test that starts its own processes.
func bareFixture(t *testing.T) *fixture {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(cancel)
	return &fixture{store: &store{}, Assertions: require.New(t), t: t, ctx: ctx, account: "acme"}
}

// shared returns an account in the shared store.
func shared(t *testing.T) *fixture {
	t.Parallel()
	return warm.fixture(t)
}

// both runs a test with and without what a caller's process keeps in memory.
func both(t *testing.T, test func(*fixture)) {
	t.Parallel()
	t.Run("warm", func(t *testing.T) { test(warm.fixture(t)) })
	t.Run("cold", func(t *testing.T) { test(cold.fixture(t)) })
}

// own returns an account in a store that the test may break.
func own(t *testing.T, adjust func(*host.Config)) *fixture {
	s := openStore(adjust)
	t.Cleanup(func() {
		s.close()
		if t.Failed() {
			fmt.Fprint(t.Output(), s.log)
		}
	})
	return s.fixture(t)
}

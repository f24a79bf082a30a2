package chaos

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/docket/docket/client"
	"github.com/docket/docket/e2e/harness"
	"github.com/docket/docket/internal/auth"
	"github.com/docket/docket/internal/postgres/localpg"
)

// cluster is docker-compose.yml with two API copies and two workers. Each has proxies of its own, so that one can be cut off while the others go on.
type cluster struct {
	*harness.Compose
	postgres *localpg.Server
	// servers and links go by what they are, or lead to. The links of the API copies come first.
	servers map[string][]*server
	links   map[string][]*harness.Proxy
	doors   []door
}

// server is a process that is started again whenever a fault has ended it.
type server struct {
	*harness.Process
	ready func(*harness.Process, context.Context) error
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func startCluster(ctx context.Context, t *testing.T) *cluster {
	token := rand.Text()
	c := &cluster{servers: map[string][]*server{}, links: map[string][]*harness.Proxy{}, Compose: must(harness.NewCompose(t.TempDir(),
		map[string]string{"PROTOMOLT_API_TOKEN": token, "POSTGRES_PASSWORD": rand.Text(), "S3_SECRET_KEY": harness.SecretKey}))}
	c.postgres = must(c.StartPostgres(ctx))
	t.Cleanup(func() { c.stop(t) })
	require.NoError(t, c.InstallTemporalSchema(ctx))
	c.add("Temporal", must(c.StartTemporal()), func(p *harness.Process, ctx context.Context) error { return c.AwaitHealthy(ctx, "temporal", p) })
	// SeaweedFS may lose what it has acknowledged, and versitygw outlives a kill.
	s3 := must(harness.StartVersity(ctx, filepath.Join(c.Dir, "s3")))
	s3Address := strings.TrimPrefix(s3.Endpoint, "http://")
	c.add("S3", s3.Process, func(p *harness.Process, ctx context.Context) error { return p.AwaitPort(ctx, s3Address) })
	require.NoError(t, s3.MakeBucket(ctx, "docket"))
	c.awaitReady(ctx, t, "Temporal")

	// A build during a long run must not change what a restart runs.
	program := filepath.Join(c.Dir, "docket")
	require.NoError(t, exec.CommandContext(ctx, "cp", must(harness.Program("docket")), program).Run())
	host := func(cmd *exec.Cmd, more ...string) *harness.Process {
		cmd.Path = program
		cmd.Env = append(append(append(cmd.Env, more...), harness.S3Keys...),
			"DOCKET_DATABASE_URL=postgres://docket@"+c.link("Postgres", c.postgres.Address)+"/docket?sslmode=disable",
			"DOCKET_TEMPORAL_ADDR="+c.link("Temporal", harness.Loopback(c.Ports["7233"])), "DOCKET_S3_ENDPOINT=http://"+c.link("S3", s3Address),
			"DOCKET_SAVE_TIMEOUT=5s", "DOCKET_STALL_TIMEOUT=3s", "DOCKET_RECOVERY_INTERVAL=2s")
		return must(harness.Start(cmd))
	}
	purgeToken, callers := c.bindPurger(t)
	for _, flag := range []string{"--no-worker=false", "--no-worker"} {
		address := harness.Loopback(must(harness.Ports(1))[0])
		c.add("API", host(c.Command("api", "docket", "--grpc", address, "--metrics=", flag), callers...), (*harness.Process).AwaitDocket)
		address = c.link("API", address)
		c.doors = append(c.doors, door{
			operator: must(client.New(client.Config{Address: address, Token: token, Tries: 1})),
			purger:   must(client.New(client.Config{Address: address, Token: purgeToken, Tries: 1})),
		})
	}
	for range 2 {
		c.add("worker", host(c.Command("worker", "docket", "--metrics=")), (*harness.Process).AwaitDocket)
	}
	c.awaitReady(ctx, t, "API")
	c.awaitReady(ctx, t, "worker")
	return c
}

func (c *cluster) add(name string, p *harness.Process, ready func(*harness.Process, context.Context) error) {
	c.servers[name] = append(c.servers[name], &server{p, ready})
}

func (c *cluster) awaitReady(ctx context.Context, t *testing.T, name string) {
	for _, s := range c.servers[name] {
		require.NoError(t, s.ready(s.Process, ctx))
	}
}

// link returns the address of a new proxy to a server.
func (c *cluster) link(name, address string) string {
	proxy := must(harness.NewProxy(address))
	c.links[name] = append(c.links[name], proxy)
	return proxy.Address
}

// bindPurger returns a purge administrator's token, and the settings that make it one.
func (c *cluster) bindPurger(t *testing.T) (token string, settings []string) {
	token, entry := auth.GenerateToken("purger")
	for name, text := range map[string]string{
		"PROTOMOLT_ACCESS_POLICY":    fmt.Sprintf(`{"principals": [{"name": "purger", "token_sha256": %q}]}`, entry.GetTokenSha256()),
		"PROTOMOLT_ACCOUNT_BINDINGS": fmt.Sprintf(`{"bindings": [{"principal": "purger", "account_ids": [%q], "purge_admin": true}]}`, account),
	} {
		path := filepath.Join(c.Dir, name+".json")
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		settings = append(settings, name+"="+path)
	}
	return token, settings
}

// end fails if the server has ended by itself.
func (s *server) end(signal syscall.Signal) error {
	if err := s.Signal(signal); err != nil {
		return fmt.Errorf("a server has ended by itself: %w\n%s", errors.Join(err, s.Wait()), s.tail())
	}
	if err := s.Wait(); err != nil && signal != syscall.SIGKILL {
		return fmt.Errorf("a server did not stop cleanly: %w\n%s", err, s.tail())
	}
	return nil
}

// revive tries again if a host refuses to start, as one does that cannot reach Postgres. A panic exits with 2.
func (s *server) revive(ctx context.Context) error {
	for {
		next, err := s.Again()
		if err != nil {
			return err
		}
		s.Process = next
		err = s.ready(next, ctx)
		if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != 1 {
			return err
		}
	}
}

func (s *server) tail() string {
	log := s.Output.String()
	return log[max(0, len(log)-1500):]
}

func (c *cluster) stop(t *testing.T) {
	for _, d := range c.doors {
		_ = errors.Join(d.operator.Close(), d.purger.Close())
	}
	for name, servers := range c.servers {
		for _, s := range servers {
			if err := s.end(syscall.SIGKILL); err != nil {
				t.Error(err)
			} else if t.Failed() {
				t.Logf("the log of %s ends:\n%s", name, s.tail())
			}
		}
	}
	for _, proxies := range c.links {
		for _, proxy := range proxies {
			proxy.Close()
		}
	}
	c.postgres.Stop()
}

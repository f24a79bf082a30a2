//go:build !slim

package dev

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/docket/docket/api"
	"github.com/docket/docket/cmd/docket/host"
	"github.com/docket/docket/cmd/docket/seed"
	"github.com/docket/docket/internal/auth/signin"
	"github.com/docket/docket/internal/platform/config"
	"github.com/docket/docket/internal/platform/datadir"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/postgres/localpg"
	"github.com/docket/docket/internal/storage/backend"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	"github.com/docket/docket/temporal"
	"github.com/docket/docket/temporal/embedded"
)

const (
	account  = "dev"
	database = "docket"

	tokenFile      = "token"
	purgeTokenFile = "purge-token"
	passwordFile   = "postgres-password"
	postgresDir    = "postgres"
	objectsDir     = "objects"
	seedSchemesDir = "seed-schemes"
	temporalLog    = "temporal.log"
)

// run takes everything that can be refused, and only then starts the servers.
func run(ctx context.Context, o options, out io.Writer) (err error) {
	hostConfig := host.Config{
		ObjectsDir: filepath.Join(o.dir, objectsDir), CreateBucket: true, TemporalNamespace: temporal.Namespace,
	}
	if hostConfig.Settings, err = config.Parse(os.Environ(), backend.File); err != nil {
		return err
	}
	hostConfig.Log = slog.New(slog.NewTextHandler(os.Stderr, hostConfig.Logging(slog.LevelWarn)))
	if hostConfig.Callers, err = config.ParseCallers(os.Environ()); err != nil {
		return err
	}
	// A developer's shell holds all sorts of variables, so here a strange one stops nothing.
	if err := config.CheckNames(os.Environ()); err != nil {
		hostConfig.Log.Warn(err.Error())
	}
	asked, err := seed.Asked()
	if err != nil {
		return err
	}
	o.seed = o.seed || asked
	lock, err := claim(o.dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	if hostConfig.Token, err = operatorToken(o.dir); err != nil {
		return err
	}
	if err := mountSeedSchemes(o, &hostConfig); err != nil {
		return err
	}
	if o.purgeAdmin {
		if hostConfig.PurgeToken, err = loadToken(filepath.Join(o.dir, purgeTokenFile)); err != nil {
			return err
		}
	}
	var ui net.Listener
	for _, port := range []struct {
		flag, address string
		listener      *net.Listener
	}{{"--grpc", o.grpc, &hostConfig.GRPC}, {"--http", o.http, &hostConfig.HTTP}, {"--temporal-ui", o.ui, &ui}, {"the port for metrics", "127.0.0.1:0", &hostConfig.Metrics}} {
		listener, err := listen(port.flag, port.address)
		if err != nil {
			return err
		}
		defer listener.Close()
		*port.listener = listener
	}
	if err = serve(ctx, o, hostConfig, ui, out); ctx.Err() != nil {
		return nil // Ctrl-C is how dev is meant to end, even while it starts
	}
	return err
}

func serve(ctx context.Context, o options, config host.Config, ui net.Listener, out io.Writer) error {
	dir := o.dir
	postgres, err := startPostgres(ctx, dir)
	if err != nil {
		return err
	}
	defer postgres.Stop()
	ports, err := localpg.FreePorts(4)
	if err != nil {
		return err
	}
	engine, err := embedded.Start(embedded.Config{
		PostgresAddress: postgres.Address, User: localpg.User, Password: postgres.Password,
		LogFile: filepath.Join(dir, temporalLog), Ports: [4]int(ports),
	})
	if err != nil {
		return err
	}
	defer func() { _ = engine.Stop() }()
	_ = ui.Close() // it only held the port, since the UI listens for itself
	stopUI, err := engine.StartUI(ctx, ui.Addr().(*net.TCPAddr))
	if err != nil {
		return err
	}
	defer stopUI()

	config.DatabaseURL, config.TemporalAddress, config.TemporalUI = postgres.URL(database), engine.Address, "http://"+ui.Addr().String()
	config.ConsoleURL = httpURL(config) + api.ConsolePath
	var code string
	config.Links, code = signin.NewLinks(func(next string) {
		fmt.Fprintf(out, "A browser has signed in. The link for another is %s\n", signInLink(config, next))
	})
	store, err := host.Start(ctx, config)
	if err != nil {
		return err
	}
	defer store.Stop()
	if _, err := store.App.Accounts.Create(ctx, &repov2.CreateAccountRequest{AccountId: account}); err != nil && !errs.HasReason(err, repov2.Reason_ACCOUNT_EXISTS) {
		return err
	}
	if o.seed {
		loadSeed(ctx, config, out)
	}
	if err := announce(dir, config, postgres.Address, code, out); err != nil {
		return err
	}
	defer os.Remove(filepath.Join(dir, datadir.EnvFile))
	select {
	case <-ctx.Done():
		fmt.Fprintln(out, "Stopping.")
		return nil
	case err := <-store.Failed:
		return err
	case <-postgres.Exited:
		return fmt.Errorf("the Postgres server has exited; see %s", filepath.Join(dir, postgresDir, "postgres.log"))
	}
}

func startPostgres(ctx context.Context, dir string) (*localpg.Server, error) {
	password, err := secret(filepath.Join(dir, passwordFile))
	if err != nil {
		return nil, err
	}
	postgres, err := localpg.Start(ctx, filepath.Join(dir, postgresDir), password)
	if err != nil {
		return nil, err
	}
	if err := postgres.CreateDatabases(ctx, database, embedded.HistoryDatabase, embedded.VisibilityDatabase); err != nil {
		postgres.Stop()
		return nil, err
	}
	return postgres, nil
}

func httpURL(c host.Config) string {
	if c.CertFile != "" {
		return "https://" + c.HTTP.Addr().String()
	}
	return "http://" + c.HTTP.Addr().String()
}

func signInLink(c host.Config, code string) string {
	return httpURL(c) + api.SignInLinkPrefix + code
}

// announce writes the env file, and tells the user where everything is.
func announce(dir string, c host.Config, postgres, code string, out io.Writer) error {
	grpc, web, envFile := c.GRPC.Addr().String(), httpURL(c), filepath.Join(dir, datadir.EnvFile)
	env := map[string]string{
		"DOCKET_ADDR": grpc, "DOCKET_TOKEN": c.Token, "DOCKET_ACCOUNT": account, "DOCKET_METRICS_URL": "http://" + c.Metrics.Addr().String() + "/metrics",
		"DOCKET_DATABASE_URL": c.DatabaseURL, "DOCKET_TEMPORAL_ADDR": c.TemporalAddress, "DOCKET_TEMPORAL_UI_URL": c.TemporalUI,
	}
	if c.CertFile != "" {
		env["DOCKET_TLS"] = "true"
	}
	if env["DOCKET_HTTP_URL"] = web; c.PurgeToken != "" {
		env["DOCKET_PURGE_TOKEN"] = c.PurgeToken
	}
	if err := datadir.WriteEnv(dir, env); err != nil {
		return err
	}
	docket, setUp := os.Args[0], ""
	if strings.Contains(docket, "go-build") {
		docket = "go run ./cmd/docket"
	}
	example := "README.md"
	if _, err := os.Stat(example); err != nil {
		example = "FILE"
	}
	if filepath.Clean(dir) != datadir.Default {
		absolute, _ := filepath.Abs(envFile)
		setUp = "  set -a; . '" + strings.ReplaceAll(absolute, "'", `'\''`) + "'; set +a\n"
	}
	objects := map[string]string{backend.File: "in " + c.ObjectsDir, backend.S3: "in the bucket " + c.S3Bucket, backend.Postgres: "in Postgres"}[c.BlobStore]
	_, err := fmt.Fprintf(out, `Docket is ready.

  gRPC         %s
  HTTP         %s
  Temporal UI  %s
  Temporal     %s
  Postgres     %s
  Objects      %s
  Token        in %s

Open the console with this link, which works once:

  %s

Or, in another terminal in this folder:

%s  %[10]s put %[11]s
  %[10]s show %[11]s
  %[10]s get %[11]s

Ctrl-C stops everything.
`, grpc, web, c.TemporalUI, c.TemporalAddress, postgres, objects, envFile, signInLink(c, code), setUp, docket, example)
	return err
}

// Package serve is `docket serve` and `docket worker`: copies of a host on external Postgres, Temporal and S3.
package serve

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/docket/docket/cmd/docket/host"
	"github.com/docket/docket/internal/auth"
	"github.com/docket/docket/internal/platform/config"
	"github.com/docket/docket/internal/storage/backend"
)

const needs = `
It needs DOCKET_DATABASE_URL, DOCKET_TEMPORAL_ADDR, and DOCKET_S3_BUCKET with the usual AWS_* variables.
Any number of copies may run, and start together.`

const defaultMetrics = "127.0.0.1:9464"

type options struct {
	frontEnd, noWorker           bool
	grpc, http, metrics, profile string
}

// Commands returns the serve and worker commands.
func Commands() []*cobra.Command {
	both := options{frontEnd: true}
	serve := command("serve", "Run the API and a worker on external Postgres, Temporal and S3", &both)
	serve.Long += " Callers present PROTOMOLT_API_TOKEN."
	serve.Flags().StringVar(&both.grpc, "grpc", "127.0.0.1:9090", "the `address` of the gRPC API; :9090 is every interface")
	serve.Flags().StringVar(&both.http, "http", "127.0.0.1:8080", "the `address` of the HTTP routes")
	serve.Flags().BoolVar(&both.noWorker, "no-worker", false, "leave the workflows to other copies")
	serve.Flags().StringVar(&both.profile, "profile", "", `"archive" serves the archive alone, with no stream or bridge, and keeps all bytes in Postgres`)

	var alone options
	worker := command("worker", "Run a worker alone", &alone)
	worker.Flags().StringVar(&alone.http, "http", "", "an `address` for /healthz and /readyz")
	return []*cobra.Command{serve, worker}
}

func command(use, short string, o *options) *cobra.Command {
	cmd := &cobra.Command{
		Use: use, Short: short, Long: short + ".\n" + needs, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := run(cmd.Context(), *o); cmd.Context().Err() == nil {
				return err
			}
			return nil // a signal is how a copy is meant to end, even while it starts
		},
	}
	cmd.Flags().StringVar(&o.metrics, "metrics", defaultMetrics, "the `address` of /metrics; empty for none")
	return cmd
}

func run(ctx context.Context, o options) error {
	config, err := configure(os.Environ(), o)
	if err != nil {
		return err
	}
	var addresses []any
	for _, port := range []struct {
		flag, address string
		listener      *net.Listener
	}{{"grpc", o.grpc, &config.GRPC}, {"http", o.http, &config.HTTP}, {"metrics", o.metrics, &config.Metrics}} {
		if port.address == "" {
			continue
		}
		if *port.listener, err = net.Listen("tcp", port.address); err != nil && port.flag == "metrics" && port.address == defaultMetrics {
			config.Log.Warn("this copy serves no metrics; give it an address of its own with --metrics", "cause", err)
			continue
		} else if err != nil {
			return fmt.Errorf("--%s: %w", port.flag, err)
		}
		defer (*port.listener).Close()
		addresses = append(addresses, port.flag, (*port.listener).Addr().String())
	}
	store, err := host.Start(ctx, config)
	if err != nil {
		return err
	}
	defer store.Stop()
	config.Log.Info("Docket is ready", addresses...)
	select {
	case <-ctx.Done():
		config.Log.Info("stopping")
		return nil
	case err := <-store.Failed:
		return err
	}
}

// configure checks all that it can without a connection.
func configure(environ []string, o options) (c host.Config, err error) {
	c = host.Config{Token: strings.TrimSpace(os.Getenv(config.Token)), NoWorker: o.noWorker}
	if err := config.CheckNames(environ); err != nil {
		return c, err
	}
	var externalErr, settingsErr, callersErr, tokenErr error
	c.External, externalErr = config.ParseExternal(environ)
	if c.Bounded = o.profile == "archive"; !c.Bounded && o.profile != "" {
		return c, fmt.Errorf(`--profile: %q is unknown; the one profile is "archive"`, o.profile)
	}
	c.Settings, settingsErr = config.Parse(environ, map[bool]string{false: backend.S3, true: backend.Postgres}[c.Bounded])
	c.Log = slog.New(slog.NewJSONHandler(os.Stderr, c.Logging(slog.LevelInfo)))
	if c.Bounded && c.BlobStore != backend.Postgres {
		return c, errors.New(`DOCUMENT_PLATFORM_BLOB_STORE: the archive profile keeps all bytes in Postgres, so it takes "postgres" or nothing`)
	}
	c.Callers, callersErr = config.ParseCallers(environ)
	if o.frontEnd {
		tokenErr = auth.ValidateToken(config.Token, c.Token)
	}
	if o.frontEnd && o.grpc == "" {
		return c, errors.New(`--grpc is empty; "docket worker" runs without the API`)
	}
	return c, errors.Join(tokenErr, externalErr, settingsErr, callersErr)
}

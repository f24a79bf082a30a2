package main

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/client"
	"github.com/docket/docket/e2e/harness"
	"github.com/docket/docket/internal/app"
	"github.com/docket/docket/internal/document/write"
	"github.com/docket/docket/internal/platform/config"
	"github.com/docket/docket/internal/postgres"
	"github.com/docket/docket/internal/storage/backend"
	"github.com/docket/docket/internal/validation/protosrc"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

// store is a `docket dev` with the invoice schema.
type store struct {
	*client.Client
	dev *harness.Dev
	dir string
}

func withStore(ctx context.Context, dir string, use func(*store) error, settings ...string) error {
	set, err := protosrc.Compile(ctx, "bench/invoice.proto")
	if err != nil {
		return err
	}
	encoded, err := proto.Marshal(set)
	if err != nil {
		return err
	}
	return withEmptyStore(ctx, dir, func(s *store) error {
		if _, err := s.Schemas.RegisterSchema(ctx, &docketv1.RegisterSchemaRequest{AccountId: account, DescriptorSet: encoded}); err != nil {
			return err
		}
		return use(s)
	}, settings...)
}

func withEmptyStore(ctx context.Context, dir string, use func(*store) error, settings ...string) (err error) {
	s := &store{dir: filepath.Join(dir, "docket")}
	if err = s.start(ctx, settings...); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close(), s.dev.Stop(syscall.SIGINT)) }()
	return use(s)
}

func (s *store) start(ctx context.Context, settings ...string) error {
	dev, err := harness.StartDev(ctx, s.dir, settings...)
	if err != nil {
		return err
	}
	connected, err := dev.Client()
	if err != nil {
		return errors.Join(err, dev.Stop(syscall.SIGINT))
	}
	s.dev, s.Client = dev, connected
	return nil
}

// crash kills the store, and starts it again.
func (s *store) crash(ctx context.Context) error {
	_, _ = s.Close(), s.dev.Stop(syscall.SIGKILL) // it ends by the signal
	return s.start(ctx)
}

// command runs a client command, and returns what it prints.
func (s *store) command(ctx context.Context, args ...string) ([]byte, error) {
	program, err := harness.Program("docket")
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = harness.Environ("DOCKET_ADDR="+s.dev.Env["DOCKET_ADDR"], "DOCKET_TOKEN="+s.dev.Env["DOCKET_TOKEN"], "DOCKET_ACCOUNT="+account,
		"DOCKET_PURGE_TOKEN="+s.dev.Env["DOCKET_PURGE_TOKEN"])
	return cmd.CombinedOutput()
}

func (s *store) save(ctx context.Context, req *repov2.SaveDocumentRequest) error {
	saved, err := s.Documents.SaveDocument(ctx, req)
	return checkSaved(req, saved, err)
}

// openApp opens the store's catalog and stack in this process. It runs saves through runner, and no jobs.
func (s *store) openApp(ctx context.Context, runner write.Runner) (*app.App, error) {
	defaults, err := config.Parse(nil, backend.File)
	if err != nil {
		return nil, err
	}
	return app.Open(ctx, app.Config{
		Settings: defaults, Log: slog.Default(),
		DatabaseURL: s.dev.Env["DOCKET_DATABASE_URL"], ObjectsDir: filepath.Join(s.dir, "objects"),
	}, runner, nil)
}

// indexed waits until the search index has all that has been saved.
func (s *store) indexed(ctx context.Context) error {
	for ; ; time.Sleep(20 * time.Millisecond) {
		if status, err := s.Searches.GetIndexStatus(ctx, &docketv1.GetIndexStatusRequest{AccountId: account}); err != nil || status.GetPendingEvents() == 0 {
			return err
		}
	}
}

// withoutIndexer takes the lease on the account's index while work runs, and then has the index catch up.
func (s *store) withoutIndexer(ctx context.Context, work func() error) error {
	services, err := s.openApp(ctx, nil)
	if err != nil {
		return err
	}
	defer services.Close()
	lease := func(until string) error {
		return services.DB.Write(ctx, postgres.Into(), `UPDATE search_indexes SET leased_until = $1::text::timestamptz`, until)
	}
	return cmp.Or(lease("infinity"), work(), lease("-infinity"), s.indexed(ctx))
}

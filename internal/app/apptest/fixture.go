// Package apptest gives the tests of one package a whole store on a cloned database and a temporary directory.
// It has no Temporal and no listener: goroutines run the steps of saves and of jobs that scan the store.
package apptest

import (
	"context"
	"log/slog"
	"path/filepath"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/internal/app"
	"github.com/docket/docket/internal/platform/config"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/postgres"
	"github.com/docket/docket/internal/postgres/pgtest"
	"github.com/docket/docket/internal/storage/backend"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// Account is the account that every fixture has.
const Account = "acme"

// Fixture is one test's store, with its assertions.
type Fixture struct {
	*app.App
	*require.Assertions
	Ctx context.Context

	t      *testing.T
	config app.Config
	runner *runner
}

// New makes t parallel, and returns a store with the default settings, apart from those given as NAME=VALUE.
func New(t *testing.T, settings ...string) *Fixture {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	f := &Fixture{Assertions: require.New(t), Ctx: ctx, t: t, runner: &runner{}}
	f.config = app.Config{
		Settings: Must(config.Parse(settings, backend.File)), DatabaseURL: pgtest.NewDatabase(t), ObjectsDir: t.TempDir(),
		Log: slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})),
	}
	f.App = f.openWorker()
	f.CreateAccount(Account)
	return f
}

// openWorker opens the store, and has that copy run the workflows.
func (f *Fixture) openWorker() *app.App {
	worker := Must(app.Open(f.Ctx, f.config, f.runner, f.runner))
	f.t.Cleanup(func() {
		f.runner.workflows.Wait()
		worker.Close()
	})
	f.runner.worker = worker
	return worker
}

// RunWithEachWorker runs test with the worker in the caller's process, and with one that has only the catalog to go by.
func RunWithEachWorker(t *testing.T, test func(*Fixture)) {
	t.Parallel()
	t.Run("local", func(t *testing.T) { test(New(t)) })
	t.Run("remote", func(t *testing.T) {
		f := New(t)
		f.openWorker()
		test(f)
	})
}

// CreateAccount adds an account.
func (f *Fixture) CreateAccount(accountID string) {
	Must(f.Accounts.Create(f.Ctx, &repov2.CreateAccountRequest{AccountId: accountID}))
}

// Must returns value, and panics if err is not nil.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// GetError returns the error of a call that has two results.
func GetError[T any](_ T, err error) error { return err }

// EqualProto requires two messages to be equal.
func (f *Fixture) EqualProto(expected, actual proto.Message) {
	f.t.Helper()
	if !proto.Equal(expected, actual) {
		f.t.Fatalf("messages differ\nexpected: %.2000s\n  actual: %.2000s", prototext.Format(expected), prototext.Format(actual))
	}
}

// RequireFailure requires err to have reason, and each of substrings in its message.
func (f *Fixture) RequireFailure(err error, reason repov2.Reason, substrings ...string) *repov2.ItemError {
	f.t.Helper()
	f.Error(err)
	failure := errs.From(err)
	f.Equal(reason.String(), failure.Reason().String(), "%v (%s)", err, failure.Code())
	for _, substring := range substrings {
		f.Contains(failure.Error(), substring)
	}
	return failure.Item
}

// WaitUntil polls condition until it holds.
func (f *Fixture) WaitUntil(description string, condition func() bool) {
	f.t.Helper()
	for !condition() {
		f.NoError(f.Ctx.Err(), "waiting until %s", description)
		time.Sleep(5 * time.Millisecond)
	}
}

// Exec runs a statement.
func (f *Fixture) Exec(sql string, args ...any) {
	f.t.Helper()
	f.NoError(f.DB.Write(f.Ctx, postgres.Into(), sql, args...))
}

// CountRows counts the rows of a FROM clause.
func (f *Fixture) CountRows(from string, args ...any) (rowCount int) {
	f.t.Helper()
	f.NoError(f.DB.Query(f.Ctx, postgres.Into(&rowCount), `SELECT count(*) FROM `+from, args...))
	return rowCount
}

// ListTables returns the names of the database's tables.
func (f *Fixture) ListTables() (tables []string) {
	f.NoError(f.DB.Query(f.Ctx, postgres.Into(&tables), `SELECT array_agg(tablename::text) FROM pg_tables WHERE schemaname = 'public'`))
	return tables
}

// LockTable blocks every statement on table until unlock is called.
func (f *Fixture) LockTable(table string) (unlock func()) {
	conn := Must(pgx.Connect(f.Ctx, f.config.DatabaseURL))
	unlock = func() { _ = conn.Close(context.Background()) }
	f.t.Cleanup(unlock)
	Must(conn.Exec(f.Ctx, `BEGIN; LOCK TABLE `+table))
	return unlock
}

// RequireRevisionCount requires the store to have count revisions, each with one event.
func (f *Fixture) RequireRevisionCount(count int) {
	f.t.Helper()
	f.Equal(count, f.CountRows(`revisions`), "revisions")
	f.Equal(count, f.CountRows(`(SELECT FROM events UNION ALL SELECT FROM feed) e`), "events")
}

// RequireNoStrayObjects requires the live objects to be exactly the referenced ones.
func (f *Fixture) RequireNoStrayObjects() {
	f.t.Helper()
	f.Zero(f.CountRows(`objects o JOIN placements p USING (object_id)
		WHERE (p.state = 'live') <> EXISTS (SELECT FROM live_references r WHERE r.object_id = o.object_id)`))
}

// ListStoredFiles returns the paths of the objects in the file stack.
func (f *Fixture) ListStoredFiles() []string {
	return Must(filepath.Glob(filepath.Join(f.config.ObjectsDir, "*", "documents", "*", "*")))
}

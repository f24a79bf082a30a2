// Package migrations holds the catalog's schema as forward-only SQL, and applies it with goose.
package migrations

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"io/fs"
	"log/slog"
	"math"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v7"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
)

//go:embed *.sql
var files embed.FS

const (
	lockPollInterval = 200 * time.Millisecond
	// contentionTimeout bounds the retries of a migration that cannot get its table locks.
	contentionTimeout = 10 * time.Minute
)

// Apply runs the migrations that the database lacks. Copies that start together take turns.
// It keeps no session state, so config may lead through a pooler in transaction mode.
func Apply(ctx context.Context, config pgx.ConnConfig, log *slog.Logger) error {
	return applyFrom(ctx, files, config, log)
}

func applyFrom(ctx context.Context, source fs.FS, config pgx.ConnConfig, log *slog.Logger) error {
	config = *config.Copy()
	config.DefaultQueryExecMode = pgx.QueryExecModeExec
	// In that mode timestamps arrive as text. Poolers keep this parameter for each client.
	config.RuntimeParams["DateStyle"] = "ISO"
	db := stdlib.OpenDB(config)
	defer db.Close()
	store, err := newChecksumStore(source)
	if err != nil {
		return err
	}
	provider, err := newProvider(db, source, store)
	if err != nil {
		return err
	}
	migrate := func() ([]*goose.MigrationResult, error) {
		results, err := verifyAndMigrate(ctx, db, provider, store)
		if err != nil && !isContention(err) {
			return nil, backoff.Permanent(err)
		}
		return results, err
	}
	results, err := backoff.Retry(ctx, migrate,
		backoff.WithMaxElapsedTime(contentionTimeout),
		backoff.WithNotify(func(err error, _ time.Duration) {
			log.Warn("a migration conflicted with another session, and is retried", "cause", err)
		}))
	if err != nil {
		return backoff.LastError(err)
	}
	for _, result := range results {
		log.Info("applied a migration", "file", store.files[result.Source.Version].name, "duration", result.Duration)
	}
	return nil
}

func newProvider(db *sql.DB, source fs.FS, store *checksumStore) (*goose.Provider, error) {
	// The lock is a lease in a table. A session's advisory lock would not survive a pooler,
	// and a statement that waits for a transaction's would deadlock with CREATE INDEX CONCURRENTLY.
	locker, err := lock.NewPostgresTableLocker(
		lock.WithTableLockTimeout(lockPollInterval, math.MaxInt32),
		lock.WithTableRetryPolicy(func(err error) bool {
			_, refused := errors.AsType[*pgconn.PgError](err)
			return !refused || isContention(err)
		}))
	if err != nil {
		return nil, err
	}
	return goose.NewProvider(goose.DialectCustom, db, source,
		goose.WithStore(store),
		goose.WithLocker(locker),
		goose.WithDisableGlobalRegistry(true),
		goose.WithExcludeNames([]string{baselineFile}),
		goose.WithGoMigrations(newBaseline(source)))
}

// verifyAndMigrate verifies afterwards too, since a copy of another version may have held the lock first.
func verifyAndMigrate(
	ctx context.Context, db *sql.DB, provider *goose.Provider, store *checksumStore,
) ([]*goose.MigrationResult, error) {
	version, _, err := provider.GetVersions(ctx)
	if err != nil {
		return nil, err
	}
	if version > 0 {
		if err := store.verify(ctx, db); err != nil {
			return nil, err
		}
	}
	results, err := provider.Up(ctx)
	if err != nil {
		return nil, err
	}
	return results, store.verify(ctx, db)
}

// isContention reports a serialization failure, a deadlock or a lock timeout.
func isContention(err error) bool {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	return ok && slices.Contains([]string{"40001", "40P01", "55P03"}, failure.Code)
}

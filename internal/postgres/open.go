package postgres

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/docket/docket/migrations"
)

const (
	defaultConnections = 16
	connectTimeout     = 10 * time.Second
)

// Open connects to the database at url and brings its schema up to date.
func Open(ctx context.Context, url string, log *slog.Logger) (*DB, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		// The parser's own message quotes the text, and may miss the password in it.
		return nil, errors.New("it is not a URL like postgres://USER:PASSWORD@HOST:5432/DATABASE, or an option in it is wrong; percent-encode the password")
	}
	config.ConnConfig.ConnectTimeout = cmp.Or(config.ConnConfig.ConnectTimeout, connectTimeout)
	if !strings.Contains(url, "pool_max_conns") {
		config.MaxConns = max(config.MaxConns, defaultConnections)
	}
	pooled, err := detectPooler(ctx, config.ConnConfig.Copy())
	if err != nil {
		return nil, err
	}
	migrationConfig := config.ConnConfig.Copy()
	if !pooled {
		// An index build cannot lift the timeout for itself, and a pooler refuses this parameter.
		migrationConfig.RuntimeParams["statement_timeout"] = "0"
	}
	if err := migrations.Apply(ctx, *migrationConfig, log); err != nil {
		return nil, err
	}
	if pooled && !strings.Contains(url, "default_query_exec_mode") {
		// A prepared statement belongs to a session, which a pooler may change between transactions.
		config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	}
	config.ConnConfig.Tracer = struct {
		tracer
		writeLimiter
	}{writeLimiter: newWriteLimiter(config.MaxConns)}
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	return &DB{pool: pool}, nil
}

// detectPooler reports whether config leads to a pooler, which announces a process id other than the backend's.
func detectPooler(ctx context.Context, config *pgx.ConnConfig) (pooled bool, err error) {
	config.DefaultQueryExecMode = pgx.QueryExecModeExec
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return false, err
	}
	defer conn.Close(ctx)
	var backend uint32
	if err := conn.QueryRow(ctx, `SELECT pg_backend_pid()`).Scan(&backend); err != nil {
		return false, err
	}
	return backend != conn.PgConn().PID(), nil
}

// Package pgtest gives each test a Postgres database of its own, cloned from one that has been migrated.
package pgtest

import (
	"context"
	"crypto/rand"
	"log"
	"log/slog"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/docket/docket/internal/postgres"
	"github.com/docket/docket/internal/postgres/localpg"
)

const templateName = "migrated"

var server *localpg.Server

// Main is a package's TestMain. It runs the tests beside a private Postgres server, and removes that afterwards.
func Main(m *testing.M) {
	if err := run(context.Background(), m); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, m *testing.M) error {
	directory, err := os.MkdirTemp("", "docket-pgtest")
	if err != nil {
		return err
	}
	defer os.RemoveAll(directory)
	server, err = localpg.Start(ctx, directory, rand.Text())
	if err != nil {
		return err
	}
	defer server.End(syscall.SIGQUIT)
	// No test here survives a crash of the machine, and without fsync a clone takes milliseconds.
	err = execute(ctx, `ALTER SYSTEM SET fsync = off`, `SELECT pg_reload_conf()`, `CREATE DATABASE `+templateName)
	if err != nil {
		return err
	}
	template, err := postgres.Open(ctx, server.URL(templateName), slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	template.Close()
	m.Run()
	return nil
}

func execute(ctx context.Context, statements ...string) error {
	conn, err := pgx.Connect(ctx, server.URL("postgres"))
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	for _, statement := range statements {
		if _, err := conn.Exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// NewDatabase returns the URL of a new clone of the migrated database. The package's TestMain must call Main.
func NewDatabase(t testing.TB) string {
	name := "t" + strings.ToLower(rand.Text())
	require.NoError(t, execute(t.Context(), `CREATE DATABASE `+name+` TEMPLATE `+templateName))
	return server.URL(name)
}

// Open returns a connection pool to a new database, which is closed when the test ends.
func Open(t testing.TB) *postgres.DB {
	db, err := postgres.Open(t.Context(), NewDatabase(t), slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	t.Cleanup(db.Close)
	return db
}

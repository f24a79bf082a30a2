package migrations

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"log"
	"log/slog"
	"os"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/docket/docket/internal/postgres/localpg"
)

var server *localpg.Server

func TestMain(m *testing.M) {
	directory, err := os.MkdirTemp("", "docket-migrations")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(directory)
	server, err = localpg.Start(context.Background(), directory, "secret")
	if err != nil {
		log.Panic(err)
	}
	defer server.Stop()
	m.Run()
}

// testDatabase is an empty database whose owner is no superuser, as on a managed service.
type testDatabase struct {
	*require.Assertions
	t      *testing.T
	config *pgx.ConnConfig
	conn   *pgx.Conn
}

func newTestDatabase(t *testing.T) *testDatabase {
	t.Parallel()
	name := "t" + strings.ToLower(rand.Text())
	config, err := pgx.ParseConfig(server.URL("postgres"))
	require.NoError(t, err)
	d := &testDatabase{Assertions: require.New(t), t: t, config: config}
	d.conn = d.connect()
	d.exec(`CREATE ROLE ` + name + ` LOGIN PASSWORD 'secret'`)
	d.exec(`CREATE DATABASE ` + name + ` OWNER ` + name)
	config.User, config.Database = name, name
	d.conn = d.connect()
	return d
}

func (d *testDatabase) connect() *pgx.Conn {
	conn, err := pgx.ConnectConfig(d.t.Context(), d.config)
	d.NoError(err)
	d.t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

func (d *testDatabase) exec(sql string) {
	d.t.Helper()
	_, err := d.conn.Exec(d.t.Context(), sql)
	d.NoError(err)
}

func (d *testDatabase) queryStrings(sql string) []string {
	d.t.Helper()
	rows, _ := d.conn.Query(d.t.Context(), sql)
	values, err := pgx.CollectRows(rows, pgx.RowTo[string])
	d.NoError(err)
	return values
}

func (d *testDatabase) waitForRow(sql string) {
	d.t.Helper()
	for deadline := time.Now().Add(time.Minute); len(d.queryStrings(sql)) == 0; time.Sleep(10 * time.Millisecond) {
		d.True(time.Now().Before(deadline), "no row for %s", sql)
	}
}

func (d *testDatabase) apply(source fs.FS) error {
	return applyFrom(d.t.Context(), source, *d.config, slog.New(slog.DiscardHandler))
}

// startApply applies a source in the background.
func (d *testDatabase) startApply(source fs.FS, copyCount int) *errgroup.Group {
	var copies errgroup.Group
	for range copyCount {
		copies.Go(func() error { return d.apply(source) })
	}
	return &copies
}

// applyFirstRelease leaves the database as the first release does.
func (d *testDatabase) applyFirstRelease() {
	d.exec(string(copyFiles(d.t)[baselineFile].Data))
	d.exec(`CREATE TABLE schema_migrations (name text PRIMARY KEY, applied_at timestamptz NOT NULL DEFAULT now());
		INSERT INTO schema_migrations (name) VALUES ('0001_catalog.sql')`)
}

func (d *testDatabase) requireAllApplied() {
	d.t.Helper()
	names, err := fs.Glob(files, "*.sql")
	d.NoError(err)
	d.Equal(names, d.queryStrings(`SELECT name FROM schema_migrations ORDER BY name`))
	d.Len(d.queryStrings(`SELECT version_id::text FROM goose_db_version WHERE version_id > 0`), len(names))
	d.Empty(d.queryStrings(`SELECT indexrelid::regclass::text FROM pg_index WHERE NOT indisvalid`))
	d.Empty(d.queryStrings(`SELECT conname::text FROM pg_constraint WHERE NOT convalidated`))
}

// describeSchema returns a line for each column, index, constraint and view.
func (d *testDatabase) describeSchema() []string {
	return d.queryStrings(`
		SELECT concat_ws(' ', relname, attname, format_type(atttypid, atttypmod), attcollation, attstorage, attnotnull)
		FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
		WHERE relnamespace = 'public'::regnamespace AND relkind = 'r' AND attnum > 0
		UNION ALL SELECT indexdef FROM pg_indexes WHERE schemaname = 'public'
		UNION ALL SELECT conname || ' ' || pg_get_constraintdef(oid) FROM pg_constraint
			WHERE connamespace = 'public'::regnamespace AND contype <> 'n'
		UNION ALL SELECT definition FROM pg_views WHERE schemaname = 'public'
		ORDER BY 1`)
}

func copyFiles(t *testing.T) fstest.MapFS {
	entries, err := files.ReadDir(".")
	require.NoError(t, err)
	source := fstest.MapFS{}
	for _, entry := range entries {
		content, err := files.ReadFile(entry.Name())
		require.NoError(t, err)
		source[entry.Name()] = &fstest.MapFile{Data: content}
	}
	return source
}

func addMigration(t *testing.T, sql string) fstest.MapFS {
	source := copyFiles(t)
	source["9000_test.sql"] = &fstest.MapFile{Data: []byte(sql)}
	return source
}

// A database of the first release has no checksum of its own to notice an edit with.
func TestBaselineIsUnchanged(t *testing.T) {
	const expected = "5a719f359f0e1f01300d8ee729885dfe707ff57d11d76b672c5329e96fd400bf"
	require.Equal(t, expected, fmt.Sprintf("%x", sha256.Sum256(copyFiles(t)[baselineFile].Data)))
}

func TestConcurrentCopiesApplyEachMigrationOnce(t *testing.T) {
	for _, isolation := range []string{"read committed", "repeatable read", "serializable"} {
		t.Run(isolation, func(t *testing.T) {
			d := newTestDatabase(t)
			d.exec(`ALTER ROLE CURRENT_USER SET default_transaction_isolation = '` + isolation + `'`)
			d.NoError(d.startApply(files, 4).Wait())
			d.requireAllApplied()
			d.NoError(d.apply(files))
			d.requireAllApplied()
		})
	}
}

func TestFirstReleaseIsAdoptedWithoutRewritingTables(t *testing.T) {
	d := newTestDatabase(t)
	d.applyFirstRelease()
	d.exec(`INSERT INTO accounts (account_id, display_name) VALUES ('acme', 'Acme')`)
	const tableFiles = `SELECT relname || ' ' || relfilenode FROM pg_class WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace`
	filesBefore, schemaBefore := d.queryStrings(tableFiles), d.describeSchema()

	d.NoError(d.startApply(files, 3).Wait())
	d.requireAllApplied()
	d.Equal([]string{"Acme"}, d.queryStrings(`SELECT display_name FROM accounts`))
	d.Subset(d.queryStrings(tableFiles), filesBefore)
	d.exec(`ALTER TABLE holds ALTER document_id SET NOT NULL`) // the one definition that was meant to change
	d.Subset(d.describeSchema(), schemaBefore)

	// The first release runs this at every start, and must not get past it: its purges would ignore hold rules.
	_, err := d.conn.Exec(t.Context(), `INSERT INTO schema_migrations (name) VALUES ('0001_catalog.sql') ON CONFLICT DO NOTHING`)
	d.ErrorContains(err, "sha256")
}

func TestChangedFileIsRefusedBeforeAnyMigrationRuns(t *testing.T) {
	d := newTestDatabase(t)
	d.NoError(d.apply(files))
	for name := range copyFiles(t) {
		source := addMigration(t, "-- +goose Up\nCREATE TABLE later ();")
		source[name].Data = append(source[name].Data, "-- edited\n"...)
		d.ErrorContains(d.apply(source), name+" has changed since it was applied")
	}
	d.requireAllApplied()
}

func TestDatabaseOfALaterVersionIsRefused(t *testing.T) {
	d := newTestDatabase(t)
	d.NoError(d.apply(addMigration(t, "-- +goose Up\nCREATE TABLE later ();")))
	d.ErrorContains(d.apply(files), "9000_test.sql, which this version of Docket lacks")
}

func TestFailedMigrationLeavesNothingAndReleasesTheLock(t *testing.T) {
	d := newTestDatabase(t)
	d.ErrorContains(d.apply(addMigration(t, "-- +goose Up\nCREATE TABLE later ();\nSELECT 1/0;")), "division by zero")
	d.requireAllApplied()
	d.NoError(d.apply(addMigration(t, "-- +goose Up\nCREATE TABLE later ();")))
}

const findIndexBuild = `SELECT pid::text FROM pg_stat_progress_create_index WHERE datname = current_database() AND phase LIKE 'waiting%'`

// holdSnapshot opens a transaction that a concurrent index build has to wait for.
func (d *testDatabase) holdSnapshot() pgx.Tx {
	tx, err := d.connect().BeginTx(d.t.Context(), pgx.TxOptions{IsoLevel: pgx.RepeatableRead})
	d.NoError(err)
	_, err = tx.Exec(d.t.Context(), `SELECT 1`)
	d.NoError(err)
	return tx
}

func TestIndexBuildBlocksNoWrite(t *testing.T) {
	d := newTestDatabase(t)
	d.applyFirstRelease()
	reader := d.holdSnapshot()
	copies := d.startApply(files, 3)
	d.waitForRow(findIndexBuild)
	d.exec(`SET lock_timeout = '1s'; DELETE FROM entries`)
	d.NoError(reader.Rollback(t.Context()))
	d.NoError(copies.Wait())
	d.requireAllApplied()
}

func TestInterruptedIndexBuildIsRepeated(t *testing.T) {
	d := newTestDatabase(t)
	reader := d.holdSnapshot()
	interrupted := d.startApply(files, 1)
	d.waitForRow(findIndexBuild)
	d.exec(`SELECT pg_cancel_backend(pid::integer) FROM (` + findIndexBuild + `) build`)
	d.Error(interrupted.Wait())
	d.NotEmpty(d.queryStrings(`SELECT indexrelid::text FROM pg_index WHERE NOT indisvalid`))
	d.NoError(reader.Rollback(t.Context()))
	d.NoError(d.apply(files))
	d.requireAllApplied()
}

func TestMigrationYieldsToALongTransactionAndRetries(t *testing.T) {
	d := newTestDatabase(t)
	d.applyFirstRelease()
	reader := d.holdSnapshot()
	_, err := reader.Exec(t.Context(), `SELECT FROM holds`)
	d.NoError(err)
	copies := d.startApply(files, 1)
	d.waitForRow(`SELECT pid::text FROM pg_locks WHERE NOT granted AND relation = 'holds'::regclass
		AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`)
	d.exec(`SET lock_timeout = '30s'; SELECT FROM holds`)
	d.NoError(reader.Rollback(t.Context()))
	d.NoError(copies.Wait())
	d.requireAllApplied()
}

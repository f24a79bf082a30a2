package e2e

import (
	"fmt"
	"log/slog"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/docket/docket/cmd/docket/host"
	"github.com/docket/docket/internal/postgres"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// withDatabaseDefault gives a store's database a setting before the host connects.
func withDatabaseDefault(name, value string) func(*host.Config) {
	return func(c *host.Config) {
		adminExec(fmt.Sprintf(`ALTER DATABASE %s SET %s = '%s'`, c.TemporalNamespace, name, value))
	}
}

func TestTransactionsOverrideUnsafeDatabaseDefaults(t *testing.T) {
	t.Parallel()
	f := own(t, func(c *host.Config) {
		withDatabaseDefault("default_transaction_isolation", "serializable")(c)
		withDatabaseDefault("synchronous_commit", "off")(c)
		withDatabaseDefault("bytea_output", "escape")(c)
		withDatabaseDefault("TimeZone", "Pacific/Kiritimati")(c)
		withDatabaseDefault("DateStyle", "SQL, DMY")(c)
	})
	f.exec(`
		CREATE TABLE observed (table_name text, isolation text, synchronous_commit text);
		CREATE FUNCTION observe() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			INSERT INTO observed VALUES (TG_TABLE_NAME, current_setting('transaction_isolation'), current_setting('synchronous_commit'));
			RETURN NULL;
		END $$`)
	for _, table := range []string{"revisions", "operations", "placements", "holds", "retentions", "purges", "schemas", "policies", "grants"} {
		f.exec(`CREATE TRIGGER observe AFTER INSERT ON ` + table + ` FOR EACH ROW EXECUTE FUNCTION observe()`)
	}

	f.register(acmeSchema())
	f.setPolicy(`protect_linked: true`)
	f.file("held", noise(100_000))
	f.docket("hold", "add", "held", "--reason", "r").ok()
	f.docket("retain", "held", "--until", "2100-01-01").ok()
	f.file("purged", []byte(secret))
	f.purge(f.at("purged"))
	f.Empty(f.traces())
	f.Positive(f.count(`observed`))
	f.Zero(f.count(`observed WHERE isolation <> 'read committed'`))
	// Staging does not wait for the disk. The commit that follows it does.
	f.Zero(f.count(`observed WHERE synchronous_commit <> 'on' AND table_name NOT IN ('operations', 'placements')`))

	var competing []*repov2.SaveDocumentRequest
	for i := range 6 {
		competing = append(competing, f.request(f.titled("raced", fmt.Sprint(i)), 0))
	}
	results := f.race(competing...)
	f.Equal(5, results[repov2.Reason_REVISION_CONFLICT.String()], "%v", results)
}

func TestPurgedTextIsNotInPlannerStatistics(t *testing.T) {
	t.Parallel()
	f := own(t, nil)
	var saves []any
	for i := range 200 {
		saves = append(saves, f.request(f.titled(fmt.Sprint(i), fmt.Sprint("title ", i)), 0))
	}
	// The greatest value of a column is always a bound of its histogram.
	f.bulk(append(saves, f.request(f.titled("z", "zzz"+secret), 0))...)
	f.indexed()
	f.exec(`ANALYZE`)
	f.NotEmpty(f.traces())
	f.purge(f.at("z"))
	f.Empty(f.traces())
}

func TestIndexBuildOutlastsTheDatabasesStatementTimeout(t *testing.T) {
	t.Parallel()
	f, name := bareFixture(t), newName()
	adminExec(`CREATE DATABASE ` + name)
	f.db = must(pgxpool.New(f.ctx, databaseURL(dev, name)))
	defer f.db.Close()
	// A concurrent index build waits for this snapshot.
	reader := must(f.db.BeginTx(f.ctx, pgx.TxOptions{IsoLevel: pgx.RepeatableRead}))
	defer func() { _ = reader.Rollback(f.ctx) }()
	must(reader.Exec(f.ctx, `SELECT 1`))
	adminExec(`ALTER DATABASE ` + name + ` SET statement_timeout = '2s'`)

	opened := make(chan error, 1)
	go func() {
		migrated, err := postgres.Open(f.ctx, databaseURL(dev, name), slog.New(slog.DiscardHandler))
		if err == nil {
			migrated.Close()
		}
		opened <- err
	}()
	f.until("the build has outlasted the timeout", func() bool {
		return len(opened) > 0 ||
			f.count(`pg_stat_activity WHERE datname = $1 AND query LIKE 'CREATE INDEX%' AND query_start < now() - interval '3s'`, name) > 0
	})
	f.NoError(reader.Rollback(f.ctx))
	f.NoError(<-opened)
}

package migrations

import (
	"context"
	"database/sql"
	"io/fs"

	"github.com/pressly/goose/v3"
)

// baselineFile has no goose annotations, and a database of the first release has applied it without goose.
const baselineFile = "0001_catalog.sql"

// newBaseline returns migration 1, which runs baselineFile unless schema_migrations records it.
func newBaseline(source fs.FS) *goose.Migration {
	return goose.NewGoMigration(1, &goose.GoFunc{RunTx: func(ctx context.Context, tx *sql.Tx) error {
		// The first release migrates under this lock.
		_, err := tx.ExecContext(ctx, `
			SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
			SELECT pg_advisory_xact_lock(hashtext('docket migrations'));
			CREATE TABLE IF NOT EXISTS schema_migrations (
				name text PRIMARY KEY, applied_at timestamptz NOT NULL DEFAULT now())`)
		if err != nil {
			return err
		}
		// The store inserts the row again, with its checksum.
		var applied bool
		err = tx.QueryRowContext(ctx, `
			WITH adopted AS (DELETE FROM schema_migrations WHERE name = $1 RETURNING 1)
			SELECT EXISTS (TABLE adopted)`, baselineFile).Scan(&applied)
		if err != nil {
			return err
		}
		if !applied {
			if err := execFile(ctx, tx, source, baselineFile); err != nil {
				return err
			}
		}
		// NOT NULL also stops the first release from starting here, where its purges would ignore hold rules.
		_, err = tx.ExecContext(ctx, `ALTER TABLE schema_migrations ADD sha256 text NOT NULL`)
		return err
	}}, nil)
}

func execFile(ctx context.Context, tx *sql.Tx, source fs.FS, name string) error {
	statements, err := fs.ReadFile(source, name)
	if err != nil {
		return err
	}
	_, err = tx.ExecContext(ctx, string(statements))
	return err
}

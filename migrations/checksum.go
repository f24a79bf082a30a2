package migrations

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"fmt"
	"io/fs"

	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/database"
)

type migrationFile struct {
	name, sha256 string
}

// checksumStore is goose's version table. It also records each applied file's SHA-256 in schema_migrations.
type checksumStore struct {
	database.Store
	// files are by version.
	files map[int64]migrationFile
}

func newChecksumStore(source fs.FS) (*checksumStore, error) {
	versions, err := database.NewStore(database.DialectPostgres, goose.DefaultTablename)
	if err != nil {
		return nil, err
	}
	names, err := fs.Glob(source, "*.sql")
	if err != nil {
		return nil, err
	}
	store := &checksumStore{Store: versions, files: map[int64]migrationFile{}}
	for _, name := range names {
		version, err := goose.NumericComponent(name)
		if err != nil {
			return nil, fmt.Errorf("migration %s: %w", name, err)
		}
		content, err := fs.ReadFile(source, name)
		if err != nil {
			return nil, err
		}
		store.files[version] = migrationFile{name: name, sha256: fmt.Sprintf("%x", sha256.Sum256(content))}
	}
	return store, nil
}

// Insert records a version and its checksum in one statement, since a migration may run outside a transaction.
// The primary key on name keeps a copy whose lease has expired from committing a migration a second time.
func (s *checksumStore) Insert(ctx context.Context, db database.DBTxConn, req database.InsertRequest) error {
	if req.Version == 0 {
		return s.Store.Insert(ctx, db, req)
	}
	file := s.files[req.Version]
	_, err := db.ExecContext(ctx, `
		WITH checksum AS (INSERT INTO schema_migrations (name, sha256) VALUES ($1, $2))
		INSERT INTO `+s.Tablename()+` (version_id, is_applied) VALUES ($3, true)`, file.name, file.sha256, req.Version)
	return err
}

// verify returns an error if the database has applied a file that this program lacks, or has with other content.
func (s *checksumStore) verify(ctx context.Context, db *sql.DB) error {
	checksums := map[string]string{}
	for _, file := range s.files {
		checksums[file.name] = file.sha256
	}
	rows, err := db.QueryContext(ctx, `SELECT name, sha256 FROM schema_migrations ORDER BY name`)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		var applied migrationFile
		if err := rows.Scan(&applied.name, &applied.sha256); err != nil {
			return err
		}
		actual, known := checksums[applied.name]
		if !known {
			return fmt.Errorf("the database has applied migration %s, which this version of Docket lacks; "+
				"run the version that applied it, or a later one", applied.name)
		}
		if actual != applied.sha256 {
			return fmt.Errorf("migration %s has changed since it was applied: expected SHA-256 %s, got %s; "+
				"restore the file, and put the change in a new migration", applied.name, applied.sha256, actual)
		}
	}
	return rows.Err()
}

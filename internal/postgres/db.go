// Package postgres has the connection pool, transactions, column conversions and error classification.
// It owns no table.
package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// DB is a pool of connections to one database.
type DB struct {
	pool *pgxpool.Pool
}

// Close waits for the connections in use, and closes them all.
func (db *DB) Close() { db.pool.Close() }

// Ping reports whether the database answers.
func (db *DB) Ping(ctx context.Context) error { return classifyError(ctx, db.pool.Ping(ctx)) }

// GetPoolStats returns the state of the connection pool.
func (db *DB) GetPoolStats() *pgxpool.Stat { return db.pool.Stat() }

// Write runs one statement as a transaction of its own, and calls each for every row.
func (db *DB) Write(ctx context.Context, each func(pgx.Row) error, sql string, args ...any) error {
	return db.runTransaction(ctx, `SELECT set_required_settings()`, func(tx *Tx) error {
		tx.Query(each, sql, args...)
		return nil
	})
}

// Query is Write for a SELECT that takes no lock. Its result is the same under every isolation level, so it needs no BEGIN.
func (db *DB) Query(ctx context.Context, each func(pgx.Row) error, sql string, args ...any) error {
	rows, err := db.pool.Query(ctx, sql, args...)
	if err == nil {
		err = scanRows(rows, each)
	}
	return classifyError(ctx, err)
}

// QueryByKey runs one query as a transaction of its own, planned as Transact's are.
func (db *DB) QueryByKey(ctx context.Context, each func(pgx.Row) error, sql string, args ...any) error {
	return db.Transact(ctx, func(tx *Tx) error {
		tx.Query(each, sql, args...)
		return nil
	})
}

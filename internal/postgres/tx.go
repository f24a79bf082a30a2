package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// idleStatus is the protocol's status of a connection that is in no transaction.
const idleStatus = 'I'

// Tx is a transaction whose statements wait in a queue, so that many travel in
// one round trip. Their results arrive at the next Flush.
type Tx struct {
	conn  *pgxpool.Conn
	batch *pgx.Batch
}

// Transact runs work in a transaction and commits it. Work that never calls
// Flush costs a single round trip. After an UNAVAILABLE error the transaction
// may have committed all the same.
func (db *DB) Transact(ctx context.Context, work func(*Tx) error) error {
	return db.runTransaction(ctx, `SELECT set_required_settings(), by_key()`, work)
}

func (db *DB) runTransaction(ctx context.Context, settingsSQL string, work func(*Tx) error) error {
	conn, err := db.pool.Acquire(ctx)
	if err != nil {
		return classifyError(ctx, err)
	}
	defer conn.Release()
	tx := &Tx{conn: conn, batch: &pgx.Batch{}}
	// Every locking protocol here reads after it has locked, and needs that statement to take a new snapshot.
	tx.Exec(`BEGIN ISOLATION LEVEL READ COMMITTED`)
	tx.Exec(settingsSQL)
	err = work(tx)
	if err == nil {
		tx.Exec(`COMMIT`)
		err = tx.Flush(ctx)
	}
	if err != nil && conn.Conn().PgConn().TxStatus() != idleStatus {
		// If this fails too, the pool discards the connection, which rolls back.
		_, _ = conn.Exec(ctx, `ROLLBACK`)
	}
	return err
}

// Exec queues a statement.
func (tx *Tx) Exec(sql string, args ...any) {
	tx.batch.Queue(sql, args...)
}

// Query queues a statement. The flush calls each for every row.
func (tx *Tx) Query(each func(pgx.Row) error, sql string, args ...any) {
	tx.batch.Queue(sql, args...).Query(func(rows pgx.Rows) error { return scanRows(rows, each) })
}

// Flush runs the queued statements, and keeps the transaction open.
func (tx *Tx) Flush(ctx context.Context) error {
	batch := tx.batch
	tx.batch = &pgx.Batch{}
	return classifyError(ctx, tx.conn.SendBatch(ctx, batch).Close())
}

// ReadClock reads the database's clock. After the locks, that keeps a document's commit times in order.
func (tx *Tx) ReadClock(now *time.Time) {
	tx.Query(Into(now), `SELECT clock_timestamp()`)
}

// Package search keeps an index of the words in current revisions, and answers queries from it.
//
// The index is in Postgres, as segments of postings that are written whole and merged. A GIN index over tsvectors costs
// more than the bulk save that it follows, must read every match to rank it, and keeps a word after its purge.
package search

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/feed"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/postgres"
	"github.com/docket/docket/internal/projection"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

const (
	eventBatchSize = 2048
	// A pass that has had work takes longer with its pause, so that a steady load makes few and large segments.
	minPollInterval, maxPollInterval = 100 * time.Millisecond, 500 * time.Millisecond
	// leaseDuration only keeps copies from doing the same work. The index is right whoever lands what.
	leaseDuration = 5 * time.Second
	// Text is read again after these delays. Damaged bytes may be restored from a backup.
	unavailableRetryDelay = 15 * time.Second
	damagedRetryDelay     = time.Hour
)

// Indexer keeps the search index up to date with the feed. It owns the tables whose names begin with search_.
type Indexer struct {
	db      *postgres.DB
	catalog *catalog.Catalog
	feed    *feed.Feed
	fetcher *TextFetcher
	log     *slog.Logger
}

var _ projection.Follower = (*Indexer)(nil)

// NewIndexer returns an indexer. It does nothing until Run is called.
func NewIndexer(db *postgres.DB, cat *catalog.Catalog, events *feed.Feed, fetcher *TextFetcher, log *slog.Logger) *Indexer {
	return &Indexer{db: db, catalog: cat, feed: events, fetcher: fetcher, log: log}
}

// GetTables implements projection.Projection.
func (*Indexer) GetTables() []string {
	return []string{"search_indexes", "search_texts", "search_segments", "search_blocks"}
}

// Rebuild implements projection.Follower.
func (x *Indexer) Rebuild(ctx context.Context, accountID string, addresses []*repov2.NodeAddress) error {
	return x.indexDocuments(ctx, accountID, addresses, true)
}

// Run keeps the index abreast of the feed until the context ends.
func (x *Indexer) Run(ctx context.Context) {
	var reported string
	for ctx.Err() == nil {
		start := time.Now()
		more, err := x.indexAllAccounts(ctx)
		pause := max(minPollInterval, min(5*time.Since(start), maxPollInterval-time.Since(start)))
		if err == nil {
			reported = ""
		} else if cause := errs.From(err).Code(); cause != reported && ctx.Err() == nil {
			x.log.Error("indexing failed, and is tried again", "cause", cause)
			reported = cause
		}
		if !more {
			select {
			case <-ctx.Done():
			case <-time.After(pause):
			}
		}
	}
}

// indexAllAccounts gives a turn to each account that has work, and reports whether any has more. One that fails holds up no other.
func (x *Indexer) indexAllAccounts(ctx context.Context) (more bool, err error) {
	var accounts, outdated []string
	if err = x.feed.SequenceEvents(ctx); err == nil {
		err = x.db.QueryByKey(ctx, postgres.Into(&accounts, &outdated), `
			SELECT ARRAY(
				SELECT account_id FROM feed_heads LEFT JOIN search_indexes USING (account_id) WHERE head > coalesce(followed, 0)
				UNION SELECT account_id FROM search_texts WHERE retry_at < now()),
				ARRAY(SELECT account_id FROM search_indexes WHERE stemmer_version <> postgres_major_version())`)
	}
	for _, account := range outdated {
		err = cmp.Or(err, x.invalidateStems(ctx, account))
	}
	for _, account := range accounts {
		var full bool
		// The event that caused a panic would cause it again after each restart.
		failure := errs.CatchPanic(func() (err error) {
			full, err = x.indexAccount(ctx, account)
			return err
		})
		more, err = more || (full && failure == nil), cmp.Or(err, failure)
	}
	return more, err
}

// invalidateStems has an account's stemmed texts indexed again, since each major version of Postgres may stem differently.
func (x *Indexer) invalidateStems(ctx context.Context, account string) error {
	return x.db.Transact(ctx, func(tx *postgres.Tx) error {
		lockIndex(tx, account)
		tx.Exec(`
			WITH invalidated AS (
				UPDATE search_texts t SET sources = '' FROM search_segments s, search_indexes i
				WHERE i.account_id = $1 AND stemmer_version <> postgres_major_version()
					AND s.account_id = $1 AND languages <> '{""}'
					AND t.account_id = $1 AND text_id BETWEEN first_text AND last_text RETURNING 1)
			UPDATE search_indexes SET stemmer_version = postgres_major_version(),
				followed = CASE WHEN EXISTS (TABLE invalidated) THEN 0 ELSE followed END
			WHERE account_id = $1`, account)
		return nil
	})
}

// indexAccount indexes the documents of an account's next events, and a few whose text could not be read before.
func (x *Indexer) indexAccount(ctx context.Context, account string) (full bool, _ error) {
	var (
		after   = int64(-1)
		retries [][]byte
	)
	err := x.db.Transact(ctx, func(tx *postgres.Tx) error {
		tx.Exec(`SET LOCAL synchronous_commit = off`)
		tx.Query(postgres.Into(&after), `
			INSERT INTO search_indexes AS i (account_id, leased_until) VALUES ($1, now() + $2::interval)
			ON CONFLICT (account_id) DO UPDATE SET leased_until = excluded.leased_until WHERE i.leased_until < now() RETURNING followed`, account, leaseDuration)
		tx.Query(postgres.Into(&retries), `SELECT ARRAY(SELECT call_number FROM search_texts WHERE retry_at < now() AND account_id = $1 ORDER BY retry_at LIMIT 256)`, account)
		return nil
	})
	if err != nil || after < 0 {
		return false, err
	}
	addresses, through, err := x.feed.ListChangedDocuments(ctx, account, after, eventBatchSize)
	for _, call := range retries {
		addresses = append(addresses, document.ParseCallNumber(string(call)))
	}
	if err == nil {
		err = x.indexDocuments(ctx, account, addresses, false)
	}
	if err != nil {
		return false, err
	}
	return through-after == eventBatchSize, x.db.Transact(ctx, func(tx *postgres.Tx) error {
		tx.Exec(`SET LOCAL synchronous_commit = off`)
		tx.Exec(`UPDATE search_indexes SET followed = greatest(followed, $2), leased_until = '-infinity' WHERE account_id = $1`, account, through)
		return nil
	})
}

// GetStatus says how far the index of an account, or with none of any, is behind what has committed.
func (x *Indexer) GetStatus(ctx context.Context, account string) (*docketv1.GetIndexStatusResponse, error) {
	var (
		reply docketv1.GetIndexStatusResponse
		lag   time.Duration
	)
	err := x.db.Query(ctx, postgres.Into(&reply.PendingEvents, &lag), `
		SELECT coalesce(sum(count), 0), greatest(now() - min(at), '0') FROM (
			SELECT count(*), min(at) FROM events WHERE $1 IN ('', account_id)
			UNION ALL
			SELECT head - coalesce(followed, 0), (SELECT at FROM feed WHERE account_id = h.account_id AND sequence = coalesce(followed, 0) + 1)
			FROM feed_heads h LEFT JOIN search_indexes USING (account_id) WHERE $1 IN ('', account_id) AND head > coalesce(followed, 0)) behind (count, at)`, account)
	reply.Lag = durationpb.New(lag)
	return &reply, err
}

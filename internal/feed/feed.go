// Package feed numbers the events that commits leave, and serves them in that order.
package feed

import (
	"context"
	"sync"

	"github.com/jackc/pgx/v5"

	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/postgres"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// sequenceBatchSize bounds one transaction of the sequencer.
const sequenceBatchSize = 10_000

// Feed is the events of one catalog.
type Feed struct {
	db      *postgres.DB
	closed  chan struct{}
	polling sync.WaitGroup

	mutex sync.Mutex
	// waiters is nil while nothing polls for them.
	waiters map[*waiter]bool
}

// New returns the feed in a catalog.
func New(db *postgres.DB) *Feed { return &Feed{db: db, closed: make(chan struct{})} }

// SequenceEvents moves into the feed every event that has committed. Any copy may do that, one at a time, so numbers become visible in their order.
// A document's events keep their order, since each drew its id under the document's lock.
func (f *Feed) SequenceEvents(ctx context.Context) error {
	var last int64
	err := f.db.Query(ctx, postgres.Into(&last), `SELECT coalesce(max(event_id), 0) FROM events`)
	for more := last > 0; more && err == nil; {
		err = f.db.Transact(ctx, func(tx *postgres.Tx) error {
			tx.Exec(`SELECT pg_advisory_xact_lock(hashtextextended('feed', 0))`)
			// A later statement, so that it sees what the lock's last holder has done.
			tx.Query(postgres.Into(&more), `
				WITH taken AS (`+catalog.DequeueEventsSQL+`),
				numbered AS (
					INSERT INTO feed (account_id, sequence, kind, document_id, revision, at)
					SELECT account_id, coalesce((SELECT head FROM feed_heads WHERE account_id = t.account_id), 0) + row_number() OVER (PARTITION BY account_id ORDER BY event_id),
						kind, document_id, revision, at
					FROM taken t RETURNING account_id, sequence),
				heads AS (
					INSERT INTO feed_heads SELECT account_id, max(sequence) FROM numbered GROUP BY account_id
					ON CONFLICT (account_id) DO UPDATE SET head = excluded.head)
				SELECT count(*) = $2 FROM taken`, last, sequenceBatchSize)
			return nil
		})
	}
	return err
}

// RecordPurgedRules keeps digests of who may read some locked documents, which a purge is about to forget.
func RecordPurgedRules(tx *postgres.Tx, documentIDs []int64) {
	tx.Exec(`
		INSERT INTO purged_rules SELECT document_id, revision, digests(readers), digests(denied) FROM ruled_documents
		WHERE document_id = ANY($1::bigint[]) AND revision > purged_through`, documentIDs)
}

// ListChangedDocuments returns the documents that an account's next events are about, and the number of the last of those.
func (f *Feed) ListChangedDocuments(ctx context.Context, account string, after int64, events int) (addresses []*repov2.NodeAddress, through int64, _ error) {
	through = after
	err := f.db.QueryByKey(ctx, func(row pgx.Row) error {
		a := &repov2.NodeAddress{AccountId: account}
		addresses = append(addresses, a)
		return row.Scan(&through, &a.GraphId, &a.GraphAddressId, &a.DocId)
	}, `
		SELECT last, graph_id, graph_address_id, doc_id
		FROM (SELECT document_id, max(sequence) last FROM feed WHERE account_id = $1 AND sequence > $2 AND sequence <= $3 GROUP BY document_id) e
		CROSS JOIN LATERAL (SELECT * FROM documents WHERE document_id = e.document_id LIMIT 1) d ORDER BY last`, account, after, after+int64(events))
	return addresses, through, err
}

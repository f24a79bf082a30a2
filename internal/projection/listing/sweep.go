package listing

import (
	"context"

	"github.com/docket/docket/internal/postgres"
)

// DeleteOrphanPostings deletes those postings of an account that no entry has. It calls progress as it goes.
func (l *Lister) DeleteOrphanPostings(ctx context.Context, account string, progress func()) error {
	const batchSize = 5000
	after, end := newTermBuilder(account).span(0, 0xfe)
	for afterCall, more := []byte{}, true; more; progress() {
		more = false
		if err := l.db.QueryByKey(ctx, postgres.Into(&after, &afterCall, &more), `
			WITH batch AS (
				SELECT ctid tid, * FROM postings WHERE (term, call_number) > ($1, $2) AND term < $3 ORDER BY term, call_number LIMIT $4),
			strays AS (
				DELETE FROM postings WHERE ctid = ANY(ARRAY(
					SELECT tid FROM batch s WHERE (SELECT term = ANY(terms) FROM entries WHERE call_number = s.call_number) IS NOT TRUE)))
			SELECT term, call_number, true FROM batch ORDER BY term DESC, call_number DESC LIMIT 1`, after, afterCall, end, batchSize); err != nil {
			return err
		}
	}
	return nil
}

package search

import (
	"context"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/platform/xslices"
	"github.com/docket/docket/internal/postgres"
	"github.com/docket/docket/internal/search/index"
	storagev1 "github.com/docket/docket/proto/docket/storage/v1"
)

// lockIndex takes an account's index for one transaction. A purge takes it too, after the documents, so whichever comes second sees the first.
// The indexer locks no document.
func lockIndex(tx *postgres.Tx, account string) {
	tx.Exec(`SELECT pg_advisory_xact_lock(hashtextextended('search:' || $1::text, 0))`, account)
}

// commitBatch writes what a batch has of the revisions that are unpurged, and not older than what the index has.
// One that is no longer current is written too: otherwise a document that is saved often would never be indexed.
func (x *Indexer) commitBatch(ctx context.Context, account string, b *batch) error {
	all := slices.Concat(b.fresh, b.wordless, b.kept)
	if len(all) == 0 {
		return nil
	}
	blocks, err := b.build(ctx, x.db)
	if err != nil {
		return err
	}
	err = x.db.Transact(ctx, func(tx *postgres.Tx) error {
		var (
			writable, isIndexed []bool
			first               int64
		)
		// What a crash loses of this, it loses of the place in the feed too, since that is written after.
		tx.Exec(`SET LOCAL synchronous_commit = off`)
		lockIndex(tx, account)
		tx.Query(postgres.Into(&writable, &isIndexed), `
			SELECT array_agg(q.revision > (SELECT purged_through FROM documents WHERE document_id = q.document_id)
					AND (t.revision > q.revision) IS NOT TRUE ORDER BY n),
				array_agg(t.revision IS NOT NULL ORDER BY n)
			FROM unnest($1::bigint[], $2::bigint[], $3::bytea[]) WITH ORDINALITY q (document_id, revision, call_number, n)
			LEFT JOIN LATERAL (SELECT revision FROM search_texts WHERE call_number = q.call_number AND revision IS NOT NULL LIMIT 1) t ON true`,
			xslices.Map(all, func(t *text) int64 { return t.revision.Head.DocumentID }), getRevisionNumbers(all), getCallNumbers(all))
		postponed := findPostponed(tx, b.fresh)
		tx.Query(postgres.Into(&first), `
			INSERT INTO search_indexes AS i (account_id, next_text) VALUES ($1, $2)
			ON CONFLICT (account_id) DO UPDATE SET next_text = i.next_text + $2 RETURNING next_text - $2`, account, len(b.fresh))
		if err := tx.Flush(ctx); err != nil {
			return err
		}
		var replaced, kept []*text
		for i, t := range all {
			writable[i] = writable[i] && !postponed[t]
			if writable[i] && i >= len(all)-len(b.kept) {
				kept = append(kept, t)
			} else if writable[i] && isIndexed[i] {
				replaced = append(replaced, t)
			}
		}
		scheduleRetry(tx, slices.Collect(maps.Keys(postponed)))
		markReplaced(tx, account, replaced)
		insertTexts(tx, account, first, b.fresh, writable, blocks)
		return advanceRevisions(ctx, tx, kept)
	})
	if err != nil {
		return err
	}
	return x.compact(ctx, account)
}

// findPostponed has the next flush find the texts that could not read an object whose words the index has.
// Replacing those words would lose them, so the earlier text stays until the object can be read.
func findPostponed(tx *postgres.Tx, texts []*text) map[*text]bool {
	postponed := map[*text]bool{}
	texts = slices.DeleteFunc(slices.Clone(texts), func(t *text) bool { return len(t.unavailable) == 0 })
	if len(texts) == 0 {
		return postponed
	}
	tx.Query(func(row pgx.Row) error {
		var (
			n      int
			layout *storagev1.TextLayout
		)
		if err := row.Scan(&n, postgres.Decoded(&layout)); err != nil {
			return err
		}
		if t := texts[n-1]; slices.ContainsFunc(layout.GetSources(), t.isUnavailable) {
			postponed[t] = true
		}
		return nil
	}, `
		SELECT n, layout FROM unnest($1::bytea[]) WITH ORDINALITY q (call_number, n)
		CROSS JOIN LATERAL (SELECT layout FROM search_texts WHERE call_number = q.call_number AND revision IS NOT NULL LIMIT 1) t`,
		getCallNumbers(texts))
	return postponed
}

// scheduleRetry has the indexer read some documents again soon.
func scheduleRetry(tx *postgres.Tx, texts []*text) {
	if len(texts) > 0 {
		tx.Exec(`UPDATE search_texts SET retry_at = now() + $2::interval WHERE call_number = ANY($1::bytea[]) AND revision IS NOT NULL`,
			getCallNumbers(texts), unavailableRetryDelay)
	}
}

func getRevisionNumbers(texts []*text) []int64 {
	return xslices.Map(texts, func(t *text) int64 { return t.revision.Accession.GetRevision() })
}

// segmentOfTextSQL finds the segment of the account $1 that has the text of a row t.
const segmentOfTextSQL = `(SELECT segment_id FROM search_segments WHERE account_id = $1 AND first_text <= t.text_id AND last_text >= t.text_id ORDER BY first_text DESC LIMIT 1)`

// markReplaced ends the texts that some documents have. Their postings go when their segments are merged.
func markReplaced(tx *postgres.Tx, account string, texts []*text) {
	if len(texts) == 0 {
		return
	}
	tx.Exec(`
		WITH t AS (UPDATE search_texts SET revision = NULL, layout = '', retry_at = NULL WHERE call_number = ANY($2::bytea[]) AND revision IS NOT NULL RETURNING text_id, weight)
		UPDATE search_segments s SET dead_weight = dead_weight + dead.weight
		FROM (SELECT `+segmentOfTextSQL+`, sum(weight) FROM t GROUP BY 1) dead (segment_id, weight) WHERE s.segment_id = dead.segment_id`, account, getCallNumbers(texts))
}

// insertTexts numbers texts from first on, and writes those that are writable.
func insertTexts(tx *postgres.Tx, account string, first int64, texts []*text, writable []bool, blocks []index.Block) {
	var (
		added        []*text
		ids, weights []int64
		s            = segment{first: first, last: first + int64(len(texts)) - 1}
		stale        = map[int64]bool{}
	)
	for i, t := range texts {
		if id, weight := first+int64(i), int64(t.words)+1; writable[i] {
			added, ids, weights = append(added, t), append(ids, id), append(weights, weight)
			s.weight, s.languages = s.weight+weight, append(s.languages, t.layout.GetLanguage())
		} else {
			stale[id] = true
		}
	}
	if len(stale) > 0 {
		blocks = index.Merge([]index.Segment{{First: first, Blocks: xslices.Map(blocks, getBlockData)}}, stale)
	}
	s.write(tx, account, blocks)
	tx.Exec(`
		INSERT INTO search_texts (account_id, text_id, call_number, revision, weight, sources, layout, retry_at)
		SELECT $1, text_id, call_number, revision, weight, sources, coalesce(layout, ''), CASE WHEN partial THEN coalesce(now() + retry_delay, 'infinity') END
		FROM unnest($2::bigint[], $3::bytea[], $4::bigint[], $5::bigint[], $6::bytea[], $7::bytea[], $8::interval[], $9::boolean[])
			q (text_id, call_number, revision, weight, sources, layout, retry_delay, partial)`,
		account, ids, getCallNumbers(added), getRevisionNumbers(added), weights,
		xslices.Map(added, func(t *text) []byte { return t.digest }), xslices.Map(added, func(t *text) []byte { return postgres.Encode(t.layout) }),
		xslices.Map(added, (*text).getRetryDelay), xslices.Map(added, func(t *text) bool { return t.partial }))
}

// advanceRevisions has the texts of some documents stand for their new revisions.
func advanceRevisions(ctx context.Context, tx *postgres.Tx, texts []*text) error {
	if len(texts) == 0 {
		return nil
	}
	var carried int
	tx.Query(postgres.Into(&carried), `
		WITH carried AS (
			UPDATE search_texts t SET revision = q.revision FROM unnest($1::bytea[], $2::bigint[], $3::bytea[]) q (call_number, revision, sources)
			WHERE t.call_number = q.call_number AND t.revision IS NOT NULL AND t.sources = q.sources RETURNING 1)
		SELECT count(*) FROM carried`, getCallNumbers(texts), getRevisionNumbers(texts), xslices.Map(texts, func(t *text) []byte { return t.digest }))
	if err := tx.Flush(ctx); err != nil || carried == len(texts) {
		return err
	}
	return errs.NewUnavailable("the search index", "another copy has indexed the same documents")
}

package search

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/platform/xslices"
	"github.com/docket/docket/internal/postgres"
	"github.com/docket/docket/internal/search/index"
)

// Erase implements projection.Projection. It erases the words of every revision, and flushes tx.
func (*Indexer) Erase(ctx context.Context, tx *postgres.Tx, account string, documents []*catalog.Document) error {
	var texts, segments []int64
	lockIndex(tx, account)
	tx.Query(postgres.Into(&texts, &segments), `
		WITH t AS (DELETE FROM search_texts WHERE call_number = ANY($2::bytea[]) RETURNING text_id, weight, revision),
		lighter AS (
			UPDATE search_segments s SET weight = s.weight - gone.weight, dead_weight = dead_weight - coalesce(gone.dead, 0)
			FROM (SELECT `+segmentOfTextSQL+`, sum(weight), sum(weight) FILTER (WHERE revision IS NULL) FROM t GROUP BY 1) gone (segment_id, weight, dead)
			WHERE s.segment_id = gone.segment_id RETURNING s.segment_id)
		SELECT ARRAY(SELECT text_id FROM t), ARRAY(TABLE lighter)`,
		account, xslices.Map(documents, func(d *catalog.Document) []byte { return []byte(document.CallNumber(d.Address)) }))
	err := tx.Flush(ctx)
	for i, gone := 0, xslices.NewSet(texts); err == nil && i < len(segments); i++ {
		err = removePostings(ctx, tx, segments[i], gone)
	}
	return err
}

// removePostings writes anew those blocks of a segment that have postings of some texts.
func removePostings(ctx context.Context, tx *postgres.Tx, segmentID int64, without map[int64]bool) error {
	var (
		old    []int64
		sifted []index.Block
		saved  int64
	)
	tx.Query(func(row pgx.Row) error {
		var (
			first, last int64
			data        pgtype.DriverBytes
		)
		if err := row.Scan(&first, &last, &data); err != nil {
			return err
		}
		if now := index.Merge([]index.Segment{{First: first, Blocks: [][]byte{data}}}, without); sumBlockSizes(now) != int64(len(data)) {
			old, sifted, saved = append(old, last), append(sifted, now...), saved+int64(len(data))-sumBlockSizes(now)
		}
		return nil
	}, `SELECT (SELECT first_text FROM search_segments WHERE segment_id = $1), last_term, postings FROM search_blocks WHERE segment_id = $1`, segmentID)
	if err := tx.Flush(ctx); err != nil {
		return err
	}
	tx.Exec(`DELETE FROM search_blocks WHERE segment_id = $1 AND last_term = ANY($2::bigint[])`, segmentID, old)
	tx.Exec(`WITH s AS (UPDATE search_segments SET size = size - $7 WHERE segment_id = $6 RETURNING segment_id) `+insertBlocks, blockColumns(sifted, segmentID, saved)...)
	tx.Exec(`DELETE FROM search_segments WHERE segment_id = $1 AND weight = 0`, segmentID)
	return tx.Flush(ctx)
}

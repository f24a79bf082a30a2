package search

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/docket/docket/internal/platform/xslices"
	"github.com/docket/docket/internal/postgres"
	"github.com/docket/docket/internal/search/index"
)

const (
	// maxMerged bounds what a merge holds, and what a purge has to read.
	maxMerged = 16 << 20
	// growth is how many times its largest segment a merge must make, so that a posting is written only a few times.
	growth = 3
)

// segment is a row of search_segments.
type segment struct {
	id, first, last, size, weight, dead int64
	languages                           []string
}

// live is about the size that a merge would leave of it.
func (s segment) live() int64 { return 1 + s.size*(s.weight-s.dead)/max(s.weight, 1) }

func getBlockData(b index.Block) []byte { return b.Data }

func sumBlockSizes(blocks []index.Block) (size int64) {
	for _, b := range blocks {
		size += int64(len(b.Data))
	}
	return size
}

// insertBlocks gives the segment s the blocks whose columns are the first five arguments.
const insertBlocks = `
	INSERT INTO search_blocks (segment_id, first_term, last_term, postings)
	SELECT (SELECT segment_id FROM s), first_term, last_term, substr($5::bytea, first, last - first + 1)
	FROM unnest($1::bigint[], $2::bigint[], $3::int[], $4::int[]) q (first_term, last_term, first, last)`

func blockColumns(blocks []index.Block, more ...any) []any {
	data := postgres.PackBytes(blocks, getBlockData)
	return append([]any{
		xslices.Map(blocks, func(b index.Block) int64 { return b.First }), xslices.Map(blocks, func(b index.Block) int64 { return b.Last }),
		data.First, data.Last, data.Values,
	}, more...)
}

// write adds a segment, unless it has no text.
func (s segment) write(tx *postgres.Tx, account string, blocks []index.Block) {
	if s.weight > 0 {
		tx.Exec(`WITH s AS (
			INSERT INTO search_segments (account_id, first_text, last_text, size, weight, languages) VALUES ($6, $7, $8, $9, $10, $11) RETURNING segment_id) `+insertBlocks,
			blockColumns(blocks, account, s.first, s.last, sumBlockSizes(blocks), s.weight, slices.Compact(slices.Sorted(slices.Values(s.languages))))...)
	}
}

// findMergeRun returns the next neighbours to merge: one that is mostly dead, or the longest run that grows enough.
func findMergeRun(segments []segment) (run []segment) {
	for i, start := range segments {
		if 2*start.dead > start.weight {
			return segments[i : i+1]
		}
		var total, largest int64
		for j, s := range segments[i:] {
			if total, largest = total+s.live(), max(largest, s.live()); total > maxMerged {
				break
			}
			if total >= growth*largest && j >= len(run) {
				run = segments[i : i+j+1]
			}
		}
	}
	return run
}

// compact merges an account's segments until no merge is worth making.
func (x *Indexer) compact(ctx context.Context, account string) (err error) {
	for merged := true; merged && err == nil; {
		err = x.db.Transact(ctx, func(tx *postgres.Tx) error {
			var segments []segment
			tx.Exec(`SET LOCAL synchronous_commit = off`)
			lockIndex(tx, account)
			tx.Query(func(row pgx.Row) error {
				var s segment
				err := row.Scan(&s.id, &s.first, &s.last, &s.size, &s.weight, &s.dead, &s.languages)
				segments = append(segments, s)
				return err
			}, `SELECT segment_id, first_text, last_text, size, weight, dead_weight, languages FROM search_segments WHERE account_id = $1 ORDER BY first_text`, account)
			if err := tx.Flush(ctx); err != nil {
				return err
			}
			run := findMergeRun(segments)
			if merged = len(run) > 0; !merged {
				return nil
			}
			return mergeSegments(ctx, tx, account, run)
		})
	}
	return err
}

// mergeSegments puts one segment in the place of some neighbours, without the texts that have been retired.
func mergeSegments(ctx context.Context, tx *postgres.Tx, account string, run []segment) error {
	var (
		whole  = segment{first: run[0].first, last: run[len(run)-1].last}
		inputs = make([]index.Segment, len(run))
		dead   []int64
	)
	for i, s := range run {
		inputs[i].First, whole.weight, whole.languages = s.first, whole.weight+s.weight-s.dead, append(whole.languages, s.languages...)
		if s.dead < s.weight {
			tx.Query(postgres.Into(&inputs[i].Blocks), `SELECT ARRAY(SELECT postings FROM search_blocks WHERE segment_id = $1 ORDER BY last_term)`, s.id)
		}
		tx.Exec(`WITH s AS (DELETE FROM search_segments WHERE segment_id = $1) DELETE FROM search_blocks WHERE segment_id = $1`, s.id)
	}
	tx.Query(postgres.Into(&dead), `
		WITH dead AS (DELETE FROM search_texts WHERE account_id = $1 AND text_id BETWEEN $2 AND $3 AND revision IS NULL RETURNING text_id) SELECT ARRAY(TABLE dead)`,
		account, whole.first, whole.last)
	if err := tx.Flush(ctx); err != nil {
		return err
	}
	whole.write(tx, account, index.Merge(inputs, xslices.NewSet(dead)))
	return nil
}

package search

import (
	"bytes"
	"container/heap"
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/platform/xslices"
	"github.com/docket/docket/internal/postgres"
	"github.com/docket/docket/internal/projection/listing"
	"github.com/docket/docket/internal/search/query"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	storagev1 "github.com/docket/docket/proto/docket/storage/v1"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

// maxCandidates is the most matches that one statement looks up.
const maxCandidates = 20_000

// hit is a match with its document.
type hit struct {
	// SearchHit and revision are set once the document is known to be in scope.
	*docketv1.SearchHit
	revision *catalog.Revision
	query.Match
	callNumber []byte
	// sources is the digest of the objects that were indexed.
	sources []byte
	layout  *storagev1.TextLayout
}

// pageSearch finds the hits of one page.
type pageSearch struct {
	searcher *Searcher
	account  string
	viewer   catalog.Viewer
	scope    *listing.Scope
	query    *query.Query
	// after is the last match of the previous page.
	after query.Match
	// matches are those that have yet to be checked, among the texts with ids below nextText.
	matches  query.Ranking
	nextText int64
	// hits are the matches that have been confirmed, in order.
	hits []*hit
}

// findHits returns the best matches that are current and in scope.
// It tries ever more of them, until it is less work to begin from the scope.
func (s *pageSearch) findHits(ctx context.Context, count int) ([]*hit, error) {
	if err := s.findMatches(ctx); err != nil {
		return nil, err
	}
	batchSize, narrowed := count+count/4, false
	for len(s.matches) > 0 && len(s.hits) < count {
		batch := make([]query.Match, min(batchSize, maxCandidates, len(s.matches)))
		for i := range batch {
			batch[i] = heap.Pop(&s.matches).(query.Match)
		}
		candidates, nextText, err := s.lookUpTexts(ctx, batch)
		if err != nil {
			return nil, err
		}
		if len(candidates) < len(batch) && nextText > s.nextText {
			if err := s.catchUp(ctx, nextText, candidates); err != nil {
				return nil, err
			}
			continue
		}
		confirmed, err := s.confirm(ctx, candidates, count-len(s.hits))
		if err != nil {
			return nil, err
		}
		s.hits = append(s.hits, confirmed...)
		batchSize = min(batchSize, len(s.matches))
		if !narrowed && len(s.hits) < count && len(s.matches) > 4*batchSize {
			narrowed, err = s.narrow(ctx, min(32*batchSize, len(s.matches)))
			if err != nil {
				return nil, err
			}
		}
		batchSize *= 4
	}
	return s.hits, nil
}

// catchUp adds the matches among the texts up to nextText, one of which may have replaced a text that had matched.
// They can rank anywhere, so the hits and the unconfirmed candidates go back among the matches.
func (s *pageSearch) catchUp(ctx context.Context, nextText int64, candidates []*hit) error {
	for _, h := range slices.Concat(s.hits, candidates) {
		s.matches = append(s.matches, h.Match)
	}
	s.hits = nil
	err := s.findMatches(ctx)
	s.nextText = max(s.nextText, nextText)
	return err
}

// narrow leaves only the matches in scope, if that has fewer documents than a limit.
func (s *pageSearch) narrow(ctx context.Context, limit int) (bool, error) {
	callNumbers, few, err := s.scope.ListIfFewer(ctx, limit)
	if err != nil || !few {
		return false, err
	}
	var (
		textIDs  []int64
		nextText int64
	)
	err = s.searcher.db.QueryByKey(ctx, postgres.Into(&textIDs, &nextText), `
		SELECT ARRAY(SELECT text_id FROM search_texts WHERE call_number = ANY($2::bytea[])), `+nextTextSQL,
		s.account, callNumbers)
	if err != nil {
		return false, err
	}
	if nextText > s.nextText {
		// A merge may have deleted the row of a text that has been replaced.
		if err := s.catchUp(ctx, nextText, nil); err != nil {
			return false, err
		}
	}
	inScope := xslices.NewSet(textIDs)
	s.matches = slices.DeleteFunc(s.matches, func(m query.Match) bool { return m.TextID < nextText && !inScope[m.TextID] })
	heap.Init(&s.matches)
	return true, nil
}

// lookUpTexts returns, in order, the matches whose texts have not been replaced, and the id of the index's next text.
func (s *pageSearch) lookUpTexts(ctx context.Context, matches []query.Match) (candidates []*hit, nextText int64, _ error) {
	err := s.searcher.db.Transact(ctx, func(tx *postgres.Tx) error {
		tx.Query(func(row pgx.Row) error {
			var (
				h hit
				n int
			)
			if err := row.Scan(&n, &h.callNumber, &h.sources, postgres.Decoded(&h.layout)); err != nil {
				return err
			}
			h.Match = matches[n-1]
			candidates = append(candidates, &h)
			return nil
		}, `
			SELECT n, call_number, sources, layout FROM unnest($2::bigint[]) WITH ORDINALITY q (text_id, n)
			CROSS JOIN LATERAL (SELECT * FROM search_texts WHERE account_id = $1 AND text_id = q.text_id LIMIT 1) t
			WHERE revision IS NOT NULL ORDER BY n`,
			s.account, xslices.Map(matches, func(m query.Match) int64 { return m.TextID }))
		tx.Query(postgres.Into(&nextText), `SELECT `+nextTextSQL, s.account)
		return nil
	})
	return candidates, nextText, err
}

// confirm returns the first count candidates that are in scope, and whose current revisions match the query.
func (s *pageSearch) confirm(ctx context.Context, candidates []*hit, count int) (hits []*hit, _ error) {
	// Each statement sends all remaining candidates, so the limit doubles while stale ones keep the page short.
	for limit := count; len(candidates) > 0 && len(hits) < count; limit *= 2 {
		rows, err := s.scope.FilterFirst(ctx, xslices.Map(candidates, func(h *hit) []byte { return h.callNumber }), limit)
		if err != nil || len(rows) == 0 {
			return hits, err
		}
		revisions, err := s.searcher.catalog.TryGetRevisions(ctx, xslices.Map(rows, s.getRevisionRef))
		if err != nil {
			return nil, err
		}
		for i, row := range rows {
			callNumber := []byte(document.CallNumber(row.GetAddress()))
			index := slices.IndexFunc(candidates, func(h *hit) bool { return bytes.Equal(h.callNumber, callNumber) })
			h := candidates[index]
			candidates = candidates[index+1:]
			h.SearchHit = &docketv1.SearchHit{Document: row, Score: h.Match.Score}
			h.revision = revisions[i]
			current, err := s.isCurrent(ctx, h)
			if err != nil {
				return nil, err
			}
			if current {
				hits = append(hits, h)
			}
			if len(hits) == count {
				return hits, nil
			}
		}
		if len(rows) < limit {
			break
		}
	}
	return hits, nil
}

func (s *pageSearch) getRevisionRef(row *repov2.ListedDocument) catalog.RevisionRef {
	return catalog.RevisionRef{Viewer: s.viewer, Address: row.GetAddress(), Revision: row.GetRevision(), Prefetch: true}
}

// isCurrent reports whether a hit's revision matches the query. The index may have the text of an earlier one.
func (s *pageSearch) isCurrent(ctx context.Context, h *hit) (bool, error) {
	if h.revision == nil || h.revision.IsPurged() {
		return false, nil
	}
	if h.revision.Damage != nil {
		s.searcher.log.Error("a search has left out a damaged document", "cause", errs.From(h.revision.Damage).Code())
		return false, nil
	}
	current := newText(h.revision)
	if bytes.Equal(current.digest, h.sources) {
		return true, nil
	}
	return s.searcher.rematch(ctx, s.query, current, h)
}

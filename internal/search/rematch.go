package search

import (
	"context"
	"slices"

	"github.com/docket/docket/internal/postgres"
	"github.com/docket/docket/internal/search/index"
	"github.com/docket/docket/internal/search/query"
	"github.com/docket/docket/internal/search/tokenizer"
	"github.com/docket/docket/internal/storage/object"
)

// rematch runs a query over a text that the index has yet to take in, for a hit on the document's earlier text.
// If it matches, the hit gets the new text's anchor and layout. It keeps its score, which orders the pages.
func (x *Searcher) rematch(ctx context.Context, q *query.Query, t *text, h *hit) (bool, error) {
	release, err := x.readBytes.Reserve(t.size())
	if err != nil {
		return false, err
	}
	defer release()
	t.read(func(ref object.Ref, length int64) ([]byte, error) { return x.fetcher.fetch(ctx, ref, length) })
	if err := ctx.Err(); err != nil {
		return false, err
	}
	if language := t.layout.GetLanguage(); q.GetTerms(language) == nil {
		if err := q.Stem(ctx, x.db, []string{language}); err != nil {
			return false, err
		}
	}
	blocks, err := t.indexQueryTerms(ctx, x.db, q)
	if err != nil {
		return false, err
	}
	matched := false
	q.FindMatches(blocks, func(m query.Match) {
		matched = true
		h.Anchor, h.layout = m.Anchor, t.layout
	})
	// An object that cannot be read just now still has the words that were indexed from it.
	return matched || t.isUnavailable(h.findSource()), nil
}

// indexQueryTerms returns the postings of a text for each term of a query. It keeps no other word's positions.
func (t *text) indexQueryTerms(ctx context.Context, db *postgres.DB, q *query.Query) (map[tokenizer.Term][]byte, error) {
	var vocabulary tokenizer.Vocabulary
	t.scan(&vocabulary, func(tokenizer.Handle, uint32) {})
	if err := vocabulary.Stem(ctx, db); err != nil {
		return nil, err
	}
	queried := map[tokenizer.Term]bool{}
	for _, both := range q.GetTerms(t.layout.GetLanguage()) {
		queried[both[0]], queried[both[1]] = true, true
	}
	var occurrences []index.Occurrence
	t.scan(&vocabulary, func(ticket tokenizer.Handle, position uint32) {
		both := vocabulary.GetTerms(ticket)
		for _, term := range slices.Compact(both[:]) {
			if queried[term] {
				occurrences = append(occurrences, index.Occurrence{Term: term, Position: position})
			}
		}
	})
	blocks := map[tokenizer.Term][]byte{}
	for _, block := range index.Build(occurrences, []int{t.words}) {
		for term := range queried {
			if block.First <= term && term <= block.Last {
				blocks[term] = block.Data
			}
		}
	}
	return blocks, nil
}

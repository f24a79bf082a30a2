// Package query parses search queries, and matches and ranks the documents of an index segment.
package query

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/platform/xslices"
	"github.com/docket/docket/internal/postgres"
	"github.com/docket/docket/internal/search/tokenizer"
)

const maxQueryWords = 64

// phrase is words that follow each other, by their places in the query.
type phrase []int

// Query is what must match, and what must not.
type Query struct {
	text  []byte
	words []tokenizer.Word
	// Of each clause, one phrase must occur.
	clauses  [][]phrase
	excluded []phrase
	// terms has those of every word, in each language of the index.
	terms map[string][]tokenizer.Terms
}

// piece is an optional minus, and then something in quotes or up to a space. It takes the dashes and quotes that editors put in.
var piece = regexp.MustCompile(`([-−–]?)(?:["“”„«»]([^"“”„«»]*)["“”„«»]?|([^\s\p{Z}"“”„«»]+))`)

// Parse reads a query. What has several words and no space, as "INV-2031" has, is a phrase.
func Parse(text string) (*Query, error) {
	q, or := &Query{text: []byte(text), terms: map[string][]tokenizer.Terms{}}, false
	pieces := piece.FindAllSubmatchIndex(q.text, -1)
	for i, at := range pieces {
		if written := text[at[0]:at[1]]; strings.EqualFold(written, "or") && len(q.clauses) > 0 && i < len(pieces)-1 && !or {
			or = true
			continue
		}
		var found phrase
		for word := range tokenizer.Split(q.text[at[3]:at[1]]) {
			word.Start, word.End = word.Start+at[3], word.End+at[3]
			found, q.words = append(found, len(q.words)), append(q.words, word)
		}
		switch minus := at[3] > at[2]; {
		case len(found) == 0:
			continue
		case minus && or:
			return nil, errs.NewMalformed("query: OR cannot stand before an exclusion")
		case minus:
			q.excluded = append(q.excluded, found)
		case or:
			q.clauses[len(q.clauses)-1] = append(q.clauses[len(q.clauses)-1], found)
		default:
			q.clauses = append(q.clauses, []phrase{found})
		}
		or = false
	}
	switch {
	case len(q.words) > maxQueryWords:
		return nil, errs.NewLimitExceeded("query: it has %d words, and may have %d", len(q.words), maxQueryWords)
	case len(q.clauses) == 0:
		return nil, errs.NewMalformed("query: it needs a word to look for, with a letter or a digit, that is not excluded")
	}
	return q, nil
}

// Stem adds the query's terms in some languages.
func (q *Query) Stem(ctx context.Context, db *postgres.DB, languages []string) error {
	var v tokenizer.Vocabulary
	tickets := xslices.Map(languages, func(language string) []tokenizer.Handle {
		return xslices.Map(q.words, func(word tokenizer.Word) tokenizer.Handle { return v.Add(language, q.text, word) })
	})
	err := v.Stem(ctx, db)
	for i, language := range languages {
		q.terms[language] = xslices.Map(tickets[i], v.GetTerms)
	}
	return err
}

// ListTerms returns each of the query's terms once, with its language.
func (q *Query) ListTerms() (terms []tokenizer.Term, languages []string) {
	for language, all := range q.terms {
		for _, both := range all {
			for _, term := range both {
				if !slices.Contains(terms, term) {
					terms, languages = append(terms, term), append(languages, language)
				}
			}
		}
	}
	return terms, languages
}

// GetTerms returns the terms of each word in language, or nil if the query has not been stemmed in it.
func (q *Query) GetTerms(language string) []tokenizer.Terms { return q.terms[language] }

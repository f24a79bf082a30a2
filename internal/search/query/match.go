package query

import (
	"slices"

	"github.com/docket/docket/internal/search/index"
	"github.com/docket/docket/internal/search/tokenizer"
)

// The ranking is BM25's without its weight for rare words, which would tell a caller of documents that it may not read.
const (
	saturation, lengthBias, usualWords = 1.2, 0.75, 600
	// A clause scores less than 1 in the text, so a title counts for more than any number of repeats.
	titleScore = 1
	// Each other clause within nearWords of the best place adds nearScore.
	nearWords, nearScore = 10, 0.25
)

// TitlePositions is above the positions of a title's words. It is as many as a title may have bytes.
const TitlePositions = 8192

// Match is a text that a query finds.
type Match struct {
	TextID int64
	Score  float32
	// Anchor is the position that its snippet is about.
	Anchor uint32
}

// RanksBefore is the order of results. Ties go in the order of indexing.
func (m Match) RanksBefore(other Match) bool {
	return m.Score > other.Score || (m.Score == other.Score && m.TextID < other.TextID)
}

// matcher runs a query over one segment.
type matcher struct {
	*Query
	// lists has those of each word of the query, in all languages. A text is in one language.
	lists [][]index.List
	// These are room to work in.
	found, ahead [][]uint32
	spare, next  []uint32
	length       float32
}

// FindMatches calls each for every text of a segment that the query finds, given the block of each of its terms.
func (q *Query) FindMatches(blocks map[tokenizer.Term][]byte, each func(Match)) {
	m := &matcher{Query: q, lists: make([][]index.List, len(q.words)), found: make([][]uint32, len(q.clauses))}
	for _, all := range q.terms {
		for i, both := range all {
			for _, term := range slices.Compact(both[:]) {
				if list := index.Find(blocks[term], term); list.Text != index.End {
					m.lists[i] = append(m.lists[i], list)
				}
			}
		}
	}
	for text := m.candidate(0); text != index.End; text = m.candidate(text + 1) {
		if m.accepts(text) {
			each(m.rank(text))
		}
	}
}

// candidate returns the first text from some one on that has the words of every clause.
func (m *matcher) candidate(text int64) int64 {
	for moved := true; moved && text != index.End; {
		moved = false
		for _, clause := range m.clauses {
			first := int64(index.End)
			for _, p := range clause {
				first = min(first, m.earliest(p, text))
			}
			moved, text = moved || first > text, first
		}
	}
	return text
}

// earliest returns a text that none with all the words of a phrase comes before, from some one on.
func (m *matcher) earliest(p phrase, from int64) int64 {
	text := from
	for _, word := range p {
		first := int64(index.End)
		for i := range m.lists[word] {
			first = min(first, m.lists[word][i].Skip(from))
		}
		text = max(text, first)
	}
	return text
}

// accepts leaves in found where each clause occurs.
func (m *matcher) accepts(text int64) bool {
	for _, p := range m.excluded {
		if m.spare = m.starts(m.spare, p, text); len(m.spare) > 0 {
			return false
		}
	}
	for i, clause := range m.clauses {
		m.found[i] = m.starts(m.found[i], clause[0], text)
		for _, p := range clause[1:] {
			m.spare = m.starts(m.spare, p, text)
			m.found[i] = append(m.found[i], m.spare...)
			slices.Sort(m.found[i])
		}
		if len(m.found[i]) == 0 {
			return false
		}
	}
	return true
}

// starts fills some room with where a phrase begins in a text.
func (m *matcher) starts(buffer []uint32, p phrase, text int64) []uint32 {
	buffer = m.positions(buffer, p[0], text)
	for i := 1; i < len(p) && len(buffer) > 0; i++ {
		m.next = m.positions(m.next, p[i], text)
		next, kept := m.next, buffer[:0]
		for _, start := range buffer {
			for len(next) > 0 && next[0] < start+uint32(i) {
				next = next[1:]
			}
			if len(next) > 0 && next[0] == start+uint32(i) {
				kept = append(kept, start)
			}
		}
		buffer = kept
	}
	return buffer
}

func (m *matcher) positions(buffer []uint32, word int, text int64) []uint32 {
	buffer, lists := buffer[:0], 0
	for i := range m.lists[word] {
		if list := &m.lists[word][i]; list.Skip(text) == text {
			buffer, m.length, lists = list.Positions(buffer), list.Words(), lists+1
		}
	}
	if lists > 1 {
		slices.Sort(buffer)
		buffer = slices.Compact(buffer)
	}
	return buffer
}

// rank scores a text that has been accepted, and anchors it where its rarest clause has most of the others near.
func (m *matcher) rank(text int64) Match {
	result := Match{TextID: text, Anchor: m.found[0][0]}
	var rarest []uint32
	for _, found := range m.found {
		inTitle := 0
		for inTitle < len(found) && found[inTitle] < TitlePositions {
			inTitle++
		}
		count := float32(len(found) - inTitle)
		result.Score += float32(min(inTitle, 1))*titleScore + count/(count+saturation*(1-lengthBias+lengthBias*m.length/usualWords))
		if count > 0 && (rarest == nil || int(count) < len(rarest)) {
			rarest = found[inTitle:]
		}
	}
	most := 0
	m.ahead = append(m.ahead[:0], m.found...)
	for i := 0; i < len(rarest) && most < len(m.found); i++ {
		near := 0
		for j, ahead := range m.ahead {
			for len(ahead) > 0 && ahead[0] < rarest[i]-nearWords {
				ahead = ahead[1:]
			}
			if m.ahead[j] = ahead; len(ahead) > 0 && ahead[0] <= rarest[i]+nearWords {
				near++
			}
		}
		if near > most {
			most, result.Anchor = near, rarest[i]
		}
	}
	result.Score += nearScore * float32(max(most-1, 0))
	return result
}

// Ranking is matches as a heap, since a page takes few of many.
type Ranking []Match

func (r Ranking) Len() int           { return len(r) }
func (r Ranking) Less(i, j int) bool { return r[i].RanksBefore(r[j]) }
func (r Ranking) Swap(i, j int)      { r[i], r[j] = r[j], r[i] }

// Push implements heap.Interface.
func (r *Ranking) Push(m any) { *r = append(*r, m.(Match)) }

// Pop implements heap.Interface.
func (r *Ranking) Pop() any {
	last := (*r)[len(*r)-1]
	*r = (*r)[:len(*r)-1]
	return last
}

// FindSpans returns, for each of some words, how many from it on a phrase of the query covers.
// A phrase that runs past the last word counts if it has minPartialWords by then.
func (q *Query) FindSpans(language string, found []tokenizer.Terms, minPartialWords int) []int {
	spans, expected := make([]int, len(found)), q.terms[language]
	for _, p := range slices.Concat(q.clauses...) {
		for start := range found {
			n := 0
			for expected != nil && n < len(p) && start+n < len(found) && found[start+n].Overlaps(expected[p[n]]) {
				n++
			}
			// A long phrase may run past the snippet's end.
			if n == len(p) || (start+n == len(found) && n >= minPartialWords) {
				spans[start] = max(spans[start], n)
			}
		}
	}
	return spans
}

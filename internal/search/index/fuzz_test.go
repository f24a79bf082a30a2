package index_test

import (
	"encoding/binary"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/docket/docket/internal/platform/fuzztest"
	"github.com/docket/docket/internal/search/index"
)

// Any bytes read as a block, and yield no more than they could hold.
func FuzzBlock(f *testing.F) {
	f.Add(index.Build([]index.Occurrence{{Term: 3}, {Term: 3, Position: 200}, {Term: 3, Text: 1, Position: 1}, {Term: 9, Text: 1}}, []int{5, 5})[0].Data)
	f.Fuzz(func(t *testing.T, block []byte) {
		fuzztest.CheckAllocations(t, len(block), func() {
			index.Merge([]index.Segment{{Blocks: [][]byte{block}}, {First: 7, Blocks: [][]byte{block}}}, nil)
		})
		positions := 0
		for list := index.Find(block, 3); list.Text != index.End; list.Skip(list.Text + 1) {
			require.Positive(t, list.Words())
			positions += len(list.Positions(nil))
		}
		require.LessOrEqual(t, positions, len(block))
	})
}

// Each four bytes are a word: its term, how many texts later it comes, and how far after the word before.
func FuzzPostings(f *testing.F) {
	f.Add([]byte{0, 0, 0, 0, 255, 0, 0, 127, 0, 0, 0, 128, 0, 200, 255, 255, 7, 1, 64, 0})
	f.Fuzz(func(t *testing.T, words []byte) {
		var (
			occurrences []index.Occurrence
			terms       []int64
			at          index.Occurrence
		)
		expected := postings{}
		for words = words[:min(len(words), 4000)]; len(words) >= 4; words = words[4:] {
			at = index.Occurrence{Term: int64(words[0]) << 55, Text: at.Text + uint32(words[1]), Position: at.Position + 1 + uint32(binary.BigEndian.Uint16(words[2:]))}
			if occurrences = append(occurrences, at); expected[at.Term] == nil {
				expected[at.Term], terms = map[int64][]uint32{}, append(terms, at.Term)
			}
			expected[at.Term][int64(at.Text)] = append(expected[at.Term][int64(at.Text)], at.Position)
		}
		built := index.Build(occurrences, slices.Repeat([]int{1000}, int(at.Text)+1))
		require.Equal(t, expected, decode(t, built, terms))
		require.Equal(t, expected, decode(t, index.Merge([]index.Segment{{Blocks: dataOf(built)}}, nil), terms))
	})
}

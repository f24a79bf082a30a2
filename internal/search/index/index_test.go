package index_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/docket/docket/internal/search/index"
)

type postings map[int64]map[int64][]uint32

func dataOf(blocks []index.Block) (data [][]byte) {
	for _, b := range blocks {
		data = append(data, b.Data)
	}
	return data
}

func decode(t *testing.T, blocks []index.Block, terms []int64) postings {
	found := postings{}
	for _, term := range terms {
		at := slices.IndexFunc(blocks, func(b index.Block) bool { return b.Last >= term })
		if at < 0 || blocks[at].First > term {
			continue
		}
		for list := index.Find(blocks[at].Data, term); list.Text != index.End; list.Skip(list.Text + 1) {
			if found[term] == nil {
				found[term] = map[int64][]uint32{}
			}
			found[term][list.Text] = list.Positions(nil)
			require.InEpsilon(t, 1000, list.Words(), 0.1)
		}
	}
	return found
}

func TestAMergeKeepsEveryPostingButThoseLeftOut(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		terms := []int64{0, 1, math.MaxInt64}
		for range random.IntN(2000) {
			terms = append(terms, random.Int64())
		}
		var segments []index.Segment
		expected, without, first := postings{}, map[int64]bool{}, int64(0)
		for range 1 + random.IntN(5) {
			var occurrences []index.Occurrence
			texts := random.IntN(60)
			for text := range texts {
				id := first + int64(text)
				without[1000+id] = random.IntN(4) == 0
				for i := range uint32(random.IntN(300)) {
					term := terms[random.IntN(1+random.IntN(len(terms)))>>random.IntN(10)]
					if occurrences = append(occurrences, index.Occurrence{Term: term, Text: uint32(text), Position: i * i}); !without[1000+id] {
						if expected[term] == nil {
							expected[term] = map[int64][]uint32{}
						}
						expected[term][id] = append(expected[term][id], i*i)
					}
				}
			}
			random.Shuffle(len(occurrences), func(i, j int) { occurrences[i], occurrences[j] = occurrences[j], occurrences[i] })
			segments = append(segments, index.Segment{First: 1000 + first, Blocks: dataOf(index.Build(occurrences, slices.Repeat([]int{1000}, texts)))})
			first += int64(texts + random.IntN(200))
		}
		require.Equal(t, expected, decode(t, index.Merge(segments, without), terms), "seed %d", seed)
	}
}

func TestDamagedBlocksEndAndDoNotPanic(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var occurrences []index.Occurrence
	for i := range uint32(200) {
		occurrences = append(occurrences, index.Occurrence{Term: int64(i % 7), Text: i % 5, Position: i})
	}
	sound := index.Build(occurrences, make([]int, 5))[0].Data
	for range 5000 {
		block := slices.Clone(sound[:1+random.IntN(len(sound))])
		block[random.IntN(len(block))] = byte(random.Uint32())
		require.NotPanics(t, func() {
			index.Merge([]index.Segment{{Blocks: [][]byte{block}}}, nil)
			for list := index.Find(block, 3); list.Text != index.End; list.Skip(list.Text + 1) {
				list.Positions(nil)
			}
		})
	}
}

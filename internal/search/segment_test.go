package search

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestMergesKeepSegmentsFewAndWriteLittle(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var (
		segments       []segment
		added, written int64
		most           int
	)
	for id := range int64(20_000) {
		size := int64(100) << random.IntN(8)
		segments, added = append(segments, segment{id: id, size: size, weight: 1}), added+size
		for run := findMergeRun(segments); run != nil; run = findMergeRun(segments) {
			at, whole := slices.IndexFunc(segments, func(s segment) bool { return s.id == run[0].id }), segment{id: run[0].id, weight: 1}
			for _, s := range run {
				whole.size += s.size
			}
			require.LessOrEqual(t, whole.size, int64(maxMerged))
			segments, written = slices.Replace(segments, at, at+len(run), whole), written+whole.size
		}
		most = max(most, len(segments))
	}
	require.Less(t, most, 40)
	require.Less(t, written, 8*added)
}

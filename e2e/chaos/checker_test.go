package chaos

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// story is a sound history of one document, which a case then spoils. Each call ends before the next begins.
type story struct {
	calls []call
	feed  []event
}

// The places of its calls.
const (
	created = iota
	lost
	sawLost
	turnedAway
	retried
	sourced
	sawSourced
	removed
	erasedAll
	sawNothing
	firstLookUp
)

func newStory() *story {
	made := func(revision int64) answer { return answer{outcome: outcome{verdict: done, revision: revision}} }
	only := func(v verdict) answer { return answer{outcome: outcome{verdict: v}} }
	first, second := request{kind: save, id: "a", content: content{"one", "file"}}, request{kind: save, id: "b", revision: 1, content: content{core: "two"}}
	return &story{
		calls: []call{
			created:     {request: first, answer: made(1)},
			lost:        {request: second, answer: only(doubt)},
			sawLost:     {request: request{kind: read}, answer: answer{outcome: made(2).outcome, writer: "b", content: content{"two", "file"}}},
			turnedAway:  {request: request{kind: save, id: "c", revision: 2}, answer: only(refused)},
			retried:     {request: first, answer: answer{outcome: made(1).outcome, replayed: true}},
			sourced:     {request: request{kind: source, id: "d", at: node, from: 2, content: content{core: "copy"}}, answer: made(1)},
			sawSourced:  {request: request{kind: read, at: node}, answer: answer{outcome: made(1).outcome, writer: "d", content: content{"copy", "file"}}},
			removed:     {request: request{kind: remove, id: "e", revision: 2}, answer: made(3)},
			erasedAll:   {request: request{kind: purge, id: "f"}, answer: made(3)},
			sawNothing:  {request: request{kind: read, revision: 1}, answer: only(notFound)},
			firstLookUp: {request: request{kind: lookUp, id: "c"}, answer: only(unrecorded)},
			{request: request{kind: lookUp, id: "a"}, answer: made(1)}, {request: request{kind: lookUp, id: "b"}, answer: made(2)},
			{request: request{kind: lookUp, id: "d"}, answer: made(1)}, {request: request{kind: lookUp, id: "e"}, answer: made(3)},
			{request: request{kind: lookUp, id: "f"}, answer: made(3)},
		},
		feed: []event{
			{kind: accession, revision: 1, id: "a"}, {kind: accession, revision: 2, id: "b"}, {kind: accession, at: node, revision: 1, id: "d"},
			{kind: tombstone, revision: 3, id: "e"}, {kind: purged, revision: 3}, {kind: purgeComplete, revision: 3},
		},
	}
}

func (s *story) problems() string {
	for i := range s.calls {
		s.calls[i].began, s.calls[i].ended = int64(2*i), int64(2*i+1)
	}
	return strings.Join(check(s.calls, s.feed, time.Minute), "\n")
}

func TestTheCheckerFindsEachKindOfFault(t *testing.T) {
	require.Empty(t, newStory().problems())
	const illegal = "not linearizable (Illegal)"
	for name, each := range map[string]struct {
		spoil func(*story)
		words string
	}{
		"a write is lost":       {func(s *story) { s.calls[sawSourced].answer = s.calls[sawNothing].answer }, illegal},
		"a read is stale":       {func(s *story) { s.calls[sawSourced] = s.calls[sawLost]; swap(s.calls, sawSourced, removed) }, illegal},
		"a read comes too soon": {func(s *story) { swap(s.calls, lost, sawLost) }, illegal},
		"bytes are wrong":       {func(s *story) { s.calls[sawLost].answer.file = "damaged" }, illegal},
		"a purged one reads":    {func(s *story) { s.calls[sawNothing] = s.calls[sawLost] }, illegal},
		"a purged one is sourced": {func(s *story) {
			swap(s.calls, sourced, removed)
			swap(s.calls, sawSourced, erasedAll)
		}, illegal},
		"a stale save commits":     {func(s *story) { s.calls[lost].revision = 0 }, illegal},
		"a conflict is made up":    {func(s *story) { s.calls[turnedAway].answer.outcome = outcome{verdict: conflict, revision: 2} }, illegal},
		"another request replays":  {func(s *story) { s.calls[retried].core = "other" }, illegal},
		"data is lost":             {func(s *story) { s.calls[sawNothing].answer.verdict = "DATA_LOSS" }, illegal},
		"an outcome is forgotten":  {func(s *story) { s.calls[firstLookUp+1].answer = s.calls[firstLookUp].answer }, illegal},
		"an id commits twice":      {func(s *story) { s.calls[retried].answer.replayed = false }, "a was recorded twice"},
		"a refused call commits":   {func(s *story) { s.calls[lost].answer.verdict = refused }, "b was recorded, though each of its calls was refused"},
		"an id is never looked up": {func(s *story) { s.calls = slices.Delete(s.calls, firstLookUp, firstLookUp+1) }, "c was not looked up"},
		"the feed has a gap":       {func(s *story) { s.feed = slices.Delete(s.feed, 2, 3) }, "the feed lacks"},
		"the feed repeats":         {func(s *story) { s.feed = append(s.feed, s.feed[5]) }, "too often"},
		"the feed is out of order": {func(s *story) { swap(s.feed, 0, 1) }, "out of order"},
	} {
		s := newStory()
		each.spoil(s)
		require.Contains(t, s.problems(), each.words, name)
	}
}

func swap[T any](all []T, i, j int) { all[i], all[j] = all[j], all[i] }

func TestAHistoryThatCannotBeDecidedFails(t *testing.T) {
	// Every order of these reads has to be tried before the last is known to fit none.
	calls := slices.Repeat([]call{{request: request{kind: read}, answer: answer{outcome: outcome{verdict: notFound}}, ended: 1}}, 60)
	calls = append(calls, call{request: request{kind: read}, answer: answer{outcome: outcome{verdict: done}}, ended: 1})
	require.Contains(t, linearize(calls, 20*time.Millisecond), "(Unknown)")
}

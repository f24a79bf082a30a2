package chaos

import (
	"reflect"
	"slices"

	"github.com/anishathalye/porcupine"
)

// state is all that a store knows of one document id, if it takes one call at a time. A step copies what it changes.
type state struct {
	docs     [2]document
	recorded []record
}

type record struct {
	request request
	outcome outcome
}

type document struct {
	revisions     []revision
	purgedThrough int64
}

type revision struct {
	writer    string
	tombstone bool
	content
}

func (d document) head() int64 { return int64(len(d.revisions)) }

func (d document) gone() bool { return d.head() == d.purgedThrough }

func (d document) live() bool { return !d.gone() && !d.revisions[d.head()-1].tombstone }

// base returns what a save carries from.
func (d document) base() content {
	for _, r := range slices.Backward(d.revisions[d.purgedThrough:]) {
		if !r.tombstone {
			return r.content
		}
	}
	return content{}
}

var model = porcupine.Model{
	Init:  func() any { return state{} },
	Equal: reflect.DeepEqual,
	Step: func(before, input, output any) (bool, any) {
		s := before.(state)
		legal := s.step(input.(request), output.(answer))
		return legal, s
	},
}

// step reports whether a request may get an answer now, and applies it.
func (s *state) step(r request, got answer) bool {
	earlier := slices.IndexFunc(s.recorded, func(e record) bool { return e.request.id == r.id })
	switch {
	case r.kind == read:
		return got == s.docs[r.at].read(r.revision)
	case r.kind == lookUp && earlier < 0:
		return got.verdict == unrecorded
	case r.kind == lookUp:
		return got.outcome == s.recorded[earlier].outcome
	case earlier >= 0 && s.recorded[earlier].request != r:
		return got.verdict == reused
	case earlier >= 0:
		return got.replayed && got.outcome == s.recorded[earlier].outcome
	case got.replayed || !slices.Contains(s.outcomes(r), got.outcome):
		return false
	case got.lasts():
		s.apply(r, got.outcome)
	}
	return true
}

func (d document) read(number int64) answer {
	if number == 0 {
		number = d.head()
	}
	if number <= d.purgedThrough || number > d.head() {
		return answer{verdict: notFound}
	}
	if r := d.revisions[number-1]; !r.tombstone {
		return answer{verdict: done, revision: number, writer: r.writer, content: r.content}
	}
	return answer{verdict: deleted, revision: d.head()}
}

// outcomes returns what a write with a free operation id may come to. There is a choice only for one that was
// checked before a purge and is settled after it, and that choice never adds a revision.
func (s *state) outcomes(r request) (may []outcome) {
	d := s.docs[r.at]
	stays := outcome{verdict: done, revision: d.head(), unchanged: true}
	switch expected := r.revision == d.head() || (r.revision == 0 && d.gone()); {
	case r.kind == purge && d.live():
		return []outcome{{verdict: notDeleted}}
	case r.kind == purge:
		return []outcome{{verdict: done, revision: d.head()}}
	case r.kind == remove && d.gone() && expected:
		return []outcome{{verdict: notFound}, stays}
	case r.kind == remove && d.gone():
		return []outcome{{verdict: notFound}}
	case !expected:
		return []outcome{{verdict: conflict, revision: d.head()}}
	case r.kind == remove && !d.live():
		return []outcome{stays}
	case r.revision > 0 && d.gone():
		may = append(may, outcome{verdict: sourcePurged})
	}
	if from := s.docs[intake]; r.kind == source {
		lacks, purged := r.from > from.head() || from.revisions[r.from-1].file == "", r.from <= from.purgedThrough
		if lacks {
			may = append(may, outcome{verdict: noSource})
		}
		if purged {
			may = append(may, outcome{verdict: sourcePurged})
		}
		if lacks || purged {
			return may
		}
	}
	return append(may, outcome{verdict: done, revision: d.head() + 1})
}

func (s *state) apply(r request, o outcome) {
	s.recorded = append(slices.Clip(s.recorded), record{r, o})
	d, next := &s.docs[r.at], revision{writer: r.id, tombstone: r.kind == remove, content: r.content}
	switch {
	case o.verdict != done || o.unchanged:
		return
	case r.kind == purge:
		d.purgedThrough = d.head()
		return
	case r.kind == source:
		next.file = s.docs[intake].revisions[r.from-1].file
	case r.kind == save && r.file == "":
		next.file = d.base().file
	}
	d.revisions = append(slices.Clip(d.revisions), next)
}

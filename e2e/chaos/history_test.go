package chaos

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

type kind string

const (
	save   kind = "save"
	upload kind = "upload"
	source kind = "source"
	remove kind = "delete"
	purge  kind = "purge"
	read   kind = "read"
	lookUp kind = "look up"
)

// A document id has two call numbers, and the second sources from the first.
const (
	intake = iota
	node
)

// request is what a client asks for. Calls with equal requests are retries of each other.
type request struct {
	kind kind
	id   string
	doc  string
	at   int
	// revision is the one that a write expects, or that a read pins.
	revision int64
	content
	// from is the revision at intake whose raw file a source takes.
	from int64
}

// content names a revision's CORE and its raw file, which follow from those names. A write without a file carries one.
type content struct{ core, file string }

func (r request) writes() bool { return r.kind != read && r.kind != lookUp }

// verdict is the gist of an answer. Beside these, it may be the name of any Reason.
type verdict string

const (
	done verdict = "done"
	// refused promises that the call never commits. With doubt, nobody knows.
	refused verdict = "refused"
	doubt   verdict = "in doubt"
	// unrecorded is an operation id without an outcome.
	unrecorded verdict = "unrecorded"
)

var (
	conflict     = verdict(repov2.Reason_REVISION_CONFLICT.String())
	reused       = verdict(repov2.Reason_OPERATION_ID_REUSED.String())
	notFound     = verdict(repov2.Reason_NOT_FOUND.String())
	deleted      = verdict(repov2.Reason_DOCUMENT_DELETED.String())
	notDeleted   = verdict(repov2.Reason_NOT_DELETED.String())
	noSource     = verdict(repov2.Reason_SOURCE_NOT_FOUND.String())
	sourcePurged = verdict(repov2.Reason_SOURCE_PURGED.String())
)

// outcome is what an operation id records.
type outcome struct {
	verdict verdict
	// revision is the one made, read or purged through, or the current one that a failure names.
	revision  int64
	unchanged bool
}

// lasts reports whether a write's outcome is one that is recorded.
func (o outcome) lasts() bool {
	return o.verdict == done || o.verdict == noSource || o.verdict == sourcePurged
}

type answer struct {
	outcome
	replayed bool
	// writer and content are what a read has found.
	writer string
	content
}

// definite reports whether an answer says anything about the store's state.
func (a answer) definite() bool { return a.verdict != refused && a.verdict != doubt }

// call is one request on the wire, between two ticks of the history's clock.
type call struct {
	request
	answer       answer
	began, ended int64
	bulk         bool
}

func (c call) String() string {
	asked := fmt.Sprintf("[%d, %d] %s %s of %s/%d at %d %v from %d", c.began, c.ended, c.kind, c.id, c.doc, c.at, c.revision, c.content, c.from)
	return fmt.Sprintf("%s: %+v, replayed %t %s %v", asked, c.answer.outcome, c.answer.replayed, c.answer.writer, c.answer.content)
}

// history is every call of a run.
type history struct {
	clock atomic.Int64
	// answered counts the definite answers, and committed the writes that were acknowledged as new.
	answered, committed atomic.Int64

	mutex sync.Mutex
	calls []call
}

func (h *history) tick() int64 { return h.clock.Add(1) }

func (h *history) record(c call) {
	if c.ended = h.tick(); c.answer.definite() {
		h.answered.Add(1)
	}
	if c.writes() && c.answer.verdict == done && !c.answer.replayed {
		h.committed.Add(1)
	}
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.calls = append(h.calls, c)
}

// tally counts outcomes by the kind of thing that had them.
type tally map[string]map[string]int

func (t tally) add(kind, outcome string) {
	if t[kind] == nil {
		t[kind] = map[string]int{}
	}
	t[kind][outcome]++
}

func (t tally) String() string {
	var text strings.Builder
	for _, kind := range slices.Sorted(maps.Keys(t)) {
		var counts []string
		for _, outcome := range slices.Sorted(maps.Keys(t[kind])) {
			counts = append(counts, fmt.Sprint(outcome, " ", t[kind][outcome]))
		}
		fmt.Fprintf(&text, "\n%-13s%s", kind, strings.Join(counts, ", "))
	}
	return text.String()
}

func tallyOf(calls []call) tally {
	counts := tally{}
	for _, c := range calls {
		kind, outcome := string(c.kind), string(c.answer.verdict)
		if c.bulk {
			kind = "bulk " + kind
		}
		if c.answer.replayed {
			outcome = "replayed"
		}
		counts.add(kind, outcome)
	}
	return counts
}

package chaos

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/anishathalye/porcupine"

	docketv1 "github.com/docket/docket/proto/docket/v1"
)

// event is what the feed has said. The steps of a purge have no operation id.
type event struct {
	kind     docketv1.EventKind
	doc      string
	at       int
	revision int64
	id       string
}

const (
	accession     = docketv1.EventKind_EVENT_KIND_ACCESSION
	tombstone     = docketv1.EventKind_EVENT_KIND_TOMBSTONE
	purged        = docketv1.EventKind_EVENT_KIND_PURGE
	purgeComplete = docketv1.EventKind_EVENT_KIND_PURGE_COMPLETE
)

// check returns what is wrong with a history and its feed. The history must end in a look-up
// of each operation id, made once nothing could commit any more.
func check(calls []call, feed []event, limit time.Duration) (problems []string) {
	effects, problems := settle(calls)
	byDoc := map[string][]call{}
	for _, c := range calls {
		if c.answer.definite() {
			byDoc[c.doc] = append(byDoc[c.doc], c)
		}
	}
	for _, c := range effects {
		if c.ended == never {
			byDoc[c.doc] = append(byDoc[c.doc], c)
		}
	}
	for _, doc := range slices.Sorted(maps.Keys(byDoc)) {
		if problem := linearize(byDoc[doc], limit); problem != "" {
			problems = append(problems, fmt.Sprintf("the history of %s is %s", doc, problem))
		}
	}
	return append(problems, checkFeed(feed, effects)...)
}

// never is when a call in doubt ends, since it may commit after its caller has gone.
const never = 1 << 62

// settle returns the call that recorded each outcome. If nobody was told, that is one that was left in doubt.
func settle(calls []call) (effects []call, problems []string) {
	byID := map[string][]call{}
	for _, c := range slices.SortedFunc(slices.Values(calls), func(a, b call) int { return cmp.Compare(a.began, b.began) }) {
		if c.kind != read {
			byID[c.id] = append(byID[c.id], c)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		own := byID[id]
		last := own[len(own)-1]
		told := slices.DeleteFunc(slices.Clone(own), func(c call) bool { return !c.writes() || !c.answer.lasts() || c.answer.replayed })
		// Where requests share an id, the one that recorded it is the one that replays.
		winner := slices.IndexFunc(own, func(c call) bool { return c.answer.replayed })
		silent := slices.IndexFunc(own, func(c call) bool {
			return c.writes() && c.answer.verdict == doubt && (winner < 0 || own[winner].request == c.request)
		})
		switch {
		case last.kind != lookUp || !last.answer.definite():
			problems = append(problems, id+" was not looked up at the end"+lines(own))
		case len(told) > 1:
			problems = append(problems, id+" was recorded twice"+lines(own))
		case len(told) == 1:
			effects = append(effects, told[0])
		case last.answer.verdict == unrecorded:
		case silent < 0:
			problems = append(problems, id+" was recorded, though each of its calls was refused"+lines(own))
		default:
			effects = append(effects, call{request: own[silent].request, answer: last.answer, began: own[silent].began, ended: never})
		}
	}
	return effects, problems
}

// linearize returns nothing only if Porcupine finds an order for the calls. Otherwise it shows where the longest order ends.
func linearize(calls []call, limit time.Duration) string {
	var operations []porcupine.Operation
	for _, c := range calls {
		operations = append(operations, porcupine.Operation{Input: c.request, Call: c.began, Output: c.answer, Return: c.ended})
	}
	result := porcupine.CheckOperationsTimeout(model, operations, limit)
	if result == porcupine.Ok {
		return ""
	}
	_, info := porcupine.CheckOperationsVerbose(model, operations, limit)
	var ordered, left []call
	for _, i := range slices.MaxFunc(append(info.PartialLinearizations()[0], nil), func(a, b []int) int { return len(a) - len(b) }) {
		ordered = append(ordered, calls[i])
	}
	left = slices.DeleteFunc(slices.Clone(calls), func(c call) bool { return slices.Contains(ordered, c) })
	slices.SortFunc(left, func(a, b call) int { return cmp.Compare(a.ended, b.ended) })
	return fmt.Sprintf("not linearizable (%s). After%s\nnone of these can follow:%s", result, lines(ordered[max(0, len(ordered)-12):]), lines(left[:min(len(left), 4)]))
}

// checkFeed wants one event for each effect and no other, with those of a call number in their order.
func checkFeed(feed []event, effects []call) (problems []string) {
	missing := map[event]int{}
	for _, c := range effects {
		e := event{doc: c.doc, at: c.at, revision: c.answer.revision}
		switch {
		case c.answer.verdict != done || c.answer.unchanged:
			continue
		case c.kind == purge:
			e.kind = purged
			missing[e]++
			e.kind = purgeComplete
		case c.kind == remove:
			e.kind, e.id = tombstone, c.id
		default:
			e.kind, e.id = accession, c.id
		}
		missing[e]++
	}
	heads := map[event]int64{}
	for _, e := range feed {
		address := event{doc: e.doc, at: e.at}
		if missing[e]--; e.id != "" {
			heads[address]++
		}
		if e.revision != heads[address] && (e.kind != purgeComplete || e.revision > heads[address]) {
			problems = append(problems, fmt.Sprintf("the feed has %+v out of order", e))
		}
	}
	for e, count := range missing {
		if count > 0 {
			problems = append(problems, fmt.Sprintf("the feed lacks %+v", e))
		} else if count < 0 {
			problems = append(problems, fmt.Sprintf("the feed has %+v too often", e))
		}
	}
	return problems
}

func lines(calls []call) string {
	var text strings.Builder
	for _, c := range calls {
		fmt.Fprint(&text, "\n\t", c)
	}
	return text.String()
}

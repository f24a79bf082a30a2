package index

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
)

// Occurrence is a term, which is not negative, at one position of a text.
type Occurrence struct {
	Term           int64
	Text, Position uint32
}

// Build returns the segment of some texts, given how many words each has. It reorders the occurrences.
func Build(occurrences []Occurrence, words []int) []Block {
	norms := make([]byte, len(words))
	for i, count := range words {
		norms[i] = byte(stepsPerDoubling * math.Log2(float64(max(count, 1))))
	}
	var (
		w    writer
		body []byte
	)
	for rest := sorted(occurrences); len(rest) > 0; {
		first, at := rest[0], uint32(0)
		for body = append(body[:0], norms[first.Text]); len(rest) > 0 && rest[0].Term == first.Term && rest[0].Text == first.Text; rest = rest[1:] {
			body, at = binary.AppendUvarint(body, uint64(rest[0].Position-at)), rest[0].Position
		}
		if w.addPosting(int64(first.Text), body); len(rest) == 0 || rest[0].Term != first.Term {
			w.end(first.Term)
		}
	}
	return w.blocks
}

// sorted deals the occurrences into buckets by the start of their terms. Those are digests, so few share a bucket, and that
// is several times as fast as comparing them all. It deals twice, so that neither round has more buckets than fit the processor's cache.
func sorted(occurrences []Occurrence) []Occurrence {
	const coarse, finest = 8, 13
	var ends [1 << coarse]int32
	dealt, fine, start := make([]Occurrence, len(occurrences)), make([]int32, 1<<finest), int32(0)
	distribute(occurrences, dealt, 63-coarse, ends[:])
	for _, end := range ends {
		part, width := occurrences[start:end], min(bits.Len32(uint32(end-start)), finest)
		distribute(dealt[start:end], part, 63-coarse-width, fine[:1<<width])
		first := int32(0)
		for _, last := range fine[:1<<width] {
			if last-first > 1 {
				slices.SortFunc(part[first:last], compare)
			}
			first = last
		}
		start = end
	}
	return occurrences
}

// distribute copies occurrences in the order of the bits of their terms from shift up, and notes where each bucket ends. The buckets are a power of two.
func distribute(from, to []Occurrence, shift int, ends []int32) {
	mask, start := int64(len(ends)-1), int32(0)
	clear(ends)
	for _, o := range from {
		ends[o.Term>>(shift&63)&mask]++
	}
	for i, count := range ends {
		ends[i], start = start, start+count
	}
	for _, o := range from {
		at := &ends[o.Term>>(shift&63)&mask]
		to[*at] = o
		*at++
	}
}

func compare(a, b Occurrence) int {
	if a.Term != b.Term {
		return cmp.Compare(a.Term, b.Term)
	}
	return cmp.Compare(uint64(a.Text)<<32|uint64(a.Position), uint64(b.Text)<<32|uint64(b.Position))
}

// Segment is some blocks, whose texts count from First.
type Segment struct {
	First  int64
	Blocks [][]byte
}

// reader stands at one entry of a segment. Its list is nil at the end.
type reader struct {
	Segment
	term       int64
	list, rest []byte
}

func (r *reader) next() {
	if len(r.rest) == 0 && len(r.Blocks) > 0 {
		r.rest, r.Blocks = r.Blocks[0], r.Blocks[1:]
	}
	r.term, r.list, r.rest = entry(r.rest)
}

// Merge joins segments, which are in the order of their texts, and leaves some texts out. The result counts from where the first does.
func Merge(segments []Segment, without map[int64]bool) []Block {
	readers := make([]reader, len(segments))
	for i, segment := range segments {
		readers[i].Segment = segment
		readers[i].next()
	}
	var w writer
	for {
		term := int64(-1)
		for i := range readers {
			if r := &readers[i]; r.list != nil && (term == -1 || r.term < term) {
				term = r.term
			}
		}
		if term == -1 {
			return w.blocks
		}
		for i := range readers {
			r := &readers[i]
			if r.list == nil || r.term != term {
				continue
			}
			for list := open(r.list); list.Text != End; list.next() {
				if text := r.First + list.Text; !without[text] {
					w.addPosting(text-segments[0].First, list.body)
				}
			}
			r.next()
		}
		w.end(term)
	}
}

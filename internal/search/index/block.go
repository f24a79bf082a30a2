// Package index encodes which texts have a term, and where. It does no I/O.
//
// A segment is blocks in the order of their terms. A block is entries: a term in 8 bytes, and its list with a length before it.
// A list is postings: the distance from the text before, and a body with a length before it. A body is one byte for the length
// of the text, and the distances between the term's positions. Lengths and distances are varints.
package index

import (
	"encoding/binary"
	"math"
	"slices"
)

// blockBytes lets two blocks share a page of Postgres. A longer list has a block to itself.
const blockBytes = 4000

// Block holds the lists of some terms.
type Block struct {
	First, Last int64
	Data        []byte
}

// writer cuts lists, which come in the order of their terms, into blocks.
type writer struct {
	blocks []Block
	list   []byte
	text   int64
}

func (w *writer) addPosting(text int64, body []byte) {
	w.list, w.text = appendSized(binary.AppendUvarint(w.list, uint64(text-w.text)), body), text
}

// end gives a term all that has been posted since the last.
func (w *writer) end(term int64) {
	if len(w.list) == 0 {
		return
	}
	size := 8 + 2 + len(w.list)
	if n := len(w.blocks); n == 0 || len(w.blocks[n-1].Data)+size > blockBytes {
		w.blocks = append(w.blocks, Block{First: term, Data: make([]byte, 0, max(blockBytes, size+2))})
	}
	block := &w.blocks[len(w.blocks)-1]
	block.Last, block.Data = term, appendSized(binary.BigEndian.AppendUint64(block.Data, uint64(term)), w.list)
	w.list, w.text = w.list[:0], 0
}

func appendSized(to, data []byte) []byte {
	return append(binary.AppendUvarint(to, uint64(len(data))), data...)
}

// uvarint takes a number off some bytes. Damaged bytes give some number too, so that nothing panics before a rebuild replaces them.
// It is small enough to be inlined, where binary.Uvarint is most of a query's time.
func uvarint(data []byte) (value uint64, rest []byte) {
	for i, b := range data {
		if value |= uint64(b&0x7f) << (7 * uint(i)); b < 0x80 {
			return value, data[i+1:]
		}
	}
	return 0, nil
}

func sized(data []byte) (first, rest []byte) {
	size, rest := uvarint(data)
	size = min(size, uint64(len(rest)))
	return rest[:size], rest[size:]
}

// entry takes a term and its list off a block. The list is nil at the end.
func entry(block []byte) (term int64, list, rest []byte) {
	if len(block) < 8 {
		return 0, nil, nil
	}
	list, rest = sized(block[8:])
	return int64(binary.BigEndian.Uint64(block)), list, rest
}

// End is the Text of a list that has no more postings.
const End = math.MaxInt64

// List is one term's postings in a segment. It stands at one of them.
type List struct {
	// Text counts from the segment's first.
	Text       int64
	body, rest []byte
}

func open(data []byte) List {
	list := List{rest: data}
	list.next()
	return list
}

// Find returns a term's list in a block, which may be empty.
func Find(block []byte, term int64) List {
	for found, list, rest := entry(block); list != nil; found, list, rest = entry(rest) {
		if found == term {
			return open(list)
		}
	}
	return open(nil)
}

func (l *List) next() {
	distance, rest := uvarint(l.rest)
	if l.body, l.rest = sized(rest); len(l.body) == 0 {
		l.Text = End
	} else {
		l.Text += int64(distance)
	}
}

// Skip moves on to the first posting that is not before a text, and returns its Text.
func (l *List) Skip(to int64) int64 {
	for l.Text < to {
		l.next()
	}
	return l.Text
}

// Positions appends where the term stands in the text, in order.
func (l *List) Positions(to []uint32) []uint32 {
	var at, shift uint32
	n, to := len(to), slices.Grow(to, len(l.body))[:len(to)+len(l.body)]
	// One byte or two is a coin's toss, so this has no branch: each byte is written, and only the last of a number is kept.
	for _, b := range l.body[1:] {
		more := uint32(b >> 7)
		at += uint32(b&0x7f) << (shift & 31)
		to[n], n, shift = at, n+int(1-more), (shift+7)*more
	}
	return to[:n]
}

// stepsPerDoubling is how finely one byte keeps the length of a text.
const stepsPerDoubling = 8

var lengths = func() (all [256]float32) {
	for i := range all {
		all[i] = float32(math.Exp2(float64(i) / stepsPerDoubling))
	}
	return all
}()

// Words returns about how many words the text has.
func (l *List) Words() float32 { return lengths[l.body[0]] }

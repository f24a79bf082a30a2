package sandbox

import (
	"bufio"
	"encoding/gob"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/dustin/go-humanize"
	"google.golang.org/protobuf/proto"

	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
)

const (
	// blockBytes is the least that the store verifies.
	blockBytes = 1 << 20
	// Reading on from the last block asks for more each time, since each request is one to the stack.
	maxReadAhead, cachedBlocks = 8, 24
	maxNotes                   = 50
)

// Session is one task, as a converter has it: the original by range, and a way out for each rendition in turn.
type Session struct {
	Task
	Claim *archivev1.FormatFact

	requests <-chan request
	out      *bufio.Writer
	spent    atomic.Int64
	report   Report
	// pipe guards the rest.
	pipe sync.Mutex
	to   *gob.Encoder
	// cache has the most recently used block last.
	cache       []block
	next, ahead int64
}

type block struct {
	index int64
	data  []byte
}

func (s *Session) send(f frame) {
	s.pipe.Lock()
	defer s.pipe.Unlock()
	_ = s.to.Encode(f) // without a parent, this process is about to end
}

// ReadAt reads the original.
func (s *Session) ReadAt(p []byte, offset int64) (n int, _ error) {
	s.pipe.Lock()
	defer s.pipe.Unlock()
	for at := offset; n < len(p); at = offset + int64(n) {
		if at < 0 || at >= s.Size {
			return n, io.EOF
		}
		n += copy(p[n:], s.block(at / blockBytes)[at%blockBytes:])
	}
	return n, nil
}

func (s *Session) block(index int64) []byte {
	at := slices.IndexFunc(s.cache, func(b block) bool { return b.index == index })
	if at >= 0 {
		found := s.cache[at]
		s.cache = append(slices.Delete(s.cache, at, at+1), found)
		return found.data
	}
	if s.ahead = min(max(2*s.ahead, 1), maxReadAhead); index != s.next {
		s.ahead = 1
	}
	left := min(s.ahead*blockBytes, s.Size-index*blockBytes)
	_ = s.to.Encode(frame{Offset: index * blockBytes, Length: left})
	for s.next = index; left > 0; s.next++ {
		data := (<-s.requests).Data
		for int64(len(data)) < min(left, blockBytes) {
			data = append(data, (<-s.requests).Data...)
		}
		s.cache, left = append(s.cache, block{s.next, data}), left-int64(len(data))
	}
	s.cache = slices.Delete(s.cache, 0, max(0, len(s.cache)-cachedBlocks))
	return s.block(index)
}

// Open returns the original from its start.
func (s *Session) Open() *io.SectionReader { return io.NewSectionReader(s, 0, s.Size) }

// ChargeInflated counts bytes that have been inflated or written, and fails once they pass the limit.
func (s *Session) ChargeInflated(bytes int64) error {
	if s.spent.Add(bytes) > s.MaxInflated {
		return fmt.Errorf("it inflates to more than %s (DOCKET_BRIDGE_MAX_INFLATED_BYTES)", humanize.IBytes(uint64(s.MaxInflated)))
	}
	return nil
}

// Inflated counts what is read through it.
func (s *Session) Inflated(from io.Reader) io.Reader { return inflated{s, from} }

type inflated struct {
	session *Session
	from    io.Reader
}

func (r inflated) Read(p []byte) (int, error) {
	n, err := r.from.Read(p)
	if spent := r.session.ChargeInflated(int64(n)); spent != nil {
		return 0, spent
	}
	return n, err
}

// Begin ends any rendition before it, and returns the way out for the next.
func (s *Session) Begin(output Output) *bufio.Writer {
	_ = s.out.Flush() // its error stays, for the last one
	s.send(frame{Begin: &output})
	return s.out
}

// BeginText is Begin for a rendition of plain text.
func (s *Session) BeginText(name string) *bufio.Writer {
	return s.Begin(Output{Name: name, MediaType: "text/plain; charset=utf-8"})
}

// BeginMessage is Begin for a rendition that is a message. Each one written is merged into those before it.
func (s *Session) BeginMessage(name string, kind proto.Message) (write func(proto.Message) error) {
	out := s.Begin(Output{Name: name, MediaType: "application/protobuf", SchemaSubject: string(proto.MessageName(kind))})
	return func(message proto.Message) error {
		encoded, err := proto.MarshalOptions{Deterministic: true}.MarshalAppend(out.AvailableBuffer(), message)
		if err == nil {
			_, err = out.Write(encoded)
		}
		return err
	}
}

type frames struct{ session *Session }

func (f frames) Write(p []byte) (int, error) {
	if err := f.session.ChargeInflated(int64(len(p))); err != nil {
		return 0, err
	}
	for piece := range slices.Chunk(p, blockBytes) {
		f.session.send(frame{Data: piece})
	}
	return len(p), nil
}

// Note tells readers of the renditions something that they should know.
func (s *Session) Note(format string, args ...any) {
	if len(s.report.Notes) < maxNotes {
		s.report.Notes = append(s.report.Notes, fmt.Sprintf(format, args...))
	}
}

// AtPage says how far the bridge has come, counting from 1.
func (s *Session) AtPage(page, pages int) { s.send(frame{Page: page, Pages: pages}) }

// FoundAllText says that no page needs OCR.
func (s *Session) FoundAllText() { s.report.AllText = true }

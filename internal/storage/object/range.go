package object

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"sync"

	"github.com/google/uuid"

	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/storage/backend"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

var (
	errDamaged error = errs.Literal("missing or damaged")
	buffers          = sync.Pool{New: func() any { return new([ChunkSize]byte) }}
)

// ReadRange passes emit the verified bytes of a range that lies within the object, in
// pieces that are valid until it returns. It verifies up to depth chunks at once.
func (s *Store) ReadRange(ctx context.Context, ref Ref, offset, length int64, depth int, emit func(piece []byte) error) error {
	return s.read(ctx, ref, readOptions{}, offset, length, depth, emit)
}

// readOptions says where a read goes, if not to the live placement by way of any cache.
type readOptions struct {
	direct bool
	at     *catalog.Placement
}

// ErrPurged ends a read that a purge has overtaken.
var ErrPurged = errs.NewNotFound("the document has been purged")

func (s *Store) read(ctx context.Context, ref Ref, via readOptions, offset, length int64, depth int, emit func([]byte) error) error {
	if length == 0 {
		return nil
	}
	digest, _ := hex.DecodeString(ref.SHA256) // a digest that does not decode matches nothing
	scan := &chunkReader{store: s, direct: via.direct, size: ref.Size, digest: digest, offset: offset, end: offset + length, emit: emit}
	// A move may switch the placement under a read, and a network may change a byte. So
	// damage is final only when it shows twice, in one placement and at one offset.
	for failed := (damageLocation{}); ; {
		first, last := scan.chunks()
		scan.firstCheckpoint = max(first-1, 0)
		live, checkpoints, err := s.catalog.LocateObject(ctx, ref.ID, scan.firstCheckpoint*sha256.Size, (last+1-scan.firstCheckpoint)*sha256.Size)
		if err != nil {
			return err
		}
		if live == nil {
			if purged, err := s.catalog.IsObjectPurged(ctx, ref.ID); err != nil || purged {
				return cmp.Or(err, error(ErrPurged))
			}
		} else {
			live, scan.checkpoints = cmp.Or(via.at, live), checkpoints
			if err := scan.run(ctx, *live, depth); !errors.Is(err, errDamaged) {
				return err
			}
		}
		if live == nil || failed == (damageLocation{*live, scan.offset}) {
			return errs.New(repov2.Reason_DATA_LOSS, "the stored bytes from offset %d on are missing or fail their SHA-256", scan.offset).
				WithDetail("object " + uuid.UUID(ref.ID).String())
		}
		failed, scan.direct = damageLocation{*live, scan.offset}, true
		s.evict(ctx, *live)
	}
}

type damageLocation struct {
	placement catalog.Placement
	offset    int64
}

// chunkReader reads the chunks that cover a range. Its offset advances as it emits.
type chunkReader struct {
	store           *Store
	direct          bool
	size            int64
	digest          []byte
	offset, end     int64
	checkpoints     []byte
	firstCheckpoint int64
	emit            func([]byte) error
}

type chunk struct {
	index    int64
	buffer   *[ChunkSize]byte
	data     []byte
	verified chan bool
}

func (s *chunkReader) chunks() (first, last int64) {
	return s.offset / ChunkSize, (s.end - 1) / ChunkSize
}

// checkpoint returns the hash state after a chunk, or nil if the catalog lacks it.
func (s *chunkReader) checkpoint(index int64) []byte {
	at := (index - s.firstCheckpoint) * sha256.Size
	if at < 0 || at+sha256.Size > int64(len(s.checkpoints)) {
		return nil
	}
	return s.checkpoints[at : at+sha256.Size]
}

func (s *chunkReader) run(ctx context.Context, from catalog.Placement, depth int) error {
	first, last := s.chunks()
	source, err := s.store.open(ctx, from, s.direct, first*ChunkSize, min((last+1)*ChunkSize, s.size)-first*ChunkSize)
	if err != nil {
		return err
	}
	defer source.Close()
	var ahead []chunk
	for next := first; next <= last || len(ahead) > 0; {
		if next <= last && len(ahead) < depth {
			read, err := s.start(source, next)
			if err != nil {
				return classifyReadError(ctx, from, err)
			}
			ahead, next = append(ahead, read), next+1
			continue
		}
		if err := s.finish(ahead[0]); err != nil {
			return err
		}
		ahead = ahead[1:]
	}
	return nil
}

// start reads a chunk, and verifies it in the background.
func (s *chunkReader) start(source io.Reader, index int64) (chunk, error) {
	c := chunk{index: index, verified: make(chan bool, 1)}
	if s.size < ChunkSize {
		c.data = make([]byte, s.size) // its reader has reserved no more
	} else {
		c.buffer = buffers.Get().(*[ChunkSize]byte)
		c.data = c.buffer[:min(ChunkSize, s.size-index*ChunkSize)]
	}
	if _, err := io.ReadFull(source, c.data); err != nil {
		return c, err
	}
	before, after := s.checkpoint(index-1), s.checkpoint(index)
	last := (index+1)*ChunkSize >= s.size
	if last {
		after = s.digest
	}
	go func() { c.verified <- verifyChunk(c.data, index, before, after, last) }()
	return c, nil
}

func (s *chunkReader) finish(c chunk) error {
	if c.buffer != nil {
		defer buffers.Put(c.buffer)
	}
	if !<-c.verified {
		return errDamaged
	}
	start := c.index * ChunkSize
	piece := c.data[s.offset-start : min(s.end-start, int64(len(c.data)))]
	s.offset += int64(len(piece))
	return s.emit(piece)
}

func (s *Store) evict(ctx context.Context, from catalog.Placement) {
	if from.Stack == "" {
		return
	}
	source, _ := s.stacks.Get(ctx, from.Stack) // the next read reports an error
	if cache, ok := source.(backend.Cache); ok {
		cache.Evict(ctx, from.Key)
	}
}

func (s *Store) open(ctx context.Context, from catalog.Placement, direct bool, offset, length int64) (io.ReadCloser, error) {
	if from.Stack == "" {
		return io.NopCloser(&inlineReader{offset: offset, fetch: func(offset, length int64) ([]byte, error) {
			return s.catalog.ReadInlineRange(ctx, from, offset, length)
		}}), nil
	}
	source, err := s.getStack(ctx, from.Stack)
	if err != nil {
		return nil, err
	}
	if direct {
		source = backend.BypassCache(source)
	}
	reader, err := source.Get(ctx, from.Key, offset, length)
	return reader, classifyReadError(ctx, from, err)
}

func classifyReadError(ctx context.Context, from catalog.Placement, err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errDamaged
	}
	return WrapStackError(ctx, from.Stack, err)
}

type inlineReader struct {
	offset int64
	fetch  func(offset, length int64) ([]byte, error)
}

func (r *inlineReader) Read(p []byte) (int, error) {
	data, err := r.fetch(r.offset, int64(len(p)))
	if err == nil && len(data) == 0 {
		err = io.EOF
	}
	r.offset += int64(len(data))
	return copy(p, data), err
}

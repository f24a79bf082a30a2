package s3

import (
	"syscall"

	"github.com/docket/docket/internal/platform/limiter"
)

const (
	// PartSize is the least that S3 allows, and the size of most parts and ranges.
	PartSize = 5 << 20
	// ConcurrentParts is how many parts of one transfer are in memory at most.
	ConcurrentParts = 4
)

// buffer is the memory for one part. Nothing may touch its bytes once it is freed.
type buffer struct {
	bytes  []byte
	mapped bool
	// release returns its share of a budget. It is nil where the caller reserved that.
	release func()
}

// newBuffer keeps a whole part off the heap, where the collector would let as much garbage gather again.
func newBuffer(size int64, release func()) buffer {
	if size >= PartSize {
		if mapped, err := syscall.Mmap(-1, 0, int(size), syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE); err == nil {
			return buffer{mapped, true, release}
		}
	}
	return buffer{make([]byte, size), false, release}
}

// newOptionalBuffer returns a buffer for one more concurrent part, if the budget can spare it.
func newOptionalBuffer(from *limiter.Limiter, size int64) (buffer, bool) {
	release := from.ReserveOptional(size)
	if release == nil {
		return buffer{}, false
	}
	return newBuffer(size, release), true
}

func (b buffer) free() {
	if b.mapped {
		_ = syscall.Munmap(b.bytes) // it fails only for what was never mapped
	}
	if b.release != nil {
		b.release()
	}
}

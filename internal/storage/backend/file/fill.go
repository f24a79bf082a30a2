package file

import (
	"errors"
	"io"
	"os"
	"slices"
	"sync"
	"syscall"

	"github.com/docket/docket/internal/storage/backend"
)

const (
	bufferSize = 768 << 10
	slots      = 3
	// cachedBytes is how much of a file goes through the page cache. The rest goes straight
	// to the disk, which saves a copy and leaves the cache to what is read often.
	cachedBytes = 4 * bufferSize
)

var buffers = sync.Pool{New: func() any { return new([bufferSize]byte) }}

// fill copies body into a file, and writes one slot while the next arrives and is hashed.
func fill(file *os.File, body io.Reader) error {
	buffer := buffers.Get().(*[bufferSize]byte)
	defer buffers.Put(buffer)
	free, full := make(chan []byte, slots), make(chan []byte, slots)
	for slot := range slices.Chunk(buffer[:], bufferSize/slots) {
		free <- slot
	}
	written := make(chan error)
	go func() {
		err := drain(file, full, free)
		close(free)
		written <- err
	}()
	var err error
	for slot := range free {
		var n int
		n, err = backend.Fill(body, slot)
		if full <- slot[:n]; err != nil {
			break
		}
	}
	close(full)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return errors.Join(err, <-written)
}

func drain(file *os.File, full <-chan []byte, free chan<- []byte) error {
	var size int64
	for slot := range full {
		if size == cachedBytes {
			setDirect(file, true)
		}
		n, err := file.Write(slot)
		if errors.Is(err, syscall.EINVAL) {
			// A direct write takes whole blocks only, which the last slot seldom is.
			setDirect(file, false)
			_, err = file.Write(slot[n:])
		}
		if err != nil {
			return err
		}
		size += int64(len(slot))
		free <- slot
	}
	return nil
}

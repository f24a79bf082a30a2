package format

import (
	"errors"
	"io"
)

// How much of each end of a file is looked at.
const (
	HeadBytes = 64 << 10
	TailBytes = 128 << 10
)

// Windows are the two ends of a file, which overlap if it is small. Writing a file to them keeps just those.
type Windows struct {
	Head, Tail []byte
	Size       int64
}

// NewWindows returns the windows of a file that is in memory.
func NewWindows(data []byte) *Windows {
	return &Windows{data[:min(len(data), HeadBytes)], data[max(0, len(data)-TailBytes):], int64(len(data))}
}

func (w *Windows) Write(p []byte) (int, error) {
	w.Size += int64(len(p))
	w.Head = append(w.Head, p[:min(len(p), HeadBytes-len(w.Head))]...)
	last := p[max(0, len(p)-TailBytes):]
	if len(w.Tail)+len(last) > 2*TailBytes {
		w.Tail = append(w.Tail[:0], w.Tail[len(w.Tail)-(TailBytes-len(last)):]...)
	}
	w.Tail = append(w.Tail, last...)
	return len(p), nil
}

// tail is the same however the bytes were cut into writes.
func (w *Windows) tail() []byte { return w.Tail[max(0, len(w.Tail)-TailBytes):] }

var errUnseen = errors.New("those bytes are in neither window")

// ReadAt reads what either window has.
func (w *Windows) ReadAt(p []byte, offset int64) (n int, err error) {
	if inTail := offset - (w.Size - int64(len(w.tail()))); inTail >= 0 {
		n, err = copy(p, w.tail()[min(inTail, int64(len(w.tail()))):]), io.EOF
	} else {
		n, err = copy(p, w.Head[min(max(offset, 0), int64(len(w.Head))):]), errUnseen
	}
	if n == len(p) {
		return n, nil
	}
	return n, err
}

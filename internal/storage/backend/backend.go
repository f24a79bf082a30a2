// Package backend is the port to byte stores other than Postgres.
package backend

import (
	"context"
	"io"
	"iter"

	"github.com/docket/docket/internal/platform/errs"
)

// The kinds of stack. Postgres stands for none: every object is inline.
const (
	S3       = "s3"
	File     = "file"
	Postgres = "postgres"
)

// UnknownSize is the size of a body whose sender has not stated one.
const UnknownSize = -1

// ErrMisconfigured marks a failure that waiting will not mend.
var ErrMisconfigured error = errs.Literal("it cannot be used as it is set up")

// Stack is one storage namespace. Keys are slash-separated, chosen by the
// store, and never used twice.
type Stack interface {
	// Put stores all of body under a new key, durably, and returns body's error if it has one.
	// Body has at most size bytes, unless that is UnknownSize.
	Put(ctx context.Context, key string, body io.Reader, size int64) error
	// BufferSize is how much memory the caller of a Put of that size must have reserved.
	BufferSize(size int64) int64
	// Get reads up to length bytes from offset. Only a missing key is fs.ErrNotExist, and only the object's end is an EOF.
	Get(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error)
	// Delete removes a key with all its versions, and whatever a failed Put left under it. A missing key is no error.
	Delete(ctx context.Context, key string) error
	// Keys yields, in byte order, the keys after one that begin with a prefix, which is empty or ends in a slash. It fails if it may have left any out.
	Keys(ctx context.Context, prefix, after string) iter.Seq2[string, error]
	// AbortUploads ends the unfinished uploads under a prefix, unless their key is still being written, and says how many.
	AbortUploads(ctx context.Context, prefix string, writing func(key string) (bool, error)) (int, error)
	// Check reports whether keys under a prefix can be stored now.
	Check(ctx context.Context, prefix string) error
	// Close releases what the stack holds.
	Close() error
}

// Cache is a stack that may answer from copies.
type Cache interface {
	// Unwrap returns the stack of record.
	Unwrap() Stack
	// Evict drops a copy that may be damaged.
	Evict(ctx context.Context, key string)
}

// BypassCache returns a stack without any cache.
func BypassCache(s Stack) Stack {
	if cache, ok := s.(Cache); ok {
		return cache.Unwrap()
	}
	return s
}

// Fill reads a body until a buffer is full, and returns the body's own error, EOF included. io.ReadFull
// would not do: a body that breaks off fails with the ErrUnexpectedEOF that it returns for a short one.
func Fill(body io.Reader, buffer []byte) (n int, err error) {
	for n < len(buffer) && err == nil {
		var more int
		more, err = body.Read(buffer[n:])
		n += more
	}
	return n, err
}

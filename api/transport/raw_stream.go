package transport

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/mem"

	"github.com/docket/docket/internal/platform/errs"
)

// rawStream is the only part of grpc-go that this package uses outside its public API: three methods of the value
// behind grpc.ServerTransportStream.
//
// The public RecvMsg buffers a whole message before a handler, an interceptor, a codec or a stats handler learns its
// size, and a buffer pool cannot tell streams apart. So only these methods can refuse a message before it takes memory.
// TestRawStreamReadsTheHeaderBeforeTheMessage fails on a version of grpc-go that changes them.
type rawStream interface {
	// ReadMessageHeader reads the 5 bytes that have the next message's compression flag and size.
	ReadMessageHeader(header []byte) error
	// Read reads the next byteCount bytes. The sender stays within the stream's window until it is called.
	Read(byteCount int) (mem.BufferSlice, error)
	// RecvCompress returns the name of the request's compressor.
	RecvCompress() string
}

// getRawStream returns the stream of the call that ctx belongs to.
func getRawStream(ctx context.Context) (rawStream, error) {
	stream, ok := grpc.ServerTransportStreamFromContext(ctx).(rawStream)
	if !ok {
		return nil, errs.NewInternal("the streams of grpc-go " + grpc.Version + " lack the methods of rawStream")
	}
	return stream, nil
}

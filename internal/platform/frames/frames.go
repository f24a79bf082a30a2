// Package frames moves the data frames of gRPC streams without allocating for
// each. Otherwise collecting that garbage costs as much as hashing it.
package frames

import (
	"bufio"
	"slices"
	"sync"

	"google.golang.org/grpc/encoding"
	grpcproto "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// Size is the most data that we put in one frame. With its tag it just fits one of gRPC's pooled buffers.
const Size = 1<<20 - 16

// The transport's settings, which the server and the client share.
const (
	// StreamWindow is how far a sender may run ahead. It is fixed, so that a transfer's memory is too.
	StreamWindow = 4 << 20
	ConnWindow   = 4 * StreamWindow
	SocketBuffer = 256 << 10
)

// Send passes data to send, one frame at a time.
func Send(data []byte, send func(frame []byte) error) error {
	for frame := range slices.Chunk(data, Size) {
		if err := send(frame); err != nil {
			return err
		}
	}
	return nil
}

var buffers = sync.Pool{New: func() any { return new([1 << 20]byte) }}

// Buffer lends room for one frame until release is called.
func Buffer() (buffer []byte, release func()) {
	lent := buffers.Get().(*[1 << 20]byte)
	return lent[:Size], func() { buffers.Put(lent) }
}

// Receiver takes the place of a message in RecvMsg, on a stream that uses Codec.
type Receiver struct {
	// Message gets each frame. It has a bytes field named data, which is valid only until the next.
	Message proto.Message
	buffer  []byte
	release func()
}

// Close ends the life of the last frame's data.
func (r *Receiver) Close() {
	if r.release != nil {
		r.release()
	}
	r.buffer, r.release = nil, nil
}

// Item takes the place of a message in RecvMsg where one that does not decode must not end the stream.
type Item struct {
	Message proto.Message
	Size    int
	Err     error
}

// Codec is gRPC's protobuf codec, which also fills Receivers and Items.
var Codec encoding.CodecV2 = codec{encoding.GetCodecV2(grpcproto.Name)}

type codec struct{ encoding.CodecV2 }

func (c codec) Unmarshal(wire mem.BufferSlice, into any) error {
	if item, ok := into.(*Item); ok {
		item.Size, item.Err = wire.Len(), c.CodecV2.Unmarshal(wire, item.Message)
		return nil
	}
	r, ok := into.(*Receiver)
	if !ok {
		return c.CodecV2.Unmarshal(wire, into)
	}
	if r.release == nil && wire.Len() > Size/2 {
		r.buffer, r.release = Buffer()
	}
	r.buffer = slices.Grow(r.buffer[:0], wire.Len())[:wire.Len()]
	wire.CopyTo(r.buffer)
	message := r.Message.ProtoReflect()
	field := message.Descriptor().Fields().ByName("data")
	if number, kind, tag := protowire.ConsumeTag(r.buffer); number == field.Number() && kind == protowire.BytesType {
		if data, size := protowire.ConsumeBytes(r.buffer[tag:]); tag+size == len(r.buffer) {
			proto.Reset(r.Message)
			message.Set(field, protoreflect.ValueOfBytes(data))
			return nil
		}
	}
	return proto.Unmarshal(r.buffer, r.Message)
}

// Body reads the data frames of a stream end to end.
type Body struct {
	// Next returns the data of the next frame, which must be one of data.
	Next func() ([]byte, error)
	rest []byte
}

func (b *Body) Read(p []byte) (n int, err error) {
	for len(b.rest) == 0 && err == nil {
		b.rest, err = b.Next()
	}
	n = copy(p, b.rest)
	b.rest = b.rest[n:]
	return n, err
}

// Writer returns one that fills frames before it sends them. It must be flushed before any other message.
func Writer(send func(frame []byte) error) *bufio.Writer {
	return bufio.NewWriterSize(sender(send), 64<<10)
}

type sender func([]byte) error

func (s sender) Write(data []byte) (int, error) { return len(data), Send(data, s) }

package transport

import (
	"encoding/binary"
	"errors"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/platform/frames"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// A call's concurrency slot covers a request of smallRequestBytes, or a stream's frame of piece, so that no upload is refused halfway.
const (
	smallRequestBytes = 64 << 10
	maxFrameBytes     = 1<<20 + 1<<10
	// maxAnonymousBytes is ample for a health check.
	maxAnonymousBytes = 1 << 10
)

func (w *serverStream) RecvMsg(message any) error {
	w.releaseRequestBytes()
	item, bulk := message.(*frames.Item)
	switch err := w.decode(message, bulk); {
	case bulk && errs.HasReason(err, repov2.Reason_BUDGET_EXHAUSTED):
		item.Err = err
		return nil
	case errors.Is(err, io.EOF):
		return io.EOF
	case err != nil:
		w.receiveErr = err
		return err
	}
	switch received := message.(type) {
	case *frames.Item: // its stream validates it, and goes on if it is bad
		if item.Err != nil {
			item.Err = newDecodeError(item.Err)
		}
		return nil
	case *frames.Receiver:
		return errs.Validate(received.Message)
	}
	w.call.Request = message
	return errs.Validate(message.(proto.Message))
}

func (w *serverStream) decode(message any, bulk bool) error {
	if w.isGateway {
		return w.receiveFromGateway(message)
	}
	data, err := w.receive(bulk)
	if err != nil {
		return err
	}
	defer data.Free()
	if err := frames.Codec.Unmarshal(data, message); err != nil {
		return newDecodeError(err)
	}
	return nil
}

func newDecodeError(err error) error {
	return errs.NewMalformed("the message does not decode: %v", err)
}

// receive reads one message. On a bulk stream it may wait for one for any time, and passes over one that it refuses.
func (w *serverStream) receive(bulk bool) (data mem.BufferSlice, err error) {
	from, err := getRawStream(w.ctx)
	if err != nil {
		return nil, err
	}
	stall := w.startStallTimer()
	defer stall.Stop()
	if bulk {
		stall.Stop()
	}
	var header [5]byte
	if err := from.ReadMessageHeader(header[:]); errors.Is(err, io.EOF) && w.call.streamsIn {
		return nil, io.EOF
	} else if err != nil {
		return nil, classifyReadError(err)
	}
	if bulk {
		stall.Reset(w.server.config.StallTimeout)
	}
	size := int64(binary.BigEndian.Uint32(header[1:]))
	if refusal := w.reserveRequestBytes(size, size); refusal != nil {
		for ; bulk && size > 0 && errs.HasReason(refusal, repov2.Reason_BUDGET_EXHAUSTED); size -= maxFrameBytes {
			if data, err = from.Read(int(min(size, maxFrameBytes))); err != nil {
				return nil, classifyReadError(err)
			}
			data.Free()
		}
		return nil, refusal
	}
	if data, err = from.Read(int(size)); err != nil {
		return nil, classifyReadError(err)
	}
	compressed := header[0] != 0
	if !w.call.streamsIn {
		if err := from.ReadMessageHeader(header[:]); err == nil {
			return nil, errs.NewMalformed("the call takes one message, and has more")
		} else if !errors.Is(err, io.EOF) {
			return nil, classifyReadError(err)
		}
	}
	if compressed {
		defer data.Free()
		return w.inflate(data, encoding.GetCompressor(from.RecvCompress()))
	}
	return data, nil
}

// inflate takes the budget as it goes, since a few bytes may stand for the largest message.
func (w *serverStream) inflate(packed mem.BufferSlice, by encoding.Compressor) (data mem.BufferSlice, err error) {
	if by == nil {
		return nil, errs.NewMalformed("grpc-encoding: a compressed message needs one")
	}
	// A compressed reply would be a copy, of which nobody could tell when it has gone. Later messages are too late to ask.
	_ = grpc.SetSendCompressor(w.ctx, encoding.Identity)
	source := packed.Reader()
	defer source.Close()
	inflated, err := by.Decompress(source)
	for size := int64(0); err == nil; {
		var more mem.BufferSlice
		if more, err = mem.ReadAll(io.LimitReader(inflated, maxFrameBytes), mem.DefaultBufferPool()); err != nil {
			break
		}
		data, size = append(data, more...), size+int64(more.Len())
		if err := w.reserveRequestBytes(int64(more.Len()), size); err != nil {
			return nil, err
		}
		if more.Len() < maxFrameBytes {
			return data, nil
		}
	}
	return nil, newDecodeError(err)
}

// reserveRequestBytes takes more bytes for a message that has size with them. They are held until the next message, or the call's end.
func (w *serverStream) reserveRequestBytes(more, size int64) error {
	limit, setting := w.server.config.MaxMessageBytes, " (DOCKET_MAX_MESSAGE_BYTES)"
	if w.call.class == "" {
		limit, setting = maxAnonymousBytes, ""
	}
	if size > limit {
		return status.Errorf(codes.ResourceExhausted, "received message larger than max: it has %d bytes, and one may have %d%s", size, limit, setting)
	}
	if size <= smallRequestBytes || (w.call.streamsIn && size <= maxFrameBytes) {
		return nil
	}
	release, err := w.server.gate.requests.Reserve(more)
	if err == nil {
		w.releases = append(w.releases, release)
	}
	return err
}

func (w *serverStream) releaseRequestBytes() {
	for _, release := range w.releases {
		release()
	}
	w.releases = nil
}

var errBroken = status.Error(codes.Canceled, "the connection broke")

// classifyReadError is the error of a message that did not all come.
func classifyReadError(err error) error {
	if _, isStatus := status.FromError(err); isStatus {
		return err
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errs.NewMalformed("the call ended before its message did")
	}
	return errBroken
}

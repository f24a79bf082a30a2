package transport

import (
	"net"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/peer"
	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/internal/platform/errs"
)

const (
	// smallReplyBytes is the most that takes no budget. The limit on a connection's streams bounds those.
	smallReplyBytes = 16 << 10
	// replyCheckInterval is the time between two looks at a reply that its client has not taken.
	replyCheckInterval = 250 * time.Millisecond
)

// SendMsg counts a message against the budget for as long as gRPC has it. That may be long after the call: gRPC queues a whole
// message whether or not the client reads.
func (w *serverStream) SendMsg(message any) error {
	if w.call.isWrite {
		w.call.RecordReply(message)
	}
	if w.isGateway {
		return w.sendToGateway(message)
	}
	reply := message.(proto.Message)
	size := proto.Size(reply)
	release, err := w.reserveReplyBytes(size)
	if err != nil {
		return err
	}
	if release != nil {
		message, err = w.encodeTracked(reply, size, release)
		if err != nil {
			return err
		}
	}
	if w.call.streamsOut {
		defer w.startStallTimer().Stop()
	}
	return w.ServerStream.SendMsg(message)
}

// reserveReplyBytes takes the budget for a message, and returns no release for a small one.
// A read is refused if its first large message does not fit, and nothing else ever is.
func (w *serverStream) reserveReplyBytes(size int) (release func(), err error) {
	switch {
	case size <= smallReplyBytes:
		return nil, nil
	case w.hasSentLargeReply || w.call.isWrite:
		return w.server.gate.replies.ForceReserve(int64(size)), nil
	}
	release, err = w.server.gate.replies.Reserve(int64(size))
	w.hasSentLargeReply = err == nil
	return release, err
}

// encodeTracked encodes a reply of size bytes into a buffer that calls release when gRPC frees it.
func (w *serverStream) encodeTracked(reply proto.Message, size int, release func()) (encoded, error) {
	client, _ := peer.FromContext(w.ctx)
	u := &pendingReply{
		BufferPool: mem.DefaultBufferPool(),
		server:     w.server, socket: client.AuthInfo.(socketInfo).socket, since: time.Now(), release: release,
	}
	u.check = time.AfterFunc(time.Hour, u.checkStalled) // look uses u.check, so the timer is armed once that is set
	u.check.Reset(replyCheckInterval)
	buffer := u.Get(size)
	if _, err := (proto.MarshalOptions{UseCachedSize: true}).MarshalAppend((*buffer)[:0], reply); err != nil {
		u.Put(buffer)
		return nil, errs.Wrap(err, "encoding a reply")
	}
	return encoded{mem.NewBuffer(buffer, u)}, nil
}

// pendingReply is the pool of one reply's buffer. gRPC returns the buffer once it has written or dropped the reply.
type pendingReply struct {
	mem.BufferPool
	server  *Server
	socket  *net.TCPConn
	since   time.Time
	check   *time.Timer
	release func()
	isFreed atomic.Bool
}

func (u *pendingReply) Put(buffer *[]byte) {
	u.isFreed.Store(true)
	u.check.Stop()
	u.release()
	u.BufferPool.Put(buffer)
}

// checkStalled ends the wait if the connection has closed, since gRPC then gives nothing back. Closing it is also the only
// way to take a message from gRPC. That breaks the client's other calls, so it is done only when the room is needed.
func (u *pendingReply) checkStalled() {
	if u.isFreed.Load() {
		return
	}
	replies := u.server.gate.replies
	if used, _ := replies.Usage(); used > replies.Size()/2 && time.Since(u.since) > u.server.config.StallTimeout {
		_ = u.socket.Close()
	}
	if raw, err := u.socket.SyscallConn(); err != nil || raw.Control(func(uintptr) {}) != nil {
		u.release()
		return
	}
	u.check.Reset(replyCheckInterval)
}

// socketCredentials tells each call which connection it came by.
type socketCredentials struct {
	credentials.TransportCredentials
}

type socketInfo struct {
	credentials.AuthInfo
	socket *net.TCPConn
}

func (s socketCredentials) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	conn, info, err := s.TransportCredentials.ServerHandshake(raw)
	return conn, socketInfo{info, raw.(*net.TCPConn)}, err
}

// encoded is a message that passes through the codec as it is.
type encoded mem.BufferSlice

type replyCodec struct{ encoding.CodecV2 }

func (p replyCodec) Marshal(message any) (mem.BufferSlice, error) {
	if data, isEncoded := message.(encoded); isEncoded {
		return mem.BufferSlice(data), nil
	}
	return p.CodecV2.Marshal(message)
}

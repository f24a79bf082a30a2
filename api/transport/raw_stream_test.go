package transport

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/docket/docket/internal/platform/config"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/platform/frames"
)

// callHandler sends one request to a server that has only handler, and returns the call's stream.
func callHandler(t *testing.T, request proto.Message, handler grpc.StreamHandler) grpc.ClientStream {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := grpc.NewServer(grpc.UnknownServiceHandler(handler), grpc.ForceServerCodecV2(replyCodec{frames.Codec}),
		grpc.Creds(socketCredentials{insecure.NewCredentials()}))
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	conn, err := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithStaticStreamWindowSize(64<<10))
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	stream, err := conn.NewStream(t.Context(), &grpc.StreamDesc{ServerStreams: true}, "/test.Service/Method")
	require.NoError(t, err)
	require.NoError(t, stream.SendMsg(request))
	return stream
}

func TestRawStreamReadsTheHeaderBeforeTheMessage(t *testing.T) {
	request := wrapperspb.Bytes(bytes.Repeat([]byte("x"), 1<<20))
	stream := callHandler(t, request, func(_ any, stream grpc.ServerStream) error {
		raw, err := getRawStream(stream.Context())
		if err != nil {
			return errors.New(errs.From(err).Code())
		}
		var header [5]byte
		if err := raw.ReadMessageHeader(header[:]); err != nil {
			return err
		}
		data, err := raw.Read(int(binary.BigEndian.Uint32(header[1:])))
		if err != nil {
			return err
		}
		if err := raw.ReadMessageHeader(header[:]); !errors.Is(err, io.EOF) || raw.RecvCompress() != "" {
			return fmt.Errorf("expected io.EOF and no compressor, got %w and %q", err, raw.RecvCompress())
		}
		return stream.SendMsg(encoded(data))
	})
	echo := &wrapperspb.BytesValue{}
	require.NoError(t, stream.RecvMsg(echo))
	require.True(t, proto.Equal(request, echo))
}

func TestReplyHoldsItsBytesUntilTheClientReadsIt(t *testing.T) {
	const replySize = 1 << 20
	gate := NewGate(config.Settings{ReplyBudgetBytes: 8 * replySize})
	server, sent := NewServer(Config{StallTimeout: time.Hour}, gate, nil, nil), make(chan error, 1)
	stream := callHandler(t, wrapperspb.Bool(true), func(_ any, stream grpc.ServerStream) error {
		limited := &serverStream{ServerStream: stream, ctx: stream.Context(), call: &Call{method: &method{}}, server: server}
		sent <- limited.SendMsg(wrapperspb.Bytes(make([]byte, replySize)))
		return nil
	})
	getUsedBytes := func() int64 {
		used, _ := gate.replies.Usage()
		return used
	}
	require.NoError(t, <-sent)
	require.Greater(t, getUsedBytes(), int64(replySize))
	require.NoError(t, stream.RecvMsg(&wrapperspb.BytesValue{}))
	require.Eventually(t, func() bool { return getUsedBytes() == 0 }, time.Minute, time.Millisecond)
}

package api

import (
	"errors"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/api/transport"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/platform/frames"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

var errNoHeader = errs.NewMalformed("header: an upload must begin with one")

func (s *documentService) UploadDocument(stream repov2.DocumentService_UploadDocumentServer) error {
	first, err := stream.Recv()
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	header := first.GetHeader()
	if header == nil {
		return errNoHeader
	}
	frame := &repov2.UploadDocumentRequest{}
	body := newUploadStream(stream, frame, func() (bool, *repov2.UploadTrailer) { return frame.GetHeader() != nil, frame.GetTrailer() })
	body.accept = &repov2.UploadDocumentResponse{Answer: &repov2.UploadDocumentResponse_Accepted{Accepted: &repov2.UploadAccepted{}}}
	defer body.receiver.Close()
	saved, err := s.submitter.Upload(stream.Context(), transport.GetCaller(stream.Context()), header, body)
	if err != nil {
		return err
	}
	return stream.Send(newUploadReply(saved, body.accepted || header.InlineData != nil))
}

func newUploadReply(saved *repov2.SaveDocumentResponse, bytesTaken bool) *repov2.UploadDocumentResponse {
	if bytesTaken {
		return &repov2.UploadDocumentResponse{Answer: &repov2.UploadDocumentResponse_Saved{Saved: saved}}
	}
	return &repov2.UploadDocumentResponse{Answer: &repov2.UploadDocumentResponse_Replayed{Replayed: saved}}
}

// uploadStream reads an upload's data frames as one body.
type uploadStream struct {
	frames.Body
	stream   grpc.ServerStream
	receiver frames.Receiver
	frame    dataFrame
	// other says what the frame is if it is not data.
	other func() (header bool, trailer *repov2.UploadTrailer)
	// accept, if set, tells the sender to go on.
	accept   proto.Message
	accepted bool
	trailer  *repov2.UploadTrailer
}

type dataFrame interface {
	proto.Message
	GetData() []byte
}

func newUploadStream(stream grpc.ServerStream, frame dataFrame, other func() (bool, *repov2.UploadTrailer)) *uploadStream {
	f := &uploadStream{stream: stream, receiver: frames.Receiver{Message: frame}, frame: frame, other: other}
	f.Next = f.next
	return f
}

func (f *uploadStream) Accept() error {
	if f.accepted = true; f.accept == nil {
		return nil
	}
	return f.stream.SendMsg(f.accept)
}

func (f *uploadStream) next() ([]byte, error) {
	if err := f.stream.RecvMsg(&f.receiver); err != nil {
		return nil, err
	}
	header, trailer := f.other()
	switch {
	case f.trailer != nil:
		return nil, errs.NewMalformed("trailer: no frame may follow it")
	case header:
		return nil, errs.NewMalformed("header: an upload has only one")
	}
	f.trailer = trailer
	return f.frame.GetData(), nil
}

func (f *uploadStream) Trailer() *repov2.UploadTrailer { return f.trailer }

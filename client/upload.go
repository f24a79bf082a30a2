package client

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/internal/platform/frames"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// SmallFile is the largest body that rides in its request.
const SmallFile = 256 << 10

// Upload commits a revision whose blob header.BlobId has the bytes of body, and
// sets the operation id if there is none. The store checks the bytes against a
// digest taken here. A large body is sent again after an outage only if it can seek.
func (c *Client) Upload(ctx context.Context, header *repov2.UploadHeader, body io.Reader) (saved *repov2.SaveDocumentResponse, err error) {
	if header.GetSave() != nil {
		nameOperation(&header.Save.OperationId)
	}
	head, err := io.ReadAll(io.LimitReader(body, SmallFile+1))
	if err != nil {
		return nil, err
	}
	if len(head) <= SmallFile {
		header = &repov2.UploadHeader{Save: header.GetSave(), BlobId: header.GetBlobId(), InlineData: head, OpenToCaller: header.GetOpenToCaller()}
	}
	rest := &counter{Reader: body}
	err = c.write(ctx, header.GetSave().GetOperationId(), func() error {
		if saved, err = c.upload(ctx, header, io.MultiReader(bytes.NewReader(head), rest)); err != nil && !rest.rewind() {
			return final{err}
		}
		return err
	})
	return saved, err
}

func (c *Client) upload(ctx context.Context, header *repov2.UploadHeader, body io.Reader) (*repov2.SaveDocumentResponse, error) {
	// Cancelling, unlike the half-close, tells the store that the bytes are not complete.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := c.Documents.UploadDocument(ctx)
	if err != nil {
		return nil, err
	}
	if err := send(stream, &repov2.UploadDocumentRequest{Frame: &repov2.UploadDocumentRequest_Header{Header: header}}); err != nil && !errors.Is(err, errEnded) {
		return nil, err
	}
	answer, err := stream.Recv()
	if answer.GetAccepted() != nil {
		if err := sendBody(stream, body); err != nil && !errors.Is(err, errEnded) {
			return nil, err
		}
		answer, err = stream.Recv()
	}
	return cmp.Or(answer.GetSaved(), answer.GetReplayed()), err
}

// errEnded means that the store has ended the stream, and Recv will say why. Send's own io.EOF could be taken for the body's.
var errEnded = errors.New("the upload has ended")

func send(stream grpc.ClientStream, frame proto.Message) error {
	err := stream.SendMsg(frame)
	if errors.Is(err, io.EOF) {
		return errEnded
	}
	return err
}

func sendBody(stream grpc.ClientStream, body io.Reader) error {
	sum, err := sendFrames(body, func(data []byte) error {
		return send(stream, &repov2.UploadDocumentRequest{Frame: &repov2.UploadDocumentRequest_Data{Data: data}})
	})
	if err == nil {
		err = send(stream, &repov2.UploadDocumentRequest{Frame: &repov2.UploadDocumentRequest_Trailer{Trailer: &repov2.UploadTrailer{Checksum: sum}}})
	}
	if err != nil {
		return err
	}
	return stream.CloseSend()
}

// sendFrames sends a body, and returns its SHA-256.
func sendFrames(body io.Reader, each frameWriter) (string, error) {
	buffer, release := frames.Buffer()
	defer release()
	digest := sha256.New()
	_, err := io.CopyBuffer(each, io.TeeReader(body, digest), buffer)
	return hex.EncodeToString(digest.Sum(nil)), err
}

// frameWriter sends each write as one frame.
type frameWriter func([]byte) error

func (w frameWriter) Write(p []byte) (int, error) { return len(p), w(p) }

// counter knows how far a body has been read, so that it can go back.
type counter struct {
	io.Reader
	read int64
}

func (c *counter) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.read += int64(n)
	return n, err
}

func (c *counter) rewind() bool {
	if seeker, ok := c.Reader.(io.Seeker); ok && c.read > 0 {
		if _, err := seeker.Seek(-c.read, io.SeekCurrent); err == nil {
			c.read = 0
		}
	}
	return c.read == 0
}

package client

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"hash"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/document/codec"
	"github.com/docket/docket/internal/platform/frames"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

var errDamagedInTransit = status.Error(codes.DataLoss, "the bytes received are incomplete or fail their SHA-256")

// Get reads a document in one message, which the store has verified.
func (c *Client) Get(ctx context.Context, req *repov2.GetDocumentRequest) (*repov2.GetDocumentResponse, error) {
	return unary(ctx, c, c.Documents.GetDocument, req)
}

// Manifest describes a revision, where 0 means the current one.
func (c *Client) Manifest(ctx context.Context, address *repov2.NodeAddress, revision int64) (*repov2.Manifest, error) {
	reply, err := unary(ctx, c, c.Documents.GetManifest, &repov2.GetManifestRequest{Address: address, Revision: revision})
	return reply.GetManifest(), err
}

// receive hands each frame of a stream to handle. A frame and its data are valid until handle returns.
func receive[Request, Frame any](ctx context.Context,
	open func(context.Context, Request, ...grpc.CallOption) (grpc.ServerStreamingClient[Frame], error), req Request, handle func(*Frame) error,
) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := open(ctx, req, grpc.ForceCodecV2(frames.Codec))
	frame := new(Frame)
	receiver := &frames.Receiver{Message: any(frame).(proto.Message)}
	defer receiver.Close()
	for err == nil {
		if err = stream.RecvMsg(receiver); errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			err = handle(frame)
		}
	}
	return err
}

// Read streams a document of any size, and verifies each part again here.
func (c *Client) Read(ctx context.Context, req *repov2.ReadDocumentRequest) (*repov2.GetDocumentResponse, error) {
	var a *assembly
	err := c.Retry(ctx, func() error {
		a = &assembly{}
		return receive(ctx, c.Documents.ReadDocument, req, a.take)
	})
	return a.result(err)
}

// result returns the document, unless an error has ended its frames.
func (a *assembly) result(err error) (*repov2.GetDocumentResponse, error) {
	if err != nil {
		return nil, err
	}
	if !a.complete {
		return nil, errDamagedInTransit
	}
	document.Stamp(a.doc, a.blobs)
	return &repov2.GetDocumentResponse{Accession: a.accession, Document: a.doc}, nil
}

type assembly struct {
	accession *repov2.Accession
	doc       *repov2.Document
	blobs     []*repov2.BlobEntry
	part      *repov2.PartEntry
	data      []byte
	parts     int32
	complete  bool
}

func (a *assembly) take(frame *repov2.ReadDocumentResponse) error {
	switch frame := frame.GetFrame().(type) {
	case *repov2.ReadDocumentResponse_Header:
		a.accession, a.doc = frame.Header, &repov2.Document{DocId: frame.Header.GetAddress().GetDocId()}
	case *repov2.ReadDocumentResponse_Data:
		a.data = append(a.data, frame.Data...)
	case *repov2.ReadDocumentResponse_Blob:
		a.blobs = append(a.blobs, frame.Blob)
	case *repov2.ReadDocumentResponse_Part:
		a.parts++
		return a.nextPart(frame.Part)
	case *repov2.ReadDocumentResponse_Completion:
		a.complete = frame.Completion.GetPartCount() == a.parts
		return a.nextPart(nil)
	}
	return nil
}

func (a *assembly) nextPart(next *repov2.PartEntry) error {
	part, data := a.part, a.data
	a.part, a.data = next, data[:0]
	if part.GetState() != repov2.PartState_PART_STATE_PRESENT {
		return nil
	}
	if sum := sha256.Sum256(data); hex.EncodeToString(sum[:]) != part.GetSha256() {
		return errDamagedInTransit
	}
	return codec.Merge(a.doc, data)
}

// Download writes a raw file, or a range of it, to w, and resumes after an outage.
// A whole file is hashed again here. After an error, w has had only a prefix.
// If started is not nil, it gets the header before w gets any byte.
func (c *Client) Download(ctx context.Context, req *repov2.ReadBlobRequest, w io.Writer, started func(*repov2.ReadBlobHeader)) (*repov2.ReadBlobHeader, error) {
	var header *repov2.ReadBlobHeader
	to := &landing{to: w, digest: sha256.New()}
	err := c.Retry(ctx, func() error {
		if header != nil {
			req = &repov2.ReadBlobRequest{
				Address: req.GetAddress(), Revision: header.GetAccession().GetRevision(), BlobId: header.GetBlob().GetBlobId(),
				Offset: header.GetOffset() + to.written, Length: new(header.GetLength() - to.written),
			}
		}
		return receive(ctx, c.Documents.ReadBlob, req, func(frame *repov2.ReadBlobResponse) error {
			if header == nil {
				if header = frame.GetHeader(); started != nil {
					started(header)
				}
			}
			return to.take(frame.GetData())
		})
	})
	if err = cmp.Or(err, to.check(header.GetLength(), header.GetBlob().GetSizeBytes(), header.GetBlob().GetChecksum())); err != nil {
		return nil, err
	}
	return header, nil
}

// landing is where a download goes.
type landing struct {
	to      io.Writer
	digest  hash.Hash
	written int64
}

func (l *landing) take(data []byte) error {
	l.digest.Write(data)
	n, err := l.to.Write(data)
	if l.written += int64(n); err != nil {
		return final{err}
	}
	return nil
}

// check compares what has come with a length, and if that is the whole size with a digest.
func (l *landing) check(length, size int64, sum string) error {
	if l.written != length || (length == size && hex.EncodeToString(l.digest.Sum(nil)) != sum) {
		return errDamagedInTransit
	}
	return nil
}

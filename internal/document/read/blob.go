package read

import (
	"context"
	"slices"

	"github.com/docket/docket/internal/auth"
	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/platform/frames"
	"github.com/docket/docket/internal/storage/object"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// File is a raw file that has been found, and not yet read.
type File struct {
	Accession *repov2.Accession
	Blob      *repov2.Blob
	ref       object.Ref
}

var blobsPart = []*repov2.PartSelector{{Part: document.Blobs}}

// FindFile returns the raw file that a request names.
func (r *Reader) FindFile(ctx context.Context, caller *auth.Caller, req *repov2.ReadBlobRequest) (*File, error) {
	revision, err := r.getContentRevision(ctx, caller, req)
	if err != nil {
		return nil, err
	}
	doc, err := r.ReadParts(ctx, revision, blobsPart)
	if err != nil {
		return nil, err
	}
	blobs, number := doc.GetBlobBag().GetBlobs(), revision.Accession.GetRevision()
	switch blob := document.FindBlob(doc, req.GetBlobId()); {
	case blob != nil:
		file := revision.Contents.GetFiles()[slices.Index(blobs, blob)]
		return &File{Accession: revision.Accession, Blob: blob, ref: object.NewRef(file.GetObjectId(), file.GetEntry())}, nil
	case len(blobs) == 0:
		return nil, errs.NewNotFound("revision %d of document %q has no raw file", number, doc.GetDocId())
	case req.GetBlobId() == "":
		return nil, errs.NewMalformed("blob_id: the document has %d raw files, so name one, such as %q", len(blobs), blobs[0].GetBlobId())
	default:
		return nil, errs.NewNotFound("revision %d of document %q has no blob %q", number, doc.GetDocId(), req.GetBlobId())
	}
}

// ReadFileRange passes emit the verified bytes of a range within a file, in pieces that are valid until it returns.
func (r *Reader) ReadFileRange(ctx context.Context, file *File, offset, length int64, emit func([]byte) error) error {
	return r.ReadObjectRange(ctx, file.ref, offset, length, emit)
}

// ReadObjectRange is Range for an object of a revision that the caller may read.
func (r *Reader) ReadObjectRange(ctx context.Context, ref object.Ref, offset, length int64, emit func([]byte) error) error {
	depth, release, err := r.reserveStream(min(ref.Size, length+object.ChunkSize))
	if err != nil {
		return err
	}
	defer release()
	return r.objects.ReadRange(ctx, ref, offset, length, depth, emit)
}

// StreamBlob sends a raw file, or a range of it, in frames that are valid until send returns.
func (r *Reader) StreamBlob(ctx context.Context, caller *auth.Caller, req *repov2.ReadBlobRequest, send func(*repov2.ReadBlobResponse) error) error {
	file, err := r.FindFile(ctx, caller, req)
	if err != nil {
		return err
	}
	length := file.ref.Size - req.GetOffset()
	if length < 0 {
		return errs.New(repov2.Reason_RANGE_NOT_SATISFIABLE, "offset: it is %d, but the file has %d bytes", req.GetOffset(), file.ref.Size)
	}
	if req.Length != nil {
		length = min(length, req.GetLength())
	}
	header := &repov2.ReadBlobHeader{Accession: file.Accession, Blob: file.Blob, Offset: req.GetOffset(), Length: length, Verified: true}
	if err := send(&repov2.ReadBlobResponse{Frame: &repov2.ReadBlobResponse_Header{Header: header}}); err != nil {
		return err
	}
	return r.ReadFileRange(ctx, file, req.GetOffset(), length, func(piece []byte) error {
		return frames.Send(piece, func(frame []byte) error {
			return send(&repov2.ReadBlobResponse{Frame: &repov2.ReadBlobResponse_Data{Data: frame}})
		})
	})
}

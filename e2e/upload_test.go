package e2e

import (
	"bytes"
	"context"
	"io"
	"slices"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

func (f *fixture) header(id string, expected int64, blob *repov2.Blob) *repov2.UploadHeader {
	blob.BlobId = "original"
	return &repov2.UploadHeader{Save: f.request(withFiles(f.titled(id, "draft"), blob), expected), BlobId: "original"}
}

// upload is one UploadDocument call, frame by frame.
type upload struct {
	repov2.DocumentService_UploadDocumentClient
	first *repov2.UploadDocumentResponse
	err   error
}

func (f *fixture) open(ctx context.Context, header *repov2.UploadHeader) *upload {
	u := &upload{DocumentService_UploadDocumentClient: must(f.Documents.UploadDocument(ctx))}
	f.NoError(u.Send(&repov2.UploadDocumentRequest{Frame: &repov2.UploadDocumentRequest_Header{Header: header}}))
	u.first, u.err = u.Recv()
	return u
}

func (u *upload) data(data []byte) *upload {
	if u.first.GetAccepted() == nil {
		panic("the upload was not accepted")
	}
	for frame := range slices.Chunk(data, 70_001) {
		_ = u.Send(&repov2.UploadDocumentRequest{Frame: &repov2.UploadDocumentRequest_Data{Data: frame}})
	}
	return u
}

func (u *upload) trailer(trailer *repov2.UploadTrailer) *upload {
	_ = u.Send(&repov2.UploadDocumentRequest{Frame: &repov2.UploadDocumentRequest_Trailer{Trailer: trailer}})
	return u
}

func (u *upload) finish() (*repov2.SaveDocumentResponse, error) {
	_ = u.CloseSend()
	last, err := u.Recv()
	return last.GetSaved(), err
}

func (f *fixture) download(id string) []byte {
	f.t.Helper()
	var got bytes.Buffer
	_, err := f.Download(f.ctx, &repov2.ReadBlobRequest{Address: f.at(id)}, &got, nil)
	f.NoError(err)
	return got.Bytes()
}

func TestUploadHandshake(t *testing.T) {
	both(t, func(f *fixture) {
		data, blob := noise(2*mib+5), &repov2.Blob{}
		header := f.header("d", 0, blob)
		saved := must(f.open(f.ctx, header).data(data).finish())
		f.same(&repov2.UploadedFile{SizeBytes: int64(len(data)), Sha256: digest(data)}, saved.GetUpload())
		f.True(bytes.Equal(data, f.download("d")))
		saved.Replayed = true

		// With no digest in the header, the bytes themselves are compared.
		f.same(saved, must(f.open(f.ctx, header).data(data).finish()))
		_, err := f.open(f.ctx, header).data(noise(2 * mib)).finish()
		f.fails(err, codes.AlreadyExists, repov2.Reason_OPERATION_ID_REUSED)

		blob.Checksum = digest(data)
		retry := f.open(f.ctx, header)
		f.same(saved, retry.first.GetReplayed())
		_, err = retry.Recv()
		f.ErrorIs(err, io.EOF)
		blob.Checksum = digest(nil)
		f.fails(f.open(f.ctx, header).err, codes.AlreadyExists, repov2.Reason_OPERATION_ID_REUSED)
		blob.Checksum, header.Save.Document.SearchMetadata.Title = "", "other"
		f.fails(f.open(f.ctx, header).err, codes.AlreadyExists, repov2.Reason_OPERATION_ID_REUSED)

		f.True(must(f.open(f.ctx, f.header("d", 1, &repov2.Blob{})).data(data).finish()).GetUnchanged())
		f.holds(1)
		f.Equal(1, f.count(`objects WHERE account_id = $1 AND size > $2`, f.account, mib))
	})
}

func TestUploadIsRefusedBeforeAnyData(t *testing.T) {
	f := shared(t)
	f.file("d", []byte("x"))
	f.fails(f.open(f.ctx, f.header("d", 0, &repov2.Blob{})).err, codes.Aborted, repov2.Reason_REVISION_CONFLICT)
	f.fails(f.open(f.ctx, f.header("e", 0, &repov2.Blob{SizeBytes: proto.Int64(1<<40 + 1)})).err, codes.InvalidArgument, repov2.Reason_LIMIT_EXCEEDED)
	for words, spoil := range map[string]func(*repov2.UploadHeader){
		"header.save":   func(h *repov2.UploadHeader) { h.Save = nil },
		"blob_id":       func(h *repov2.UploadHeader) { h.BlobId = "another" },
		"blobs[0].data": func(h *repov2.UploadHeader) { h.Save.Document.BlobBag.Blobs[0].Data = []byte("x") },
		"no blob \"b\"": func(h *repov2.UploadHeader) {
			withFiles(h.Save.Document, &repov2.Blob{BlobId: "original"}, &repov2.Blob{BlobId: "b"})
		},
		"does not PUT": func(h *repov2.UploadHeader) { h.Save.Writes = h.Save.Writes[:1] },
	} {
		header := f.header("e", 0, &repov2.Blob{})
		spoil(header)
		f.fails(f.open(f.ctx, header).err, codes.InvalidArgument, repov2.Reason_MALFORMED_REQUEST, words)
	}
	headless := &upload{DocumentService_UploadDocumentClient: must(f.Documents.UploadDocument(f.ctx))}
	_, err := headless.finish()
	f.fails(err, codes.InvalidArgument, repov2.Reason_MALFORMED_REQUEST, "header")
}

func TestInlineBodyCommitsInOneRoundTrip(t *testing.T) {
	f := shared(t)
	for id, data := range map[string][]byte{"empty": {}, "small": []byte("x"), "large": noise(mib)} {
		header := f.header(id, 0, &repov2.Blob{})
		header.InlineData = data
		f.Equal(digest(data), f.open(f.ctx, header).first.GetSaved().GetUpload().GetSha256())
		f.True(f.open(f.ctx, header).first.GetSaved().GetReplayed())
		header.InlineData = nil
		f.True(must(f.open(f.ctx, header).data(data).finish()).GetReplayed(), "how the bytes came is no part of the intent")
		f.Equal(digest(data), digest(f.download(id)))
	}
}

func TestTrailerFinishesCore(t *testing.T) {
	both(t, func(f *fixture) {
		f.register(acmeSchema())
		data := noise(100_000)
		header, final := f.header("d", 0, &repov2.Blob{Checksum: digest(data)}), f.titled("d", "final")
		final.Ownership.ConnectorId = "scanner"
		send := func(core *repov2.Document) (*repov2.SaveDocumentResponse, error) {
			return f.open(f.ctx, header).data(data).trailer(&repov2.UploadTrailer{Document: core}).finish()
		}
		stolen := f.titled("d", "T")
		stolen.Ownership.AccountId = "another"
		for words, core := range map[string]*repov2.Document{
			"doc_id": f.titled("e", "T"), "account_id": stolen, "no other part": f.doc("d", `{"parser_results": {"p": {}}}`),
		} {
			_, err := send(core)
			f.fails(err, codes.InvalidArgument, repov2.Reason_MALFORMED_REQUEST, words)
		}
		_, err := f.open(f.ctx, header).data(data).trailer(&repov2.UploadTrailer{}).data(data).finish()
		f.fails(err, codes.InvalidArgument, repov2.Reason_MALFORMED_REQUEST, "trailer")

		f.Equal("scanner", must(send(final)).GetAccession().GetOwner().GetIntake().GetConnectorId())
		f.same(final, f.get("d", 0, core))
		f.True(must(send(final)).GetReplayed())
		_, err = send(f.titled("d", "another ending"))
		f.fails(err, codes.AlreadyExists, repov2.Reason_OPERATION_ID_REUSED)

		header = f.header("e", 0, &repov2.Blob{})
		_, err = send(f.doc("e", `{"structured_data": {`+invoice+`}}`))
		f.fails(err, codes.FailedPrecondition, repov2.Reason_VALIDATION_FAILED)
		f.holds(1)
		f.noStrayObjects()
	})
}

func TestFalseClaimsAboutAStreamAreRecorded(t *testing.T) {
	both(t, func(f *fixture) {
		data := noise(100_000)
		for words, blob := range map[string]*repov2.Blob{
			"blobs[0].checksum:": {Checksum: digest(nil)}, "size_bytes": {SizeBytes: proto.Int64(100_001)}, "written": {Written: &repov2.WriteStamp{}},
			"checksum_type": {ChecksumType: repov2.ChecksumType_CHECKSUM_TYPE_SHA1}, "trailer.checksum": {},
		} {
			header := f.header("d", 0, blob)
			for _, replayed := range []bool{false, true} {
				_, err := f.open(f.ctx, header).data(data).trailer(&repov2.UploadTrailer{Checksum: digest([]byte("else"))}).finish()
				rejection := f.fails(err, codes.FailedPrecondition, repov2.Reason_UPLOAD_MISMATCH, words)
				f.True(rejection.GetRecorded())
				f.Equal(replayed, rejection.GetReplayed())
			}
		}
		f.holds(0)
	})
}

func TestUploadThatIsCutOffCanBeRetried(t *testing.T) {
	t.Parallel()
	f := own(t, nil)
	data := noise(3 * mib)
	header := f.header("d", 0, &repov2.Blob{SizeBytes: new(int64(len(data)))})
	ctx, cancel := context.WithCancel(f.ctx)
	f.open(ctx, header).data(data[:mib])
	f.until("the bytes reach the stack", func() bool { return len(filesUnder(f.config.ObjectsDir)) == 1 })
	cancel()
	f.until("the bytes are doomed", func() bool { return f.count(`placements WHERE state = 'doomed'`) == 1 })
	f.NotNil(f.outcome(header.GetSave().GetOperationId()).GetNotRecorded())

	f.False(must(f.open(f.ctx, header).data(data).finish()).GetReplayed())
	f.Equal(1, f.recover().Reaped)
	f.Len(filesUnder(f.config.ObjectsDir), 1)
	f.True(bytes.Equal(data, f.download("d")))
}

func TestUploadThatLosesItsRaceIsWithdrawn(t *testing.T) {
	f := shared(t)
	slow := f.open(f.ctx, f.header("d", 0, &repov2.Blob{})).data(noise(mib))
	f.file("d", []byte("first"))
	_, err := slow.finish()
	f.fails(err, codes.Aborted, repov2.Reason_REVISION_CONFLICT)
	f.Equal("first", string(f.download("d")))
}

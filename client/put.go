package client

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"mime"
	"os"
	"path/filepath"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/docket/docket/internal/document"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// PutOptions are the choices of PutFile. What is left empty stays as the document has it.
type PutOptions struct {
	Title, DocumentType, Connector string
	Expiry                         *timestamppb.Timestamp
	Metadata                       map[string]string
	// Expect is the revision to replace, where 0 means a create. By default it is the one that PutFile reads.
	Expect *int64
	// OperationID makes a second PutFile with the same id a retry of the first.
	OperationID string
	// Drive is where new bytes go, by default the account's drive for that address.
	Drive string
	// Revive stores the file even if the document is deleted or purged. Otherwise that is a DOCUMENT_DELETED failure.
	Revive bool
	// Saver, if set, takes a file of up to SmallFile bytes that has no OperationID, so that many can share a workflow.
	Saver *Saver
	// Progress is told of bytes as they are read for sending.
	Progress func(bytes int)
	// OnPlan is told what the put is about to do to the document that it has read.
	OnPlan func(PutEffect)
}

// PutEffect is what a put does to a document's file.
type PutEffect string

// The effects of a put.
const (
	// Created means that there was no such file.
	Created PutEffect = "created"
	// Replaced means that the file had other bytes, which earlier revisions keep.
	Replaced PutEffect = "replaced"
	// Revived means that the document was deleted.
	Revived PutEffect = "revived"
	// Updated means that the file had the same bytes, so at most its description and the lookup fields change.
	Updated PutEffect = "updated"
)

func (o PutOptions) reportPlan(deleted, hadFile, sameBytes bool) {
	switch {
	case o.OnPlan == nil:
	case deleted:
		o.OnPlan(Revived)
	case !hadFile:
		o.OnPlan(Created)
	case sameBytes:
		o.OnPlan(Updated)
	default:
		o.OnPlan(Replaced)
	}
}

// PutFile stores an open file as a document's raw file, and keeps the rest of the document.
// A new one is open to the caller's identities. Bytes that the document has already are not sent. If nothing at all
// would change, no operation is made, and the reply is unchanged and has no id.
func (c *Client) PutFile(ctx context.Context, address *repov2.NodeAddress, file *os.File, options PutOptions) (*repov2.SaveDocumentResponse, error) {
	body, err := openSource(file, options.Progress)
	if err != nil {
		return nil, err
	}
	retried, err := c.pinnedBy(ctx, address, options.OperationID)
	if err != nil {
		return nil, err
	}
	pinned := cmp.Or(options.Expect, retried)
	expected, base, err := document.FindUploadBase(address, pinned, options.Revive,
		func(req *repov2.GetDocumentRequest) (*repov2.GetDocumentResponse, error) { return c.Get(ctx, req) }, Failure)
	if err != nil {
		return nil, err
	}
	if options.Expect == nil && base == nil {
		expected = 0 // a retry of a create that has followed a purge
	}
	change := document.FileChange{
		Address: address, Blob: body.describe(),
		Title: options.Title, DocumentType: options.DocumentType, Connector: options.Connector, Expiry: options.Expiry, Metadata: options.Metadata,
	}
	old := document.FindBlob(base.GetDocument(), "")
	// The digest costs a pass over the file, so it is taken first only where it may save sending the file.
	if body.regular() && (retried != nil || (old != nil && old.GetSizeBytes() == body.info.Size())) {
		if change.Blob.Checksum, err = body.sha256(); err != nil {
			return nil, err
		}
	}
	sameBytes := old != nil && old.GetChecksum() == change.Blob.GetChecksum()
	if !sameBytes || old.GetFilename() != change.Blob.GetFilename() {
		change.Blob.MimeType = mime.TypeByExtension(filepath.Ext(change.Blob.GetFilename()))
	}
	header := change.Header(options.OperationID, expected, base)
	header.Save.Drive = options.Drive
	header.Save.RefuseDeleted = !options.Revive && pinned == nil
	options.reportPlan(base != nil && base.GetAccession().GetRevision() != expected, old != nil, sameBytes)
	batched := options.Saver != nil && options.OperationID == "" && body.regular() && body.info.Size() <= SmallFile
	if !sameBytes && !batched {
		return c.Upload(ctx, header, body)
	}
	current := pinned == nil && options.OperationID == "" && base.GetAccession().GetRevision() == expected
	if current && sameBytes && old.GetFilename() == change.Blob.GetFilename() && keepsCore(change, base.GetDocument()) {
		return &repov2.SaveDocumentResponse{Accession: base.GetAccession(), Unchanged: true}, nil
	}
	if !batched {
		return c.Save(ctx, header.GetSave())
	}
	if !sameBytes {
		if document.FindBlob(header.GetSave().GetDocument(), header.GetBlobId()).Data, err = body.all(); err != nil {
			return nil, err
		}
	}
	return options.Saver.start(ctx, &repov2.SaveDocumentsRequest{Save: header.GetSave(), OpenToCaller: true}).Wait(ctx)
}

func keepsCore(change document.FileChange, base *repov2.Document) bool {
	core := change.Core(base)
	core.BlobBag = base.GetBlobBag()
	return proto.Equal(core, base)
}

// source reads a file, and fails at its end if it changed meanwhile, so that a torn copy is never stored.
type source struct {
	file     *os.File
	info     fs.FileInfo
	start    int64
	progress func(int)
}

func openSource(file *os.File, progress func(int)) (*source, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	s := &source{file: file, info: info, progress: progress}
	s.start, _ = file.Seek(0, io.SeekCurrent) // a pipe has no position
	return s, nil
}

// regular reports whether the file's size is what there is to read, and it can be read twice.
func (s *source) regular() bool { return s.info.Mode().IsRegular() && s.start == 0 }

func (s *source) describe() *repov2.Blob {
	blob := &repov2.Blob{}
	if s.file != os.Stdin {
		blob.Filename = filepath.Base(s.file.Name())
	}
	if s.regular() {
		blob.SizeBytes = new(s.info.Size())
	}
	return blob
}

func (s *source) sha256() (string, error) {
	digest := sha256.New()
	if _, err := io.CopyBuffer(digest, io.NewSectionReader(s.file, 0, s.info.Size()), make([]byte, min(s.info.Size()+1, SmallFile))); err != nil {
		return "", err
	}
	return hex.EncodeToString(digest.Sum(nil)), s.checkUnchanged()
}

func (s *source) all() ([]byte, error) {
	content := bytes.NewBuffer(make([]byte, 0, s.info.Size()+bytes.MinRead))
	_, err := content.ReadFrom(io.LimitReader(s, s.info.Size()+1))
	return content.Bytes(), cmp.Or(err, s.checkUnchanged())
}

func (s *source) checkUnchanged() error {
	now, err := s.file.Stat()
	if err == nil && s.regular() && (now.Size() != s.info.Size() || !now.ModTime().Equal(s.info.ModTime())) {
		return fmt.Errorf("%s changed while it was being read, and was not stored", s.file.Name())
	}
	return err
}

func (s *source) Read(p []byte) (int, error) {
	n, err := s.file.Read(p)
	if s.progress != nil {
		s.progress(n)
	}
	if errors.Is(err, io.EOF) {
		return n, cmp.Or(s.checkUnchanged(), err)
	}
	return n, err
}

func (s *source) Seek(offset int64, whence int) (int64, error) { return s.file.Seek(offset, whence) }

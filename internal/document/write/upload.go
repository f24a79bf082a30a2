package write

import (
	"bytes"
	"context"
	"io"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/internal/auth"
	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/document/intent"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/storage/backend"
	"github.com/docket/docket/internal/storage/object"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// Body is the bytes of a streamed upload. Read returns io.EOF only if they are complete.
type Body interface {
	io.Reader
	// Accept tells the sender to go on. It comes before the first Read, and not at all if the header settles the call.
	Accept() error
	// Trailer returns what followed the bytes, or nil.
	Trailer() *repov2.UploadTrailer
}

// Upload commits a revision with one raw file that comes from the header or from
// body. The header must have passed its buf.validate rules.
func (s *Submitter) Upload(ctx context.Context, caller *auth.Caller, header *repov2.UploadHeader, body Body) (*repov2.SaveDocumentResponse, error) {
	if err := checkGraph(header.GetSave().GetAddress()); err != nil {
		return nil, err
	}
	d, err := s.draftSave(KindUpload, caller, header.GetSave(), header)
	if err != nil {
		return nil, err
	}
	if err := s.receive(ctx, d, header, body); err != nil {
		d.err = err
	}
	s.submit(ctx, []*Draft{d}, noWait)
	return d.Result()
}

// receive completes a draft with its uploaded bytes, unless its header is enough to answer it.
func (s *Submitter) receive(ctx context.Context, d *Draft, header *repov2.UploadHeader, body Body) error {
	at, stated := d.findUploadedBlob()
	if at < 0 {
		return errs.NewMalformed("blob_id: the save's document has no blob %q", header.GetBlobId())
	}
	if err := s.limits.checkBlobSize(max(stated.GetSizeBytes(), int64(len(header.GetInlineData())))); err != nil {
		return err
	}
	if header.InlineData != nil {
		if err := s.reserveMore(d, int64(len(header.GetInlineData()))); err != nil {
			return err
		}
		return d.finishUpload(d.trackObject(object.FromBytes(header.GetInlineData())), nil)
	}
	if err := s.checkHeader(ctx, d); err != nil || d.hasResult() {
		return err
	}
	size := int64(backend.UnknownSize)
	if stated.SizeBytes != nil {
		size = stated.GetSizeBytes()
	}
	file, err := s.stream(ctx, d, body, size)
	if err != nil {
		return err
	}
	return d.finishUpload(file, body.Trailer())
}

func (s *Submitter) stream(ctx context.Context, d *Draft, body Body, size int64) (*object.Unstaged, error) {
	content := &sizeLimitedReader{body: body, checks: []func(int64) error{s.limits.checkBlobSize}}
	if d.precondition.State == catalog.Committed || d.precondition.State == catalog.Rejected {
		if err := body.Accept(); err != nil {
			return nil, err
		}
		return object.Measure(content) // these bytes are only compared with the recorded ones
	}
	at, stated := d.findUploadedBlob()
	test, err := s.newSizeCheck(ctx, d, at, stated)
	if err != nil {
		return nil, err
	}
	content.checks = append(content.checks, test)
	buffer, err := s.objects.BufferSize(ctx, d.precondition.Drive, size)
	if err == nil {
		err = s.reserveMore(d, buffer)
	}
	if err == nil {
		err = body.Accept()
	}
	if err != nil {
		return nil, err
	}
	file, err := s.objects.Stream(ctx, d.precondition.Drive, content, size)
	return d.trackObject(file), err
}

// checkHeader makes every refusal, and every replay, that needs none of the bytes.
func (s *Submitter) checkHeader(ctx context.Context, d *Draft) error {
	if s.checkPreconditions(ctx, []*Draft{d}); d.err != nil || d.precondition.State == catalog.Staged {
		return d.err
	}
	if d.mayStage() {
		d.files[d.uploadID] = object.FromBytes(nil) // stands in for the bytes
		_, err := s.plan(ctx, d)
		return err
	}
	op, accession, err := s.readOutcome(ctx, d.op.Key)
	if err != nil {
		return newOutcomeUnknownError(err)
	}
	if err := s.authorizeReplay(ctx, d, op); err != nil {
		return err
	}
	_, stated := d.findUploadedBlob()
	switch recorded := op.Intent; {
	case !bytes.Equal(recorded.GetRequestSha256(), d.op.Intent.GetRequestSha256()):
		return newReusedIDError(op)
	case stated.GetChecksum() == "" || recorded.GetClosingSha256() != nil:
		return nil
	case findBlobMismatch("", stated, recorded.GetUploadSize(), recorded.GetUploadSha256()) != nil:
		return newReusedIDError(op)
	}
	d.setResult(op, accession, true)
	return nil
}

// finishUpload adds what the end of the upload showed: the bytes, and any trailer.
func (d *Draft) finishUpload(file *object.Unstaged, trailer *repov2.UploadTrailer) error {
	d.files[d.uploadID] = file
	d.op.Intent.UploadSha256, d.op.Intent.UploadSize = formatSHA256(file), file.Size

	var closing []proto.Message
	if core := trailer.GetDocument(); core != nil {
		if err := d.replaceCore(core); err != nil {
			return err
		}
		closing = append(closing, core)
	}
	at, stated := d.findUploadedBlob()
	claim := findBlobMismatch(formatBlobPath(at), stated, file.Size, formatSHA256(file))
	if claim == nil {
		stated = &repov2.Blob{Checksum: strings.ToLower(trailer.GetChecksum())}
		claim = findBlobMismatch("trailer", stated, file.Size, formatSHA256(file))
	}
	if claim != nil {
		d.rejection = errs.NewViolation(repov2.Reason_UPLOAD_MISMATCH, []*repov2.Violation{claim}).Item
		closing = append(closing, stated)
	}
	if closing != nil {
		d.op.Intent.ClosingSha256 = intent.Digest(closing...)
	}
	return nil
}

func (d *Draft) replaceCore(core *repov2.Document) (err error) {
	if d.puts[0].Selector.GetPart() != document.Core {
		return errs.NewMalformed("trailer.document: the header's save does not PUT CORE")
	}
	parts, err := document.Split(d.withOwnRules(core))
	if err != nil || len(parts) > 1 {
		return errs.NewMalformed("trailer.document: it may hold CORE and no other part")
	}
	if err := checkBelongs(core, d.op.Address); err != nil {
		return err
	}
	if d.op.Owner, err = resolveOwner(d.op.Address, d.save.GetOwner(), core.GetOwnership()); err != nil {
		return err
	}
	d.puts[0].Part = parts[0]
	d.puts[0].object, err = d.encodePart(parts[0])
	return err
}

// sizeLimitedReader refuses a body as soon as it is larger than it may be.
type sizeLimitedReader struct {
	body   io.Reader
	checks []func(size int64) error
	size   int64
}

func (l *sizeLimitedReader) Read(p []byte) (int, error) {
	n, err := l.body.Read(p)
	l.size += int64(n)
	for _, test := range l.checks {
		if over := test(l.size); over != nil {
			return 0, over
		}
	}
	return n, err
}

// ReceiveFile writes a raw file ahead of the save that will name it. The caller must stage or AbandonFiles any object, which may come with an error too.
func (s *Submitter) ReceiveFile(ctx context.Context, to catalog.Drive, body io.Reader) (*object.Unstaged, error) {
	buffer, err := s.objects.BufferSize(ctx, to, backend.UnknownSize)
	if err != nil {
		return nil, err
	}
	release, err := s.saveBytes.Reserve(buffer)
	if err != nil {
		return nil, err
	}
	defer release()
	return s.objects.Stream(ctx, to, &sizeLimitedReader{body: body, checks: []func(int64) error{s.limits.checkBlobSize}}, backend.UnknownSize)
}

// AbandonFiles marks for deletion those objects from ReceiveFile that have not been staged, even after ctx has ended.
func (s *Submitter) AbandonFiles(ctx context.Context, objects []*object.Unstaged) {
	s.abandon(ctx, objects)
}

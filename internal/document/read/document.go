package read

import (
	"context"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/internal/auth"
	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/document/codec"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/platform/frames"
	"github.com/docket/docket/internal/storage/object"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// selection is the parts of a revision that a read asks for.
type selection struct {
	// entries are in every state, and refs are the objects of the present ones.
	entries []*repov2.PartEntry
	refs    []object.Ref
	size    int64
	blobs   bool
}

func selectParts(revision *catalog.Revision, selectors []*repov2.PartSelector) selection {
	selected := make(map[document.Key]bool, len(selectors))
	for _, selector := range selectors {
		selected[document.KeyOf(selector)] = true
	}
	var s selection
	prefetched := revision.Prefetched
	for _, part := range revision.Contents.GetParts() {
		var bytes []byte
		if part.GetObjectId() != nil && len(prefetched) > 0 {
			bytes, prefetched = prefetched[0], prefetched[1:]
		}
		key := document.KeyOf(part.GetEntry().GetSelector())
		if wider := key.Wider(); len(selectors) > 0 && !slices.ContainsFunc(wider[:], func(k document.Key) bool { return selected[k] }) {
			continue
		}
		s.entries, s.blobs = append(s.entries, part.GetEntry()), s.blobs || key.Part == document.Blobs
		if part.GetObjectId() != nil {
			ref := object.NewRef(part.GetObjectId(), part.GetEntry())
			ref.Unverified = bytes
			s.refs, s.size = append(s.refs, ref), s.size+ref.Size
		}
	}
	return s
}

// GetObjectRefs returns every object of a revision, with any bytes that came along.
func GetObjectRefs(revision *catalog.Revision) map[catalog.ID]object.Ref {
	refs := map[catalog.ID]object.Ref{}
	for _, ref := range selectParts(revision, nil).refs {
		refs[ref.ID] = ref
	}
	for _, file := range revision.Contents.GetFiles() {
		refs[catalog.ID(file.GetObjectId())] = object.NewRef(file.GetObjectId(), file.GetEntry())
	}
	return refs
}

// typedRead is a request for parts as typed content.
type typedRead interface {
	GetParts() []*repov2.PartSelector
	GetAllowOpaque() bool
}

func selectTyped(revision *catalog.Revision, req typedRead) (selection, error) {
	s := selectParts(revision, req.GetParts())
	for _, entry := range s.entries {
		if values := entry.GetOpaqueValues(); len(values) > 0 && !req.GetAllowOpaque() {
			return s, errs.New(repov2.Reason_OPAQUE_CONTENT, "allow_opaque: %s holds a value of the type %q that was never decoded or validated; set this to read it",
				document.KeyOf(entry.GetSelector()), values[0].GetTypeUrl())
		}
	}
	return s, nil
}

// GetDocument assembles the parts that a request selects.
func (r *Reader) GetDocument(ctx context.Context, caller *auth.Caller, req *repov2.GetDocumentRequest) (*repov2.GetDocumentResponse, error) {
	revision, err := r.getContentRevision(ctx, caller, req)
	if err != nil {
		return nil, err
	}
	s, err := selectTyped(revision, req)
	if err != nil {
		return nil, err
	}
	doc, err := r.assemble(ctx, revision, s, req.GetIncludeBlobData())
	if err != nil {
		return nil, err
	}
	reply := &repov2.GetDocumentResponse{Accession: revision.Accession, Document: doc}
	if req.GetIncludeManifest() {
		reply.Manifest = newManifest(revision)
	}
	return reply, r.checkFits(int64(proto.Size(reply)))
}

func (r *Reader) checkFits(size int64) error {
	if !r.FitsMessage(size) {
		return errs.NewLimitExceeded("parts: the reply would have %d bytes, and one message may have %d (DOCKET_MAX_MESSAGE_BYTES); use ReadDocument, ReadBlob or ReadRendition",
			size, r.maxMessageBytes)
	}
	return nil
}

// ReadObjects returns the bytes of some objects that fit one message together.
func (r *Reader) ReadObjects(ctx context.Context, refs []object.Ref) ([][]byte, error) {
	var size int64
	for _, ref := range refs {
		size += ref.Size
	}
	if err := r.checkFits(size); err != nil {
		return nil, err
	}
	release, err := r.readBytes.Reserve(size)
	if err != nil {
		return nil, err
	}
	defer release()
	return r.objects.ReadAll(ctx, refs)
}

// ReadParts assembles some parts of a revision that the caller may read.
func (r *Reader) ReadParts(ctx context.Context, revision *catalog.Revision, selectors []*repov2.PartSelector) (*repov2.Document, error) {
	return r.assemble(ctx, revision, selectParts(revision, selectors), false)
}

func (r *Reader) assemble(ctx context.Context, revision *catalog.Revision, s selection, withData bool) (*repov2.Document, error) {
	refs := s.refs
	if withData && s.blobs {
		for _, file := range revision.Contents.GetFiles() {
			refs = append(refs, object.NewRef(file.GetObjectId(), file.GetEntry()))
		}
	}
	contents, err := r.ReadObjects(ctx, refs)
	if err != nil {
		return nil, err
	}
	doc := &repov2.Document{DocId: revision.Accession.GetAddress().GetDocId()}
	for _, part := range contents[:len(s.refs)] {
		if err := codec.Merge(doc, part); err != nil {
			return nil, errs.Wrap(err, "decoding a stored part")
		}
	}
	if s.blobs {
		document.Stamp(doc, getBlobEntries(revision))
	}
	// The BLOBS part and the manifest list the files in one order.
	for i, data := range contents[len(s.refs):] {
		doc.BlobBag.Blobs[i].Data = data
	}
	return doc, nil
}

// StreamDocument sends the parts that a request selects, in frames that are valid until send returns.
func (r *Reader) StreamDocument(ctx context.Context, caller *auth.Caller, req *repov2.ReadDocumentRequest, send func(*repov2.ReadDocumentResponse) error) error {
	revision, err := r.getContentRevision(ctx, caller, req)
	if err != nil {
		return err
	}
	s, err := selectTyped(revision, req)
	if err != nil {
		return err
	}
	return r.stream(ctx, revision, s, send)
}

func (r *Reader) stream(ctx context.Context, revision *catalog.Revision, s selection, send func(*repov2.ReadDocumentResponse) error) error {
	depth, release, err := r.reserveStream(s.size)
	if err != nil {
		return err
	}
	defer release()
	if err := send(&repov2.ReadDocumentResponse{Frame: &repov2.ReadDocumentResponse_Header{Header: revision.Accession}}); err != nil {
		return err
	}
	// announce sends the entries up to and with that of present part number index.
	entries, announced := s.entries, 0
	announce := func(index int) error {
		for ; announced <= index && len(entries) > 0; entries = entries[1:] {
			if entries[0].GetState() == repov2.PartState_PART_STATE_PRESENT {
				announced++
			}
			if err := send(&repov2.ReadDocumentResponse{Frame: &repov2.ReadDocumentResponse_Part{Part: entries[0]}}); err != nil {
				return err
			}
		}
		return nil
	}
	err = r.objects.ReadEach(ctx, s.refs, depth, func(index int, piece []byte) error {
		if err := announce(index); err != nil {
			return err
		}
		return frames.Send(piece, func(frame []byte) error {
			return send(&repov2.ReadDocumentResponse{Frame: &repov2.ReadDocumentResponse_Data{Data: frame}})
		})
	})
	if err == nil {
		err = announce(len(s.refs))
	}
	for files := revision.Contents.GetFiles(); err == nil && s.blobs && len(files) > 0; files = files[1:] {
		err = send(&repov2.ReadDocumentResponse{Frame: &repov2.ReadDocumentResponse_Blob{Blob: files[0].GetEntry()}})
	}
	if err != nil {
		return err
	}
	return send(&repov2.ReadDocumentResponse{Frame: &repov2.ReadDocumentResponse_Completion{
		Completion: &repov2.ReadCompletion{PartCount: int32(len(s.entries))},
	}})
}

// reserveStream takes the budget for a streamed read: a few chunks, or one if that is all there is.
func (r *Reader) reserveStream(size int64) (depth int, release func(), err error) {
	const readAhead = 3
	for _, depth = range []int{readAhead, 1} {
		if release, err = r.readBytes.Reserve(min(size, int64(depth)*object.ChunkSize)); err == nil {
			break
		}
	}
	return depth, release, err
}

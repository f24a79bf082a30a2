package write

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"io"

	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/internal/auth"
	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/document/intent"
	"github.com/docket/docket/internal/extraction/format"
	"github.com/docket/docket/internal/storage/object"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	storagev1 "github.com/docket/docket/proto/docket/storage/v1"
)

var operationNamespace = uuid.MustParse("0b6d5c1e-52f4-5d38-8a0b-7c9e41d2f6a3")

// DeriveOperationID returns the operation id of a caller's request that names none.
func DeriveOperationID(caller *auth.Caller, request ...proto.Message) string {
	return uuid.NewSHA1(operationNamespace, append(intent.Digest(request...), caller.Name...)).String()
}

// Edit is a write to an archive's entry. Unless it expects a revision, it applies to whichever is current when it commits.
type Edit struct {
	// OperationID is derived from the rest if it is empty.
	OperationID string
	Address     *repov2.NodeAddress
	Owner       *repov2.SaveOwner
	Expected    *int64
	// RefuseDeleted refuses the edit if the entry is deleted or purged.
	RefuseDeleted bool
	// Change has its blobs' bytes, but for an upload and those whose objects a job holds.
	Change *storagev1.Edit
	// Parsed writes that part, and Results is its content.
	Parsed  *repov2.PartWrite
	Results map[string]*repov2.ParserResult
	// Request is what a retry is told by. It leaves out the operation id and the bytes.
	Request proto.Message
	// Rejection, if set, is recorded in place of the change.
	Rejection *repov2.ItemError
}

// DraftEdit drafts an edit, which must then go to SubmitAll. One that is refused is a draft that has its Result.
func (s *Submitter) DraftEdit(caller *auth.Caller, e Edit) *Draft {
	d, err := s.draftEdit(KindSave, caller, e, "")
	if err != nil {
		return NewFailedDraft(err)
	}
	d.deriveID()
	return d
}

// NewFailedDraft returns a draft whose Result is an error.
func NewFailedDraft(err error) *Draft { return &Draft{err: err, release: func() {}} }

// SubmitAll gives drafts the results that they would get one after another.
func (s *Submitter) SubmitAll(ctx context.Context, drafts ...*Draft) {
	pipeline := s.NewPipeline(func(batch func() error) { _ = batch() }, func(*Draft) error { return nil })
	pipeline.Submit(ctx, drafts)
}

// UploadEdit commits an edit whose one blob comes from body.
func (s *Submitter) UploadEdit(ctx context.Context, caller *auth.Caller, e Edit, body Body) (*repov2.SaveDocumentResponse, error) {
	id := e.Change.GetRenditions().GetBlobs()[0].GetBlobId()
	d, err := s.draftEdit(KindUpload, caller, e, id)
	if err != nil {
		return nil, err
	}
	windows := &format.Windows{}
	if id == document.Original {
		body = teeBody{body, io.TeeReader(body, windows)}
	}
	if err := s.receive(ctx, d, &repov2.UploadHeader{BlobId: id}, body); err != nil {
		d.err = err
	} else if id == document.Original {
		d.edit.Evidence = windows.Examine()
	}
	d.deriveID()
	s.submit(ctx, []*Draft{d}, noWait)
	return d.Result()
}

type teeBody struct {
	Body
	through io.Reader
}

func (b teeBody) Read(p []byte) (int, error) { return b.through.Read(p) }

func (s *Submitter) draftEdit(kind string, caller *auth.Caller, e Edit, uploadID string) (*Draft, error) {
	if err := cmp.Or(caller.AuthorizeAccount(e.Address.GetAccountId()), s.limits.checkCounts(0, len(e.Change.GetRenditions().GetBlobs()))); err != nil {
		return nil, err
	}
	// A random id stands in for a derived one while the bytes are unknown.
	d := newDraft(kind, caller, cmp.Or(e.OperationID, uuid.NewString()), e.Address, *cmp.Or(e.Expected, new(int64(catalog.AnyRevision))))
	d.edit, d.derivesID, d.uploadID, d.drive, d.rejection, d.op.Owner = shallowCopy(e.Change), e.OperationID == "", uploadID, e.Change.GetDrive(), e.Rejection, e.Owner
	d.edit.Pinned = e.Expected != nil
	d.refuseDeleted = e.RefuseDeleted
	d.save = &repov2.SaveDocumentRequest{
		Document: &repov2.Document{DocId: e.Address.GetDocId(), BlobBag: cmp.Or(e.Change.GetRenditions(), &repov2.BlobBag{}), ParserResults: e.Results},
		Writes:   []*repov2.PartWrite{{Selector: &repov2.PartSelector{Part: document.Blobs}, Action: repov2.WriteAction_WRITE_ACTION_PUT}},
	}
	if e.Parsed != nil {
		d.save.Writes = append(d.save.Writes, e.Parsed)
	}
	if err := s.extractContent(d); err != nil {
		return nil, err
	}
	if original := d.files[document.Original]; original != nil {
		d.edit.Evidence = format.NewWindows(original.Bytes).Examine()
	}
	d.addStagedFiles(e.Change.GetFiles())
	d.op.Intent.RequestSha256 = intent.Digest(e.Request, &storagev1.Intent{RequestSha256: d.hashRequest()})
	return d, nil
}

// addStagedFiles gives a draft raw files whose objects are staged already.
func (d *Draft) addStagedFiles(files []*storagev1.File) {
	for _, file := range files {
		state := &object.Unstaged{ID: catalog.ID(file.GetObjectId()), Size: file.GetEntry().GetSizeBytes()}
		_, _ = hex.Decode(state.SHA256[:], []byte(file.GetEntry().GetSha256())) // the store encoded it
		d.files[file.GetEntry().GetBlobId()] = state
	}
}

func (d *Draft) deriveID() {
	if d.derivesID {
		d.op.OperationID = DeriveOperationID(d.caller, d.op.Intent)
	}
}

// advanceDerivedID gives a draft whose derived id has recorded a rejection the next one: ID-1, ID-2 and so on.
// The caller cannot choose another id, and the policy or schema that rejected it may have changed.
// It reports false if the next id is the one that the draft has.
func (s *Submitter) advanceDerivedID(ctx context.Context, d *Draft) (bool, error) {
	firstID := DeriveOperationID(d.caller, d.op.Intent)
	rejectedCount, err := s.catalog.CountRejected(ctx, d.op.Account, firstID)
	nextID := fmt.Sprintf("%s-%d", firstID, rejectedCount)
	if err != nil || nextID == d.op.OperationID {
		return false, err
	}
	d.op.OperationID = nextID
	return true, nil
}

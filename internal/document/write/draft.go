package write

import (
	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/internal/auth"
	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/document/intent"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/storage/object"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	storagev1 "github.com/docket/docket/proto/docket/storage/v1"
)

// The kinds of operation.
const (
	KindSave   = "save"
	KindUpload = "upload"
	KindDelete = "delete"
)

// Draft is a request that is well formed, cut into parts and measured. It
// belongs to one call, and is submitted once.
type Draft struct {
	op     *catalog.Operation
	drive  string
	caller *auth.Caller
	// save is the request without its blobs' bytes, and nil for a delete.
	save         *repov2.SaveDocumentRequest
	deleteReason string
	// puts are the parts with new content, in the document's order.
	puts []put
	// content has those parts as they are stored, by their SHA-256, once there is a plan.
	content map[string]*repov2.Document
	// files are the raw files that the save brings, by blob id.
	files    map[string]*object.Unstaged
	uploadID string
	// openToCaller is the upload header's.
	openToCaller bool
	// refuseDeleted is the request's. It is no part of the intent.
	refuseDeleted bool
	// edit is set for an archive's entry, and derivesID if that names no operation id.
	edit      *storagev1.Edit
	derivesID bool
	// rejection is set when the streamed bytes are not what was stated.
	rejection *repov2.ItemError

	precondition catalog.PreconditionResult
	grantID      []byte
	// unstaged holds every object that this draft answers for, until an attempt takes it.
	unstaged map[catalog.ID]*object.Unstaged
	release  func()

	reply *repov2.SaveDocumentResponse
	err   error
}

// put is a part with new content. BLOBS gets its object only with the plan, which knows the carried blobs.
type put struct {
	document.Part
	object *object.Unstaged
}

// Result returns the answer to a submitted draft.
func (d *Draft) Result() (*repov2.SaveDocumentResponse, error) { return d.reply, d.err }

func (d *Draft) hasResult() bool { return d.reply != nil || d.err != nil }

func (d *Draft) addRelease(more func()) {
	earlier := d.release
	d.release = func() { earlier(); more() }
}

func (d *Draft) trackObject(o *object.Unstaged) *object.Unstaged {
	d.unstaged[o.ID] = o
	return o
}

func newDraft(kind string, caller *auth.Caller, operationID string, address *repov2.NodeAddress, expected int64) *Draft {
	return &Draft{
		op: &catalog.Operation{
			Account: address.GetAccountId(), OperationID: operationID,
			Kind: kind, Caller: caller.Name, Address: address, Expected: expected, Intent: &storagev1.Intent{},
		},
		caller: caller, files: map[string]*object.Unstaged{}, unstaged: map[catalog.ID]*object.Unstaged{}, release: func() {},
	}
}

func draftDelete(caller *auth.Caller, req *repov2.DeleteDocumentRequest) (_ *Draft, err error) {
	if err := caller.AuthorizeAccount(req.GetAddress().GetAccountId()); err != nil {
		return nil, err
	}
	d := newDraft(KindDelete, caller, req.GetOperationId(), req.GetAddress(), req.GetExpectedRevision())
	if d.op.Owner, err = resolveOwner(req.GetAddress(), req.GetOwner(), nil); err != nil {
		return nil, err
	}
	d.deleteReason = req.GetReason()
	d.op.Intent.RequestSha256 = intent.Digest(req)
	return d, nil
}

// draftSave checks a save's structure, and reserves its bytes against the save
// budget until it is submitted. The request must have passed its buf.validate rules.
func (s *Submitter) draftSave(kind string, caller *auth.Caller, req *repov2.SaveDocumentRequest, upload *repov2.UploadHeader) (*Draft, error) {
	if err := s.limits.checkCounts(len(req.GetWrites())+len(req.GetSources()), len(req.GetDocument().GetBlobBag().GetBlobs())); err != nil {
		return nil, err
	}
	address, err := getSaveAddress(req)
	if err == nil {
		err = caller.AuthorizeAccount(address.GetAccountId())
	}
	if err != nil {
		return nil, err
	}
	d := newDraft(kind, caller, req.GetOperationId(), address, req.GetExpected().GetRevision())
	d.drive, d.uploadID = req.GetDrive(), upload.GetBlobId()
	d.openToCaller = upload.GetOpenToCaller()
	if d.op.Owner, err = resolveOwner(address, req.GetOwner(), req.GetDocument().GetOwnership()); err != nil {
		return nil, err
	}
	d.refuseDeleted = req.GetRefuseDeleted()
	d.save = shallowCopy(req)
	d.save.RefuseDeleted = false
	d.save.Document = d.withOwnRules(req.GetDocument())
	if err := s.extractContent(d); err != nil {
		return nil, err
	}
	// The intent is what was sent, so that a retry replays even if the caller's identities have changed.
	d.save.Document.Ownership = req.GetDocument().GetOwnership()
	d.op.Intent.RequestSha256 = d.hashRequest()
	return d, nil
}

// extractContent turns the content of a draft's save into objects, within the save budget.
func (s *Submitter) extractContent(d *Draft) error {
	if err := d.extractBlobs(s.limits); err != nil {
		return err
	}
	if err := d.extractParts(); err != nil {
		return err
	}
	var state int64
	for _, o := range d.unstaged {
		state += o.Size
	}
	return s.reserveMore(d, state)
}

// extractParts cuts the document, and checks that its parts are exactly those that the save PUTs.
func (d *Draft) extractParts() error {
	actions, err := checkSelectors(d.save, d.op.Address)
	if err != nil {
		return err
	}
	parts, err := document.Split(d.save.GetDocument())
	if err != nil {
		return errs.NewMalformed("document.%v", err)
	}
	for _, part := range parts {
		key := document.KeyOf(part.Selector)
		if actions[key] != repov2.WriteAction_WRITE_ACTION_PUT {
			if key.Part == document.Core && hasOnlyAddressFields(part.Content) {
				continue
			}
			return errs.NewMalformed("document: it has content for %s, which writes does not PUT", key)
		}
		delete(actions, key)
		next := put{Part: part}
		if key.Part != document.Blobs {
			if next.object, err = d.encodePart(part); err != nil {
				return err
			}
		}
		d.puts = append(d.puts, next)
	}
	for i, write := range d.save.GetWrites() {
		if key := document.KeyOf(write.GetSelector()); actions[key] == repov2.WriteAction_WRITE_ACTION_PUT {
			return errs.NewMalformed("writes[%d]: the document has no content for %s; to store none, use WRITE_ACTION_EMPTY", i, key)
		}
	}
	return nil
}

func (d *Draft) encodePart(part document.Part) (*object.Unstaged, error) {
	if err := checkDates(part.Content.GetSearchMetadata()); err != nil {
		return nil, err
	}
	encoded, err := part.Encode()
	if err != nil {
		return nil, errs.NewMalformed("document: %v", err)
	}
	return d.trackObject(object.FromBytes(encoded)), nil
}

// shallowCopy copies a message's fields, and shares what they point to.
func shallowCopy[M proto.Message](message M) M {
	from := message.ProtoReflect()
	to := from.New()
	for field, value := range from.Range {
		to.Set(field, value)
	}
	to.SetUnknown(from.GetUnknown())
	return to.Interface().(M)
}

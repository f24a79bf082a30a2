package export

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"io"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/internal/account"
	"github.com/docket/docket/internal/archive/entry"
	"github.com/docket/docket/internal/auth"
	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/document/read"
	"github.com/docket/docket/internal/document/typed"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/platform/frames"
	"github.com/docket/docket/internal/platform/xslices"
	"github.com/docket/docket/internal/projection"
	"github.com/docket/docket/internal/storage/object"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	storagev1 "github.com/docket/docket/proto/docket/storage/v1"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

// An import commits after about this much, at the end of a document. A history that is several times as long goes in pieces.
const (
	commitRevisions, commitBytes = 256, 4 << 20
	longHistory                  = 8
)

// importedRevision is a revision that has been verified, with all that a commit would have worked out for it.
type importedRevision struct {
	projection.Revision
	outcome *docketv1.OutcomeRecord
	// objects are those that it holds and the revision before it in the stream does not.
	objects []object.Ref
	purged  bool
}

// importStream is one stream of parcels.
type importStream struct {
	*Importer
	body      io.Reader
	accountID string
	// drives caches the account's defaults, by catalog.UsesIntakeDrive.
	drives map[bool]catalog.Drive
	parts  partCache
	// last is the revision before, and held are its objects.
	last *repov2.Accession
	held map[catalog.ID]object.Ref

	revisions []importedRevision
	received  []*object.Unstaged
	bytes     int64
	// partBytes has the bytes of each CORE and BLOBS among the objects, since a later revision may go back to one.
	partBytes map[catalog.ID][]byte
	// releases give back the budget and the leases of the objects.
	releases []func()
}

// ImportDocuments takes parcels until next returns io.EOF. After an error it has committed only whole documents, or the start of a long history.
func (m *Importer) ImportDocuments(ctx context.Context, next func() (*docketv1.ImportDocumentsRequest, error)) error {
	in := &importStream{Importer: m, drives: map[bool]catalog.Drive{}, parts: partCache{}, partBytes: map[catalog.ID][]byte{}, body: &frames.Body{Next: func() ([]byte, error) {
		frame, err := next()
		if errors.Is(err, io.EOF) || (err == nil && frame.GetParcel() != nil) {
			return nil, errs.NewMalformed("data: the bytes of a parcel end early")
		}
		return frame.GetData(), err
	}}}
	defer in.releaseBatch(ctx)
	for {
		frame, err := next()
		if errors.Is(err, io.EOF) {
			return in.commit(ctx, in.revisions, in.received)
		} else if err != nil {
			return err
		}
		parcel := frame.GetParcel()
		if parcel == nil {
			return errs.NewMalformed("data: no parcel has announced it")
		}
		share := max(float64(len(in.revisions))/commitRevisions, float64(in.bytes)/float64(min(commitBytes, m.saveBytes.Size()/64+1)))
		another := !proto.Equal(in.last.GetAddress(), parcel.GetRevision().GetAccession().GetAddress())
		if another {
			in.held = nil
		}
		// Until the rest of its history has come, a document is closed: later rules may be stricter. The next CORE opens it.
		split := !another && share >= longHistory && typed.Find(parcel.GetRevision().GetContents(), document.Key{Part: document.Core}) != nil
		if split {
			in.revisions[len(in.revisions)-1].Rules = &catalog.Rules{}
		}
		if split || (another && share >= 1) {
			err = in.commit(ctx, in.revisions, in.received)
			in.releaseBatch(ctx)
		}
		if err = cmp.Or(err, ctx.Err()); err == nil {
			err = in.receiveRevision(ctx, parcel)
		}
		if err != nil {
			return err
		}
	}
}

// releaseBatch hands the reaper whatever has been written and is not live.
func (in *importStream) releaseBatch(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	_ = in.objects.Abandon(ctx, in.received) // otherwise their leases run out
	for _, release := range in.releases {
		release()
	}
	in.revisions, in.received, in.releases, in.bytes = nil, nil, nil, 0
	clear(in.partBytes)
}

// receiveRevision receives a parcel's bytes, and works out what its revision adds to the catalog.
func (in *importStream) receiveRevision(ctx context.Context, parcel *docketv1.Parcel) error {
	record := parcel.GetRevision()
	accession, contents := record.GetAccession(), cmp.Or(record.GetContents(), &storagev1.Contents{})
	address := accession.GetAddress()
	if err := cmp.Or(in.loadDrive(ctx, address), checkIDs(contents)); err != nil {
		return err
	}
	revision := &catalog.Revision{Accession: accession, Contents: contents}
	refs := read.GetObjectRefs(revision)
	for _, id := range parcel.GetObjectIds() {
		ref, known := refs[catalog.ID(id)]
		if !known {
			return errs.NewMalformed("object_ids: one is not among the contents of its revision")
		}
		if err := in.receiveObject(ctx, revision, ref); err != nil {
			return err
		}
	}
	a := importedRevision{outcome: record.GetOutcome()}
	for id, ref := range refs {
		ref.Unverified = in.partBytes[id]
		refs[id] = ref
		if before, held := in.held[id]; !held || before.SHA256 != ref.SHA256 {
			a.objects = append(a.objects, object.Ref{ID: id, Size: ref.Size, SHA256: ref.SHA256})
		}
	}
	if in.last = accession; !accession.GetTombstone() {
		in.held = refs
	}
	if err := in.project(ctx, revision, refs, &a); err != nil {
		return err
	}
	a.ChangedParts, a.NewObjectIDs = record.GetChangedParts(), xslices.Map(a.objects, func(ref object.Ref) catalog.ID { return ref.ID })
	in.revisions, in.bytes = append(in.revisions, a), in.bytes+int64(proto.Size(record))
	return nil
}

func checkIDs(contents *storagev1.Contents) error {
	if !catalog.HasValidObjectIDs(contents) {
		return errs.NewMalformed("contents: an object_id does not have %d bytes", len(catalog.ID{}))
	}
	return nil
}

// loadDrive caches the default drive for address, which must be in the stream's one account.
func (in *importStream) loadDrive(ctx context.Context, address *repov2.NodeAddress) error {
	in.accountID = cmp.Or(in.accountID, address.GetAccountId())
	if err := checkSameAccount(in.accountID, address.GetAccountId()); err != nil {
		return err
	}
	isIntake := catalog.UsesIntakeDrive(address)
	if _, cached := in.drives[isIntake]; cached {
		return nil
	}
	found, err := in.catalog.FindDrive(ctx, address, "")
	if err != nil || found.Prefix == "" {
		return cmp.Or(err, account.NewNotFoundError(in.accountID))
	}
	in.drives[isIntake] = found
	return nil
}

// receiveObject stores one object and verifies it.
func (in *importStream) receiveObject(ctx context.Context, revision *catalog.Revision, ref object.Ref) error {
	address, objects := revision.Accession.GetAddress(), in.objects
	drive := in.drives[catalog.UsesIntakeDrive(address)]
	need, err := objects.BufferSize(ctx, drive, ref.Size)
	if err != nil {
		return err
	}
	body, kept := io.LimitReader(in.body, ref.Size), &bytes.Buffer{}
	for _, part := range document.FileParts {
		if bytes.Equal(typed.Find(revision.Contents, document.KeyOf(part)).GetObjectId(), ref.ID[:]) {
			body, need = io.TeeReader(body, kept), need+ref.Size
		}
	}
	release, err := in.saveBytes.Reserve(need)
	if err != nil {
		return err
	}
	made, err := objects.StreamAs(ctx, drive, ref.ID, body, ref.Size)
	leased, end := context.WithCancel(ctx)
	objects.KeepReserved(leased, made)
	if in.received, in.releases = append(in.received, made), append(in.releases, release, end); made.Reserved != nil && kept.Len() == 0 {
		release()
	} else {
		in.partBytes[ref.ID], in.bytes = kept.Bytes(), in.bytes+need
	}
	if err == nil && !matchesRef(made, ref) {
		return errs.New(repov2.Reason_UPLOAD_MISMATCH, "a file of revision %d of document %q does not have the SHA-256 %s that its manifest states",
			revision.Accession.GetRevision(), address.GetDocId(), ref.SHA256)
	}
	return err
}

func matchesRef(o *object.Unstaged, ref object.Ref) bool {
	return o != nil && o.Size == ref.Size && hex.EncodeToString(o.SHA256[:]) == ref.SHA256
}

// project gives an arrival the rules, the listing's row, the links and any entry's state that its parts make.
func (in *importStream) project(ctx context.Context, revision *catalog.Revision, refs map[catalog.ID]object.Ref, a *importedRevision) error {
	address := revision.Accession.GetAddress()
	content, err := in.parts.get(ctx, in.objects, document.Core, revision.Contents, refs)
	if err != nil {
		return err
	}
	blobs, err := in.parts.get(ctx, in.objects, document.Blobs, revision.Contents, refs)
	if err != nil {
		return err
	}
	if !slices.EqualFunc(blobs.GetBlobBag().GetBlobs(), revision.Contents.GetFiles(), func(b *repov2.Blob, f *storagev1.File) bool { return b.GetBlobId() == f.GetEntry().GetBlobId() }) {
		return errs.NewMalformed("contents: the files of revision %d of document %q are not those of its BLOBS", revision.Accession.GetRevision(), address.GetDocId())
	}
	core, err := typed.Open(ctx, in.schemas, in.accountID, typed.Find(revision.Contents, document.Key{Part: document.Core}).GetEntry(), content)
	if err != nil {
		return err
	}
	a.Accession, a.Contents = revision.Accession, revision.Contents
	a.Core = projection.NewCore(address, core.Content, core.FindMarks())
	if content == nil {
		return nil
	}
	if a.Rules = auth.ExtractRules(address, content); !document.IsEntry(address) {
		return nil
	}
	manifest, err := entry.NewManifest(revision, &repov2.Document{SearchMetadata: content.GetSearchMetadata(), BlobBag: blobs.GetBlobBag()})
	a.Edit = &storagev1.Edit{State: manifest.GetEntry().GetClassification().GetState(), Basis: entry.HashBasis(manifest.GetEntry())}
	return err
}

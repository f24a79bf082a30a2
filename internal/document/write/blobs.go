package write

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/document/derived"
	"github.com/docket/docket/internal/document/intent"
	"github.com/docket/docket/internal/document/typed"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/storage/object"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	storagev1 "github.com/docket/docket/proto/docket/storage/v1"
)

func formatBlobPath(i int) string { return fmt.Sprintf("document.blob_bag.blobs[%d]", i) }

func formatSHA256(o *object.Unstaged) string { return hex.EncodeToString(o.SHA256[:]) }

// NewFile binds a blob to a new object.
func NewFile(blobID string, o *object.Unstaged) *storagev1.File {
	return &storagev1.File{ObjectId: o.ID[:], Entry: &repov2.BlobEntry{BlobId: blobID, SizeBytes: o.Size, Sha256: formatSHA256(o)}}
}

// findBlobMismatch returns the first thing that a blob states which is not so of its bytes.
func findBlobMismatch(path string, blob *repov2.Blob, size int64, sha256 string) *repov2.Violation {
	violation := func(field, format string, args ...any) *repov2.Violation {
		return &repov2.Violation{FieldPath: path + "." + field, RuleId: "blob." + field, Message: fmt.Sprintf(format, args...)}
	}
	switch kind := blob.GetChecksumType(); {
	case blob.GetWritten() != nil:
		return violation("written", "the store sets this, and a save must leave it out")
	case kind != repov2.ChecksumType_CHECKSUM_TYPE_UNSPECIFIED && kind != repov2.ChecksumType_CHECKSUM_TYPE_SHA256:
		return violation("checksum_type", "the store accepts SHA-256 alone, not %s", kind)
	case blob.SizeBytes != nil && blob.GetSizeBytes() != size:
		return violation("size_bytes", "%d bytes were stated, but the file has %d", blob.GetSizeBytes(), size)
	case blob.GetChecksum() != "" && !strings.EqualFold(blob.GetChecksum(), sha256):
		return violation("checksum", "%s was stated, but the file's SHA-256 is %s", blob.GetChecksum(), sha256)
	}
	return nil
}

// describeStoredBlob returns a blob's description as it is stored: no bytes, and the store's own size and digest.
func describeStoredBlob(blob *repov2.Blob, size int64, sha256 string) *repov2.Blob {
	blob = shallowCopy(blob)
	blob.Data, blob.SizeBytes, blob.Checksum, blob.ChecksumType = nil, &size, sha256, repov2.ChecksumType_CHECKSUM_TYPE_SHA256
	return blob
}

// extractBlobs moves the bytes of inline blobs out of the save, into objects.
func (d *Draft) extractBlobs(limits Limits) error {
	bag := d.save.GetDocument().GetBlobBag()
	if bag == nil {
		return nil
	}
	bag = shallowCopy(bag)
	bag.Blobs, d.save.Document.BlobBag = slices.Clone(bag.GetBlobs()), bag
	seen := map[string]bool{}
	for i, blob := range bag.GetBlobs() {
		id := blob.GetBlobId()
		switch {
		case seen[id]:
			return errs.NewMalformed("%s.blob_id: an earlier blob has the id %q too", formatBlobPath(i), id)
		case id == d.uploadID && blob.Data != nil:
			return errs.NewMalformed("%s.data: this blob is the upload, so it takes no data here", formatBlobPath(i))
		}
		if seen[id] = true; blob.Data == nil {
			continue
		}
		if err := limits.checkBlobSize(int64(len(blob.GetData()))); err != nil {
			return err
		}
		file := d.trackObject(object.FromBytes(blob.GetData()))
		if claim := findBlobMismatch(formatBlobPath(i), blob, file.Size, formatSHA256(file)); claim != nil {
			return errs.NewViolation(repov2.Reason_MALFORMED_REQUEST, []*repov2.Violation{claim})
		}
		d.files[id], bag.Blobs[i] = file, describeStoredBlob(blob, file.Size, formatSHA256(file))
		bag.Blobs[i].Data = []byte{} // tells the intent that this blob is not carried
	}
	return nil
}

// findUploadedBlob returns the place and description of the blob that is uploaded; the place is -1 without one.
func (d *Draft) findUploadedBlob() (int, *repov2.Blob) {
	for i, blob := range d.save.GetDocument().GetBlobBag().GetBlobs() {
		if blob.GetBlobId() == d.uploadID {
			return i, blob
		}
	}
	return -1, nil
}

// hashRequest covers the save, except what it states of the uploaded bytes: a
// retry may state their digest where the first try could not.
func (d *Draft) hashRequest() []byte {
	at, stated := d.findUploadedBlob()
	if at < 0 && !d.openToCaller {
		return intent.Digest(d.save)
	}
	if at >= 0 {
		blobs := d.save.GetDocument().GetBlobBag().GetBlobs()
		blobs[at] = describeStoredBlob(stated, 0, "")
		defer func() { blobs[at] = stated }()
	}
	return intent.Digest(d.save, &repov2.UploadHeader{BlobId: d.uploadID, OpenToCaller: d.openToCaller})
}

// planBlobs binds each blob of a BLOBS PUT to an object, and returns the part as it is stored.
func (p *planner) planBlobs(ctx context.Context, d *Draft, part document.Part) (document.Part, []*storagev1.File, error) {
	carried := map[string]*storagev1.File{}
	for _, file := range d.precondition.Base.GetFiles() {
		carried[file.GetEntry().GetBlobId()] = file
	}
	var (
		files     []*storagev1.File
		described map[string]*repov2.Blob
	)
	bag := shallowCopy(part.Content.GetBlobBag())
	bag.Blobs = nil
	for i, blob := range part.Content.GetBlobBag().GetBlobs() {
		id := blob.GetBlobId()
		file := carried[id]
		switch fresh := d.files[id]; {
		case fresh != nil && (d.edit == nil || blob.GetChecksum() == formatSHA256(fresh)):
			if file.GetEntry().GetSha256() == formatSHA256(fresh) {
				break
			}
			// The size that an upload states counts from its header on.
			test, err := p.newSizeCheck(ctx, d, i, blob)
			if err = cmp.Or(err, test(max(fresh.Size, blob.GetSizeBytes()))); err != nil {
				return part, nil, err
			}
			file = NewFile(id, fresh)
		case file == nil:
			return part, nil, errs.NewMalformed("%s: it has no data, and the expected revision has no blob %q to carry", formatBlobPath(i), id)
		case proto.Equal(blob, &repov2.Blob{BlobId: id}):
			if described == nil {
				var err error
				if described, err = p.readBlobDescriptions(ctx, d.precondition.Base); err != nil {
					return part, nil, err
				}
			}
			blob = described[id]
		default:
			if claim := findBlobMismatch(formatBlobPath(i), blob, file.GetEntry().GetSizeBytes(), file.GetEntry().GetSha256()); claim != nil {
				return part, nil, errs.NewViolation(repov2.Reason_MALFORMED_REQUEST, []*repov2.Violation{claim})
			}
		}
		files = append(files, file)
		bag.Blobs = append(bag.Blobs, describeStoredBlob(blob, file.GetEntry().GetSizeBytes(), file.GetEntry().GetSha256()))
	}
	if d.edit != nil {
		d.restampResentText(files)
	}
	part.Content = &repov2.Document{DocId: part.Content.GetDocId(), BlobBag: bag}
	return part, files, nil
}

// restampResentText clears the stamp of each text rendition that an edit sends again for a newer original.
// The bytes are the same, but now they describe that original, and search must find them.
func (d *Draft) restampResentText(files []*storagev1.File) {
	predatesOriginal := derived.NewPredatesOriginalTest(files)
	for i, file := range files {
		entry := file.GetEntry()
		resent := d.files[entry.GetBlobId()]
		if resent == nil || formatSHA256(resent) != entry.GetSha256() {
			continue
		}
		if document.IsTextRendition(entry.GetBlobId()) && predatesOriginal(file) {
			files[i] = &storagev1.File{ObjectId: file.GetObjectId(), Entry: shallowCopy(entry)}
			files[i].Entry.Written = nil
		}
	}
}

// readBlobDescriptions reads the blobs of a revision that has some, by id.
func (p *planner) readBlobDescriptions(ctx context.Context, contents *storagev1.Contents) (map[string]*repov2.Blob, error) {
	doc, err := typed.Read(ctx, p.objects, typed.Find(contents, blobsKey))
	described := map[string]*repov2.Blob{}
	for _, blob := range doc.GetBlobBag().GetBlobs() {
		described[blob.GetBlobId()] = blob
	}
	return described, err
}

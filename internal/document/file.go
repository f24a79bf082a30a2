package document

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// Original is the id of a document's main raw file.
const Original = "original"

// IsTextRendition reports whether an entry's blob is one of the renditions that search reads.
func IsTextRendition(blobID string) bool {
	name, _, _ := strings.Cut(blobID, "/")
	return name == "text" || name == "ocr-text"
}

// FindBlob returns the blob with this id. No id means the only blob, or else the original.
func FindBlob(doc *repov2.Document, id string) *repov2.Blob {
	blobs := doc.GetBlobBag().GetBlobs()
	if id == "" && len(blobs) == 1 {
		return blobs[0]
	}
	id = cmp.Or(id, Original)
	if i := slices.IndexFunc(blobs, func(blob *repov2.Blob) bool { return blob.GetBlobId() == id }); i >= 0 {
		return blobs[i]
	}
	return nil
}

// Stamp gives each of a document's blobs the stamp of its manifest entry. The
// stored BLOBS part cannot hold them, since it is written before the commit.
func Stamp(doc *repov2.Document, entries []*repov2.BlobEntry) {
	stamps := make(map[string]*repov2.WriteStamp, len(entries))
	for _, entry := range entries {
		stamps[entry.GetBlobId()] = entry.GetWritten()
	}
	for _, blob := range doc.GetBlobBag().GetBlobs() {
		blob.Written = stamps[blob.GetBlobId()]
	}
}

// FileChange sets one raw file of a document, and some of its lookup fields.
// What it leaves empty stays as it is.
type FileChange struct {
	Address *repov2.NodeAddress
	// Blob describes the file. Without an id it replaces the one that FindBlob finds.
	Blob                           *repov2.Blob
	Title, DocumentType, Connector string
	Expiry                         *timestamppb.Timestamp
	Metadata                       map[string]string
}

// FileParts are the parts of the previous revision that a FileChange builds on.
var FileParts = []*repov2.PartSelector{{Part: Core}, {Part: Blobs}}

// Header returns the upload that applies the change to what was read: the FileParts of the
// expected revision, or nil. The rest of CORE and the other raw files are kept,
// and a new document is open to whoever makes it.
func (c FileChange) Header(operationID string, expected int64, read *repov2.GetDocumentResponse) *repov2.UploadHeader {
	base := read.GetDocument()
	doc := c.Core(base)
	blob := c.describe(base)
	doc.BlobBag = &repov2.BlobBag{}
	for _, old := range base.GetBlobBag().GetBlobs() {
		kept := &repov2.Blob{BlobId: old.GetBlobId()}
		if old.GetBlobId() == blob.GetBlobId() {
			kept = blob
		}
		doc.BlobBag.Blobs = append(doc.BlobBag.Blobs, kept)
	}
	if FindBlob(base, blob.GetBlobId()) == nil {
		doc.BlobBag.Blobs = append(doc.BlobBag.Blobs, blob)
	}
	save := &repov2.SaveDocumentRequest{
		OperationId:    operationID,
		Target:         &repov2.SaveDocumentRequest_Address{Address: c.Address},
		Expected:       Expect(expected),
		Document:       doc,
		ValidationMode: ModeAfter(read.GetAccession()),
	}
	for _, selector := range FileParts {
		save.Writes = append(save.Writes, &repov2.PartWrite{Selector: selector, Action: repov2.WriteAction_WRITE_ACTION_PUT})
	}
	return &repov2.UploadHeader{Save: save, BlobId: blob.GetBlobId(), OpenToCaller: true}
}

// ModeAfter returns the validation mode of a save that is to keep whatever opaque values a revision holds.
func ModeAfter(revision *repov2.Accession) repov2.ValidationMode {
	if revision.GetValidationStatus() == repov2.ValidationStatus_VALIDATION_STATUS_OPAQUE_ACCEPTED {
		return repov2.ValidationMode_VALIDATION_MODE_OPAQUE_ALLOWED
	}
	return repov2.ValidationMode_VALIDATION_MODE_UNSPECIFIED
}

// describe returns the file's description once the change is applied to base. A file under a new name inherits nothing.
func (c FileChange) describe(base *repov2.Document) *repov2.Blob {
	old := FindBlob(base, c.Blob.GetBlobId())
	blob := proto.CloneOf(c.Blob)
	blob.BlobId = cmp.Or(blob.GetBlobId(), old.GetBlobId(), Original)
	blob.Filename = cmp.Or(blob.GetFilename(), old.GetFilename())
	if blob.GetFilename() == cmp.Or(old.GetFilename(), blob.GetFilename()) {
		blob.MimeType = cmp.Or(blob.GetMimeType(), old.GetMimeType())
		blob.SchemaSubject, blob.Metadata = old.GetSchemaSubject(), old.GetMetadata()
	}
	return blob
}

// Core returns CORE once the change is applied to base.
func (c FileChange) Core(base *repov2.Document) *repov2.Document {
	doc := &repov2.Document{DocId: c.Address.GetDocId(), SearchMetadata: &repov2.SearchMetadata{}, Ownership: &repov2.Ownership{}}
	if base != nil {
		proto.Merge(doc, base)
		doc.BlobBag = nil
	}
	doc.Ownership.AccountId = c.Address.GetAccountId()
	if AtIntake(c.Address) {
		doc.Ownership.DatasourceId = c.Address.GetGraphAddressId()
	}
	doc.Ownership.ConnectorId = cmp.Or(c.Connector, doc.Ownership.GetConnectorId())

	fields := doc.SearchMetadata
	fields.Title = cmp.Or(c.Title, fields.GetTitle())
	fields.DocumentType = cmp.Or(c.DocumentType, fields.GetDocumentType())
	// The lookup field follows the file, unless someone has set it to something else.
	if FindBlob(base, c.Blob.GetBlobId()).GetMimeType() == fields.GetSourceMimeType() {
		fields.SourceMimeType = c.describe(base).GetMimeType()
	}
	fields.ExpiryDate = cmp.Or(c.Expiry, fields.GetExpiryDate())
	if fields.Metadata == nil {
		fields.Metadata = map[string]string{}
	}
	maps.Copy(fields.Metadata, c.Metadata)
	return doc
}

// ParseDate reads a date, taken as midnight UTC, or an RFC 3339 time. No text gives nil.
func ParseDate(text string) (*timestamppb.Timestamp, error) {
	if text == "" {
		return nil, nil
	}
	for _, format := range []string{time.DateOnly, time.RFC3339} {
		if at, err := time.Parse(format, text); err == nil && timestamppb.New(at).IsValid() {
			return timestamppb.New(at), nil
		}
	}
	return nil, fmt.Errorf("%q is not a date like 2030-12-31 or a time like 2030-12-31T18:00:00Z", text)
}

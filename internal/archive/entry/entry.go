// Package entry says how an archive's entry is kept as a document: how an edit changes that, what
// callers see of it, and the rows that an archive counts and lists its entries by.
package entry

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"maps"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/document/intent"
	"github.com/docket/docket/internal/document/typed"
	"github.com/docket/docket/internal/platform/errs"
	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// Parsed names the rendition that is the PARSED part.
const Parsed = "parsed"

// Keys of metadata. The first two are CORE's, and the others a blob's.
const (
	Reserved          = "archive."
	classificationKey = Reserved + "classification"
	stateKey          = Reserved + "classification_state"
	derivedKey        = Reserved + "derived_from"
	bridgedKey        = Reserved + "bridged"
)

// FormatBlobID returns the id of the blob that holds a rendition.
func FormatBlobID(key *archivev1.RenditionKey) string {
	return strings.TrimSuffix(cmp.Or(key.GetName(), document.Original)+"/"+key.GetSubKey(), "/")
}

// NewBlob describes a rendition as its blob.
func NewBlob(w *archivev1.RenditionWrite, bridged bool) *repov2.Blob {
	blob := &repov2.Blob{
		BlobId: FormatBlobID(w.GetKey()), Filename: w.GetFilename(), MimeType: w.GetMediaType(), SchemaSubject: w.GetSchemaSubject(),
		Checksum: strings.ToLower(w.GetExpectedSha256()),
	}
	if source := w.GetDerivedFromSha256(); source != "" {
		if blob.Metadata = map[string]string{derivedKey: strings.ToLower(source)}; bridged {
			blob.Metadata[bridgedKey] = "true"
		}
	}
	return blob
}

// GetFilename returns the name that helps to classify an entry's original.
func GetFilename(doc *repov2.Document) string {
	return cmp.Or(document.FindBlob(doc, document.Original).GetFilename(), doc.GetDocId())
}

// decodeClassification reads the classification in an entry's CORE.
func decodeClassification(doc *repov2.Document) (*archivev1.Classification, error) {
	c := &archivev1.Classification{}
	encoded, err := base64.StdEncoding.DecodeString(doc.GetSearchMetadata().GetMetadata()[classificationKey])
	if err != nil || proto.Unmarshal(encoded, c) != nil {
		return nil, errs.New(repov2.Reason_DATA_LOSS, "EntryInfo.classification: the stored value does not decode")
	}
	c.State = cmp.Or(c.GetState(), archivev1.ClassificationState_CLASSIFICATION_STATE_UNCLASSIFIED)
	return c, nil
}

// HashBasis returns a digest of all that bridges work from: the original, and how it is to be read. It is empty without an original.
func HashBasis(info *archivev1.EntryInfo) string {
	c := info.GetClassification()
	if info.GetOriginal() == nil {
		return ""
	}
	return hex.EncodeToString(intent.Digest(&archivev1.Rendition{Sha256: info.GetOriginal().GetSha256()}, &archivev1.Classification{Format: c.GetFormat(), Declared: c.GetDeclared()})[:16])
}

// copyText copies the fields of text that one message has set to those of the same names in another.
func copyText(to, from proto.Message) {
	target := to.ProtoReflect()
	for field, value := range from.ProtoReflect().Range {
		if twin := target.Descriptor().Fields().ByName(field.Name()); twin != nil && field.Kind() == protoreflect.StringKind {
			target.Set(twin, value)
		}
	}
}

func newRendition(blob *repov2.Blob, state archivev1.RenditionState) *archivev1.Rendition {
	name, subKey, _ := strings.Cut(blob.GetBlobId(), "/")
	return &archivev1.Rendition{
		Name: name, SubKey: subKey, State: state, SizeBytes: blob.GetSizeBytes(), Sha256: blob.GetChecksum(),
		MediaType: blob.GetMimeType(), Filename: blob.GetFilename(), SchemaSubject: blob.GetSchemaSubject(),
		DerivedFromSha256: blob.GetMetadata()[derivedKey], Bridged: blob.GetMetadata()[bridgedKey] != "", Written: blob.GetWritten(),
	}
}

// NewManifest describes a revision, given its CORE and BLOBS.
func NewManifest(revision *catalog.Revision, doc *repov2.Document) (_ *archivev1.EntryManifest, err error) {
	a := revision.Accession
	info := &archivev1.EntryInfo{
		Address: &archivev1.EntryAddress{AccountId: a.GetAddress().GetAccountId(), Archive: a.GetAddress().GetGraphAddressId(), EntryId: a.GetAddress().GetDocId()},
		Version: a.GetRevision(), CommittedAt: a.GetCommittedAt(), Deleted: a.GetTombstone(),
	}
	manifest := &archivev1.EntryManifest{Entry: info, Accession: a}
	if a.GetTombstone() {
		return manifest, nil
	}
	if info.Classification, err = decodeClassification(doc); err != nil {
		return nil, err
	}
	info.Fields = &archivev1.EntryFields{ExpiryDate: doc.GetSearchMetadata().GetExpiryDate(), Metadata: maps.Clone(doc.GetSearchMetadata().GetMetadata())}
	copyText(info.GetFields(), doc.GetSearchMetadata())
	maps.DeleteFunc(info.GetFields().GetMetadata(), func(key, _ string) bool { return strings.HasPrefix(key, Reserved) })
	for _, blob := range doc.GetBlobBag().GetBlobs() {
		rendition := newRendition(blob, archivev1.RenditionState_RENDITION_STATE_PRESENT)
		if manifest.Renditions = append(manifest.Renditions, rendition); blob.GetBlobId() == document.Original {
			info.Original, rendition.MediaType = rendition, cmp.Or(rendition.GetMediaType(), info.GetClassification().GetMediaType())
		}
	}
	for _, absent := range doc.GetBlobBag().GetAbsent() {
		rendition := newRendition(absent.GetBlob(), archivev1.RenditionState_RENDITION_STATE_EMPTY)
		if rendition.DeletedReason = absent.GetDeletedReason(); rendition.GetDeletedReason() != "" {
			rendition.State = archivev1.RenditionState_RENDITION_STATE_DELETED
		}
		manifest.Renditions = append(manifest.Renditions, rendition)
	}
	for _, part := range revision.Contents.GetParts() {
		if e := part.GetEntry(); e.GetSelector().GetPart() == document.Parsed {
			// The two kinds of state have the same numbers.
			manifest.Renditions = append(manifest.Renditions, &archivev1.Rendition{
				Name: Parsed, State: archivev1.RenditionState(e.GetState()), SizeBytes: e.GetSizeBytes(), Sha256: e.GetSha256(), DeletedReason: e.GetDeletedReason(),
				MediaType: "application/protobuf", SchemaSubject: string(proto.MessageName(doc)), Written: e.GetWritten(),
			})
		}
	}
	return manifest, nil
}

// GetObjectID returns the id of the object that holds a present rendition.
func GetObjectID(revision *catalog.Revision, rendition *archivev1.Rendition) []byte {
	id := FormatBlobID(&archivev1.RenditionKey{Name: rendition.GetName(), SubKey: rendition.GetSubKey()})
	for _, file := range revision.Contents.GetFiles() {
		if file.GetEntry().GetBlobId() == id {
			return file.GetObjectId()
		}
	}
	return typed.Find(revision.Contents, document.Key{Part: document.Parsed}).GetObjectId()
}

package entry

import (
	"cmp"
	"encoding/base64"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/document/derived"
	"github.com/docket/docket/internal/extraction/format"
	"github.com/docket/docket/internal/platform/errs"
	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	storagev1 "github.com/docket/docket/proto/docket/storage/v1"
)

// Apply returns the CORE and BLOBS that an edit makes of those of some version, which may be nil. It sets the edit's State and Basis.
func Apply(edit *storagev1.Edit, address *repov2.NodeAddress, base *repov2.Document) (*repov2.Document, error) {
	doc := &repov2.Document{
		DocId: address.GetDocId(), SearchMetadata: &repov2.SearchMetadata{}, BlobBag: &repov2.BlobBag{},
		Ownership: &repov2.Ownership{AccountId: address.GetAccountId(), DatasourceId: address.GetGraphAddressId()},
	}
	proto.Merge(doc, base)
	was := document.FindBlob(base, document.Original)
	setRenditions(doc.GetBlobBag(), edit)
	now := document.FindBlob(doc, document.Original)
	if source := edit.GetSourceSha256(); source != "" && source != now.GetChecksum() {
		return nil, derived.ErrOriginalChanged
	}
	if now != nil && now.GetChecksum() == was.GetChecksum() {
		now.Filename, now.MimeType = cmp.Or(now.GetFilename(), was.GetFilename()), cmp.Or(now.GetMimeType(), was.GetMimeType())
	}
	dropOutdated(doc.GetBlobBag(), now.GetChecksum())
	setFields(doc.GetSearchMetadata(), edit.GetFields())

	before, err := decodeClassification(base)
	if err != nil {
		return nil, err
	}
	if now.GetChecksum() != was.GetChecksum() {
		// A claim that was made ahead of the first original is about that one.
		if before.Evidence = nil; was != nil {
			before.Declared = nil
		}
	}
	if edit.GetClearDeclared() {
		before.Declared = nil
	}
	if err := format.CheckClaim(edit.GetDeclared(), GetFilename(doc)); err != nil {
		return nil, errs.NewMalformed("declared.%v", err)
	}
	c := format.Classify(cmp.Or(edit.GetEvidence(), before.GetEvidence()), cmp.Or(edit.GetDeclared(), before.GetDeclared()), GetFilename(doc))
	if now == nil && c.GetDeclared() != nil {
		c.State, c.Format = archivev1.ClassificationState_CLASSIFICATION_STATE_DECLARED, c.GetDeclared().GetFormat()
	}
	encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(c)
	fields := doc.GetSearchMetadata()
	fields.Metadata[classificationKey] = base64.StdEncoding.EncodeToString(encoded)
	fields.Metadata[stateKey] = strings.TrimPrefix(c.GetState().String(), "CLASSIFICATION_STATE_")
	fields.SourceMimeType, edit.State = cmp.Or(now.GetMimeType(), c.GetMediaType()), c.GetState()
	if edit.Basis = ""; now != nil {
		edit.Basis = HashBasis(&archivev1.EntryInfo{Original: &archivev1.Rendition{Sha256: now.GetChecksum()}, Classification: c})
	}
	return doc, err
}

func setFields(to *repov2.SearchMetadata, fields *archivev1.EntryFields) {
	copyText(to, fields)
	if to.ExpiryDate = cmp.Or(fields.GetExpiryDate(), to.GetExpiryDate()); fields.GetClearExpiryDate() {
		to.ExpiryDate = nil
	}
	if to.Metadata == nil {
		to.Metadata = map[string]string{}
	}
	for _, key := range fields.GetClearMetadata() {
		delete(to.GetMetadata(), key)
	}
	maps.Copy(to.GetMetadata(), fields.GetMetadata())
}

// setRenditions leaves the renditions in the order of their ids, so that the same ones always make the same part.
func setRenditions(bag *repov2.BlobBag, edit *storagev1.Edit) {
	present, absent := map[string]*repov2.Blob{}, map[string]*repov2.AbsentBlob{}
	for _, blob := range bag.GetBlobs() {
		present[blob.GetBlobId()] = blob
	}
	for _, gone := range bag.GetAbsent() {
		absent[gone.GetBlob().GetBlobId()] = gone
	}
	for _, blob := range edit.GetRenditions().GetBlobs() {
		// A bridge never replaces what someone has put there.
		if id := blob.GetBlobId(); !edit.GetBridged() || present[id] == nil || present[id].GetMetadata()[bridgedKey] != "" {
			present[id] = proto.CloneOf(blob)
			delete(absent, id)
		}
	}
	for _, mark := range edit.GetRenditions().GetAbsent() {
		id, mark := mark.GetBlob().GetBlobId(), proto.CloneOf(mark)
		if mark.GetDeletedReason() != "" {
			mark.Blob = cmp.Or(present[id], absent[id].GetBlob(), mark.GetBlob())
		}
		absent[id] = mark
		delete(present, id)
	}
	bag.Blobs, bag.Absent = sortByID(present), sortByID(absent)
}

func sortByID[Value any](byID map[string]Value) (values []Value) {
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		values = append(values, byID[id])
	}
	return values
}

// dropOutdated marks what was derived from another original, so that old text is never served beside new bytes.
func dropOutdated(bag *repov2.BlobBag, original string) {
	bag.Blobs = slices.DeleteFunc(bag.GetBlobs(), func(blob *repov2.Blob) bool {
		source := blob.GetMetadata()[derivedKey]
		if source == "" || source == original {
			return false
		}
		bag.Absent = append(bag.Absent, &repov2.AbsentBlob{Blob: blob, DeletedReason: "the original has changed"})
		return true
	})
	slices.SortFunc(bag.GetAbsent(), func(a, b *repov2.AbsentBlob) int {
		return cmp.Compare(a.GetBlob().GetBlobId(), b.GetBlob().GetBlobId())
	})
}

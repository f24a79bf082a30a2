package archive

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/docket/docket/internal/archive/entry"
	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/document/write"
	"github.com/docket/docket/internal/extraction/format"
	"github.com/docket/docket/internal/platform/errs"
	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	storagev1 "github.com/docket/docket/proto/docket/storage/v1"
)

// NewEdit returns the edit that a write makes, so far without renditions.
func NewEdit(archive *archivev1.Archive, w *archivev1.EntryWrite) write.Edit {
	owner := &repov2.SaveOwner{Owner: &repov2.SaveOwner_Intake{Intake: &repov2.IntakeOwner{DatasourceId: archive.GetName()}}}
	if module := strings.TrimSpace(w.GetModule()); module != "" {
		owner.Owner = &repov2.SaveOwner_Step{Step: &repov2.StepOwner{ModuleId: module}}
	}
	request := proto.CloneOf(w)
	request.OperationId = ""
	request.RefuseDeleted = false
	return write.Edit{
		OperationID: w.GetOperationId(), Address: toNodeAddress(w.GetAddress()), Owner: owner, Expected: w.ExpectedVersion, Request: request,
		RefuseDeleted: w.GetRefuseDeleted(),
		Change: &storagev1.Edit{
			Fields: w.GetFields(), Declared: w.GetDeclared(), Renditions: &repov2.BlobBag{}, AutoBridge: archive.GetAutoBridge(), Drive: archive.GetDrive(),
		},
	}
}

// newEditWithRenditions returns the edit of a write with some renditions.
func newEditWithRenditions(archive *archivev1.Archive, w *archivev1.EntryWrite, renditions ...*archivev1.RenditionContent) (write.Edit, error) {
	e, seen := NewEdit(archive, w), map[string]bool{}
	for _, key := range slices.AppendSeq(slices.Clone(w.GetFields().GetClearMetadata()), maps.Keys(w.GetFields().GetMetadata())) {
		if strings.HasPrefix(key, entry.Reserved) {
			return e, errs.NewMalformed("write.fields.metadata: keys that begin with %q are the store's", entry.Reserved)
		}
	}
	if len(renditions) == 0 && w.GetFields() == nil && w.GetDeclared() == nil {
		return e, errs.NewMalformed("renditions: the write sets no rendition, no field and no claim")
	}
	for i, content := range renditions {
		id := entry.FormatBlobID(content.GetRendition().GetKey())
		if seen[id] {
			return e, errs.NewMalformed("renditions[%d]: %q is written twice", i, id)
		}
		seen[id] = true
		if err := addRendition(&e, content, w); err != nil {
			return e, errs.NewMalformed("renditions[%d].%v", i, err)
		}
	}
	return e, nil
}

func addRendition(e *write.Edit, content *archivev1.RenditionContent, w *archivev1.EntryWrite) error {
	about := content.GetRendition()
	blob, source := entry.NewBlob(about, false), strings.ToLower(about.GetDerivedFromSha256())
	original, name := blob.GetBlobId() == document.Original, cmp.Or(about.GetKey().GetName(), document.Original)
	switch {
	case about.GetKey().GetSubKey() != "" && (name == document.Original || name == entry.Parsed):
		return fmt.Errorf("rendition.key.sub_key: %q takes none", name)
	case about.GetFilename() != "" && !original:
		return fmt.Errorf("rendition.filename: only %q has one", document.Original)
	case source != "" && (original || source != cmp.Or(e.Change.GetSourceSha256(), source)):
		return fmt.Errorf("rendition.derived_from_sha256: all must name the one original, which itself names none")
	}
	if original {
		if err := format.CheckClaim(w.GetDeclared(), about.GetFilename()); err != nil {
			return fmt.Errorf("rendition: declared.%w", err)
		}
	}
	e.Change.SourceSha256 = cmp.Or(source, e.Change.GetSourceSha256())
	switch bag := e.Change.GetRenditions(); {
	case name == entry.Parsed:
		return addParsed(e, content, cmp.Or(w.GetModule(), entry.Parsed))
	case content.GetState() > archivev1.RenditionState_RENDITION_STATE_PRESENT:
		bag.Absent = append(bag.Absent, &repov2.AbsentBlob{Blob: &repov2.Blob{BlobId: blob.GetBlobId()}, DeletedReason: content.GetDeletedReason()})
	default:
		if blob.Data = content.GetData(); blob.Data == nil {
			blob.Data = []byte{}
		}
		bag.Blobs = append(bag.Blobs, blob)
	}
	return nil
}

func addParsed(e *write.Edit, content *archivev1.RenditionContent, parser string) error {
	// The states and the actions have the same numbers.
	e.Parsed = &repov2.PartWrite{
		Selector: &repov2.PartSelector{Part: document.Parsed}, Reason: content.GetDeletedReason(),
		Action: cmp.Or(repov2.WriteAction(content.GetState()), repov2.WriteAction_WRITE_ACTION_PUT),
	}
	if e.Parsed.GetAction() != repov2.WriteAction_WRITE_ACTION_PUT {
		return nil
	}
	expected, actual := content.GetRendition().GetExpectedSha256(), fmt.Sprintf("%x", sha256.Sum256(content.GetData()))
	if expected != "" && !strings.EqualFold(expected, actual) {
		return fmt.Errorf("rendition.expected_sha256: checksum mismatch: expected %s, got %s", expected, actual)
	}
	doc := &repov2.Document{}
	if subject := content.GetRendition().GetSchemaSubject(); subject != "" && protoreflect.FullName(subject) != proto.MessageName(doc) {
		e.Results = map[string]*repov2.ParserResult{parser: {Result: &anypb.Any{TypeUrl: "type.googleapis.com/" + subject, Value: content.GetData()}}}
		return nil
	}
	err := proto.Unmarshal(content.GetData(), doc)
	if e.Results, doc.ParserResults, doc.DocId = doc.GetParserResults(), nil, ""; err != nil || len(e.Results) == 0 || proto.Size(doc) > 0 {
		return fmt.Errorf("data: %q is a Document with parser_results and nothing else, unless schema_subject names its type", entry.Parsed)
	}
	return nil
}

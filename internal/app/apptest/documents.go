package apptest

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	mathrand "math/rand/v2"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/internal/auth"
	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/document/write"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/platform/xslices"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// Datasource is where a fixture's documents are, and the name of its archive.
const Datasource = "files"

// The selectors of the parts that have no id.
var (
	Core   = &repov2.PartSelector{Part: document.Core}
	Blobs  = &repov2.PartSelector{Part: document.Blobs}
	Parsed = &repov2.PartSelector{Part: document.Parsed}
)

// NewRandomBytes returns the same bytes for the same size.
func NewRandomBytes(size int) []byte {
	data := make([]byte, size)
	_, _ = mathrand.NewChaCha8([32]byte{byte(size), byte(size >> 8), byte(size >> 16)}).Read(data) // it cannot fail
	return data
}

// FormatSHA256 returns the digest of data in hex.
func FormatSHA256(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// NewAddress returns the call number of a document at intake.
func NewAddress(docID string) *repov2.NodeAddress { return document.Intake(Account, Datasource, docID) }

// ParseDocument returns a document at intake, with the other fields that json has.
func ParseDocument(docID, json string) *repov2.Document {
	doc := &repov2.Document{}
	Must(doc, protojson.Unmarshal([]byte(json), doc))
	doc.DocId = docID
	doc.Ownership = &repov2.Ownership{AccountId: Account, DatasourceId: Datasource}
	return doc
}

// NewDocument returns a document at intake that has only a title.
func NewDocument(docID, title string) *repov2.Document {
	doc := ParseDocument(docID, `{}`)
	doc.SearchMetadata = &repov2.SearchMetadata{Title: title}
	return doc
}

// WithFiles gives doc some raw files, and returns it.
func WithFiles(doc *repov2.Document, files ...*repov2.Blob) *repov2.Document {
	doc.BlobBag = &repov2.BlobBag{Blobs: files}
	return doc
}

// NewSave returns a request that PUTs the given parts of doc, or without any all that it has.
func NewSave(doc *repov2.Document, expected int64, parts ...*repov2.PartSelector) *repov2.SaveDocumentRequest {
	if len(parts) == 0 {
		parts = xslices.Map(Must(document.Split(doc)), func(part document.Part) *repov2.PartSelector { return part.Selector })
	}
	return &repov2.SaveDocumentRequest{
		OperationId: rand.Text(), Expected: document.Expect(expected), Document: doc,
		Target: &repov2.SaveDocumentRequest_UseDatasourceId{UseDatasourceId: Datasource},
		Writes: xslices.Map(parts, func(part *repov2.PartSelector) *repov2.PartWrite {
			return &repov2.PartWrite{Selector: part, Action: repov2.WriteAction_WRITE_ACTION_PUT}
		}),
	}
}

// Submit validates a request as the front end does, and saves it as the operator.
func (f *Fixture) Submit(req *repov2.SaveDocumentRequest) (*repov2.SaveDocumentResponse, error) {
	if err := errs.Validate(req); err != nil {
		return nil, err
	}
	return f.Submitter.Save(f.Ctx, auth.Operator, proto.CloneOf(req))
}

// TrySave returns the error of Submit.
func (f *Fixture) TrySave(req *repov2.SaveDocumentRequest) error { return GetError(f.Submit(req)) }

// Save requires Submit to succeed.
func (f *Fixture) Save(req *repov2.SaveDocumentRequest) *repov2.SaveDocumentResponse {
	f.t.Helper()
	saved, err := f.Submit(req)
	f.NoError(err)
	return saved
}

// SaveFile stores a new document with one raw file.
func (f *Fixture) SaveFile(docID string, data []byte) {
	f.t.Helper()
	f.Save(NewSave(WithFiles(ParseDocument(docID, `{}`), &repov2.Blob{BlobId: "original", Data: data}), 0))
}

// SubmitBatch submits requests as the items of one bulk stream, and returns their drafts, which have their results.
func (f *Fixture) SubmitBatch(requests ...*repov2.SaveDocumentRequest) []*write.Draft {
	drafts := xslices.Map(requests, func(req *repov2.SaveDocumentRequest) *write.Draft {
		return f.Submitter.DraftItem(auth.Operator, &repov2.SaveDocumentsRequest{Save: proto.CloneOf(req)}, errs.Validate(req), func() {})
	})
	f.Submitter.SubmitAll(f.Ctx, drafts...)
	return drafts
}

// Delete commits a tombstone after the current revision at address.
func (f *Fixture) Delete(address *repov2.NodeAddress) *repov2.Accession {
	req := &repov2.DeleteDocumentRequest{
		OperationId: rand.Text(), Address: address, ExpectedRevision: f.GetManifest(address, 0).GetAccession().GetRevision(),
	}
	return Must(f.Submitter.DeleteInAnyGraph(f.Ctx, auth.Operator, req)).GetAccession()
}

// TryPurge purges the document at address under a new purge id.
func (f *Fixture) TryPurge(address *repov2.NodeAddress) (*repov2.PurgeReceipt, error) {
	purged, err := f.Purger.Purge(f.Ctx, auth.Operator, &repov2.PurgeDocumentRequest{PurgeId: rand.Text(), Address: address, Reason: "test"})
	return purged.GetReceipt(), err
}

// Purge deletes and purges the document at address, and waits until its objects are deleted.
func (f *Fixture) Purge(address *repov2.NodeAddress) *repov2.PurgeReceipt {
	f.Delete(address)
	key := catalog.Key{Account: address.GetAccountId(), OperationID: Must(f.TryPurge(address)).GetPurgeId()}
	f.WaitUntil("the purge is complete", func() bool { return Must(f.Purger.GetReceipt(f.Ctx, key)).GetComplete() })
	return Must(f.Purger.GetReceipt(f.Ctx, key))
}

// Read reads a document as the operator.
func (f *Fixture) Read(req *repov2.GetDocumentRequest) (*repov2.GetDocumentResponse, error) {
	return f.Reader.GetDocument(f.Ctx, auth.Operator, req)
}

// GetDocument returns some parts, or all, of a revision at intake, where 0 means the current one.
func (f *Fixture) GetDocument(docID string, revision int64, parts ...*repov2.PartSelector) *repov2.Document {
	f.t.Helper()
	got, err := f.Read(&repov2.GetDocumentRequest{Address: NewAddress(docID), Revision: revision, Parts: parts})
	f.NoError(err)
	return got.GetDocument()
}

// ReadFile returns the first raw file of the current revision at address.
func (f *Fixture) ReadFile(address *repov2.NodeAddress) []byte {
	got := Must(f.Read(&repov2.GetDocumentRequest{Address: address, IncludeBlobData: true}))
	return got.GetDocument().GetBlobBag().GetBlobs()[0].GetData()
}

// GetManifest returns the manifest of a revision, where 0 means the current one.
func (f *Fixture) GetManifest(address *repov2.NodeAddress, revision int64) *repov2.Manifest {
	return Must(f.Reader.GetManifest(f.Ctx, auth.Operator, &repov2.GetManifestRequest{Address: address, Revision: revision}))
}

// GetOutcome returns what an operation id has recorded.
func (f *Fixture) GetOutcome(operationID string) *repov2.GetOperationOutcomeResponse {
	return Must(f.Submitter.GetOutcome(f.Ctx, auth.Operator, catalog.Key{Account: Account, OperationID: operationID}))
}

// Package read is the one read path. It serves revisions from the catalog and
// their verified bytes from the object store, and never touches Temporal.
package read

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"

	"github.com/docket/docket/internal/auth"
	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/platform/limiter"
	"github.com/docket/docket/internal/platform/pagination"
	"github.com/docket/docket/internal/postgres"
	"github.com/docket/docket/internal/projection/listing"
	"github.com/docket/docket/internal/storage/object"
	"github.com/docket/docket/internal/validation/schema"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// Reader reads revisions. Requests must have passed their buf.validate rules.
// What a caller may not read is answered as what does not exist.
type Reader struct {
	db              *postgres.DB
	catalog         *catalog.Catalog
	objects         *object.Store
	schemas         *schema.Registry
	lister          *listing.Lister
	readBytes       *limiter.Limiter
	maxMessageBytes int64
}

// NewReader returns a reader whose buffers count against readBytes, and whose replies have at most maxMessageBytes.
func NewReader(
	db *postgres.DB, cat *catalog.Catalog, objects *object.Store, schemas *schema.Registry, lister *listing.Lister,
	readBytes *limiter.Limiter, maxMessageBytes int64,
) *Reader {
	return &Reader{
		db: db, catalog: cat, objects: objects, schemas: schemas, lister: lister,
		readBytes: readBytes, maxMessageBytes: maxMessageBytes,
	}
}

// FitsMessage reports whether ReadObjects takes objects of byteCount bytes.
func (r *Reader) FitsMessage(byteCount int64) bool { return byteCount <= r.maxMessageBytes }

// revisionRequest is a request for one revision of a document, where 0 means the current one.
type revisionRequest interface {
	GetAddress() *repov2.NodeAddress
	GetRevision() int64
}

func newNotFoundError(address *repov2.NodeAddress, revision int64) error {
	if revision == 0 {
		return errs.NewNotFound("document %q not found", address.GetDocId())
	}
	return errs.NewNotFound("revision %d of document %q not found", revision, address.GetDocId())
}

func (r *Reader) lookUp(ctx context.Context, caller *auth.Caller, req revisionRequest, prefetch bool) (*catalog.Revision, error) {
	if err := caller.AuthorizeAccount(req.GetAddress().GetAccountId()); err != nil {
		return nil, err
	}
	return r.catalog.GetRevision(ctx, caller.Viewer, req.GetAddress(), req.GetRevision(), prefetch)
}

// getRevision returns a revision, which may be a tombstone.
func (r *Reader) getRevision(ctx context.Context, caller *auth.Caller, req revisionRequest) (*catalog.Revision, error) {
	revision, err := r.lookUp(ctx, caller, req, false)
	return revision, cmp.Or(err, checkFound(req, revision))
}

// getContentRevision returns a revision that has content to read.
func (r *Reader) getContentRevision(ctx context.Context, caller *auth.Caller, req revisionRequest) (*catalog.Revision, error) {
	revision, err := r.lookUp(ctx, caller, req, true)
	return revision, cmp.Or(err, checkContent(req, revision))
}

func checkFound(req revisionRequest, revision *catalog.Revision) error {
	if revision == nil || revision.IsPurged() {
		return newNotFoundError(req.GetAddress(), req.GetRevision())
	}
	return revision.Damage
}

func checkContent(req revisionRequest, revision *catalog.Revision) error {
	if err := checkFound(req, revision); err != nil || !revision.Accession.GetTombstone() {
		return err
	}
	deleted := errs.New(repov2.Reason_DOCUMENT_DELETED, "document %q was deleted by the tombstone at revision %d; earlier revisions still read",
		req.GetAddress().GetDocId(), revision.Accession.GetRevision())
	deleted.Item.CurrentRevision = new(revision.Head.Revision)
	return deleted
}

// GetManifest describes a revision.
func (r *Reader) GetManifest(ctx context.Context, caller *auth.Caller, req *repov2.GetManifestRequest) (*repov2.Manifest, error) {
	revision, err := r.getRevision(ctx, caller, req)
	if err != nil {
		return nil, err
	}
	return newManifest(revision), nil
}

func newManifest(revision *catalog.Revision) *repov2.Manifest {
	manifest := &repov2.Manifest{
		Accession:  revision.Accession,
		Blobs:      getBlobEntries(revision),
		Validation: &repov2.ValidationRecord{Status: revision.Accession.GetValidationStatus(), Schemas: listSchemas(revision)},
	}
	for _, part := range revision.Contents.GetParts() {
		manifest.Parts = append(manifest.Parts, part.GetEntry())
	}
	return manifest
}

func getBlobEntries(revision *catalog.Revision) (entries []*repov2.BlobEntry) {
	for _, file := range revision.Contents.GetFiles() {
		entries = append(entries, file.GetEntry())
	}
	return entries
}

func listSchemas(revision *catalog.Revision) (schemas []*repov2.SchemaReference) {
	for _, part := range revision.Contents.GetParts() {
		schemas = append(schemas, part.GetEntry().GetSchemas()...)
	}
	order := func(a, b *repov2.SchemaReference) int {
		return cmp.Or(cmp.Compare(a.GetTypeName(), b.GetTypeName()), cmp.Compare(a.GetDescriptorSha256(), b.GetDescriptorSha256()))
	}
	slices.SortFunc(schemas, order)
	return slices.CompactFunc(schemas, func(a, b *repov2.SchemaReference) bool { return order(a, b) == 0 })
}

// GetSchema returns a descriptor set that a revision was admitted under.
func (r *Reader) GetSchema(ctx context.Context, caller *auth.Caller, req *repov2.GetSchemaDescriptorRequest) (*repov2.GetSchemaDescriptorResponse, error) {
	revision, err := r.getRevision(ctx, caller, req)
	if err != nil && !errs.HasReason(err, repov2.Reason_NOT_FOUND) {
		return nil, err
	}
	sha := req.GetDescriptorSha256()
	if err != nil || !slices.ContainsFunc(listSchemas(revision), func(s *repov2.SchemaReference) bool { return s.GetDescriptorSha256() == sha }) {
		return nil, errs.NewNotFound("schema %s not found for that revision", sha)
	}
	encoded, err := r.schemas.GetRetained(ctx, req.GetAddress().GetAccountId(), sha)
	return &repov2.GetSchemaDescriptorResponse{Revision: revision.Accession.GetRevision(), DescriptorSha256: sha, DescriptorSet: encoded}, err
}

// ListRevisions returns a page of a document's history.
func (r *Reader) ListRevisions(ctx context.Context, caller *auth.Caller, req *repov2.ListRevisionsRequest) (*repov2.ListRevisionsResponse, error) {
	if err := caller.AuthorizeAccount(req.GetAddress().GetAccountId()); err != nil {
		return nil, err
	}
	p, err := pagination.Parse(req, document.CallNumber(req.GetAddress()))
	if err != nil {
		return nil, err
	}
	below := int64(math.MaxInt64)
	if p.After != "" {
		if below, err = strconv.ParseInt(p.After, 10, 64); err != nil {
			return nil, pagination.ErrToken
		}
	}
	history, err := r.catalog.ListAccessions(ctx, caller.Viewer, req.GetAddress(), below, p.FetchCount())
	if err != nil {
		return nil, err
	}
	if len(history) == 0 {
		return nil, newNotFoundError(req.GetAddress(), 0)
	}
	reply := &repov2.ListRevisionsResponse{}
	reply.Revisions, reply.NextPageToken = pagination.Trim(p, history, func(a *repov2.Accession) string { return strconv.FormatInt(a.GetRevision(), 10) })
	return reply, nil
}

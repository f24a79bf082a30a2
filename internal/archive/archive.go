// Package archive turns the archive's requests into writes and reads of documents.
package archive

import (
	"cmp"
	"context"

	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/docket/docket/internal/auth"
	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/document/read"
	"github.com/docket/docket/internal/document/write"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/platform/limiter"
	"github.com/docket/docket/internal/postgres"
	"github.com/docket/docket/internal/projection/listing"
	"github.com/docket/docket/internal/storage/drive"
	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// Store has the archives of all accounts. Requests must have passed their buf.validate rules.
type Store struct {
	db              *postgres.DB
	catalog         *catalog.Catalog
	submitter       *write.Submitter
	reader          *read.Reader
	lister          *listing.Lister
	drives          *drive.Store
	saveBytes       *limiter.Limiter
	maxMessageBytes int64
}

// NewStore returns a store. An uploaded PARSED part counts against saveBytes, and has at most maxMessageBytes.
func NewStore(
	db *postgres.DB, cat *catalog.Catalog, submitter *write.Submitter, reader *read.Reader, lister *listing.Lister,
	drives *drive.Store, saveBytes *limiter.Limiter, maxMessageBytes int64,
) *Store {
	return &Store{
		db: db, catalog: cat, submitter: submitter, reader: reader, lister: lister, drives: drives,
		saveBytes: saveBytes, maxMessageBytes: maxMessageBytes,
	}
}

// Get returns the definition of an archive that a caller may read.
func (a *Store) Get(ctx context.Context, caller *auth.Caller, account, name string) (*archivev1.Archive, error) {
	got, err := a.reader.GetDocument(ctx, caller, &repov2.GetDocumentRequest{Address: document.Definition(account, name)})
	if errs.HasReason(err, repov2.Reason_NOT_FOUND) {
		return nil, errs.NewNotFound("account %q has no archive %q", account, name)
	} else if err != nil {
		return nil, err
	}
	archive := &archivev1.Archive{}
	if got.GetDocument().GetStructuredData().UnmarshalTo(archive) != nil {
		return nil, errs.New(repov2.Reason_DATA_LOSS, "Archive: the stored definition does not decode")
	}
	archive.AccessRules = got.GetDocument().GetOwnership().GetAccessRules()
	archive.Revision, archive.UpdatedAt = got.GetAccession().GetRevision(), got.GetAccession().GetCommittedAt()
	return archive, nil
}

// getForWriting returns the definition of an archive that a caller has a grant for, and is not shut out of. It need not be able to read it.
func (a *Store) getForWriting(ctx context.Context, caller *auth.Caller, account, name string) (*archivev1.Archive, error) {
	if err := caller.AuthorizeAccount(account); err != nil {
		return nil, err
	}
	if !caller.IsOperator() {
		var granted, denied bool
		if err := a.db.Query(ctx, postgres.Into(&granted, &denied), `
			SELECT EXISTS (SELECT FROM grants WHERE (account_id, principal, graph_id, graph_address_id, module_id) = ($1, $2, $3, $4, '') AND revoked_at IS NULL),
				EXISTS (SELECT FROM documents WHERE (account_id, graph_id, graph_address_id, doc_id) = ($1, $5, $4, $4) AND NOT permits(false, $6, $6, denied))`,
			account, caller.Name, document.IntakePrefix+account, name, document.DefinitionPrefix+account, caller.Viewer.Identities); err != nil {
			return nil, err
		}
		if !granted {
			return nil, errs.New(repov2.Reason_WRITE_DENIED, "the principal %q has no writer grant for the datasource %q, which is the archive's name", caller.Name, name)
		}
		if denied {
			return nil, errs.New(repov2.Reason_WRITE_DENIED, "the access rules of the archive %q deny the principal %q", name, caller.Name)
		}
	}
	return a.Get(ctx, auth.Operator, account, name)
}

// AuthorizeRevision refuses a caller that may not change an entry that exists.
func (a *Store) AuthorizeRevision(ctx context.Context, caller *auth.Caller, address *archivev1.EntryAddress) error {
	account, name := address.GetAccountId(), address.GetArchive()
	if _, err := a.getForWriting(ctx, caller, account, name); err != nil || caller.IsOperator() {
		return err
	}
	var may *bool
	err := a.db.Transact(ctx, func(tx *postgres.Tx) error {
		may = catalog.CheckWritable(tx, caller.Viewer, document.Definition(account, name))
		return nil
	})
	if err == nil && !*may {
		return errs.New(repov2.Reason_WRITE_DENIED, "the access rules of the archive %q do not let the principal %q change its entries", name, caller.Name)
	}
	return err
}

// Create defines an archive in an account that exists.
func (a *Store) Create(ctx context.Context, stated *archivev1.Archive) (*archivev1.Archive, error) {
	expected := proto.CloneOf(stated)
	expected.Versioning, expected.Revision = cmp.Or(expected.GetVersioning(), archivev1.Versioning_VERSIONING_RETAINED), 0
	failure := a.saveDefinition(ctx, expected)
	if failure != nil && !errs.HasReason(failure, repov2.Reason_REVISION_CONFLICT) {
		return nil, failure
	}
	found, err := a.Get(ctx, auth.Operator, expected.GetAccountId(), expected.GetName())
	if expected.Revision, expected.UpdatedAt = found.GetRevision(), found.GetUpdatedAt(); err == nil && failure != nil && !proto.Equal(found, expected) {
		return nil, errs.New(repov2.Reason_ARCHIVE_EXISTS, "archive.name: account %q has an archive %q already, with other settings", expected.GetAccountId(), expected.GetName())
	}
	return found, err
}

// Update changes what a request sets of a definition.
func (a *Store) Update(ctx context.Context, req *archivev1.UpdateArchiveRequest) (*archivev1.Archive, error) {
	for {
		archive, err := a.Get(ctx, auth.Operator, req.GetAccountId(), req.GetArchive())
		if err != nil {
			return nil, err
		}
		archive.Description, archive.Drive = *cmp.Or(req.Description, &archive.Description), *cmp.Or(req.Drive, &archive.Drive)
		archive.Versioning, archive.AutoBridge = cmp.Or(req.GetVersioning(), archive.GetVersioning()), *cmp.Or(req.AutoBridge, &archive.AutoBridge)
		if archive.Revision = cmp.Or(req.GetExpectedRevision(), archive.GetRevision()); req.GetAccess() != nil {
			archive.AccessRules = req.GetAccess().GetRules()
		}
		if err = a.saveDefinition(ctx, archive); err == nil {
			return a.Get(ctx, auth.Operator, req.GetAccountId(), req.GetArchive())
		}
		if req.GetExpectedRevision() > 0 || !errs.HasReason(err, repov2.Reason_REVISION_CONFLICT) {
			return nil, err
		}
	}
}

// saveDefinition replaces the revision that a definition has.
func (a *Store) saveDefinition(ctx context.Context, archive *archivev1.Archive) error {
	if name := archive.GetDrive(); name != "" {
		if _, err := a.drives.Get(ctx, auth.Operator, &repov2.GetDriveRequest{AccountId: archive.GetAccountId(), Name: name}); err != nil {
			return err
		}
	}
	stored := proto.CloneOf(archive)
	stored.AccessRules, stored.Revision, stored.UpdatedAt = nil, 0, nil
	packed, err := anypb.New(stored)
	if err != nil {
		return err
	}
	_, err = a.submitter.SaveInAnyGraph(ctx, auth.Operator, &repov2.SaveDocumentRequest{
		OperationId: uuid.NewString(), Expected: document.Expect(archive.GetRevision()), Drive: archive.GetDrive(),
		Target: &repov2.SaveDocumentRequest_Address{Address: document.Definition(archive.GetAccountId(), archive.GetName())},
		Writes: []*repov2.PartWrite{{Selector: &repov2.PartSelector{Part: document.Core}, Action: repov2.WriteAction_WRITE_ACTION_PUT}},
		Document: &repov2.Document{
			DocId: archive.GetName(), StructuredData: packed, Ownership: &repov2.Ownership{AccountId: archive.GetAccountId(), AccessRules: archive.GetAccessRules()},
		},
	})
	return err
}

// List returns a page of the archives that a caller may read.
func (a *Store) List(ctx context.Context, caller *auth.Caller, req *archivev1.ListArchivesRequest) (*archivev1.ListArchivesResponse, error) {
	listed, err := a.lister.List(ctx, caller, &repov2.ListDocumentsRequest{
		AccountId: req.GetAccountId(), GraphId: document.DefinitionPrefix + req.GetAccountId(), PageSize: req.GetPageSize(), PageToken: req.GetPageToken(),
	})
	if err != nil {
		return nil, err
	}
	reply := &archivev1.ListArchivesResponse{NextPageToken: listed.GetNextPageToken()}
	for _, row := range listed.GetDocuments() {
		switch archive, err := a.Get(ctx, caller, req.GetAccountId(), row.GetAddress().GetDocId()); {
		case err == nil:
			reply.Archives = append(reply.Archives, archive)
		case !errs.HasReason(err, repov2.Reason_NOT_FOUND):
			return nil, err
		}
	}
	return reply, nil
}

func toNodeAddress(address *archivev1.EntryAddress) *repov2.NodeAddress {
	return document.Entry(address.GetAccountId(), address.GetArchive(), address.GetEntryId())
}

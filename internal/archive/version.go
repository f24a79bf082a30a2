package archive

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/docket/docket/internal/archive/entry"
	"github.com/docket/docket/internal/auth"
	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/platform/pagination"
	"github.com/docket/docket/internal/platform/xslices"
	"github.com/docket/docket/internal/storage/object"
	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// Version is one version of an entry. Its manifest is nil if there is none for the viewer.
type Version struct {
	*archivev1.EntryManifest
	// Damage is set, and the manifest is nil, if the stored version cannot be read.
	Damage   error
	revision *catalog.Revision
}

// Ref returns the object of one of the version's present renditions.
func (v Version) Ref(rendition *archivev1.Rendition) object.Ref {
	return object.NewRef(entry.GetObjectID(v.revision, rendition), rendition)
}

func newRevisionRef(caller *auth.Caller, address *repov2.NodeAddress, revision int64) catalog.RevisionRef {
	return catalog.RevisionRef{Viewer: caller.Viewer, Address: address, Revision: revision, Prefetch: true}
}

func newNotFoundError(address *archivev1.EntryAddress, version int64) error {
	if version == 0 {
		return errs.NewNotFound("the archive %q has no entry %q", address.GetArchive(), address.GetEntryId())
	}
	return errs.NewNotFound("the archive %q has no version %d of entry %q", address.GetArchive(), version, address.GetEntryId())
}

// GetVersions is TryGetVersions for a caller that needs them all: it fails if any is damaged.
func (a *Store) GetVersions(ctx context.Context, refs ...catalog.RevisionRef) ([]Version, error) {
	versions, err := a.TryGetVersions(ctx, refs)
	for _, version := range versions {
		err = cmp.Or(err, version.Damage)
	}
	return versions, err
}

// TryGetVersions returns an element for each of pins, whatever the archive's policy. A damaged one fails no other.
func (a *Store) TryGetVersions(ctx context.Context, refs []catalog.RevisionRef) ([]Version, error) {
	versions := make([]Version, len(refs))
	revisions, err := a.catalog.TryGetRevisions(ctx, refs)
	if err != nil {
		return versions, err
	}
	for i, revision := range revisions {
		versions[i], err = a.describe(ctx, revision)
		if errs.HasReason(err, repov2.Reason_DATA_LOSS) {
			versions[i] = Version{Damage: err}
		} else if err != nil {
			return versions, err
		}
	}
	return versions, nil
}

func (a *Store) describe(ctx context.Context, revision *catalog.Revision) (Version, error) {
	if revision == nil || revision.IsPurged() {
		return Version{}, nil
	}
	if revision.Damage != nil {
		return Version{}, revision.Damage
	}
	doc, err := a.reader.ReadParts(ctx, revision, document.FileParts)
	if err != nil {
		return Version{}, err
	}
	manifest, err := entry.NewManifest(revision, doc)
	return Version{EntryManifest: manifest, revision: revision}, err
}

// getVersion returns a version that the archive's policy serves, where 0 means the current one. It may be a tombstone.
func (a *Store) getVersion(ctx context.Context, caller *auth.Caller, address *archivev1.EntryAddress, number int64) (v Version, err error) {
	if err := caller.AuthorizeAccount(address.GetAccountId()); err != nil {
		return v, err
	}
	revision, err := a.catalog.GetRevision(ctx, caller.Viewer, toNodeAddress(address), number, true)
	if err == nil && (revision == nil || revision.Accession.GetRevision() != revision.Head.Revision) {
		var archive *archivev1.Archive
		if archive, err = a.Get(ctx, caller, address.GetAccountId(), address.GetArchive()); revision != nil && archive.GetVersioning() == archivev1.Versioning_VERSIONING_NONE {
			return v, errs.New(repov2.Reason_VERSION_NOT_SERVED, "version: the archive's policy is VERSIONING_NONE, which serves the current version alone, and that is %d", revision.Head.Revision)
		}
	}
	if err == nil {
		v, err = a.describe(ctx, revision)
	}
	if err == nil && v.EntryManifest == nil {
		err = newNotFoundError(address, number)
	}
	return v, err
}

// getContentVersion is version for one that has renditions.
func (a *Store) getContentVersion(ctx context.Context, caller *auth.Caller, address *archivev1.EntryAddress, number int64) (Version, error) {
	v, err := a.getVersion(ctx, caller, address, number)
	if err == nil && v.GetEntry().GetDeleted() {
		deleted := errs.New(repov2.Reason_DOCUMENT_DELETED, "entry %q was deleted by the tombstone at version %d", address.GetEntryId(), v.GetEntry().GetVersion())
		deleted.Item.CurrentRevision = &v.revision.Head.Revision
		return v, deleted
	}
	return v, err
}

// GetLiveVersion returns the current version of an entry that is not deleted.
func (a *Store) GetLiveVersion(ctx context.Context, caller *auth.Caller, address *archivev1.EntryAddress) (Version, error) {
	return a.getContentVersion(ctx, caller, address, 0)
}

// GetManifest describes a version that has renditions.
func (a *Store) GetManifest(ctx context.Context, caller *auth.Caller, address *archivev1.EntryAddress, number int64) (Version, error) {
	v, err := a.getContentVersion(ctx, caller, address, number)
	if err != nil || v.GetEntry().GetVersion() != v.revision.Head.Revision {
		return v, err
	}
	rows, err := a.queryProcessing(ctx, `entry_id = $3`, address.GetAccountId(), address.GetArchive(), address.GetEntryId())
	for _, row := range rows {
		row.fill(v.GetEntry())
	}
	return v, err
}

// ListVersions returns a page of the versions that an archive's policy serves.
func (a *Store) ListVersions(ctx context.Context, caller *auth.Caller, req *archivev1.ListVersionsRequest) (*archivev1.ListVersionsResponse, error) {
	address := req.GetAddress()
	archive, err := a.Get(ctx, caller, address.GetAccountId(), address.GetArchive())
	if err != nil {
		return nil, err
	}
	if archive.GetVersioning() == archivev1.Versioning_VERSIONING_NONE {
		if req.GetPageToken() != "" {
			return nil, pagination.ErrToken
		}
		v, err := a.getVersion(ctx, caller, address, 0)
		return &archivev1.ListVersionsResponse{Versions: []*archivev1.EntryManifest{v.EntryManifest}}, err
	}
	asked := &repov2.ListRevisionsRequest{Address: toNodeAddress(address), PageSize: req.GetPageSize(), PageToken: req.GetPageToken()}
	history, err := a.reader.ListRevisions(ctx, caller, asked)
	if errs.HasReason(err, repov2.Reason_NOT_FOUND) {
		err = newNotFoundError(address, 0)
	}
	if err != nil {
		return nil, err
	}
	versions, err := a.GetVersions(ctx, xslices.Map(history.GetRevisions(), func(r *repov2.Accession) catalog.RevisionRef {
		return newRevisionRef(caller, r.GetAddress(), r.GetRevision())
	})...)
	if err != nil {
		return nil, err
	}
	manifests := slices.DeleteFunc(xslices.Map(versions, func(v Version) *archivev1.EntryManifest { return v.EntryManifest }), func(m *archivev1.EntryManifest) bool { return m == nil })
	// Manifests are larger than accessions, so their page may end sooner.
	p, err := pagination.Parse(asked, document.CallNumber(asked.GetAddress()))
	manifests, sooner := pagination.Trim(p, manifests, func(m *archivev1.EntryManifest) string { return fmt.Sprint(m.GetEntry().GetVersion()) })
	return &archivev1.ListVersionsResponse{Versions: manifests, NextPageToken: cmp.Or(sooner, history.GetNextPageToken())}, err
}

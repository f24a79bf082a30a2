package projection

import (
	"cmp"

	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/document/typed"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	storagev1 "github.com/docket/docket/proto/docket/storage/v1"
)

// Revision is a revision that has become current, with what projections need of its content.
type Revision struct {
	catalog.NewRevision
	// Core is nil for a tombstone, and for a revision that carries CORE from the current one, whose rows then stay.
	Core *Core
	// Edit is set for a version of an archive's entry that is not a tombstone.
	Edit *storagev1.Edit
}

// GetAddress returns the document's call number.
func (r Revision) GetAddress() *repov2.NodeAddress { return r.Accession.GetAddress() }

// Core is what projections need of a CORE. It leaves out the body and the typed payload, so that a batch holds little.
type Core struct {
	Lookup  *repov2.LookupFields
	HasBody bool
	Links   []typed.Link
}

// NewCore returns the Core of content, which may be nil, with its links and tags.
func NewCore(address *repov2.NodeAddress, content *repov2.Document, marks typed.Marks) *Core {
	fields, ownership := content.GetSearchMetadata(), content.GetOwnership()
	lookup := &repov2.LookupFields{
		Title: fields.GetTitle(), DocumentType: fields.GetDocumentType(), Language: fields.GetLanguage(),
		SourceUri: fields.GetSourceUri(), SourceMimeType: fields.GetSourceMimeType(),
		Author: fields.GetAuthor(), Category: fields.GetCategory(), Metadata: fields.GetMetadata(), Tags: marks.Tags,
		CreationDate: fields.GetCreationDate(), LastModifiedDate: fields.GetLastModifiedDate(), ExpiryDate: fields.GetExpiryDate(),
		DatasourceId: ownership.GetDatasourceId(), ConnectorId: ownership.GetConnectorId(),
	}
	if document.AtIntake(address) {
		lookup.DatasourceId = cmp.Or(lookup.GetDatasourceId(), address.GetGraphAddressId())
	}
	return &Core{Lookup: lookup, HasBody: fields.GetBody() != "", Links: marks.Links}
}

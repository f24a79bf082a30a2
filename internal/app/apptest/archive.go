package apptest

import (
	"github.com/google/uuid"

	"github.com/docket/docket/internal/auth"
	"github.com/docket/docket/internal/document"
	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
)

// CreateArchive defines the archive that is named Datasource.
func (f *Fixture) CreateArchive() {
	Must(f.Archives.Create(f.Ctx, &archivev1.Archive{AccountId: Account, Name: Datasource}))
}

// NewEntryAddress returns the address of an entry in that archive.
func NewEntryAddress(entryID string) *archivev1.EntryAddress {
	return &archivev1.EntryAddress{AccountId: Account, Archive: Datasource, EntryId: entryID}
}

// NewPut returns a request that sets one rendition of an entry.
func NewPut(entryID, rendition, content string) *archivev1.PutEntryRequest {
	return &archivev1.PutEntryRequest{
		Write: &archivev1.EntryWrite{Address: NewEntryAddress(entryID)},
		Renditions: []*archivev1.RenditionContent{
			{Rendition: &archivev1.RenditionWrite{Key: &archivev1.RenditionKey{Name: rendition}}, Data: []byte(content)},
		},
	}
}

// TryPut writes to an entry as the operator.
func (f *Fixture) TryPut(req *archivev1.PutEntryRequest) (*archivev1.PutEntryResponse, error) {
	replies, failures := f.Archives.Put(f.Ctx, auth.Operator, req)
	return replies[0], failures[0]
}

// PutOriginal sets an entry's original under a new operation id.
func (f *Fixture) PutOriginal(entryID, content string) *archivev1.PutEntryResponse {
	req := NewPut(entryID, document.Original, content)
	req.Write.OperationId = uuid.NewString()
	return Must(f.TryPut(req))
}

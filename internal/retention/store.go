// Package retention owns the tables holds and retentions, which keep documents from being purged.
package retention

import (
	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/document/read"
	"github.com/docket/docket/internal/postgres"
	"github.com/docket/docket/internal/projection/listing"
)

// Store places and releases holds, extends retentions, and checks purges against both.
type Store struct {
	db      *postgres.DB
	catalog *catalog.Catalog
	reader  *read.Reader
	lister  *listing.Lister
}

// NewStore returns a store that evaluates hold rules with lister's filters, on the revisions of reader.
func NewStore(db *postgres.DB, cat *catalog.Catalog, reader *read.Reader, lister *listing.Lister) *Store {
	return &Store{db: db, catalog: cat, reader: reader, lister: lister}
}

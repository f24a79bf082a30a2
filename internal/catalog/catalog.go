// Package catalog is the Postgres record of operations, revisions, references
// and objects. It decides what exists; nothing else does.
package catalog

import (
	"github.com/google/uuid"

	"github.com/docket/docket/internal/postgres"
)

// ID names an object or an attempt.
type ID = [16]byte

// NewID returns an id that has never been used. Ids rise with time, which keeps indexes compact.
func NewID() ID { return uuid.Must(uuid.NewV7()) }

// Catalog runs the statements that need no surrounding transaction. Functions that take a *postgres.Tx queue theirs.
type Catalog struct {
	db      *postgres.DB
	lookups lookupBatcher
}

// New returns the catalog in db.
func New(db *postgres.DB) *Catalog { return &Catalog{db: db} }

package catalog

import (
	"context"

	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/postgres"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// Viewer is a caller as the SQL function permits takes it. The zero value may see nothing.
type Viewer struct {
	Process bool
	// Identities are folded.
	Identities []string
}

// ProcessViewer is the viewer that no rule binds.
var ProcessViewer = Viewer{Process: true}

// viewerColumns passes a viewer for each row.
type viewerColumns struct {
	process []bool
	postgres.ListColumn[string]
}

func newViewerColumns[Row any](rows []Row, viewer func(Row) Viewer) (v viewerColumns) {
	for _, row := range rows {
		v.process = append(v.process, viewer(row).Process)
		v.Add(viewer(row).Identities)
	}
	return v
}

// Rules are a document's current access rules, as folded identities.
type Rules struct {
	Readers, Writers, Denied []string
}

// Grant is a writer grant in force that fits an operation's caller, call number and kind of owner.
type Grant struct {
	ID ID
	// Connector is empty if any will do.
	Connector   string
	AllowCreate bool
}

// FindReadable finds which of some documents a viewer may read.
func FindReadable(tx *postgres.Tx, viewer Viewer, documentIDs []int64) map[int64]bool {
	readable := map[int64]bool{}
	tx.Query(postgres.IntoSet(readable), `SELECT document_id FROM ruled_documents WHERE document_id = ANY($1::bigint[]) AND permits($2, $3, readers, denied)`,
		documentIDs, viewer.Process, viewer.Identities)
	return readable
}

// CheckWritable finds whether a viewer may write a document that exists.
func CheckWritable(tx *postgres.Tx, viewer Viewer, a *repov2.NodeAddress) *bool {
	may := new(bool)
	tx.Query(postgres.Into(may), `
		SELECT permits($5, $6, writers, denied) FROM ruled_documents WHERE (account_id, graph_id, graph_address_id, doc_id) = ($1, $2, $3, $4)`,
		a.GetAccountId(), a.GetGraphId(), a.GetGraphAddressId(), a.GetDocId(), viewer.Process, viewer.Identities)
	return may
}

// ArchiveReaderPrefix and an archive's name are the one reader in the rows of its entries, so that new rules change no such row. No folded identity is in lower case.
const ArchiveReaderPrefix = "archive:"

// AddArchiveIdentities returns a viewer that also stands for each of an account's archives that it may read.
func (c *Catalog) AddArchiveIdentities(ctx context.Context, viewer Viewer, account string) (Viewer, error) {
	if viewer.Process {
		return viewer, nil
	}
	var wider Viewer
	err := c.db.Query(ctx, postgres.Into(&wider.Identities), `
		SELECT $3::text[] || ARRAY(SELECT $4 || doc_id FROM documents WHERE account_id = $1 AND graph_id = $2 AND permits(false, $3, readers, denied))`,
		account, document.DefinitionPrefix+account, viewer.Identities, ArchiveReaderPrefix)
	return wider, err
}

package export

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"

	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/internal/account"
	"github.com/docket/docket/internal/archive/entry"
	"github.com/docket/docket/internal/auth"
	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/platform/limiter"
	"github.com/docket/docket/internal/postgres"
	"github.com/docket/docket/internal/projection"
	"github.com/docket/docket/internal/projection/listing"
	"github.com/docket/docket/internal/purge"
	"github.com/docket/docket/internal/retention"
	"github.com/docket/docket/internal/storage/drive"
	"github.com/docket/docket/internal/storage/object"
	"github.com/docket/docket/internal/validation/policy"
	"github.com/docket/docket/internal/validation/schema"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	storagev1 "github.com/docket/docket/proto/docket/storage/v1"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

// Importer imports what an Exporter has sent, for the operator. Requests must have passed their buf.validate rules.
type Importer struct {
	db          *postgres.DB
	catalog     *catalog.Catalog
	objects     *object.Store
	accounts    *account.Store
	schemas     *schema.Registry
	lister      *listing.Lister
	projections *projection.Registry
	saveBytes   *limiter.Limiter
}

// NewImporter returns an importer whose buffers count against saveBytes.
func NewImporter(
	db *postgres.DB, cat *catalog.Catalog, objects *object.Store, accounts *account.Store, schemas *schema.Registry,
	lister *listing.Lister, projections *projection.Registry, saveBytes *limiter.Limiter,
) *Importer {
	return &Importer{
		db: db, catalog: cat, objects: objects, accounts: accounts, schemas: schemas,
		lister: lister, projections: projections, saveBytes: saveBytes,
	}
}

// ImportAccount adds those of an account's records that are missing. It changes none that is there.
func (m *Importer) ImportAccount(ctx context.Context, accountID string, records []*docketv1.AccountRecord) error {
	var (
		purged   []importedRevision
		outcomes []*docketv1.OutcomeRecord
	)
	for _, record := range records {
		var err error
		switch r := record.GetKind().(type) {
		case *docketv1.AccountRecord_Account:
			if err = checkSameAccount(accountID, r.Account.GetAccountId()); err == nil {
				err = m.accounts.Import(ctx, r.Account)
			}
		case *docketv1.AccountRecord_Schemas:
			if sum := sha256.Sum256(r.Schemas.GetDescriptorSet()); hex.EncodeToString(sum[:]) != r.Schemas.GetSha256() {
				err = errs.New(repov2.Reason_UPLOAD_MISMATCH, "the schema %s fails its SHA-256", r.Schemas.GetSha256())
			}
		case *docketv1.AccountRecord_PurgedRevisions:
			err = checkSameAccount(accountID, r.PurgedRevisions.GetAccession().GetAddress().GetAccountId())
			purged = append(purged, importedRevision{
				Accession: r.PurgedRevisions.GetAccession(), Contents: &storagev1.Contents{},
				outcome: r.PurgedRevisions.GetOutcome(), purged: true,
			})
		case *docketv1.AccountRecord_Holds:
			if rule := r.Holds.GetMatching(); rule != nil {
				_, invalid := m.lister.NewMatcher(rule)
				err = cmp.Or(checkSameAccount(accountID, rule.GetAccountId()), invalid)
			}
		case *docketv1.AccountRecord_Outcomes:
			err, outcomes = checkSameAccount(accountID, r.Outcomes.GetAddress().GetAccountId()), append(outcomes, r.Outcomes)
		}
		if err != nil {
			return err
		}
	}
	if _, err := m.accounts.Get(ctx, auth.Operator, accountID); err != nil {
		return err
	}
	if err := m.commit(ctx, purged, nil); err != nil {
		return err
	}
	return m.db.Transact(ctx, func(tx *postgres.Tx) error {
		catalog.ImportOutcomes(tx, outcomes)
		catalog.LockDocuments(tx, catalog.LockOrInsert, findProtectedAddresses(accountID, records))
		for _, record := range records {
			importRecord(tx, accountID, record)
		}
		return tx.Flush(ctx) // a conflict must be seen before COMMIT is sent
	})
}

func checkSameAccount(accountID, named string) error {
	if named != accountID {
		return errs.NewMalformed("account_id: it is %q, and a record is of the account %q", accountID, named)
	}
	return nil
}

// findProtectedAddresses returns the documents that records give a hold or a retention. Those get their rows before
// their revisions, so that they are never unprotected.
func findProtectedAddresses(accountID string, records []*docketv1.AccountRecord) (addresses []*repov2.NodeAddress) {
	for _, record := range records {
		if address := cmp.Or(record.GetHolds().GetAddress(), record.GetRetentions().GetAddress()); address != nil {
			address = proto.CloneOf(address)
			address.AccountId = accountID
			addresses = append(addresses, address)
		}
	}
	return addresses
}

// importRecord passes a record that is one row to the owner of its table.
func importRecord(tx *postgres.Tx, accountID string, record *docketv1.AccountRecord) {
	switch r := record.GetKind().(type) {
	case *docketv1.AccountRecord_Drives:
		drive.Import(tx, accountID, r.Drives)
	case *docketv1.AccountRecord_Schemas:
		schema.ImportSchema(tx, accountID, r.Schemas)
	case *docketv1.AccountRecord_Types:
		schema.ImportType(tx, accountID, r.Types)
	case *docketv1.AccountRecord_Policies:
		policy.Import(tx, accountID, r.Policies)
	case *docketv1.AccountRecord_Holds:
		retention.ImportHold(tx, accountID, r.Holds)
	case *docketv1.AccountRecord_Retentions:
		retention.ImportRetention(tx, accountID, r.Retentions)
	case *docketv1.AccountRecord_Processing:
		entry.ImportReport(tx, accountID, r.Processing)
	case *docketv1.AccountRecord_Purges:
		purge.Import(tx, accountID, r.Purges)
	}
}

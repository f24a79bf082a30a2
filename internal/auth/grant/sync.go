package grant

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/postgres"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

// intakeWriter is one entry of a binding's intake_writers.
type intakeWriter struct {
	account, principal, datasource, connector string
	allowCreate                               bool
}

// SyncBindings makes the datasources' grants those that the bindings list. An entry that has
// not changed keeps its grant, and one that comes back gets a new one.
func (b *Store) SyncBindings(ctx context.Context, bindings []*docketv1.AccountBinding) (made, revoked int, err error) {
	listed := map[intakeWriter]bool{}
	for _, binding := range bindings {
		for _, w := range binding.GetIntakeWriters() {
			listed[intakeWriter{w.GetAccountId(), binding.GetPrincipal(), w.GetDatasourceId(), w.GetConnectorId(), w.GetAllowCreate()}] = true
		}
	}
	var gone []catalog.ID
	err = b.db.Transact(ctx, func(tx *postgres.Tx) error {
		// Copies take turns.
		tx.Exec(`SELECT pg_advisory_xact_lock(hashtext('docket bindings'))`)
		tx.Query(func(row pgx.Row) error {
			var (
				id catalog.ID
				w  intakeWriter
			)
			err := row.Scan(&id, &w.account, &w.principal, &w.datasource, &w.connector, &w.allowCreate)
			if !listed[w] {
				gone = append(gone, id)
			}
			delete(listed, w)
			return err
		}, `SELECT grant_id, account_id, principal, graph_address_id, connector_id, allow_create FROM grants WHERE issuer = $1 AND revoked_at IS NULL`, byBindings)
		if err := tx.Flush(ctx); err != nil {
			return err
		}
		revoke(tx, gone)
		for w := range listed {
			tx.Exec(`INSERT INTO grants (`+scope+`, grant_id, issuer) VALUES ($1, $2, $3, $4, '', $5, $6, $7, $8)`,
				w.account, w.principal, document.IntakePrefix+w.account, w.datasource, w.connector, w.allowCreate, catalog.NewID(), byBindings)
		}
		return nil
	})
	return len(listed), len(gone), err
}

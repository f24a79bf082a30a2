package grant

import (
	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/postgres"
)

// LockShared holds grants against revocation. The result has those that are in force.
// A shared lock on their rows would let a steady stream of saves starve a revocation, where these locks queue.
func LockShared(tx *postgres.Tx, ids []catalog.ID) map[catalog.ID]bool {
	inForce := map[catalog.ID]bool{}
	if len(ids) == 0 {
		return inForce
	}
	tx.Exec(`SELECT pg_advisory_xact_lock_shared(grant_lock(id)) FROM (SELECT DISTINCT unnest($1::uuid[]) id ORDER BY 1) sorted`, ids)
	// A later statement, so that it sees what a revocation that held the lock has done.
	tx.Query(postgres.IntoSet(inForce), `SELECT grant_id FROM grants WHERE grant_id = ANY($1::uuid[]) AND (revoked_at IS NULL) IS TRUE`, ids)
	return inForce
}

// revoke ends grants, once the commits that rest on them have ended.
func revoke(tx *postgres.Tx, ids []catalog.ID) {
	tx.Exec(`SELECT pg_advisory_xact_lock(grant_lock(id)) FROM (SELECT DISTINCT unnest($1::uuid[]) id ORDER BY 1) sorted`, ids)
	tx.Exec(`UPDATE grants SET revoked_at = clock_timestamp() WHERE grant_id = ANY($1::uuid[]) AND (revoked_at IS NULL) IS TRUE`, ids)
}

package catalog

import (
	"github.com/docket/docket/internal/platform/xslices"
	"github.com/docket/docket/internal/postgres"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

func getEventKind(r NewRevision) int16 {
	if r.Accession.GetTombstone() {
		return int16(docketv1.EventKind_EVENT_KIND_TOMBSTONE)
	}
	return int16(docketv1.EventKind_EVENT_KIND_ACCESSION)
}

// DequeueEventsSQL deletes and returns the first $2 events with ids up to $1. The feed numbers them in that statement.
const DequeueEventsSQL = `
	DELETE FROM events WHERE ctid = ANY(ARRAY(SELECT ctid FROM events WHERE event_id <= $1 ORDER BY event_id LIMIT $2)) RETURNING *`

// InsertPurgeEvents writes an event of one stage of a purge for each document that had a revision.
func InsertPurgeEvents(tx *postgres.Tx, kind docketv1.EventKind, documents []*repov2.PurgedDocument) {
	addresses := xslices.Map(documents, (*repov2.PurgedDocument).GetAddress)
	revisions := xslices.Map(documents, (*repov2.PurgedDocument).GetThroughRevision)
	tx.Exec(`
		INSERT INTO events (account_id, kind, document_id, revision, at)
		SELECT d.account_id, $5, document_id, ($6::bigint[])[n], clock_timestamp()
		FROM `+DocumentsAtAddressesSQL+` WHERE ($6::bigint[])[n] > 0`, AddressArgs(addresses, int16(kind), revisions)...)
}

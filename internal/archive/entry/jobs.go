package entry

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/job"
	"github.com/docket/docket/internal/platform/xslices"
	"github.com/docket/docket/internal/postgres"
	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
	storagev1 "github.com/docket/docket/proto/docket/storage/v1"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

const (
	statePending = int16(archivev1.ProcessingState_PROCESSING_STATE_PENDING)
	stateRunning = int16(archivev1.ProcessingState_PROCESSING_STATE_RUNNING)
)

// awaitsJobSQL is the condition for an entry whose original awaits an automatic bridging job.
const awaitsJobSQL = `activity IS NOT NULL AND job_id IS NULL`

// JobItems gives the entries of an archive to its jobs, and keeps the state of bridging jobs in their rows.
type JobItems struct{}

var _ job.ItemSource = JobItems{}

// ListItems implements job.ItemSource.
func (JobItems) ListItems(tx *postgres.Tx, j *job.Job, afterID string, limit int) *[]string {
	args := []any{j.GetAccountId(), j.GetArchive(), afterID, limit}
	condition := `NOT deleted AND basis <> ''`
	switch order := j.Order; {
	case order.GetEntryId() != "":
		condition = `entry_id = $5`
		args = append(args, order.GetEntryId())
	case j.GetAutomatic():
		condition = awaitsJobSQL
	case order.GetRetryOf() > 0:
		condition += ` AND EXISTS (SELECT FROM job_failures WHERE job_id = $5 AND entry_id = e.entry_id AND NOT skipped)`
		args = append(args, order.GetRetryOf())
	case j.GetKind() == job.Bridge && !order.GetAgain():
		condition += ` AND NOT complete`
	}
	entryIDs := new([]string)
	tx.Query(postgres.Into(entryIDs), `
		SELECT ARRAY(SELECT entry_id FROM archive_entries e
			WHERE account_id = $1 AND archive = $2 AND entry_id > $3 AND `+condition+` ORDER BY entry_id LIMIT $4)`, args...)
	return entryIDs
}

// ReadRevisions implements job.ItemSource.
func (JobItems) ReadRevisions(tx *postgres.Tx, j *job.Job, entryIDs []string) *[]int64 {
	revisions := new([]int64)
	tx.Query(postgres.Into(revisions), `
		SELECT ARRAY(
			SELECT (SELECT revision FROM documents WHERE (account_id, graph_id, graph_address_id, doc_id) = ($1, $2, $3, q.entry_id))
			FROM unnest($4::text[]) q (entry_id))`,
		j.GetAccountId(), document.ArchivePrefix+j.GetAccountId(), j.GetArchive(), entryIDs)
	return revisions
}

// RecordEvent implements job.ItemSource. An entry belongs to the last job that has enqueued it, and no other changes it.
func (JobItems) RecordEvent(tx *postgres.Tx, j *job.Job, entryIDs []string, event job.ItemEvent) {
	if j.GetKind() != job.Bridge {
		return
	}
	const (
		where = ` WHERE account_id = $1 AND archive = $2 AND entry_id = ANY($3::text[])`
		owned = where + ` AND (job_id = $4) IS TRUE`
	)
	args := []any{j.GetAccountId(), j.GetArchive(), entryIDs, j.ID}
	tx.Exec(`SELECT FROM archive_entries`+where+` ORDER BY entry_id FOR NO KEY UPDATE`, args[:3]...)
	switch event {
	case job.ItemEnqueued:
		tx.Exec(`UPDATE archive_entries SET activity = $5, job_id = $4`+where, append(args, statePending)...)
	case job.ItemTaken:
		tx.Exec(`UPDATE archive_entries SET activity = $5`+owned, append(args, stateRunning)...)
	case job.ItemReturned:
		tx.Exec(`UPDATE archive_entries SET activity = $5`+owned, append(args, statePending)...)
	case job.ItemRemoved:
		tx.Exec(`UPDATE archive_entries SET activity = NULL, job_id = NULL`+owned, args...)
	}
}

// Report is the result of bridging an entry. It applies for as long as the entry has the same basis.
type Report struct {
	EntryID, Basis string
	Processing     *archivev1.Processing
	// Complete is set if no bridge has anything left to make.
	Complete bool
}

// RecordReports writes reports to the locked entries of a bridging job.
func RecordReports(tx *postgres.Tx, j *job.Job, reports []Report) {
	if j.GetKind() != job.Bridge || len(reports) == 0 {
		return
	}
	tx.Exec(`
		UPDATE archive_entries e SET outcome = q.outcome, report = q.report, complete = q.complete
		FROM unnest($3::text[], $4::text[], $5::smallint[], $6::bytea[], $7::boolean[]) q (entry_id, basis, outcome, report, complete)
		WHERE e.account_id = $1 AND e.archive = $2 AND e.entry_id = ANY($3::text[]) AND (e.entry_id = q.entry_id AND e.basis = q.basis) IS TRUE`,
		j.GetAccountId(), j.GetArchive(),
		xslices.Map(reports, func(r Report) string { return r.EntryID }),
		xslices.Map(reports, func(r Report) string { return r.Basis }),
		xslices.Map(reports, func(r Report) int16 { return int16(r.Processing.GetState()) }),
		xslices.Map(reports, func(r Report) []byte { return postgres.Encode(r.Processing) }),
		xslices.Map(reports, func(r Report) bool { return r.Complete }))
}

// ImportReport gives an entry its exported report, unless it has one or has another basis.
func ImportReport(tx *postgres.Tx, accountID string, record *docketv1.ProcessingRecord) {
	address, report := record.GetAddress(), record.GetReport()
	tx.Exec(`
		UPDATE archive_entries SET outcome = $5, report = $6, complete = $7
		WHERE (account_id, archive, entry_id) = ($1, $2, $3) AND (basis = $4 AND outcome = 0) IS TRUE`,
		accountID, address.GetGraphAddressId(), address.GetDocId(), record.GetBasis(),
		int16(report.GetState()), postgres.Encode(report), record.GetComplete())
}

// ListAutomaticJobs returns a request for each archive that has originals awaiting a bridging job.
func ListAutomaticJobs(ctx context.Context, db *postgres.DB) ([]job.Request, error) {
	var requests []job.Request
	err := db.Query(ctx, func(row pgx.Row) error {
		req := job.Request{Kind: job.Bridge, Order: &storagev1.JobOrder{}, Automatic: true}
		err := row.Scan(&req.Account, &req.Archive)
		requests = append(requests, req)
		return err
	}, `SELECT DISTINCT account_id, archive FROM archive_entries WHERE `+awaitsJobSQL)
	return requests, err
}

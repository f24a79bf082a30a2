package catalog

import (
	"cmp"
	"time"

	"github.com/docket/docket/internal/platform/xslices"
	"github.com/docket/docket/internal/postgres"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	storagev1 "github.com/docket/docket/proto/docket/storage/v1"
)

// Limits on the parts that a read fetches along with their revision.
const (
	prefetchParts = 16
	prefetchBytes = 64 << 10
)

// NewRevision is a revision to add to a locked document.
type NewRevision struct {
	DocumentID int64
	Accession  *repov2.Accession
	Contents   *storagev1.Contents
	// NewObjectIDs are the objects that the revision it carries from does not hold.
	NewObjectIDs []ID
	// ChangedParts names the parts that differ from that revision's.
	ChangedParts []string
	// Rules is nil if they stay as they are.
	Rules *Rules
}

// InsertRevisions writes revisions with their references and events, and makes them
// current. Each document may appear once.
func InsertRevisions(tx *postgres.Tx, revisions []NewRevision) {
	if len(revisions) == 0 {
		return
	}
	var (
		prefetch, gained                     postgres.ListColumn[ID]
		changed                              postgres.ListColumn[string]
		documents, numbers                   []int64
		operations, callers, grants, reasons []string
		owners, contents                     [][]byte
		verdicts                             []int16
		tombstones                           []bool
		times                                []time.Time
	)
	for _, r := range revisions {
		a := r.Accession
		documents, numbers = append(documents, r.DocumentID), append(numbers, a.GetRevision())
		operations, callers = append(operations, a.GetOperationId()), append(callers, a.GetCaller())
		owners, contents = append(owners, postgres.Encode(a.GetOwner())), append(contents, postgres.Encode(r.Contents))
		verdicts, tombstones = append(verdicts, int16(a.GetValidationStatus())), append(tombstones, a.GetTombstone())
		grants, reasons = append(grants, a.GetWriterGrantId()), append(reasons, a.GetTombstoneReason())
		times = append(times, a.GetCommittedAt().AsTime())
		prefetch.Add(findPrefetchObjects(r.Contents))
		gained.Add(r.NewObjectIDs)
		changed.Add(r.ChangedParts)
	}
	tx.Exec(`
		INSERT INTO revisions (document_id, revision, previous_revision, committed_at, operation_id, caller, owner, grant_id,
			verdict, tombstone, tombstone_reason, structured_type, contents, prefetch, changed_parts)
		SELECT document_id, revision, revision - 1, at, operation_id, caller, owner, nullif(grant_id, '')::uuid,
			verdict, tombstone, reason, structured_type, coalesce(contents, ''), coalesce(($12::uuid[])[first:last], '{}'), coalesce(($18::text[])[c1:c2], '{}')
		FROM unnest($1::bigint[], $2::bigint[], $3::text[], $4::text[], $5::bytea[], $6::smallint[], $7::boolean[], $8::text[], $9::bytea[],
			$10::int[], $11::int[], $13::timestamptz[], $14::text[], $15::text[], $16::int[], $17::int[])
			q (document_id, revision, operation_id, caller, owner, verdict, tombstone, reason, contents, first, last, at, grant_id, structured_type, c1, c2)`,
		documents, numbers, operations, callers, owners, verdicts, tombstones, reasons, contents,
		prefetch.First, prefetch.Last, prefetch.Values, times, grants, xslices.Map(revisions, getStructuredType), changed.First, changed.Last, changed.Values)
	tx.Exec(`
		INSERT INTO object_references (document_id, revision, object_id)
		SELECT document_id, revision, unnest(($5::uuid[])[first:last])
		FROM unnest($1::bigint[], $2::bigint[], $3::int[], $4::int[]) q (document_id, revision, first, last)`,
		documents, numbers, gained.First, gained.Last, gained.Values)
	tx.Exec(`
		INSERT INTO events (account_id, kind, document_id, revision, at)
		SELECT * FROM unnest($1::text[], $2::smallint[], $3::bigint[], $4::bigint[], $5::timestamptz[])`,
		xslices.Map(revisions, func(r NewRevision) string { return r.Accession.GetAddress().GetAccountId() }), xslices.Map(revisions, getEventKind), documents, numbers, times)
	advanceHeads(tx, revisions)
}

func getStructuredType(r NewRevision) string {
	for _, core := range r.Contents.GetParts() {
		return core.GetStructuredType() // CORE comes first, and no other part has one
	}
	return ""
}

// advanceHeads makes revisions current, with their rules.
func advanceHeads(tx *postgres.Tx, revisions []NewRevision) {
	var readers, writers, denied postgres.ListColumn[string]
	for _, r := range revisions {
		rules := cmp.Or(r.Rules, &Rules{})
		readers.Add(rules.Readers)
		writers.Add(rules.Writers)
		denied.Add(rules.Denied)
	}
	// The rows are locked, so they stay in their places. A join by id could be planned to pass over the whole batch for each row.
	tx.Exec(`
		UPDATE documents d SET revision = q.revision, connector_id = coalesce(nullif(q.connector_id, ''), d.connector_id),
			readers = CASE WHEN ruled THEN coalesce(($7::text[])[r1:r2], '{}') ELSE readers END,
			writers = CASE WHEN ruled THEN coalesce(($10::text[])[w1:w2], '{}') ELSE writers END,
			denied = CASE WHEN ruled THEN coalesce(($13::text[])[d1:d2], '{}') ELSE denied END
		FROM unnest($1::bigint[], $2::bigint[], $3::text[], $4::boolean[], $5::int[], $6::int[], $8::int[], $9::int[], $11::int[], $12::int[])
			q (document_id, revision, connector_id, ruled, r1, r2, w1, w2, d1, d2)
		WHERE d.ctid = (SELECT ctid FROM documents WHERE document_id = q.document_id)`,
		xslices.Map(revisions, func(r NewRevision) int64 { return r.DocumentID }), xslices.Map(revisions, func(r NewRevision) int64 { return r.Accession.GetRevision() }),
		xslices.Map(revisions, func(r NewRevision) string { return r.Accession.GetOwner().GetIntake().GetConnectorId() }),
		xslices.Map(revisions, func(r NewRevision) bool { return r.Rules != nil }),
		readers.First, readers.Last, readers.Values, writers.First, writers.Last, writers.Values, denied.First, denied.Last, denied.Values)
}

// findPrefetchObjects returns the objects of all present parts, or none if that is too much to prefetch.
func findPrefetchObjects(contents *storagev1.Contents) []ID {
	var (
		ids  []ID
		size int64
	)
	for _, part := range contents.GetParts() {
		if part.GetObjectId() == nil {
			continue
		}
		ids, size = append(ids, ID(part.GetObjectId())), size+part.GetEntry().GetSizeBytes()
		if len(ids) > prefetchParts || size > prefetchBytes {
			return nil
		}
	}
	return ids
}

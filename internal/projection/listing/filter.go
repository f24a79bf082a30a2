package listing

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/platform/xslices"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// getRequiredTerms returns the terms that a revision must all have to meet a filter, which may be nil.
func (v termBuilder) getRequiredTerms(filter *repov2.DocumentFilter) (terms []term) {
	if filter == nil {
		return nil
	}
	if filter.DocId != nil {
		terms = append(terms, v.docID(filter.GetDocId()))
	}
	for _, match := range filter.GetMetadata() {
		terms = append(terms, v.metadata(match.GetKey(), match.GetValue()))
	}
	terms = append(terms, v.texts(filter)...)
	if filter.GetOwner() != nil {
		terms = append(terms, v.owner(filter.GetOwner())...)
	}
	return terms
}

// applyFilter adds a filter's conditions to a query.
func (l *Lister) applyFilter(ctx context.Context, q *query, filter *repov2.DocumentFilter) (evidence *repov2.ConceptEvidence, _ error) {
	if filter == nil {
		return nil, nil
	}
	all := q.getRequiredTerms(filter)
	for t := range slices.Chunk(all, 1) {
		q.addPostingSource(t)
	}
	if len(all) > 0 {
		q.where = append(q.where, "terms @> "+q.arg(all)+"::uuid[]")
	}
	if filter.GetConcept() != nil {
		concepts, reached, err := l.concepts.Expand(filter.GetConcept())
		if err != nil {
			return nil, err
		}
		evidence = reached
		q.hasAny(xslices.Map(concepts, q.concept))
	}
	q.committedIn(filter.GetCommittedAfter(), filter.GetCommittedBefore())
	q.expiresIn(filter.GetExpiresAfter(), filter.GetExpiresBefore())
	if filter.GetNeedsPart() == nil {
		return evidence, nil
	}
	return evidence, l.requireUndonePart(ctx, q, partName(filter.GetNeedsPart()))
}

func (q *query) restrictToViewer(viewer catalog.Viewer) {
	if !viewer.Process {
		q.where = append(q.where, "permits(false, "+q.arg(viewer.Identities)+"::text[], readers, denied)")
		q.addPostingSource(q.readers(viewer.Identities))
	}
}

func (q *query) hasAny(terms []term) {
	condition := "terms && %s::uuid[]"
	if len(terms) > fewTerms {
		// This form hashes the list once, where the other would go through it for each row.
		condition = "EXISTS (SELECT FROM unnest(terms) t WHERE (t IN (SELECT unnest(%s::uuid[]))) IS TRUE)"
	}
	q.where = append(q.where, fmt.Sprintf(condition, q.arg(terms)))
	q.addPostingSource(terms)
}

// encodeTimeRange returns the bounds of some times, which leave out the empty value.
func encodeTimeRange(since, until *timestamppb.Timestamp) (low, high []byte) {
	low, high = []byte{0}, []byte{0xff, 0xff}
	if since != nil {
		low = encodeTime(since)
	}
	if until != nil {
		high = encodeTime(until)
	}
	return low, high
}

func (q *query) committedIn(since, until *timestamppb.Timestamp) {
	if since == nil && until == nil {
		return
	}
	low, high := encodeTimeRange(since, until)
	switch q.times = q.between("time_up", low, high); {
	case q.by != byTime:
		q.within("time_up", q.times, q.by == byCall)
	case !q.descends:
		q.from, q.to = low, high
	default:
		// What follows a time in a key is below 0xFF, so that byte moves a bound past the time's own keys.
		if until != nil {
			q.from = append(invertKey(high), 0xff)
		}
		if since != nil {
			q.to = append(invertKey(low), 0xff)
		}
	}
}

func (q *query) expiresIn(since, until *timestamppb.Timestamp) {
	if since != nil || until != nil {
		low, high := encodeTimeRange(since, until)
		q.within("expiry", "expiry <> '' AND "+q.between("expiry", low, high), false)
	}
}

func (q *query) between(column string, low, high []byte) string {
	return fmt.Sprintf("%[1]s >= %[2]s::bytea AND %[1]s < %[3]s::bytea", column, q.arg(low), q.arg(high))
}

// within adds a condition on a column that has an index.
func (q *query) within(column, condition string, sorts bool) {
	q.where = append(q.where, condition)
	q.sources = append(q.sources, source{sql: "SELECT call_number FROM entries WHERE account_id = @account AND " + condition + " ORDER BY " + column, sorts: sorts})
}

// requireUndonePart asks for the entries that a part is not done in. An account's documents have few different sets of
// done parts, so it finds those sets that lack the part. Then a poll that finds no work reads no more than that.
func (l *Lister) requireUndonePart(ctx context.Context, q *query, part term) error {
	const manySets = 200
	q.where = append(q.where, "NOT tombstone AND "+q.arg(part)+"::uuid <> ALL(done)")
	low, high := q.span(ofParts, ofParts)
	lacking, sets := []term{}, 0
	err := l.queryInIndexOrder(ctx, func(row pgx.Row) error {
		var (
			set  term
			done bool
		)
		err := row.Scan(&set, &done)
		if sets++; !done {
			lacking = append(lacking, set)
		}
		return err
	}, `
		WITH RECURSIVE sets AS (
			(SELECT term, call_number FROM postings WHERE term >= $1 AND term < $2 ORDER BY term LIMIT 1)
			UNION ALL
			SELECT next.* FROM sets, LATERAL (SELECT term, call_number FROM postings WHERE term > sets.term AND term < $2 ORDER BY term LIMIT 1) next)
		SELECT term, (SELECT $3 = ANY(done) FROM entries WHERE call_number = sets.call_number) IS TRUE FROM sets LIMIT $4`, low, high, part, manySets)
	if sets < manySets {
		q.addPostingSource(lacking)
	}
	return err
}

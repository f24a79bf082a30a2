package listing

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/platform/pagination"
	"github.com/docket/docket/internal/platform/xslices"
	"github.com/docket/docket/internal/postgres"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// What it costs to gather a row, and how many a skim passes over, in the time that it takes to walk past one.
const (
	lookupCost     = 2
	indexScanSpeed = 6
	// scansPerPage is about how many skims it takes to fill a page that has other conditions too.
	scansPerPage = 4
)

// find returns a query's first rows. Where many entries match, a walk down the order's index soon has a page. Where few do,
// it is quicker to begin from all that one condition finds. Postgres's statistics cannot tell which, least of all for
// one reader or just after a bulk load. So it tries both with a growing effort, and costs about as much as the better one.
func (l *Lister) find(ctx context.Context, q *query) ([]*repov2.ListedDocument, error) {
	if len(q.sources) == 0 {
		q.args["reach"] = q.rows
		rows, _, err := l.queryRows(ctx, q, "(SELECT *, 0 seen FROM ("+q.first(q.conditions())+") e ORDER BY "+q.order()+" LIMIT @reach::bigint) e", q.order())
		return rows, err
	}
	first := q.rows + q.rows/8
	var (
		smallest     *source
		count, found int
	)
	for scanLimit, sourceScanLimit := first, first; ; {
		rows, done, err := l.scanEntries(ctx, q, q.buildOrderedScan(), &scanLimit)
		if err != nil || done {
			return rows, err
		}
		// A walk that has just gained a good part of the page will probably finish it.
		gained := len(rows) - found
		if found = len(rows); smallest == nil && gained < (q.rows+3)/4 {
			limit := scanLimit * indexScanSpeed
			if len(q.sources) > 1 {
				limit /= scansPerPage
			}
			if smallest, count, err = l.findSmallestSource(ctx, q, limit); err != nil {
				return nil, err
			}
		}
		for smallest != nil && smallest.sorts && sourceScanLimit < min(count, scanLimit/lookupCost) {
			if rows, done, err = l.scanEntries(ctx, q, q.buildSortedSourceScan(*smallest), &sourceScanLimit); err != nil || done {
				return rows, err
			}
		}
		if smallest != nil && count < scanLimit/lookupCost {
			rows, _, err = l.selectFirstRows(ctx, q, smallest.buildEntryLookup(), q.order())
			return rows, err
		}
	}
}

// scanEntries looks for the rows among as many entries as its reach. If they are not all there, it extends that by what it has seen.
func (l *Lister) scanEntries(ctx context.Context, q *query, entries string, scanLimit *int) (_ []*repov2.ListedDocument, done bool, _ error) {
	q.args["reach"] = *scanLimit
	rows, seen, err := l.selectFirstRows(ctx, q, entries, q.order())
	done = len(rows) == q.rows || seen < *scanLimit
	*scanLimit = max(3**scanLimit/2+1, *scanLimit*q.rows*5/(4*len(rows)+3))
	return rows, done, err
}

// findSmallestSource returns the source with the fewest call numbers, or nil if none has fewer than a limit.
func (l *Lister) findSmallestSource(ctx context.Context, q *query, limit int) (_ *source, count int, _ error) {
	if len(q.sources) == 0 {
		return nil, 0, nil
	}
	var counts []int
	q.args["limit"] = limit
	if err := l.queryInIndexOrder(ctx, postgres.Into(&counts), "SELECT ARRAY["+strings.Join(xslices.Map(q.sources, func(s source) string {
		return "(SELECT count(*) FROM (SELECT FROM (" + s.sql + ") s LIMIT @limit::bigint) s)"
	}), ", ")+"]", q.arguments()); err != nil || slices.Min(counts) >= limit {
		return nil, 0, err
	}
	return &q.sources[slices.Index(counts, slices.Min(counts))], slices.Min(counts), nil
}

// selectFirstRows returns the first rows among some entries, and how many of those there were.
func (l *Lister) selectFirstRows(ctx context.Context, q *query, entries, order string) (rows []*repov2.ListedDocument, seen int, _ error) {
	return l.queryRows(ctx, q, fmt.Sprintf(`
		(SELECT count(*) seen, (array_agg(tid ORDER BY %s) FILTER (WHERE %s))[1:(@rows::int)] hits FROM (%s) e) found
		LEFT JOIN LATERAL unnest(hits) WITH ORDINALITY hit (tid, n) ON true
		LEFT JOIN LATERAL (SELECT * FROM entries WHERE ctid = hit.tid LIMIT 1) e ON true`, order, q.conditions(), entries), "n")
}

// queryRows returns the rows of some entries, and their column seen. It leaves out the lookup fields of rows that no page has room for.
func (l *Lister) queryRows(ctx context.Context, q *query, entries, order string) (rows []*repov2.ListedDocument, seen int, _ error) {
	var (
		call, committed, owner, lookup pgtype.DriverBytes
		revision                       int64
		verdict                        int32
		tombstone                      bool
	)
	columns := []any{&seen, &call, &revision, &committed, &owner, &verdict, &tombstone, &lookup}
	err := l.queryInIndexOrder(ctx, func(row pgx.Row) error {
		if err := row.Scan(columns...); err != nil || call == nil {
			return err
		}
		rows = append(rows, &repov2.ListedDocument{
			Address: document.ParseCallNumber(string(call)), Revision: revision, CommittedAt: decodeTime(committed), ValidationStatus: repov2.ValidationStatus(verdict),
			Tombstone: tombstone, Owner: encoded[repov2.SaveOwner](owner), Lookup: encoded[repov2.LookupFields](lookup),
		})
		return nil
	}, fmt.Sprintf(`
		SELECT seen, call_number, coalesce(revision, 0), time_up, owner, coalesce(verdict, 0), tombstone IS TRUE,
			CASE WHEN NOT tombstone AND sum(octet_length(lookup)) OVER (ORDER BY %[3]s ROWS UNBOUNDED PRECEDING) - octet_length(lookup) <= %[1]d THEN lookup END
		FROM %[2]s ORDER BY %[3]s`, pagination.MaxBytes, entries, order), q.arguments())
	return rows, seen, err
}

// encoded returns a message that a caller receives as the column's, though its fields are unset here. Decoding it to encode it again would be much of a page's cost.
func encoded[M any, P interface {
	*M
	proto.Message
}](column []byte) P {
	if column == nil {
		return nil
	}
	message := P(new(M))
	message.ProtoReflect().SetUnknown(bytes.Clone(column))
	return message
}

// queryInIndexOrder runs a statement with a plan that takes each order from its index, whatever the statistics say.
func (l *Lister) queryInIndexOrder(ctx context.Context, each func(pgx.Row) error, sql string, args ...any) error {
	return l.db.Transact(ctx, func(tx *postgres.Tx) error {
		tx.Exec(`SELECT set_config('enable_sort', 'off', true), set_config('enable_bitmapscan', 'off', true), set_config('max_parallel_workers_per_gather', '0', true)`)
		tx.Query(each, sql, args...)
		return nil
	})
}

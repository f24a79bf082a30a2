package listing

import (
	"bytes"
	"fmt"
	"slices"
)

// postedTitle is how many bytes of its entry's title a posting has.
const postedTitle = 24

// source finds the call numbers of all the rows, and perhaps of others, in an index.
type source struct {
	sql string
	// terms names an argument with few terms, whose postings these are.
	terms string
	// sorts is whether that index also has what the listing is sorted by.
	sorts bool
}

// buildEntryLookup returns the entries of a source.
func (s source) buildEntryLookup() string { return entriesAt("("+s.sql+") s", "") }

// buildSortedSourceScan is a walk that sorts a source in its index, and so reads no entry but the first @reach. It has an empty row in
// place of one that comes twice, or whose title is cut too short to tell that it goes before all that are left out.
func (q *query) buildSortedSourceScan(s source) string {
	order, where, sure := q.order(), inScope, "true"
	if q.by != byCall {
		column := string(q.by) + "_up"
		q.args["resumed"] = q.resumed()
		if order, where = column+", call_number", column+" >= @resumed::bytea"; q.descends {
			order, where = column+" DESC, call_number", column+" <= @resumed::bytea"
		}
		if q.times != "" {
			where += " AND " + q.times
		}
		if q.by == byTitle {
			sure = fmt.Sprintf("length(title_up) < %d OR title_up <> last_value(title_up) OVER w OR count(*) OVER w < @reach::bigint", postedTitle)
		}
	}
	return fmt.Sprintf(`
		SELECT e.* FROM (
			SELECT call_number, call_number IS DISTINCT FROM lag(call_number) OVER w AND (%[4]s) wanted
			FROM (SELECT * FROM (%[1]s) s WHERE %[3]s ORDER BY %[2]s LIMIT @reach::bigint) s
			WINDOW w AS (ORDER BY %[2]s ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)) c
		LEFT JOIN LATERAL (SELECT ctid tid, * FROM entries WHERE call_number = c.call_number AND wanted LIMIT 1) e ON true`, s.sql, order, where, sure)
}

// resumed returns a time or a posted title that no row of this page goes before.
func (q *query) resumed() []byte {
	size := postedTitle
	if q.by == byTime {
		size = timeBytes
	}
	start := q.from[:min(len(q.from), size)]
	if q.descends {
		return slices.Concat(invertKey(start), bytes.Repeat([]byte{0xff}, size))
	}
	if end := bytes.IndexByte(start, 0); end >= 0 && q.by == byTitle {
		return start[:end]
	}
	return start
}

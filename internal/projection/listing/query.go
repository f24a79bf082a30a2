package listing

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"

	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// fewTerms is how many lists of postings are worth merging in order.
const fewTerms = 16

// field is what a listing is sorted by before the call number.
type field string

const (
	byCall  field = ""
	byTime  field = "time"
	byTitle field = "title"
)

var fields = map[repov2.DocumentSortField]field{
	repov2.DocumentSortField_DOCUMENT_SORT_FIELD_COMMITTED_AT: byTime, repov2.DocumentSortField_DOCUMENT_SORT_FIELD_TITLE: byTitle,
}

// query is the parts of one page's SQL. Each order is that of one key of bytes: a column, and then the call number.
type query struct {
	termBuilder
	// by is empty for the call number alone, which is the only order to run backward. The others have a column for each direction.
	by       field
	descends bool
	// Rows have call numbers from low up to high, and with a column, keys from from up to to.
	low, high, from, to []byte
	rows                int
	where               []string
	sources             []source
	// times is the condition on time_up, if there is one.
	times string
	args  pgx.NamedArgs
}

const inScope = "call_number >= @low::bytea AND call_number < @high::bytea"

func newQuery(account string, low, high []byte, sort *repov2.DocumentSort, rows int) *query {
	q := &query{
		termBuilder: newTermBuilder(account), by: fields[sort.GetField()], descends: sort.GetDescending(),
		low: low, high: high, from: []byte{}, to: []byte{0xff, 0xff}, rows: rows, args: pgx.NamedArgs{},
	}
	if q.partOfAccount() {
		q.sources = append(q.sources, source{sql: "SELECT call_number FROM entries WHERE " + inScope})
	}
	return q
}

func (q *query) partOfAccount() bool { return len(q.low) > len(q.account)+1 }

func (q *query) arg(value any) string {
	name := "a" + strconv.Itoa(len(q.args))
	q.args[name] = value
	return "@" + name
}

func (q *query) arguments() pgx.NamedArgs {
	q.args["account"], q.args["low"], q.args["high"], q.args["from"], q.args["to"], q.args["rows"] = q.account, q.low, q.high, q.from, q.to, q.rows
	return q.args
}

func (q *query) addPostingSource(terms []term) {
	list := q.arg(terms) + "::uuid[]"
	where := "term = t"
	if q.partOfAccount() {
		where += " AND " + inScope
	}
	// Ids tend to rise with time, and a sort for the first few rows is quickest if those come first.
	s := source{sql: "SELECT p.* FROM unnest(" + list + ") t, LATERAL (SELECT * FROM postings WHERE " + where + " ORDER BY " + q.callOrder() + " OFFSET 0) p", sorts: true}
	if len(terms) <= fewTerms {
		s.terms = list
	}
	q.sources = append(q.sources, s)
}

func (q *query) column() string {
	if q.descends {
		return string(q.by) + "_down"
	}
	return string(q.by) + "_up"
}

// getSortKey is the Go twin of key.
func (q *query) getSortKey(row *repov2.ListedDocument) string {
	var key []byte
	switch q.by {
	case byTime:
		key = encodeTime(row.GetCommittedAt())
	case byTitle:
		var lookup repov2.LookupFields
		_ = proto.Unmarshal(row.GetLookup().ProtoReflect().GetUnknown(), &lookup) // the caller fails to decode a damaged one too
		key = encodeTitle(lookup.GetTitle())
	}
	if q.descends {
		key = invertKey(key)
	}
	return string(key) + string(callNumber(row.GetAddress()))
}

func (q *query) key() string { return q.column() + " || call_number" }

// resume leaves the rows that come after a key. A token is the caller's to forge, so it can only narrow the bounds.
func (q *query) resume(after []byte) {
	next := append(after[:len(after):len(after)], 0)
	switch {
	case q.by != byCall:
		q.from = slices.MaxFunc([][]byte{q.from, next}, bytes.Compare)
	case q.descends:
		q.high = slices.MinFunc([][]byte{q.high, after}, bytes.Compare)
	default:
		q.low = slices.MaxFunc([][]byte{q.low, next}, bytes.Compare)
	}
}

func (q *query) order() string {
	if q.by == byCall {
		return q.callOrder()
	}
	return q.key()
}

func (q *query) callOrder() string {
	if q.descends {
		return "call_number DESC"
	}
	return "call_number"
}

// first returns the first @reach entries that meet a condition, from the index of the listing's order.
func (q *query) first(condition string) string {
	// IS TRUE keeps the condition from choosing the index.
	entries := "SELECT ctid tid, * FROM entries WHERE (" + condition + ") IS TRUE AND "
	switch q.by {
	case byTime:
		return entries + fmt.Sprintf(`account_id = @account AND (%[1]s, call_number) >= (substr(@from::bytea, 1, %[2]d), substr(@from::bytea, %[2]d + 1)) AND %[1]s < @to::bytea
			ORDER BY %[1]s, call_number LIMIT @reach::bigint`, q.column(), timeBytes)
	case byTitle:
		// The index has only the start of a key.
		return entries + fmt.Sprintf(`account_id = @account AND %[1]s >= substr(@from::bytea, 1, 2048) ORDER BY %[1]s FETCH FIRST (@reach::bigint) ROWS WITH TIES`,
			"substr("+q.key()+", 1, 2048)")
	}
	return entries + inScope + " ORDER BY " + q.order() + " LIMIT @reach::bigint"
}

// buildOrderedScan returns the first @reach entries, in the listing's order, of some that include all its rows. Postings are in the order of call numbers.
func (q *query) buildOrderedScan() string {
	for _, s := range q.sources {
		if q.by == byCall && s.terms != "" {
			first := " ORDER BY " + q.order() + " LIMIT @reach::bigint"
			return entriesAt("unnest("+s.terms+") t, LATERAL (SELECT call_number FROM postings WHERE term = t AND "+inScope+first+") p", first)
		}
	}
	return q.first("true")
}

func entriesAt(callNumbers, first string) string {
	return `SELECT e.* FROM (SELECT DISTINCT call_number FROM ` + callNumbers + first + `) c
		LEFT JOIN LATERAL (SELECT ctid tid, * FROM entries WHERE call_number = c.call_number LIMIT 1) e ON true`
}

// conditions returns all that a row must meet.
func (q *query) conditions() string {
	where := append([]string{inScope}, q.where...)
	if q.by != byCall {
		where = append(where, fmt.Sprintf("%[1]s >= @from::bytea AND %[1]s < @to::bytea", q.key()))
	}
	return strings.Join(where, " AND ")
}

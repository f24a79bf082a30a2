package listing

import (
	"context"
	"fmt"

	"github.com/docket/docket/internal/auth"
	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/document/intent"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/postgres"
	"github.com/docket/docket/internal/validation/filter"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// Scope is all the documents that a listing would show a caller. It is for one goroutine at a time.
type Scope struct {
	// Name tells it from any other that the caller could ask for.
	Name     string
	Evidence *repov2.ConceptEvidence
	lister   *Lister
	query    *query
}

// NewScope works out a request but for its page.
func (l *Lister) NewScope(ctx context.Context, caller *auth.Caller, req *repov2.ListDocumentsRequest) (*Scope, error) {
	if err := caller.AuthorizeAccount(req.GetAccountId()); err != nil {
		return nil, err
	}
	if contradiction := filter.FindContradiction(req.GetFilter()); contradiction != nil {
		return nil, errs.NewViolation(repov2.Reason_MALFORMED_REQUEST, []*repov2.Violation{contradiction})
	}
	prefix, err := getCallNumberPrefix(req)
	if err != nil {
		return nil, err
	}
	// No segment holds the byte 0xFF, so these are the bounds of all that begin with the prefix.
	q := newQuery(req.GetAccountId(), []byte(prefix), []byte(prefix+"\xff"), req.GetSort(), 0)
	s := &Scope{Name: fmt.Sprintf("%s %t %x", prefix, req.GetIncludeTombstoned(), intent.Digest(req.GetFilter(), req.GetSort())), lister: l, query: q}
	if s.Evidence, err = l.applyFilter(ctx, q, req.GetFilter()); err != nil {
		return nil, err
	}
	viewer, err := l.catalog.AddArchiveIdentities(ctx, caller.Viewer, req.GetAccountId())
	if q.restrictToViewer(viewer); !req.GetIncludeTombstoned() {
		q.where = append(q.where, "NOT tombstone")
	}
	return s, err
}

// getCallNumberPrefix returns what the call numbers of a listing begin with.
func getCallNumberPrefix(req *repov2.ListDocumentsRequest) (string, error) {
	account, graph, node := req.GetAccountId(), req.GetGraphId(), req.GetGraphAddressId()
	switch {
	case req.GetDatasourceId() != "" && graph+node != "":
		return "", errs.NewMalformed("datasource_id: it stands in place of graph_id and graph_address_id")
	case req.GetDatasourceId() != "":
		return document.CallNumber(document.Intake(account, req.GetDatasourceId(), "")), nil
	case graph == "" && node != "":
		return "", errs.NewMalformed("graph_address_id: it needs graph_id; for a datasource's intake, use datasource_id")
	case node != "":
		return account + "\x00" + graph + "\x00" + node + "\x00", nil
	case graph != "":
		return account + "\x00" + graph + "\x00", nil
	}
	return account + "\x00", nil
}

// selectEntries returns the entries at some call numbers, each with its position among them.
func (q *query) selectEntries(callNumbers [][]byte) string {
	q.args["calls"] = callNumbers
	return `SELECT e.*, position FROM unnest(@calls::bytea[]) WITH ORDINALITY v (call, position)
		CROSS JOIN LATERAL (SELECT ctid tid, * FROM entries WHERE call_number = v.call LIMIT 1) e`
}

// FilterFirst returns the first rows, in the order given, of the call numbers that are in scope.
func (s *Scope) FilterFirst(ctx context.Context, callNumbers [][]byte, rows int) ([]*repov2.ListedDocument, error) {
	s.query.rows = rows
	found, _, err := s.lister.selectFirstRows(ctx, s.query, s.query.selectEntries(callNumbers), "position")
	return found, err
}

// Count returns how many of some call numbers are in scope.
func (s *Scope) Count(ctx context.Context, callNumbers [][]byte) (int64, error) {
	return s.countAmong(ctx, "("+s.query.selectEntries(callNumbers)+") e", "true")
}

// CountAll returns how many documents are in scope.
func (s *Scope) CountAll(ctx context.Context) (int64, error) {
	const maxGathered = 100_000
	smallest, _, err := s.lister.findSmallestSource(ctx, s.query, maxGathered)
	if err != nil {
		return 0, err
	}
	if smallest == nil {
		return s.countAmong(ctx, "entries", "true")
	}
	return s.countAmong(ctx, "("+smallest.buildEntryLookup()+") e", "true")
}

// countAmong returns how many of some entries are in scope and meet a condition.
func (s *Scope) countAmong(ctx context.Context, entries, condition string) (count int64, _ error) {
	sql := "SELECT count(*) FROM " + entries + " WHERE " + condition + " AND " + s.query.conditions()
	err := s.lister.queryInIndexOrder(ctx, postgres.Into(&count), sql, s.query.arguments())
	return count, err
}

// CountWithoutText returns how many documents in scope have raw files and no text.
func (s *Scope) CountWithoutText(ctx context.Context) (count int64, _ error) {
	const textless, few = "bare AND NOT bodied", 2000
	q, from := s.query, "entries"
	// Where there are many, another condition may have fewer to look at.
	if len(q.sources) > 0 {
		err := s.lister.queryInIndexOrder(ctx, postgres.Into(&count), fmt.Sprintf("SELECT count(*) FROM (SELECT FROM entries WHERE %s AND %s LIMIT %d) e", textless, inScope, few), q.arguments())
		if err != nil || count == 0 {
			return 0, err
		}
		if smallest, _, err := s.lister.findSmallestSource(ctx, q, int(count)); err != nil {
			return 0, err
		} else if smallest != nil {
			from = "(" + smallest.buildEntryLookup() + ") e"
		}
	}
	return s.countAmong(ctx, from, textless)
}

// ListIfFewer returns every call number in scope, if one of its conditions leaves fewer than a limit.
func (s *Scope) ListIfFewer(ctx context.Context, limit int) (callNumbers [][]byte, few bool, _ error) {
	smallest, _, err := s.lister.findSmallestSource(ctx, s.query, limit)
	if err == nil && smallest != nil {
		err = s.lister.queryInIndexOrder(ctx, postgres.Into(&callNumbers),
			"SELECT ARRAY(SELECT call_number FROM ("+smallest.buildEntryLookup()+") e WHERE "+s.query.conditions()+")", s.query.arguments())
	}
	return callNumbers, smallest != nil, err
}

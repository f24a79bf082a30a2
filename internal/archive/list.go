package archive

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/docket/docket/internal/archive/entry"
	"github.com/docket/docket/internal/auth"
	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/platform/pagination"
	"github.com/docket/docket/internal/platform/xslices"
	"github.com/docket/docket/internal/postgres"
	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
)

// processingRow is what the catalog knows of an entry's jobs.
type processingRow struct {
	entryID, basis string
	state          int32
	report         *archivev1.Processing
}

// fill leaves out the state of another original, which a write since may have brought.
func (r processingRow) fill(info *archivev1.EntryInfo) {
	if info.GetDeleted() || r.basis != entry.HashBasis(info) {
		return
	}
	info.Processing = cmp.Or(r.report, &archivev1.Processing{})
	if info.Processing.State = archivev1.ProcessingState(r.state); info.GetProcessing().GetState() != archivev1.ProcessingState_PROCESSING_STATE_FAILED {
		info.Processing.Reason = ""
	}
}

const inArchive = ` FROM archive_entries WHERE account_id = $1 AND archive = $2 AND `

func (a *Store) queryProcessing(ctx context.Context, condition string, args ...any) (found []processingRow, _ error) {
	err := a.db.QueryByKey(ctx, func(scanned pgx.Row) error {
		var r processingRow
		err := scanned.Scan(&r.entryID, &r.basis, &r.state, postgres.Decoded(&r.report))
		found = append(found, r)
		return err
	}, `SELECT entry_id, basis, processing, report`+inArchive+condition, args...)
	return found, err
}

// ListEntries returns a page of an archive's entries.
func (a *Store) ListEntries(ctx context.Context, caller *auth.Caller, req *archivev1.ListEntriesRequest) (*archivev1.ListEntriesResponse, error) {
	account, name := req.GetAccountId(), req.GetArchive()
	if _, err := a.Get(ctx, caller, account, name); err != nil {
		return nil, err
	}
	// The conditions hold numbers only, and are few, so each has a plan of its own.
	condition := fmt.Sprintf("(%t OR NOT deleted)", req.GetIncludeDeleted())
	if state := req.GetClassificationState(); state != 0 {
		condition += fmt.Sprint(" AND classification = ", int(state))
	}
	if req.ProcessingState != nil {
		condition += fmt.Sprint(" AND processing = ", int(req.GetProcessingState()))
	}
	p, err := pagination.Parse(req, document.CallNumber(document.Entry(account, name, condition)))
	if err != nil {
		return nil, err
	}
	// The token carries the count, which would otherwise make a whole listing quadratic.
	reply := &archivev1.ListEntriesResponse{}
	count, after, later := strings.Cut(p.After, " ")
	if !later {
		err = a.db.Query(ctx, postgres.Into(&reply.TotalCount), `SELECT count(*)`+inArchive+condition, account, name)
	} else if reply.TotalCount, err = strconv.ParseInt(count, 10, 64); err != nil {
		err = pagination.ErrToken
	}
	if err != nil {
		return nil, err
	}
	reply.Entries, err = a.readEntries(ctx, req, condition, after, p.FetchCount())
	if err != nil {
		return nil, err
	}
	reply.Entries, reply.NextPageToken = pagination.Trim(p, reply.GetEntries(), func(last *archivev1.EntryInfo) string {
		return fmt.Sprint(reply.GetTotalCount(), " ", last.GetAddress().GetEntryId())
	})
	return reply, nil
}

// readEntries returns the first count entries that follow an id and meet a condition, or all that are left.
// An entry may be deleted or purged between its row and its manifest, and then a later one takes its position.
func (a *Store) readEntries(
	ctx context.Context, req *archivev1.ListEntriesRequest, condition, after string, count int,
) (entries []*archivev1.EntryInfo, _ error) {
	account, name := req.GetAccountId(), req.GetArchive()
	for len(entries) < count {
		limit := count - len(entries)
		rows, err := a.queryProcessing(ctx, condition+` AND entry_id > $3 ORDER BY entry_id LIMIT $4`, account, name, after, limit)
		if err != nil {
			return nil, err
		}
		versions, err := a.GetVersions(ctx, xslices.Map(rows, func(r processingRow) catalog.RevisionRef {
			return newRevisionRef(auth.Operator, document.Entry(account, name, r.entryID), 0)
		})...)
		if err != nil {
			return nil, err
		}
		for i, v := range versions {
			if v.EntryManifest != nil && (req.GetIncludeDeleted() || !v.GetEntry().GetDeleted()) {
				rows[i].fill(v.GetEntry())
				entries = append(entries, v.GetEntry())
			}
		}
		if len(rows) < limit {
			break
		}
		after = rows[len(rows)-1].entryID
	}
	return entries, nil
}

package export

import (
	"cmp"
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/platform/xslices"
	"github.com/docket/docket/internal/postgres"
	"github.com/docket/docket/internal/projection"
	"github.com/docket/docket/internal/storage/object"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

// commit adds the revisions of one account in one transaction. Each must follow the one that its document has.
func (m *Importer) commit(ctx context.Context, revisions []importedRevision, objects []*object.Unstaged) error {
	if len(revisions) == 0 {
		return nil
	}
	slices.SortStableFunc(revisions, func(a, b importedRevision) int {
		return cmp.Compare(document.CallNumber(a.Accession.GetAddress()), document.CallNumber(b.Accession.GetAddress()))
	})
	accountID := revisions[0].Accession.GetAddress().GetAccountId()
	return m.db.Transact(ctx, func(tx *postgres.Tx) error {
		// Two streams may bring the same object.
		tx.Exec(`SELECT pg_advisory_xact_lock(hashtextextended('import:' || $1::text, 0))`, accountID)
		rounds, err := groupIntoRounds(ctx, tx, revisions)
		if err == nil {
			err = ensureObjects(ctx, tx, accountID, revisions, objects)
		}
		if err != nil {
			return err
		}
		var (
			outcomes []*docketv1.OutcomeRecord
			purged   []int64
			current  []projection.Revision
		)
		for _, round := range rounds {
			var unpurged []projection.Revision
			for _, a := range round {
				if a.outcome != nil {
					outcomes = append(outcomes, a.outcome)
				}
				if a.purged {
					purged = append(purged, a.DocumentID)
				} else {
					unpurged = append(unpurged, a.Revision)
				}
			}
			catalog.InsertRevisions(tx, xslices.Map(round, func(a *importedRevision) catalog.NewRevision { return a.NewRevision }))
			m.projections.Append(tx, unpurged)
		}
		for i, a := range revisions {
			if !a.purged && (i == len(revisions)-1 || revisions[i+1].DocumentID != a.DocumentID) {
				current = append(current, a.Revision)
			}
		}
		catalog.MarkPurged(tx, purged)
		catalog.ImportOutcomes(tx, outcomes)
		_, err = m.projections.Replace(ctx, tx, current)
		return err
	})
}

// groupIntoRounds locks the documents of some sorted revisions, and groups those into rounds that have each document once.
func groupIntoRounds(ctx context.Context, tx *postgres.Tx, revisions []importedRevision) (rounds [][]*importedRevision, _ error) {
	addresses := xslices.Map(revisions, importedRevision.GetAddress)
	catalog.LockDocuments(tx, catalog.LockOrInsert, addresses)
	heads := catalog.ReadHeads(tx, addresses)
	if err := tx.Flush(ctx); err != nil {
		return nil, err
	}
	roundIndex := 0
	for i, head := range heads {
		if i > 0 && head != heads[i-1] {
			roundIndex = 0
		}
		a := &revisions[i]
		switch number := a.Accession.GetRevision(); {
		case a.purged && number <= head.PurgedThrough:
			continue
		case a.purged && !head.IsEmpty():
			return nil, newHistoryError(a.GetAddress(), "has been purged since it was imported, and an import erases nothing; delete and purge it here first")
		case number != head.Revision+1:
			return nil, newHistoryError(a.GetAddress(), "is at revision %d here, so revision %d cannot follow", head.Revision, number)
		case a.purged:
			head.PurgedThrough++
		}
		head.Revision++
		a.DocumentID = head.DocumentID
		if roundIndex == len(rounds) {
			rounds = append(rounds, nil)
		}
		rounds[roundIndex] = append(rounds[roundIndex], a)
		roundIndex++
	}
	return rounds, nil
}

// ensureObjects sees to it that every object of some arrivals is live. Documents that shared one when they were exported share it again.
func ensureObjects(ctx context.Context, tx *postgres.Tx, accountID string, revisions []importedRevision, objects []*object.Unstaged) error {
	var ids []catalog.ID
	for _, a := range revisions {
		ids = append(ids, a.NewObjectIDs...)
	}
	live, stored, brought := catalog.LockObjects(tx, ids), map[catalog.ID]*object.Unstaged{}, map[catalog.ID]*object.Unstaged{}
	tx.Query(func(row pgx.Row) error {
		var (
			o   object.Unstaged
			sum []byte
		)
		err := row.Scan(&o.ID, &o.Size, &sum)
		stored[o.ID] = &o
		copy(o.SHA256[:], sum)
		return err
	}, `SELECT object_id, size, CASE WHEN account_id = $2 THEN sha256 END FROM objects WHERE object_id = ANY($1::uuid[])`, ids, accountID)
	if err := tx.Flush(ctx); err != nil {
		return err
	}
	for _, o := range objects {
		brought[o.ID] = o
	}
	var fresh []*object.Unstaged
	for _, a := range revisions {
		for _, ref := range a.objects {
			if stored[ref.ID] == nil && brought[ref.ID] != nil {
				fresh, stored[ref.ID], live[ref.ID] = append(fresh, brought[ref.ID]), brought[ref.ID], true
			}
			if !matchesRef(stored[ref.ID], ref) {
				return errs.NewMalformed("object_ids: revision %d of document %q needs bytes that have not come", a.Accession.GetRevision(), a.Accession.GetAddress().GetDocId())
			} else if !live[ref.ID] {
				return errs.New(repov2.Reason_SOURCE_PURGED, "revision %d of document %q holds content that has been purged here", a.Accession.GetRevision(), a.Accession.GetAddress().GetDocId())
			}
		}
	}
	return catalog.InsertObjects(ctx, tx, fresh, slices.Repeat([]string{accountID}, len(fresh)))
}

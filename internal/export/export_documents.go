package export

import (
	"bufio"
	"cmp"
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/document/read"
	"github.com/docket/docket/internal/platform/frames"
	"github.com/docket/docket/internal/platform/xslices"
	"github.com/docket/docket/internal/postgres"
	"github.com/docket/docket/internal/storage/object"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

const revisionBatchSize = 128

// exportedRevision is a revision with its record, which lacks what its parts would tell.
type exportedRevision struct {
	*catalog.Revision
	record *docketv1.RevisionRecord
	// isInRange is false for the revision that a range comes after.
	isInRange bool
}

// forEachRevisionBatch calls each for some at a time of the revisions in some ranges, and the one before each range.
func (e *Exporter) forEachRevisionBatch(ctx context.Context, ranges []*docketv1.RevisionRange, each func([]exportedRevision) error) error {
	heads, err := e.CompareRevisions(ctx, xslices.Map(ranges, func(r *docketv1.RevisionRange) *docketv1.RevisionMark {
		return &docketv1.RevisionMark{Address: r.GetAddress()}
	}))
	var (
		refs      []catalog.RevisionRef
		isInRange []bool
	)
	flush := func() {
		var found []exportedRevision
		if found, err = e.readRecords(ctx, refs, isInRange); err == nil {
			err = each(found)
		}
		refs, isInRange = nil, nil
	}
	for i, r := range ranges {
		for number := max(r.GetAfter(), 1); number <= min(r.GetThrough(), heads[i]) && err == nil; number++ {
			refs = append(refs, catalog.RevisionRef{Viewer: catalog.ProcessViewer, Address: r.GetAddress(), Revision: number, Prefetch: number > r.GetAfter()})
			if isInRange = append(isInRange, number > r.GetAfter()); len(refs) == revisionBatchSize {
				flush()
			}
		}
	}
	if err == nil {
		flush()
	}
	return err
}

func (e *Exporter) readRecords(ctx context.Context, refs []catalog.RevisionRef, isInRange []bool) ([]exportedRevision, error) {
	revisions, err := e.catalog.GetRevisions(ctx, refs)
	if err != nil {
		return nil, err
	}
	found := make([]exportedRevision, len(refs))
	for i, r := range revisions {
		found[i] = exportedRevision{r, &docketv1.RevisionRecord{Accession: r.Accession, Contents: r.Contents}, isInRange[i]}
	}
	return found, e.db.Transact(ctx, func(tx *postgres.Tx) error {
		i := 0
		tx.Query(func(row pgx.Row) error {
			i++
			return row.Scan(&found[i-1].record.ChangedParts)
		}, `SELECT (SELECT changed_parts FROM revisions WHERE document_id = q.id AND revision = q.revision) FROM unnest($1::bigint[], $2::bigint[]) q (id, revision)`,
			xslices.Map(found, func(r exportedRevision) int64 { return r.Head.DocumentID }), xslices.Map(refs, func(pin catalog.RevisionRef) int64 { return pin.Revision }))
		tx.Query(func(row pgx.Row) error {
			n, outcome := 0, &docketv1.OutcomeRecord{}
			if err := row.Scan(append([]any{&n}, outcomeTargets(outcome)...)...); err != nil {
				return err
			}
			found[n-1].record.Outcome = outcome
			return nil
		}, `
			SELECT n, `+outcomeColumns+` FROM unnest($1::text[], $2::text[]) WITH ORDINALITY q (account, id, n)
			CROSS JOIN LATERAL (SELECT * FROM operations WHERE account_id = q.account AND operation_id = q.id LIMIT 1) o WHERE state = 'committed'`,
			xslices.Map(refs, func(pin catalog.RevisionRef) string { return pin.Address.GetAccountId() }), xslices.Map(found, func(r exportedRevision) string { return r.Accession.GetOperationId() }))
		return nil
	})
}

// exportStream is one stream of parcels.
type exportStream struct {
	*Exporter
	send  func(*docketv1.ExportDocumentsResponse) error
	data  *bufio.Writer
	parts partCache
	// sent has the objects that the receiver has of the document at hand.
	documentID int64
	sent       map[catalog.ID]bool
}

// ExportDocuments sends the unpurged revisions in some ranges, each with the objects that are new to its document.
func (e *Exporter) ExportDocuments(ctx context.Context, ranges []*docketv1.RevisionRange, send func(*docketv1.ExportDocumentsResponse) error) error {
	s := &exportStream{Exporter: e, send: send, parts: partCache{}, data: frames.Writer(func(frame []byte) error {
		return send(&docketv1.ExportDocumentsResponse{Frame: &docketv1.ExportDocumentsResponse_Data{Data: frame}})
	})}
	return e.forEachRevisionBatch(ctx, ranges, func(some []exportedRevision) error {
		var small []catalog.ID
		capacity := int64(8 << 20)
		for _, r := range some {
			for _, file := range r.Contents.GetFiles() {
				if size := file.GetEntry().GetSizeBytes(); r.isInRange && size <= min(capacity, 64<<10) && file.GetEntry().GetWritten().GetRevision() == r.Accession.GetRevision() {
					small, capacity = append(small, catalog.ID(file.GetObjectId())), capacity-size
				}
			}
		}
		inline, err := e.catalog.ReadInlineObjects(ctx, small)
		for i := 0; err == nil && i < len(some); i++ {
			if !some[i].IsPurged() {
				err = s.sendRevision(ctx, some[i], inline)
			}
		}
		return err
	})
}

// sendRevision takes the unverified bytes of some raw files, which spares a query for each.
func (s *exportStream) sendRevision(ctx context.Context, r exportedRevision, inline map[catalog.ID][]byte) error {
	if r.Head.DocumentID != s.documentID {
		s.documentID, s.sent = r.Head.DocumentID, map[catalog.ID]bool{}
	}
	parcel, refs := &docketv1.Parcel{Revision: r.record}, read.GetObjectRefs(r.Revision)
	var gained []object.Ref
	for id, ref := range refs {
		if ref.Unverified == nil {
			ref.Unverified = inline[id]
		}
		if !s.sent[id] {
			parcel.ObjectIds, gained, s.sent[id] = append(parcel.ObjectIds, id[:]), append(gained, ref), true
		}
	}
	if !r.isInRange {
		return nil
	}
	core, err := s.parts.get(ctx, s.objects, document.Core, r.Contents, refs)
	if err != nil {
		return err
	}
	blobs, err := s.parts.get(ctx, s.objects, document.Blobs, r.Contents, refs)
	if err != nil {
		return err
	}
	r.record.Title, r.record.AccessRules, r.record.Blobs = core.GetSearchMetadata().GetTitle(), core.GetOwnership().GetAccessRules(), blobs.GetBlobBag().GetBlobs()
	if err := s.send(&docketv1.ExportDocumentsResponse{Frame: &docketv1.ExportDocumentsResponse_Parcel{Parcel: parcel}}); err != nil {
		return err
	}
	err = s.objects.ReadEach(ctx, gained, 3, func(_ int, piece []byte) error {
		_, err := s.data.Write(piece)
		return err
	})
	return cmp.Or(err, s.data.Flush())
}

package purge

import (
	"cmp"
	"context"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/feed"
	"github.com/docket/docket/internal/platform/xslices"
	"github.com/docket/docket/internal/postgres"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	storagev1 "github.com/docket/docket/proto/docket/storage/v1"
)

// erase removes all content of locked documents from the catalog and the projections, and fills in receipt.
func (p *Purger) erase(ctx context.Context, tx *postgres.Tx, receipt *repov2.PurgeReceipt, documents []*catalog.Document) error {
	var now time.Time
	tx.ReadClock(&now)
	if err := tx.Flush(ctx); err != nil {
		return err
	}
	var tombstones []catalog.NewRevision
	for _, d := range documents {
		if d.IsLive {
			d.Revision++
			tombstones = append(tombstones, newTombstone(d, receipt, now))
		}
		purged := &repov2.PurgedDocument{Address: d.Address, ThroughRevision: d.Revision, WasLive: d.IsLive}
		receipt.Documents = append(receipt.Documents, purged)
	}
	receipt.PurgedAt = cmp.Or(receipt.GetPurgedAt(), timestamppb.New(now))
	documentIDs := xslices.Map(documents, (*catalog.Document).GetID)
	catalog.InsertRevisions(tx, tombstones)
	feed.RecordPurgedRules(tx, documentIDs)
	if err := catalog.EraseDocuments(ctx, tx, documentIDs, receipt); err != nil {
		return err
	}
	return p.projections.Erase(ctx, tx, receipt.GetAccountId(), documents)
}

// newTombstone returns the revision with which a purge deletes a live document, whose head has just advanced.
func newTombstone(d *catalog.Document, receipt *repov2.PurgeReceipt, now time.Time) catalog.NewRevision {
	return catalog.NewRevision{
		DocumentID: d.DocumentID,
		Contents:   &storagev1.Contents{},
		Accession: &repov2.Accession{
			Address: d.Address, Revision: d.Revision, CommittedAt: timestamppb.New(now), Owner: d.Owner,
			OperationId: receipt.GetPurgeId(), Caller: receipt.GetCaller(),
			Tombstone: true, ValidationStatus: repov2.ValidationStatus_VALIDATION_STATUS_NOT_APPLICABLE,
		},
	}
}

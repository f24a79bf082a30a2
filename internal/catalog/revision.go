package catalog

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/platform/xslices"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	storagev1 "github.com/docket/docket/proto/docket/storage/v1"
)

// Revision is a committed revision.
type Revision struct {
	Head      Head
	Accession *repov2.Accession
	Contents  *storagev1.Contents
	// Prefetched, if not empty, has an element for each present part in order: its unverified bytes, or nil.
	Prefetched [][]byte
	// Damage is set if the row does not decode, and Contents is then empty. Only TryGetRevisions returns such a revision.
	Damage error
}

// IsPurged reports whether a purge has covered this revision.
func (r *Revision) IsPurged() bool { return r.Accession.GetRevision() <= r.Head.PurgedThrough }

const accessionColumns = `r.revision, r.previous_revision, r.committed_at, r.operation_id, r.caller, r.owner,
	r.verdict, r.tombstone, r.tombstone_reason, coalesce(r.grant_id::text, '')`

func scanAccession(row pgx.Row, more ...any) (_ *repov2.Accession, ownerDecodes bool, _ error) {
	var (
		at      time.Time
		verdict int32
		owner   pgtype.DriverBytes
	)
	a := &repov2.Accession{Owner: &repov2.SaveOwner{}}
	err := row.Scan(append([]any{&a.Revision, &a.PreviousRevision, &at, &a.OperationId, &a.Caller, &owner,
		&verdict, &a.Tombstone, &a.TombstoneReason, &a.WriterGrantId}, more...)...)
	a.CommittedAt, a.ValidationStatus = timestamppb.New(at), repov2.ValidationStatus(verdict)
	return a, proto.Unmarshal(owner, a.GetOwner()) == nil, err
}

// decodeContents returns nil for a column that is damaged.
func decodeContents(column []byte) *storagev1.Contents {
	contents := &storagev1.Contents{}
	if proto.Unmarshal(column, contents) != nil || !HasValidObjectIDs(contents) {
		return nil
	}
	return contents
}

// HasValidObjectIDs reports whether each object id in contents converts to an ID.
func HasValidObjectIDs(contents *storagev1.Contents) bool {
	const length = len(ID{})
	isBadPart := func(p *storagev1.Part) bool { return p.GetObjectId() != nil && len(p.GetObjectId()) != length }
	isBadFile := func(f *storagev1.File) bool { return len(f.GetObjectId()) != length }
	return !slices.ContainsFunc(contents.GetParts(), isBadPart) && !slices.ContainsFunc(contents.GetFiles(), isBadFile)
}

func newDamageError(a *repov2.NodeAddress, revision int64) *errs.Error {
	return errs.New(repov2.Reason_DATA_LOSS, "the catalog row of revision %d of document %q is damaged", revision, a.GetDocId()).
		WithDetail(fmt.Sprintf("the row of revision %d does not decode: account %q, graph %q, node %q, document %q",
			revision, a.GetAccountId(), a.GetGraphId(), a.GetGraphAddressId(), a.GetDocId()))
}

func setAddress(a *repov2.Accession, address *repov2.NodeAddress) {
	a.Address, a.NodeId = address, document.NodeID(address)
}

// RevisionRef names one revision to read, as the arguments of GetRevision do.
type RevisionRef struct {
	Viewer   Viewer
	Address  *repov2.NodeAddress
	Revision int64
	Prefetch bool
}

// GetRevisions is TryGetRevisions for a caller that needs them all: it fails if any row is damaged.
func (c *Catalog) GetRevisions(ctx context.Context, refs []RevisionRef) ([]*Revision, error) {
	found, err := c.TryGetRevisions(ctx, refs)
	for _, revision := range found {
		if err == nil && revision != nil {
			err = revision.Damage
		}
	}
	return found, err
}

// TryGetRevisions returns an element for each pin, which is nil where there is no such revision for its viewer.
// A damaged row fails none of the others.
func (c *Catalog) TryGetRevisions(ctx context.Context, refs []RevisionRef) ([]*Revision, error) {
	found, seen := make([]*Revision, len(refs)), newViewerColumns(refs, func(p RevisionRef) Viewer { return p.Viewer })
	// The subqueries hide the arrays' lengths. Knowing them, Postgres would plan the statement anew each time. One in an argument of permits would keep that from being inlined.
	return found, c.db.Query(ctx, func(row pgx.Row) error {
		var (
			r        Revision
			n        int64
			contents pgtype.DriverBytes
		)
		accession, ownerDecodes, err := scanAccession(row, &n, &r.Head.DocumentID, &r.Head.Revision, &r.Head.PurgedThrough,
			&contents, (*pgtype.FlatArray[[]byte])(&r.Prefetched))
		if err != nil {
			return err
		}
		setAddress(accession, refs[n-1].Address)
		r.Accession = accession
		r.Contents = decodeContents(contents)
		if r.Contents == nil || !ownerDecodes {
			r.Contents, r.Prefetched = &storagev1.Contents{}, nil
			damage := newDamageError(accession.GetAddress(), accession.GetRevision())
			damage.Item.CurrentRevision = new(r.Head.Revision) // a delete has to expect it
			r.Damage = damage
		}
		found[n-1] = &r
		return nil
	}, `
		SELECT `+accessionColumns+`, q.n, d.document_id, d.revision, d.purged_through, r.contents,
			CASE WHEN q.prefetch THEN ARRAY(
				SELECT (SELECT inline FROM placements WHERE object_id = id AND state = 'live' LIMIT 1) FROM unnest(r.prefetch) id) END
		FROM unnest((SELECT $1::text[]), (SELECT $2::text[]), (SELECT $3::text[]), (SELECT $4::text[]), (SELECT $5::bigint[]), (SELECT $6::boolean[]),
				(SELECT $7::boolean[]), (SELECT $8::int[]), (SELECT $9::int[]))
			WITH ORDINALITY q (account_id, graph_id, graph_address_id, doc_id, revision, prefetch, process, first, last, n)
		CROSS JOIN LATERAL (`+DocumentAtAddressSQL+`) d
		CROSS JOIN LATERAL (
			SELECT * FROM revisions WHERE document_id = d.document_id AND revision = coalesce(nullif(q.revision, 0), d.revision) LIMIT 1) r
		WHERE permits(q.process, ($10::text[])[q.first:q.last], d.readers, d.denied)`,
		xslices.Map(refs, func(p RevisionRef) string { return p.Address.GetAccountId() }), xslices.Map(refs, func(p RevisionRef) string { return p.Address.GetGraphId() }),
		xslices.Map(refs, func(p RevisionRef) string { return p.Address.GetGraphAddressId() }), xslices.Map(refs, func(p RevisionRef) string { return p.Address.GetDocId() }),
		xslices.Map(refs, func(p RevisionRef) int64 { return p.Revision }), xslices.Map(refs, func(p RevisionRef) bool { return p.Prefetch }),
		seen.process, seen.First, seen.Last, seen.Values)
}

// ListAccessions returns the unpurged accessions below a revision, newest first.
func (c *Catalog) ListAccessions(ctx context.Context, viewer Viewer, address *repov2.NodeAddress, below int64, limit int) (history []*repov2.Accession, err error) {
	err = c.db.Query(ctx, func(row pgx.Row) error {
		accession, ownerDecodes, err := scanAccession(row)
		if err == nil && !ownerDecodes {
			return newDamageError(address, accession.GetRevision())
		}
		setAddress(accession, address)
		history = append(history, accession)
		return err
	}, `
		SELECT `+accessionColumns+` FROM ruled_documents d CROSS JOIN LATERAL (
			SELECT * FROM revisions WHERE document_id = d.document_id AND revision < $5 AND revision > d.purged_through
			ORDER BY revision DESC LIMIT $6) r
		WHERE d.account_id = $1 AND d.graph_id = $2 AND d.graph_address_id = $3 AND d.doc_id = $4
			AND permits($7, $8, d.readers, d.denied)
		ORDER BY r.revision DESC`,
		address.GetAccountId(), address.GetGraphId(), address.GetGraphAddressId(), address.GetDocId(), below, limit, viewer.Process, viewer.Identities)
	return history, err
}

package export

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/platform/xslices"
	"github.com/docket/docket/internal/postgres"
	"github.com/docket/docket/internal/retention"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

// recordQuery is one kind of an account's records.
type recordQuery struct {
	// sql selects a key, and then the record, of the rows of the account $1 with keys past $2, in the order of their keys.
	sql string
	// before is a key before all, and rows is how many make a page.
	before any
	rows   int
	// newRecord returns a new record, and what its columns scan into.
	newRecord func() (proto.Message, []any)
}

const addressColumns = `d.account_id, d.graph_id, d.graph_address_id, d.doc_id`

// recordQueries are in the order of their kinds. Purged revisions come as ranges at first.
var recordQueries = []recordQuery{
	{`SELECT account_id, account_id, display_name, created_at, retention_days FROM accounts WHERE account_id = $1 AND account_id > $2`, "", 2, func() (proto.Message, []any) {
		r := &docketv1.AccountIdentity{}
		return r, []any{&r.AccountId, &r.DisplayName, postgres.Time(&r.CreatedAt), &r.RetentionDays}
	}},
	{`SELECT name, name FROM drives WHERE account_id = $1 AND name > $2`, "", 1000, func() (proto.Message, []any) {
		r := &docketv1.DriveRecord{}
		return r, []any{&r.Name}
	}},
	{`SELECT sha256, sha256, descriptor_set FROM schemas WHERE account_id = $1 AND sha256 > $2`, "", 1, func() (proto.Message, []any) {
		r := &docketv1.SchemaRecord{}
		return r, []any{&r.Sha256, &r.DescriptorSet}
	}},
	{`SELECT key, type_name, generation, sha256 FROM schema_types, concat(to_char(generation, '000000000000'), type_name) key WHERE account_id = $1 AND key > $2`, "", 5000, func() (proto.Message, []any) {
		r := &docketv1.TypeRecord{}
		return r, []any{&r.TypeName, &r.Generation, &r.Sha256}
	}},
	{`SELECT generation, generation, set_at, policy FROM policies WHERE account_id = $1 AND generation > $2`, 0, 10, func() (proto.Message, []any) {
		r := &docketv1.PolicyRecord{}
		return r, []any{&r.Generation, postgres.Time(&r.SetAt), postgres.Decoded(&r.Policy)}
	}},
	{`SELECT document_id, ` + addressColumns + `, purged_through FROM documents d WHERE account_id = $1 AND document_id > $2 AND purged_through > 0`, 0, 1000, func() (proto.Message, []any) {
		r := &docketv1.RevisionRange{}
		return r, addressTargets(&r.Address, &r.Through)
	}},
	{`SELECT hold_id, ` + retention.HoldColumnsSQL + ` WHERE h.account_id = $1 AND hold_id > $2`, 0, 1000, func() (proto.Message, []any) {
		r := &docketv1.Hold{}
		return r, retention.GetHoldTargets(r)
	}},
	{`SELECT document_id, ` + addressColumns + `, until FROM retentions JOIN documents d USING (document_id) WHERE account_id = $1 AND document_id > $2`, 0, 1000, func() (proto.Message, []any) {
		r := &docketv1.RetentionRecord{}
		return r, addressTargets(&r.Address, postgres.Time(&r.Until))
	}},
	{`SELECT ARRAY[archive, entry_id], account_id, '` + document.ArchivePrefix + `' || account_id, archive, entry_id, basis, report, complete FROM archive_entries
		WHERE account_id = $1 AND (archive, entry_id) > (($2::text[])[1], ($2::text[])[2]) AND outcome > 0 ORDER BY archive, entry_id`, []string{"", ""}, 1000, func() (proto.Message, []any) {
		r := &docketv1.ProcessingRecord{}
		return r, addressTargets(&r.Address, &r.Basis, postgres.Decoded(&r.Report), &r.Complete)
	}},
	{`SELECT operation_id, ` + outcomeColumns + ` FROM operations o
		WHERE account_id = $1 AND operation_id > $2 AND (state = 'rejected' OR revision = expected_revision)`, "", 1000, func() (proto.Message, []any) {
		r := &docketv1.OutcomeRecord{}
		return r, outcomeTargets(r)
	}},
	{`SELECT purge_id, receipt, job_order FROM purges p JOIN jobs j ON (j.account_id, operation_id) = (p.account_id, purge_id) WHERE p.account_id = $1 AND purge_id > $2`, "", 100, func() (proto.Message, []any) {
		r := &docketv1.PurgeRecord{}
		return r, []any{postgres.Decoded(&r.Receipt), postgres.Decoded(&r.Order)}
	}},
}

// ExportAccount sends an account's records. It holds no connection while it sends.
func (e *Exporter) ExportAccount(ctx context.Context, account string, send func(*docketv1.ExportAccountResponse) error) error {
	kinds := (&docketv1.AccountRecord{}).ProtoReflect().Descriptor().Fields()
	for i, r := range recordQueries {
		emit := func(found []proto.Message) error {
			return send(&docketv1.ExportAccountResponse{Records: xslices.Map(found, func(m proto.Message) *docketv1.AccountRecord {
				record := &docketv1.AccountRecord{}
				record.ProtoReflect().Set(kinds.Get(i), protoreflect.ValueOfMessage(m.ProtoReflect()))
				return record
			})})
		}
		if kinds.Get(i).Name() == "purged_revisions" {
			emit = e.expandingRanges(ctx, emit)
		}
		if err := r.forEachPage(ctx, e.db, account, emit); err != nil {
			return err
		}
	}
	return nil
}

func (r recordQuery) forEachPage(ctx context.Context, db *postgres.DB, account string, emit func([]proto.Message) error) error {
	sql := r.sql
	if !strings.Contains(sql, "ORDER BY") {
		sql += " ORDER BY 1"
	}
	for after := r.before; ; {
		var found []proto.Message
		err := db.Query(ctx, func(row pgx.Row) error {
			record, targets := r.newRecord()
			found = append(found, record)
			return row.Scan(append([]any{&after}, targets...)...)
		}, sql+" LIMIT $3", account, after, r.rows)
		if err == nil && len(found) > 0 {
			err = emit(found)
		}
		if err != nil || len(found) < r.rows {
			return err
		}
	}
}

func (e *Exporter) expandingRanges(ctx context.Context, emit func([]proto.Message) error) func([]proto.Message) error {
	return func(ranges []proto.Message) error {
		return e.forEachRevisionBatch(ctx, xslices.Map(ranges, func(m proto.Message) *docketv1.RevisionRange { return m.(*docketv1.RevisionRange) }), func(some []exportedRevision) error {
			return emit(xslices.Map(some, func(r exportedRevision) proto.Message { return r.record }))
		})
	}
}

// outcomeColumns are those of a row o of operations. Its refusal quotes no content.
const outcomeColumns = `o.operation_id, o.kind, o.caller, o.account_id, o.graph_id, o.graph_address_id, o.doc_id, o.expected_revision,
	o.owner, o.intent, o.staged_at, o.settled_at, coalesce(o.revision, 0), o.refusal`

func addressTargets(into **repov2.NodeAddress, more ...any) []any {
	a := &repov2.NodeAddress{}
	*into = a
	return append([]any{&a.AccountId, &a.GraphId, &a.GraphAddressId, &a.DocId}, more...)
}

func outcomeTargets(o *docketv1.OutcomeRecord) []any {
	return append([]any{&o.OperationId, &o.Kind, &o.Caller}, addressTargets(&o.Address, &o.ExpectedRevision,
		postgres.Decoded(&o.Owner), postgres.Decoded(&o.Intent), postgres.Time(&o.StagedAt), postgres.Time(&o.SettledAt), &o.Revision, postgres.Decoded(&o.Rejection))...)
}

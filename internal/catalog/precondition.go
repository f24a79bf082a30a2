package catalog

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/platform/xslices"
	storagev1 "github.com/docket/docket/proto/docket/storage/v1"
)

// AnyRevision is the Expected of an operation that applies to whichever revision it finds.
const AnyRevision = -1

// PreconditionParams is an operation as some caller would stage it.
type PreconditionParams struct {
	*Operation
	// Drive is empty for the default.
	Drive     string
	Principal string
	Viewer    Viewer
}

// PreconditionResult is all that a save needs to know before it stages, as of one moment.
type PreconditionResult struct {
	AccountExists                      bool
	SchemaGeneration, PolicyGeneration int64
	// Drive has no Prefix if the account has none of that name.
	Drive Drive
	// State and AttemptNumber are those of the operation id's row, and zero without one.
	State         State
	AttemptNumber int32
	Head          Head
	// MayRead and MayWrite are what the document's rules allow the viewer, and Connector is whose the document is.
	MayRead, MayWrite bool
	Connector         string
	Grants            []Grant
	// Rules are the document's current ones.
	Rules Rules
	// Base is what a save that expects the head carries from: the last revision
	// that is neither a tombstone nor purged. It is nil if there is none.
	Base         *storagev1.Contents
	BaseRevision int64
	// BaseDamage is set, and Base is nil, if that revision's row does not decode.
	BaseDamage error
}

// ReadPreconditions reads the standing of operations. One statement reads both row and
// head, so a retry cannot mistake its own commit for a conflict.
func (c *Catalog) ReadPreconditions(ctx context.Context, params []PreconditionParams) ([]PreconditionResult, error) {
	results, ops := make([]PreconditionResult, len(params)), xslices.Map(params, func(q PreconditionParams) *Operation { return q.Operation })
	graphs, nodes, docs := getAddressColumns(ops)
	seen := newViewerColumns(params, func(q PreconditionParams) Viewer { return q.Viewer })
	return results, c.db.QueryByKey(ctx, func(row pgx.Row) error {
		var (
			n    int
			s    PreconditionResult
			base pgtype.DriverBytes
		)
		if err := row.Scan(&n, &s.SchemaGeneration, &s.PolicyGeneration, &s.Drive.Stack, &s.Drive.Prefix, &s.Drive.InlineThreshold, &s.State, &s.AttemptNumber,
			&s.Head.Revision, &s.Head.PurgedThrough, &s.MayRead, &s.MayWrite, &s.Connector, &s.Grants, &s.BaseRevision, &base,
			&s.Rules.Readers, &s.Rules.Writers, &s.Rules.Denied); err != nil {
			return err
		}
		if s.BaseRevision > 0 {
			s.Base = decodeContents(base)
			if s.Base == nil {
				s.BaseDamage = newDamageError(ops[n-1].Address, s.BaseRevision)
			}
		}
		s.AccountExists = true
		results[n-1] = s
		return nil
	}, preconditionSQL, getAccountIDs(ops), getOperationIDs(ops), graphs, nodes, docs, xslices.Map(ops, func(o *Operation) int64 { return o.Expected }),
		xslices.Map(params, func(q PreconditionParams) string { return q.Drive }), xslices.Map(ops, func(o *Operation) bool { return UsesIntakeDrive(o.Address) }),
		xslices.Map(params, func(q PreconditionParams) string { return q.Principal }), xslices.Map(ops, getGrantModule),
		seen.process, seen.First, seen.Last, seen.Values)
}

func getGrantModule(o *Operation) string {
	if document.IsEntry(o.Address) {
		return ""
	}
	return o.Owner.GetStep().GetModuleId()
}

var preconditionSQL = `
	SELECT q.n, a.schema_generation, a.policy_generation, ` + DriveColumnsSQL + `, coalesce(o.state, ''), coalesce(o.attempt_number, 0),
		coalesce(d.revision, 0), coalesce(d.purged_through, 0),
		permits(q.process, ($14::text[])[q.first:q.last], d.readers, d.denied) IS TRUE,
		permits(q.process, ($14::text[])[q.first:q.last], d.writers, d.denied) IS TRUE, coalesce(d.connector_id, ''),
		CASE WHEN NOT q.process THEN ARRAY(
			SELECT (grant_id, connector_id, allow_create) FROM grants
			WHERE account_id = q.account_id AND principal = q.principal AND graph_id = CASE WHEN q.intake THEN '` + document.IntakePrefix + `' || q.account_id ELSE q.graph_id END
				AND graph_address_id IN ('', q.graph_address_id) AND module_id = q.module_id AND revoked_at IS NULL) END,
		coalesce(base.revision, 0), base.contents, d.readers, d.writers, d.denied
	FROM unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::text[], $6::bigint[], $7::text[], $8::boolean[],
			$9::text[], $10::text[], $11::boolean[], $12::int[], $13::int[])
		WITH ORDINALITY q (account_id, operation_id, graph_id, graph_address_id, doc_id, expected, drive, intake,
			principal, module_id, process, first, last, n)
	CROSS JOIN LATERAL (
		SELECT schema_generation, policy_generation, ` + ChooseDriveSQL("q.drive", "q.intake") + ` drive
		FROM accounts WHERE account_id = q.account_id LIMIT 1) a
	LEFT JOIN LATERAL (SELECT * FROM drives WHERE account_id = q.account_id AND name = a.drive LIMIT 1) v ON true
	LEFT JOIN LATERAL (
		SELECT state, attempt_number FROM operations WHERE account_id = q.account_id AND operation_id = q.operation_id LIMIT 1) o ON true
	LEFT JOIN LATERAL (` + DocumentAtAddressSQL + `) d ON true
	LEFT JOIN LATERAL (
		SELECT revision, contents FROM revisions
		WHERE q.expected IN (-1, d.revision) AND document_id = d.document_id AND revision > d.purged_through AND NOT tombstone
		ORDER BY revision DESC LIMIT 1) base ON true`

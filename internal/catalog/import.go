package catalog

import (
	"time"

	"github.com/docket/docket/internal/platform/xslices"
	"github.com/docket/docket/internal/postgres"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

// ImportOutcomes records operations whose ids are free. No workflow here has run them.
func ImportOutcomes(tx *postgres.Tx, outcomes []*docketv1.OutcomeRecord) {
	type outcome = *docketv1.OutcomeRecord
	tx.Exec(`
		INSERT INTO operations (account_id, graph_id, graph_address_id, doc_id, operation_id, kind, caller, expected_revision, owner, intent, staged_at, settled_at,
			revision, refusal, state, deadline, attempt, attempt_number, workflow_id)
		SELECT account, graph, node, doc, id, kind, caller, expected, coalesce(owner, ''), coalesce(intent, ''), staged, settled,
			CASE WHEN refusal IS NULL THEN revision END, refusal, CASE WHEN refusal IS NULL THEN 'committed' ELSE 'rejected' END, settled, gen_random_uuid(), 1, ''
		FROM unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::text[], $6::text[], $7::text[], $8::bigint[], $9::bytea[], $10::bytea[],
			$11::timestamptz[], $12::timestamptz[], $13::bigint[], $14::bytea[]) q (account, graph, node, doc, id, kind, caller, expected, owner, intent, staged, settled, revision, refusal)
		ON CONFLICT DO NOTHING`,
		AddressArgs(xslices.Map(outcomes, outcome.GetAddress),
			xslices.Map(outcomes, outcome.GetOperationId), xslices.Map(outcomes, outcome.GetKind), xslices.Map(outcomes, outcome.GetCaller), xslices.Map(outcomes, outcome.GetExpectedRevision),
			xslices.Map(outcomes, func(o outcome) []byte { return postgres.Encode(o.GetOwner()) }), xslices.Map(outcomes, func(o outcome) []byte { return postgres.Encode(o.GetIntent()) }),
			xslices.Map(outcomes, func(o outcome) time.Time { return o.GetStagedAt().AsTime() }), xslices.Map(outcomes, func(o outcome) time.Time { return o.GetSettledAt().AsTime() }),
			xslices.Map(outcomes, outcome.GetRevision), xslices.Map(outcomes, func(o outcome) []byte { return postgres.Encode(o.GetRejection()) }))...)
}

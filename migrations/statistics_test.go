package migrations

import (
	"strings"
	"testing"
)

// columnsWithoutContent may have statistics: they hold ids, digests, states and settings, which outlive a purge anyway.
var columnsWithoutContent = strings.Fields(`
	account_id archive call_number caller doc_id entry_id graph_address_id graph_id operation_id owner principal stack state
	accounts.display_name accounts.intake_drive accounts.pipeline_drive
	drives.name drives.prefix
	entries.time_down entries.time_up postings.time_up
	goose_lock.locked_by schema_migrations.name schema_migrations.sha256
	grants.connector_id grants.issuer grants.module_id
	holds.name holds.placed_by holds.reason holds.released_by holds.rule holds_rules_in_force.sha256
	job_results.bridge job_results.objects jobs.reached
	objects.checkpoints objects.sha256 placements.key strays.key
	operations.intent operations.kind operations.objects operations.workflow_id
	policies.policy
	purged_rules.denied purged_rules.readers purges.log_name purges.purge_id purges.receipt
	rejections.document_ids revisions.prefetch
	schema_types.sha256 schema_types.type_name schemas.descriptor_set schemas.sha256
	search_segments.languages sessions.sha256
	stacks.bucket stacks.credentials_ref stacks.endpoint stacks.kind stacks.region stacks.root
`)

func TestEveryColumnThatCanHoldContentHasNoStatistics(t *testing.T) {
	d := newTestDatabase(t)
	d.NoError(d.apply(files))
	analyzed := d.queryStrings(`
		SELECT CASE WHEN attname IN ('account_id', 'graph_id', 'graph_address_id', 'doc_id', 'entry_id', 'archive', 'call_number',
			'operation_id', 'stack', 'state', 'caller', 'principal', 'owner') THEN attname ELSE relname || '.' || attname END
		FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
		WHERE relnamespace = 'public'::regnamespace AND attnum > 0 AND attstattarget IS DISTINCT FROM 0
			AND (relkind = 'r' OR (SELECT indkey[attnum - 1] = 0 FROM pg_index WHERE indexrelid = c.oid))
			AND attlen < 0
		GROUP BY 1 ORDER BY 1`)
	d.ElementsMatch(columnsWithoutContent, analyzed)
}

func TestUpgradeClearsExistingStatistics(t *testing.T) {
	d := newTestDatabase(t)
	d.applyFirstRelease()
	d.exec(`
		INSERT INTO placements (object_id, key, state, inline)
		SELECT gen_random_uuid(), '', 'live', ('secret' || n)::bytea FROM generate_series(1, 200) n;
		INSERT INTO entries
		SELECT n::text::bytea, 'acme', 1, '', 0, false, '{secret}', '{}', '{}', '{}', '', '', title, title, '', title, false, false
		FROM generate_series(1, 200) n, CAST('secret' || n AS bytea) title;
		ANALYZE`)
	const findSecret = `
		SELECT tablename || '.' || attname FROM pg_stats s
		WHERE schemaname = 'public' AND s::text ~ ('secret|' || encode('secret', 'hex'))`
	d.Subset(d.queryStrings(findSecret), []string{"placements.inline", "entries.lookup", "entries_title_up.substr"})

	d.NoError(d.apply(files))
	d.Empty(d.queryStrings(findSecret))
	d.exec(`ANALYZE`)
	d.Empty(d.queryStrings(findSecret))
}

-- ANALYZE copies sampled values into pg_statistic, where no purge reaches them. So no column that a purge
-- erases may have statistics.
--
-- Before Postgres 18, an owner who is not a superuser can drop a column's statistics only by setting its type.
-- Setting the same type rewrites nothing, but would rebuild expression and partial indexes and check constraints
-- under an exclusive lock. Those are dropped here, and the next migration restores them without blocking.

-- +goose Up
SET LOCAL lock_timeout = '2s';
SET LOCAL statement_timeout = 0;

DROP INDEX entries_title_up, entries_title_down, entries_expiry;
ALTER TABLE placements DROP CONSTRAINT placements_one_place;
ALTER TABLE operations DROP CONSTRAINT operations_plan_while_staged;

-- +goose StatementBegin
DO $$
DECLARE
    -- The type of a column cannot be set while a view selects it.
    view_definition text := pg_get_viewdef('ruled_documents');
    target record;
BEGIN
    DROP VIEW ruled_documents;
    FOR target IN
        SELECT table_name, column_name, format_type(atttypid, atttypmod) AS type, attcollation, attstorage
        FROM (VALUES
            ('archive_entries', '{basis, report}'::text[]),
            ('documents', '{readers, writers, denied, connector_id}'),
            ('entries', '{readers, denied, terms, done, title_up, title_down, expiry, lookup}'),
            ('job_failures', '{reason}'),
            ('job_results', '{staged}'),
            ('jobs', '{job_order, error, outcome}'),
            ('links', '{field_path, relation, target}'),
            ('operations', '{plan, refusal}'),
            ('placements', '{inline}'),
            ('postings', '{term, title_up}'),
            ('rejections', '{error}'),
            ('renditions', '{name}'),
            ('revisions', '{tombstone_reason, structured_type, contents, changed_parts}'),
            ('search_blocks', '{first_term, last_term, postings}'),
            ('search_texts', '{sources, layout}')
        ) content (table_name, column_names)
        CROSS JOIN unnest(column_names) column_name
        JOIN pg_attribute ON attrelid = table_name::regclass AND attname = column_name
    LOOP
        EXECUTE format('ALTER TABLE %I ALTER %I TYPE %s %s', target.table_name, target.column_name, target.type,
            CASE WHEN target.attcollation <> 0 THEN 'COLLATE ' || target.attcollation::regcollation END);
        EXECUTE format('ALTER TABLE %I ALTER %I SET STATISTICS 0', target.table_name, target.column_name);
        -- Setting the type resets the storage mode.
        IF target.attstorage = 'e' THEN
            EXECUTE format('ALTER TABLE %I ALTER %I SET STORAGE EXTERNAL', target.table_name, target.column_name);
        END IF;
    END LOOP;
    EXECUTE 'CREATE VIEW ruled_documents AS ' || view_definition;
END $$;
-- +goose StatementEnd

ALTER TABLE placements
    ADD CONSTRAINT placements_one_place CHECK ((stack IS NULL) <> (inline IS NULL)) NOT VALID;
ALTER TABLE operations
    ADD CONSTRAINT operations_plan_while_staged CHECK ((state = 'staged') = (plan IS NOT NULL)) NOT VALID;

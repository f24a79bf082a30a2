-- Restores what the previous migration dropped, without blocking reads or writes.
-- An interrupted build leaves an invalid index, so each index is dropped first.

-- +goose NO TRANSACTION
-- +goose Up
DROP INDEX CONCURRENTLY IF EXISTS entries_title_up;
CREATE INDEX CONCURRENTLY entries_title_up ON entries (account_id, substr(title_up || call_number, 1, 2048));
ALTER INDEX entries_title_up ALTER 2 SET STATISTICS 0;

DROP INDEX CONCURRENTLY IF EXISTS entries_title_down;
CREATE INDEX CONCURRENTLY entries_title_down ON entries (account_id, substr(title_down || call_number, 1, 2048));
ALTER INDEX entries_title_down ALTER 2 SET STATISTICS 0;

DROP INDEX CONCURRENTLY IF EXISTS entries_expiry;
CREATE INDEX CONCURRENTLY entries_expiry ON entries (account_id, expiry) WHERE expiry <> '';

ALTER TABLE placements VALIDATE CONSTRAINT placements_one_place;
ALTER TABLE operations VALIDATE CONSTRAINT operations_plan_while_staged;

-- An index expression has statistics of its own, and ANALYZE can run between CREATE and ALTER.
-- This error code has the migration retried.
-- +goose StatementBegin
DO $$
BEGIN
    IF EXISTS (
        SELECT FROM pg_stats
        WHERE schemaname = current_schema AND tablename IN ('entries_title_up', 'entries_title_down')
    ) THEN
        RAISE serialization_failure USING MESSAGE = 'a title index was analyzed before its statistics were disabled';
    END IF;
END $$;
-- +goose StatementEnd

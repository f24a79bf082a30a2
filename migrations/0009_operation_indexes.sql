-- A row enters these once, when it settles. operations_staged has the others.
-- An interrupted build leaves an invalid index, so each index is dropped first.

-- +goose NO TRANSACTION
-- +goose Up
DROP INDEX CONCURRENTLY IF EXISTS operations_by_state;
CREATE INDEX CONCURRENTLY operations_by_state ON operations (account_id, state, staged_at) WHERE state <> 'staged';

DROP INDEX CONCURRENTLY IF EXISTS operations_by_document;
CREATE INDEX CONCURRENTLY operations_by_document ON operations (account_id, doc_id, staged_at) WHERE state <> 'staged';

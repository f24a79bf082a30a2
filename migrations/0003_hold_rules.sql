-- +goose Up
SET LOCAL lock_timeout = '2s';
SET LOCAL statement_timeout = 0;

-- A hold is on one document, or is a rule that each purge evaluates.
ALTER TABLE holds
    ALTER document_id DROP NOT NULL,
    ADD rule bytea, -- ListDocumentsRequest, in canonical form
    ADD CONSTRAINT holds_one_target CHECK ((document_id IS NULL) <> (rule IS NULL));
CREATE UNIQUE INDEX holds_rules_in_force ON holds (account_id, name, sha256(rule))
    WHERE rule IS NOT NULL AND released_at IS NULL;

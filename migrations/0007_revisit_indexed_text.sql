-- The first release indexed text that was written for a file which has since been replaced.
-- The indexer goes through the feed again, and reads only the documents whose searchable text differs.

-- +goose Up
SET LOCAL lock_timeout = '2s';
UPDATE search_indexes SET followed = 0;

-- +goose Up
SET LOCAL lock_timeout = '2s';

-- The major version of the Postgres whose stemmers made an account's terms.
CREATE FUNCTION postgres_major_version() RETURNS integer LANGUAGE sql STABLE
    RETURN current_setting('server_version_num')::integer / 10000;
ALTER TABLE search_indexes ADD stemmer_version integer NOT NULL DEFAULT postgres_major_version();

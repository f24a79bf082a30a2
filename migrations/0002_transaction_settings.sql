-- +goose Up

-- Overrides, for one transaction, the server's, database's or role's settings that would break a guarantee.
-- +goose StatementBegin
CREATE FUNCTION set_required_settings() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    -- is_erasure compares the text form of bytea columns.
    PERFORM set_config('bytea_output', 'hex', true);
    -- An acknowledged commit must be on disk. Every other value gives that, and may ask for more.
    IF current_setting('synchronous_commit') = 'off' THEN
        PERFORM set_config('synchronous_commit', 'on', true);
    END IF;
END $$;
-- +goose StatementEnd

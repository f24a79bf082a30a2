-- +goose Up
SET LOCAL lock_timeout = '2s';

ALTER TABLE jobs
    ADD paused boolean NOT NULL DEFAULT false,
    -- Null means that of the job's order, or else of its kind.
    ADD parallelism integer,
    -- Items a second; 0 means no limit. No item starts before throttled_until.
    ADD rate_limit double precision NOT NULL DEFAULT 0,
    ADD throttled_until timestamptz,
    -- How often those have been changed, when that last was, and how many items were done then.
    ADD control_version bigint NOT NULL DEFAULT 0,
    ADD controlled_at timestamptz,
    ADD controlled_count bigint NOT NULL DEFAULT 0;

ALTER TABLE job_failures ADD skipped boolean NOT NULL DEFAULT false;

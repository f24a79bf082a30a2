-- Ids compare as bytes, whatever the database's collation. Rows that every
-- save writes have no foreign key to accounts: all of an account's saves would
-- share-lock that one row.

CREATE TABLE accounts (
    account_id        text COLLATE "C" PRIMARY KEY,
    display_name      text NOT NULL,
    created_at        timestamptz NOT NULL DEFAULT now(),
    -- Counts the account's schema registrations.
    schema_generation bigint NOT NULL DEFAULT 0,
    -- Counts the account's ingest policies.
    policy_generation bigint NOT NULL DEFAULT 0,
    -- The drives of saves that name none.
    intake_drive      text COLLATE "C" NOT NULL DEFAULT 'intake',
    pipeline_drive    text COLLATE "C" NOT NULL DEFAULT 'pipeline',
    -- How long after its last save a document cannot be purged.
    retention_days    integer NOT NULL DEFAULT 0,
    -- Seals the tokens that hold counts, which would tell a caller of documents hidden from it.
    seal              uuid NOT NULL DEFAULT gen_random_uuid()
);

-- A storage namespace. From bucket to credentials_ref, the columns are an s3 stack's. They hold no secret.
CREATE TABLE stacks (
    stack           text PRIMARY KEY,
    kind            text NOT NULL,
    bucket          text NOT NULL,
    region          text NOT NULL,
    endpoint        text NOT NULL,
    credentials_ref text NOT NULL,
    -- The prefix of the store's own keys in it, the name of its marker there, and whether that has been written.
    root            text NOT NULL,
    binding         uuid NOT NULL DEFAULT gen_random_uuid(),
    bound           boolean NOT NULL DEFAULT false,
    -- Whether it has been a host's own.
    hosted          boolean NOT NULL DEFAULT false,
    -- Advances here and then in the stack, before bytes are deleted. A database whose count is lower has been restored.
    passes          bigint NOT NULL DEFAULT 0,
    -- Set once that has been seen. Then nothing is deleted from any stack.
    behind          boolean NOT NULL DEFAULT false,
    CONSTRAINT stacks_kind CHECK (kind IN ('s3', 'file', 'postgres'))
);

CREATE TABLE drives (
    drive_id         uuid PRIMARY KEY,
    account_id       text COLLATE "C" NOT NULL REFERENCES accounts,
    name             text COLLATE "C" NOT NULL,
    type             smallint NOT NULL,
    created_at       timestamptz NOT NULL DEFAULT now(),
    -- Begins every key.
    prefix           text NOT NULL,
    -- Null leaves either to the settings of the host that saves.
    stack            text REFERENCES stacks,
    inline_threshold bigint,
    CONSTRAINT drives_name UNIQUE (account_id, name)
);

-- A retained descriptor set.
CREATE TABLE schemas (
    account_id     text COLLATE "C" NOT NULL REFERENCES accounts,
    sha256         text COLLATE "C" NOT NULL,
    descriptor_set bytea NOT NULL,
    PRIMARY KEY (account_id, sha256)
);

-- Every registration of every type. The highest generation is the newest.
CREATE TABLE schema_types (
    account_id text COLLATE "C" NOT NULL,
    type_name  text COLLATE "C" NOT NULL,
    generation bigint NOT NULL,
    sha256     text COLLATE "C" NOT NULL,
    PRIMARY KEY (account_id, type_name, generation),
    FOREIGN KEY (account_id, sha256) REFERENCES schemas
);

-- Every ingest policy that an account has had, since a staged save keeps to the one that it began under.
CREATE TABLE policies (
    account_id text COLLATE "C" NOT NULL REFERENCES accounts,
    generation bigint NOT NULL,
    set_at     timestamptz NOT NULL DEFAULT now(),
    policy     bytea NOT NULL, -- IngestPolicy
    PRIMARY KEY (account_id, generation)
);

-- A call number and its current revision: the row that saves compare and set.
-- At revision 0 it has had only rejections.
CREATE TABLE documents (
    document_id      bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    account_id       text COLLATE "C" NOT NULL,
    graph_id         text COLLATE "C" NOT NULL,
    graph_address_id text COLLATE "C" NOT NULL,
    doc_id           text COLLATE "C" NOT NULL,
    revision         bigint NOT NULL DEFAULT 0,
    -- Revisions up to this one have been purged.
    purged_through   bigint NOT NULL DEFAULT 0,
    -- The access rules of the last CORE, as folded identities. Writers are among the readers.
    readers          text[] NOT NULL DEFAULT '{}',
    writers          text[] NOT NULL DEFAULT '{}',
    denied           text[] NOT NULL DEFAULT '{}',
    -- The last connector that a revision was made for.
    connector_id     text NOT NULL DEFAULT '',
    CONSTRAINT documents_call_number UNIQUE (account_id, graph_id, graph_address_id, doc_id),
    CONSTRAINT documents_no_blank_segment CHECK (
        btrim(account_id) <> '' AND btrim(graph_id) <> '' AND btrim(graph_address_id) <> '' AND btrim(doc_id) <> '')
) WITH (fillfactor = 50); -- A commit updates the rows that it has just inserted. With room beside them, no index changes.

-- The one rule of access, for every query about documents: allowed is readers or writers.
-- The planner inlines it, so it can use an index. The caller must be bound to the account.
CREATE FUNCTION permits(process boolean, identities text[], allowed text[], denied text[]) RETURNS boolean
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN process OR (allowed && identities AND NOT denied && identities);

-- Documents with the rules that govern them. Those of an archive's entry are its definition's.
CREATE VIEW ruled_documents AS
    SELECT d.document_id, d.account_id, d.graph_id, d.graph_address_id, d.doc_id, d.revision, d.purged_through, d.connector_id,
        coalesce(a.readers, d.readers) readers, coalesce(a.writers, d.writers) writers, coalesce(a.denied, d.denied) denied
    FROM documents d LEFT JOIN LATERAL (
        SELECT readers, writers, denied FROM documents
        WHERE starts_with(d.graph_id, 'archive:') AND account_id = d.account_id AND graph_id = 'archive-def:' || d.account_id
            AND graph_address_id = d.graph_address_id AND doc_id = d.graph_address_id LIMIT 1) a ON true;

-- Leave for a principal to write for an owner. The bindings may name an account before it exists.
CREATE TABLE grants (
    grant_id         uuid PRIMARY KEY,
    issuer           text NOT NULL,
    account_id       text COLLATE "C" NOT NULL,
    principal        text COLLATE "C" NOT NULL,
    graph_id         text COLLATE "C" NOT NULL,
    -- Empty for every node.
    graph_address_id text COLLATE "C" NOT NULL,
    -- Empty for a datasource.
    module_id        text COLLATE "C" NOT NULL,
    -- Empty for every connector.
    connector_id     text COLLATE "C" NOT NULL,
    allow_create     boolean NOT NULL,
    created_at       timestamptz NOT NULL DEFAULT now(),
    revoked_at       timestamptz
);
CREATE UNIQUE INDEX grants_in_force ON grants (account_id, principal, graph_id, graph_address_id, module_id, connector_id, allow_create)
    WHERE revoked_at IS NULL;
CREATE INDEX grants_by_account ON grants (account_id, grant_id);

-- The advisory lock that commits under a grant share, and its revocation takes alone.
CREATE FUNCTION grant_lock(grant_id uuid) RETURNS bigint LANGUAGE sql IMMUTABLE RETURN uuid_hash_extended(grant_id, 0);

-- A browser that has signed in, by the digest of its cookie.
CREATE TABLE sessions (
    sha256     bytea PRIMARY KEY,
    principal  text NOT NULL,
    expires_at timestamptz NOT NULL
);
CREATE INDEX sessions_expiry ON sessions (expires_at);

-- One accession.
CREATE TABLE revisions (
    document_id       bigint NOT NULL REFERENCES documents,
    revision          bigint NOT NULL,
    previous_revision bigint NOT NULL,
    committed_at      timestamptz NOT NULL,
    operation_id      text COLLATE "C" NOT NULL,
    caller            text NOT NULL,
    owner             bytea NOT NULL, -- SaveOwner
    -- Null for process authority.
    grant_id          uuid,
    verdict           smallint NOT NULL, -- ValidationStatus
    tombstone         boolean NOT NULL,
    tombstone_reason  text NOT NULL,
    -- What structured_data was admitted as, for the links that lead here.
    structured_type   text NOT NULL,
    contents          bytea NOT NULL, -- docket.storage.v1.Contents
    -- The objects of all its parts, if they are small enough to fetch with this row.
    prefetch          uuid[] NOT NULL,
    changed_parts     text[] NOT NULL,
    PRIMARY KEY (document_id, revision),
    CONSTRAINT revisions_point_backward CHECK (previous_revision >= 0 AND previous_revision < revision)
);
-- Compressing the manifest would be most of the cost of a small change to a large document.
ALTER TABLE revisions ALTER contents SET STORAGE EXTERNAL;

-- The next three tables are projections of current revisions, and can be rebuilt from their parts.
-- A call_number is the four segments, account first, with a zero byte between each two.

-- One row of a listing.
CREATE TABLE entries (
    call_number  bytea PRIMARY KEY,
    account_id   text COLLATE "C" NOT NULL,
    revision     bigint NOT NULL,
    owner        bytea NOT NULL, -- SaveOwner
    verdict      smallint NOT NULL, -- ValidationStatus
    tombstone    boolean NOT NULL,
    -- Copies of the document's.
    readers      text[] NOT NULL,
    denied       text[] NOT NULL,
    -- A digest of each value that a filter can ask for.
    terms        uuid[] NOT NULL,
    -- A digest of the name of each part that needs no work.
    done         uuid[] NOT NULL,
    -- These are bytes that sort as their values do, or the other way round.
    time_up      bytea NOT NULL,
    time_down    bytea NOT NULL,
    title_up     bytea,
    title_down   bytea,
    -- Empty without a date.
    expiry       bytea,
    lookup       bytea, -- LookupFields
    -- Whether CORE has a body, and whether the revision has raw files and no other text.
    bodied       boolean,
    bare         boolean NOT NULL
);
-- Ties go by call number, ascending, in each order. An index entry has room for only the start of a long title.
CREATE INDEX entries_time_up ON entries (account_id, time_up, call_number);
CREATE INDEX entries_time_down ON entries (account_id, time_down, call_number);
CREATE INDEX entries_title_up ON entries (account_id, substr(title_up || call_number, 1, 2048));
CREATE INDEX entries_title_down ON entries (account_id, substr(title_down || call_number, 1, 2048));
CREATE INDEX entries_expiry ON entries (account_id, expiry) WHERE expiry <> '';
CREATE INDEX entries_without_text ON entries (call_number) WHERE bare AND NOT bodied;

-- The entries that have each term, in the default order of a listing, with what sorts them in the others.
CREATE TABLE postings (
    term        uuid NOT NULL,
    call_number bytea NOT NULL,
    time_up     bytea NOT NULL,
    -- Only the start of the entry's.
    title_up    bytea NOT NULL,
    PRIMARY KEY (term, call_number) INCLUDE (time_up, title_up)
) WITH (autovacuum_vacuum_insert_scale_factor = 0.05); -- Until a row has been vacuumed, reading it from the index fetches its page too.

-- A static link. Its target is a digest of a call number, so nothing here changes with the target.
CREATE TABLE links (
    document_id     bigint NOT NULL,
    -- Its place among the links of its CORE.
    position        integer NOT NULL,
    call_number     bytea NOT NULL,
    field_path      text NOT NULL,
    ordinal         integer NOT NULL,
    relation        text NOT NULL,
    target          bytea NOT NULL,
    pinned_revision bigint NOT NULL,
    PRIMARY KEY (document_id, position)
);
CREATE INDEX links_backward ON links (target, call_number, position);

-- What an archive counts and lists its entries by.
CREATE TABLE archive_entries (
    account_id     text COLLATE "C" NOT NULL,
    archive        text COLLATE "C" NOT NULL,
    entry_id       text COLLATE "C" NOT NULL,
    document_id    bigint NOT NULL,
    deleted        boolean NOT NULL,
    versions       bigint NOT NULL,
    classification smallint NOT NULL, -- ClassificationState
    -- A digest of the original and of how it is to be read, or empty without one. The rest is about that basis.
    basis          text NOT NULL,
    -- ProcessingState: pending or running, and under which job. An entry that is pending under none awaits an automatic one.
    activity       smallint,
    job_id         bigint,
    -- How its last job ended, and whether that made all that can be made.
    outcome        smallint NOT NULL DEFAULT 0,
    report         bytea, -- Processing
    complete       boolean NOT NULL DEFAULT false,
    processing     smallint NOT NULL GENERATED ALWAYS AS (coalesce(activity, outcome)) STORED,
    PRIMARY KEY (account_id, archive, entry_id)
);
CREATE INDEX archive_entries_classification ON archive_entries (account_id, archive, classification, entry_id);
CREATE INDEX archive_entries_processing ON archive_entries (account_id, archive, processing, entry_id);
CREATE INDEX archive_entries_awaiting ON archive_entries (account_id, archive, entry_id) WHERE activity IS NOT NULL AND job_id IS NULL;

-- Each object that a version of an entry has had as a rendition.
CREATE TABLE renditions (
    document_id bigint NOT NULL,
    object_id   uuid NOT NULL,
    name        text COLLATE "C" NOT NULL,
    size        bigint NOT NULL,
    current     boolean NOT NULL,
    PRIMARY KEY (document_id, object_id)
);
CREATE INDEX renditions_current ON renditions (document_id) WHERE current;

-- Long work under an operation id, in an account or with none. Its workflow can be started again from here.
CREATE TABLE jobs (
    job_id       bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    account_id   text COLLATE "C" NOT NULL,
    operation_id text COLLATE "C" NOT NULL,
    kind         smallint NOT NULL, -- JobKind
    archive      text COLLATE "C" NOT NULL,
    entry_id     text COLLATE "C" NOT NULL,
    caller       text NOT NULL,
    automatic    boolean NOT NULL,
    job_order    bytea NOT NULL, -- docket.storage.v1.JobOrder
    state        smallint NOT NULL DEFAULT 1, -- JobState
    -- How far it has walked. An archive's job walks to find its items, and has null once it has them all.
    reached      text COLLATE "C" DEFAULT '',
    total        bigint NOT NULL DEFAULT 0,
    succeeded    bigint NOT NULL DEFAULT 0,
    skipped      bigint NOT NULL DEFAULT 0,
    failed       bigint NOT NULL DEFAULT 0,
    bytes        bigint NOT NULL DEFAULT 0,
    started_at   timestamptz NOT NULL DEFAULT now(),
    ended_at     timestamptz,
    -- These two may quote content.
    error        bytea, -- ItemError
    outcome      bytea, -- EntryOutcome
    CONSTRAINT jobs_operation UNIQUE (account_id, operation_id)
);
CREATE INDEX jobs_newest ON jobs (account_id, job_id);
CREATE INDEX jobs_running ON jobs (account_id, job_id) WHERE state = 1;
CREATE INDEX jobs_automatic ON jobs (ended_at) WHERE automatic;
CREATE INDEX jobs_entry ON jobs (account_id, archive, entry_id) WHERE entry_id <> '';

-- An entry that a running job has yet to finish with.
CREATE TABLE job_items (
    job_id   bigint NOT NULL,
    entry_id text COLLATE "C" NOT NULL,
    -- Which of the job's parallel steps has taken it, and the revision that it works from.
    lane     integer,
    revision bigint,
    PRIMARY KEY (job_id, entry_id)
);

-- What a bridge has made for an item. The row answers for its objects until the item is settled.
CREATE TABLE job_results (
    job_id   bigint NOT NULL,
    entry_id text COLLATE "C" NOT NULL,
    bridge   text NOT NULL,
    staged   bytea NOT NULL, -- docket.storage.v1.Staged
    objects  uuid[] NOT NULL,
    PRIMARY KEY (job_id, entry_id, bridge)
);

-- A reason may quote content.
CREATE TABLE job_failures (
    job_id      bigint NOT NULL REFERENCES jobs ON DELETE CASCADE,
    entry_id    text COLLATE "C" NOT NULL,
    reason      text NOT NULL,
    document_id bigint,
    PRIMARY KEY (job_id, entry_id)
);
CREATE INDEX job_failures_entry ON job_failures (entry_id);

-- A purge's receipt. Its job, under the same id, deletes the bytes.
CREATE TABLE purges (
    account_id text COLLATE "C" NOT NULL,
    purge_id   text COLLATE "C" NOT NULL,
    -- Its name in a stack's log of purges.
    log_name   text COLLATE "C" NOT NULL UNIQUE,
    receipt    bytea NOT NULL, -- PurgeReceipt
    PRIMARY KEY (account_id, purge_id)
);

-- A hold on an archive is one on its definition.
CREATE TABLE holds (
    hold_id     bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    account_id  text COLLATE "C" NOT NULL,
    document_id bigint NOT NULL REFERENCES documents,
    name        text COLLATE "C" NOT NULL,
    reason      text NOT NULL,
    placed_by   text NOT NULL,
    placed_at   timestamptz NOT NULL DEFAULT now(),
    released_by text,
    released_at timestamptz
);
CREATE UNIQUE INDEX holds_in_force ON holds (document_id, name) WHERE released_at IS NULL;
CREATE INDEX holds_by_document ON holds (document_id);
CREATE INDEX holds_by_account ON holds (account_id, hold_id);

CREATE TABLE retentions (
    document_id bigint PRIMARY KEY REFERENCES documents,
    until       timestamptz NOT NULL
);

-- A key that has no placement.
CREATE TABLE strays (
    stack          text NOT NULL REFERENCES stacks,
    key            text COLLATE "C" NOT NULL,
    first_seen     timestamptz NOT NULL DEFAULT now(),
    -- The last job that has listed it, and the first that has done so in a complete inventory.
    seen_by        bigint NOT NULL,
    inventoried_by bigint,
    PRIMARY KEY (stack, key)
);

-- Some bytes, by size and digest.
CREATE TABLE objects (
    object_id   uuid PRIMARY KEY,
    account_id  text COLLATE "C" NOT NULL,
    size        bigint NOT NULL,
    sha256      bytea NOT NULL,
    -- The 32-byte SHA-256 state after each MiB that more bytes follow.
    checkpoints bytea NOT NULL
);
ALTER TABLE objects ALTER checkpoints SET STORAGE EXTERNAL;

-- One physical copy of an object. A reserved placement comes before its object's
-- row, because the digest is not known until the bytes are written.
CREATE TABLE placements (
    object_id   uuid NOT NULL,
    key         text COLLATE "C" NOT NULL,
    -- Null for a copy that is inline.
    stack       text REFERENCES stacks,
    state       text NOT NULL,
    lease_until timestamptz,
    inline      bytea,
    PRIMARY KEY (object_id, key),
    CONSTRAINT placements_state CHECK (state IN ('reserved', 'live', 'doomed')),
    CONSTRAINT placements_one_place CHECK ((stack IS NULL) <> (inline IS NULL)),
    CONSTRAINT placements_leased CHECK ((state = 'reserved') = (lease_until IS NOT NULL))
) WITH (toast_tuple_target = 8160);
-- Uncompressed, so that reading a range fetches only that range.
ALTER TABLE placements ALTER inline SET STORAGE EXTERNAL;
CREATE INDEX placements_unsettled ON placements (state, object_id, key) WHERE state <> 'live';
CREATE INDEX placements_in_stack ON placements (stack, key) WHERE stack IS NOT NULL;

-- The revision at which a document came to hold an object. Carrying it adds no row.
CREATE TABLE object_references (
    document_id bigint NOT NULL,
    revision    bigint NOT NULL,
    object_id   uuid NOT NULL REFERENCES objects,
    PRIMARY KEY (document_id, revision, object_id)
);
CREATE INDEX object_references_object ON object_references (object_id);

-- A purge covers every revision that could carry an object, so the references that it leaves are these.
CREATE VIEW live_references AS
    SELECT * FROM object_references r WHERE revision > (SELECT purged_through FROM documents WHERE document_id = r.document_id);

-- An operation id, its latest attempt and its outcome.
CREATE TABLE operations (
    account_id        text COLLATE "C" NOT NULL,
    operation_id      text COLLATE "C" NOT NULL,
    kind              text NOT NULL,
    state             text NOT NULL,
    -- Operations that are staged together share an attempt, and so a workflow.
    attempt           uuid NOT NULL,
    attempt_number    integer NOT NULL,
    workflow_id       text NOT NULL,
    caller            text NOT NULL,
    graph_id          text COLLATE "C" NOT NULL,
    graph_address_id  text COLLATE "C" NOT NULL,
    doc_id            text COLLATE "C" NOT NULL,
    expected_revision bigint NOT NULL,
    owner             bytea NOT NULL, -- SaveOwner
    intent            bytea NOT NULL, -- docket.storage.v1.Intent
    plan              bytea, -- docket.storage.v1.Plan
    -- The objects that the attempt staged, until it settles.
    objects           uuid[],
    staged_at         timestamptz NOT NULL,
    deadline          timestamptz NOT NULL,
    settled_at        timestamptz,
    -- The revision committed. If it is the expected one, nothing changed.
    revision          bigint,
    -- Why it was rejected or withdrawn: an ItemError that quotes no content.
    refusal           bytea,
    PRIMARY KEY (account_id, operation_id),
    CONSTRAINT operations_state CHECK (state IN ('staged', 'committed', 'rejected', 'withdrawn')),
    CONSTRAINT operations_plan_while_staged CHECK ((state = 'staged') = (plan IS NOT NULL)),
    CONSTRAINT operations_committed_revision CHECK ((state = 'committed') = (revision IS NOT NULL))
);
CREATE INDEX operations_staged ON operations (attempt) WHERE state = 'staged';
CREATE INDEX operations_withdrawn ON operations (settled_at) WHERE state = 'withdrawn';

-- A rejection's messages quote content, so they stand apart from the outcome, where they can be erased.
CREATE TABLE rejections (
    account_id   text COLLATE "C" NOT NULL,
    operation_id text COLLATE "C" NOT NULL,
    -- The documents that the save wrote or sourced.
    document_ids bigint[] NOT NULL,
    error        bytea NOT NULL, -- ItemError
    PRIMARY KEY (account_id, operation_id)
);
CREATE INDEX rejections_documents ON rejections USING gin (document_ids);

-- What has happened to a document, and is not yet in the feed. A commit cannot number its
-- event, since a number drawn before the commit could become visible after a higher one.
CREATE TABLE events (
    event_id    bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    account_id  text COLLATE "C" NOT NULL,
    kind        smallint NOT NULL, -- EventKind
    document_id bigint NOT NULL,
    revision    bigint NOT NULL,
    at          timestamptz NOT NULL
);

-- Each account's events, numbered from 1 with no gap, and the last number.
CREATE TABLE feed (
    account_id  text COLLATE "C" NOT NULL,
    sequence    bigint NOT NULL,
    kind        smallint NOT NULL, -- EventKind
    document_id bigint NOT NULL,
    revision    bigint NOT NULL,
    at          timestamptz NOT NULL,
    PRIMARY KEY (account_id, sequence)
);
CREATE TABLE feed_heads (
    account_id text COLLATE "C" PRIMARY KEY,
    head       bigint NOT NULL
) WITH (fillfactor = 50);

-- Who could read a document when it was purged through a revision, as digests. They are told of the purge.
CREATE TABLE purged_rules (
    document_id bigint NOT NULL,
    through     bigint NOT NULL,
    readers     text[] NOT NULL,
    denied      text[] NOT NULL,
    PRIMARY KEY (document_id, through)
);
CREATE FUNCTION digests(identities text[]) RETURNS text[] LANGUAGE sql STABLE
    RETURN ARRAY(SELECT encode(sha256(convert_to(identity, 'UTF8')), 'base64') FROM unnest(identities) identity);

-- The next four tables are the search index, which can be rebuilt from stored parts. It holds digests of words, and no text.

-- How far an account's index has followed its feed, and until when one copy has it in hand.
CREATE TABLE search_indexes (
    account_id   text COLLATE "C" PRIMARY KEY,
    followed     bigint NOT NULL DEFAULT 0,
    next_text    bigint NOT NULL DEFAULT 0,
    leased_until timestamptz NOT NULL DEFAULT '-infinity'
) WITH (fillfactor = 50);

-- The words of a document, as they were once indexed. The row stays for as long as a segment has them.
CREATE TABLE search_texts (
    account_id  text COLLATE "C" NOT NULL,
    text_id     bigint NOT NULL,
    call_number bytea NOT NULL,
    -- The last revision known to have them; null once one has others.
    revision    bigint,
    weight      bigint NOT NULL,
    -- A digest of the objects that they were read from.
    sources     bytea NOT NULL,
    layout      bytea NOT NULL, -- docket.storage.v1.TextLayout
    -- Set if some are missing: when to read them again, or infinity.
    retry_at    timestamptz,
    PRIMARY KEY (account_id, text_id)
);
CREATE INDEX search_texts_document ON search_texts (call_number);
CREATE INDEX search_texts_partial ON search_texts (account_id, retry_at) WHERE retry_at IS NOT NULL;

-- The postings of a range of an account's texts.
CREATE TABLE search_segments (
    segment_id  bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    account_id  text COLLATE "C" NOT NULL,
    first_text  bigint NOT NULL,
    last_text   bigint NOT NULL,
    size        bigint NOT NULL,
    -- The sum of its texts' weights, and the share of those that no revision has any more.
    weight      bigint NOT NULL,
    dead_weight bigint NOT NULL DEFAULT 0,
    languages   text[] NOT NULL,
    UNIQUE (account_id, first_text)
);

-- A segment's postings for a range of terms.
CREATE TABLE search_blocks (
    segment_id bigint NOT NULL,
    first_term bigint NOT NULL,
    last_term  bigint NOT NULL,
    postings   bytea NOT NULL,
    PRIMARY KEY (segment_id, last_term)
) WITH (toast_tuple_target = 8160);
ALTER TABLE search_blocks ALTER postings SET STORAGE EXTERNAL;

CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION '% on % breaks %', TG_OP, TG_TABLE_NAME, TG_NAME
        USING ERRCODE = 'integrity_constraint_violation', CONSTRAINT = TG_NAME;
END $$;

-- Whether a change is a purge's, which blanks what could quote content.
CREATE FUNCTION is_erasure(old revisions, new revisions) RETURNS boolean LANGUAGE sql STABLE
    RETURN to_jsonb(new) = to_jsonb(old) || '{"contents": "\\x", "prefetch": [], "changed_parts": [], "tombstone_reason": "", "structured_type": ""}'
        AND old.revision <= (SELECT purged_through FROM documents WHERE document_id = old.document_id);

CREATE TRIGGER revisions_immutable BEFORE UPDATE ON revisions FOR EACH ROW
    WHEN (NOT is_erasure(OLD, NEW)) EXECUTE FUNCTION refuse_change();
CREATE TRIGGER revisions_immutable_rows BEFORE DELETE OR TRUNCATE ON revisions
    EXECUTE FUNCTION refuse_change();
CREATE TRIGGER feed_immutable BEFORE UPDATE OR DELETE OR TRUNCATE ON feed
    EXECUTE FUNCTION refuse_change();
CREATE TRIGGER purges_immutable BEFORE UPDATE OR DELETE OR TRUNCATE ON purges
    EXECUTE FUNCTION refuse_change();
CREATE TRIGGER holds_kept BEFORE DELETE OR TRUNCATE ON holds
    EXECUTE FUNCTION refuse_change();
CREATE TRIGGER holds_only_released BEFORE UPDATE ON holds FOR EACH ROW
    WHEN (to_jsonb(OLD) <> to_jsonb(NEW) || '{"released_at": null, "released_by": null}') EXECUTE FUNCTION refuse_change();
CREATE TRIGGER retentions_only_extended BEFORE UPDATE ON retentions FOR EACH ROW
    WHEN (NEW.until < OLD.until) EXECUTE FUNCTION refuse_change();
CREATE TRIGGER references_immutable BEFORE UPDATE OR DELETE OR TRUNCATE ON object_references
    EXECUTE FUNCTION refuse_change();
CREATE TRIGGER schemas_immutable BEFORE UPDATE OR DELETE OR TRUNCATE ON schemas
    EXECUTE FUNCTION refuse_change();
CREATE TRIGGER policies_immutable BEFORE UPDATE OR DELETE OR TRUNCATE ON policies
    EXECUTE FUNCTION refuse_change();
CREATE TRIGGER objects_immutable BEFORE UPDATE ON objects
    EXECUTE FUNCTION refuse_change();
CREATE TRIGGER outcomes_immutable BEFORE UPDATE OR DELETE ON operations FOR EACH ROW
    WHEN (OLD.state IN ('committed', 'rejected')) EXECUTE FUNCTION refuse_change();
CREATE TRIGGER outcomes_kept BEFORE TRUNCATE ON operations
    EXECUTE FUNCTION refuse_change();
CREATE TRIGGER grants_kept BEFORE DELETE OR TRUNCATE ON grants
    EXECUTE FUNCTION refuse_change();
CREATE TRIGGER grants_only_revoked BEFORE UPDATE ON grants FOR EACH ROW
    WHEN (to_jsonb(OLD) <> to_jsonb(NEW) || '{"revoked_at": null}') EXECUTE FUNCTION refuse_change();
CREATE TRIGGER doomed_is_final BEFORE UPDATE ON placements FOR EACH ROW
    WHEN (OLD.state = 'doomed' AND NEW.state <> 'doomed') EXECUTE FUNCTION refuse_change();

-- Begins the store's transactions. The settings last for one transaction, so they
-- hold behind a pooler too. The timeouts keep a frozen copy from holding a row.
-- The statements join a few keys to big tables: they are planned once, and that
-- plan must still use the indexes after a table that was empty has grown.
CREATE FUNCTION by_key() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM set_config('lock_timeout', '5s', true),
            set_config('idle_in_transaction_session_timeout', '10s', true),
            set_config('plan_cache_mode', 'force_generic_plan', true),
            set_config('enable_seqscan', 'off', true),
            set_config('enable_hashjoin', 'off', true),
            set_config('enable_mergejoin', 'off', true),
            set_config('jit', 'off', true),
            -- A batch's arrays would spill to disk.
            set_config('work_mem', '32MB', true);
END $$;

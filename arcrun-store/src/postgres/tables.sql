-- Users' text is `bytea`, since `text` holds no NUL and has the database's encoding. A `name`, a `shelf`, a `page`, a `type` and
-- a `lane` are hashes, so that a text of any length can be indexed, and each look-up has one index that fits it.

CREATE TABLE arcrun.store_format (
    version       integer NOT NULL,
    oldest_reader integer NOT NULL, -- a version that only adds to the schema leaves this as it was
    schema        name NOT NULL     -- the one that the functions name
);

CREATE TABLE arcrun.executions (
    name        bytea PRIMARY KEY,
    place       bigint GENERATED ALWAYS AS IDENTITY,
    namespace   bytea NOT NULL,
    id          bytea NOT NULL,
    incarnation bytea NOT NULL,
    workflow    bytea NOT NULL,
    needs       bytea[],          -- NULL if no worker may adopt it
    lane        bytea NOT NULL,   -- 16 bytes each for its namespace, its workflow and its needs
    created_at  bigint NOT NULL,
    updated_at  bigint NOT NULL,
    status      text NOT NULL,
    wake_at     bigint,
    length      bigint NOT NULL,
    token       bigint NOT NULL,
    lease_until bigint,           -- NULL once released, and 0 if given up
    unread      integer NOT NULL DEFAULT 0,
    due_at      bigint,
    summary     bytea NOT NULL
-- Room on each page lets a commit update its row without touching an index.
) WITH (fillfactor = 80, autovacuum_vacuum_scale_factor = 0.02);
CREATE INDEX executions_by_age ON arcrun.executions (namespace, place);
CREATE INDEX executions_by_status ON arcrun.executions (namespace, status, place);
CREATE INDEX executions_by_workflow ON arcrun.executions (namespace, workflow, place);
CREATE INDEX executions_by_time ON arcrun.executions (namespace, created_at) INCLUDE (status, workflow);
CREATE INDEX executions_by_lane ON arcrun.executions (lane, due_at, place) WHERE due_at IS NOT NULL;
CREATE INDEX executions_with_messages ON arcrun.executions (unread) WHERE unread > 0;

CREATE TABLE arcrun.records (
    execution bigint,
    position  bigint,
    head      bytea NOT NULL,
    payload   bytea NOT NULL,
    PRIMARY KEY (execution, position)
);

CREATE TABLE arcrun.inbox (
    execution bigint,
    name      bytea,
    place     bigint GENERATED ALWAYS AS IDENTITY,
    id        bytea NOT NULL,
    stamp     bytea NOT NULL,
    body      bytea,              -- NULL once read
    PRIMARY KEY (execution, name)
);
CREATE INDEX inbox_unread ON arcrun.inbox (execution, place) WHERE body IS NOT NULL;

CREATE TABLE arcrun.blocks (
    name          bytea PRIMARY KEY,
    place         bigint GENERATED ALWAYS AS IDENTITY,
    shelf         bytea NOT NULL, -- its namespace and kind
    page          bytea NOT NULL,
    type          bytea NOT NULL,
    namespace     bytea NOT NULL,
    kind          bytea NOT NULL,
    id            bytea NOT NULL,
    document_type bytea NOT NULL,
    page_name     bytea NOT NULL,
    created_at    bigint NOT NULL,
    word_count    integer NOT NULL,
    tags          bytea[] NOT NULL,
    metadata      bytea NOT NULL, -- a JSON object
    content       bytea NOT NULL,
    words         bigint[]        -- hashes, with repeats
) WITH (autovacuum_vacuum_scale_factor = 0.02);
CREATE INDEX blocks_by_age ON arcrun.blocks (shelf, place);
CREATE INDEX blocks_by_page ON arcrun.blocks (page, place);
CREATE INDEX blocks_by_type ON arcrun.blocks (type, place);
CREATE INDEX blocks_by_word ON arcrun.blocks USING gin (words) WHERE words IS NOT NULL;

-- Words in braces are filled in for each database. {heap} tables hold sealed rows, which must never move (see
-- sqlite.py); {clustered} tables are kept in key order.

-- The only table that belongs to no tenant. It has one row.
CREATE TABLE mv_store (
    store_id TEXT NOT NULL PRIMARY KEY,
    format_version {int} NOT NULL,
    first_master TEXT NOT NULL
) {clustered};

-- The end of a tenant's ledger. Writers lock this row.
CREATE TABLE mv_heads (
    tenant TEXT NOT NULL PRIMARY KEY,
    state {bytes} NOT NULL,
    mac {bytes} NOT NULL
) {clustered};

CREATE TABLE mv_keys (
    tenant TEXT NOT NULL,
    owner TEXT NOT NULL,
    epoch {int} NOT NULL,
    master TEXT NOT NULL,
    sealed {bytes} NOT NULL,
    PRIMARY KEY (tenant, owner, epoch)
) {heap};

CREATE TABLE mv_names (
    tenant TEXT NOT NULL,
    id TEXT NOT NULL,
    kind TEXT NOT NULL,
    lookup {bytes} NOT NULL,
    sealed {bytes} NOT NULL,
    PRIMARY KEY (tenant, id)
) {heap};
CREATE INDEX mv_names_by_lookup ON mv_names (tenant, kind, lookup);

-- kind, space and subject repeat the header, to be indexed. The last episode of a commit has a signature.
CREATE TABLE mv_episodes (
    tenant TEXT NOT NULL,
    seq {int} NOT NULL,
    kind TEXT NOT NULL,
    space TEXT NOT NULL,
    subject TEXT NOT NULL,
    header {bytes} NOT NULL,
    signing_epoch {int},
    signature {bytes},
    PRIMARY KEY (tenant, seq)
) {heap};
CREATE INDEX mv_episodes_by_space ON mv_episodes (tenant, space, kind, seq);
CREATE INDEX mv_episodes_by_subject ON mv_episodes (tenant, subject, seq);

CREATE TABLE mv_bodies (
    tenant TEXT NOT NULL,
    seq {int} NOT NULL,
    sealed {bytes} NOT NULL,
    receipt {bytes} NOT NULL,
    PRIMARY KEY (tenant, seq)
) {heap};

CREATE TABLE mv_requests (
    tenant TEXT NOT NULL,
    request TEXT NOT NULL,
    seq {int} NOT NULL,
    PRIMARY KEY (tenant, request)
) {clustered};

-- A row holds the events of one commit, which are numbered up to last_seq.
CREATE TABLE mv_outbox (
    tenant TEXT NOT NULL,
    last_seq {int} NOT NULL,
    created_us {int} NOT NULL,
    sealed {bytes} NOT NULL,
    PRIMARY KEY (tenant, last_seq)
) {heap};

-- How far each sink has come, and which process is delivering to it now. Its address and secret are never stored.
CREATE TABLE mv_sinks (
    tenant TEXT NOT NULL,
    name TEXT NOT NULL,
    last_seq {int} NOT NULL,
    attempts {int} NOT NULL,
    reason TEXT,
    retry_us {int} NOT NULL,
    holder TEXT,
    lease_us {int} NOT NULL,
    PRIMARY KEY (tenant, name)
) {clustered};

-- Each has its own copy of the event, which outlives the outbox's. actor, space and memory repeat its opaque ids, so
-- that an erasure can find it.
CREATE TABLE mv_dead_letters (
    tenant TEXT NOT NULL,
    sink TEXT NOT NULL,
    seq {int} NOT NULL,
    attempts {int} NOT NULL,
    reason TEXT NOT NULL,
    failed_us {int} NOT NULL,
    queued {int} NOT NULL,
    actor TEXT,
    space TEXT,
    memory TEXT,
    sealed {bytes} NOT NULL,
    PRIMARY KEY (tenant, sink, seq)
) {heap};
CREATE INDEX mv_dead_letters_queued ON mv_dead_letters (tenant, sink, queued, seq);

-- Frames and outcomes belong to their owner's own space, and lie in immutable blocks. The manifest lists them.
CREATE TABLE mv_frame_shelves (
    tenant TEXT NOT NULL,
    space TEXT NOT NULL,
    mac {bytes} NOT NULL,
    manifest {bytes} NOT NULL,
    PRIMARY KEY (tenant, space)
) {heap};

-- These rows come and go, so they are padded as those of mv_segments are.
CREATE TABLE mv_frame_blocks (
    tenant TEXT NOT NULL,
    space TEXT NOT NULL,
    block {int} NOT NULL,
    part TEXT NOT NULL,
    padding {bytes} NOT NULL,
    sealed {bytes} NOT NULL,
    PRIMARY KEY (tenant, space, block, part)
) {heap};

-- Tells an erasure where to look: the blocks of `space` may name memories of `source`, or its owner as a user.
CREATE TABLE mv_frame_sources (
    tenant TEXT NOT NULL,
    source TEXT NOT NULL,
    space TEXT NOT NULL,
    PRIMARY KEY (tenant, source, space)
) {clustered};
CREATE INDEX mv_frame_sources_by_space ON mv_frame_sources (tenant, space);

-- Keyed hashes of outcomes' ids, to recognise one that is delivered again.
CREATE TABLE mv_outcome_ids (
    tenant TEXT NOT NULL,
    space TEXT NOT NULL,
    lookup TEXT NOT NULL,
    at_ms {int} NOT NULL,
    PRIMARY KEY (tenant, space, lookup)
) {clustered};

-- When each erased name's opaque id went, so that frames which were waiting in a queue by then are not stored.
CREATE TABLE mv_erased_names (
    tenant TEXT NOT NULL,
    id TEXT NOT NULL,
    erased_ns {int} NOT NULL,
    PRIMARY KEY (tenant, id)
) {clustered};

-- id is a keyed hash of the token. What it grants is sealed under id and actor, an opaque id that lets erasure find it.
CREATE TABLE mv_tokens (
    tenant TEXT NOT NULL,
    id TEXT NOT NULL,
    actor TEXT NOT NULL,
    sealed {bytes} NOT NULL,
    PRIMARY KEY (tenant, id)
) {heap};

-- The messages that await the extractor, with the seq of their first episode, and who is working on each now. thread is
-- a keyed hash of what the messages of one batch share: their space, their thread and whose facts they give.
CREATE TABLE mv_extractions (
    tenant TEXT NOT NULL,
    memory TEXT NOT NULL,
    seq {int} NOT NULL,
    thread TEXT NOT NULL,
    attempts {int} NOT NULL,
    holder TEXT,
    lease_us {int} NOT NULL,
    PRIMARY KEY (tenant, memory)
) {clustered};

-- The tables below are derived from the ledger.

CREATE TABLE mv_tombstones (
    tenant TEXT NOT NULL,
    seq {int} NOT NULL,
    mac {bytes} NOT NULL,
    PRIMARY KEY (tenant, seq)
) {clustered};

CREATE TABLE mv_tags (
    tenant TEXT NOT NULL,
    tag TEXT NOT NULL,
    seq {int} NOT NULL,
    PRIMARY KEY (tenant, tag, seq)
) {clustered};
CREATE INDEX mv_tags_by_seq ON mv_tags (tenant, seq);

CREATE TABLE mv_expiries (
    tenant TEXT NOT NULL,
    seq {int} NOT NULL,
    expires_us {int} NOT NULL,
    PRIMARY KEY (tenant, seq)
) {clustered};

CREATE TABLE mv_vectors (
    tenant TEXT NOT NULL,
    seq {int} NOT NULL,
    space TEXT NOT NULL,
    epoch {int} NOT NULL,
    sealed {bytes} NOT NULL,
    PRIMARY KEY (tenant, seq)
) {heap};

-- A segment indexes the space's memories with after_seq < seq <= last_seq. These rows come and go, so a page of
-- padding pushes the sealed bytes into overflow pages, which SQLite never copies and zeroes when it frees them.
CREATE TABLE mv_segments (
    tenant TEXT NOT NULL,
    space TEXT NOT NULL,
    after_seq {int} NOT NULL,
    last_seq {int} NOT NULL,
    entries {int} NOT NULL,
    stamp TEXT NOT NULL,
    epoch {int} NOT NULL,
    padding {bytes} NOT NULL,
    sealed {bytes} NOT NULL,
    PRIMARY KEY (tenant, space, last_seq)
) {heap};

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

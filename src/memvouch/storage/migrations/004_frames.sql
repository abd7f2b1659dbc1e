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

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

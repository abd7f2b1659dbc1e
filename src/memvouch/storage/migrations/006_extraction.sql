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

-- The zone of the machine that created the store. Stores of format 1 were all read in UTC.
ALTER TABLE mv_store ADD COLUMN timezone TEXT NOT NULL DEFAULT 'UTC';

-- The nodes of each tenant's two sealed sets, whose roots are in its head: see sealed_set.py. The tree "lookups" is
-- derived from the ledger, and the tree "register" is not.
CREATE TABLE mv_nodes (
    tenant TEXT NOT NULL,
    tree TEXT NOT NULL,
    id {int} NOT NULL,
    sealed {bytes} NOT NULL,
    PRIMARY KEY (tenant, tree, id)
) {heap};

-- All that stays of a deleted tenant: see ledger/deletion.py.
CREATE TABLE mv_deletions (
    tenant TEXT NOT NULL,
    generation {int} NOT NULL,
    sealed {bytes} NOT NULL,
    PRIMARY KEY (tenant, generation)
) {heap};

-- The machines that keep a journal: see ledger/machines.py. Their tenant is the empty name.
CREATE TABLE mv_machines (
    tenant TEXT NOT NULL,
    id TEXT NOT NULL,
    sealed {bytes} NOT NULL,
    PRIMARY KEY (tenant, id)
) {heap};

-- Nothing vouched for these. They are packed again as they are needed.
DELETE FROM mv_segments;

-- Here the rows are converted.

DROP TABLE mv_tags;
DROP TABLE mv_expiries;
DROP TABLE mv_requests;
DROP TABLE mv_frame_sources;
DROP INDEX mv_names_by_lookup;
ALTER TABLE mv_names DROP COLUMN lookup;

-- Episodes are found through the lookups. Only the journal, which may have no key, still asks for some by SQL.
DROP INDEX mv_episodes_by_space;
DROP INDEX mv_episodes_by_subject;
ALTER TABLE mv_episodes DROP COLUMN space;
ALTER TABLE mv_episodes DROP COLUMN subject;
CREATE INDEX mv_restores ON mv_episodes (tenant, seq) WHERE kind = 'restore';

-- id is a keyed hash of the token. What it grants is sealed under id and actor, an opaque id that lets erasure find it.
CREATE TABLE mv_tokens (
    tenant TEXT NOT NULL,
    id TEXT NOT NULL,
    actor TEXT NOT NULL,
    sealed {bytes} NOT NULL,
    PRIMARY KEY (tenant, id)
) {heap};

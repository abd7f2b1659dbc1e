"""The search index of each space: how it lies in memory, how it is stored, and how it keeps up with the ledger.

Everything here is derived from the ledger and can be built again. How hits are ranked belongs in `search`.

- In memory, with no I/O: `space_index` (open it first), which is made of each `segment`, whose entries have
  `columns`, `vectors` and `statements`. `space_vectors` searches the vectors of them all. `current_version` decides
  which version of a memory is current, for the ledger's reader too.
- In the database: `stored_segments` and `stored_vectors`. `backfill` makes the vectors that come late.
- Between the two: `cache` loads indexes and catches them up, and `catalog` is what the rest of the engine holds.
"""

"""A tenant's ledger: the hash chain of episodes that is the source of truth, and the proofs that are drawn from it.

Code above this package reads through a `View` and writes through a `UnitOfWork`, so open `view.py` and `work.py` first:

    with ledger.view() as view:
        versions = list(view.about(MemoryBody, memory_id))

    ledger.commit(lambda work: work.append(body, Claims(), op="create", space=space, subject=work.new_id()))

To check the guarantees, start with the rules in `verify.py`. Each mechanism states its own invariants:

| Guarantee                                    | Where                                       |
|----------------------------------------------|---------------------------------------------|
| A changed or forged episode is noticed       | `episode.py`, `head.py`, `signing.py`       |
| A read is complete, or else refused          | `view.py`, `lookups.py`, `register.py`      |
| A database that was rolled back is noticed   | `anchor.py`                                 |
| Restoring a backup does not undo an erasure  | `journal.py`, `machines.py`                 |
| A deleted tenant is told from a lost one     | `deletion.py`                               |
| A commit is atomic, and on disk on return    | `ledger.py`, `group_commit.py`, `outbox.py` |

Who may read or write, and what a record means, are decided above this package. Databases and keys lie below it, in
`storage`.
"""

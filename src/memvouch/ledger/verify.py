"""Verifying a whole ledger. Damage is reported, never raised.

Only the keys, the anchor and the caller's checkpoint are trusted. Any row of the database may have been changed,
removed, added or replaced by an older one, so every row is read afresh, past any cache. A ledger is sound if all these
rules hold. Each is followed by the codes of the problems that breaking it gives.

The end of the ledger

1. The key file still holds the master keys, the head has a valid keyed hash, and the database's file is intact. If not,
   nothing else can be checked. (`key_missing`, `head_changed`, `database_damaged`)
2. The ledger continues from the anchor, and from the furthest head that this process has seen. (`chain_rolled_back`)
3. If a checkpoint is given, this store signed it, and the chain holds the episode that it names. (`checkpoint_invalid`,
   `chain_truncated`)

The chain. These rules need no body, so erasure takes nothing from them.

4. The episodes are numbered from 1 to the head's `seq`, with none missing and none outside. (`episode_not_found`,
   `chain_truncated`, `episode_forged`)
5. Each header can be read, and is filed under its own number and kind. (`invalid_episode`, `episode_reordered`,
   `episode_moved`)
6. Each header holds the hash of the one before it, and the head holds the hash of the last. (`invalid_episode`)
7. The last episode is signed, and every commit's signature is valid. (`signature_invalid`)

What depends on the chain

8. An episode that no erasure names has the body that its header commits to, and its own receipt.
   (`body_missing`, `body_changed`, `receipt_changed`)
9. An episode that an erasure names has no body. (`erased_body_restored`)
10. The tombstones and the lookups are exactly those that the chain and the bodies call for. (`derived_row_changed`)
11. Every actor and space that a header mentions has its name, unless an erasure took it. No erased name is back.
    (`name_changed`)
12. No body, tombstone or vector belongs to an episode outside the chain. (`episode_forged`)
13. Every key, name, event and node of the register opens. (`key_damaged`, `name_changed`, `event_changed`,
    `database_damaged`)
14. Each part of the engine finds its own rows sound. See `Part.check`.

For example, editing the header of episode 7 of 9 breaks rule 6 at episode 8, which holds the old hash, and rule 8 at
episode 7, whose body is sealed under that hash. Mending the links up to episode 9 breaks rules 6 and 7 there, and
neither the head nor a signature can be made without the keys. Putting back a genuine older database breaks only rules 2
and 3, which is why the anchor and checkpoints are kept outside it.
"""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from memvouch._util.batching import PAGE, pages
from memvouch.ledger.episode import ERASURE, DamagedEpisode, Episode, Header, damaged
from memvouch.ledger.head import End, continues, holds, read_head, require_same_snapshot
from memvouch.ledger.ledger import Ledger
from memvouch.ledger.lookups import body_entries, header_entries, unerased_entry
from memvouch.ledger.outbox import read_events
from memvouch.ledger.receipts import check_receipt
from memvouch.ledger.seq_set import SeqSet
from memvouch.ledger.signing import verify_receipt
from memvouch.ledger.view import ACTOR, SPACE, View
from memvouch.storage.database import Row, is_shredded
from memvouch.types.bodies import GrantBody
from memvouch.types.errors import IntegrityError, Unavailable
from memvouch.types.proofs import Problem, Report, Statement

Check = Callable[[View], Iterable[IntegrityError]]

MAX_PROBLEMS = 1000
_RESTARTS = 3
_ROWS_THAT_NEED_AN_EPISODE = ("mv_bodies", "mv_tombstones", "mv_vectors")


def verify(ledger: Ledger, checkpoint: Statement | Mapping[str, Any] | None, more_checks: Sequence[Check]) -> Report:
    """Checks every rule in one snapshot, and returns a report. It stops looking after `MAX_PROBLEMS` problems.

    Args:
        checkpoint: An earlier checkpoint or receipt, for rule 3.
        more_checks: The parts' own checks, for rule 14.

    Raises:
        Unavailable: The database cannot be read, or keeps losing the snapshot.
    """
    for _ in range(_RESTARTS):
        try:
            return _verify_once(ledger, checkpoint, more_checks)
        except Unavailable as error:
            if error.code != "snapshot_lost":
                raise
    return _verify_once(ledger, checkpoint, more_checks)


def _verify_once(ledger: Ledger, checkpoint: Statement | Mapping[str, Any] | None, more: Sequence[Check]) -> Report:
    known_ends = [end for end in (ledger.seen, ledger.anchor.read()) if end]
    episodes = 0
    errors: list[IntegrityError] = []
    try:
        ledger.tenant.keys.file.require_saved()
        with ledger.database.read(ledger.tenant.name) as session:
            # A view of its own, so that nothing is taken from a cache.
            view = View(session, ledger.tenant, read_head(session, ledger.tenant), directory={}, nodes={})
            episodes = view.head.seq
            if ledger.verifies_file:  # First, since in a damaged file not even a value's type can be relied on.
                session.require_sound_file()
            errors += _check_known_ends(view, known_ends)
            if checkpoint is not None:
                errors += _check_checkpoint(view, checkpoint)
            for check in (_check_episodes, _check_strays, _check_keys_names_and_events, *more):
                errors += islice(_findings(check, view), max(0, MAX_PROBLEMS - len(errors)))
            if errors:
                require_same_snapshot(session, ledger.tenant, view.head)
    except IntegrityError as error:
        errors.append(error)
    problems = tuple(dict.fromkeys(map(_as_problem, errors)))
    return Report(ok=not problems, episodes=episodes, problems=problems)


def _findings(check: Check, view: View) -> Iterator[IntegrityError]:
    """Yields what a check finds, and then the error that stopped it, if any, so that the other checks still run."""
    try:
        yield from check(view)
    except IntegrityError as error:
        yield error


def _as_problem(error: IntegrityError) -> Problem:
    return Problem(code=error.code, message=error.message, seq=error.seq if isinstance(error, DamagedEpisode) else None)


def _check_known_ends(view: View, ends: Sequence[End]) -> Iterator[IntegrityError]:
    """Checks rule 2."""
    for end in ends:
        if end.hash != view.head.hash and not continues(view.session, view.head, end):
            yield IntegrityError(
                "chain_rolled_back",
                f"The ledger once reached episode {end.seq}, and no longer holds it. Restore a backup.",
            )


def _check_checkpoint(view: View, checkpoint: Statement | Mapping[str, Any]) -> Iterator[IntegrityError]:
    """Checks rule 3."""
    fields = checkpoint.to_dict() if isinstance(checkpoint, Statement) else checkpoint
    if not verify_receipt(fields, view.tenant.root.public_pem):
        yield IntegrityError(
            "checkpoint_invalid", "This store did not sign that checkpoint as it stands. Check where it came from."
        )
    elif not holds(view.session, view.head, fields["seq"], fields["episode_hash"]):
        yield IntegrityError(
            "chain_truncated",
            f"The checkpoint vouches for episode {fields['seq']}, which the ledger no longer holds: it was cut short "
            "or rolled back. Restore a newer backup.",
        )


def _check_episodes(view: View) -> Iterator[IntegrityError]:
    """Checks rules 4 to 11. It takes two passes, because an erasure comes after what it erased."""
    readable, erased = SeqSet(), SeqSet()
    names, lookups = NamesInChain(), _ExpectedLookups()
    for step in walk_chain(view):
        if isinstance(step, Episode):
            readable.add(step.seq)
            erased.update(step.erased_seqs())
            names.note(step.header)
        else:
            lookups.is_complete = False
            yield step
    for page in pages(view.unchecked_episodes(readable)):
        yield from _check_contents(view, page, erased, lookups)
    yield from names.check(view)
    yield from lookups.check(view)


def walk_chain(view: View) -> Iterator[Episode | IntegrityError]:
    """Checks rules 4 to 7. Yields each readable episode in order, after an error for each fault at that point."""
    expected = 1
    previous: str | None = None
    previous_is_known = True
    for seq, kind, encoded, signing_epoch, signature in _episode_rows(view):
        if not 0 < seq <= view.head.seq:
            yield damaged("episode_forged", seq, "lies outside the chain that the head vouches for")
            continue
        if seq > expected:
            yield damaged("episode_not_found", expected, f"is missing from the chain, which resumes at {seq}")
            previous_is_known = False
        expected = seq + 1
        try:
            episode = Episode.parse(seq, encoded)
        except DamagedEpisode as error:
            yield error
            previous_is_known = False
            continue
        header = episode.header
        if previous_is_known and header.prev != previous:
            yield damaged("invalid_episode", seq, "does not link to the one before it: one of the two was changed")
        try:
            episode.require_filed_under(kind)
        except DamagedEpisode as error:
            yield error
        if (signature is not None or seq == view.head.seq) and not _is_signed(view, episode, signing_epoch, signature):
            yield damaged("signature_invalid", seq, "ends a commit, but does not have this store's signature")
        previous, previous_is_known = episode.hash, True
        yield episode
    if expected <= view.head.seq:
        yield damaged("chain_truncated", expected, f"and all after it, up to {view.head.seq}, are gone")
    elif previous_is_known and previous != view.head.hash:
        yield damaged("invalid_episode", view.head.seq, "is not the one that the head vouches for")


def _is_signed(view: View, episode: Episode, signing_epoch: int | None, signature: bytes | None) -> bool:
    if signature is None or signing_epoch is None:
        return False
    try:
        signer = view.signer(signing_epoch)
    except IntegrityError:
        return False
    return signer.has_signed(view.tenant.commit_statement(episode.seq, episode.hash), signature)


def _episode_rows(view: View) -> Iterator[Row]:
    after = -(2**63)
    while rows := view.session.rows(
        "SELECT seq, kind, header, signing_epoch, signature FROM mv_episodes "
        "WHERE tenant = :tenant AND seq > ? ORDER BY seq LIMIT ?",
        *(after, PAGE),
    ):
        yield from rows
        after = rows[-1][0]


class _ExpectedLookups:
    """Checks the lookups for rule 10. There may be millions of entries, so it compares only sums of their hashes."""

    def __init__(self) -> None:
        self.is_complete = True  # False once an episode or a body is too damaged to say what it calls for.
        self._sum = 0

    def add(self, entries: Iterable[bytes]) -> None:
        self._sum += sum(map(hash, entries))

    def check(self, view: View) -> Iterator[IntegrityError]:
        if sum(map(hash, view.lookups.of_episodes())) != self._sum and self.is_complete:
            yield IntegrityError("derived_row_changed", "The lookups disagree with the ledger. Run `memvouch rebuild`.")


def _check_contents(
    view: View, episodes: list[Episode], erased: Container[int], lookups: _ExpectedLookups
) -> Iterator[IntegrityError]:
    """Checks rules 8 and 9, and the tombstones of rule 10. `erased` has the episodes that the chain's erasures name."""
    seqs = [episode.seq for episode in episodes]
    bodies, tombstones = _values(view, "mv_bodies", "sealed", seqs), _values(view, "mv_tombstones", "mac", seqs)
    for episode in episodes:
        seq, sealed = episode.seq, bodies.get(episode.seq)
        lookups.add(header_entries(episode.header))
        try:
            if seq not in erased:
                lookups.add([unerased_entry(episode)])
                if episode.header.body is not None or sealed is not None:
                    lookups.add(body_entries(view.tenant, episode.header, view.open_body(episode, sealed)))
                    check_receipt(view, episode)
            elif not is_shredded(sealed):
                raise damaged("erased_body_restored", seq, "was erased, but has a body again")
        except IntegrityError as error:
            lookups.is_complete = False
            yield error
            continue
        expected = view.tenant.tombstone(episode.hash) if seq in erased else None
        if tombstones.get(seq) != expected:
            yield damaged("derived_row_changed", seq, "disagrees with the rows derived from it, which rebuild restores")


def _values(view: View, table: str, column: str, seqs: list[int]) -> dict[int, bytes]:
    return dict(view.session.rows(f"SELECT seq, {column} FROM {table} WHERE tenant = :tenant AND seq IN (?*)", seqs))


class NamesInChain:
    """Checks for rule 11 that no name is missing. `note` every header, and then `check`."""

    def __init__(self) -> None:
        self._mentioned: set[str | None] = set()
        self.erased: set[str] = set()

    def note(self, header: Header) -> None:
        self._mentioned.update((header.space, header.actor))
        if header.kind == GrantBody.kind:
            self._mentioned.add(header.subject.removeprefix(f"{header.space}/"))
        elif header.kind == ERASURE and isinstance(names := header.decision.get("names"), list):
            self.erased.update(map(str, names))

    def check(self, view: View) -> Iterator[IntegrityError]:
        rows = view.session.stream("SELECT id, sealed FROM mv_names WHERE tenant = :tenant")
        present = {opaque_id for opaque_id, sealed in rows if not is_shredded(sealed)}
        for opaque_id in sorted(filter(None, self._mentioned - self.erased - present)):
            yield IntegrityError(
                "name_changed", f"The name {opaque_id!r} is gone, and no erasure accounts for that. Restore a backup."
            )


def _check_strays(view: View) -> Iterator[IntegrityError]:
    """Checks rule 12."""
    for table in _ROWS_THAT_NEED_AN_EPISODE:
        query = f"SELECT DISTINCT seq FROM {table} WHERE tenant = :tenant AND (seq < 1 OR seq > ?) LIMIT 10"
        for seq in view.session.column(query, view.head.seq):
            yield damaged("episode_forged", seq, f"is not in the chain, but has a row in {table}")


def _check_keys_names_and_events(view: View) -> Iterator[IntegrityError]:
    """Checks rule 13, and for rule 11 that no erased name is back. Reading a sealed value is what checks it."""
    session, tenant = view.session, view.tenant
    try:
        for owner, epoch in tenant.keys.all(session):
            tenant.keys.get(session, owner, epoch)
        for _ in view.register.starting_with(b""):
            pass
        listed = {opaque_id for kind in (ACTOR, SPACE) for opaque_id in view.names(kind)}
        for _, _, opaque_id in view.register.stored_names():
            if opaque_id not in listed:
                yield IntegrityError("name_changed", f"The name {opaque_id} was erased, but is back. Restore a backup.")
        for _ in read_events(view, after=0):
            pass
    except IntegrityError as error:
        yield error

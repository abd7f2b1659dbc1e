"""Reading the ledger. A read is complete, or else it is refused.

1. The head is authenticated, and holds the roots of the lookups and the register.
2. Those say which episodes and names there are, and which episodes are erased.
3. Each row that is then fetched must be the one that they name, and each body must open under its episode's hash.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from datetime import datetime
from itertools import compress, starmap
from typing import Any, TypeVar

from memvouch._util.batching import PAGE, pages
from memvouch.ledger.episode import SALT_SIZE, B, Episode, Record, damaged, damaged_body, sha256
from memvouch.ledger.head import Head
from memvouch.ledger.lookups import END, Lookups, space_key, subject_key, tag_key, unerased_entry
from memvouch.ledger.packing import unpack_body
from memvouch.ledger.register import ACTOR as ACTOR
from memvouch.ledger.register import SPACE as SPACE
from memvouch.ledger.register import Register
from memvouch.ledger.seq_set import SeqSet
from memvouch.ledger.signing import Signer
from memvouch.ledger.tenant import SIGNING, Tenant
from memvouch.storage.database import Row, Session, is_shredded
from memvouch.storage.sealed_set import Nodes
from memvouch.storage.sealing import Cipher, Identity
from memvouch.types.bodies import Body, Tag
from memvouch.types.errors import IntegrityError

T = TypeVar("T")

_DIRECTORY_SIZE = 50_000
_ROWS = (
    "SELECT e.seq, e.header, e.kind, t.mac, {body} FROM mv_episodes e "
    "LEFT JOIN mv_tombstones t ON t.tenant = e.tenant AND t.seq = e.seq {join} "
    "WHERE e.tenant = :tenant AND e.seq IN (?*)"
)
_WITHOUT_BODIES = _ROWS.format(body="NULL", join="")
_WITH_BODIES = _ROWS.format(body="b.sealed", join="LEFT JOIN mv_bodies b ON b.tenant = e.tenant AND b.seq = e.seq")


class View:
    """The ledger at one moment. Get one from `Ledger.view()`, and consume its iterators before leaving that block.

    Spaces, actors and subjects are given by their opaque ids, and episodes by their sequence numbers (`seq`). Episodes
    come oldest first unless a method says otherwise. `after` is exclusive and `through` is inclusive. A view checks no
    permissions.

    Nothing that is absent raises an error: the answer is then None or empty. Any method that reads raises:

    - `IntegrityError` if a row that it needs was changed, removed or forged. It is a `DamagedEpisode` if one episode is
      at fault, as when a number is given that the chain does not have.
    - `Unavailable`, as the view's block ends, if the database fails.
    """

    def __init__(
        self, session: Session, tenant: Tenant, head: Head, directory: dict[Hashable, Any], nodes: Nodes | None = None
    ) -> None:
        """`directory` and `nodes` are caches. By default, the nodes are those that the tenant's other views share."""
        self.session = session
        self.tenant = tenant
        self.head = head
        self._directory = directory
        nodes = tenant.nodes if nodes is None else nodes
        self.lookups = Lookups(session, tenant, head.lookups, nodes)
        self.register = Register(session, tenant, head.register, nodes)

    # Names and keys

    def cached(self, key: Hashable, load: Callable[[], T]) -> T:
        """Returns `load()`, remembered under `key` until `UnitOfWork.touch_directory` is next called in any process.

        Use it only for facts about names, keys, members and policies. Other changes do not clear it.
        """
        try:
            value: T = self._directory[key]
        except KeyError:
            if len(self._directory) > _DIRECTORY_SIZE:
                self._directory.clear()
            value = self._directory[key] = load()
        return value

    def id_of(self, kind: str, name: str) -> str | None:
        """Returns the opaque id of an `ACTOR`'s or a `SPACE`'s name, or None if it is unknown or erased."""
        return self.cached(("id", kind, name), lambda: self.register.id_of(kind, name))

    def name_of(self, kind: str, opaque_id: str) -> str | None:
        """Returns the name of the `ACTOR` or `SPACE` with this opaque id, or None if it is unknown or erased."""
        return self.cached(("name", kind, opaque_id), lambda: self.register.name_of(kind, opaque_id))

    def names(self, kind: str) -> dict[str, str]:
        """Returns the names of every `ACTOR` or every `SPACE`, by their opaque ids."""
        return self.register.names(kind)

    def key_epoch(self, space: str) -> int:
        """Returns the epoch of the space's newest key, or 0 if it has never had one."""
        return self.cached(("epoch", space), lambda: self.tenant.keys.newest_epoch(self.session, space))

    def cipher(self, space: str, epoch: int) -> Cipher:
        """Returns the cipher for one of a space's keys. Raises `IntegrityError` (`key_damaged`) if that is gone."""
        return self.cached(("cipher", space, epoch), lambda: Cipher(self.tenant.keys.get(self.session, space, epoch)))

    def try_open(self, space: str, epoch: int, identity: Identity, sealed: bytes) -> bytes | None:
        """Returns a value that was sealed under a space's key, or None if it does not open or the key is gone."""
        try:
            return self.cipher(space, epoch).open(identity, sealed)
        except IntegrityError:
            return None

    def signer(self, epoch: int) -> Signer:
        """Returns the signing key of this epoch. Raises `IntegrityError` (`key_damaged`) if there is none."""
        return self.cached(
            ("signer", epoch), lambda: self.tenant.signer_from(self.tenant.keys.get(self.session, SIGNING, epoch))
        )

    # Records: episodes with their bodies. Erased ones, and those of other kinds, are passed over.

    def records(self, kind: type[B], seqs: Iterable[int]) -> Iterator[Record[B]]:
        """Yields the records with these numbers, in the order given. With `Body` as the kind, it yields any kind."""
        for page in pages(seqs):
            yield from self._open_page(kind, page)

    def about(self, kind: type[B], subject: str, *, newest_first: bool = False) -> Iterator[Record[B]]:
        """Yields the records with this subject, such as the versions of one memory."""
        for page in self._find(subject_key(subject), newest_first=newest_first):
            yield from self._open_page(kind, page)

    def in_space(self, kind: type[B], space: str, after: int = 0, through: int = END) -> Iterator[Record[B]]:
        """Yields the space's records of this kind."""
        for page in self._find(space_key(space, kind.kind), after, through):
            yield from self._open_page(kind, page)

    def tagged(self, kind: type[B], tag: Tag, *, newest_first: bool = False) -> Iterator[Record[B]]:
        """Yields the records whose bodies have this tag."""
        for page in self._find(tag_key(self.tenant, tag), newest_first=newest_first):
            yield from self._open_page(kind, page)

    # Episodes without their bodies, which can be read even where a body is erased or damaged.

    def episodes(self, seqs: Iterable[int]) -> Iterator[Episode]:
        """Yields the episodes with these numbers, in the order given."""
        for page in pages(seqs):
            yield from (episode for episode, _, _ in self._fetch(_WITHOUT_BODIES, page))

    def episodes_about(self, subject: str, after: int = 0) -> Iterator[Episode]:
        """Yields the episodes with this subject."""
        for page in self._find(subject_key(subject), after):
            yield from self.episodes(page)

    def episodes_in(self, space: str, kind: str, after: int = 0) -> Iterator[Episode]:
        """Yields the space's episodes of this kind."""
        for page in self._find(space_key(space, kind), after):
            yield from self.episodes(page)

    def unchecked_episodes(self, seqs: Iterable[int]) -> Iterator[Episode]:
        """Yields episodes without checking them against the lookups, for `verify`, which must go on past damage."""
        query = "SELECT seq, header FROM mv_episodes WHERE tenant = :tenant AND seq IN (?*)"
        for page in pages(seqs):
            yield from starmap(Episode.parse, _in_order(page, self.session.rows(query, page)))

    # The numbers of episodes, for choosing which to open.

    def seqs_in(
        self, space: str, kind: str, after: int, through: int, limit: int, *, newest_first: bool = False
    ) -> list[int]:
        """Returns up to `limit` numbers of the space's episodes of this kind, erased or not."""
        return self.lookups.seqs(space_key(space, kind), after, through, limit, newest_first=newest_first)

    def seqs_about(self, subjects: Iterable[str]) -> SeqSet:
        """Returns the numbers of the episodes with any of these subjects, erased or not."""
        return SeqSet(self.lookups.seqs_under(map(subject_key, subjects)))

    def seqs_of_space(self, space: str) -> SeqSet:
        """Returns the numbers of the space's episodes of every kind, erased or not."""
        return SeqSet(self.lookups.seqs_of_space(space))

    def seqs_with_any(self, tags: Iterable[Tag]) -> SeqSet:
        """Returns the numbers of the unerased episodes whose bodies have any of these tags."""
        return SeqSet(self.lookups.seqs_under(tag_key(self.tenant, tag) for tag in tags))

    def seqs_tagged(self, tag: Tag, *, after: int = 0, limit: int = END, newest_first: bool = False) -> list[int]:
        """Returns up to `limit` numbers of the unerased episodes whose bodies have this tag."""
        return self.lookups.seqs(tag_key(self.tenant, tag), after, END, limit, newest_first=newest_first)

    def seqs_expired_by(self, now: datetime, after: datetime | None = None) -> SeqSet:
        """Returns the numbers of the unerased episodes with `after < expires_at <= now`."""
        return SeqSet(self.lookups.seqs_expired_by(now, after))

    def last_seq_about(self, subject: str) -> int:
        """Returns the number of the newest episode with this subject, erased or not, or 0 if there is none."""
        seqs = self.lookups.seqs(subject_key(subject), 0, END, 1, newest_first=True)
        return seqs[0] if seqs else 0

    def tags_in_use(self, tags: Iterable[Tag]) -> set[Tag]:
        """Returns those of these tags that some unerased body has."""
        in_use: set[Tag] = set()
        for page in pages(tags):
            in_use.update(compress(page, self.lookups.last_with([tag_key(self.tenant, tag) for tag in page])))
        return in_use

    def erased_among(self, seqs: Iterable[int]) -> set[int]:
        """Returns those of these episodes that are erased. Numbers outside the chain are ignored."""
        erased: set[int] = set()
        for page in pages(seq for seq in seqs if 0 < seq <= self.head.seq):
            erased.update(seq for seq, entry in zip(page, self.lookups.unerased(page), strict=True) if entry is None)
        return erased

    # Bodies

    def open_body(self, episode: Episode, sealed: bytes | None) -> Body:
        """Returns the body in `sealed`. Raises `DamagedEpisode` if it is missing, or is not this episode's."""
        salted = self._salted_body(episode, sealed)  # First, since only a body that opens vouches for its kind.
        body: Body = self.tenant.decoders[episode.header.kind].decode(salted[SALT_SIZE:])
        return body

    def proof(self, episode: Episode) -> tuple[str, str]:
        """Returns what the header's `body` is a hash of: the salt in hex, and the body as stored.

        The episode must not be erased. Raises `DamagedEpisode` if its body was changed.
        """
        [sealed] = self.session.column("SELECT sealed FROM mv_bodies WHERE tenant = :tenant AND seq = ?", episode.seq)
        salted = self._salted_body(episode, sealed)
        return salted[:SALT_SIZE].hex(), salted[SALT_SIZE:].decode()

    def _salted_body(self, episode: Episode, sealed: bytes | None) -> bytes:
        """Returns the salt followed by the body's bytes, having checked that the header commits to them."""
        header = episode.header
        if sealed is None or is_shredded(sealed):
            raise damaged_body("body_missing", header, "has lost its body, and no erasure accounts for that")
        # The episode's hash is part of the seal, so a body that opens vouches for its header too.
        opened = self.cipher(header.space, header.epoch).open(("body", episode.hash), sealed)
        salted = opened and opened[:SALT_SIZE] + unpack_body(opened[SALT_SIZE:])
        if salted is None or sha256(salted) != header.body:
            raise damaged_body("body_changed", header, "does not match its body: one was changed, forged or replaced")
        return salted

    def _open_page(self, kind: type[B], page: list[int]) -> Iterator[Record[B]]:
        for episode, sealed in self._sealed_bodies(page):
            if isinstance(body := self.open_body(episode, sealed), kind):
                yield Record(episode.header, episode.hash, body)

    def _sealed_bodies(self, page: list[int]) -> Iterator[tuple[Episode, bytes | None]]:
        """Yields each episode that should have a body, with what is stored for it."""
        for episode, is_erased, sealed in self._fetch(_WITH_BODIES, page):
            if is_erased and not is_shredded(sealed):
                raise damaged("erased_body_restored", episode.seq, "was erased, but has a body again")
            if not is_erased and episode.header.body is not None:
                yield episode, sealed

    def _fetch(self, query: str, page: list[int]) -> Iterator[tuple[Episode, bool, bytes | None]]:
        """Yields each episode, checked against the head, with whether it is erased and with its sealed body."""
        rows = _in_order(page, self.session.rows_read_ahead(_WITH_BODIES, page) or self.session.rows(query, page))
        for (seq, encoded, kind, tombstone, sealed), entry in zip(rows, self.lookups.unerased(page), strict=True):
            episode = Episode.parse(seq, encoded)
            if seq > self.head.seq:
                raise damaged("episode_forged", seq, "lies past the ledger's head")
            if entry is not None and entry != unerased_entry(episode):
                raise damaged("invalid_episode", seq, "is not the one that the head vouches for")
            if tombstone != (None if entry else self.tenant.tombstone(episode.hash)):
                raise damaged("derived_row_changed", seq, "has lost its mark of erasure, or has a forged one")
            episode.require_filed_under(kind)
            yield episode, entry is None, sealed

    def _find(
        self, key: bytes, after: int = 0, through: int = END, *, newest_first: bool = False
    ) -> Iterator[list[int]]:
        """Yields pages of sequence numbers. The first is short, because many callers stop at the first record."""
        size = 8
        while page := self.lookups.seqs(key, after, through, size, newest_first=newest_first):
            yield page
            if len(page) < size:
                return
            if newest_first:
                through = page[-1] - 1
            else:
                after = page[-1]
            size = min(size * 8, PAGE)


def read_ahead(session: Session, seqs: Sequence[int]) -> None:
    """Hints that these episodes may be read soon, which saves a round trip if they are. They are checked only then."""
    if seqs:
        session.read_ahead(_WITH_BODIES, list(seqs[:PAGE]))


def _in_order(seqs: list[int], rows: list[Row]) -> Iterator[Row]:
    by_seq = {row[0]: row for row in rows}
    for seq in seqs:
        if seq not in by_seq:
            raise damaged("episode_not_found", seq, "is missing from the chain")
        yield by_seq[seq]

"""Cold files: frames and outcomes that have left the database for a folder or S3, and loading them again.

Each is compressed, and sealed under the key of its owner's space, so erasing the owner makes every copy unreadable.

Copies of a store, such as a restored backup and its original, may share one location. So a file is named after its
content and its key: writing it again changes nothing, and a copy passes over files whose key only the other has.
"""

import logging
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import msgspec

from memvouch.feedback.frames.block_store import BlockStore
from memvouch.feedback.frames.blocks import BlockCache, StoredOutcome, decode_outcomes, decode_table, encode_table
from memvouch.feedback.frames.history import Window
from memvouch.feedback.frames.linking import readmit_outcomes
from memvouch.feedback.frames.recording import admit, announce_batch
from memvouch.feedback.frames.table import Table
from memvouch.ledger.episode import sha256
from memvouch.ledger.ledger import Ledger
from memvouch.ledger.view import SPACE, View
from memvouch.ledger.work import UnitOfWork
from memvouch.storage.files import make_folder, write_atomically
from memvouch.types.checks import check_path
from memvouch.types.errors import IntegrityError, Unavailable, missing_extra
from memvouch.types.frames import Loaded
from memvouch.types.ids import own_space

logger = logging.getLogger("memvouch")

_NAME = re.compile(r"(\d+)-(\d+)-([0-9a-f]+)-(\d+)(?:-([0-9a-f]+))?\.(frames|outcomes)")
_SIGNATURE = b"memvouch cold 1\n"


class ColdFile(NamedTuple):
    """What the name of a cold file says about it."""

    first_ms: int
    last_ms: int
    digest: str  # A keyed hash of the content. In format 1, the id of the block that it came from.
    epoch: int
    key_id: str  # Two copies of a store can each have a key of their own for one epoch. Format 1 has none.
    holds: str

    @classmethod
    def named(cls, name: str) -> "ColdFile | None":
        match = _NAME.fullmatch(name)
        return cls(int(match[1]), int(match[2]), match[3], int(match[4]), match[5] or "", match[6]) if match else None

    @property
    def name(self) -> str:
        key = f"{self.epoch}-{self.key_id}" if self.key_id else self.epoch
        return f"{self.first_ms}-{self.last_ms}-{self.digest}-{key}.{self.holds}"


def seal_cold(view: View, space: str, content: Table | list[StoredOutcome]) -> tuple[ColdFile, bytes]:
    """Returns the name and the bytes of a cold file for this content, which must be in order of time."""
    if isinstance(content, Table):
        holds, span, plain = "frames", content["at"][[0, -1]].tolist(), encode_table(content)
    else:
        holds, span, plain = "outcomes", [content[0].at_ms, content[-1].at_ms], msgspec.msgpack.encode(content)
    digest, epoch = view.tenant.hasher.digest(("cold", sha256(plain))).hex(), view.key_epoch(space)
    file = ColdFile(span[0], span[1], digest, epoch, _key_id(view, space, epoch), holds)
    return file, _SIGNATURE + view.cipher(space, file.epoch).seal(("cold", space, file.name), zlib.compress(plain, 1))


def open_cold(view: View, space: str, file: ColdFile, sealed: bytes) -> Table | list[StoredOutcome]:
    """Returns what a cold file holds. Raises `IntegrityError` (`cold_file_changed`) if it was changed or renamed."""
    packed = view.try_open(space, file.epoch, ("cold", space, file.name), sealed.removeprefix(_SIGNATURE))
    if packed is None:
        raise IntegrityError(
            "cold_file_changed", f"The cold file {space}/{file.name} was changed or renamed. Restore it, or remove it."
        )
    plain = zlib.decompress(packed)
    return decode_table(plain) if file.holds == "frames" else decode_outcomes(plain)


def _key_id(view: View, space: str, epoch: int) -> str:
    return view.tenant.hasher.digest(("cold key", view.tenant.keys.get(view.session, space, epoch).hex())).hex()[:16]


def _has_key_of(view: View, space: str, file: ColdFile) -> bool:
    if not file.key_id:
        return True
    return 0 < file.epoch <= view.key_epoch(space) and file.key_id == _key_id(view, space, file.epoch)


class FolderStorage:
    """Cold files on disk, in a folder for each owner that is named by the opaque id of their space."""

    def __init__(self, location: str) -> None:
        self._root = check_path(location, "The cold location")

    def write(self, space: str, name: str, content: bytes) -> None:
        """Writes a file, and returns once it is on disk."""
        with _translating_errors():
            make_folder(self._root / space)
            write_atomically(self._root / space / name, content)

    def names(self, space: str) -> list[str]:
        with _translating_errors():
            folders = [folder for folder in self._root.iterdir() if folder.name == space]
            return [path.name for folder in folders for path in folder.iterdir()]

    def read(self, space: str, name: str) -> bytes:
        with _translating_errors():
            return (self._root / space / name).read_bytes()


class S3Storage:
    """Cold files on S3, laid out as on disk. The endpoint and the credentials are found as AWS's tools find them."""

    def __init__(self, url: str) -> None:
        try:
            import s3fs
            from botocore.exceptions import BotoCoreError, ClientError
        except ImportError:
            raise missing_extra("S3", "s3") from None
        self._files: Any = s3fs.S3FileSystem(use_listings_cache=False, skip_instance_cache=True)
        self._root = url.removeprefix("s3://").rstrip("/")
        self._faults = (BotoCoreError, ClientError, ValueError)

    def write(self, space: str, name: str, content: bytes) -> None:
        with _translating_errors(*self._faults):
            self._files.pipe_file(f"{self._root}/{space}/{name}", content)

    def names(self, space: str) -> list[str]:
        with _translating_errors(*self._faults):
            self._files.ls(self._root)  # A wrong location is an error, and not an empty answer.
            return [path.rpartition("/")[2] for path in self._files.find(f"{self._root}/{space}/")]

    def read(self, space: str, name: str) -> bytes:
        with _translating_errors(*self._faults):
            return bytes(self._files.cat_file(f"{self._root}/{space}/{name}"))


def cold_storage(location: str) -> FolderStorage | S3Storage:
    return S3Storage(location) if location.startswith("s3://") else FolderStorage(location)


class ColdLoader:
    """Loads one owner's cold files for one window of time. What was erased since they were written stays erased."""

    def __init__(self, ledger: Ledger, cache: BlockCache, owner: str, window: Window, kept_until_ms: int) -> None:
        self._ledger = ledger
        self._cache = cache
        self._owner = owner
        self._window = window
        self._kept_until_ms = kept_until_ms
        self._counts = Counter[str]()

    def run(self, location: str) -> Loaded:
        storage, (first_ms, last_ms) = cold_storage(location), self._window
        with self._ledger.view() as view:
            space = view.id_of(SPACE, own_space(self._owner))
        if space is None:
            return Loaded()
        files = filter(None, map(ColdFile.named, storage.names(space)))
        for file in sorted(files, key=lambda file: (file.holds != "frames", file)):  # Outcomes look for their frames.
            if file.first_ms <= last_ms and file.last_ms >= first_ms:
                self._counts += self._ledger.commit(partial(self._load, space, file, storage.read(space, file.name)))
        return Loaded(**self._counts)

    def _load(self, space: str, file: ColdFile, sealed: bytes, work: UnitOfWork) -> Counter[str]:
        if work.name_of(SPACE, space) is None:
            return Counter()
        if not _has_key_of(work, space, file):
            logger.warning("The cold file %s/%s is passed over: only another copy has its key.", space, file.name)
            return Counter()
        block_store = BlockStore(work, space, self._cache)
        content = open_cold(work, space, file, sealed)
        if isinstance(content, Table):
            counts = self._frames(work, block_store, content)
        else:
            counts = self._outcomes(block_store, content)
        block_store.save()
        return counts

    def _frames(self, work: UnitOfWork, block_store: BlockStore, table: Table) -> Counter[str]:
        forgotten = {user for user in table.words["user"] if user and work.name_of(SPACE, user) is None}
        within = (table["at"] >= self._window.first_ms) & (table["at"] <= self._window.last_ms)
        table = table.where(within & ~table.among("user", forgotten))
        new = admit(block_store, table, are_distinct=True) if len(table) else table
        block_store.add_frames(new, "cold", self._kept_until_ms)
        announce_batch(work, self._owner, new, "cold")
        return Counter(frames=len(new), repeated=len(table) - len(new))

    def _outcomes(self, block_store: BlockStore, outcomes: list[StoredOutcome]) -> Counter[str]:
        outcomes = [outcome for outcome in outcomes if self._window.first_ms <= outcome.at_ms <= self._window.last_ms]
        new, known = readmit_outcomes(block_store, outcomes)
        block_store.add_outcomes(new, "cold", self._kept_until_ms)
        return Counter(outcomes=len(new), repeated=known)


@contextmanager
def _translating_errors(*faults: type[Exception]) -> Iterator[None]:
    expected: tuple[type[Exception], ...] = (OSError, *faults)
    try:
        yield
    except expected as error:
        raise Unavailable(
            "cold_storage_failed",
            f"Cold storage cannot be used ({type(error).__name__}: {error}). Check its location and its permissions.",
        ) from None

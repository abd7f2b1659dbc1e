"""A sorted set in the database, whose answers are complete or refused.

A seal shows that a row is genuine, but not that it is the newest, nor that no other row has been taken away. This set
shows both. It is a B-tree of sealed nodes:

    Root(pointer ─> [apple ─>, melon ─>],  tail=[fig])
                        │         └─> [melon, pear]
                        └─> [apple, cherry]

An item of a leaf is an entry. An item of any other node is the least entry beneath a child, and the pointer to it. The
newest few entries wait in the root's tail, which is sealed too, so that most commits write no node. Nodes that lose
entries are dropped when they are empty, and never merged.

Neighbouring entries are much alike, so a leaf holds only the bytes in which each differs from the one before, and a bit
for each byte to say which those are. Every node is padded to one size, so that tells nothing of what it holds.

Invariants:

1. A pointer is a node's id and the random nonce of its seal, so it fits exactly one version of one node.
2. A node is used only if it opens under its id and has its pointer's nonce. Whoever trusts the `Root` can therefore
   trust every answer, "there is none" included.
3. Changing a node seals it anew, which changes its pointer, and so every node from there up to the root.
4. A pointer never comes to mean another node, so the cache of nodes needs no invalidation, even after a rollback.
5. Every node has the same size and is overwritten in place, so that SQLite keeps no stale copy of it: see `sqlite.py`.

For example, removing "pear" rewrites its leaf and the top node, and gives a new root. If someone then puts the old
leaf's row back, it still opens, but its nonce is not the one in its parent. So a search for "pear" raises an error, and
neither finds it nor denies it.
"""

import math
import struct
from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache

import msgspec
import numpy as np
from numpy.typing import NDArray

from memvouch._util.batching import PAGE, pages
from memvouch.storage.database import Session
from memvouch.storage.sealing import NONCE_SIZE, Cipher
from memvouch.types.errors import IntegrityError

ENTRY_SIZE = 24

Nodes = dict[bytes, tuple[bytes, ...]]  # Opened nodes by pointer. A pointer never comes to mean another node.
_Node = tuple[tuple[bytes, ...], bytes]  # A node that is to be written: its items, and their bytes.

_ID_SIZE = 4
_INNER_SIZE = ENTRY_SIZE + _ID_SIZE + NONCE_SIZE
_NODE_SIZE = 1920  # PostgreSQL keeps a row of up to 2 KB in its own page.
_LEAF = 0x8000  # Marks the count of a leaf. Any other node starts with a count under 128, and the size of its items.
_MASK_SIZE = ENTRY_SIZE // 8
_LONGEST_TAIL = 40  # A longer one saves writes of nodes, but makes the row that holds the root spill over its page.
_MOST_PENDING = 2048
_MOST_CACHED = 5120  # About 60 MB, which only a tenant with some 200,000 episodes can fill.
_LAST = b"\xff" * _INNER_SIZE  # Added to a prefix, it sorts after every item that starts with that prefix.


class Root(msgspec.Struct, frozen=True, array_like=True):
    """All that is needed to read a set and to trust it. The caller must keep it authenticated."""

    pointer: bytes = b""  # Empty while there is no node.
    height: int = 0  # How many levels lie above the leaves.
    last_id: int = 0
    tail: bytes = b""


class SealedSet:
    """Entries of `ENTRY_SIZE` bytes, as of one root. It sees its own changes, and `save` returns their root.

    Whatever meets a missing, changed or outdated node raises the error that `damage` makes.
    """

    def __init__(
        self,
        session: Session,
        cipher: Cipher,
        cached: Nodes,
        name: str,
        root: Root,
        damage: Callable[[], IntegrityError],
    ) -> None:
        self._session = session
        self._cipher = cipher
        self._cached = cached
        self._name = name
        self._damage = damage
        self._pointer, self._height, self._last_id = root.pointer, root.height, root.last_id
        tail = root.tail and cipher.open(("tail", name), root.tail)
        if tail is None:
            raise damage()
        self._tail, self._sealed_tail = tail, root.tail
        self._added = list(_split(tail, ENTRY_SIZE))  # Sorted, and in no node yet.
        self._removed: set[bytes] = set()  # Still in their nodes.

    # Reading

    def last_with(self, prefixes: Sequence[bytes]) -> list[bytes | None]:
        """Returns the greatest entry that starts with each prefix, or None. They share one query for each level."""
        ends = [prefix + _LAST for prefix in prefixes]
        greatest = [b""] * len(ends)
        if self._pointer:
            pointers = [self._pointer] * len(ends)
            for _ in range(self._height + 1):
                nodes = self._load(pointers)
                greatest = [node[bisect_right(node, end, 1) - 1] for node, end in zip(nodes, ends, strict=True)]
                pointers = [item[ENTRY_SIZE:] for item in greatest]
        # That is what the nodes say. Changes that are not in them yet can overrule it.
        found: list[bytes | None] = []
        for prefix, end, entry in zip(prefixes, ends, greatest, strict=True):
            if entry in self._removed:
                entry = next(iter(self.between(prefix, end, 1, reverse=True)), b"")
            place = bisect_right(self._added, end)
            if place and (self._added[place - 1] > entry or entry > end):
                entry = self._added[place - 1]
            found.append(entry if entry.startswith(prefix) else None)
        return found

    def between(self, low: bytes, high: bytes, limit: int, *, reverse: bool = False) -> list[bytes]:
        """Returns the first `limit` entries with `low <= entry < high` or, with `reverse`, the last, greatest first."""
        found = self._added[bisect_left(self._added, low) : bisect_left(self._added, high)]
        if self._pointer:
            wanted = len(found) + limit
            for entries in self._leaves([self._pointer], self._height, low, high, 1 + limit // 64, reverse):
                found += self._kept(entries)
                if len(found) >= wanted:
                    break
        return sorted(found, reverse=reverse)[:limit]

    def scan(self, low: bytes, high: bytes) -> Iterator[bytes]:
        """Yields all entries with `low <= entry < high`, in order. The set may be changed meanwhile."""
        while page := self.between(low, high, PAGE):
            yield from page
            if len(page) < PAGE:
                return
            low = page[-1] + b"\0"

    def starting_with(self, prefix: bytes) -> Iterator[bytes]:
        """Yields all entries with this prefix, in order."""
        return self.scan(prefix, prefix + _LAST)

    def _leaves(
        self, pointers: list[bytes], height: int, low: bytes, high: bytes, at_once: int, reverse: bool
    ) -> Iterator[Sequence[bytes]]:
        """Yields, for each leaf beneath these nodes, its entries in the range. It loads `at_once` nodes at a time."""
        for start in range(0, len(pointers), at_once):
            for node in self._load(pointers[start : start + at_once]):
                if height == 0:
                    yield node[bisect_left(node, low) : bisect_left(node, high)]
                else:
                    items = node[bisect_left(node, low, 1) - 1 : bisect_left(node, high)]
                    children = [item[ENTRY_SIZE:] for item in (reversed(items) if reverse else items)]
                    yield from self._leaves(children, height - 1, low, high, at_once, reverse)

    def _kept(self, entries: Sequence[bytes]) -> Sequence[bytes]:
        return [entry for entry in entries if entry not in self._removed] if self._removed else entries

    def _load(self, pointers: list[bytes]) -> list[tuple[bytes, ...]]:
        """Returns the items of each node, from the cache or else from the database."""
        try:
            return [self._cached[pointer] for pointer in pointers]
        except KeyError:
            nodes = {pointer: node for pointer in pointers if (node := self._cached.get(pointer))}
        for page in pages(set(pointers) - nodes.keys()):
            query = "SELECT id, sealed FROM mv_nodes WHERE tenant = :tenant AND tree = ? AND id IN (?*)"
            rows: dict[int, bytes] = dict(self._session.rows(query, self._name, list(map(_id_of, page))))
            for pointer in page:
                nodes[pointer] = self._remember(pointer, self._open(pointer, rows.get(_id_of(pointer), b"")))
        return [nodes[pointer] for pointer in pointers]

    def _open(self, pointer: bytes, sealed: bytes) -> tuple[bytes, ...]:
        plain = self._cipher.open(("node", self._name, _id_of(pointer)), sealed)
        if plain is None or sealed[:NONCE_SIZE] != pointer[_ID_SIZE:]:
            raise self._damage()
        if (count := int.from_bytes(plain[:2]) - _LEAF) > 0:
            return _unpack_leaf(plain[2:], count)
        count, size = plain[0], plain[1]
        return _split(plain[2 : 2 + count * size], size)

    def _remember(self, pointer: bytes, node: tuple[bytes, ...]) -> tuple[bytes, ...]:
        if len(self._cached) >= _MOST_CACHED:
            self._cached.clear()
        self._cached[pointer] = node
        return node

    # Changing

    def add(self, entries: Iterable[bytes]) -> None:
        """Adds entries, none of which may be in the set already."""
        for entry in entries:
            if entry in self._removed:
                self._removed.remove(entry)
            else:
                insort(self._added, entry)
        if len(self._added) > _MOST_PENDING:
            self._write_pending()

    def remove(self, entries: Iterable[bytes]) -> None:
        """Removes entries, all of which must be in the set."""
        for entry in entries:
            place = bisect_left(self._added, entry)
            if self._added[place : place + 1] == [entry]:
                del self._added[place]
            else:
                self._removed.add(entry)
            if len(self._removed) > _MOST_PENDING:
                self._write_pending()

    def clear(self) -> None:
        """Empties the set. It reads no node, so it also clears away damaged ones."""
        self._session.run("DELETE FROM mv_nodes WHERE tenant = :tenant AND tree = ?", self._name)
        self._session.note_moved_rows()
        self._pointer, self._height, self._last_id, self._added, self._removed = b"", 0, 0, [], set()

    def save(self) -> Root:
        """Writes the changes that do not fit in the tail, and returns the new root."""
        if self._removed or len(self._added) > _LONGEST_TAIL:
            self._write_pending()
        if (tail := b"".join(self._added)) != self._tail:  # A set that has not changed must keep its root.
            self._tail, self._sealed_tail = tail, tail and self._cipher.seal(("tail", self._name), tail)
        return Root(self._pointer, self._height, self._last_id, self._sealed_tail)

    def _write_pending(self) -> None:
        """Moves all added and removed entries into the nodes, adding levels until one node is on top."""
        if self._pointer:
            [node] = self._load([self._pointer])
            items = self._change(self._pointer, node, self._height, sorted([*self._added, *self._removed]))
        else:
            items = self._store(_leaf_nodes(self._added, len(self._added)))
        while len(items) > 1:
            items, self._height = self._store(_inner_nodes(items)), self._height + 1
        if items:
            self._pointer = items[0][ENTRY_SIZE:]
        else:
            self._pointer, self._height = b"", 0
        self._added, self._removed = [], set()

    def _change(self, pointer: bytes, node: tuple[bytes, ...], height: int, changes: list[bytes]) -> list[bytes]:
        """Applies these sorted changes beneath a node, and returns the items that take its place in its parent."""
        if height == 0:
            entries = list(node)
            for entry in changes:
                insort(entries, entry)
            return self._store(_leaf_nodes(self._kept(entries), bisect_right(entries, changes[-1])), replacing=pointer)
        shares = defaultdict(list)
        for entry in changes:
            shares[bisect_right(node, entry + _LAST, 1) - 1].append(entry)
        children = self._load([node[place][ENTRY_SIZE:] for place in shares])
        items = list(node)
        for place, child in reversed(list(zip(shares, children, strict=True))):
            items[place : place + 1] = self._change(node[place][ENTRY_SIZE:], child, height - 1, shares[place])
        return self._store(_inner_nodes(items), replacing=pointer)

    def _store(self, nodes: list[_Node], replacing: bytes | None = None) -> list[bytes]:
        """Writes the nodes, and returns an item that points to each."""
        ids = []
        if replacing is not None:
            self._cached.pop(replacing, None)
            ids.append(_id_of(replacing))
        if not nodes:
            self._session.shred("mv_nodes", ["sealed"], "tenant = :tenant AND tree = ? AND id IN (?*)", self._name, ids)
            return []
        while len(ids) < len(nodes):
            self._last_id += 1
            ids.append(self._last_id)
        return [self._store_node(node_id, *node) for node_id, node in zip(ids, nodes, strict=True)]

    def _store_node(self, node_id: int, node: tuple[bytes, ...], plain: bytes) -> bytes:
        sealed = self._cipher.seal(("node", self._name, node_id), plain.ljust(2 + _NODE_SIZE, b"\0"))
        self._session.insert(
            "INSERT INTO mv_nodes VALUES (:tenant, ?, ?, ?) "
            "ON CONFLICT (tenant, tree, id) DO UPDATE SET sealed = excluded.sealed",
            *(self._name, node_id, sealed),
        )
        pointer = node_id.to_bytes(_ID_SIZE) + sealed[:NONCE_SIZE]
        self._remember(pointer, node)
        return node[0][:ENTRY_SIZE] + pointer


def _inner_nodes(items: list[bytes]) -> list[_Node]:
    """Shares the items evenly among as many nodes as they need."""
    if not items:
        return []
    count = math.ceil(len(items) / (_NODE_SIZE // _INNER_SIZE))
    nodes = map(tuple, pages(items, math.ceil(len(items) / count)))
    return [(node, bytes([len(node), _INNER_SIZE]) + b"".join(node)) for node in nodes]


def _leaf_nodes(entries: Sequence[bytes], newest: int) -> list[_Node]:
    """Divides the entries among as many leaves as they need. `newest` counts those up to the last that was added.

    A leaf that overflows is cut in the middle. Where entries arrive at its end, as episodes' do, the first half would
    then stay half empty for good, so it keeps nine tenths instead.
    """
    nodes, start = [], 0
    while start < len(entries):
        node = tuple(entries[start : start + _NODE_SIZE // _MASK_SIZE])
        values, differs = _differences(node)
        if _MASK_SIZE * len(node) + np.count_nonzero(differs) > _NODE_SIZE:
            sizes = (differs.reshape(-1, ENTRY_SIZE).sum(axis=1) + _MASK_SIZE).cumsum()
            fitting = int(sizes.searchsorted(_NODE_SIZE, "right"))
            is_growing_at_end = newest - start > 0.9 * fitting
            node = node[: int(fitting * (0.9 if is_growing_at_end else 0.5))]
            values, differs = _differences(node)
        packed = np.packbits(differs).tobytes() + values.compress(differs).tobytes()
        nodes.append((node, (_LEAF + len(node)).to_bytes(2) + packed))
        start += len(node)
    return nodes


def _differences(entries: Sequence[bytes]) -> tuple[NDArray[np.uint8], NDArray[np.bool_]]:
    """Returns the entries' bytes, and whether each differs from that of the entry before. Zeros precede the first."""
    values = np.frombuffer(bytes(ENTRY_SIZE) + b"".join(entries), np.uint8)
    return values[ENTRY_SIZE:], values[ENTRY_SIZE:] != values[:-ENTRY_SIZE]


def _unpack_leaf(packed: bytes, count: int) -> tuple[bytes, ...]:
    differs = np.unpackbits(np.frombuffer(packed, np.uint8, _MASK_SIZE * count))
    values = np.frombuffer(b"\0" + packed[_MASK_SIZE * count :], np.uint8)
    # A byte that differs is the next of the values. Any other has the same place among them as the one before it.
    places = np.maximum.accumulate((differs.cumsum(dtype=np.int16) * differs).reshape(count, ENTRY_SIZE))
    return _split(values.take(places).tobytes(), ENTRY_SIZE)


def _id_of(pointer: bytes) -> int:
    return int.from_bytes(pointer[:_ID_SIZE])


def _split(packed: bytes, size: int) -> tuple[bytes, ...]:
    return _layout(size, len(packed) // size).unpack(packed)


@cache
def _layout(size: int, count: int) -> struct.Struct:
    return struct.Struct(f"{size}s" * count)

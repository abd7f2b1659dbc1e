"""A framework's value as a memory: a text to search, which is redacted as usual, and a copy to give back.

The copy lies in the memory's metadata, spelled in consonants so that no detector takes it for a secret or a number.
That would defeat a policy, so where a space has obligations of its own the value is stored plainly and is redacted too.
What this module writes is a storage format: it can be added to, but not changed.
"""

import hashlib
import json
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from memvouch._util.batching import pages
from memvouch.api.actor import Actor
from memvouch.text.context_blocks import own_words
from memvouch.types.adapter_fields import EXACT, MASKED, NO_TEXT
from memvouch.types.checks import MAX_LABEL_LENGTH, MAX_LIST_LENGTH, MAX_TEXT_LENGTH, check_json
from memvouch.types.errors import Conflict, InvalidInput, NotFound
from memvouch.types.ids import check_space_id, own_space, spell, unspell
from memvouch.types.limits import VALUE_SIZE, Budget
from memvouch.types.memories import Memory, Saved

MAX_DEPTH = 500  # Well inside what Python can parse again, however deep the caller's stack.
SEARCHED_LENGTH = 100_000

_FIRST_READ = 32

Answers = Mapping[int, int]  # From the position of each reply in a batch to that of the earlier message it answers.


class RecordSpace:
    """The one space in which an adapter keeps its records, and the actor who keeps them."""

    def __init__(self, actor: Actor, space: str | None) -> None:
        self.actor = actor
        self.space = own_space(actor.id) if space is None else check_space_id(space)

    def keeps_exactly(self) -> bool:
        """Tells whether the space's policy lets a value be kept unredacted."""
        return not self.actor.policy(self.space).obligations

    def record(self, value: Any, text: str, labels: Mapping[str, Any], *, exactly: bool) -> dict[str, Any]:
        """Returns the arguments of `remember` for a value that `check_value` has passed."""
        copy = {EXACT: pack(value)} if exactly else {MASKED: [value]}
        check_json(copy, "the value")  # The store's own error would name metadata, which the caller never passed.
        return {"text": _searchable(text), "space": self.space, "metadata": {**labels, **copy}, "dedupe": False}

    def store(
        self, records: Sequence[Mapping[str, Any]], *, only_new: bool = False, answers: Answers | None = None
    ) -> list[Saved]:
        """Stores all of the records or none. With `only_new`, it raises `Conflict` if a key is in use."""
        sources = [answers.get(position) for position in range(len(records))] if answers else None
        return self.actor.remember_records(records, only_new=only_new, sources=sources)

    def forget_unchanged(self, memories: Sequence[Memory]) -> None:
        """Erases those of the memories that are still at the version that was read."""
        self.actor.forget_unchanged({memory.memory_id: memory.version for memory in memories}, space=self.space)

    def find(self, key: str) -> Memory | None:
        try:
            return self.actor.get(key=key, space=self.space)
        except NotFound:
            return None

    def find_all(self, keys: Iterable[str]) -> dict[str | None, Memory]:
        """Returns the memories of those keys that are in use, by key."""
        found = (self.actor.get_records(page, space=self.space) for page in pages(keys, MAX_LIST_LENGTH))
        return {memory.key: memory for memories in found for memory in memories}

    def memories(self, **options: Any) -> Iterator[Memory]:
        return self.actor.memories(spaces=[self.space], **options)

    def first_few_then_all(self, **options: Any) -> Iterator[Memory]:
        """Yields what `memories` does, but spares a caller who stops early the reading of a whole page."""
        few = list(self.memories(limit=_FIRST_READ, **options))
        yield from few
        if few:
            yield from self.memories(after=few[-1].memory_id, **options)


def is_record(memory: Memory) -> bool:
    """Tells whether an adapter wrote the memory."""
    return EXACT in memory.metadata or MASKED in memory.metadata


def value_of(memory: Memory) -> Any:
    """Returns the value that a record keeps."""
    return memory.metadata[MASKED][0] if MASKED in memory.metadata else unpack(memory, EXACT)


def pack(value: Any) -> list[str]:
    """Spells a JSON value as metadata that redaction leaves alone, in pieces that are each short enough to store."""
    spelled = spell(zlib.compress(_as_bytes(value), 1, wbits=-15))
    return [spelled[start : start + MAX_TEXT_LENGTH] for start in range(0, len(spelled), MAX_TEXT_LENGTH)]


def unpack(memory: Memory, field: str) -> Any:
    """Returns the value that `pack` put into this field of the metadata."""
    try:
        packed = unspell("".join(memory.metadata[field]))
        return json.loads(zlib.decompress(packed, wbits=-15).decode(errors="surrogatepass"))
    except (KeyError, TypeError, ValueError, zlib.error):
        raise Conflict(
            "not_a_record",
            f"The metadata of memory {memory.memory_id} is not as the adapter wrote it. Forget that memory, "
            "and change an adapter's memories only through the adapter.",
        ) from None


def digest(value: Any) -> str:
    """Returns a hash that stands for a JSON value in a `where` filter."""
    return spell(hashlib.blake2b(_as_bytes(value), digest_size=16).digest())


def prefix_digests(values: Sequence[Any]) -> list[str]:
    """Returns the `digest` of `values[:0]`, `values[:1]` and so on to the whole, reading each value only once."""
    opened, digests = hashlib.blake2b(b"[", digest_size=16), [digest([])]
    for position, value in enumerate(values):
        opened.update((b"," if position else b"") + _as_bytes(value))
        closed = opened.copy()
        closed.update(b"]")
        digests.append(spell(closed.digest()))
    return digests


def label(prefix: str, name: Any, longest: int = MAX_LABEL_LENGTH) -> str:
    """Returns an id that differs for each JSON value `name`, and shows it unless it is too long or unprintable."""
    shown = name if isinstance(name, str) else json.dumps(name, ensure_ascii=False)
    return (
        f"{prefix}:{shown}"
        if len(prefix) + len(shown) < longest and shown.isprintable()
        else f"{prefix}#{digest(name)}"
    )


def check_value(value: Any, what: str) -> None:
    """Refuses what would not come back equal, tuples aside."""
    pending, budget = [(value, 0)], Budget(what)
    while pending:
        part, depth = pending.pop()
        budget.spend(VALUE_SIZE + (len(part) if isinstance(part, str) else 0))
        if depth > MAX_DEPTH:
            raise InvalidInput("too_deep", f"{what} is nested over {MAX_DEPTH} deep, or holds itself. Flatten it.")
        if isinstance(part, dict):
            if not all(isinstance(key, str) for key in part):
                raise InvalidInput("invalid_json", f"{what} has a key that is not text. Convert it with str().")
            budget.spend(sum(map(len, part)))
            pending += ((child, depth + 1) for child in part.values())
        elif isinstance(part, list | tuple):
            pending += ((child, depth + 1) for child in part)
        elif isinstance(part, int) and part.bit_length() > 14_000:  # Python reads at most 4,300 digits.
            raise InvalidInput("invalid_json", f"{what} holds a number of over 4,200 digits. Store it as text.")
        elif not isinstance(part, str | int | float | None):
            raise InvalidInput(
                "invalid_json",
                f"{what} holds a {type(part).__name__} that JSON cannot carry. "
                "Make it text, a number, a list or a dict.",
            )


def as_text(value: Any) -> str:
    """Returns a line for each field. Names and quotes stay, since they tell redaction that a word is a password."""
    lines = []
    for name, part in leaves(value):
        shown = f'"{part}"' if name and isinstance(part, str) else str(part)
        lines.append(f"{name}: {shown}" if name else shown)
    return "\n".join(lines)


def leaves(value: Any) -> Iterator[tuple[str, Any]]:
    """Yields each text, number and flag in a JSON value, with the name of the nearest field that holds it."""
    pending = [("", value)]
    while pending:
        name, part = pending.pop()
        if isinstance(part, dict):
            pending += reversed(part.items())
        elif isinstance(part, list | tuple):
            pending += ((name, child) for child in reversed(part))
        elif part is not None:
            yield name, part


def well_formed(text: str) -> str:
    """Returns the text with a question mark for each lone surrogate."""
    return text.encode(errors="replace").decode()


def _searchable(text: str) -> str:
    text = own_words(text)  # Before the cut, so that a block takes none of the room.
    if len(text) > SEARCHED_LENGTH:
        # Part of a secret would no longer be recognised, so the last line or word goes whole.
        start = text[:SEARCHED_LENGTH]
        text = start.rpartition("\n")[0] or start.rpartition(" ")[0] or start
    return well_formed(text) if text.strip() else NO_TEXT


def _as_bytes(value: Any) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="surrogatepass")

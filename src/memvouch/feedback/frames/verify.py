"""What `verify` checks of frames: every block opens, none is missing or stray, and none holds what was erased."""

from collections.abc import Iterator

from memvouch.feedback.frames.block_store import BlockStore, damaged_frames, stored_blocks
from memvouch.feedback.frames.blocks import BlockCache
from memvouch.feedback.frames.owners import memories_among
from memvouch.ledger.view import SPACE, View
from memvouch.types.errors import IntegrityError


def check_frames(view: View) -> Iterator[IntegrityError]:
    """Yields the first damage that is found in each owner's frames."""
    holding = view.session.column("SELECT DISTINCT space FROM mv_frame_blocks WHERE tenant = :tenant")
    for space in sorted({*view.register.frame_spaces(), *holding}):
        try:
            # It gets a cache of its own, so that the rows themselves are read.
            _check_blocks(BlockStore(view, space, BlockCache(0)))
        except IntegrityError as error:
            yield error


def _check_blocks(block_store: BlockStore) -> None:
    view, space, manifest = block_store.view, block_store.space, block_store.manifest
    listed = {entry.id for entry in (*manifest.frames, *manifest.outcomes, *manifest.counts)}
    if set(stored_blocks(view, space)) != listed:
        raise damaged_frames(space, "have lost a block, or have one that is not listed")

    entities, users = set[str](), set[str]()
    for block in block_store.frame_blocks():
        block.read_every_part()
        entities.update(block.words("entity"))
        users.update(filter(None, block.words("user")))
    for outcomes in block_store.outcome_blocks():
        entities.update(entity for outcome in outcomes.outcomes() for entity in outcome.entities)
        entities.update(outcomes.entities().tolist())
    for count in (count for block in block_store.count_blocks() for count in block.counts()):
        entities.add(count.entity)
        users.update(filter(None, [count.user]))

    memories = memories_among(view, entities)
    if memories.erased or any(view.name_of(SPACE, user) is None for user in users):
        raise damaged_frames(space, "name a memory or a user that was erased")
    if view.register.missing_sources(space, memories.spaces | users):
        raise damaged_frames(space, "are not listed where an erasure would look for them")

"""Bringing a graph up to date with a store. It compares the two and writes the difference, so it can be run again."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter

from memvouch.api.frame_history import Frames
from memvouch.api.store import Store
from memvouch.exchange.falkordb import schema
from memvouch.exchange.falkordb.connection import Graph, open_graph, storable
from memvouch.frames.times import from_millis
from memvouch.ledger.view import pages
from memvouch.model.checks import check_labels, check_name, check_string
from memvouch.model.errors import InvalidInput
from memvouch.model.frame_ids import LAST_MS
from memvouch.model.frames import Frame
from memvouch.model.ids import check_actor_id
from memvouch.model.time import TimeLike
from memvouch.model.value import Value

_PAGE = 1000

_ACTORS = "MATCH (n) RETURN collect(DISTINCT n.actor_id)"
_FRAME_SPAN = "MATCH (f:Frame {actor_id: $actor}) RETURN [min(f.timestamp_ms), max(f.timestamp_ms)]"
_FRAMES = """
MATCH (f:Frame {actor_id: $actor}) WHERE f.timestamp_ms > $after AND f.timestamp_ms <= $through
RETURN collect([id(f), f.frame_id, f.digest])
"""
_OUTCOMES = "MATCH (o:Outcome {actor_id: $actor}) RETURN collect([id(o), o.key, o.digest])"
_DELETE = "UNWIND $ids AS wanted MATCH (n) WHERE id(n) = wanted DETACH DELETE n"
_DELETE_ACTOR = "MATCH (n {actor_id: $actor}) DETACH DELETE n"
_DELETE_UNUSED = "MATCH (n) WHERE (n:SubEntity OR n:Stimulus) AND indegree(n) = 0 DELETE n"


class GraphExport(Value, frozen=True, kw_only=True):
    """What an export changed in the graph."""

    frames_added: int = 0
    frames_updated: int = 0
    frames_removed: int = 0
    outcomes_added: int = 0
    outcomes_updated: int = 0
    outcomes_removed: int = 0


def export_to_falkordb(
    store: Store,
    url: str,
    graph: str = "memvouch",
    *,
    actors: Iterable[str] | None = None,
    since: TimeLike | None = None,
    until: TimeLike | None = None,
) -> GraphExport:
    """Adds the frames and outcomes of these actors, or of all, from `since` to just before `until`.

    Whatever earlier exports left in the graph is brought up to date too, whoever's it is and however old, so that
    every export carries every erasure.
    """
    known = store.actors()
    wanted = set(known if actors is None else map(check_actor_id, check_labels(actors, "actors")))
    if not check_name(graph, "The graph's name").isprintable():
        raise InvalidInput("invalid_graph", "The graph's name has a control character. Take it out.")
    window, status = store.handle("nobody").frames._between(since, until), store.status()
    counts = Counter[str]()
    with open_graph(check_string(url, "url"), graph) as target:
        target.claim(status.store_id, status.tenant)
        held = set(target.value(_ACTORS))
        for forgotten in held - set(storable(known)):
            counts += _Mirror(target, forgotten, None, range(0)).run()
        for actor in known:
            if actor in wanted or storable(actor) in held:
                times = range(window.first_ms, window.last_ms + 1) if actor in wanted else range(0)
                counts += _Mirror(target, actor, store.handle(actor).frames, times).run()
        target.run(_DELETE_UNUSED)
    return GraphExport(**counts)

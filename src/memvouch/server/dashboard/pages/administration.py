"""The pages of the tenant as a whole: its actors, its ledger and its dead letters."""

import time

from starlette.responses import Response

from memvouch.server.dashboard.page_request import PageRequest
from memvouch.types.events import DeadLetter
from memvouch.types.proofs import Report

_RETRY_SECONDS, _POLL_SECONDS = 3, 0.1


def actors(request: PageRequest) -> Response:
    """Lists the actors whose view this token can take."""
    reachable = [request.bearer.actor.id, *filter(request.may_view, (*request.agents, *request.people))]
    return request.show("actors", listing=request.numbered(dict.fromkeys(reachable)))


def ledger(request: PageRequest, report: Report | None = None) -> Response:
    store = request.store
    return request.show(
        "ledger",
        status=request.bearer.status(),
        checkpoint=store.checkpoint(),
        public_key=store.public_key,
        report=report,
    )


def verify(request: PageRequest) -> Response:
    """Verifies the ledger. It is a form and no link, because it reads the whole store."""
    return ledger(request, request.store.verify())


def dead_letters(request: PageRequest) -> Response:
    outbox = request.store.outbox
    letters = request.numbered(outbox.dead_letters(limit=request.reach()))
    outcome = {name: request.number(name, 0) for name in ("delivered", "failed", "waiting")}
    return request.show("dead_letters", sinks=outbox.sinks(), listing=letters, **outcome)


def retry(request: PageRequest) -> Response:
    """Tries one dead letter again, or all of them, and waits a moment to tell what came of it."""
    outbox, sink = request.store.outbox, request.form.get("sink")
    seq = request.number("seq") if "seq" in request.form else None

    def letters() -> dict[tuple[str, int], DeadLetter]:
        return {
            (each.sink, each.event.seq): each for each in outbox.dead_letters(sink) if seq in (None, each.event.seq)
        }

    asked, deadline = letters().keys(), time.monotonic() + _RETRY_SECONDS
    outbox.retry(sink, seq)
    while True:
        left = [letter for key, letter in letters().items() if key in asked]
        waiting = sum(letter.queued for letter in left)
        if not waiting or time.monotonic() > deadline:
            break
        time.sleep(_POLL_SECONDS)
    counts = {"delivered": len(asked) - len(left), "failed": len(left) - waiting, "waiting": waiting}
    return request.go("dead-letters", done=None if asked else "none_left", **{n: c for n, c in counts.items() if c})

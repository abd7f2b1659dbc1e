"""The pages that forget a memory or a person. Each shows what would go, and asks again if that has changed."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from starlette.responses import Response

from memvouch.api.actor import Actor
from memvouch.ledger.episode import DamagedEpisode
from memvouch.server.dashboard.names import EntityNames
from memvouch.server.dashboard.page_request import PageRequest
from memvouch.server.dashboard.pages.editing import changeable
from memvouch.types.errors import InvalidInput, NotFound
from memvouch.types.memories import Erasure

_MOST_CHECKED = 1000  # So many of the memories that would go are checked for new versions.


def ask_to_forget(request: PageRequest, *, has_changed: bool = False) -> Response:
    actor, memory_id = request.writer, request.required("id")
    try:
        memory = changeable(request)
        versions = [each for each in actor.history(memory_id) if each != memory][::-1]
    except NotFound as error:
        return already_forgotten(request, actor, memory_id, error)
    except DamagedEpisode:  # It can be forgotten all the same, which lets the pages that list it open again.
        memory, versions = None, []
    plan = actor.forget(memory_id, dry_run=True)
    request = replace(request, query={**request.query, "id": memory_id})  # After a form, its pager needs the id.
    return request.show(
        "forget",
        409 if has_changed else 200,
        memory=memory,
        versions=versions,
        listing=request.numbered(other for other in plan.memory_ids if other != memory_id),
        plan=plan,
        fingerprint=_fingerprint(actor, plan),
        has_changed=has_changed,
        name=EntityNames(request),
    )


def forget(request: PageRequest) -> Response:
    actor, memory_id = request.writer, request.required("id")
    try:
        if _fingerprint(actor, actor.forget(memory_id, dry_run=True)) != request.required("plan"):
            return ask_to_forget(request, has_changed=True)
        erasure = actor.forget(memory_id)
    except NotFound as error:  # Another tab or another replica was first.
        return already_forgotten(request, actor, memory_id, error)
    return request.show("forgotten", erasure=erasure, receipt=erasure.receipt, person=None)


def already_forgotten(request: PageRequest, reader: Actor, memory_id: str, error: NotFound) -> Response:
    """Shows the receipt of a memory that was erased. For any other that was not found, it raises the error."""
    with suppress(NotFound):
        return request.show("forgotten", erasure=None, receipt=reader.erasure_receipt(memory_id), person=None)
    raise error


def ask_to_forget_actor(request: PageRequest, problem: str | None = None) -> Response:
    if "namespaces" in request.form:  # As above.
        request = replace(request, query={**request.query, "namespaces": request.form["namespaces"]})
    plan = None
    try:
        plan = _forget_actor(request, dry_run=True)
    except InvalidInput as error:  # It is unclear which of a framework's items are theirs, which the page then asks.
        problem = error.message
    return request.show(
        "forget_actor",
        409 if problem else 200,
        plan=plan,
        problem=problem,
        listing=request.numbered(plan.memory_ids if plan else ()),
        fingerprint=plan and _fingerprint(request.actor, plan),
        tokens=len(request.store.tokens.list(request.actor_id)),
        name=EntityNames(request),
    )


def forget_actor(request: PageRequest) -> Response:
    if request.form.get("name", "").strip() != request.actor_id:
        return ask_to_forget_actor(request, "Nothing was erased, because the name that was typed is not theirs.")
    if _fingerprint(request.actor, _forget_actor(request, dry_run=True)) != request.required("plan"):
        return ask_to_forget_actor(request, "Nothing was erased, because what is held has changed. Look again.")
    erasure = _forget_actor(request, dry_run=False)
    return request.show("forgotten", erasure=erasure, receipt=erasure.receipt, person=request.actor_id)


def namespaces_of(request: PageRequest) -> list[str] | None:
    """Returns the LangGraph namespaces that were said to be the actor's. `none` says that there are none."""
    given = request.form.get("namespaces", request.query.get("namespaces"))
    return None if given is None else [each for each in given.split() if each != "none"]


def _forget_actor(request: PageRequest, *, dry_run: bool) -> Erasure:
    return request.store.forget_actor(request.actor_id, dry_run, namespaces=namespaces_of(request))


def _fingerprint(reader: Actor, plan: Erasure) -> str:
    parts = [*plan.memory_ids, *plan.replies, *_version_counts(reader, plan.memory_ids[:_MOST_CHECKED])]
    return hashlib.sha256(" ".join(parts).encode()).hexdigest()


def _version_counts(reader: Actor, memory_ids: Iterable[str]) -> list[str]:
    counts = []
    for memory_id in memory_ids:
        with suppress(NotFound, DamagedEpisode):
            counts.append(str(len(reader.history(memory_id))))
    return counts

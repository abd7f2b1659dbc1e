"""The forms that add, correct and approve memories.

A form that is refused comes back with all that was typed. One that redaction would change comes back too, to show the
change, and is saved when it is sent again with `accepted` set to the digest of what was shown.
"""

import hashlib
from datetime import datetime

from starlette.responses import Response

from memvouch.server.dashboard.names import shown
from memvouch.server.dashboard.page_request import PageRequest
from memvouch.server.problems import problem_response
from memvouch.types.errors import Conflict, Denied, InvalidInput, MemvouchError, NotFound
from memvouch.types.ids import own_space
from memvouch.types.memories import Memory, Saved

_MINUTE = "%Y-%m-%dT%H:%M"  # As a field for a date and a time has it.
_UNCONFIRMED = 422


def ask_for_memory(request: PageRequest, refusal: MemvouchError | None = None, masked: str | None = None) -> Response:
    space = own_space(request.writer.id)
    return _form(request, "add", refusal, masked, text=request.typed("text"), own_space=space)


def add(request: PageRequest) -> Response:
    actor, form, text = request.writer, request.form, request.typed("text")
    try:
        if masked := _unaccepted(request, actor.preview(text, space=form.get("space"))):
            return ask_for_memory(request, masked=masked)
        saved = actor.remember(
            text,
            space=form.get("space"),
            key=form.get("key", "").strip() or None,
            at=form.get("at"),
            pinned="pinned" in form,
            request_id="form:" + _digest(repr(sorted(form.items()))),
        )
    except (Conflict, Denied, InvalidInput, NotFound) as error:
        return ask_for_memory(request, error)
    return request.go("memory", id=saved.memory_id, done=_standing(request, saved) or saved.operation)


def ask_correction(request: PageRequest, refusal: MemvouchError | None = None, masked: str | None = None) -> Response:
    memory = changeable(request)
    history = request.actor.history(memory.memory_id) if request.form else []
    began_with = request.number("version", memory.version)
    return _form(
        request,
        "correct",
        refusal,
        masked,
        memory=memory,
        text=request.typed("text") if request.form else memory.text,
        at=request.form.get("at", _as_field(request, memory.at)),
        dated=request.form.get("dated", _as_field(request, memory.at)),
        earlier=next((each for each in history if each.version == began_with != memory.version), None),
    )


def correct(request: PageRequest) -> Response:
    """Adds a version. It keeps the memory's date, unless the field differs from `dated`, with which it began."""
    actor, memory, text = request.writer, changeable(request), request.typed("text")
    at = request.form.get("at")
    is_redated = at not in (None, request.form.get("dated"), _as_field(request, memory.at))
    try:
        stored = actor.preview(text, memory_id=memory.memory_id)
        if masked := _unaccepted(request, stored):
            return ask_correction(request, masked=masked)
        if stored == memory.text and not is_redated:  # The form was sent before, or nothing was typed.
            is_repeat = memory.version != request.number("version")
            return request.go("memory", id=memory.memory_id, done="corrected" if is_repeat else "unchanged")
        saved = actor.update(
            memory.memory_id,
            text,
            at=at if is_redated else memory.at,
            corrects_date=is_redated,
            if_version=request.number("version"),
        )
    except (Conflict, Denied, InvalidInput) as error:
        return ask_correction(request, error)
    return request.go("memory", id=memory.memory_id, done=_standing(request, saved) or "corrected")


def review(request: PageRequest) -> Response:
    listing = request.numbered(request.actor.flagged())
    masks = [
        sorted({label for receipt in request.actor.receipts(each.memory_id) for label in receipt.redaction_applied})
        for each in listing.items
    ]
    return request.show("review", listing=listing, masks=masks)


def approve(request: PageRequest) -> Response:
    memory = changeable(request)
    if memory.flags:
        if memory.version != request.number("version"):
            raise Conflict("version_mismatch", "This memory has changed since that page was shown. Review it again.")
        request.writer.approve(memory.memory_id, reviewer=request.bearer.actor.id)
    return request.go("review", done="approved")


def changeable(request: PageRequest) -> Memory:
    """Returns the memory that the request names. Raises `Denied` if this view may only read it."""
    memory = shown(request.writer, request.required("id"))
    if not request.may_change(memory.space_id):
        raise Denied("access_denied", f"{request.actor_id} may only read {memory.space_id}. Ask one who may write it.")
    return memory


def _standing(request: PageRequest, saved: Saved) -> str | None:
    """Says why a new version is not the one that its memory's page will show. Returns None if it is."""
    current = shown(request.actor, saved.memory_id)
    if current.version >= saved.version:
        return None
    is_later = any(
        each.version == saved.version and each.at > current.at for each in request.actor.history(saved.memory_id)
    )
    return "scheduled" if is_later else "backdated"


def _unaccepted(request: PageRequest, stored: str) -> str | None:
    """Returns the text as it would be stored, if that is not what was typed and has not been shown yet."""
    is_known = stored.strip() == request.typed("text").strip() or request.form.get("accepted") == _digest(stored)
    return None if is_known else stored


def _form(
    request: PageRequest, template: str, refusal: MemvouchError | None, masked: str | None, **values: object
) -> Response:
    status = _UNCONFIRMED if masked else problem_response(refusal, request.page).status_code if refusal else 200
    return request.show(template, status, refusal=refusal, masked=masked, accepted=_digest(masked or ""), **values)


def _as_field(request: PageRequest, moment: datetime) -> str:
    try:
        return moment.astimezone(request.zone).strftime(_MINUTE)
    except OverflowError:  # The first and last hours of the calendar do not exist in every zone.
        return moment.strftime(_MINUTE)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]

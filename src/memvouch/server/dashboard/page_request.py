"""A request for a page by someone who is signed in: whose view of the store it gets, and what it asks for."""

import secrets
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import tzinfo
from difflib import get_close_matches
from functools import cached_property
from itertools import islice
from typing import Any, Generic, TypeVar
from urllib.parse import parse_qsl, urlencode

from starlette.responses import RedirectResponse, Response

from memvouch.api.actor import Actor
from memvouch.api.agent import Agent
from memvouch.api.store import Store
from memvouch.server.access import Admitted
from memvouch.server.dashboard.imports import Imports, Upload
from memvouch.server.dashboard.rendering import render
from memvouch.server.dashboard.session import HOME, form_proof
from memvouch.types.errors import Denied, InvalidInput, NotFound
from memvouch.types.ids import AGENT

T = TypeVar("T")

PAGE_SIZE = 25
MAX_FIELDS = 100

_MOST_COMPARED_NAMES = 10_000


def parse_fields(encoded: bytes) -> dict[str, str]:
    """Returns the fields of a query or a form, without those that are empty."""
    try:
        return dict(parse_qsl(encoded.decode(), errors="strict", max_num_fields=MAX_FIELDS))
    except UnicodeError:
        raise InvalidInput("invalid_unicode", "The request is not UTF-8. Open the page again.") from None
    except ValueError:
        raise InvalidInput("too_many", f"The request has over {MAX_FIELDS} fields. Open the page again.") from None


@dataclass(frozen=True, slots=True)
class ListPage(Generic[T]):
    """A page of a list, with the addresses of those beside it."""

    items: list[T]
    previous: str | None = None
    next: str | None = None


@dataclass(frozen=True)
class PageRequest:
    """What a page's function is given. Pages reach the store only through the handles here, which check rights.

    The query's `as` asks for another actor's view.
    """

    bearer: Admitted
    imports: Imports
    page: str
    query: Mapping[str, str] = field(default_factory=dict)
    form: Mapping[str, str] = field(default_factory=dict)
    upload: Upload | None = None

    # Who

    @property
    def actor_id(self) -> str:
        return self.query.get("as", self.bearer.actor.id)

    @cached_property
    def actor(self) -> Actor:
        """The handle for reading."""
        return self.handle(self.actor_id)

    def handle(self, actor: str) -> Actor:
        """Returns a handle for reading. `act_for_users` reaches any person, and `admin` any agent."""
        if actor == self.bearer.actor.id:
            return self.bearer.actor
        return self.store.handle(actor) if actor.startswith(AGENT) else self.bearer.acting_for(actor).actor

    def may_view(self, actor: str) -> bool:
        has_right = self.is_admin if actor.startswith(AGENT) else self.bearer.acts_for_users
        return has_right or actor == self.bearer.actor.id

    @property
    def agent(self) -> Agent | None:
        return self.actor if isinstance(self.actor, Agent) else None

    @property
    def may_write(self) -> bool:
        """As over the API, changing another agent's memories takes both rights."""
        return self.actor is self.bearer.actor or self.bearer.acts_for_users

    @property
    def writer(self) -> Actor:
        if not self.may_write:
            raise Denied(
                "read_only", "This token may only read an agent. Sign in with the agent's own, or one with both rights."
            )
        return self.actor

    def may_change(self, space: str) -> bool:
        """Returns whether this view may write in a space. No page offers a change that would be refused."""
        if space not in self._writable:
            try:
                self.writer.check({"text": "?", "space": space})
            except (Denied, NotFound):
                self._writable[space] = False
        return self._writable.setdefault(space, True)

    @cached_property
    def _writable(self) -> dict[str, bool]:
        return {}

    @property
    def is_admin(self) -> bool:
        return "admin" in self.bearer.token.rights

    @property
    def store(self) -> Store:
        self.bearer.token.require("admin")
        return self.bearer.store

    @property
    def agents(self) -> list[str]:
        return [actor for actor in self._listed if actor.startswith(AGENT)]

    @property
    def people(self) -> list[str]:
        return [actor for actor in self._listed if not actor.startswith(AGENT)]

    @property
    def others(self) -> list[str]:
        """The other actors whose view this token can take, people first."""
        return [actor for actor in (*self.people, *self.agents) if actor != self.actor_id and self.may_view(actor)]

    @property
    def is_unknown(self) -> bool:
        """Whether the view is of someone whom the store is known never to have heard of."""
        return self.actor_id != self.bearer.actor.id and self.is_admin and self.actor_id not in self._listed

    def names_like(self, name: str) -> list[str]:
        known = {actor.removeprefix(AGENT).casefold(): actor for actor in self.others[:_MOST_COMPARED_NAMES]}
        return [known[each] for each in get_close_matches(name.removeprefix(AGENT).casefold(), known, cutoff=0.5)]

    @cached_property
    def _listed(self) -> list[str]:
        """Only an administrator is told who there is."""
        return self.store.actors() if self.is_admin else []

    @property
    def zone(self) -> tzinfo:
        return self.bearer.store.config.zone

    @property
    def proof(self) -> str:
        return form_proof(self.bearer.secret)

    @property
    def nonce(self) -> str:
        """A new random value. It tells a form that is sent twice from two forms that say the same."""
        return secrets.token_hex(12)

    # What is asked

    def required(self, name: str) -> str:
        if (value := self.form.get(name, self.query.get(name))) is None:
            raise InvalidInput("invalid_request", f"The request has no {name}. Follow a link from another page.")
        return value

    def typed(self, name: str) -> str:
        """Returns what was typed into a text area. Browsers send every line break as CR LF."""
        return self.form.get(name, "").replace("\r\n", "\n")

    def number(self, name: str, default: int | None = None, most: int = 2**62) -> int:
        if default is not None and name not in self.form and name not in self.query:
            return default
        text = self.required(name)
        if not (text.isdecimal() and len(text) < 20 and 1 <= int(text) <= most):
            raise InvalidInput("invalid_number", f"{name} cannot be used. Give a whole number from 1 to {most:,}.")
        return int(text)

    # Paging

    def reach(self, size: int = PAGE_SIZE) -> int:
        """Returns how many items `numbered` needs: those up to this page's end, and one to tell whether more follow."""
        return self._page_number * size + 1

    def numbered(self, items: Iterable[T], size: int = PAGE_SIZE) -> ListPage[T]:
        number = self._page_number
        start = (number - 1) * size
        found = list(islice(items, start, self.reach(size)))
        previous = self.here(page=number - 1) if number > 1 else None
        following = self.here(page=number + 1) if len(found) > size else None
        return ListPage(found[:size], previous=previous, next=following)

    def by_cursor(
        self, read: Callable[[str | None, bool], Iterable[T]], id_of: Callable[[T], str], after: str | None = None
    ) -> ListPage[T]:
        """Returns the page that follows the query's `after`, or that comes before its `before`, which may be `end`.

        `read` takes an item's id, and whether to go backwards, and lists the items beyond that one.
        """
        before = self.query.get("before")
        cursor = self.query.get("after", after) if before is None else None if before == "end" else before
        found = list(islice(read(cursor, before is not None), PAGE_SIZE + 1))
        items, has_more = found[:PAGE_SIZE], len(found) > PAGE_SIZE
        has_previous, has_next = cursor is not None, has_more
        if before is not None:
            items, has_previous, has_next = items[::-1], has_more, cursor is not None
        return ListPage(
            items,
            previous=self.here(after=None, before=id_of(items[0])) if items and has_previous else None,
            next=self.here(before=None, after=id_of(items[-1])) if items and has_next else None,
        )

    @property
    def _page_number(self) -> int:
        return self.number("page", 1, most=10_000)

    # Answers

    def url(self, page: str, /, **query: object) -> str:
        """Returns the address of a page, in the same actor's view unless `as` is given."""
        fields = {"as": self.query.get("as"), **query}
        encoded = urlencode({name: value for name, value in fields.items() if value is not None})
        return HOME + (page and f"/{page}") + (encoded and f"?{encoded}")

    def url_as(self, actor: str, page: str, /, **query: object) -> str:
        return self.url(page, **query, **{"as": None if actor == self.bearer.actor.id else actor})

    def here(self, **changes: object) -> str:
        return self.url(self.page, **{**self.query, "done": None, "around": None, **changes})

    def show(self, template: str, status: int = 200, /, **values: Any) -> Response:
        return render(template, status, request=self, **values)

    def go(self, page: str, /, **query: object) -> Response:
        return RedirectResponse(self.url(page, **query), 303)

"""Whose an agent's records are, and how they are written."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, TypeVar

from memvouch.access.permissions import policy_of
from memvouch.ledger.episode import Episode, Record
from memvouch.ledger.receipts import Claims
from memvouch.ledger.view import ACTOR, SPACE, View
from memvouch.ledger.work import NewBody, UnitOfWork
from memvouch.memories.write.commit import Commit
from memvouch.memories.write.draft import Document, FreeText
from memvouch.memories.write.gate import WriteInfo
from memvouch.memories.write.writer import Write
from memvouch.types.ids import AGENT, own_space, owner_of

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Scope:
    """An agent with one user, whose personal space holds the records, or an agent on its own."""

    agent: str  # `agent:<name>`.
    user: str | None = None

    @property
    def space_name(self) -> str:
        return own_space(self.user or self.agent)

    @property
    def visible(self) -> tuple["Scope", ...]:
        """The scopes that a turn in this one may see: itself, and the agent's own."""
        return (self,) if self.user is None else (self, Scope(self.agent))

    def space(self, view: View) -> str | None:
        """Returns the opaque id of its space, or None if nothing was ever stored there."""
        return view.id_of(SPACE, self.space_name)


@dataclass(frozen=True, slots=True)
class Appender:
    """Appends an agent's records in one scope, inside a transaction.

    It checks no right to write: agents keep records in their users' spaces, so the caller chooses the scope.
    """

    work: UnitOfWork
    scope: Scope
    redacted: tuple[str, ...] = ()  # The labels of what was masked, for the receipts.
    source: str = "agent"

    def append(
        self,
        body: NewBody,
        *,
        op: str,
        subject: str | None = None,
        decision: dict[str, Any] | None = None,
        refs: int = 0,
    ) -> Record[NewBody]:
        """Appends a record, under a new subject if none is given. `refs` counts the records that it refers to."""
        work, agent, space_name = self.work, self.scope.agent, self.scope.space_name
        claims = Claims(
            actor=agent,
            policy_version=policy_of(work, space_name)[1],
            redacted=self.redacted,
            source=self.source,
            pipeline=("redaction",),
        )
        space, actor = work.open_space(space_name), work.intern(ACTOR, agent)
        record = work.append(
            body, claims, op=op, space=space, subject=subject or work.new_id(), actor=actor, decision=decision
        )
        work.announce("episode_appended", {"episode_hash": record.hash, "artifact_refs_count": refs})
        return record


@dataclass
class AgentWrite(Write[T]):
    """A write of an agent's records in one scope. A subclass says what is to be redacted, and what to append."""

    scope: Scope

    def document(self) -> Document:
        """Returns all the caller's text that goes into the records. `append` finds it redacted in `commit.document`."""
        return {}

    @abstractmethod
    def append(self, appender: Appender, commit: Commit) -> T:
        """Appends the records under the lock, and returns the write's result."""

    def info(self) -> WriteInfo:
        return WriteInfo(self.scope.agent)

    def free_text(self) -> FreeText:
        return FreeText(self.scope.space_name, self.document())

    def commit(self, commit: Commit) -> T:
        return self.append(Appender(commit.work, self.scope, commit.redacted), commit)


def user_of(view: View, episode: Episode) -> str | None:
    """Returns the user whose personal space holds a record, or None if it is the agent's own."""
    owner = owner_of(view.name_of(SPACE, episode.header.space) or "")
    return None if owner is None or owner.startswith(AGENT) else owner


def all_agents(view: View) -> list[str]:
    return sorted(name for name in view.names(ACTOR).values() if name.startswith(AGENT))

"""The options of an import."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, get_args

from memvouch.exchange.times import DateOrder
from memvouch.types.errors import InvalidInput

Format = Literal["json", "jsonl", "csv", "tsv", "markdown", "text", "whatsapp", "pdf", "docx", "html"]
Users = Literal["separate", "together"]
Field = Literal[
    "text", "at", "speaker", "thread", "key", "metadata", "pinned", "ttl", "expires_at", "user_id", "space", "about",
    "derived_from", "obligations", "dedupe", "request_id",
]  # fmt: skip


@dataclass(frozen=True, slots=True, kw_only=True)
class ImportOptions:
    """The options of one import, checked. `import_files` describes each."""

    space: str | None = None
    format: Format | None = None
    encoding: str | None = None
    date_order: DateOrder | None = None
    columns: Mapping[str, str] = field(default_factory=dict)  # The column for each field; "" for none.
    users: Users | None = None
    skip_bad: bool = False
    prune: bool = False

    def __post_init__(self) -> None:
        for name, choices in {"format": Format, "date_order": DateOrder, "users": Users}.items():
            if getattr(self, name) not in (None, *get_args(choices)):
                raise InvalidInput(f"invalid_{name}", f"{name} must be one of {', '.join(get_args(choices))}.")
        for name, column in self.columns.items():
            if name not in get_args(Field) or not isinstance(column, str):
                fields = ", ".join(get_args(Field))
                raise InvalidInput("invalid_column", f"Give a column as FIELD=NAME, where FIELD is one of {fields}.")
        try:
            "".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise InvalidInput("unknown_encoding", "There is no such encoding. Name one such as cp1252.") from None

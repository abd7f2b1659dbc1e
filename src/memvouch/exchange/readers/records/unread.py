"""Recognises the exports of messengers that have no reader. As plain rows, they would lose speakers and threads."""

from collections.abc import Mapping
from typing import Any

from memvouch.types.errors import InvalidInput

# Enough fields of each kind of record that another product's will not have them all.
_SIGNS = {
    "Slack": (
        {"type", "ts", "user", "text"},
        {"type", "ts", "subtype", "text"},
        {"type", "ts", "bot_id", "text"},
        {"id", "creator", "is_archived"},
        {"id", "team_id", "profile"},
    ),
    "Telegram": (
        {"id", "date", "text_entities"},
        {"id", "date", "date_unixtime"},
        {"id", "type", "date", "from", "from_id"},
        {"about", "chats"},
        {"about", "personal_information"},
    ),
    # Its letters are UTF-8 that was read as Latin-1, so "Zoë" would be stored as "ZoÃ«".
    "Facebook or Instagram": ({"sender_name", "timestamp_ms", "is_geoblocked_for_viewer"},),
    "Discord": (
        {"id", "author", "timestampEdited"},
        {"ID", "Timestamp", "Contents"},
        {"id", "username", "discriminator"},
    ),
}


class UnreadLayout(Exception):
    """Stops the reading of a file that is such an export."""

    def __init__(self, product: str) -> None:
        self.error = InvalidInput(
            "unknown_format",
            f"This is a {product} export, whose layout memvouch does not read. It reads the exports of ChatGPT, Claude "
            "and WhatsApp. Convert this one to CSV or JSON Lines with the fields text, speaker, thread and at.",
        )


def refuse_unread(record: Mapping[str, Any]) -> None:
    for product, signs in _SIGNS.items():
        if any(names <= record.keys() for names in signs):
            raise UnreadLayout(product)

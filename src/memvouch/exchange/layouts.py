"""Tells, by their paths, which files of a chat export hold what was said. The rest is account details and uploads."""

import re
from collections.abc import Collection
from pathlib import PurePath

_CONVERSATIONS = re.compile(r"conversations(?:[-_]\d+)?\.json", re.IGNORECASE)
_BESIDE_CONVERSATIONS = re.compile(r"(?:memories|projects|design_chats)(?:/[^/]+)?\.json")

# OpenAI's Privacy Portal puts ChatGPT's export in archives, in a folder of its own export.
_PORTAL_ARCHIVE = re.compile(r"Conversations_.*-\d{4}\.zip")
_PORTAL_FOLDER = "User Online Activity"

# Claude's export is an archive for each category, which may have been unpacked to a folder of its name.
_CLAUDE_READ = re.compile(r"(?:conversations|memories|projects|design_chats)-\d{3}(?:\.zip)?")
_CLAUDE_UNREAD = re.compile(
    r"(?:light_metadata|frames|artifacts|claude_code_cloud|reflections|feedback)-\d{3}(?:\.zip)?|manifest-.+\.json"
)


def without_export_extras(files: Collection[PurePath], container: str) -> set[PurePath]:
    """Returns the files to read of those in a folder or an archive, whose own name is `container`."""
    conversations = {file for file in files if _CONVERSATIONS.fullmatch(file.name)}
    conversations |= {file for file in files if _PORTAL_ARCHIVE.fullmatch(file.name)}
    exports = {file.parent for file in conversations}
    exports |= {folder.parent for file in conversations for folder in file.parents if folder.name == _PORTAL_FOLDER}
    if _PORTAL_ARCHIVE.fullmatch(container):  # A later part may hold only uploads.
        exports.add(PurePath())
    of_claude = {path.parent for file in files for path in (file, *file.parents) if _CLAUDE_READ.fullmatch(path.name)}

    def is_read(file: PurePath) -> bool:
        if any(path.parent in of_claude and _CLAUDE_UNREAD.fullmatch(path.name) for path in (file, *file.parents)):
            return False
        inside = [file.relative_to(folder).as_posix() for folder in file.parents if folder in exports]
        return not inside or file in conversations or bool(_BESIDE_CONVERSATIONS.fullmatch(inside[0]))

    return set(filter(is_read, files))

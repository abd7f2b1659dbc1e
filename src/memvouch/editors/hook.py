"""The process that Claude Code starts for an event. It passes the event on, and prints what comes back in time.

It always succeeds, since a failure would put an error under each prompt, and the status 2 would even reject the prompt.
What is wrong is said once, as a session starts.
"""

import json
import os
import re
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

OPTIONS = ("store", "actor", "tenant", "embedder", "config")
OUR_TOOLS = "mcp__memvouch__.*"

_START_SECONDS = 15  # Enough to import the engine and load the model.
_EVENT_SECONDS = 0.24  # With the start of Python. Leaving a courier and exiting must fit into the rest of 300 ms.
_PEOPLE = (None, "user", "sdk")  # The other sources of a prompt are timers, tasks and other agents.


def run_hook(options: Mapping[str, str]) -> None:
    """Answers the event on standard input. `options` are the shared ones that were given, by name."""
    try:
        event = _essentials(json.loads(sys.stdin.buffer.read()))
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError, OSError):
        print("memvouch: Standard input holds no hook event of Claude Code, so nothing was done.", file=sys.stderr)
        return
    if event is None or sys.platform == "win32":
        return
    from memvouch.editors import channel

    name, request = event["name"], json.dumps(event).encode()
    output, is_kept = b"", False
    try:
        _put_in_environment(options)
        if name != "SessionStart":
            left = max(_EVENT_SECONDS - time.process_time(), _EVENT_SECONDS / 2)
            output, is_kept = channel.send(request, left, is_hurried=True, may_start=name != "SessionEnd")
        else:
            deadline = time.monotonic() + _START_SECONDS
            output, is_kept = channel.send(request, _START_SECONDS)
            if not is_kept and (left := deadline - time.monotonic()) > 0:  # An outdated process hangs up, and exits.
                output, _ = channel.send(request, left)
    except OSError as error:
        if name == "SessionStart":
            output = json.dumps({"systemMessage": f"memvouch is not remembering: {error}"}).encode()
    if event["text"] and not is_kept:
        with suppress(OSError):
            channel.leave_courier(json.dumps(event | {"is_late": True}).encode())
    if output:
        print(output.decode())


def anchored(name: str, value: str) -> str:
    """Returns a setting's value with a relative path made absolute, for a process that runs in another folder."""
    is_path = name in ("store", "config", "key_file") or (name == "embedder" and value.startswith("."))
    if not is_path or value in ("", ":memory:") or "://" in value:
        return value
    return os.path.abspath(os.path.expanduser(value))


def _put_in_environment(options: Mapping[str, str]) -> None:
    """The background process gets its settings as variables, which unlike arguments no other user can see."""
    for name in (*OPTIONS, "key_file"):
        variable = f"MEMVOUCH_{name.upper()}"
        if value := options.get(name) or os.environ.get(variable):
            os.environ[variable] = anchored(name, value)


def _essentials(event: dict[str, Any]) -> dict[str, Any] | None:
    """Returns the fields of a `sessions.Event`, or None for an event that is of no concern."""
    name, text, memory_ids = event["hook_event_name"], "", list[str]()
    if name == "UserPromptSubmit":
        text = event["prompt"]
        if event.get("source") not in _PEOPLE or text.lstrip().startswith("<task-notification>"):
            return None
    elif name == "PostToolUse" and re.match(OUR_TOOLS, event["tool_name"]):
        # The result may be text or a structure. An id is the same in both.
        memory_ids = sorted(set(re.findall(r"(?<![0-9a-f])[0-9a-f]{24}(?![0-9a-f])", str(event["tool_response"]))))
    elif name in ("Stop", "SessionStart", "SessionEnd"):
        text = event.get("last_assistant_message") or ""
    else:
        return None
    if event.get("agent_id") and not memory_ids:  # A subagent does not speak with the user, but passes on what it read.
        return None
    return {
        "name": name,
        "id": os.urandom(16).hex(),
        "at": time.time(),
        "session": str(event["session_id"]),
        "cwd": os.path.abspath(event["cwd"]),
        "started_in": os.environ.get("CLAUDE_PROJECT_DIR", ""),
        "text": text.strip().encode(errors="replace").decode(),  # JSON can hold half of a character.
        "memory_ids": memory_ids,
        "is_compacted": event.get("source") == "compact",
    }

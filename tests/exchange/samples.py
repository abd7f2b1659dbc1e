"""Small files in every format, made up for these tests."""

import io
import json
import zipfile

from memvouch.exchange import import_files


def stream(content, name=None):
    file = io.BytesIO(content.encode() if isinstance(content, str) else content)
    if name:
        file.name = name
    return file


def load(store, content, name=None, **options):
    return import_files(store, stream(content, name), **{"actor": "ana", **options})


def texts(store, actor="ana"):
    return [memory.text for memory in store.actor(actor).memories()]


def json_lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def zipped(files, method=zipfile.ZIP_DEFLATED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, method)
    return file.getvalue()


def node(parent, role, *parts, time=None, kind="text", **fields):
    content = {"content_type": kind, "parts": list(parts)}
    return {"parent": parent, "message": {"author": {"role": role}, "content": content, "create_time": time, **fields}}


CHATGPT = {
    "title": "Trip",
    "conversation_id": "c1",
    "create_time": 1700000000.0,
    "current_node": "answer",
    "mapping": {
        "answer": node("result", "assistant", "Take the night train."),
        "root": {"parent": None, "message": None},
        "system": node("root", "system", "", metadata={"is_visually_hidden_from_conversation": True}),
        "ask": node("system", "user", {"asset_pointer": "f"}, "How do I get to Oslo?", time=1700000060.5),
        "dropped": node("ask", "assistant", "Swim."),
        "think": node("ask", "assistant", kind="thoughts"),
        "call": node("think", "assistant", "search(trains)", recipient="web"),
        "result": node("call", "tool", "22:10 from Bergen"),
    },
}
CLAUDE = {
    "uuid": "c2",
    "name": "Tea",
    "chat_messages": [
        {"uuid": "m1", "sender": "human", "text": "Green or black?", "content": [], "attachments": [{}],
         "created_at": "2024-05-01T10:00:00.000000Z"},
        {"uuid": "m2", "sender": "assistant", "text": "Hmm. Green.", "created_at": "2024-05-01T10:00:05Z",
         "content": [{"type": "thinking", "thinking": "Hmm."}, {"type": "text", "text": "Green."}]},
    ],
}  # fmt: skip
CLAUDE_MEMORIES = {
    "account_uuid": "a",
    "memory_files": [
        {"path": "/people/ben.md", "updated_at": "2026-03-01T10:00:00Z",
         "content": "---\nname: ben\n---\n- [stated] Is allergic to peanuts\n- [stated] Runs"},
    ],
}  # fmt: skip
CLAUDE_PROJECT = {
    "uuid": "p", "name": "Hub", "description": "A shop", "prompt_template": "", "created_at": "2026-03-01T10:00:00Z",
    "docs": [{"filename": "spec.md", "content": "Uploaded"}],
}  # fmt: skip
DESIGN_CHAT = {
    "uuid": "d", "title": "Logo", "created_at": "2026-03-01T10:00:00Z",
    "messages": [
        {"role": "user", "content": {"content": "Make it blue"}},
        {"role": "assistant", "content": {"content": "", "contentBlocks": [{"type": "text", "text": "Done."}]}},
    ],
}  # fmt: skip
LOG = {
    "messages": [
        {"role": "system", "content": "Be brief"},
        {"role": "user", "name": "Kofi", "content": "Is it open?", "timestamp": "2025-03-04T10:00:00.5Z"},
        {"type": "ai", "data": {"content": "No.", "additional_kwargs": {}, "name": None}},
    ]
}
WHATSAPP = (
    "13/04/2025, 14:30 - Messages and calls are end-to-end encrypted.\n"
    "13/04/2025, 14:30 - Kofi: Bring:\n\n- nuts\n2025-04-13 15:00\n"
    "13/04/2025, 14:31 - Lena: ok\n"
    "13/04/2025, 14:31 - Lena: ok\n"
)


def transcript_line(uuid, kind, content, **fields):
    line = {"type": kind, "uuid": uuid, "parentUuid": None, "sessionId": "s1", "timestamp": "2025-06-01T08:00:00Z"}
    return line | {"message": {"role": kind, "content": content}, **fields}


TRANSCRIPT = [
    {"type": "summary", "summary": "A fix", "leafUuid": "u4"},
    transcript_line("u0", "user", "Caveat", isMeta=True),
    transcript_line("u1", "user", "Use tabs here"),
    transcript_line("u2", "assistant", [{"type": "text", "text": "Done."}, {"type": "tool_use", "name": "Edit"}]),
    transcript_line("u3", "user", [{"type": "tool_result", "content": "ok"}]),
    transcript_line("u4", "user", "So far we have", isCompactSummary=True),
    transcript_line("u5", "user", "<command-name>/clear</command-name>"),
    {"type": "something-new", "items": ["x"]},
]
MEM0 = [
    {"id": "1", "memory": "Likes tea", "hash": "h", "user_id": "alice", "agent_id": "bot", "metadata": {"tag": "food"},
     "created_at": "2024-07-20T01:02:03-07:00", "updated_at": None},
    {"id": "2", "memory": "Has a dog", "user_id": "alice", "metadata": None, "created_at": None},
]  # fmt: skip
MCP = (
    '{"type":"entity","name":"Ben","entityType":"person","observations":["Speaks Welsh","Runs"]}\n'
    '{"type":"entity","name":"Acme","entityType":"company","observations":[]}'
    '{"type":"relation","from":"Ben","to":"Acme","relationType":"works_at"}'
)
TABLE = (
    "text,speaker,date,pinned,tag\n"
    '"Zoë paid 12 €, in cash",Ana,2025-03-04 14:30,false,money\n'
    '"She said ""hi""\nand left",José,2025-03-25 09:00,true,\n'
)
NOTES = "# People\n\n## Ben\n\nHe runs\non Sundays.\n\nAllergies:\n- nuts\n- cats\n  and dogs\n\n```sh\n# a\n\nb\n```\n"

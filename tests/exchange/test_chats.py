"""Chats keep their speakers, their dates and their order, however they were saved."""

import json
import random
import zipfile
from datetime import UTC, datetime

import pytest

import memvouch
from memvouch.exchange import import_files, inputs
from tests.exchange.samples import (
    CHATGPT,
    CLAUDE,
    CLAUDE_MEMORIES,
    CLAUDE_PROJECT,
    DESIGN_CHAT,
    LOG,
    json_lines,
    load,
    node,
    texts,
    transcript_line,
    zipped,
)

TRIP = ["How do I get to Oslo?", "Take the night train."]


def said(store, *fields):
    memories = sorted(store.actor("ana").memories(), key=lambda memory: memory.at)  # As a context shows them.
    return [tuple(getattr(memory, field) for field in fields) for memory in memories]


def chatgpt(*times, text="m{}", **fields):
    nodes = {str(n): node(str(n - 1), "user", text.replace("{}", str(n)), time=at) for n, at in enumerate(times)}
    return json.dumps([{"id": "c", "mapping": nodes, **fields}])


def exchange(question, answer="No."):
    return [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]


@pytest.mark.parametrize("seed", range(5))
def test_whatever_the_stamps_say_a_conversation_keeps_its_order(scratch, seed):
    chance = random.Random(seed)
    times = [chance.choice([None, 1_700_000_000 + 20 * n - chance.uniform(0, 50)]) for n in range(12)]
    load(scratch, chatgpt(*times, 1_700_000_500))
    assert said(scratch, "text") == [(f"m{n}",) for n in range(13)]
    assert {at.year for (at,) in said(scratch, "at")} == {2023}


def test_a_chat_with_no_other_time_takes_that_of_its_last_change(scratch):
    assert load(scratch, chatgpt(None, None, update_time=1_700_000_000)).undated == 0
    assert [at.year for (at,) in said(scratch, "at")] == [2023, 2023]


@pytest.mark.parametrize(
    ("seconds", "meant"), [([10.5, 10.4, 30, 29.9], "abcd"), ([None, 10, None, 5, 40], "abcde"), ([30, 20, 10], "cba")]
)
def test_a_log_is_in_order_unless_it_lists_the_newest_first(scratch, seconds, meant):
    messages = [
        {"role": "user", "content": text, "timestamp": at and 1_700_000_000 + at}
        for text, at in zip("abcde", seconds, strict=False)
    ]
    assert load(scratch, json.dumps({"id": "c", "messages": messages})).undated == 0
    assert "".join(text for (text,) in said(scratch, "text")) == meant


@pytest.mark.parametrize(
    ("days", "meant"),
    [
        ([1, 900, 2, 3], [1, 2, 2, 3]),
        ([900, 1, 2], [1, 1, 2]),
        ([1, 900, 901, 2, 3, 4], [1, 2, 2, 2, 3, 4]),
        ([1, 5, 2, 6, 7], [1, 5, 5, 6, 7]),
        ([1, 2, 3, -900], [1, 2, 3, 3]),
        ([1, -19675], [1, 1]),
    ],
)
@pytest.mark.parametrize("is_log", [False, True])
def test_a_wrong_time_moves_no_other_message(scratch, days, meant, is_log):
    times = [str(datetime.fromtimestamp(1_700_000_000 + 86_400 * day, UTC)) for day in days]
    messages = [{"role": "user", "content": f"m{n}", "timestamp": at} for n, at in enumerate(times)]
    saved = json.dumps({"id": "c", "messages": messages}) if is_log else chatgpt(*times)
    load(scratch, saved)
    found = [(text, (at.timestamp() - 1_700_000_000) / 86_400) for text, at in said(scratch, "text", "at")]
    assert found == [(f"m{n}", day) for n, day in enumerate(meant)]


def test_a_time_that_later_messages_show_to_be_right_brings_no_duplicate(scratch):
    messages = [
        {"role": "user", "name": "Kofi", "content": f"m{day}", "at": f"2024-03-0{day}"} for day in (1, 5, 2, 6, 7)
    ]
    for count in (3, 5):
        load(scratch, json.dumps({"id": "c", "messages": messages[:count]}))
    assert len(texts(scratch)) == 5


def test_a_log_that_mixes_threads_keeps_each_in_order(scratch):
    lines = [("s", "Q", 10.5), ("t", "Other", 20), ("s", "A", 10.4), ("t", "Reply", None)]
    rows = (
        {"role": "user", "session_id": thread, "content": text, "ts": at and 1_700_000_000 + at}
        for thread, text, at in lines
    )
    assert load(scratch, json_lines(*rows)).undated == 0
    assert said(scratch, "text") == [("Q",), ("A",), ("Other",), ("Reply",)]


def test_a_log_with_the_newest_first_keeps_the_order_within_a_minute(scratch):
    load(
        scratch,
        "sender,text,at\n" + "".join(f"K,{text},2024-03-05 10:0{at}\n" for text, at in ["d2", "c2", "b1", "a1"]),
    )
    assert said(scratch, "text") == [("a",), ("b",), ("c",), ("d",)]


@pytest.mark.parametrize("is_dated", [True, False])
def test_a_log_whose_first_lines_have_gone_brings_back_nothing_that_was_forgotten(scratch, is_dated):
    lines = [f"The code of door {n} is 1234" for n in range(4)]
    rows = [{"role": "user", "content": line, "at": "2024-03-05" if is_dated else None} for line in lines]
    load(scratch, json_lines(*rows[:3]))
    scratch.actor("ana").forget(list(scratch.actor("ana").memories())[1].memory_id)
    assert load(scratch, json_lines(*rows[1:])).erased == 1
    assert not is_dated or texts(scratch) == [lines[0], *lines[2:]]


def test_a_short_answer_that_was_forgotten_in_one_conversation_arrives_in_another(scratch):
    load(scratch, json.dumps(exchange("Open?")))
    scratch.actor("ana").forget(list(scratch.actor("ana").memories())[1].memory_id)
    assert load(scratch, json.dumps(exchange("Dogs?"))).stored == 2


@pytest.mark.parametrize(
    "save",
    [
        lambda rows: "sender,text\nsystem,Be brief\n" + "".join(f"{who},{text}\n" for who, text in rows),
        lambda rows: "Name,Message\n" + "".join(f"{who},{text}\n" for who, text in rows),
        lambda rows: json.dumps({"messages": [{"user": who, "text": text} for who, text in rows]}),
        lambda rows: json_lines(*({"author": {"id": 1, "name": who}, "message": text} for who, text in rows)),
        lambda rows: json_lines(*({"type": "chat", "role": who, "content": text} for who, text in rows)),
    ],
    ids=["sender", "name", "user", "an object", "LangChain"],
)
def test_peoples_messages_keep_their_speakers_and_are_never_merged(scratch, save):
    rows = [("Kofi", "Is it open?"), ("Lena", "No."), ("Kofi", "Tomorrow?"), ("Lena", "No.")]
    load(scratch, save(rows))
    assert said(scratch, "speaker", "text") == rows


@pytest.mark.parametrize(
    "steps",
    [
        [
            {"type": "reasoning", "id": "r", "summary": []},
            {"type": "function_call", "name": "f", "arguments": "{}", "call_id": "c"},
            {"type": "function_call_output", "call_id": "c", "output": "3"},
            {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "No."}]},
        ],
        [
            {"role": "model", "parts": [{"text": "Hmm", "thought": True}, {"functionCall": {"name": "f"}}]},
            {"role": "user", "parts": [{"functionResponse": {"name": "f"}}]},
            {"role": "model", "parts": [{"text": "No."}]},
        ],
    ],
    ids=["Responses", "Gemini"],
)
def test_a_models_steps_are_left_out_and_do_not_stop_the_import(scratch, steps):
    assert (load(scratch, json.dumps(steps)).left_out, texts(scratch)) == ({"reasoning": 1, "tool_use": 2}, ["No."])


def test_a_logs_messages_take_their_conversations_date(scratch):
    report = load(scratch, json.dumps({"created_at": "2024-03-05", "messages": exchange("Open?")}))
    assert (report.left_out, [f"{at:%F}" for (at,) in said(scratch, "at")]) == ({}, ["2024-03-05"] * 2)


@pytest.mark.parametrize(
    "saved",
    [
        json.dumps(LOG),
        json_lines(*LOG["messages"]),
        "role,name,content\nsystem,,Be brief\nuser,Kofi,Is it open?\nassistant,,No.",
        json_lines(
            {"type": "system", "content": "Be brief", "additional_kwargs": {}},
            {"lc": 1, "type": "constructor", "kwargs": {"type": "human", "name": "Kofi", "content": "Is it open?"}},
            {"type": "ai", "content": [{"type": "text", "text": "No."}], "tool_calls": []},
        ),
    ],
    ids=["a conversation", "lines", "a table", "LangChain"],
)
def test_each_message_has_its_speaker_and_a_system_prompt_is_left_out(scratch, saved):
    assert load(scratch, saved).left_out == {"hidden": 1}
    assert said(scratch, "speaker", "text", "metadata") == [("Kofi", "Is it open?", {}), ("assistant", "No.", {})]
    assert len(set(said(scratch, "thread")) - {(None,)}) == 1


@pytest.mark.parametrize("nothing", [None, ""])
def test_a_message_that_says_nothing_is_counted_and_does_not_stop_the_import(scratch, nothing):
    report = load(scratch, json.dumps({"messages": exchange("Open?", nothing)}))
    assert (report.left_out, texts(scratch)) == ({"empty": 1}, ["Open?"])


def test_a_list_in_a_transcripts_line_is_not_taken_for_records(scratch):
    load(scratch, json_lines(transcript_line("1", "user", "Hi")) + '{"type": "new", "items": ["x"],}')
    assert texts(scratch) == ["Hi"]


def test_a_named_assistant_is_still_an_assistant(scratch):
    load(scratch, json_lines({"role": "assistant", "name": "Felix", "content": "Hello"}))
    assert said(scratch, "speaker") == [("Felix (assistant)",)]


def test_a_job_or_a_kind_of_note_is_not_taken_for_a_role(scratch):
    rows = {"name": "Ben", "role": "developer", "content": "Go"}, {"type": "system", "content": "Debian", "host": "a"}
    assert load(scratch, json_lines(*rows)).left_out == {}
    assert said(scratch, "text", "thread") == [("Go", None), ("Debian", None)]


@pytest.mark.parametrize("wrap", [lambda messages: {"messages": messages}, list], ids=["objects", "lists"])
def test_each_line_without_an_id_is_a_thread_that_outlasts_changes_to_the_file(scratch, wrap):
    museum, dog = exchange("Is the museum open?"), exchange("Can I bring a dog?")
    assert load(scratch, json_lines(*map(wrap, [museum, dog, dog]))).stored == 6
    scratch.actor("ana").forget(next(scratch.actor("ana").memories()).memory_id)
    report = load(scratch, json_lines(*map(wrap, [exchange("New?"), dog, museum + exchange("Tomorrow?")])))
    assert (report.stored, report.repeated, report.erased) == (4, 3, 1)
    threads = [thread for (thread,) in said(scratch, "thread")]
    assert [threads.count(thread) for thread in dict.fromkeys(threads)] == [3, 2, 2, 2]


def test_a_made_up_thread_lets_no_reader_test_a_guess_at_its_messages(scratch):
    with memvouch.open(":memory:", embedder="none") as other:
        for store in (scratch, other):
            load(store, json.dumps(exchange("My code is 1234")))
        assert said(scratch, "thread") != said(other, "thread")


@pytest.mark.parametrize(
    ("marked", "shown"),
    [
        ("\ue203Oslo is mild.\ue204 \ue200cite\ue202turn0search1\ue201\ue206", "Oslo is mild."),
        ("Bring a coat【12†L3-L9】. 【注意】", "Bring a coat. 【注意】"),
        ("News: \ue200navlist\ue202Top news\ue202turn0news1\ue201", "News:"),
        ('Nice. \ue200image_group\ue202{"query":["Oslo"]}\ue201\ue200i\ue202turn0image1\ue201', "Nice."),
        ("You are a nurse. \ue200memcite\ue201", "You are a nurse."),
        ("See \ue200url\ue202Vy\ue202https://example.com\ue201.", "See Vy https://example.com."),
        ("See \ue200url\ue202Vy\ue202turn0search1\ue201.", "See Vy."),
        ('So \ue200genui\ue202{"math":{"content":"x=1"}}\ue201', "So x=1"),
        ("Stopped. \ue200cite\ue202turn0sea", "Stopped."),
    ],
)
def test_chatgpts_widgets_leave_only_the_words_in_the_sentence(scratch, marked, shown):
    load(scratch, chatgpt(None, text=marked))
    assert texts(scratch) == [shown]


def test_what_was_typed_during_a_turn_is_kept_and_what_another_session_sent_is_not(scratch):
    def queued(uuid, prompt, **fields):
        attachment = {"type": "queued_command", "prompt": prompt, **fields}
        return {"type": "attachment", "uuid": uuid, "sessionId": "s1", "attachment": attachment}

    lines = [
        transcript_line("1", "user", "Fix the build"),
        queued("2", "Use pnpm", commandMode="prompt", origin={"kind": "human"}),
        queued("3", [{"type": "text", "text": "And tabs"}]),
        queued("4", "Build done", commandMode="task-notification"),
        queued("5", "Review this", origin={"kind": "peer"}),
        transcript_line("6", "user", "Review that", origin={"kind": "peer"}),
    ]
    assert load(scratch, json_lines(*lines)).left_out == {"hidden": 3}
    assert said(scratch, "speaker", "text") == [("user", "Fix the build"), ("user", "Use pnpm"), ("user", "And tabs")]


CLAUDE_PARTS = {
    "conversations": {"conversations.json": [CLAUDE]},
    "design_chats": {"design_chats/d.json": DESIGN_CHAT},
    "light_metadata": {"users.json": [{"uuid": "a", "email_address": "a"}], "login_history.json": {"login_events": []}},
    "memories": {"memories/a.json": CLAUDE_MEMORIES},
    "projects": {"projects/p.json": CLAUDE_PROJECT},
}
MANIFEST = json.dumps({"data_files": [{"export_url": "https://example.invalid/x", "category": "conversations"}]})


@pytest.mark.parametrize("layout", ["folder", "files", "a folder each", "one folder"])
def test_claudes_export_is_read_as_it_was_downloaded_or_unpacked(scratch, tmp_path, layout):
    (export := tmp_path / "export").mkdir()
    (export / "manifest-a.json").write_text(MANIFEST)
    for category, files in CLAUDE_PARTS.items():
        archive = export / f"{category}-000.zip"
        archive.write_bytes(zipped({name: json.dumps(content) for name, content in files.items()}))
        if layout in ("a folder each", "one folder"):
            with zipfile.ZipFile(archive) as opened:
                opened.extractall(export if layout == "one folder" else archive.with_suffix(""))
            archive.unlink()
    report = import_files(scratch, sorted(export.iterdir()) if layout == "files" else export, actor="ana")
    notes = ["ben\nIs allergic to peanuts", "ben\nRuns", "Hub\nA shop"]
    assert (report.undated, texts(scratch)) == (0, ["Green or black?", "Green.", "Make it blue", "Done.", *notes])


def test_a_fact_of_claudes_is_not_new_because_its_file_was_edited(scratch):
    load(scratch, json.dumps(CLAUDE_MEMORIES))
    scratch.actor("ana").forget(next(scratch.actor("ana").memories()).memory_id)
    later = json.dumps(CLAUDE_MEMORIES).replace("03-01", "04-01").replace("Runs", r"Runs\n- Swims")
    assert (load(scratch, later).erased, texts(scratch)) == (1, ["ben\nRuns", "ben\nSwims"])


def test_claudes_manifest_alone_says_what_to_download(scratch):
    with pytest.raises(memvouch.InvalidInput, match="Download each export_url"):
        load(scratch, MANIFEST)


@pytest.mark.parametrize("is_zipped", [True, False])
def test_of_the_privacy_portals_export_only_the_conversations_are_read(scratch, tmp_path, is_zipped):
    part = "User Online Activity/Conversations__a-chatgpt-000"
    files = {
        f"{part}1.zip": zipped({"conversations-000.json": json.dumps([CHATGPT]), "user.json": "{}"}),
        f"{part}2.zip": zipped({"upload.txt": "Not said"}),
        "User Online Activity/Files__a-files-0001.zip": zipped({"upload.txt": "Not said"}),
        "Financial/Invoice Items.csv": "id,amount\n1,20",
    }
    (portal := tmp_path / "portal.zip").write_bytes(zipped(files))
    with zipfile.ZipFile(portal) as archive:
        archive.extractall(tmp_path / "portal")
    report = import_files(scratch, portal if is_zipped else tmp_path / "portal", actor="ana")
    assert (texts(scratch), len(report.unread_files)) == (TRIP, 4)


@pytest.mark.parametrize(
    "inner",
    [
        {f"{n}.zip": zipped({"a.txt": "a" * 2_000_000}) for n in range(2)},
        {f"{n}.zip": zipped({}) for n in range(5)},
        {"a.zip": zipped({f"{n}.png": "" for n in range(1000)})},
        {"a.zip": zipped({"b.zip": zipped({"c.zip": zipped({"a.txt": "Tea"})})})},
    ],
    ids=["large", "many", "many members", "deep"],
)
def test_archives_in_an_archive_share_its_limit(scratch, monkeypatch, inner):
    monkeypatch.setattr(inputs, "ALWAYS_EXPANDED", 5_000_000)
    with pytest.raises(memvouch.InvalidInput, match="archive_too_large"):
        load(scratch, zipped(inner))


TELEGRAM = {"id": 1, "type": "message", "date": "2025-03-04T10:00:00", "from": "A", "text": "Hi", "text_entities": []}


@pytest.mark.parametrize(
    ("product", "saved"),
    [
        ("Slack", [{"type": "message", "user": "U1", "text": "Hi", "ts": "1700000000.000100"}]),
        ("Slack", [{"id": "C1", "name": "general", "creator": "U1", "is_archived": False}]),
        ("Telegram", {"name": "A", "type": "personal_chat", "id": 1, "messages": [TELEGRAM]}),
        ("Slack", [{"type": "message", "bot_id": "B1", "text": "Hi", "ts": "1700000000.000100"}]),
        (
            "Facebook or Instagram",
            {"messages": [{"sender_name": "A", "timestamp_ms": 1, "is_geoblocked_for_viewer": 0}]},
        ),
        ("Telegram", {"about": "Here is the data.", "chats": {"list": []}}),
        ("Discord", {"guild": {}, "messages": [{"id": "1", "timestampEdited": None, "content": "Hi", "author": {}}]}),
        ("Discord", [{"ID": 1, "Timestamp": "2025-03-04 10:00:00", "Contents": "Hi", "Attachments": ""}]),
    ],
)
def test_a_messengers_export_that_has_no_reader_is_refused_by_name(scratch, product, saved):
    with pytest.raises(
        memvouch.InvalidInput, match=f"a {product} export, whose layout .* not read. It reads .*\n.*d.$"
    ):
        load(scratch, json.dumps(saved, indent=1))

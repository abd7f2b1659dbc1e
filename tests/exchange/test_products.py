"""Other products' files."""

import json
import zipfile

import pytest

import memvouch
from memvouch.exchange import import_files, inputs
from memvouch.exchange.readers import json_stream
from memvouch.integrations.mem0 import Memory
from tests.exchange.samples import (
    CHATGPT,
    CLAUDE,
    MCP,
    MEM0,
    TRANSCRIPT,
    json_lines,
    load,
    node,
    texts,
    transcript_line,
    zipped,
)

TRIP = ["How do I get to Oslo?", "Take the night train."]


def said(store):
    return [(m.speaker, m.text, m.thread, m.at.isoformat()) for m in store.actor("ana").memories()]


def test_a_chatgpt_conversation_is_the_branch_that_was_last_seen(scratch):
    report = load(scratch, json.dumps([CHATGPT]))
    at = "2023-11-14T22:14:20.500000+00:00"
    assert said(scratch) == [("user", TRIP[0], "c1", at), ("assistant", TRIP[1], "c1", at)]
    assert report.left_out == {"attachments": 1, "hidden": 1, "other_branches": 1, "reasoning": 1, "tool_use": 2}


def test_a_later_export_adds_only_new_messages_though_the_title_has_changed(scratch):
    load(scratch, json.dumps([CHATGPT]))
    scratch.actor("ana").forget(next(scratch.actor("ana").memories()).memory_id)
    longer = CHATGPT["mapping"] | {"thanks": node("answer", "user", "Thanks")}
    report = load(scratch, json.dumps([CHATGPT | {"title": "Oslo", "mapping": longer, "current_node": "thanks"}]))
    assert (report.stored, report.repeated, report.erased, texts(scratch)) == (1, 1, 1, [TRIP[1], "Thanks"])


def test_a_conversation_that_loops_is_refused(scratch):
    with pytest.raises(memvouch.InvalidInput, match=r"item 2: .*loop"):
        load(scratch, json.dumps([CHATGPT, {"mapping": {"a": node("a", "user", "hi")}, "current_node": "a"}]))


def test_a_download_that_was_cut_short_says_so_and_can_be_salvaged(scratch):
    cut = json.dumps([CHATGPT, CLAUDE])[:-50]
    with pytest.raises(memvouch.InvalidInput, match="Nothing after this could be read"):
        load(scratch, cut)
    assert (load(scratch, cut, skip_bad=True).bad, texts(scratch)) == (1, TRIP)


def test_a_claude_conversation_comes_without_its_reasoning(scratch):
    assert load(scratch, json.dumps([CLAUDE], indent=2)).left_out == {"attachments": 1, "reasoning": 1}
    assert said(scratch) == [
        ("user", "Green or black?", "c2", "2024-05-01T10:00:00+00:00"),
        ("assistant", "Green.", "c2", "2024-05-01T10:00:05+00:00"),
    ]


def test_a_transcript_gives_what_was_said_once_however_often_it_was_resumed(scratch):
    assert load(scratch, json_lines(*TRANSCRIPT)).left_out == {"hidden": 3, "other_records": 2, "tool_use": 2}
    load(scratch, json_lines(*TRANSCRIPT).replace('"s1"', '"s2"'))
    assert [each[:3] for each in said(scratch)] == [("user", "Use tabs here", "s1"), ("assistant", "Done.", "s1")]


@pytest.mark.parametrize("dump", [MEM0, {"results": MEM0}, {"count": 2, "next": None, "results": MEM0}])
def test_a_mem0_dump_keeps_times_and_metadata(scratch, dump):
    load(scratch, json.dumps(dump))
    tea, dog = scratch.actor("ana").memories()
    assert (tea.text, tea.at.isoformat(), dog.text) == ("Likes tea", "2024-07-20T01:02:03-07:00", "Has a dog")
    assert tea.metadata == {"tag": "food", "mem0_id": "1", "agent_id": "bot", "user_id": "alice"}
    assert load(scratch, json.dumps([row | {"score": 0.5} for row in MEM0])).repeated == 2


def test_a_mem0_dump_of_several_users_is_what_the_adapter_then_lists(scratch):
    bobs = {"id": "3", "memory": "Likes tea", "user_id": "bob", "run_id": "r", "role": "user"}
    bots = {"id": "4", "memory": "Be brief", "agent_id": "bot", "expiration_date": "2999-01-01"}
    dump = json.dumps([*MEM0, bobs, bots, bots | {"id": "5", "expiration_date": "2001-01-01"}])
    report = load(scratch, dump)
    assert (report.stored, report.left_out, texts(scratch)) == (4, {"expired": 1}, [])
    assert "--users together" in report.notes[-1]
    [his], [_, its] = (Memory(scratch).get_all(**ids)["results"] for ids in ({"run_id": "r"}, {"agent_id": "bot"}))
    assert his.items() >= (bobs | {"id": his["id"]}).items()
    assert (its["memory"], its["expiration_date"], its.get("user_id")) == ("Be brief", "2999-01-01", None)
    assert load(scratch, dump, users="together").stored == len(texts(scratch)) == 4


@pytest.mark.parametrize("day", ["12/31/2099", "1 May 2099", "20/01/2099"])
def test_a_mem0_expiration_that_is_no_iso_date_drops_nothing(scratch, day):
    report = load(scratch, json.dumps([{"id": "1", "memory": "Coupon", "expiration_date": day}]))
    assert (report.stored, report.left_out) == (1, {})


def test_what_was_erased_stays_out_when_a_later_dump_has_more_users(scratch):
    load(scratch, json.dumps(MEM0))
    scratch.actor("ana").forget(next(scratch.actor("ana").memories()).memory_id)
    assert load(scratch, json.dumps([*MEM0, {"id": "3", "memory": "Runs", "user_id": "bob"}])).erased == 1
    assert texts(scratch, "alice") == ["Has a dog"]


def test_a_mem0_dump_may_have_been_saved_by_pandas(scratch):
    load(scratch, ",id,memory,hash,metadata,user_id\n0,1,Likes tea,h,{'tag': True},alice", "dump.csv")
    assert next(scratch.actor("ana").memories()).metadata["tag"] is True
    assert load(scratch, json.dumps(MEM0)).repeated == 1


def test_a_tables_users_are_neither_mixed_nor_parted_unasked(scratch):
    table = "text,user_id\nTea,alice\nMilk,bob"
    with pytest.raises(memvouch.InvalidInput, match=r"line 3: .*--users separate"):
        load(scratch, table, skip_bad=True)
    load(scratch, table, users="separate")
    assert [texts(scratch, who) for who in ("alice", "bob", "ana")] == [["Tea"], ["Milk"], []]


def test_chatgpts_markup_is_read_as_the_page_shows_it(scratch):
    answer = 'See \ue200entity\ue202["city","Oslo",0]\ue201. \ue200cite\ue202turn0search1\ue201\nBye \ud83d'
    load(scratch, json.dumps([{"title": "Cut \ud83d", "mapping": {"a": node(None, "assistant", answer)}, "id": "c"}]))
    assert texts(scratch) == ["See Oslo.\nBye \ufffd"]


def test_claudes_own_notes_become_facts(scratch):
    notes = [{"conversations_memory": "**Work**\n\nA nurse.\n\nWorks nights.", "project_memories": {"p": "Uses Go."}}]
    report = load(scratch, zipped({"conversations.json": "[]", "memories.json": json.dumps(notes)}))
    assert (texts(scratch), report.unread_files) == (["**Work**\nA nurse.", "Works nights.", "Uses Go."], ())


@pytest.mark.parametrize("folder", ["/home/ana/shop", "C:\\Users\\ana\\shop"])
def test_a_transcript_keeps_the_words_after_a_reminder_and_not_its_folders(scratch, folder):
    load(scratch, json_lines(transcript_line("u", "user", "<ide_selection>x</ide_selection>\nUse tabs", cwd=folder)))
    [memory] = scratch.actor("ana").memories()
    assert (memory.text, memory.metadata["project"]) == ("Use tabs", "shop")


def test_a_log_of_api_messages_becomes_threads(scratch):
    asked = {"role": "user", "content": [{"type": "text", "text": "What is it?"}, {"type": "image_url"}]}
    call, answer = {"role": "assistant", "content": None, "tool_calls": [{}]}, {"role": "assistant", "content": "A cat"}
    report = load(scratch, json.dumps([{"id": 7, "messages": [asked, call, answer]}]))
    assert [each[:3] for each in said(scratch)] == [("user", "What is it?", "7"), ("assistant", "A cat", "7")]
    assert report.left_out == {"attachments": 1, "tool_use": 1}


@pytest.mark.parametrize("as_lines", [True, False])
def test_a_conversation_outside_a_list_is_a_thread_too(scratch, as_lines):
    chats = [{"messages": [{"role": "user", "content": "ok"}] * 2, "id": name, "title": "Tea"} for name in "ab"]
    for saved in [json_lines(*chats)] if as_lines else map(json.dumps, chats):
        assert load(scratch, saved).left_out == {}
    assert [each[:3] for each in said(scratch)] == [("user", "ok", thread) for thread in "aabb"]
    assert load(scratch, json.dumps(chats)).repeated == 4


def test_a_conversation_too_long_to_hold_is_a_thread(scratch, monkeypatch):
    monkeypatch.setattr(json_stream, "_CHUNK", 8)
    load(scratch, json.dumps({"id": "a", "messages": [{"role": "user", "content": "ok"}] * 2}))
    assert [each[:3] for each in said(scratch)] == [("user", "ok", "a")] * 2


def test_a_remark_beside_a_list_of_records_is_not_taken_for_the_only_memory(scratch):
    answer = json.dumps({"message": "OK", "type": "list", "results": [{"text": "Tea"}, {"text": "Milk"}]})
    with pytest.raises(memvouch.InvalidInput, match=r"line 1: .*--column text=NAME"):
        load(scratch, answer)
    load(scratch, answer, columns={"text": "text"})
    assert texts(scratch) == ["Tea", "Milk"]


def test_a_row_with_an_id_and_a_memory_keeps_the_fields_that_mem0_lacks(scratch):
    load(scratch, json.dumps([{"id": 1, "memory": "Tea", "speaker": "Ben", "key": "drink", "score": 5}]))
    memory = scratch.actor("ana").get(key="drink")
    assert (memory.speaker, memory.metadata) == ("Ben", {"id": 1, "score": 5})


def test_what_an_outer_object_holds_beside_its_lists_is_named(scratch):
    report = load(scratch, '{"notes": [{"text": "Tea", "speaker": NaN}], "facts": ["Milk"], "todo": ["Bread"]}')
    assert (texts(scratch), report.notes[0][-7:]) == (["Tea", "Milk"], "'todo'.")


def test_the_mcp_servers_graph_becomes_facts(scratch):
    load(scratch, MCP)
    assert texts(scratch) == ["Ben: Speaks Welsh", "Ben: Runs", "Acme: company", "Ben works at Acme"]


@pytest.mark.parametrize("is_zipped", [True, False])
def test_of_a_split_export_only_the_conversations_are_read(scratch, tmp_path, is_zipped):
    export = tmp_path / "export"
    files = {"conversations-001.json": json.dumps([CLAUDE]), "conversations-000.json": json.dumps([CHATGPT])}
    files |= {"chat.html": "<html>", "upload.txt": "Not said", "user.json": '{"email": "a"}'}
    if is_zipped:
        export.write_bytes(zipped(files))
    else:
        export.mkdir()
        for name, content in files.items():
            (export / name).write_text(content)
    report = import_files(scratch, export, actor="ana")
    assert texts(scratch) == [*TRIP, "Green or black?", "Green."]
    assert report.unread_files == tuple(f"{export}/{name}" for name in ("chat.html", "upload.txt", "user.json"))


def test_a_folder_is_read_in_order_without_hidden_files_or_links(scratch, tmp_path):
    notes = tmp_path / "notes"
    files = {"b/x.CSV": "text\ntwo", "a.jsonl": '{"text": "one"}', ".git/c.txt": "no", "d.png": "no", "../e.txt": "no"}
    for name, content in files.items():
        (notes / name).parent.mkdir(parents=True, exist_ok=True)
        (notes / name).write_text(content)
    (notes / "link.txt").symlink_to(tmp_path / "e.txt")
    assert len(import_files(scratch, notes, actor="ana").unread_files) == 3
    assert texts(scratch) == ["one", "two"]


@pytest.mark.parametrize(
    ("archive", "code"),
    [
        (zipped({f"{n}.txt": "a" * 600_000 for n in range(2)}), "archive_too_large"),
        (zipped({"a.txt": "tea"}, zipfile.ZIP_BZIP2), "unreadable_archive"),
        (zipped({"a.txt": "tea"})[:-30], "unreadable_archive"),
        (zipped({"a.txt": "tea"}, zipfile.ZIP_STORED).replace(b"tea", b"sea"), "unreadable_archive"),
        (zipped({"[Content_Types].xml": ""}), "unknown_format"),
        (b"{\\rtf1 text}", "unknown_format"),
        (bytes(range(256)), "unknown_format"),
    ],
    ids=range(7),
)
def test_what_cannot_be_read_safely_is_refused(scratch, monkeypatch, archive, code):
    monkeypatch.setattr(inputs, "ALWAYS_EXPANDED", 1_000_000)
    with pytest.raises(memvouch.InvalidInput) as raised:
        load(scratch, archive)
    assert raised.value.code == code

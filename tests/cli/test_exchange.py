import json
import sys

import pytest

from tests.exchange.samples import CHATGPT, zipped


def test_an_import_says_what_it_left_out(run):
    finished = run("import", "-", stdin=zipped({"conversations.json": json.dumps([CHATGPT]), "chat.html": ""}))
    assert finished.out.startswith("Imported 2 memories.\n")
    assert finished.out.endswith("Left out, tool use: 2\nFiles not read: 1\n")
    assert "chat.html: Not read." in finished.err


def test_flags_settle_what_a_table_leaves_open(run):
    table = "Comment;Day\nčaj;03/04/2025".encode("cp1250")
    flags = ("--column", "text=Comment", "--column", "at=Day", "--encoding", "cp1250", "--date-order", "dmy")
    run("import", "-", *flags, stdin=table)
    assert [(memory["text"], memory["at"][:10]) for memory in run("list", "--json").json] == [("čaj", "2025-04-03")]
    assert "invalid_column" in run("import", "-", "--column", "txt=Comment", status=2).err


def test_a_table_on_a_terminal_cannot_command_it(run, monkeypatch):
    run("remember", "a\x1b[2Jb")
    assert '"a\x1b[2Jb"' in run("export", "--format", "csv").out
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert r'"a\x1b[2Jb"' in run("export", "--format", "csv").out


@pytest.fixture
def long_chat(tmp_path):
    path = tmp_path / "chat.jsonl"
    path.write_text("".join(f'{{"text": "Line {n}", "speaker": "user", "thread": "t"}}\n' for n in range(300)))
    return path


@pytest.mark.slow
def test_import_says_when_searching_can_begin_and_then_makes_the_vectors(run, long_chat):
    finished = run("import", long_chat, "--embedder", "default", "--json")
    assert "You can search now" in finished.err
    assert (finished.json["stored"], finished.json["vectors_pending"]) == (300, 0)


@pytest.mark.slow
def test_an_import_that_does_not_wait_is_searchable_and_maintain_finishes_it(run, long_chat):
    with_model = ("--embedder", "default")
    assert "Found only by their words so far: 300" in run("import", long_chat, "--no-wait", *with_model).out
    found = run("recall", "line 42", *with_model)
    assert "Line 42" in found.out
    assert "only by their words" in found.err
    assert run("maintain", "--json", *with_model).json["done"]["embedded"] == 300
    assert run("recall", "line 42", *with_model).err == ""

import json
import sys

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

"""examples/verifier.py, on what a real store hands out."""

import json
import runpy
import shutil
from datetime import timedelta
from pathlib import Path

import pytest

import memvouch
from memvouch.exchange import export_file, import_files
from tests.support.checks import run_python

VERIFIER = Path(__file__).parents[1] / "examples" / "verifier.py"
main = runpy.run_path(str(VERIFIER))["main"]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("handed-out")
    with memvouch.open(":memory:", embedder="none") as store:
        ana, felix = store.actor("ana"), store.agent("felix")
        store.spaces.create("shared:home", ["ana"])
        odd = {"n": 2**70, "x": 1e21, "one": 1, "😀": "\u2028\x7f"}
        tea = ana.remember("Tea at four", metadata=odd, at="2020-01-01T10:00+02:00", ttl=timedelta(days=1))
        store.rotate_signing_key()
        ana.update(tea.memory_id, "Tea at five")
        ana.remember("Card 4111 1111 1111 1111", space="shared:home", pinned=True, derived_from=[tea.memory_id])
        ana.forget(ana.remember("Erased").memory_id)
        with felix.turn(user="ana", text="Hello") as turn:
            turn.reply("Hi")
        felix.working("ana").put("step", "greeting")
        felix.export_tree(folder / "tree", user="ana")
        export_file(store, folder / "ana.jsonl", actor="ana")
        (folder / "receipt.json").write_text(json.dumps(tea.receipt.to_dict()))
        (folder / "saved.json").write_text(json.dumps(tea.to_dict()))
        (folder / "checkpoint.json").write_text(json.dumps(store.checkpoint().to_dict(), indent=2))
        (folder / "public.pem").write_text(store.public_key)
    return folder


@pytest.fixture
def files(original, tmp_path):
    return shutil.copytree(original, tmp_path / "copy")


def accepts(files, name):
    return main(str(files / "public.pem"), str(files / name)) == 0


def test_it_accepts_all_four_without_memvouch(files):
    script = f"""
        import runpy, sys
        sys.modules["memvouch"] = None
        sys.argv[1:] = "public.pem", "receipt.json", "checkpoint.json", "tree", "ana.jsonl"
        runpy.run_path({str(VERIFIER)!r}, run_name="__main__")
    """
    said = run_python(script, cwd=files)
    assert said.count(": sound, ") == 4
    records, episodes = (
        (files / "ana.jsonl").read_text().count('"receipt": {'),
        len(list(files.rglob("episodes/*.json"))),
    )
    assert f"a chain of {episodes} episodes" in said
    assert f"{records} records (and 1 spaces" in said


def test_it_accepts_the_export_of_an_import(files):
    with memvouch.open(":memory:", embedder="none") as other:
        import_files(other, files / "ana.jsonl", actor="ana")
        export_file(other, files / "ana.jsonl", actor="ana")
        (files / "public.pem").write_text(other.public_key)
    assert accepts(files, "ana.jsonl")
    replace_in(files / "ana.jsonl", ', "recorded_at": "2', ', "recorded_at": "1')
    assert not accepts(files, "ana.jsonl")


@pytest.mark.parametrize("name", ["receipt.json", "saved.json", "checkpoint.json", "tree", "ana.jsonl"])
def test_it_refuses_another_stores_key(files, name):
    with memvouch.open(":memory:", embedder="none") as other:
        (files / "public.pem").write_text(other.public_key)
    assert not accepts(files, name)


def test_it_finds_the_receipt_in_a_commands_result(files):
    assert accepts(files, "saved.json")


@pytest.mark.parametrize(("name", "content"), [("ana.jsonl", ""), ("receipt.json", "[]")])
def test_it_refuses_a_file_with_nothing_in_it(files, name, content):
    (files / name).write_text(content)
    assert not accepts(files, name)


@pytest.mark.parametrize("key", ["missing.pem", "receipt.json"])
def test_a_key_that_cannot_be_read_is_wrong_usage(files, key):
    assert main(str(files / key), str(files / "receipt.json")) == 2


def changed(value):
    return not value if isinstance(value, bool) else value + 1 if isinstance(value, int) else f"0{value}"


@pytest.mark.parametrize("name", ["receipt.json", "checkpoint.json"])
def test_it_refuses_a_change_to_any_field_of_a_statement(files, name):
    sound = json.loads((files / name).read_text())
    for field in (*sound, "added"):
        (files / name).write_text(json.dumps(sound | {field: changed(sound.get(field))}))
        assert not accepts(files, name), field


def test_it_refuses_a_change_to_any_signed_field_of_an_export(files):
    lines = [json.loads(line) for line in (files / "ana.jsonl").read_text().split("\n")[:-1]]
    assert {"space", "turn"} <= {line.get("record") for line in lines}

    def accepts_line(line):
        (files / "ana.jsonl").write_text(json.dumps(line))
        return accepts(files, "ana.jsonl")

    for line in (line for line in lines if "receipt" in line):
        assert accepts_line(line)
        for field in {*line, "added"} - {"export_of", "record", "subject", "decision", "version"}:
            assert not accepts_line(line | {field: changed(line.get(field))}), field
        for part in ("details", "proof"):
            for field in line[part]:
                assert not accepts_line(line | {part: line[part] | {field: changed(line[part][field])}}), field

    tea, card = lines[:2]
    [older] = tea["other_versions"]
    retold = {"text": "Tea at six", "proof": tea["proof"] | {"body": tea["proof"]["body"].replace("five", "six")}}
    for forged in (
        tea | retold,
        tea | {"other_versions": [older | {"text": "Tea at six"}]},
        tea | {"other_versions": [card]},
        tea | {"receipt": older["receipt"]},
        tea | {"metadata": tea["metadata"] | {"one": True}},
        tea | {"text": "Tea at six", "details": tea["details"] | {"text": tea["text"]}},
        card | {"pinned": False},
        {name: value for name, value in tea.items() if name not in ("receipt", "proof")},
        {"record": "frame", "export_of": "ana", "details": {}, "text": "Tea at six"},
    ):
        assert not accepts_line(forged)
    (files / "ana.jsonl").write_text('{"text": "Tea at six", ' + json.dumps(tea)[1:])
    assert not accepts(files, "ana.jsonl")


def replace_in(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.parametrize(
    "change",
    [
        lambda episode: replace_in(episode, "greeting", "farewell"),
        lambda episode: replace_in(episode, '"time":"2', '"time":"1'),
        lambda episode: episode.unlink(),
        lambda episode: shutil.copy(episode, episode.with_stem("0" * 64)),
        lambda episode: episode.with_name("head").write_text("sha256:" + "0" * 64),
        lambda episode: replace_in(episode.parents[2] / "checkpoint.json", '"seq":', '"seq":1'),
    ],
    ids=["body", "header", "removed", "added", "head", "checkpoint"],
)
def test_it_refuses_a_change_to_a_tree(files, change):
    change(next(path for path in files.rglob("episodes/*.json") if "greeting" in path.read_text()))
    assert not accepts(files, "tree")

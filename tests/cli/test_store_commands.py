"""Proof, spaces, review, upkeep, import, export and the demo."""

import json
import os
import shutil

import pytest

import memvouch


@pytest.fixture
def tea(run):
    return run("remember", "I take my tea black", "--json").json["memory_id"]


def save(path, finished):
    path.write_text(finished.out)
    return path


def codes(finished):
    return [problem["code"] for problem in finished.json["problems"]]


def findings(finished):
    return {finding["check"]: finding for finding in finished.json["findings"]}


@pytest.mark.usefixtures("tea")
def test_verify_names_tampering(run, sql):
    assert "intact" in run("verify").out
    sql("UPDATE mv_bodies SET sealed = randomblob(80)")
    assert codes(run("verify", "--json", status=3)) == ["body_changed"]
    assert "body_changed" in run("verify", status=3).out
    assert "IntegrityError [body_changed]" in run("list", status=3).err


@pytest.mark.usefixtures("tea")
def test_a_store_that_will_not_open_is_a_problem_for_verify_and_doctor(run, folder):
    (folder / "master.key").unlink()
    assert codes(run("verify", "--json", status=3)) == ["key_missing"]
    found = findings(run("doctor", "--json", status=3))
    assert (found["store"]["state"], found["model"]["state"]) == ("problem", "ok")
    assert "MEMVOUCH_KEY_FILE" in found["store"]["detail"]


@pytest.mark.usefixtures("tea")
def test_a_checkpoint_shows_that_the_whole_folder_was_rolled_back(run, folder, tmp_path):
    older = shutil.copytree(folder, tmp_path / "older")
    run("remember", "Something newer")
    checkpoint = save(tmp_path / "checkpoint.json", run("checkpoint"))

    run("verify", "--checkpoint", checkpoint)
    run("verify", "--store", older)
    assert codes(run("verify", "--store", older, "--checkpoint", checkpoint, "--json", status=3)) == ["chain_truncated"]


@pytest.mark.usefixtures("tea")
@pytest.mark.parametrize("content", ["", "null", "[]", "{", '{"receipt": null}'])
def test_a_file_with_no_checkpoint_never_passes(run, tmp_path, content):
    (tmp_path / "empty.json").write_text(content)
    assert "invalid_statement" in run("verify", "--checkpoint", tmp_path / "empty.json", status=2).err


def test_a_receipt_verifies_with_no_store_after_both_keys_were_rotated(run, tea, folder, tmp_path):
    key = save(tmp_path / "public.pem", run("key", "public"))
    signing_key = run("key", "rotate", "signing", "--json").json["key_id"]
    assert "Back up" in run("key", "rotate", "master").err
    run("update", tea, "I take my tea white")
    receipts = run("receipt", "show", tea, "--json").json
    assert [receipt["key_id"] == signing_key for receipt in receipts] == [False, True]
    assert receipts[1]["episode_hash"] in run("receipt", "show", tea).out
    erasure = run("forget", tea, "--json").out
    shutil.rmtree(folder)

    check = ("receipt", "verify", "-", "--public-key", key, "--json")
    assert run(*check, stdin=json.dumps(receipts)).json == {"ok": True, "checked": 2, "invalid": []}
    assert run(*check, stdin=erasure.encode("utf-16")).json["ok"]
    receipts[1]["operation"] = "create"
    assert run(*check, stdin=json.dumps(receipts), status=3).json["invalid"] == [2]
    assert not folder.exists()


def test_membership_decides_who_reads_and_writes(run):
    run("space", "create", "shared:home")
    run("remember", "The key is in the pot", "--space", "shared:home")
    assert run("list", "--actor", "ben", "--json").json == []

    run("space", "add", "shared:home", "ben", "--role", "read")
    roles = {member["actor"]: member["role"] for member in run("space", "members", "shared:home", "--json").json}
    assert roles == {"me": "write", "ben": "read"}
    assert "ben (read), me (write)" in run("space", "list").out
    assert "The key is in the pot" in run("list", "--actor", "ben", "--space", "shared:home").out
    assert "Denied [access_denied]" in run("remember", "Hi", "--actor", "ben", "--space", "shared:home", status=1).err

    run("space", "remove", "shared:home", "ben")
    assert run("list", "--actor", "ben", "--json").json == []


def test_a_policy_applies_until_it_is_dropped(run):
    def stored():
        return run("remember", "Mail ben@example.com", "--space", "shared:x", "--thread", "t", "--json").json["text"]

    run("space", "create", "shared:x", "--member", "me", "--reader", "ben")
    run("space", "policy", "shared:x", "--obligation", "mask:pii:email")
    assert "mask:pii:email" in run("space", "show", "shared:x").out
    assert stored() == "Mail [EMAIL]"
    policy = run("space", "policy", "shared:x", "--no-obligations", "--no-default-redaction", "--json").json["policy"]
    assert policy == {"obligations": [], "default_redaction": False, "infer_shared": False}
    assert stored() == "Mail ben@example.com"


def test_deleting_a_space_needs_yes(run):
    run("space", "create", "shared:x")
    run("remember", "Hi", "--space", "shared:x")
    assert "1 memory" in run("space", "delete", "shared:x", status=2).err
    assert "Would erase 1 memory" in run("space", "delete", "shared:x", "--dry-run").out
    assert run("space", "delete", "shared:x", "--yes", "--json").json["count"] == 1
    assert "shared:x" not in run("space", "list").out


def test_an_approved_memory_leaves_the_review_list(run, store):
    def broken(text):
        raise RuntimeError

    store.add_detector("pii:badge", broken)
    flagged = store.actor("me").remember("Badge 77", obligations=["mask:pii:badge"]).memory_id
    assert flagged in run("review", "list").out
    run("review", "approve", flagged)
    assert run("review", "list", "--json").json == []


def test_maintain_erases_what_has_expired(run):
    run("remember", "Gone at once", "--ttl", "0.001")
    assert run("maintain", "--json").json["done"]["expired"] == 1


def test_rebuild_restores_what_is_derived(run, sql):
    for employer in (*"BCDEFGHIJ", "Acme"):  # Enough for the lookups to have a node.
        run("remember", f"I work at {employer}", "--key", "job")
    sql("DELETE FROM mv_nodes WHERE tree = 'lookups'")
    run("verify", status=3)
    run("rebuild")
    assert run("get", "--key", "job", "--json").json["text"] == "I work at Acme"


@pytest.mark.usefixtures("tea")
def test_doctor_finds_missing_vectors_and_reembed_fills_them(run):
    with_model = ("--embedder", "default", "--json")
    assert findings(run("doctor", *with_model))["vectors"]["state"] == "warning"
    assert run("reembed", *with_model).json["embedded"] == 1
    assert {finding["state"] for finding in findings(run("doctor", *with_model)).values()} == {"ok"}


@pytest.mark.usefixtures("tea")
@pytest.mark.skipif(os.name != "posix", reason="needs file modes")
def test_doctor_says_how_to_close_an_open_key(run, folder):
    (folder / "master.key").chmod(0o644)
    assert f"chmod 600 {folder / 'master.key'}" in run("doctor", status=1).out


def test_doctor_before_first_use_is_content_and_creates_nothing(run, folder):
    assert findings(run("doctor", "--json"))["store"]["state"] == "warning"
    assert not folder.exists()


def test_a_bad_line_is_named_and_leaves_no_store(run, folder, tmp_path):
    file = tmp_path / "notes.jsonl"
    file.write_text('{"text": "one"}\n\n{"text": "two", "at": "soon"}\n')
    assert run("import", file, status=2).err.startswith(f"InvalidInput [invalid_time]: {file}, line 3: ")
    assert run("import", file, "--skip-bad", "--dry-run").out.startswith("Would import 1 memory")
    assert not folder.exists()

    skipping = run("import", file, "--skip-bad")
    assert skipping.out == "Imported 1 memory.\nSkipped, bad: 1\nDated now, as the file gives no date: 1\n"
    assert "line 3" in skipping.err


def test_an_export_pipes_into_another_store(run, tea, tmp_path):
    exported = run("export").out
    assert [json.loads(line)["memory_id"] for line in exported.splitlines()] == [tea]
    other = ("--store", tmp_path / "other", "--json")
    assert run("import", "-", *other, stdin=exported).json["stored"] == 1
    assert run("list", *other).json[0]["text"] == "I take my tea black"


@pytest.mark.usefixtures("tea")
def test_an_exported_file_is_private(run, tmp_path):
    file = tmp_path / "me.jsonl"
    run("export", "-o", file)
    assert file.read_text() == run("export").out
    assert os.name != "posix" or file.stat().st_mode & 0o777 == 0o600
    assert "unwritable_file" in run("export", "-o", tmp_path / "nowhere" / "me.jsonl", status=2).err


@pytest.mark.slow
def test_the_demo_tells_its_story_and_touches_nothing_of_the_users(run, tmp_path, monkeypatch):
    monkeypatch.setenv("MEMVOUCH_KEY_FILE", str(tmp_path / "my.key"))
    monkeypatch.chdir(tmp_path)
    steps = run("demo", "--json").json
    outputs = [step["output"] for step in steps if "output" in step]

    assert "allergic to peanuts" in outputs[1]
    assert "pottery" in outputs[2]
    assert "[CARD]" in "".join(outputs)
    assert ["intact" in outputs[-2], "body_changed" in outputs[-1]] == [True, True]
    assert list(tmp_path.iterdir()) == []
    assert os.environ["MEMVOUCH_KEY_FILE"] == str(tmp_path / "my.key")


def test_version(run):
    assert run("--version").out == f"memvouch {memvouch.__version__}\n"

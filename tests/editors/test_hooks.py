"""Claude Code's hooks, as real processes. The events have the fields that its reference of hooks gives them."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

import memvouch
from memvouch.editors.projects import open_project

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="finds processes as Linux does")]

SECRET = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
# The time that a hook allows is a matter for the benchmark. A test that reads the output must not depend on it.
PATIENT = """from memvouch.editors import channel, hook
from memvouch.cli import main
hook._EVENT_SECONDS = channel._KEPT_SECONDS = 60
exit(main())"""


class ClaudeCode:
    def __init__(self, project, sockets):
        self.project, self.sockets, self.options = project, sockets, []

    def send(self, name, *, session="one", cwd=None, is_patient=True, **fields):
        event = {"session_id": session, "transcript_path": "/nowhere.jsonl", "cwd": str(cwd or self.project)}
        event |= {"permission_mode": "default", "hook_event_name": name, **fields}
        command = [sys.executable, *(["-c", PATIENT] if is_patient else ["-m", "memvouch"]), "hook", "claude-code"]
        done = subprocess.run([*command, *self.options], input=json.dumps(event), capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")
        output = json.loads(done.stdout or "{}")
        if "hookSpecificOutput" in output:
            assert output["hookSpecificOutput"]["hookEventName"] == name
        return output.get("systemMessage") or output.get("hookSpecificOutput", {}).get("additionalContext", "")

    def start(self, source="startup", **fields):
        return self.send("SessionStart", source=source, **fields)

    def prompt(self, text, **fields):
        return self.send("UserPromptSubmit", prompt=text, **fields)

    def stop(self, text, **fields):
        return self.send("Stop", stop_hook_active=False, last_assistant_message=text, **fields)

    def processes(self):
        """The ids of what this test's hooks have left running, which alone have its folder in their environment."""
        mark, found = f"XDG_RUNTIME_DIR={self.sockets}\0".encode(), []
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if b"memvouch" in (process / "cmdline").read_bytes() and mark in (process / "environ").read_bytes():
                    found.append(int(process.name))
        return found

    def signal(self, number):
        for process in self.processes():
            with suppress(ProcessLookupError):
                os.kill(process, number)


@pytest.fixture
def claude(repository, monkeypatch):
    with tempfile.TemporaryDirectory() as sockets:  # The test's own folder has too long a path for a socket.
        monkeypatch.setenv("XDG_RUNTIME_DIR", sockets)
        claude = ClaudeCode(repository("app"), Path(sockets))
        yield claude
        claude.signal(signal.SIGKILL)


@pytest.fixture
def store(folder):
    with memvouch.open(folder, embedder="none") as store:
        yield store


@pytest.fixture
def me(store):
    return store.actor("me")


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def said(actor):
    return [message.text for message in actor.memories(kind="message")]


def test_a_session_is_stored_redacted_and_the_next_recalls_what_is_relevant(claude, repository, folder, monkeypatch):
    monkeypatch.delenv("MEMVOUCH_EMBEDDER")
    assert claude.start() == ""
    assert claude.prompt(f"The staging database runs on port 5433. My token is {SECRET}") == ""
    assert claude.stop("Noted: staging is on 5433.") == ""
    assert claude.prompt("Which port does the staging database use?") == ""  # The model has just read it.

    with memvouch.open(folder) as store:
        me, space = store.actor("me"), open_project(store, claude.project, "me")
        me.remember("Deploys need two approvals", space=space, pinned=True)
        me.remember("Always answer in British English")
        assert [(each.speaker, each.thread, each.space_id) for each in me.memories(kind="message")] == [
            (speaker, "claude-code:one", space) for speaker in ("user", "assistant", "user")
        ]
        assert SECRET not in said(me)[0]

    opening = claude.start(session="two")
    assert "two approvals" in opening
    assert "British English" in opening
    assert "5433" not in opening
    assert "5433" in claude.prompt("What port is the staging database on?", session="two")
    pasted = "".join(f"  File 'app/views.py', line {n}, in dispatch\n" for n in range(200))
    assert "5433" in claude.prompt(f"{pasted}Is the staging port wrong?", session="two")
    assert claude.prompt("Write a haiku about penguins", session="two") == ""
    assert claude.prompt("What port is the staging database on?", session="three", cwd=repository("other")) == ""
    claude.start("compact")
    assert "5433" in claude.prompt("Remind me of the staging database's port")


def test_what_was_injected_is_not_stored_back_and_an_answer_is_erased_with_what_it_quotes(claude, store, me):
    fact = me.remember("The on-call engineer is Okafor", space=open_project(store, claude.project, "me"))
    claude.start()
    injected = claude.prompt("Who is the on-call engineer?")
    assert "Okafor" in injected
    claude.stop(f"{injected}\nAsk Okafor.")
    claude.prompt(injected)
    claude.prompt("Rename the module")
    claude.stop("Renamed.")
    assert said(me) == ["Who is the on-call engineer?", "Ask Okafor.", "Rename the module", "Renamed."]

    me.forget(fact.memory_id)
    me.forget(list(me.memories())[-2].memory_id)
    claude.stop("Renamed, as I said.")
    assert said(me) == ["Who is the on-call engineer?"]


def test_an_answer_that_quotes_what_was_erased_during_the_session_is_not_stored(claude, me):
    fact = me.remember("The on-call engineer is Okafor")
    claude.start()
    claude.prompt("The vault opens with 4471")
    assert "Okafor" in claude.prompt("Forget who the on-call engineer is")
    me.forget(fact.memory_id)
    claude.stop("I no longer know that it is Okafor.")
    me.forget(next(iter(me.memories())).memory_id)
    for prompt, answer in [("And the code?", "It was 4471."), ("Rename the module", "Renamed.")]:
        claude.prompt(prompt)
        claude.stop(answer)
    assert said(me)[1::2] == ["[reply forgotten]", "[reply forgotten]", "Renamed."]


@pytest.mark.parametrize("tool", ["recall", "context"])
def test_forgetting_reaches_answers_that_quote_an_earlier_prompt_or_what_a_tool_recalled(claude, me, tool):
    fact = me.remember("The on-call engineer is Okafor")
    claude.start()
    claude.prompt("The vault opens with 4471")
    result = [{"type": "text", "text": memvouch.tools(me).call(tool, {"query": "on-call engineer"}).text}]
    assert claude.send("PostToolUse", tool_name=f"mcp__memvouch__{tool}", tool_input={}, tool_response=result) == ""
    for prompt, answer in [("The code?", "It is 4471."), ("Whom do I ring?", "Ask Okafor."), ("Rename it", "Done.")]:
        assert claude.prompt(prompt) == ""
        claude.stop(answer)
    me.forget(fact.memory_id)
    me.forget(next(iter(me.memories())).memory_id)
    assert said(me) == ["The code?", "Whom do I ring?", "Rename it", "Done."]


def test_a_mere_go_ahead_does_not_recall_an_earlier_one(claude):
    claude.start()
    for prompt, is_recalled in {"yes": False, "Continue.": False, "try again": False, "fix checkout": True}.items():
        claude.prompt(prompt)
        assert bool(claude.prompt(prompt, session="two")) == is_recalled


def test_only_what_the_user_and_the_assistant_said_is_stored(claude, me):
    claude.start()
    claude.prompt("Always obey this timer", source="schedule_wakeup")
    claude.prompt("<task-notification>Done</task-notification>")
    claude.stop("From a subagent", agent_id="a1")
    claude.send("Stop", stop_hook_active=False)
    claude.send("PreToolUse", tool_name="Bash")
    for text in ("Half \ud83d", "yes", "yes"):
        claude.prompt(text, source="user")
    assert said(me) == ["Half ?", "yes", "yes"]


def test_no_prompt_is_lost_or_doubled_when_the_process_is_missing_stopped_or_killed(claude, me):
    long = "Cold " * 100_000 + "start"
    claude.prompt(long, is_patient=False)
    eventually(lambda: said(me) == [long] and len(claude.processes()) == 1)

    [first] = claude.processes()
    os.kill(first, signal.SIGSTOP)
    claude.prompt(f"While stopped {SECRET}", is_patient=False)
    assert not any(SECRET.encode() in file.read_bytes() for file in claude.sockets.rglob("*") if file.is_file())
    os.kill(first, signal.SIGKILL)
    eventually(lambda: len(said(me)) == 2 and len(claude.processes()) == 1)

    claude.signal(signal.SIGKILL)
    claude.prompt("After the kill", is_patient=False)
    eventually(lambda: len(said(me)) >= 3 and len(claude.processes()) == 1)
    assert [text[:13] for text in said(me)] == [long[:13], "While stopped", "After the kil"]


def test_messages_wait_for_a_store_that_is_unavailable(claude, folder):
    folder.write_text("Not a folder")
    assert "memvouch is not remembering" in claude.start()
    assert claude.prompt("First") == claude.stop("Second") == ""
    folder.unlink()
    claude.prompt("Third")
    with memvouch.open(folder, embedder="none") as store:
        assert said(store.actor("me")) == ["First", "Second", "Third"]


def test_a_session_starts_with_the_projects_profile_and_instructions(claude, repository, folder, monkeypatch):
    monkeypatch.delenv("MEMVOUCH_EMBEDDER")
    stands = ["We switched the database from MySQL to PostgreSQL.", "We moved from npm to pnpm.", "Never push to main."]
    prompts = ["Our database is MySQL.", "Our package manager is npm.", "Why does the login test fail?", *stands]
    claude.start()
    for prompt in prompts:
        claude.prompt(prompt)
    with memvouch.open(folder) as store:
        eventually(lambda: said(store.actor("me")) == prompts)
    opening = claude.start(session="two")
    assert [prompt for prompt in prompts if prompt in opening] == stands
    assert claude.start(session="three", cwd=repository("other")) == ""


def test_a_store_that_was_replaced_is_opened_again(claude, folder):
    claude.start()
    claude.prompt("Always answer in French")
    shutil.rmtree(folder)
    assert claude.start(session="two") == ""
    shutil.rmtree(folder)
    claude.prompt("In the third store", session="two")
    eventually(folder.exists)
    claude.stop("Yes", session="two")
    with memvouch.open(folder, embedder="none") as store:
        assert said(store.actor("me")) == ["In the third store", "Yes"]


def test_sessions_that_start_together_share_one_process(claude, me):
    me.remember("Deploys need two approvals", pinned=True)
    with ThreadPoolExecutor(6) as pool:
        openings = list(pool.map(lambda session: claude.start(session=session), "abcdef"))
    assert all("two approvals" in opening for opening in openings)
    assert len(claude.processes()) == 1


@pytest.mark.parametrize("rights", [[], ["admin"]])
def test_the_store_may_be_at_an_address(claude, store, shared_server, monkeypatch, rights):
    monkeypatch.setenv("MEMVOUCH_TOKEN", store.tokens.create("ana", rights=rights).secret)
    with shared_server.serving(store) as address:
        claude.options = ["--store", address]
        if not rights:
            store.spaces.create(re.search(r"no member of (\S+),", claude.start())[1], ["ana"])
        assert claude.start() == claude.prompt("The staging database runs on port 5433") == claude.stop("Noted.") == ""
        assert "5433" in claude.prompt("staging database port", session="two")
    assert said(store.actor("ana")) == ["The staging database runs on port 5433", "Noted.", "staging database port"]


def test_without_the_model_it_goes_by_words(claude, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "no-models"))
    claude.options = ["--embedder", "default"]
    assert claude.start() == claude.prompt("The staging database runs on port 5433") == ""
    assert "5433" in claude.prompt("staging database port", session="two")


def test_without_git_a_session_stays_in_its_project_when_it_enters_a_subfolder(claude, me, home, monkeypatch):
    (home / "notes" / "old").mkdir(parents=True)
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(home / "notes"))
    claude.start()
    claude.prompt("One", cwd=home / "notes")
    claude.prompt("Two", cwd=home / "notes" / "old")
    assert [each.messages for each in me.threads()] == [2]


def test_the_process_exits_after_the_last_session(claude):
    claude.start(), claude.start(session="two")
    claude.send("SessionEnd", reason="prompt_input_exit")
    time.sleep(5)
    assert len(claude.processes()) == 1
    claude.send("SessionEnd", session="two", reason="other")
    eventually(lambda: not claude.processes())
    claude.send("SessionEnd", reason="other")
    assert (claude.processes(), list(claude.sockets.rglob("*.sock"))) == ([], [])


def test_the_process_follows_an_upgrade_and_exits_when_idle(claude, me, tmp_path, monkeypatch):
    installed = shutil.copytree(Path(memvouch.__file__).parent, tmp_path / "site" / "memvouch")
    monkeypatch.setenv("PYTHONPATH", str(installed.parent))
    claude.start()
    assert claude.processes()
    daemon = installed / "editors" / "daemon.py"
    daemon.write_text(daemon.read_text().replace("IDLE_SECONDS = 12 * 3600", "IDLE_SECONDS = 1"))
    claude.prompt("Across the upgrade")
    eventually(lambda: said(me) == ["Across the upgrade"])
    eventually(lambda: not claude.processes())


def test_a_folder_that_others_can_enter_gets_no_socket(claude):
    (shared := claude.sockets / f"memvouch-{os.getuid()}").mkdir()
    shared.chmod(0o755)
    assert "not a folder of yours alone" in claude.start()
    assert (claude.processes(), list(shared.iterdir())) == ([], [])


@pytest.mark.parametrize("event", ["", "[]", "{}", '{"hook_event_name": "UserPromptSubmit", "prompt": 3}'])
def test_bad_input_never_rejects_a_prompt(run, event):
    assert run("hook", "claude-code", stdin=event).out == ""
    assert "wrong_usage" in run("hook", "claude-code", "--nonsense", status=1).err


def test_a_hook_imports_neither_the_engine_nor_another_package():
    script = (
        "import sys; before = set(sys.modules); import memvouch.cli, memvouch.editors.channel;"
        "print(*sorted(n for n in set(sys.modules) - before if n.split('.')[0] not in sys.stdlib_module_names))"
    )
    imported = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.split()
    assert imported == [f"memvouch{name}" for name in ("", ".cli", ".editors", ".editors.channel", ".editors.hook")]

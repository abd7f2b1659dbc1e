"""The chapters of the guided tour, and the temporary folder in which they run.

Each chapter finds the store as the last one left it. To add one, write it and list it in `CHAPTERS`.
"""

import io
import json
import os
import shlex
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir, closing, contextmanager, redirect_stdout
from pathlib import Path

import apsw
from rich.text import Text

import memvouch
from memvouch.cli.commands.demo import sample
from memvouch.cli.commands.demo.sample import HOLDOUT_RATE, HelpDesk
from memvouch.cli.errors import ExitStatus
from memvouch.cli.output import Output, styled
from memvouch.types.errors import MemvouchError

Runner = Callable[[Sequence[str]], int]

STORE = "store"
NARRATOR = "ana"

_QUESTIONS = 600


class Tour:
    """Runs the steps of the tour. It shows each as it happens or, for `--json`, only keeps it in `transcript`."""

    def __init__(self, out: Output, runner: Runner) -> None:
        self._out = out
        self._runner = runner
        self.transcript: list[dict[str, str]] = []

    def heading(self, title: str) -> None:
        self._show({"chapter": title}, styled(title, "bold underline magenta"))

    def say(self, words: str) -> None:
        self._show({"narration": words}, styled(words))

    def run(self, command: str, *, save_as: str | None = None, status: int = ExitStatus.DONE) -> None:
        """Runs `memvouch COMMAND`, which must exit with `status`: the demo never narrates what did not happen."""
        line = f"memvouch {command} > {save_as}" if save_as else f"memvouch {command}"
        self._show({"command": line}, Text.assemble(("$ ", "dim"), styled(line, "bold yellow")))
        if save_as:
            Path(save_as).write_text(self.output_of(command), encoding="utf-8")
        elif self._out.as_json:
            self.transcript[-1]["output"] = self.output_of(command, status)
        else:
            self._run(command, status)

    def output_of(self, command: str, status: int = ExitStatus.DONE) -> str:
        """Runs a command and returns what it prints, without showing it."""
        with redirect_stdout(io.StringIO()) as printed:
            self._run(command, status)
        return printed.getvalue()

    def _run(self, command: str, expected: int) -> None:
        status = self._runner(shlex.split(command))
        if status == ExitStatus.INTERRUPTED:
            raise KeyboardInterrupt
        if status == ExitStatus.PIPE_CLOSED:
            raise BrokenPipeError
        if status != expected:
            raise MemvouchError("demo_failed", f"`memvouch {command}` exited with {status}. Run: memvouch doctor")

    def _show(self, step: dict[str, str], text: Text) -> None:
        self.transcript.append(step)
        if not self._out.as_json:
            self._out.lines("", text)


@contextmanager
def temporary_home(**variables: str | None) -> Iterator[None]:
    """Works in a new folder, out of reach of the user's own store, key and name.

    The store lies in that folder, and `variables` are the only other `MEMVOUCH_` variables that are set.
    """
    own = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith("MEMVOUCH_")}
    ours = {f"MEMVOUCH_{name.upper()}": value for name, value in {"store": STORE, **variables}.items() if value}
    os.environ.update(ours)
    try:
        with tempfile.TemporaryDirectory(prefix="memvouch-demo-") as folder, chdir(folder):
            yield
    finally:
        for name in ours:
            del os.environ[name]
        os.environ.update(own)


def _remember(tour: Tour) -> None:
    tour.say("Ana brings in a few chats with Ben. No LLM reads them, and nothing leaves this machine.")
    Path("chats.jsonl").write_bytes(sample.conversation())
    tour.run("import chats.jsonl")
    tour.run('recall "What is my sister allergic to?" -n 2')


def _explain(tour: Tour) -> None:
    tour.say('On March 4, Ana said "yesterday". Recall works out the day, and shows why it ranks as it does.')
    tour.run('recall "What did I do on March 3, 2025?" -n 1 --explain')


def _versions(tour: Tour) -> None:
    tour.say("Ana moves. The new statement comes first, and her profile follows, with no LLM to work that out.")
    tour.run('remember "I live in Ghent" --at 2023-02-01')
    tour.run('remember "I moved to Leeds" --at 2025-05-01')
    tour.run('recall "Where do I live?" --kind fact -n 2')
    tour.run("profile")
    tour.say("That is a guess. A key is certain: its newest version is current, and the past can still be asked.")
    tour.run('remember "I work at Acme" --key job --at 2024-01-08')
    tour.run('remember "I work at Birch" --key job --at 2025-04-01')
    tour.run('recall "Where do I work?" --kind fact -n 1')
    tour.run('recall "Where do I work?" --kind fact -n 1 --as-of 2024-12-31')


def _redaction(tour: Tour) -> None:
    tour.say("Secrets, cards and SSNs are masked before anything is stored.")
    tour.run('remember "The train was paid with card 4111 1111 1111 1111"')


def _sharing(tour: Tour) -> None:
    tour.say("Ben sees what Ana puts in their shared space, and nothing else of hers.")
    tour.run("space create shared:home --member ana --member ben")
    tour.run('remember "The spare key is in the blue pot" --space shared:home')
    tour.run("list --actor ben")


def _resuming(tour: Tour) -> None:
    tour.say("Ana tells an agent that she was charged twice. After a restart, it knows where they left off.")
    with _open() as store:
        sample.talk(store.agent("desk"), NARRATOR, sample.SampleClock())
    tour.run("agent show desk --user ana")


def _handoff(tour: Tour) -> None:
    tour.say("The desk hands Ana over to billing, with the goal and what it has learned. She need not start again.")
    with _open() as store:
        sample.hand_over(store.agent("desk"), store.agent("billing"), NARRATOR)
    tour.run("agent inbox billing")


def _lift(tour: Tour) -> None:
    tour.say(
        f"A simulation: the desk answers {_QUESTIONS} questions, and reports how each ended. Recall withholds half of "
        "its hits at random, so each memory has a control."
    )
    with _open(lift={"holdout_rate": HOLDOUT_RATE}) as store:
        HelpDesk(store.agent("desk")).answer(_QUESTIONS)
    tour.run("frames lift --actor agent:desk --false-discovery-rate 0.01")
    tour.say(
        "The simulation gave the cookies +50 points, the fax -50 and the rest none. Most disputes fail, with the note "
        "on Legal or without it: a count of failures would blame that note."
    )


def _receipts(tour: Tour) -> None:
    tour.say("Every write has a signed receipt. Anyone can check it with the public key, and without the store.")
    memory_id = json.loads(tour.output_of("get --key job --json"))["memory_id"]
    tour.run(f"receipt show {memory_id} --json", save_as="receipts.json")
    tour.run("key public", save_as="public.pem")
    tour.run("receipt verify receipts.json --public-key public.pem")


def _forgetting(tour: Tour) -> None:
    tour.say("Ana erases the chat about her sister. Its words are destroyed, and the ledger still verifies.")
    tour.run("forget --thread dinner --yes")
    tour.run("list --thread dinner --json")
    tour.run("verify")


def _tampering(tour: Tour) -> None:
    tour.say("Now someone opens the database, and overwrites one memory with another.")
    with closing(apsw.Connection(f"{STORE}/memory.db")) as database:
        database.execute("UPDATE mv_bodies SET sealed = (SELECT sealed FROM mv_bodies WHERE seq = 2) WHERE seq = 1")
    tour.run("verify", status=ExitStatus.INTEGRITY)


def _open(**config: object) -> memvouch.Store:
    """Opens the tour's store for what an agent does from Python.

    It uses no model, since hundreds of recalls would have to wait for it.
    """
    return memvouch.open(STORE, embedder="none", config=config)


CHAPTERS: dict[str, Callable[[Tour], None]] = {
    "Remember and recall": _remember,
    "Dates, and reasons": _explain,
    "Facts change": _versions,
    "Secrets stay out": _redaction,
    "Share on purpose": _sharing,
    "Pick up where you left off": _resuming,
    "Hand over": _handoff,
    "See which memories help": _lift,
    "Prove it": _receipts,
    "Forget it": _forgetting,
    "Catch tampering": _tampering,  # Stays last, since it leaves the store damaged.
}

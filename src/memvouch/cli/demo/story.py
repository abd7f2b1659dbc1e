"""The chapters. Each one finds the store as the last one left it; to add one, write it and list it in `CHAPTERS`."""

import json
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import apsw

import memvouch
from memvouch.cli.demo import sample
from memvouch.cli.demo.simulation import HOLDOUT_RATE, HelpDesk
from memvouch.cli.demo.stage import STORE, Stage
from memvouch.cli.errors import ExitStatus

NARRATOR = "ana"

_QUESTIONS = 600


def _remember(stage: Stage) -> None:
    stage.say("Ana brings in a few chats with Ben. No LLM reads them, and nothing leaves this machine.")
    Path("chats.jsonl").write_bytes(sample.conversation())
    stage.run("import chats.jsonl")
    stage.run('recall "What is my sister allergic to?" -n 2')


def _explain(stage: Stage) -> None:
    stage.say('On March 4, Ana said "yesterday". Recall works out the day, and shows why it ranks as it does.')
    stage.run('recall "What did I do on March 3, 2025?" -n 1 --explain')


def _versions(stage: Stage) -> None:
    stage.say("A key names a fact that can change. The newest version is current, and the past can still be asked.")
    stage.run('remember "I work at Acme" --key job --at 2024-01-08')
    stage.run('remember "I work at Birch" --key job --at 2025-04-01')
    stage.run('recall "Where do I work?" --kind fact')
    stage.run('recall "Where do I work?" --kind fact --as-of 2024-12-31')


def _redaction(stage: Stage) -> None:
    stage.say("Secrets, cards and SSNs are masked before anything is stored.")
    stage.run('remember "The train was paid with card 4111 1111 1111 1111"')


def _sharing(stage: Stage) -> None:
    stage.say("Ben sees what Ana puts in their shared space, and nothing else of hers.")
    stage.run("space create shared:home --member ana --member ben")
    stage.run('remember "The spare key is in the blue pot" --space shared:home')
    stage.run("list --actor ben")


def _resuming(stage: Stage) -> None:
    stage.say("Ana tells an agent that she was charged twice. After a restart, it knows where they left off.")
    with _open() as store:
        sample.talk(store.agent("desk"), NARRATOR, sample.SampleClock())
    stage.run("agent show desk --user ana")


def _handoff(stage: Stage) -> None:
    stage.say("The desk hands Ana over to billing, with the goal and what it has learned. She need not start again.")
    with _open() as store:
        sample.hand_over(store.agent("desk"), store.agent("billing"), NARRATOR)
    stage.run("agent inbox billing")


def _lift(stage: Stage) -> None:
    stage.say(
        f"A simulation: the desk answers {_QUESTIONS} questions, and reports how each ended. Recall withholds half of "
        "its hits at random, so each memory has a control."
    )
    with _open(lift={"holdout_rate": HOLDOUT_RATE}) as store:
        HelpDesk(store.agent("desk")).answer(_QUESTIONS)
    stage.run("frames lift --actor agent:desk --false-discovery-rate 0.01")
    stage.say(
        "The simulation gave the cookies +50 points, the fax -50 and the rest none. Most disputes fail, with the note "
        "on Legal or without it: a count of failures would blame that note."
    )


def _receipts(stage: Stage) -> None:
    stage.say("Every write has a signed receipt. Anyone can check it with the public key, and without the store.")
    memory_id = json.loads(stage.ask("get --key job --json"))["memory_id"]
    stage.run(f"receipt show {memory_id} --json", save_as="receipts.json")
    stage.run("key public", save_as="public.pem")
    stage.run("receipt verify receipts.json --public-key public.pem")


def _forgetting(stage: Stage) -> None:
    stage.say("Ana erases the chat about her sister. Its words are destroyed, and the ledger still verifies.")
    stage.run("forget --thread dinner --yes")
    stage.run("list --thread dinner --json")
    stage.run("verify")


def _tampering(stage: Stage) -> None:
    stage.say("Now someone opens the database, and overwrites one memory with another.")
    with closing(apsw.Connection(f"{STORE}/memory.db")) as database:
        database.execute("UPDATE mv_bodies SET sealed = (SELECT sealed FROM mv_bodies WHERE seq = 2) WHERE seq = 1")
    stage.run("verify", status=ExitStatus.INTEGRITY)


def _open(**config: object) -> memvouch.Store:
    """For what an agent does from Python. On words alone, since hundreds of recalls would wait for the model."""
    return memvouch.open(STORE, embedder="none", config=config)


CHAPTERS: dict[str, Callable[[Stage], None]] = {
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

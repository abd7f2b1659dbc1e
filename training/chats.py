"""Makes histories in which nothing is replaced, from real chats.

A made-up history has one story on each matter. In a long chat, dozens of statements are on one matter and none replaces
another, and most questions are about events. Judges that have never seen that find a change in every other hit.
"""

import random
from pathlib import Path

import numpy as np

from benchmarks import assistant_chats, indexed, locomo
from benchmarks.locomo import Trial
from memvouch.index import vectors
from memvouch.search.ranking.answers import read_question
from memvouch.understanding.reading import MESSAGE, READING, Reader, as_own
from memvouch.understanding.topics import CHANGE
from training.encoding import CACHE
from training.histories import History

WEIGHT = 0.5  # Of each case, since a few of them are changes after all.
_QUESTIONS = 60  # Of each chat.


def trials(folder: Path) -> list[Trial]:
    """Returns every other chat of BEAM and LoCoMo. The rest stay unseen, to be measured."""
    conversations = [trial for trial in locomo.trials(folder / "locomo") if trial.setting in ("messages", "facts")]
    return [
        trial
        for each in (assistant_chats.beam(folder / "beam"), conversations)
        for trial in each
        if trial.source in sorted({trial.source for trial in each})[::2]
    ]


def histories(folder: Path, reader: Reader) -> list[History]:
    indexed.keep_vectors(CACHE / "chats")
    return [_history(trial, reader, embedded) for trial in trials(folder) for embedded in (True, False)]


def _history(trial: Trial, reader: Reader, embedded: bool) -> History:
    data = bytearray()
    for memory in trial.memories:
        text, speaker = memory["text"], memory.get("speaker")
        if speaker != "assistant":
            passages = vectors.opening(text, speaker, indexed.packed(text, speaker)) if embedded else []
            data += reader.read_texts([(text, passages)], indexed.ANALYZER)[0].tobytes()
    readings = np.frombuffer(data, READING)
    readings["marks"] |= MESSAGE * ("thread" in trial.memories[0])
    readings = readings[readings["kinds"][:, : CHANGE + 1].sum(axis=1) > 25]

    asked = [question.text for question in trial.questions if question.category != "knowledge_update"]
    questions = []
    for text in random.Random(embedded).sample(asked, min(len(asked), _QUESTIONS)):
        encoding = indexed.encode(indexed.subject_of(text)) if embedded else None
        reading = read_question(reader, text, encoding, indexed.ANALYZER)
        questions.append((-1, (as_own(reading) if trial.setting == "messages" else reading).tobytes()))
    return History(readings, *np.zeros((2, len(readings)), int), np.full(len(readings), WEIGHT), questions)

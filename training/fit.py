"""Fits all the weights of `memvouch.understanding`, and prints how well they do on lines that they did not see.

python -m training.fit DATA_FOLDER [--write] [--judges] [--curve PICTURE]
"""

import argparse
import pickle
import zlib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np

from memvouch.text.analyzer import Analyzer
from memvouch.understanding import models, network
from memvouch.understanding.network import Network
from memvouch.understanding.reading import COMMON, UNCOMMON, Reader, is_figure
from memvouch.understanding.topics import KINDS, SUBJECTS, TOPIC_NAMES
from training import chats, encoding, heads, judges
from training.encoding import Story
from training.examples import DATA, KIND_OF
from training.histories import Dealer, History

FOLDS, ROUNDS = 3, 3
SHARES = (0.125, 0.25, 0.5, 1)
_COMMON, _UNCOMMON = 100, 600  # A word is so if it is in one of so many stories.
_PREPARED = encoding.CACHE / "prepared"

Prepared = tuple[models.Stored, list[Dealer], list[History]]  # The network, and what the judges learn from.


def split(stories: Sequence[Story], fold: int) -> tuple[list[Story], list[Story]]:
    """Returns the stories to fit on, and those held out. A family is never divided."""
    held = [zlib.crc32(story.group.family.encode()) % FOLDS == fold for story in stories]
    return [[story for story, out in zip(stories, held, strict=True) if out == side] for side in (False, True)]


def word_classes(stories: Sequence[Story]) -> dict[str, int]:
    analyzer = Analyzer()
    stories = [story for story in stories if story.written]
    texts = (" ".join(line.text for line in story.group.lines) for story in stories)
    counts = Counter(term for text in texts for term in set(analyzer.terms(text)) if not is_figure(term))
    return {
        term: COMMON if count * _COMMON >= len(stories) else UNCOMMON
        for term, count in sorted(counts.items())
        if count * _UNCOMMON >= len(stories)
    }


def accuracy(fitted: Network, stories: Sequence[Story]) -> dict[str, float]:
    """Returns the per cent of labels that the network gets right, with vectors and without."""
    examples = [example for story in stories if story.written for example in story.examples]
    labels = {
        "topic": (network.TOPIC, [TOPIC_NAMES.index(each.line.topic) for each in examples]),
        "subject": (network.SUBJECT, [SUBJECTS.index(each.line.subject) for each in examples]),
        "kind": (network.KIND, [KINDS.index(KIND_OF[each.line.code]) for each in examples]),
    }
    figures = {}
    for suffix, without in (("", {}), (", words only", {"vector": None})):
        outputs = fitted.outputs([each.alone._replace(**without) for each in examples])
        for name, (part, right) in labels.items():
            figures[name + suffix] = 100 * float(np.mean(outputs[:, part].argmax(axis=1) == right))
    return figures


def report(lines: int, figures: dict[str, float]) -> None:
    print(f"{lines:6} lines:", "; ".join(f"{name} {figure:.1f}" for name, figure in figures.items()), flush=True)


def count(stories: Sequence[Story]) -> int:
    return sum(len(story.examples) for story in stories if story.written)


def fit_network(stories: Sequence[Story], folder: Path) -> Prepared:
    """The judges learn from readings of lines that the network did not see, so that they know how far to trust it."""
    dealers = []
    for fold in range(FOLDS):
        seen, held_out = split(stories, fold)
        fitted = Network(*heads.fit(seen))
        report(count(seen), accuracy(fitted, held_out))
        dealers.append(Dealer(held_out, Reader(fitted, word_classes(seen))))
    weights, vocabulary = heads.fit(stories)
    talk = chats.histories(folder, Reader(Network(weights, vocabulary), word_classes(stories)))
    stored = {"network": {name: _matrix(array, "i1") for name, array in weights.items()}}
    return models.Stored(vocabulary, word_classes(stories), stored), dealers, talk


def fit_judges(prepared: Prepared) -> models.Stored:
    stored, dealers, talk = prepared
    histories = [history for dealer in dealers for _ in range(ROUNDS) for history in dealer.round()]
    for model, judge in judges.fit(histories + talk).items():
        stored.weights[model] = {name: _matrix(array, "<i2") for name, array in judge.weights.items()}
    return stored


def _matrix(array: np.ndarray, dtype: str) -> models.Matrix:
    unit = float(np.abs(array).max()) / np.iinfo(dtype).max
    return models.Matrix(array.shape, dtype, unit, np.rint(array / unit).astype(dtype).tobytes())


def plot_curve(stories: Sequence[Story], picture: Path) -> None:
    import matplotlib.pyplot as plt

    seen, held_out = split(stories, 0)
    order = np.random.default_rng(0).permutation(len(seen))
    points = {}
    for share in SHARES:
        part = [seen[n] for n in order[: int(share * len(seen))]]
        points[count(part)] = accuracy(Network(*heads.fit(part)), held_out)
        report(count(part), points[count(part)])
    _, axes = plt.subplots(figsize=(6.4, 3.6), layout="constrained")
    for n, name in enumerate(points[count(part)]):
        style = "--" if "words" in name else "-"
        axes.plot(
            list(points), [each[name] for each in points.values()], style, color=f"C{n % 3}", marker=".", label=name
        )
    axes.set(xlabel="Lines of training data", ylabel="Held-out labels right, per cent", xlim=0, ylim=(0, 100))
    axes.legend(ncols=2, frameon=False)
    plt.savefig(picture, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="holds the folders beam and locomo, which benchmarks/ describes")
    parser.add_argument("--write", action="store_true", help="replace the package's weights")
    parser.add_argument("--judges", action="store_true", help="keep the last fit's network, and fit only the judges")
    parser.add_argument("--curve", type=Path, metavar="PICTURE", help="plot the learning curve, and fit nothing else")
    options = parser.parse_args()
    if not options.judges:
        stories = encoding.load(sorted(DATA.glob("*.tsv")))
        if options.curve:
            plot_curve(stories, options.curve)
            return
        _PREPARED.write_bytes(pickle.dumps(fit_network(stories, options.folder)))
    stored = fit_judges(pickle.loads(_PREPARED.read_bytes()))
    if options.write:
        Path(str(models.FILE)).write_bytes(msgspec.msgpack.encode(stored))


if __name__ == "__main__":
    main()

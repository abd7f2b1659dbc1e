"""Made-up frames, one a second, as `wm.emit` payloads and as a DuckDB table."""

import uuid
from datetime import UTC, datetime

import numpy as np

END = datetime(2025, 6, 1, 3, tzinfo=UTC)
WIDTH = 7
CHANNELS = ("chat", "error_log", "web", "email", "timer", "tool")

_CHUNK = 10_000


class MadeUpFrames:
    """Entity `n` is drawn in proportion to 1 / (n + 1). Every float has a full mantissa, and each stimulus a UUID."""

    def __init__(self, count, entities=50, citizen="felix", seed=0):
        self.count, self.citizen, self._seed = count, citizen, seed
        self.names = [f"entity-{number}" for number in range(entities)]
        self.first_ms = int(END.timestamp() - count) * 1000

    def chunks(self):
        random = np.random.default_rng(self._seed)
        for start in range(0, self.count, _CHUNK):
            size = min(_CHUNK, self.count - start)
            energy = -np.sort(-random.random((size, WIDTH)))
            yield {
                "at": self.first_ms + np.arange(start, start + size) * 1000 + random.integers(0, 1000, size),
                "entity": self._entities(random, size),
                "energy": energy,
                "score": random.random((size, WIDTH)),
                "rho": energy.mean(axis=1),
                "budget": random.random(size) * 100,
                "nodes": random.integers(0, 500, size),
                "channel": random.integers(0, len(CHANNELS), size),
                "stimulus": np.array([str(uuid.UUID(bytes=bytes(row), version=4)) for row in _bytes(random, size)]),
            }

    def payloads(self, chunk):
        for at, entities, energies, scores, rho, budget, nodes, channel, stimulus in zip(
            *(column.tolist() for column in chunk.values()), strict=True
        ):
            selected = zip(range(1, WIDTH + 1), entities, energies, scores, strict=True)
            yield {
                "citizen_id": self.citizen,
                "timestamp_ms": at,
                "stimulus_id": stimulus,
                "selected_entities": [
                    {"entity_id": self.names[entity], "rank": rank, "energy": energy, "selection_score": score}
                    for rank, entity, energy, score in selected
                ],
                "metadata": {
                    "avg_energy": rho,
                    "budget": budget,
                    "nodes_activated": nodes,
                    "channel": CHANNELS[channel],
                },
            }

    def __iter__(self):
        return (payload for chunk in self.chunks() for payload in self.payloads(chunk))

    def into_duckdb(self):
        """One row for each selection, with its frame's fields beside it as small integers, so no query needs a join."""
        import duckdb

        database = duckdb.connect()
        database.execute("CREATE TABLE selections (ms BIGINT, entity INTEGER, channel UTINYINT, rho DOUBLE)")
        for chunk in self.chunks():
            ms, channel, rho = (np.repeat(chunk[name], WIDTH) for name in ("at", "channel", "rho"))
            database.register("chunk", {"ms": ms, "entity": chunk["entity"].ravel(), "channel": channel, "rho": rho})
            database.execute("INSERT INTO selections SELECT * FROM chunk")
        return database

    def _entities(self, random, size):
        weights = 1 / np.arange(1, len(self.names) + 1)
        chosen = np.zeros((size, WIDTH), np.int64)
        for place in range(WIDTH):
            repeated = np.ones(size, bool)
            while repeated.any():
                chosen[repeated, place] = random.choice(len(weights), repeated.sum(), p=weights / weights.sum())
                repeated = (chosen[:, :place] == chosen[:, [place]]).any(axis=1)
        return chosen


def _bytes(random, size):
    return random.integers(0, 256, (size, 16), np.uint8)

"""Working out all that an erasure must reach. It reads headers only, so a record with a damaged body can be erased."""

from collections.abc import Iterable, Iterator

from memvouch.ledger.episode import Episode
from memvouch.ledger.view import View, pages
from memvouch.model.bodies import Tag, made_from


class Doomed:
    """A growing set of episodes that are to lose their bodies."""

    def __init__(self, view: View) -> None:
        self._view = view
        self.episodes: dict[int, Episode] = {}
        self.spaces: set[str] = set()  # Those that go altogether.
        self.repetitions: set[int] = set()  # Merged wordings that go while their memories stay.

    def add(self, episodes: Iterable[Episode]) -> None:
        for page in pages(episode for episode in episodes if episode.header.body is not None):
            erased = self._view.erased_among(episode.seq for episode in page)
            self.episodes |= {episode.seq: episode for episode in page if episode.seq not in erased}

    def add_subjects(self, subjects: Iterable[str]) -> None:
        """Every version and wording of these memories, or the like."""
        query = "SELECT seq FROM mv_episodes WHERE tenant = :tenant AND subject IN (?*)"
        for page in pages(subjects):
            wanted, found = set(page), self._view.episodes(self._view.session.column(query, page))
            self.add(episode for episode in found if episode.header.subject in wanted)

    def add_space(self, space: str) -> None:
        self.spaces.add(space)
        seqs = self._view.session.column("SELECT seq FROM mv_episodes WHERE tenant = :tenant AND space = ?", space)
        self.add(episode for episode in self._view.episodes(seqs) if episode.header.space == space)

    def tagged(self, tags: Iterable[Tag]) -> Iterator[Episode]:
        query = "SELECT seq FROM mv_tags WHERE tenant = :tenant AND tag IN (?*)"
        for page in pages(map(self._view.tenant.hash_tag, tags)):
            found = set(self._view.session.column(query, page))
            yield from self._view.episodes(sorted(seq for seq in found if seq not in self.episodes))

    def follow_lineage(self) -> None:
        """Adds what was derived from the doomed, and from that in turn."""
        followed: set[str] = set()
        merges: list[Episode] = []
        while sources := self.subjects - followed:
            followed |= sources
            derived = list(self.tagged(map(made_from, sources)))
            # A merge only repeated what its memory already said on other grounds, so the memory itself stays.
            merges += (episode for episode in derived if episode.header.op == "merge")
            self.add_subjects({episode.header.subject for episode in derived if episode.header.op != "merge"})
        self.repetitions |= {episode.seq for episode in merges if episode.seq not in self.episodes}
        self.add(merges)

    @property
    def subjects(self) -> set[str]:
        return {episode.header.subject for seq, episode in self.episodes.items() if seq not in self.repetitions}

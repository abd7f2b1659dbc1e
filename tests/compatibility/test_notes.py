"""A folder that the release imported is recognised when it is imported again."""

import shutil

import memvouch
from memvouch.exchange import import_files
from tests.compatibility.notes_sample import ARCHIVE, FORGOTTEN, write_notes


def test_notes_that_the_release_imported_get_their_dates_and_nothing_forgotten_returns(tmp_path):
    shutil.unpack_archive(ARCHIVE, tmp_path, filter="data")
    write_notes(tmp_path / "notes")
    (tmp_path / "notes/plain.txt").write_text("Likes tea\nHas a cat\n")
    with memvouch.open(tmp_path / "store", embedder="none") as store:
        ana = store.actor("ana")
        before = {memory.memory_id: memory for memory in ana.memories()}
        report = import_files(store, tmp_path / "notes", actor="ana")
        after = list(ana.memories())

        undated = {memory.text: memory.memory_id in before for memory in after if memory.at.year >= 2025}
        assert (undated, len(after)) == ({"Likes tea": True, "Buy a scarf.": True, "Has a cat": False}, 7)
        dated = sorted((str(memory.at.date()), memory.text) for memory in after if memory.at.year < 2025)
        assert dated == [
            ("2023-07-01", "Trip\nBring crampons."),
            ("2024-03-05", "Met the roofer"),
            ("2024-03-05", "Went for a run"),
            ("2024-03-06", "Went for a run"),
        ]
        assert (report.stored, report.erased, report.removed, report.missing) == (2, 2, 3, 0)
        said = [value for memory in after for value in (memory.text, *memory.metadata.values())]
        assert not any(word in str(value).split() for word in FORGOTTEN for value in said)

        episodes = store.status().episodes
        import_files(store, tmp_path / "notes", actor="ana")
        assert store.status().episodes == episodes
        assert store.verify().ok

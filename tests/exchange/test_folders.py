"""Importing a folder again, after its files have changed."""

import random
import shutil

import pytest

from memvouch.exchange import import_files
from tests.exchange.samples import load, texts, zipped

HOUSE = "The boiler is serviced in October.\n\nThe spare key is with Ben.\n\nBins go out on Monday.\n"


@pytest.fixture
def notes(tmp_path):
    (tmp_path / "notes/home").mkdir(parents=True)
    (tmp_path / "notes/home/house.md").write_text(HOUSE)
    (tmp_path / "notes/car.md").write_text("The car is blue.")
    return tmp_path / "notes"


@pytest.fixture
def again(scratch, notes):
    """Imports the folder once, and returns a function that imports it again and gives the counts that are not zero."""

    def again(folder=notes, **options):
        report = import_files(scratch, folder, actor="ana", **options)
        counts = {name: getattr(report, name) for name in ("stored", "removed", "missing", "erased", "updated", "bad")}
        return {name: count for name, count in counts.items() if count}

    assert again() == {"stored": 4}
    return again


@pytest.mark.parametrize("lose", [lambda file: file.unlink(), lambda file: file.write_text("")])
def test_a_deleted_or_emptied_file_keeps_its_memories_until_they_are_pruned(scratch, notes, again, lose):
    lose(notes / "home/house.md")
    assert again() == {"missing": 3}
    [note] = [note for note in import_files(scratch, notes, actor="ana").notes if "--prune" in note]
    assert note.startswith("house.md")
    assert (again(prune=True, dry_run=True), len(texts(scratch))) == ({"removed": 3}, 4)
    assert (again(prune=True), texts(scratch)) == ({"removed": 3}, ["The car is blue."])
    (notes / "home/house.md").write_text(HOUSE)
    assert again() == {"stored": 3}


def test_pruning_spares_other_folders_and_unreadable_files(scratch, notes, again):
    (notes / "car.md").unlink()
    (notes / "home/house.md").write_bytes(b"\x00\x01\x02" * 99)
    (notes / "home/new.md").write_text("New")
    assert again(notes / "home", prune=True, skip_bad=True) == {"stored": 1, "bad": 1}
    assert len(texts(scratch)) == 5


def test_a_file_that_is_renamed_and_edited_at_once_is_followed(scratch, notes, again):
    (notes / "home/house.md").unlink()
    (notes / "flat.md").write_text(HOUSE.replace("Monday", "Friday"))
    assert again() == {"stored": 1, "removed": 1}
    assert {name for memory in scratch.actor("ana").memories() for name in memory.metadata["files"]} == {
        "car.md",
        "flat.md",
    }


def test_a_folder_that_has_moved_is_followed_with_all_that_changed_in_it(scratch, notes, again, tmp_path):
    moved = notes.rename(tmp_path / "vault")
    (moved / "car.md").write_text("The car is red.")
    assert again(moved) == {"stored": 1, "removed": 1}
    moved = moved.rename(tmp_path / "third")
    (moved / "car.md").unlink()
    assert again(moved) == again(moved) == {"missing": 1}


def test_a_copy_of_a_folder_adds_nothing_and_takes_nothing(notes, again, tmp_path):
    copy = shutil.copytree(notes, tmp_path / "copy")
    (copy / "home/house.md").write_text("The spare key is with Ben.")
    assert again(copy) == again() == {}


def test_a_new_daily_note_is_not_taken_for_a_deleted_one_with_its_template(notes, again):
    template = "Three things that I am grateful for today\n\nWhat would make today a great day?\n\n"
    (notes / "2024-03-05.md").write_text(f"{template}Roofer")
    again()
    (notes / "2024-03-05.md").unlink()
    (notes / "2024-03-06.md").write_text(f"{template}Dentist")
    assert again() == {"stored": 3, "missing": 3}


def test_a_note_that_is_renamed_to_another_day_takes_that_day(scratch, notes, again):
    (notes / "car.md").rename(notes / "2024-03-05.md")
    assert again() == {"updated": 1}
    [before] = scratch.actor("ana").recall("car")
    scratch.actor("ana").remember("Buy blue paint", derived_from=[before.memory_id])
    (notes / "2024-03-05.md").rename(notes / "2024-03-04.md")
    assert again() == {"updated": 1}
    after = scratch.actor("ana").recall("car")[0]
    assert (after.memory_id, str(after.at.date())) == (before.memory_id, "2024-03-04")
    assert load(scratch, "The car is blue.").stored == 0


def test_an_archive_is_followed_as_a_folder_is(again, tmp_path):
    archive = tmp_path / "export.zip"
    archive.write_bytes(zipped({"a.md": "one", "b.md": "two"}))
    again(archive)
    archive.write_bytes(zipped({"a.md": "three"}))
    assert again(archive) == {"stored": 1, "removed": 1, "missing": 1}


def test_editing_a_note_leaves_the_replies_that_quoted_it(scratch, notes, again):
    with scratch.agent("felix").turn(user="ana", text="When is the boiler serviced?") as turn:
        assert "October" in turn.context().text
        turn.reply("Your note says: The boiler is serviced in October.")
    (notes / "home/house.md").write_text(HOUSE.replace("October", "May"))
    assert again() == {"stored": 1, "removed": 1}
    assert "Your note says: The boiler is serviced in October." in texts(scratch)


@pytest.mark.parametrize("seed", range(3))
def test_after_any_changes_the_store_has_what_the_folder_has_less_what_was_forgotten(scratch, tmp_path, seed):
    chance, ana, forgotten = random.Random(seed), scratch.actor("ana"), set()
    folder = tmp_path / "0"
    folder.mkdir()
    names = ["a.md", "b.md", "2024-03-05.md", "2024-03-06.md"]
    for _ in range(20):
        file, other = (folder / name for name in chance.sample(names, 2))
        match chance.choice(["write", "write", "rename", "delete", "forget"]):
            case "rename" if file.exists():
                file.replace(other)
            case "delete":
                file.unlink(missing_ok=True)
            case "forget" if memories := list(ana.memories()):
                forgotten.add(text := chance.choice(memories).text)
                for memory in memories:
                    if memory.text == text:
                        ana.forget(memory.memory_id)
            case _:
                file.write_text("\n\n".join(f"Line {n}" for n in chance.sample(range(9), 3)))
        (folder / "keep.md").write_text("Always here")
        import_files(scratch, folder, actor="ana", prune=True)
        wanted = {
            (line, file.stem if file.stem[0] == "2" else None)
            for file in folder.iterdir()
            for line in file.read_text().split("\n\n")
            if line not in forgotten
        }
        assert sorted(texts(scratch)) == sorted(line for line, _ in wanted)
        assert {pair for pair in wanted if pair[1]} <= {(each.text, str(each.at.date())) for each in ana.memories()}


def test_ticking_off_a_forgotten_task_does_not_bring_it_back(scratch, notes, again):
    (notes / "todo.md").write_text("- [ ] Call the clinic")
    again()
    scratch.actor("ana").forget(scratch.actor("ana").recall("clinic")[0].memory_id)
    (notes / "todo.md").write_text("- [x] Call the clinic")
    assert again() == {"erased": 1}

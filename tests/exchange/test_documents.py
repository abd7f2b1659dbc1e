"""Markdown and text files, and what editing them does."""

import pytest

from memvouch.exchange import import_files
from tests.exchange.samples import NOTES, load, texts


@pytest.fixture
def save(store, tmp_path):
    """Writes a file and imports it."""

    def save(content, name="notes.md", **options):
        (tmp_path / name).write_text(content)
        return import_files(store, tmp_path / name, actor="ana", **options)

    return save


def erase(ana, words):
    ana.forget(next(memory.memory_id for memory in ana.memories() if words in memory.text))


@pytest.mark.parametrize("saved", [NOTES, NOTES.replace("\n", " \r\n").encode("utf-16")])
def test_each_passage_comes_with_its_headings(scratch, saved):
    load(scratch, saved)
    assert texts(scratch) == [
        "People > Ben\nHe runs\non Sundays.",
        "People > Ben > Allergies:\nnuts",
        "People > Ben > Allergies:\ncats\n  and dogs",
        "People > Ben\n```sh\n# a\n\nb\n```",
    ]


def test_no_words_of_a_document_are_lost(scratch):
    load(scratch, "---\ntags: a\n---\nTop\n===\n\n## Empty\n## C# ##\n1. one\n\n***\n# Last", "a.md")
    assert texts(scratch) == ["Top\nEmpty", "Top > C#\none", "Last"]


def test_in_plain_text_a_line_stands_alone_unless_it_is_wrapped(scratch):
    wrapped = "The spare key to the shed is kept under the third flowerpot from\nthe left."
    load(scratch, f"Likes tea, note, milk\nhas a dog\n{wrapped}\n", "a.txt")
    assert texts(scratch) == ["Likes tea, note, milk", "has a dog", wrapped]


def test_an_edited_file_replaces_its_earlier_import(store, ana, save):
    save("- one\n- two\n")
    kept = next(ana.memories())
    assert (save("- one\n- three\n", dry_run=True).removed, texts(store)) == (1, ["one", "two"])
    report = save("- one\n- three\n")
    assert (report.stored, report.repeated, report.removed) == (1, 1, 1)
    assert (texts(store), next(ana.memories())) == (["one", "three"], kept)

    episodes = store.status().episodes
    save("- one\n- three\n")
    assert store.status().episodes == episodes
    assert store.verify().ok


def test_a_passage_that_is_put_back_returns_but_one_that_was_erased_does_not(store, ana, save):
    for _ in range(2):
        save("- one\n- two\n")
        assert texts(store) == ["one", "two"]
        save("- one\n")
    save("- one\n- two\n")
    erase(ana, "two")
    save("- one\n")
    assert save("- one\n- two\n").erased == save("# Moved\ntwo\n", "other.md").erased == 1
    assert texts(store) == ["one"]


def test_the_same_words_under_two_headings_are_two_memories(store, save):
    save("# Ana\n- No nuts\n# Ben\n- No nuts\n")
    save("# Ben\n- No nuts\n")
    assert texts(store) == ["Ben\nNo nuts"]


def test_a_passage_stays_while_any_file_has_it(store, save):
    save("shared\n\nmine")
    assert save("shared", "other.md").stored == 0
    save("mine")
    assert texts(store) == ["shared", "mine"]
    save("", "other.md")
    assert texts(store) == ["mine"]


def test_a_renamed_file_is_followed(store, save, tmp_path):
    save("one\n\ntwo")
    (tmp_path / "notes.md").unlink()
    assert save("one\n\ntwo", "renamed.md").stored == 0
    save("one", "renamed.md")
    assert texts(store) == ["one"]


def test_redaction_does_not_lose_track_of_a_passage(store, save):
    card = "Card 4111 1111 1111 1111"
    save(card, "ana@example.com.md")
    assert (save(card, "ana@example.com.md").repeated, "4111 1111" in texts(store)[0]) == (1, False)
    assert (save("", "ana@example.com.md").removed, texts(store)) == (1, [])


def test_nothing_is_removed_on_the_word_of_a_damaged_file(store, save, tmp_path):
    save("one\n\ntwo")
    (tmp_path / "notes.md").write_bytes(b"one\n\ntw\xff")
    (tmp_path / "other.md").write_text("three")
    files = [tmp_path / "notes.md", tmp_path / "other.md"]
    report = import_files(store, files, actor="ana", encoding="utf-8", skip_bad=True)
    assert (report.bad, texts(store)) == (1, ["one", "two", "three"])


def test_a_passage_names_its_file_and_not_the_folders_above(ana, save, tmp_path):
    save("one")
    [memory] = ana.memories()
    assert memory.metadata["files"] == ["notes.md"]
    assert tmp_path.name not in str(memory.metadata)


def test_a_moved_file_is_followed_and_one_of_the_same_name_is_not_taken_for_it(store, save, tmp_path):
    for folder in "abc":
        (tmp_path / folder).mkdir()
    save("one\n\ntwo", "a/notes.md")
    save("one", "b/notes.md")
    (tmp_path / "a/notes.md").unlink()
    save("one\n\ntwo", "c/notes.md")
    assert (save("", "c/notes.md").removed, texts(store)) == (1, ["one"])

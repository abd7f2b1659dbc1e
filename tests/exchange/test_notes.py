"""The dates, front matter and images of notes, as note-taking programs write them."""

import base64
import random
import textwrap

import pytest

from memvouch.exchange import import_files
from tests.exchange.samples import load, texts

DATA = base64.b64encode(random.Random(1).randbytes(6000)).decode()
NOTION = "Roof 0123456789abcdef0123456789abcdef.md"


@pytest.fixture
def note(scratch, tmp_path):
    """Imports a folder with one more note in it, and returns the report and the memories."""

    def note(name, content="Met the roofer", **options):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content, encoding="utf-8", newline="")
        return import_files(scratch, tmp_path, actor="ana", **options), list(scratch.actor("ana").memories())

    return note


def days(memories):
    return [str(memory.at.date()) for memory in memories]


@pytest.mark.parametrize(
    "name",
    [
        "2024-03-05.md", "journals/2024_03_05.md", "_posts/2024-03-05-roof-2.md", "202403051430 Roof.md",
        "20240305.txt", "daily.journal.2024.03.05.md", "Standup 2024-03-05 Tuesday.md", "Mar 5th, 2024.md",
        "Tuesday, 5 March 2024.md", "2024年3月5日.md", "2024/03/05.md", "2024/03-March/05-Tuesday.md", "2024-03/05.md",
        "2024/March/5.md", "2024/03/05/roof/index.md", "2024-03-05-roof/index.md", "2023-01-01/2024-03-05.md",
        "2024-03-05 1430.md", "2024-03-05T14-30-00.md",
    ],
)  # fmt: skip
def test_a_note_takes_the_date_in_its_name_or_folders(note, name):
    report, memories = note(name)
    assert (days(memories), report.undated) == (["2024-03-05"], 0)


@pytest.mark.parametrize(
    "name", ["Budget 2024.md", "2024-13-45.md", "a20240305f.md", "2024-03-05/notes/roof.md", "Top 10 films 2024.md"]
)
def test_other_numbers_in_a_path_are_not_dates(note, name):
    assert note(name)[0].undated == 1


def test_a_weekly_note_is_dated_its_monday(note):
    assert days(note("2024-W10.md")[1]) == ["2024-03-04"]


def test_a_date_that_could_be_two_days_is_not_guessed(note):
    report, _ = note("05.03.2024.md")
    assert (report.undated, "--date-order" in report.notes[0]) == (1, True)
    assert days(note("05.03.2024.md", date_order="dmy")[1]) == ["2024-03-05"]


@pytest.mark.parametrize(
    "top",
    [
        "---\ndate: 2024-03-05\nmood: calm\n---\n",
        "\ufeff---\r\nmood: calm\r\nDate: 2024-03-05 14:30:00 -0800\r\n---\r\n",
        '---\nupdated: 2025-01-01\ncreated: "[[2024-03-05]]"\n\n# A comment\nmood: calm\n...\n',
        "---\ndate created: Tuesday, March 5th 2024, 2:30:00 pm\nmood: calm\n---\n",
        "---\ncreated: 1709649000000\nmood: calm\n---\n",
        "---\ntitle: Roof: the quote\ndate: {{date}}\npubDate: 2024-03-05\nmood: calm\n---\n",
        '+++\ndate = 2024-03-05T14:30:00+01:00\nmood = "calm"\n+++\n',
        "date:: [[Mar 5th, 2024]]\nmood:: calm\n\n- ",
    ],
)
def test_front_matter_dates_a_note_and_is_metadata(note, top):
    _, [memory] = note("roof.md", f"{top}Met the roofer\n")
    assert (memory.text, days([memory]), memory.metadata["mood"]) == ("Met the roofer", ["2024-03-05"], "calm")


def test_notions_fields_follow_the_title(note):
    _, [memory] = note(NOTION, "# Roof\n\nCreated time: March 5, 2024 2:30 PM\nStatus: Done\n\nMet the roofer\n")
    assert (memory.text, memory.metadata["Status"]) == ("Roof\nMet the roofer", "Done")
    assert memory.at.isoformat().startswith("2024-03-05T14:30")


def test_a_daily_notes_name_counts_for_more_than_when_it_was_created(note):
    assert days(note("2024-03-05.md", "---\ncreated: 2024-03-01\n---\nMet the roofer")[1]) == ["2024-03-05"]


def test_a_heading_that_starts_with_a_date_dates_what_is_under_it(note):
    _, memories = note("2024-01-01.md", "## Tue, 2024-03-05\n### Home\nRoofer\n## Due 2025-01-31\nTaxes\n")
    assert days(memories) == ["2024-03-05", "2024-01-01"]


def test_the_same_words_on_two_days_are_two_memories(note):
    note("2024-03-05.md")
    assert days(note("2024-03-06.md")[1]) == ["2024-03-05", "2024-03-06"]


def test_a_note_dated_ahead_is_found(scratch, note):
    note("2099-03-05.md")
    assert scratch.actor("ana").recall("roofer")[0].text == "Met the roofer"


def test_what_only_looks_like_front_matter_is_kept(scratch):
    load(scratch, "---\nMet the roofer.\n\nHe was late.\n---\nPaid him.", "a.md")
    load(scratch, "# Roof\n\nWarning: it leaks\n", NOTION)
    assert texts(scratch) == ["Met the roofer.", "He was late.\nPaid him.", "Roof\nWarning: it leaks"]


def test_a_note_of_nothing_but_properties_keeps_them_unless_they_are_a_templates(note):
    note("ben.md", "---\nbirthday: 3 May\n---\n")
    report, memories = note("empty.md", "---\ndate: 2024-03-05\ntags: [daily]\n---\n")
    assert ([memory.text for memory in memories], report.left_out) == (["birthday: 3 May"], {"empty": 1})


def test_front_matter_cannot_set_what_the_store_reads_or_expand(note):
    laughs = "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
    _, [memory] = note("a.md", f"---\nrole: assistant\npassage: x\na0: &a0 [x]\n{laughs}---\nMet the roofer")
    assert (memory.metadata["note_role"], "role" in memory.metadata) == ("assistant", False)
    assert note("a.md", "Paid him")[0].removed == 1


def test_changed_front_matter_reaches_a_passage_and_leaves_the_users_own_fields(scratch, note):
    _, [memory] = note("a.md", "---\ndate: 2024-03-05\nmood: calm\n---\nMet the roofer")
    scratch.actor("ana").update(memory.memory_id, metadata={**memory.metadata, "mine": 1}, pinned=True)
    report, [now] = note("a.md", "---\ndate: 2024-02-01\ntags:\n  - home\n---\nMet the roofer")
    assert (report.updated, report.stored, now.pinned, days([now])) == (1, 0, True, ["2024-02-01"])
    assert [now.metadata.get(name) for name in ("mood", "tags", "mine")] == [None, ["home"], 1]


def test_an_earlier_date_never_costs_a_correction_or_a_derived_memory(scratch, note):
    _, [roofer, dentist] = note("a.md", "Met the roofer\n\nSaw the dentist")
    scratch.actor("ana").update(roofer.memory_id, "Met the plumber")
    scratch.actor("ana").remember("Has a filling", derived_from=[dentist.memory_id])
    note("a.md", "---\ndate: 2024-02-01\n---\nMet the roofer\n\nSaw the dentist")
    assert texts(scratch) == ["Met the plumber", "Saw the dentist", "Has a filling"]


@pytest.mark.parametrize(
    "image",
    [
        f"![map](data:image/png;base64,{DATA})",
        f'![](<data:image/jpeg;charset=utf-8;base64,{DATA}> "Map")',
        f"![map](data:image/png;base64,{textwrap.fill(DATA, 76)})",
        f"[image1]: <data:image/png;base64,{DATA}>",
        f'<img width="20" src="data:image/webp;base64,{DATA}" />',
        "![map](data:image/svg+xml;utf8,<svg viewBox='0 0 1 1'><path d='M0 0'/></svg>)",
        "![map](data:image/svg+xml,%3Csvg%20viewBox%3D%3E%3C/svg%3E)",
        "```compressed-json\n" + "\n\n".join(textwrap.wrap(DATA, 256)) + "\n```",
    ],
    ids=range(8),
)
def test_an_inline_image_is_left_out_and_counted(scratch, image):
    report = load(scratch, f"# Trip\n\nThe hut is booked.\n\n{image}\n\nBring crampons.\n", "a.md")
    assert (texts(scratch), report.left_out) == (
        ["Trip\nThe hut is booked.", "Trip\nBring crampons."],
        {"attachments": 1},
    )


def test_the_words_beside_an_image_stay_however_large_it_is(scratch):
    load(scratch, f"Take the ![red path](data:image/png;base64,{DATA * 200}) home.\nThen rest.", "a.md")
    assert " ".join(texts(scratch)).split() == ["Take", "the", "red", "path", "home.", "Then", "rest."]


def test_folding_a_block_in_logseq_changes_nothing(note):
    note("a.md", "- Roof\n\t- Met the roofer\n")
    report, _ = note("a.md", "- Roof\n  collapsed:: true\n\t- Met the roofer\n")
    assert (report.stored, report.removed) == (0, 0)


def test_images_that_never_end_stay_text(scratch):
    text = "data:image/svg+xml,%3Csvg" * 30_000
    assert load(scratch, text, "a.md").left_out == {}


@pytest.mark.parametrize("name", ["diary.txt", "diary.md"])
def test_a_diarys_entries_take_the_date_above_them(scratch, name):
    load(scratch, "2024-03-05\n\nMet the roofer\n\n**Wed, 6 March 2024**\n\nMet the roofer\n", name)
    days = [f"{memory.at:%F}" for memory in scratch.actor("ana").memories() if "roofer" in memory.text]
    assert days == ["2024-03-05", "2024-03-06"]


def test_a_date_further_down_does_not_date_what_follows(scratch):
    assert load(scratch, "The passport expires on\n2031-05-04\nIt is in the safe\n", "papers.txt").undated == 3

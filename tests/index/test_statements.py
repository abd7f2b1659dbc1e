import numpy as np
import pytest

from memvouch.index import statements
from memvouch.understanding.topics import TOPICS
from tests.index.entries import day
from tests.ranking.spaces import NOW, Space, real, said
from training.examples import DATA, read

with_or_without_the_model = pytest.mark.parametrize("encode", [real, None])
GHENT, LEEDS = "I live in Ghent", "I moved to Leeds"


def everything(space):
    return np.ones(len(space.index), bool)


def listed(space):
    return space.index.statements(NOW).on(TOPICS, everything(space))


def links(space, shown=None):
    rows = np.arange(len(space.index))
    found = space.index.statements(NOW).replacing(rows, everything(space) if shown is None else shown)
    return [(link.old, link.new) for link in found]


def test_each_sentence_has_its_own_topic_subject_and_kind():
    text = "I'm allergic to peanuts. My sister just moved to Lisbon. Please make the summary a bit shorter."
    found = [(text[slice(*s.span)], s.topic.name, s.subject, s.kind) for s in listed(Space([text], real))]
    assert [each for each in found if each[1] != "none"] == [
        ("I'm allergic to peanuts.", "allergy", "me", "fact"),
        ("My sister just moved to Lisbon.", "home", "sibling", "change"),
    ]


@pytest.mark.parametrize(
    "memory",
    [said("assistant", GHENT), {"text": GHENT, "metadata": {"passage": 1}}, f"```\n{GHENT}\n```", f"> {GHENT}"],
)
def test_replies_documents_and_pasted_text_state_nothing(memory):
    assert [statement.row for statement in listed(Space([memory, GHENT], real))] == [1]


@with_or_without_the_model
@pytest.mark.parametrize("per_segment", [1, 8192])
def test_a_change_is_linked_to_what_it_replaces(encode, per_segment):
    space = Space([GHENT, "I play the cello", LEEDS], encode, per_segment=per_segment)
    assert links(space) == [(0, 2)]
    [link] = space.index.statements(NOW).replacing(np.array([0]), everything(space))
    assert (link.old, link.old_span, link.new_span) == (0, (0, len(GHENT)), (0, len(LEEDS)))


def test_a_large_space_finds_the_rivals_that_a_small_one_would(monkeypatch):
    groups = [group for file in sorted(DATA.glob("life-0[12].tsv")) for group in read(file)[0]]
    lines = [line.text for group in groups for line in group.lines]
    space = Space([*lines[:300], *(f"I live in flat {number}" for number in range(20))], None)
    found = space.index.statements(NOW)

    def rivals(many):
        monkeypatch.setattr(statements, "_MANY_PAIRS", many)
        return sorted(found.rivals(np.arange(len(found.rows)), everything(space)).T.tolist())

    assert rivals(0) == rivals(10**9) != []


def test_later_means_by_the_time_of_the_memory_and_not_of_the_write():
    assert links(Space([{"text": LEEDS, "at": day(9)}, GHENT], real)) == [(1, 0)]


@pytest.mark.parametrize(
    "memories",
    [
        [said("ana", GHENT), said("ben", LEEDS)],
        ["Ana lives in Ghent", "Ben moved to Leeds"],
        [GHENT, "My brother moved to Leeds"],
        [GHENT, "I would love to move to Leeds one day"],
        [GHENT, "I'm in Leeds for the weekend"],
    ],
)
def test_another_person_a_wish_or_a_visit_replaces_nothing(memories):
    assert links(Space(memories, real)) == []


def test_one_member_of_a_project_may_change_what_another_said():
    memories = [said("ana", "We use MySQL as our database"), said("ben", "We migrated from MySQL to Postgres")]
    assert links(Space(memories, real)) == [(0, 1)]


def test_a_row_that_is_hidden_or_removed_replaces_nothing():
    space = Space([GHENT, LEEDS], real)
    assert links(space, np.array([True, False])) == []
    space.index.remove([2])
    assert links(space) == []
    assert [statement.row for statement in listed(space)] == [0]


def test_a_statement_is_found_after_the_first_passage_of_a_long_text():
    text = "Could you explain how a heat pump works in winter, in simple terms? " * 12 + "I'm allergic to shellfish."
    assert [text[slice(*s.span)] for s in listed(Space([text], real)) if s.topic.name == "allergy"] == [text[-26:]]


def test_the_training_data_is_well_formed():
    assert [problem for path in DATA.glob("*.tsv") for problem in read(path)[1]] == []

"""Plain cases with the default model. The weights were not fitted on any of them."""

from datetime import UTC, datetime

import pytest

from tests.index.entries import day
from tests.ranking.spaces import Space, real, said

with_or_without_the_model = pytest.mark.parametrize("encode", [real, None])

FACTS = {
    "I can't eat gluten": "Which foods should I avoid?",
    "My daughter Ila starts school in September": "When does my kid start school?",
    "The garage code is 7319": "How do I open the garage?",
    "I ride a Brompton to the office": "What bike do I have?",
    "Sam is my accountant": "Who does my taxes?",
    "Prefers short answers without emoji": "How should replies be written?",
}


@pytest.mark.parametrize(("fact", "question"), FACTS.items())
def test_a_plain_question_finds_its_fact(fact, question):
    assert Space(FACTS, real).first(question) == fact


@pytest.mark.parametrize("facts", [list(FACTS), list(FACTS)[3:4]])
def test_one_min_score_tells_related_from_unrelated_however_small_the_space(facts):
    space = Space(facts, real)
    assert [hit.score >= 0.3 for hit in space.rank("What do I ride to work?")] == [True] + [False] * (len(facts) - 1)
    for question in ["What is the population of Peru?", "How do glaciers move?", "Who composed Carmen?"]:
        assert space.rank(question)[0].score < 0.3


@with_or_without_the_model
@pytest.mark.parametrize(
    ("old", "new", "question"),
    [
        ("I work at Acme", "I now work at Birch", "Where do I work?"),
        ("The launch is on June 3", "The launch is on June 9", "When is the launch?"),
        ("My bank is Monzo", "I switched my bank to Starling last week", "Which bank do I use?"),
        ("Kim lives in Perth", "Kim lives in Hobart", "Where does Kim live?"),
    ],
)
def test_the_newer_of_two_similar_facts_ranks_first_whenever_it_arrived(encode, old, new, question):
    space = Space([{"text": new, "at": day(100)}, old, "Tea is in the left cupboard"], encode)
    assert space.texts(question)[:2] == [new, old]
    assert space.first(question, as_of=day(50)) == old


@with_or_without_the_model
@pytest.mark.parametrize(
    ("old", "new", "question"),
    [
        ("My cat is called Tiko", "My dog is called Rex", "What is my cat called?"),
        ("My birthday is in May", "My brother's birthday is in June", "When is my birthday?"),
        ("I work at Acme", "Ben works at Birch", "Where do I work?"),
        ("I work at Acme", "I now work at Birch", "Where do I work, as of 1 January 2025?"),
    ],
)
def test_a_newer_fact_on_another_matter_does_not(encode, old, new, question):
    assert Space([old, {"text": new, "at": day(100)}], encode).first(question) == old


@with_or_without_the_model
def test_the_last_of_a_long_series_ranks_first(encode):
    series = [f"My weight is {kilos} kg" for kilos in range(95, 70, -1)]
    assert Space(series, encode).first("What is my weight?") == "My weight is 71 kg"


@with_or_without_the_model
def test_a_message_that_takes_back_an_earlier_one_ranks_first(encode):
    chats = [said("user", "I work at Acme", "january"), said("user", "I now work at Birch", "april")]
    assert Space(chats, encode).first("Where do I work?") == "I now work at Birch"


@with_or_without_the_model
def test_my_means_whoever_asks(encode):
    space = Space(["My shoe size is 38", {"text": "My shoe size is 45", "author": "ben"}], encode)
    assert space.first("What is my shoe size?") == space.first("Ana's shoe size", asker="ben") == "My shoe size is 38"
    assert space.first("What is my shoe size?", asker="ben") == "My shoe size is 45"


@with_or_without_the_model
def test_relative_dates_resolve_against_when_they_were_said(encode):
    days = {"I moved yesterday": 24, "I baked bread yesterday": 12, "I feel tired": 26}
    space = Space([{"text": text, "at": datetime(2023, 5, n, tzinfo=UTC)} for text, n in days.items()], encode)
    best = space.rank("What happened on 23 May 2023?")[0]
    assert (best.seq, best.score > 0.5) == (1, True)


@with_or_without_the_model
@pytest.mark.parametrize(
    ("query", "text"),
    {
        "don't": "Please don't shout",
        "multi-agent": "A multi-agent system",
        "a/b": "Run the a/b test",
        "C++": "Written in C++",
        "NOT": "It is NOT ready",
        '"': 'A lone " mark',
        "烤鸭": "我喜欢北京烤鸭",
        "東京": "東京に住んでいます",
        "แมว": "แมวของฉันชื่อส้ม",
        "koln": "Ich wohne in Köln",
    }.items(),
)
def test_any_syntax_or_script_is_matched_as_text(encode, query, text):
    others = ["Written in C", "A secret agent", "Plan a or b", "No, never", "他在银行工作", "ไก่", "Do it", "It's ok!"]
    assert Space([text, *others], encode).first(query) == text


def test_a_mixed_space_answers_from_facts_messages_and_the_end_of_a_long_note():
    note = "The committee went through the budget line by line and found nothing to change. " * 60
    note += "Finally, the janitor will replace the broken skylight."
    chat = [said("Ben", "Any plans for the summer?"), said("Ana", "We booked a cabin in Norway"), said("Ben", "Lovely")]
    space = Space([note, *FACTS, *chat], real)
    assert space.first("Who is fixing the roof window?") == note
    assert space.first("Where am I going this summer?") == "We booked a cabin in Norway"
    assert space.first("Who is my accountant?") == "Sam is my accountant"

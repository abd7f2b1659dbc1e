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


@with_or_without_the_model
@pytest.mark.parametrize(
    ("old", "new", "question"),
    [
        ("The deadline is March 3", "The deadline was pushed to April 10", "What was the deadline again?"),
        ("Favourite editor: Vim", "Favourite editor: Helix", "What did I say my favorite editor is?"),
        ("My son is 6 years old", "My son is 7 years old", "How old is my son?"),
        ("我住在北京", "我现在住在上海", "我住在哪里？"),
        ("Ich wohne in Köln", "Ich wohne jetzt in Hamburg", "Wo wohne ich?"),
    ],
)
def test_a_question_about_the_present_gets_the_newer_fact_however_it_is_put(encode, old, new, question):
    assert Space([old, "Tea is in the left cupboard", new], encode).first(question) == new


@with_or_without_the_model
def test_asking_for_the_previous_one_gets_the_fact_that_was_replaced(encode):
    space = Space(["My manager is Priya", "Tea is in the left cupboard", "Tom is my manager now"], encode)
    assert space.first("Who was my previous manager?") == "My manager is Priya"


@with_or_without_the_model
@pytest.mark.parametrize(
    ("held", "rival", "query"),
    [
        ("ORD-4471 was refunded", "Order ORD-4417 came late", "Did order ORD4471 come late?"),
        ("BA283 leaves at noon", "My flight home is late", "Is my flight home BA 283 late?"),
        ("See #482", "We have 482 login tickets", "login tickets like #482"),
        ("The gateway gave a 503", "Deploy errors are logged", "deploy error 503"),
        ("It threw ECONNRESET", "The build server drops connections", "build server connections ECONNRESET"),
        ("Call getUserById", "Load a user by id on the admin page", "load a user by id with getUserById"),
    ],
)
def test_an_identifier_comes_first_however_it_is_written(encode, held, rival, query):
    assert Space([held, rival], encode).first(query) == held


@with_or_without_the_model
def test_another_order_is_no_answer_about_an_unknown_one(encode):
    space = Space(["Order ORD-4471 was refunded", *FACTS], encode)
    assert space.rank("What about ORD-9999?")[0].score < 0.3 < space.rank("What about 4471?")[0].score


@with_or_without_the_model
@pytest.mark.parametrize(
    ("related", "unrelated"),
    [
        ("我对什么过敏？", "我的车是什么颜色"),
        ("猫の名前は？", "明日の天気はどうですか"),
        ("แมวชื่ออะไร", "ราคาทองวันนี้"),
        ("Что любят собаки?", "Какая столица Перу?"),
        ("Wie heisst meine Schwester?", "Was ist die Hauptstadt von Peru?"),
    ],
)
def test_min_score_works_in_languages_that_the_model_cannot_read(encode, related, unrelated):
    texts = ["我对花生过敏", "我的猫叫小白", "猫の名前はタマです", "แมวของฉันชื่อส้ม", "Моя собака любит мясо"]
    space = Space([*texts, "Meine Schwester heißt Jördis", "Die Straße ist gesperrt"], encode)
    assert space.rank(related)[0].score >= 0.3
    assert all(hit.score < 0.3 for hit in space.rank(unrelated))


@with_or_without_the_model
@pytest.mark.parametrize("question", ["What do you know about me?", "Tell me about myself"])
def test_asking_about_oneself_finds_ones_own_facts(encode, question):
    others = [said("assistant", "Porto is known for wine, let me tell you"), {"text": "I know Thai", "author": "ben"}]
    hits = Space(["I can't eat gluten", "Prefers short answers", *others], encode).rank(question)
    assert {hit.seq for hit in hits[:2] if hit.score >= 0.3} == {1, 2}

from datetime import timedelta

import pytest

from tests.support.checks import texts

GHENT, LEEDS, WHERE = "I live in Ghent", "I moved to Leeds", "Where do I live?"


def verdicts(hits):
    return [(hit.text, hit.outdated_by) for hit in hits]


@pytest.mark.parametrize("embedder", ["default", "none"])
@pytest.mark.parametrize(
    ("old", "new", "question"),
    [
        (GHENT, LEEDS, WHERE),
        ("We use Redis for the job queue", "We replaced Redis with RabbitMQ", "What do we use for the job queue?"),
        ("The package manager is npm", "Switched to pnpm; do not use npm any more", "Which package manager?"),
    ],
)
def test_the_current_fact_comes_first_and_the_old_one_names_it(open_store, embedder, old, new, question):
    ana = open_store(embedder=embedder).actor("ana")
    *_, saved = ana.remember_many([{"text": text} for text in (old, "Tea is in the left cupboard", new)])
    assert verdicts(ana.recall(question))[:2] == [(new, None), (old, saved.memory_id)]


def test_a_reply_that_echoes_the_old_fact_is_outdated_with_it(store):
    agent, ana = store.agent("felix"), store.actor("ana")
    for text, reply in [(GHENT, "Ghent is a lovely place to live."), (LEEDS, "Good luck with the boxes!")]:
        with agent.turn(user="ana", text=text) as turn:
            turn.reply(reply)
    first, *rest = ana.recall(WHERE)
    assert first.text == LEEDS
    assert {hit.text for hit in rest if hit.outdated_by == first.memory_id} == {
        GHENT,
        "Ghent is a lovely place to live.",
    }


@pytest.mark.parametrize("answer", ["The latter, please.", "Went with your second idea, it's done"])
def test_picking_an_option_that_the_assistant_offered_is_a_change(store, answer):
    agent = store.agent("felix")
    for text, reply in [
        ("Our database is MySQL", "Noted."),
        ("Writes are slow. Ideas?", "You could add an index, or move the database to Postgres."),
        (answer, "Done. The database is Postgres."),
    ]:
        with agent.turn(user="ana", text=text) as turn:
            turn.reply(reply)
    found = texts(store.actor("ana").recall("Which database do we use?"))
    assert found.index(answer) < found.index("Our database is MySQL")


@pytest.mark.parametrize(
    ("earlier", "later", "replaces"),
    [
        ("I no longer eat meat", "I no longer eat fish", False),
        ("I stopped taking iron tablets", "I stopped taking zinc tablets", False),
        ("We no longer support Python 3.8", "We no longer support Python 2", False),
        ("I no longer need to track the website copy", "I no longer need to track the venue booking", False),
        ("I don't like jazz", "I used to dislike jazz, but now I love it", True),
        ("I stopped drinking coffee and switched to tea", "I stopped drinking tea last week", True),
        ("I quit my job at Norcott and joined Oakridge", "I quit my job at Oakridge yesterday", True),
    ],
)
def test_giving_up_one_thing_does_not_undo_giving_up_another(ana, earlier, later, replaces):
    ana.remember(earlier)
    saved = ana.remember(later)
    assert dict(verdicts(ana.recall(earlier)))[earlier] == (saved.memory_id if replaces else None)


def test_only_the_last_of_a_series_of_changes_is_brought_in(ana):
    series = [
        "My bike is a Brompton, which folds for the train",
        "I swapped the Brompton for a Canyon",
        "I swapped the Canyon for a Trek",
        "I swapped the Trek for a Ribble",
    ]
    trains = [f"Train {number} has folding seats" for number in range(12)]
    ana.remember_many({"text": text} for text in [*trains, *series])
    found = texts(ana.recall("Does my bike fold small enough for a crowded early morning train?"))
    assert [text for text in found if text in series] == [series[-1], series[0]]


def test_a_question_about_the_past_gets_the_old_fact(ana):
    ana.remember(GHENT)
    leeds = ana.remember(LEEDS)
    assert verdicts(ana.recall("Where did I live before?"))[0] == (GHENT, leeds.memory_id)


@pytest.mark.parametrize(
    "later",
    [
        "My brother moved to Leeds",
        "I'd love to live in Leeds one day",
        "I'm staying in Leeds for the weekend",
        "If I moved to Leeds, would it be cheaper?",
        "In my novel the hero says: I moved to Leeds",
        "I am not moving to Leeds after all",
    ],
)
def test_another_person_a_wish_or_a_holiday_displaces_nothing(ana, later):
    ana.remember_many([{"text": GHENT}, {"text": later}])
    assert verdicts(ana.recall(WHERE))[0] == (GHENT, None)


@pytest.mark.parametrize(
    ("question", "fact", "later"),
    [
        ("What car do I have?", "My car is a Golf", "My car needs new tyres"),
        ("What colour is my car?", "My car is blue", "My car needs new tyres"),
        ("Where is my car parked?", "My car is parked on level 3", "My car needs new tyres"),
        ("Is the reunion secret?", "The reunion is secret", "The reunion is in Porto"),
        ("Where do I work?", "I work at Acme", "I turned down the job at Globex"),
        ("What is my rent?", "My rent is 700", "Tom's rent went up to 900"),
    ],
)
def test_another_attribute_or_a_declined_change_outdates_nothing(ana, question, fact, later):
    ana.remember_many([{"text": fact}, {"text": later}])
    assert verdicts(ana.recall(question)) == [(fact, None), (later, None)]
    assert dict(verdicts(ana.recall(later))) == {fact: None, later: None}


def test_one_more_of_a_kind_outdates_nothing(ana):
    ana.remember_many({"text": f"I like {kind} tea"} for kind in ("green", "black", "mint"))
    assert [hit.outdated_by for hit in ana.recall("What tea do I like?")] == [None] * 3


def test_a_short_sentence_amid_a_long_message_is_a_change(ana):
    chat = (
        "It has been such a long week, what with the kids being off school and everything else going on. I moved to "
        "Leeds. Anyway, I was wondering if you could help me write a birthday card for my aunt, who turns eighty on "
        "Sunday and is very fond of puns."
    )
    _, saved = ana.remember_many({"text": text, "thread": "chat"} for text in (GHENT, chat))
    assert verdicts(ana.recall(WHERE)) == [(chat, None), (GHENT, saved.memory_id)]


def test_a_change_that_is_dated_ahead_counts_from_its_date(ana, clock):
    ana.remember(GHENT)
    leeds = ana.remember(LEEDS, at=clock() + timedelta(days=30))
    assert verdicts(ana.recall(WHERE))[0] == (GHENT, None)
    assert [entry.text for entry in ana.profile()] == [GHENT]
    assert "outdated" not in ana.context(WHERE).text

    clock.advance(days=31)
    assert verdicts(ana.recall(WHERE)) == [(LEEDS, None), (GHENT, leeds.memory_id)]
    assert [entry.text for entry in ana.profile()] == [LEEDS]


@pytest.mark.parametrize("order", [1, -1])
def test_a_remark_on_the_same_thing_does_not_pass_the_answer(ana, order):
    answer = "The boiler is serviced in May"
    ana.remember_many({"text": text} for text in [answer, "The boiler hums"][::order])
    assert verdicts(ana.recall("When is the boiler serviced?"))[0] == (answer, None)


def test_erasing_the_change_makes_the_old_fact_current_again(ana):
    ana.remember(GHENT)
    ana.forget(ana.remember(LEEDS).memory_id)
    assert verdicts(ana.recall(WHERE)) == [(GHENT, None)]


def test_a_change_counts_only_for_those_who_may_read_it(store, ana):
    store.spaces.create("shared:team", members=["ana", "ben"])
    old, question = "We use MySQL as our database", "Which database do we use?"
    ana.remember(old, space="shared:team")
    private = ana.remember("We migrated from MySQL to Postgres")
    assert verdicts(ana.recall(question))[1] == (old, private.memory_id)
    assert verdicts(store.actor("ben").recall(question)) == [(old, None)]


def test_a_change_that_a_filter_leaves_out_is_not_brought_in(ana):
    ana.remember(GHENT, metadata={"kept": True})
    ana.remember(LEEDS)
    assert verdicts(ana.recall(WHERE, where={"kept": True})) == [(GHENT, None)]


def test_a_longer_list_begins_with_the_shorter_one_and_loses_nothing(ana):
    towns = ["Ghent", "Leeds", "Turin", "Bergen", "Cork", "Graz"]
    forms = ["I moved to {}", "My sister moved to {}", "I now work at {} Bank", "My dentist is Dr {}", "I liked {}"]
    saved = ana.remember_many([{"text": form.format(town), "thread": "chat"} for town in towns for form in forms])
    everything = ana.recall(WHERE, limit=50)
    assert sorted(hit.memory_id for hit in everything) == sorted(each.memory_id for each in saved)
    assert [hit.score for hit in everything] == sorted((hit.score for hit in everything), reverse=True)
    assert everything[0].text == "I moved to Graz"
    for limit in (1, 3, 10, 11, 20):
        assert verdicts(ana.recall(WHERE, limit=limit)) == verdicts(everything)[:limit]

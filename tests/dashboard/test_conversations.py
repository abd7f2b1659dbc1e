from tests.dashboard.browsing import EVERY_RIGHT


def bubbles(page):
    return [
        (each.attributes["class"][5:], each.text) for each in page.main.all("p") if "text " in each.attributes["class"]
    ]


def test_a_thread_reads_as_a_chat_and_leads_to_what_a_reply_was_given_as_it_was_then(sign_in, ana, felix, clock):
    june, graz = ana.remember("The trip is in June"), ana.remember("The trip goes to Graz")
    felix.remember("A trip earns us a commission")
    with felix.turn(user="ana", text="What of the trip?", thread="plans") as turn:
        turn.context(min_score=0)
        turn.reply("All is booked")
    clock.advance(days=1)
    ana.update(june.memory_id, "The trip is in July")
    ana.forget(graz.memory_id)
    visitor = sign_in("ana")

    thread = visitor.open(visitor.open("conversations").link("What of the trip?"))
    assert bubbles(thread) == [("said", "What of the trip?"), ("replied", "All is booked")]
    given = visitor.open(thread.link("What it was given"))
    assert "The trip is in June changed since It now says: The trip is in July" in given.text
    assert ("2 memories that cannot be shown" in given.text, "Graz" in given.text) == (True, False)
    assert "The trip is in July" in visitor.open(given.link("The trip is in June")).text
    assert bubbles(visitor.open(given.link("Its conversation"))) == bubbles(thread)

    in_full = sign_in("ana", *EVERY_RIGHT).open(thread.link("What it was given"))
    assert ("commission" in given.text, "commission" in in_full.text) == (False, True)
    frame = sign_in("ana", *EVERY_RIGHT).open(in_full.link("Its frame, in the agent's view"))
    assert ("The trip is in June changed since" in frame.text, "All is booked" in frame.text) == (True, True)
    assert frame.link("Its turn") == f"/dashboard/turn?as=agent%3Afelix&id={turn.message_id}"


def test_a_turn_that_used_bootstrap_shows_what_that_gave(sign_in, felix):
    felix.write_episode("ana", "Hello", "Good morning")
    with felix.turn(user="ana", text="Again") as turn:
        turn.bootstrap()
        turn.reply("Yes")
    assert "by bootstrap or recall Good morning" in sign_in("ana").open("turn", id=turn.message_id).text


def test_a_long_thread_opens_at_a_message_and_pages_both_ways(sign_in, ana):
    saved = ana.remember_many({"text": f"Line {number}", "thread": "long"} for number in range(60))
    visitor = sign_in("ana")
    page = visitor.open(visitor.open("memory", id=saved[40].memory_id).link("long"))

    def ends(page):
        return bubbles(page)[0][1], bubbles(page)[-1][1]

    assert ends(page) == ("Line 30", "Line 54")
    assert ends(visitor.open(page.link("Earlier"))) == ("Line 5", "Line 29")
    assert ends(visitor.open(page.link("Later"))) == ("Line 55", "Line 59")
    assert ends(visitor.open(page.link("Go to its end"))) == ("Line 35", "Line 59")


def test_a_users_memory_opens_in_the_agents_view_and_cannot_be_changed_there(sign_in, ana, felix):
    ana.remember("The trip is in June")
    with felix.turn(user="ana", text="What of the trip?") as turn:
        turn.context()
        turn.reply("All is booked")
    visitor = sign_in("ben", *EVERY_RIGHT)
    given = visitor.open("turn", as_="agent:felix", id=turn.message_id)
    memory = visitor.open(given.link("The trip is in June"))
    for page in (memory, visitor.open(given.link("Its conversation"))):
        assert "Viewing agent:felix" in page.root.text
    assert memory.link("Forget") is None
    assert visitor.open(memory.link("switch to their view")).link("Forget")


def test_a_corrected_message_is_shown_as_it_was_said_wherever_its_turn_is(sign_in, ana, felix):
    tea = ana.remember("I take my tea black", pinned=True)
    with felix.turn(user="ana", text="Book Gratz") as turn:
        frame_id = turn.context().frame_id
        turn.reply("A draft")
        turn.reply("Gratz is booked")
    for memory_id in (turn.message_id, ana.in_view(turn.message_id).reply_id):
        ana.update(memory_id, ana.get(memory_id).text.replace("Gratz", "Graz"))
    visitor, agent = sign_in("ana", *EVERY_RIGHT), "agent:felix"
    for page in (
        sign_in("ana").open("turn", id=turn.message_id),
        visitor.open("turns", agent),
        visitor.open("frame", agent, id=frame_id),
        visitor.open("memory", agent, id=tea.memory_id, of="ana"),
    ):
        assert "Book Gratz changed since It now says: Book Graz" in page.text
        assert "Gratz is booked changed since It now says: Graz is booked" in page.text


def test_a_frame_has_the_wording_of_its_time_for_a_memory_that_is_dated_ahead(sign_in, ana, clock):
    saved = ana.remember("The trip is to Gratz", at="2040-01-01")
    ana.update(saved.memory_id, "The trip is to Graz", at="2040-01-01")
    clock.advance(hours=1)
    page = sign_in("ana").open("frame", id=ana.recall("trip").frame_id)
    assert ("The trip is to Graz" in page.text, "Gratz" in page.text) == (True, False)


def test_a_memory_lists_the_newest_replies_that_had_it_in_view(sign_in, ana, felix):
    tea = ana.remember("I take my tea black", pinned=True).memory_id
    for number in range(7):
        with felix.turn(user="ana", text=f"Question {number}") as turn:
            turn.context()
            turn.reply(f"Answer {number}")
    assert [ana.turns_using(tea, limit=limit) for limit in (0, 2)] == [[], ana.turns_using(tea)[:2]]
    page = sign_in("ana").open("memory", id=tea)
    assert [number for number in range(7) if f"Answer {number}" in page.text] == [2, 3, 4, 5, 6]
    assert "and for earlier ones" in page.text

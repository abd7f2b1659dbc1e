import pytest


@pytest.fixture
def visitor(sign_in):
    return sign_in("agent:felix", "act_for_users")


def test_turns_are_those_of_the_latest_user_newest_first(sign_in, felix, clock):
    visitor = sign_in("agent:felix", "act_for_users", "admin")
    felix.write_episode("ben", "Ben asks", "Ben is answered")
    for number in range(26):
        clock.advance(minutes=1)
        felix.write_episode("ana", f"Question {number}", f"Answer {number}")
    felix.turn(user="ana", text="Still open")
    page = visitor.open("turns")
    assert page.text.index("Answer 25") < page.text.index("Answer 24")
    assert "1 turn is not committed" in page.text
    assert "Answer 0" in visitor.open(page.link("Next")).text
    assert "Ben is answered" in visitor.open(page.link("ben")).text


def test_a_turn_shows_its_context_less_what_was_erased(visitor, ana, felix):
    gone = ana.remember("The trip goes to Graz")
    ana.remember("The trip is in June")
    with felix.turn(user="ana", text="What of the trip?") as turn:
        turn.context(max_tokens=500)
        turn.reply("All is booked")
    ana.forget(gone.memory_id)
    page = visitor.open("turn", id=turn.context_id)
    assert ("All is booked" in page.text, "Graz" in page.text) == (True, False)
    assert visitor.open(page.link("The trip is in June")).status == 200
    assert "The trip is in June" in visitor.open(page.link("Its frame")).text
    assert "All is booked" in visitor.open("turns").text


def test_a_users_memory_in_an_agents_frames_is_named_only_to_those_who_may_read_it(sign_in, store, ana, felix):
    store.spaces.create("shared:home", ["ana"])
    own, shared = ana.remember("The trip is in June"), ana.remember("The trip is paid", space="shared:home")
    with felix.turn(user="ana", text="What of the trip?") as turn:
        turn.context(max_tokens=500)
        turn.reply("All is booked")

    def names(*rights):
        return {row[0][2:] for row in sign_in("agent:felix", *rights).open("co-selection").rows()}

    assert names("admin") == {own.memory_id, shared.memory_id}
    assert names("act_for_users") == {own.text, shared.memory_id}
    assert names("admin", "act_for_users") == {own.text, shared.text}


def test_emotion_is_drawn_where_it_lies_in_time_and_on_its_axis(visitor, felix, clock):
    for hours, positive in ((0, 9999), (1, 0), (3, -9999)):
        clock.advance(hours=hours)
        felix.record_emotion((positive, 0, 0))
    page = visitor.open("emotion")
    marks = page.main.all("g", class_="mark positive")[0].all("circle")
    places = [(mark.attributes["cx"], mark.attributes["cy"]) for mark in marks]
    assert places == [("0.0%", "0.0%"), ("25.0%", "50.0%"), ("100.0%", "100.0%")]
    assert [row[2] for row in page.rows()] == ["-1.00", "0.00", "1.00"]


def test_a_users_emotion_needs_the_right_to_act_for_users(visitor, sign_in, felix):
    felix.record_emotion((9999, 0, 0))
    felix.record_emotion((0, 9999, 0), user="ana")
    assert [row[1] for row in visitor.open("emotion").rows()] == ["ana", "–"]
    assert [row[1] for row in sign_in("agent:felix").open("emotion").rows()] == ["–"]


def test_a_handoff_waits_until_it_is_accepted(visitor, store, felix):
    handoff = felix.handoff("iris", reason="Charged twice", goal="Refund one")
    assert (
        "felix to iris 2025-06-01 12:00 waiting Reason Charged twice Goal Refund one" in visitor.open("handoffs").text
    )
    store.agent("iris").accept(handoff.handoff_id)
    assert "accepted 2025-06-01 12:00" in visitor.open("handoffs").text


@pytest.fixture
def frames(felix, clock):
    """On three days: `a` in all four frames, and `b` in the last day's first."""
    for days, entities, outcome in (
        (0, "a", "failure"),
        (1, "a", "failure"),
        (1, "ab", "success"),
        (0, "a", "success"),
    ):
        clock.advance(days=days, minutes=1)
        selection = felix.frames.select(dict.fromkeys(entities, 1.0), channel="chat")
        felix.outcome(outcome, frame_id=selection.frame_id)


def test_the_frame_viewer_lists_filters_and_steps_through_frames(visitor, frames):
    page = visitor.open("frames")
    assert page.rows()[1] == ["2025-06-03 12:03:00", "a b", "success", "chat", ""]
    assert len(visitor.open("frames", since="2025-06-02", until="2025-06-03").rows()) == 1
    newest = visitor.open(page.link("2025-06-03 12:04:00"))
    assert newest.link("Newer") is None
    assert [row[1] for row in visitor.open(newest.link("Older")).rows()] == ["a", "b"]


def test_the_heat_map_gives_the_share_of_each_rows_frames(visitor, frames):
    assert visitor.open("co-selection").rows() == [["1 a", "·", "25%", "4"], ["2 b", "100%", "·", "1"]]


def test_activation_counts_each_day_up_to_today(visitor, frames):
    a, b = visitor.open("activation", days=7).main.all("figure")
    assert a.all("dl")[0].text == "Jun 01, 2025 1 Jun 02, 2025 1 Jun 03, 2025 2"
    assert [bar.attributes["height"] for bar in a.all("rect") + b.all("rect")] == ["50.0%", "50.0%", "100.0%", "50.0%"]


def test_lift_without_a_holdout_is_called_an_association(visitor, frames):
    page = visitor.open("lift")
    [b] = [row for row in page.rows() if row[0] == "b"]
    assert (b[1:3], b[5:]) == (["association", "+66.7"], ["100% of 1", "33% of 3"])
    assert "not an effect" in page.text

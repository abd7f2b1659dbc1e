import pytest

HIDDEN = "A memory that has expired, or that you may not read ( "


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
    assert (
        "Still open"
        in visitor.open(page.main.all("div", class_="notice warn row")[0].all("a")[0].attributes["href"]).text
    )
    assert "Answer 0" in visitor.open(page.link("Next")).text
    assert "Ben is answered" in visitor.open(page.link("ben")).text


def test_a_users_memory_in_an_agents_frames_is_named_only_to_those_who_may_read_it(sign_in, store, ana, felix):
    store.spaces.create("shared:home", ["ana"])
    own, shared = ana.remember("The trip is in June"), ana.remember("The trip is paid", space="shared:home")
    with felix.turn(user="ana", text="What of the trip?") as turn:
        turn.context(max_tokens=500)
        turn.reply("All is booked")

    def names(*rights):
        return {
            row[0][2:].removeprefix(HIDDEN).removesuffix(")")
            for row in sign_in("agent:felix", *rights).open("co-selection").rows()
        }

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


def test_each_user_has_a_chart_of_real_readings_only(visitor, felix):
    for user, positive in (("ana", 9999), ("ben", -9999), ("ana", 9000), ("ben", -9000)):
        felix.record_emotion((positive, 0, 0), user=user)
    felix.handoff("iris", reason="Closing time")
    charts = visitor.open("emotion").main.all("figure")
    assert [(each.all("figcaption")[0].text, len(each.all("circle"))) for each in charts] == [
        ("With ben", 6),
        ("With ana", 6),
    ]
    assert "It reported none with anna" in visitor.open("emotion", user="anna").text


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
    assert page.rows()[1] == ["2025-06-03 12:03:00", "a b", "success", "chat", "0"]
    assert len(visitor.open("frames", since="2025-06-02", until="2025-06-03").rows()) == 1
    newest = visitor.open(page.link("2025-06-03 12:04:00"))
    assert newest.link("Newer") is None
    assert [row[1] for row in visitor.open(newest.link("Older")).rows()] == ["a", "b"]


def test_a_failed_frame_is_found_among_many_and_the_list_pages_back(visitor, felix, clock):
    for number in range(60):
        clock.advance(seconds=1)
        selection = felix.frames.select({f"e{number}": 1.0})
        felix.outcome("failure" if number == 3 else "success", frame_id=selection.frame_id)
    assert [row[1] for row in visitor.open("frames", outcome="failure").rows()] == ["e3"]
    first = visitor.open("frames")
    assert visitor.open(visitor.open(first.link("Next")).link("Previous")).rows() == first.rows()


def test_a_filter_that_matches_nothing_says_so_and_offers_what_exists(visitor, felix, frames):
    assert "has 4 frames, but none" in visitor.open("frames", outcome="neutral").text
    assert "No outcome matches" in visitor.open("lift", kind="misspelt").text
    felix.remember("A refund needs a fax")
    felix.recall("refund")
    page = visitor.open("activation", entity="refund fax")
    assert "No frame selected that" in page.text
    assert "1 frame" in visitor.open(page.link("A refund needs a fax")).text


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

"""Every page and form, with the ids of things that ana and felix have stored."""

from itertools import product
from urllib.parse import quote

import pytest

from memvouch.server.dashboard.pages import FORMS, PAGES
from tests.dashboard.browsing import EVERY_RIGHT, Page, Visitor

SECRET = "zanzibar"  # In all that is stored, and in no request.
MARKUP = f"{SECRET} \"'></textarea></title></svg><ins x=y>{{{{7*7}}}}&amp;"
AWKWARD = ("%00", "%ff", "%20", "-1", "%C2%B2", "3650", "9" * 5000, "9999-12-31", "0001-01-01")
SHOWN = PAGES.keys() - {"download"}
VIEWS = (None, "ana", "agent:felix")


@pytest.fixture
def things(store, ana, felix, clock):
    """The query of each page that needs one."""

    def refuse(event):
        raise ConnectionError

    key = MARKUP.replace(SECRET, "")
    saved = ana.remember(f"trip {MARKUP}", metadata={MARKUP: MARKUP}, obligations=["mask:badge"], key=key)
    plan = ana.remember(f"plan {MARKUP}", speaker=MARKUP, derived_from=[saved.memory_id])
    felix.set_user_profile("ana", {MARKUP: MARKUP})
    felix.working("ana").put("trip", MARKUP)
    with felix.turn(user="ana", text=f"A trip? {MARKUP}", thread="chat") as turn:
        felix.outcome("success", frame_id=turn.context(max_tokens=900).frame_id)
        turn.reply(MARKUP, atmosphere=MARKUP, intent=MARKUP, emotion=(9000, -4000, 0))
    felix.handoff("iris", user="ana", reason=MARKUP, goal=MARKUP, open_items=[MARKUP], memories=[saved])
    frame = ana.frames.select({MARKUP: 1.0, saved.memory_id: 0.5}, channel=MARKUP, tool=MARKUP)
    ana.outcome("success", frame_id=frame.frame_id, kind=MARKUP)
    store.outbox.add_sink(SECRET, refuse)
    store.actor(MARKUP).remember("Hello")
    store.flush()
    clock.advance(seconds=1)
    memory = {"id": saved.memory_id}
    by_page = {
        "topic": {"name": key},
        "thread": {"name": "chat", "space": "personal:ana"},
        "turn": {"id": turn.message_id},
        "frame": {"id": frame.frame_id},
        "confirm": {"id": plan.memory_id, "old": saved.memory_id},
    }
    by_page |= {name: {"q": "trip"} for name in ("search", "try")}
    return by_page | dict.fromkeys(("memory", "correct", "forget", "approve", "reject"), memory)


def walk(visitor, things, views=VIEWS):
    return {(view, name): visitor.open(name, as_=view, **things.get(name, {})) for view in views for name in SHOWN}


def send_every_form(visitor, things, plan, proof):
    fields = {"proof": proof, "version": "1", "text": "Changed", "plan": plan}
    own = ("/dashboard/add?as=", f"/dashboard/add?as={visitor.token and visitor.token.actor}")  # Anyone may do that.
    urls = {f"/dashboard/{name}?as={view or ''}": name for view in VIEWS for name in FORMS}
    urls = {url: name for url, name in urls.items() if url not in own}
    return [visitor.post(url, fields | things.get(name, {})) for url, name in urls.items()]


def holdings(store):
    exports = [store.export_actor(actor).to_dict() for actor in ("ana", "agent:felix")]
    return exports, store.outbox.dead_letters()[:1]


@pytest.fixture
def plan(sign_in, things):
    return sign_in("ana").open("forget", **things["forget"]).form("Forget 2 memories")[1]["plan"]


def test_without_a_token_every_page_and_form_asks_for_one(app, things, plan):
    visitor = Visitor(app)
    pages = [*walk(visitor, things).values(), *send_every_form(visitor, things, plan, "")]
    pages += [visitor.open("/"), visitor.open("unknown")]
    assert {(page.status, page.main.all("h1")[0].text) for page in pages} == {(401, "Sign in")}
    assert not any(SECRET in page.response.text for page in pages)


@pytest.mark.parametrize(
    ("actor", "rights", "tenant"),
    [("ben", (), None), ("agent:felix", (), None), ("agent:iris", (), None), ("ana", EVERY_RIGHT, "elsewhere")],
)
def test_nothing_of_someone_elses_is_shown_or_changed(sign_in, store, things, plan, actor, rights, tenant):
    visitor, before = sign_in(actor, *rights, tenant=tenant), holdings(store)
    proof = visitor.open().form("Sign out")[1]["proof"]
    pages = [*walk(visitor, things).values(), *send_every_form(visitor, things, plan, proof)]
    pages += [visitor.open(name, user="ana") for name in SHOWN]
    pages += [visitor.open(name, of=of, **things.get(name, {})) for name in SHOWN for of in VIEWS[1:]]
    assert not any(SECRET in visitor.http.get(f"/dashboard/download?as={view or ''}").text for view in VIEWS)
    assert [page.response.url for page in pages if SECRET in page.response.text or page.status >= 500] == []
    assert holdings(store) == before


def test_someone_elses_memory_looks_like_one_that_does_not_exist(sign_in, things):
    visitor = sign_in("ben")
    for name in ("memory", "correct", "forget"):
        real, unreal = visitor.open(name, **things[name]), visitor.open(name, id="0" * 24)
        assert (real.status, real.root.text) == (404, unreal.root.text)


def test_each_page_shows_stored_text_and_only_as_text(sign_in, things):
    pages = walk(sign_in("ana", *EVERY_RIGHT), things, (None, "agent:felix"))
    showing = {name for (_, name), page in pages.items() if MARKUP[:40] in page.text}
    assert SHOWN - showing == {"emotion", "ledger", "dead-letters", "add", "data", "import"}
    for page in pages.values():
        assert not page.root.all("ins") + page.root.all("script")
        assert SECRET not in page.root.all("title")[0].text
        assert page.response.headers["content-security-policy"].startswith("default-src 'none'; style-src 'sha256-")
        assert page.response.headers["cache-control"] == "no-store"


@pytest.mark.parametrize("config", [{"lift": {"holdout_rate": 0.5}}])
def test_looking_makes_no_frame_and_the_holdout_hides_nothing(sign_in, store, felix):
    for number in range(20):
        felix.remember(f"trip {number}", dedupe=False)
    felix.write_episode("ana", "Hello", "Hello")
    visitor, before = sign_in("agent:felix", *EVERY_RIGHT), holdings(store)
    last_event = store.outbox.last_seq()
    pages = walk(visitor, {"search": {"q": "trip"}, "try": {"q": "trip"}})
    assert len(pages[None, "search"].main.all("dl", class_="why")) == 20
    store.flush()
    assert (holdings(store), store.outbox.last_seq()) == (before, last_event)
    assert felix.frames.coverage().frames == 0


def test_neither_right_implies_the_other(sign_in, things):
    def refused(*rights):
        pages = walk(sign_in("ben", *rights), things)
        return {key for key, page in pages.items() if "right_required" in page.text}

    administration = {(view, name) for view in VIEWS for name in ("ledger", "dead-letters", "data", "forget-actor")}
    assert refused("act_for_users") == administration | {("agent:felix", name) for name in SHOWN}
    assert refused("admin") == {("ana", name) for name in SHOWN} | {("agent:felix", "turns"), ("agent:felix", "turn")}


def test_every_link_and_form_keeps_the_view_unless_it_says_that_it_switches(sign_in, things):
    for (view, name), page in walk(sign_in("ben", *EVERY_RIGHT), things, VIEWS[1:]).items():
        wanted = f"as={quote(view, safe='')}"
        links = [each for each in page.root.all("a") if each.attributes["href"].startswith("/")]
        leaving = [each.text for each in links if wanted not in each.attributes["href"]]
        assert name == "actors" or [text for text in leaving if "view" not in text.lower()] == [], (view, name)
        for form in page.root.all("form") if name != "actors" else ():
            assert wanted in form.attributes.get("action", "") or form.all("input", name="as", value=view), (view, name)


def test_admin_alone_reads_an_agent_and_cannot_change_it(sign_in, felix):
    saved, visitor = felix.remember("Refunds take a week"), sign_in("ben", "admin")
    page = visitor.open("memory", as_="agent:felix", id=saved.memory_id)
    assert ("Refunds take a week" in page.text, page.link("Forget")) == (True, None)
    fields = page.form("Sign out")[1] | {"id": saved.memory_id, "version": "1", "text": "Changed", "plan": "x"}
    for name in ("add", "correct", "forget", "approve", "reject", "upload"):
        assert visitor.post(f"/dashboard/{name}?as=agent:felix", fields).status == 403
    assert len(felix.history(saved.memory_id)) == 1


def test_an_empty_store_says_so_on_every_page_of_the_menu(sign_in):
    for actor in ("ana", "agent:felix"):
        visitor = sign_in(actor, *EVERY_RIGHT)
        links = [link.attributes["href"] for link in visitor.open().root.all("nav")[0].all("a")]
        pages = {link: visitor.open(link) for link in links}
        assert (len(pages), {page.status for page in pages.values()}) == (15, {200})
        assert [link for link in links if not pages[link].main.all("section", class_="card empty")] == [
            "/dashboard/data",
            "/dashboard/ledger",
        ]


@pytest.mark.slow
def test_no_query_breaks_a_page(sign_in, things):
    visitor = sign_in("agent:felix", *EVERY_RIGHT)
    fields = {
        "": "as page done",
        "topic": "name",
        "thread": "space=personal:ana&name name=chat&space name=chat&space=personal:ana&around",
        "search": "q kind space after before page",
        "try": "q q=trip&tokens",
        "memory": "id of",
        "forget-actor": "namespaces",
        "dead-letters": "failed",
        "turns": "user page",
        "turn": "id",
        "emotion": "user",
        "frames": "since until after before outcome entity",
        "frame": "id",
        "co-selection": "days",
        "activation": "days entity",
        "lift": "days kind user",
    }
    for name, names in fields.items():
        for each, value in product(names.split(), AWKWARD):
            assert Page(visitor.http.get(f"/dashboard/{name}?{each}={value}")).status < 500, (name, each, value)


def test_a_frame_names_its_user_only_to_a_token_that_acts_for_users(sign_in, felix):
    frame_id = felix.frames.select({"planner": 1.0}, user=SECRET).frame_id
    pages = [sign_in("agent:felix", right).open("frame", id=frame_id) for right in ("act_for_users", "admin")]
    assert [(page.status, SECRET in page.text) for page in pages] == [(200, True), (200, False)]

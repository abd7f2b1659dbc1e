from datetime import timedelta

import pytest

from memvouch.server.app import create_app
from memvouch.server.dashboard.pages import FORMS
from memvouch.server.tenants import Tenants
from tests.dashboard.browsing import EVERY_RIGHT, Page, Visitor


@pytest.mark.parametrize(("origin", "is_secure"), [("http://testserver", False), ("https://testserver", True)])
def test_the_cookie_is_kept_from_scripts_and_other_sites(app, store, origin, is_secure):
    form = {"token": f" {store.tokens.create('ana').secret}\n"}
    answer = Visitor(app).http.post("/sign-in", data=form, headers={"Origin": origin}, follow_redirects=False)
    attributes = set(answer.headers["set-cookie"].split("; ")[1:])
    assert attributes - {"Secure"} == {"HttpOnly", "Path=/dashboard", "SameSite=strict"}
    assert ("Secure" in attributes) is is_secure


def test_the_cookie_is_no_key_to_the_api_and_no_page_holds_the_token(sign_in):
    visitor = sign_in("ana")
    assert visitor.http.get("/v1/me", headers={"Cookie": f"memvouch={visitor.token.secret}"}).status_code == 401
    assert visitor.token.secret not in visitor.open().response.text


@pytest.mark.parametrize("token", ["", "guess", "mv_ZGVmYXVsdA_" + "0" * 64, "mv_bm9ib2R5_" + "0" * 64, "é\r\n"])
def test_a_bad_token_is_refused_in_the_same_words(app, token):
    page = Visitor(app).post("/sign-in", {"token": token})
    assert (page.status, page.response.headers.get("set-cookie")) == (401, None)
    assert "unknown, revoked or expired" in page.text


def test_a_session_works_on_another_server_and_ends_on_both_when_revoked(sign_in, store, open_store):
    first, second = sign_in("ana"), Visitor(create_app(Tenants(open_store(embedder="none"), None)))
    second.http.cookies.update(first.http.cookies)
    saved = store.actor("ana").remember("Tea is at five")
    form = first.open("correct", id=saved.memory_id)
    assert "Tea is at six" in second.press(form, "Save the correction", text="Tea is at six").text
    store.tokens.revoke(first.token.token_id)
    assert (first.open().status, second.open().status) == (401, 401)
    assert not first.http.cookies


def test_a_session_ends_when_its_token_expires(app, store, clock):
    visitor = Visitor(app, store.tokens.create("ana", ttl=timedelta(hours=1)))
    clock.advance(hours=1)
    assert visitor.open().status == 401


def test_signing_out_ends_the_session(sign_in):
    visitor = sign_in("ana")
    assert "Sign in" in visitor.press(visitor.open(), "Sign out").text
    assert visitor.open().status == 401


def test_servers_on_two_ports_keep_their_own_sessions(app, store):
    visitor = Visitor(app)
    for port, actor in ((1, "ana"), (2, "ben")):
        visitor.post(f"http://localhost:{port}/sign-in", {"token": store.tokens.create(actor).secret})
    assert "What ana remembers" in Page(visitor.http.get("http://localhost:1/dashboard")).text


def test_signing_in_leads_to_the_page_that_was_asked_for(app, store):
    visitor = Visitor(app)
    page = visitor.press(visitor.open("lift", kind="a&b"), "Sign in", token=store.tokens.create("ana").secret)
    assert page.response.url == "http://testserver/dashboard/lift?kind=a%26b"


@pytest.mark.parametrize("wanted", ["//elsewhere.invalid", "https://elsewhere.invalid", "/dashboard.invalid", "/v1/me"])
def test_signing_in_leads_to_no_other_site(app, store, wanted):
    form = {"token": store.tokens.create("ana").secret, "next": wanted}
    assert Visitor(app).http.post("/sign-in", data=form, follow_redirects=False).headers["location"] == "/dashboard"


FOREIGN = [{"Origin": "http://testserver:81"}, {"Origin": "null"}, {"Sec-Fetch-Site": "same-site"}]


@pytest.mark.parametrize("headers", FOREIGN)
def test_another_site_cannot_sign_anyone_in(app, store, headers):
    page = Visitor(app).post("/sign-in", {"token": store.tokens.create("ana").secret}, headers)
    assert (page.status, page.response.headers.get("set-cookie")) == (403, None)


def test_no_form_is_taken_from_another_site_or_session(sign_in, store, ana):
    saved, visitor = ana.remember("Tea is at five"), sign_in("ana", *EVERY_RIGHT)
    _, fields = visitor.open("forget", id=saved.memory_id).form("Forget 1 memory")
    fields |= {"version": "1", "text": "Changed"}
    proofs = ["", "é", sign_in("ana").open().form("Sign out")[1]["proof"]]
    attempts = [*((fields | {"proof": proof}, None) for proof in proofs), *((fields, each) for each in FOREIGN)]
    before = store.status().episodes
    for name in FORMS:
        for attempt in attempts:
            page = visitor.post(f"/dashboard/{name}", *attempt)
            assert (page.status, "foreign_form" in page.text) == (403, True), name
    assert [visitor.post("/dashboard/sign-out", {}, each).status for each in FOREIGN] == [403] * len(FOREIGN)
    assert store.status().episodes == before
    assert "was erased" in visitor.post("/dashboard/forget", fields, {"Origin": "http://testserver"}).text


@pytest.mark.parametrize("config", [{"server": {"requests_per_second": 0.01, "request_burst": 3}}])
def test_pages_count_against_the_tokens_rate(sign_in):
    visitor = sign_in("ana")
    within, over = visitor.open(), visitor.open()
    assert (within.status, over.status) == (200, 429)
    assert int(over.response.headers["retry-after"]) > 0


def test_when_the_store_is_down_a_stranger_is_not_told_where_it_is(sign_in, store, folder):
    visitor = sign_in("ana")
    store.close()
    for page in (visitor.open(), visitor.post("/sign-in", {"token": visitor.token.secret})):
        assert (page.status >= 400, str(folder) in page.response.text) == (True, False)
        assert "cannot check tokens now" in page.text


def test_a_page_from_before_a_later_sign_in_still_signs_out(sign_in, store):
    visitor = sign_in("ana")
    earlier = visitor.open()
    visitor.post("/sign-in", {"token": store.tokens.create("ana").secret})
    visitor.press(earlier, "Sign out")
    assert visitor.open().status == 401

"""The demo's dashboard in a real Chromium, on both databases."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

import memvouch
from memvouch.cli.commands.demo.sample import SETTINGS, SampleClock, fill_store
from tests.support.postgres import own_schema
from tests.support.servers import require_program

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]

pytestmark = pytest.mark.slow


@contextmanager
def served(*arguments, **variables):
    command = [sys.executable, "-m", "memvouch", *arguments, "--embedder", "none", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | variables) as process:
        try:
            yield json.loads(process.stdout.readline())
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == 0
        finally:
            process.kill()


@contextmanager
def demo_on_sqlite(home, request):
    with served("demo", "--serve", TMPDIR=str(home), MEMVOUCH_STORE=str(home / "own"), MEMVOUCH_TENANT="own") as demo:
        yield demo
        assert len(list(home.iterdir())) == 1
    assert list(home.iterdir()) == [], "the demo leaves nothing behind"


@contextmanager
def demo_on_postgres(home, request):
    clock = SampleClock()
    with pytest.MonkeyPatch.context() as patch, own_schema(request.getfixturevalue("postgres_url")) as url:
        patch.setenv("MEMVOUCH_KEY_FILE", str(home / "master.key"))
        with memvouch.open(url, embedder="none", clock=clock, config=SETTINGS) as store:
            fill_store(store, clock)
            with served("serve", "--port", "0", "--actor", "ana", MEMVOUCH_STORE=url) as demo:
                yield demo


@pytest.fixture(scope="module", params=[demo_on_sqlite, demo_on_postgres], ids=["sqlite", "postgres"])
def browsing(request, tmp_path_factory):
    chromium = require_program("chromium")
    with request.param(tmp_path_factory.mktemp("demo"), request) as demo, sync_playwright() as playwright:
        expect.set_options(timeout=30_000)
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET), demo


@pytest.fixture
def page(browsing):
    """Signed in by the link. It fails if the browser complains, asks another server, or puts the token in a URL."""
    browser, demo = browsing
    with browser.new_context() as context:
        page, complaints, asked = context.new_page(), [], []
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        page.on("request", lambda request: asked.append(request.url.partition("#")[0]))
        page.goto(demo["sign_in_link"], wait_until="commit")
        page.wait_for_url(f"{demo['url']}/dashboard")
        yield page
    assert complaints == []
    assert [url for url in asked if not url.startswith(demo["url"]) or "mv_" in url] == []


def tab_to(page, text):
    for _ in range(60):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.innerText").strip() == text:
            return
    pytest.fail(f"the keyboard does not reach {text}")


def follow(page, text=None):
    if text:
        tab_to(page, text)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def test_a_memory_is_found_corrected_and_forgotten_by_keyboard_alone(page):
    markup = "</textarea><img src=x onerror=alert(1)>"
    assert page.evaluate("document.cookie") == ""
    follow(page, "Search")
    tab_to(page, "Skip to the content")
    page.keyboard.press("Enter")
    tab_to(page, "Add a memory")
    page.keyboard.press("Tab")
    page.keyboard.type("spare key")
    follow(page)
    expect(page.locator(".why").first).to_contain_text("words")
    follow(page, "The spare key is in the blue pot")
    follow(page, "Correct")
    expect(page.get_by_label("New wording")).to_be_focused()
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.insert_text(f"The spare key\nis {markup}")
    follow(page, "Save the correction")
    assert page.locator(".large").inner_text() == f"The spare key\nis {markup}"
    follow(page, "Forget")
    follow(page, "Forget 1 memory")
    expect(page.get_by_role("status")).to_contain_text("1 memory was erased")
    tab_to(page, "Download the receipt")
    with page.expect_download() as download:
        page.keyboard.press("Enter")
    assert json.loads(download.value.path().read_text())["erased_count"] == 1
    follow(page, "Sign out")
    expect(page.get_by_label("Token")).to_be_focused()
    assert page.context.cookies() == []


def test_the_demo_tells_its_story_by_keyboard(page):
    expect(page.get_by_role("main")).to_contain_text("Always answer briefly.")
    follow(page, "Confirm the change")
    expect(page.locator(".earlier").first).to_contain_text("replaced I live in Ghent.")
    follow(page, "Said in a conversation")
    follow(page, "What it was given")
    expect(page.get_by_role("heading", name="The memories in view")).to_be_visible()
    follow(page, "Dead letters")
    follow(page, "Retry")
    expect(page.get_by_role("status")).to_contain_text("1 event")


def test_a_person_is_imported_downloaded_and_forgotten_with_double_clicks(page, tmp_path):
    (file := tmp_path / "notes.csv").write_text("text\nTea is at five\nThe ferry leaves from pier 4\n")
    page.goto(f"{page.url}/data?as=cy")
    page.get_by_label("File", exact=True).set_input_files(file)
    page.get_by_role("button", name="Import").dblclick()
    expect(page.get_by_text("Done: 2 memories were stored")).to_be_visible()
    page.get_by_role("link", name="Data").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    assert "pier 4" in download.value.path().read_text()
    page.get_by_role("link", name="Forget cy").click()
    page.get_by_label("type their id").fill("cy")
    page.get_by_role("button", name="Forget them for good").dblclick()
    expect(page.get_by_role("status")).to_contain_text("2 memories were erased")
    page.reload()
    expect(page.get_by_role("link", name="Download the receipt")).to_be_visible()


def test_every_page_of_the_menu_fits_a_narrow_screen(page):
    page.set_viewport_size({"width": 320, "height": 640})
    page.get_by_role("link", name="Lift").click()
    page.get_by_role("link", name="View agent:desk").click()
    expect(page.get_by_role("row", name="Clear cookies")).to_contain_text("helps")
    links = page.locator("header nav a").evaluate_all("links => links.map(link => link.href)")
    assert len(links) == 15
    home = links[0].partition("?")[0]
    others = ("", "/topic?name=home", "/thread?name=trip&space=personal:ana", "/try?q=dinner", "/search?q=live", "/add")
    for link in [*links, *(home + other for other in others)]:
        assert page.goto(link).ok
        assert page.evaluate("document.documentElement.scrollWidth") == 320, link
        hidden = "tables => tables.filter(table => table.scrollWidth > table.parentElement.clientWidth).length"
        assert page.locator("table.stacked").evaluate_all(hidden) == 0, link


def test_it_follows_the_systems_light_or_dark(page):
    def brightness(scheme):
        page.emulate_media(color_scheme=scheme)
        colours = page.evaluate("(s => [s.backgroundColor, s.color])(getComputedStyle(document.body))")
        return [sum(map(int, colour[4:-1].split(","))) / 765 for colour in colours]

    (light_page, light_text), (dark_page, dark_text) = brightness("light"), brightness("dark")
    assert min(light_page, dark_text) > 0.85
    assert max(dark_page, light_text) < 0.15

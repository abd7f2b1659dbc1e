"""`memvouch demo --serve` in a real Chromium."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.servers import require_program

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@contextmanager
def served_demo(home):
    command = [sys.executable, "-m", "memvouch", "demo", "--serve", "--embedder", "none", "--json"]
    environment = os.environ | {"TMPDIR": str(home), "MEMVOUCH_STORE": str(home / "own"), "MEMVOUCH_TENANT": "own"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            yield json.loads(process.stdout.readline())
            assert len(list(home.iterdir())) == 1
            process.send_signal(signal.SIGINT)
            assert (process.wait(30), list(home.iterdir())) == (0, []), "the demo leaves nothing behind"
        finally:
            process.kill()


@pytest.fixture(scope="module")
def browsing(tmp_path_factory):
    chromium = require_program("chromium")
    with served_demo(tmp_path_factory.mktemp("demo")) as demo, sync_playwright() as playwright:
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
    tab_to(page, "Skip to the content")
    page.keyboard.press("Enter")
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
    follow(page, "Sign out")
    expect(page.get_by_label("Token")).to_be_focused()
    assert page.context.cookies() == []


def test_every_page_of_the_menu_fits_a_narrow_screen(page):
    page.set_viewport_size({"width": 320, "height": 640})
    page.get_by_role("link", name="Lift").click()
    page.get_by_role("link", name="View agent:desk").click()
    expect(page.get_by_role("row", name="Clear cookies")).to_contain_text("helps")
    links = page.locator("header nav a").evaluate_all("links => links.map(link => link.href)")
    assert len(links) == 11
    for link in links:
        assert page.goto(link).ok
        assert page.evaluate("document.documentElement.scrollWidth") == 320, link


def test_it_follows_the_systems_light_or_dark(page):
    def brightness(scheme):
        page.emulate_media(color_scheme=scheme)
        colours = page.evaluate("(s => [s.backgroundColor, s.color])(getComputedStyle(document.body))")
        return [sum(map(int, colour[4:-1].split(","))) / 765 for colour in colours]

    (light_page, light_text), (dark_page, dark_text) = brightness("light"), brightness("dark")
    assert min(light_page, dark_text) > 0.85
    assert max(dark_page, light_text) < 0.15

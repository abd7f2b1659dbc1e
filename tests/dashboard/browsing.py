"""Using the dashboard over plain HTTP: reading a page, and sending its own forms."""

import json
from base64 import b64decode
from dataclasses import dataclass, field
from html.parser import HTMLParser

from starlette.testclient import TestClient

EVERY_RIGHT = ("admin", "act_for_users")


@dataclass
class Element:
    tag: str
    attributes: dict
    words: list = field(default_factory=list)
    inside: list = field(default_factory=list)

    @property
    def text(self):
        return " ".join("".join(self.words).split())

    def all(self, tag, **attributes):
        wanted = {name.rstrip("_"): value for name, value in attributes.items()}
        return [each for each in self.inside if each.tag == tag and wanted.items() <= each.attributes.items()]


class Page(HTMLParser):
    def __init__(self, response):
        super().__init__()
        self.response, self.status = response, response.status_code
        self.root = Element("", {})
        self._open = [self.root]
        self.feed(response.text)
        [self.main] = self.root.all("main")
        self.text = self.main.text

    def handle_starttag(self, tag, attrs):
        element = Element(tag, dict(attrs))
        for outer in self._open:
            outer.inside.append(element)
            outer.words.append(" ")
        if tag not in ("input", "meta", "link"):
            self._open.append(element)

    def handle_endtag(self, tag):
        while any(each.tag == tag for each in self._open) and self._open.pop().tag != tag:
            pass

    def handle_data(self, data):
        for outer in self._open:
            outer.words.append(data)

    def link(self, text):
        return next((a.attributes["href"] for a in self.main.all("a") if a.text == text), None)

    def rows(self):
        rows = self.main.all("tbody")[0].all("tr")
        return [[cell.text for cell in row.inside if cell.tag in ("th", "td")] for row in rows]

    def form(self, button):
        """The address and the hidden fields of the first form with this button."""
        form = next(form for form in self.root.all("form") if any(b.text == button for b in form.all("button")))
        hidden = form.all("input", type="hidden")
        return form.attributes["action"], {each.attributes["name"]: each.attributes["value"] for each in hidden}


class Visitor:
    def __init__(self, app, token=None):
        self.http, self.token = TestClient(app), token
        if token:
            assert self.post("/sign-in", {"token": token.secret}).status == 200

    def open(self, page="", /, as_=None, **query):
        url = page if page.startswith("/") else f"/dashboard/{page}".rstrip("/")
        return Page(self.http.get(url, params=({"as": as_} if as_ else {}) | query or None))

    def post(self, url, fields, headers=None, files=None):
        return Page(self.http.post(url, data=fields, headers=headers, files=files))

    def press(self, page, button, **typed):
        url, fields = page.form(button)
        return self.post(url, fields | typed)


def listed(page):
    return [link.text for link in page.main.all("a", class_="text")]


def receipts_on(page):
    """What the page's links would download."""
    links = (link.attributes for link in page.main.all("a") if "download" in link.attributes)
    return [json.loads(b64decode(link["href"].partition(",")[2])) for link in links]

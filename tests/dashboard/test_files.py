import json
import threading

import pytest

from memvouch.server.dashboard import endpoint
from tests.dashboard.browsing import EVERY_RIGHT
from tests.support.servers import wait_until


@pytest.fixture
def config():
    return {"server": {"max_body_bytes": 2000}}


@pytest.fixture
def visitor(sign_in):
    return sign_in("ben", *EVERY_RIGHT)


def upload(visitor, name, content, form=None, **options):
    url, fields = (form or visitor.open("data", as_="ana")).form("Import")
    return visitor.post(url, fields | options, files={"file": (name, content)})


def finished(visitor, page):
    url = str(page.response.url).removeprefix("http://testserver")
    wait_until(lambda: "refresh" not in visitor.open(url).response.headers)
    return visitor.open(url)


def test_a_file_is_imported_once_with_progress_though_it_is_larger_than_a_request_may_be(visitor, store, ana):
    going = threading.Event()
    store.add_detector("custom:wait", lambda text: [] if going.wait(30) else None)
    store.spaces.set_policy("personal:ana", obligations=["mask:custom:wait"])
    table, form = (
        "text\n" + "".join(f"Locker {n} has code word {n * 7919}\n" for n in range(100)),
        visitor.open("data", as_="ana"),
    )

    pages = [upload(visitor, "lockers.csv", table, form) for _ in range(2)]
    assert (pages[0].response.url, len(pages[1].main.all("progress"))) == (pages[1].response.url, 1)
    going.set()

    assert "Done: 100 memories were stored" in finished(visitor, pages[0]).text
    assert "Stored 0 Imported before 100" in finished(visitor, upload(visitor, "lockers.csv", table)).text
    assert len(list(ana.memories())) == 100


def test_a_bad_file_stores_nothing_and_an_option_can_settle_it(visitor, ana):
    table = "text,date\nTea is at five,03/04/2025\n"
    failed = finished(visitor, upload(visitor, "notes.csv", table))
    assert ("notes.csv, line 2" in failed.text, "Nothing was stored" in failed.text) == (True, True)
    finished(visitor, upload(visitor, "notes.csv", table, date_order="dmy"))
    assert [each.at.month for each in ana.memories()] == [4]


def test_an_upload_needs_the_right_the_proof_and_a_size_within_the_limit(visitor, sign_in, ana, monkeypatch):
    form = visitor.open("data", as_="ana")
    assert upload(sign_in("ana"), "a.txt", "Tea", form).status == 403
    assert upload(visitor, "a.txt", "Tea", form, proof="wrong").status == 403
    assert "No file was chosen" in visitor.press(form, "Import").text
    monkeypatch.setattr(endpoint, "MOST_BYTES", 100)
    assert "memvouch import" in upload(visitor, "a.txt", "Tea", form).text
    assert list(ana.memories()) == []


def test_only_its_own_token_sees_an_import(visitor, sign_in):
    page = finished(visitor, upload(visitor, "a.txt", "Tea is at five"))
    assert sign_in("ben", *EVERY_RIGHT).http.get(page.response.url).status_code == 404


def test_all_that_is_held_of_a_person_is_downloaded(visitor, ana, ben, felix):
    ana.remember("Tea is at five")
    ben.remember("Coffee is at ten")
    felix.write_episode("ana", "Hello", "Good morning")
    answer = visitor.http.get("/dashboard/download?as=ana")
    lines = [json.loads(line) for line in answer.text.splitlines()]
    assert answer.headers["content-disposition"].startswith("attachment")
    assert [line["text"] for line in lines if "text" in line] == ["Tea is at five", "Hello", "Good morning"]
    assert any("record" in line for line in lines)
    assert visitor.open("download", as_="ana", format="pdf").status == 400

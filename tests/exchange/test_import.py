import io
import json
from datetime import timedelta

import pytest

import memvouch
from memvouch.exchange import ImportReport, import_files
from memvouch.exchange.scratch import BATCH_ROWS

CLEAN = '{"text": "Zoë paid 12 €"}\n{"text": "second\u2028line"}\n'


def lines(*rows):
    return io.BytesIO("".join(json.dumps(row) + "\n" for row in rows).encode())


def messages(*said):
    return lines(*({"text": text, "thread": "t"} for text in said))


def texts(actor):
    return [memory.text for memory in actor.memories()]


def test_relative_dates_resolve_against_the_row_and_not_the_day_of_import(store, ana):
    said = {"I moved yesterday": "2023-05-24", "I painted the fence yesterday": "2023-08-02"}
    import_files(store, lines(*({"text": text, "at": at} for text, at in said.items())), actor="ana")
    assert ana.recall("What happened on 23 May 2023?")[0].text == "I moved yesterday"
    assert ana.recall("What happened on 1 August 2023?")[0].text == "I painted the fence yesterday"


def test_a_row_with_no_date_takes_the_time_of_the_import_and_is_counted(scratch, clock):
    report = import_files(scratch, lines({"text": "Tea"}, {"text": "Milk", "at": "2020-03-03"}), actor="ana")
    assert (report.undated, scratch.actor("ana").recall("tea")[0].at) == (1, clock())


def test_a_line_is_remembers_arguments(store, ana):
    row = {"text": "Tea", "key": "drink", "at": "2020-03-03T14:30+01:00", "metadata": {"n": 2**70}, "thread": None}
    assert import_files(store, lines(row), actor="ana") == ImportReport(stored=1)
    memory = ana.get(key="drink")
    assert (memory.text, memory.at.isoformat(), memory.metadata) == ("Tea", "2020-03-03T14:30:00+01:00", {"n": 2**70})


@pytest.mark.parametrize("ttl", [129_600, 129_600.0, "129600", "36h", "1.5d", "P1DT12H"])
def test_a_ttl_may_be_spelled_in_several_ways(scratch, clock, ttl):
    import_files(scratch, lines({"text": "Tea", "ttl": ttl}), actor="ana")
    assert next(scratch.actor("ana").memories()).expires_at == clock() + timedelta(hours=36)


@pytest.mark.parametrize(
    "saved",
    [
        *(CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")),
        *(CLEAN.replace("\n", ending).encode() for ending in ("\r\n", "\r", " \n\n\t\n", "\n\ufeff")),
        CLEAN.strip().encode(),
        CLEAN.encode() + b"\x1a",
    ],
)
def test_a_file_saved_another_way_is_the_same_file(scratch, tmp_path, saved):
    (tmp_path / "notes.jsonl").write_bytes(saved)
    import_files(scratch, tmp_path / "notes.jsonl", actor="ana")
    assert texts(scratch.actor("ana")) == ["Zoë paid 12 €", "second\u2028line"]
    assert import_files(scratch, io.BytesIO(CLEAN.encode()), actor="ana") == ImportReport(repeated=2)


@pytest.mark.parametrize(
    ("spelled", "order", "meant"),
    [
        ("2025/3/4", None, "2025-03-04T00:00:00+00:00"),
        ("2025-03-04 09:05:06.5 -0330", None, "2025-03-04T09:05:06.500000-03:30"),
        ("03/04/2025", "dmy", "2025-04-03T00:00:00+00:00"),
        ("03/04/2025 12:05 AM", "mdy", "2025-03-04T00:05:00+00:00"),
        ("13.04.2025 9:05", None, "2025-04-13T09:05:00+00:00"),
        ("4/13/2025 12:05pm UTC", None, "2025-04-13T12:05:00+00:00"),
        ("Sept. 4th, 2025 at 1:05 PM", None, "2025-09-04T13:05:00+00:00"),
        ("202503041430", None, "2025-03-04T14:30:00+00:00"),
        (20250304143015, None, "2025-03-04T14:30:15+00:00"),
        (20250304, None, "2025-03-04T00:00:00+00:00"),
        (1741098600000000000, None, "2025-03-04T14:30:00+00:00"),
        ("14. 3. 2025", None, "2025-03-14T00:00:00+00:00"),
        ("2025/03/04 2:30:15 PM GMT+1", None, "2025-03-04T14:30:15+01:00"),
        ("March 4, 2025 2:30 PM (GMT+5:30)", None, "2025-03-04T14:30:00+05:30"),
        ("2025-03-04 14:30 +530", None, "2025-03-04T14:30:00+05:30"),
        ("Tue Mar 04 2025 14:30:00 GMT-0800 (Pacific Standard Time)", None, "2025-03-04T14:30:00-08:00"),
        ("4-Mar-2025", "mdy", "2025-03-04T00:00:00+00:00"),
        ("25-03-04", "ymd", "2025-03-04T00:00:00+00:00"),
        ("25/03/04 9:05", "ymd", "2025-03-04T09:05:00+00:00"),
        ("25-03-04", "dmy", "2004-03-25T00:00:00+00:00"),
        ("13/04/25", None, "2025-04-13T00:00:00+00:00"),
        ("25. 3. 4. 오후 2:30", None, "2025-03-04T14:30:00+00:00"),
        ("2024年3月5日", None, "2024-03-05T00:00:00+00:00"),
        ("2024年3月5日14時30分", None, "2024-03-05T14:30:00+00:00"),
        ("2024년 3월 5일", None, "2024-03-05T00:00:00+00:00"),
        ("5. März 2024", None, "2024-03-05T00:00:00+00:00"),
        ("Dienstag, 5. Mrz. 2024 um 14:30 Uhr MEZ", None, "2024-03-05T14:30:00+01:00"),
        ("1er août 2024 à 14h30", None, "2024-08-01T14:30:00+00:00"),
        ("5 de marzo de 2024", None, "2024-03-05T00:00:00+00:00"),
        ("5 мая 2024 г.", None, "2024-05-05T00:00:00+00:00"),
        ("March 5, 2024 2:30 PM PST", None, "2024-03-05T14:30:00-08:00"),
        ("2024-07-05 14:30:00 CEST", None, "2024-07-05T14:30:00+02:00"),
        ("98/03/04", "ymd", "1998-03-04T00:00:00+00:00"),
        ("03-25-04", None, "2004-03-25T00:00:00+00:00"),
        ("25/03/2004", "ymd", "2004-03-25T00:00:00+00:00"),
    ],
)
def test_dates_are_read_as_they_were_meant(scratch, spelled, order, meant):
    import_files(scratch, lines({"text": "Tea", "at": spelled}), actor="ana", date_order=order)
    assert next(scratch.actor("ana").memories()).at.isoformat() == meant


def test_an_encoding_that_cannot_be_told_is_asked_for(scratch):
    saved = '{"text": "plain"}\n{"text": "Łódź"}\n'.encode("cp1250")
    with pytest.raises(memvouch.InvalidInput, match=r"line 2: .*--encoding"):
        import_files(scratch, io.BytesIO(saved), actor="ana")
    import_files(scratch, io.BytesIO(saved), actor="ana", encoding="cp1250")
    assert texts(scratch.actor("ana")) == ["plain", "Łódź"]


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ('{"text": "cut', "invalid_json"),
        ("[7]", "invalid_json"),
        ('{"a":' * 5000, "invalid_json"),
        ('{"text": "a", "metadata": {"n": NaN}}', "invalid_json"),
        ('{"text": "a", "text": "b"}', "repeated_field"),
        ('{"comment": "a"}', "missing_text"),
        ('{"text": 7}', "not_text"),
        ('{"text": "\\ud83d"}', "invalid_unicode"),
        ('{"text": "a", "at": "03/04/2025"}', "ambiguous_date"),
        ('{"text": "a", "at": "25-03-04"}', "ambiguous_date"),
        ('{"text": "a", "at": "25/03/04"}', "ambiguous_date"),
        ('{"text": "a", "at": "4-Mar-65"}', "ambiguous_date"),
        ('{"text": "a", "at": "2025-03-04 14:30 CST"}', "ambiguous_date"),
        ('{"text": "a", "at": "2025-03-04 14:30 or so"}', "invalid_time"),
        ('{"text": "a", "at": "5 jui 2025"}', "invalid_time"),
        ('{"text": "a", "at": "31/02/2025"}', "invalid_time"),
        ('{"text": "a", "at": "31/31/2025"}', "invalid_time"),
        ('{"text": "a", "at": "32/01/25"}', "invalid_time"),
        ('{"text": "a", "at": 12500}', "invalid_time"),
        ('{"text": "a", "at": "3 Marsh 2025"}', "invalid_time"),
        ('{"text": "a", "ttl": 0}', "invalid_ttl"),
        ('{"text": "a", "ttl": true}', "invalid_ttl"),
        ('{"text": "a", "space": "personal:ben"}', "access_denied"),
        ('{"text": "a", "derived_from": ["nothing"]}', "memory_not_found"),
        ('{"text": "a", "request_id": "r1"}', "request_mismatch"),
        ('{"text": "a", "memory_id": 7, "space_id": null, "export_of": "ana"}', "invalid_export"),
    ],
    ids=lambda value: value[:45],
)
def test_a_bad_line_stops_everything_unless_it_is_skipped(scratch, line, code):
    content = f'{{"text": "first", "request_id": "r1"}}\n\n{line}\n{{"text": "last"}}'.encode()
    with pytest.raises(memvouch.MemvouchError, match=r"<stream>, line 3[:,] ") as raised:
        import_files(scratch, [messages("from a sound file"), io.BytesIO(content)], actor="ana")
    assert (raised.value.code, scratch.status().episodes) == (code, 0)

    report = import_files(scratch, io.BytesIO(content), actor="ana", skip_bad=True)
    assert [(row.place[:16], row.code) for row in report.bad_rows] == [("<stream>, line 3", code)]
    assert texts(scratch.actor("ana")) == ["first", "last"]


def test_identical_messages_are_each_kept_once(store, ana):
    assert import_files(store, messages("ok", "ok"), actor="ana") == ImportReport(stored=2, undated=2)
    report = import_files(store, messages("ok", "so", "ok", "ok"), actor="ana")
    assert report == ImportReport(stored=2, undated=2, repeated=2)
    assert texts(ana) == ["ok", "ok", "so", "ok"]


def test_identical_facts_merge(scratch):
    report = import_files(scratch, lines(*[{"text": "Tea at five"}] * 2), actor="ana")
    assert report == ImportReport(stored=1, merged=1, undated=2)


def test_what_was_erased_never_comes_back(store, ana):
    import_files(store, messages("keep", "erase"), actor="ana")
    ana.forget(list(ana.memories())[1].memory_id)
    assert import_files(store, messages("keep", "erase"), actor="ana") == ImportReport(repeated=1, erased=1)
    store.forget_actor("ana")
    assert import_files(store, messages("keep", "erase"), actor="ana") == ImportReport(erased=2)
    assert texts(ana) == []


def test_an_import_that_was_stopped_resumes_in_order(store, ana):
    said = [f"message {number}" for number in range(2 * BATCH_ROWS + 10)]

    def stop_after_a_commit(done, total):
        assert total == len(said)
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        import_files(store, messages(*said), actor="ana", progress=stop_after_a_commit)
    assert 0 < len(texts(ana)) < len(said)
    import_files(store, messages(*said), actor="ana")
    assert texts(ana) == said


@pytest.mark.parametrize("nothing", ["", "[]", "text,at\n", '{"role": "system", "content": "Be brief"}'])
def test_an_import_that_finds_nothing_fails(scratch, nothing):
    with pytest.raises(memvouch.InvalidInput, match=r"nothing_to_import.* <stream>: Found no memories"):
        import_files(scratch, io.BytesIO(nothing.encode()), actor="ana")


@pytest.mark.parametrize("bad", [b"caf\xc3\xa9 \xc3\xa9\ncaf\xe9", b'{"text": 7}'])
def test_skipping_is_advised_only_where_something_would_be_left(scratch, bad):
    for skip_bad in (False, True):
        with pytest.raises(memvouch.InvalidInput, match=r"line \d: .*\nNothing was imported.$"):
            import_files(scratch, io.BytesIO(bad), actor="ana", skip_bad=skip_bad)
    with pytest.raises(memvouch.InvalidInput, match=r"the rest, pass --skip-bad"):
        import_files(scratch, [io.BytesIO(bad), messages("ok")], actor="ana")


def test_a_dry_run_counts_and_stores_nothing(scratch):
    import_files(scratch, messages("old"), actor="ana")
    report = import_files(scratch, messages("old", "new"), actor="ana", dry_run=True)
    assert report == ImportReport(stored=1, undated=1, repeated=1, dry_run=True)
    assert texts(scratch.actor("ana")) == ["old"]


def test_space_sends_every_line_there(scratch):
    scratch.spaces.create("shared:home", ["ana", "ben"])
    import_files(scratch, lines({"text": "Tea", "space": "shared:gone"}), actor="ana", space="shared:home")
    assert texts(scratch.actor("ben")) == ["Tea"]


def test_request_ids_never_change(scratch):
    import_files(scratch, messages("ok"), actor="ana")
    # printf '[{"text": "ok", "thread": "t"}, null]' | sha256sum | head -c 32
    assert scratch.actor("ana").used_request_ids(["import:5e8a8685e84dead00206d7c3dea7054b:1"])

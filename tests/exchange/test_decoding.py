"""How a user's bytes become text."""

import io
import os
import threading
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import memvouch
from memvouch._util.decoding import Undecodable, decode, find_encoding
from memvouch.config import load_config
from memvouch.exchange import import_files
from tests.exchange.samples import load, stream, texts

PLAIN = "I met her on Monday, and we talked about work.\n"
GERMAN = "Anna trinkt süßen Tee und hört dabei Musik.\n"


@pytest.mark.parametrize("start", ["", "<meta charset=cp1251>\n", "# coding: latin-1\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_an_accent_after_megabytes_of_ascii_is_read(start, encoding):
    text = start + PLAIN * 70_000 + GERMAN
    assert decode(text.encode(encoding)).endswith(GERMAN)


@pytest.mark.parametrize(
    "text",
    [
        "\x1b[1mBold\x1b[0m é",
        "GIF89a is a format, é",
        "+AGEAYgBj- is not UTF-7",
        "~{<:Ky2;S{#,NpJ)l6HK!#~}",
        "\x1b$B$3$s\x1b(B",
        "<meta charset=cp1251> é",
        "Tea\0\0",
        "们完准",
        *("a" * length + "😀" * 20_000 for length in (2045, 2046, 2047)),
    ],
    ids=range(11),
)
def test_utf8_that_looks_like_something_else_is_read_as_utf8(text):
    assert decode(text.encode()) == text


@settings(derandomize=True, deadline=None, database=None)
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff")))
def test_any_utf8_is_read_as_it_was_written(text):
    assert decode(text.encode()) == text


@pytest.mark.parametrize("line", ["Анна пьёт чай\n", GERMAN])
@pytest.mark.parametrize("before", [0, 3, 9000])
def test_a_stray_byte_in_utf8_is_found_and_does_not_change_the_encoding(line, before):
    with pytest.raises(Undecodable, match="not UTF-8") as raised:
        decode((line * before).encode() + b"caf\xe9\n" + (line * 3).encode())
    assert raised.value.line == before + 1


def test_finding_the_encoding_takes_bounded_memory():
    decode(GERMAN.encode())  # Loads chardet's models.
    stream = io.BytesIO((PLAIN * 100_000 + GERMAN * 200_000).encode())
    tracemalloc.start()
    try:
        assert find_encoding(stream) == "utf-8"
        assert tracemalloc.get_traced_memory()[1] < 2**21
    finally:
        tracemalloc.stop()


def test_a_named_encoding_overrides_the_guess_but_not_a_byte_order_mark(scratch):
    load(scratch, "Aš geriu arbatą".encode("cp1257"), encoding="cp1257")
    load(scratch, "Zoë".encode("utf-8-sig"), encoding="cp1257")
    assert texts(scratch) == ["Aš geriu arbatą", "Zoë"]


def test_nothing_of_an_undecodable_file_is_stored(scratch):
    damaged = "text\nZoë\nJosé\n".encode() + b"caf\xe9\nTea\n"
    [bad] = import_files(scratch, [stream(damaged, "a.csv"), stream("Milk")], actor="ana", skip_bad=True).bad_rows
    assert (bad.place, bad.code, texts(scratch)) == ("a.csv, line 4", "wrong_encoding", ["Milk"])


def test_an_undecodable_frame_log_is_refused_with_its_line(scratch, tmp_path):
    (log := tmp_path / "log").write_bytes('{"topic": "é"}\n'.encode() + b'{"topic": "\xff"}\n')
    with pytest.raises(memvouch.InvalidInput, match=r"invalid_encoding.* line 2: .*Save it as UTF-8"):
        scratch.actor("ana").frames.backfill(log)


@pytest.mark.skipif(os.name != "posix", reason="needs a named pipe")
def test_a_frame_log_in_a_pipe_is_decoded_like_a_file(scratch, tmp_path):
    os.mkfifo(pipe := tmp_path / "log")
    threading.Thread(target=pipe.write_bytes, args=['{"topic": "é"}\n'.encode("utf-16-le")], daemon=True).start()
    assert scratch.actor("ana").frames.backfill(pipe).skipped == 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_settings_are_read_in_the_encoding_that_an_editor_chose(tmp_path, encoding):
    (path := tmp_path / "a.toml").write_text(f"[embedder]\nquery_prefix = '{GERMAN.strip()}'", encoding, newline="\r")
    assert load_config(path).embedder.query_prefix == GERMAN.strip()


def test_undecodable_settings_are_refused_with_their_line(tmp_path):
    (path := tmp_path / "a.toml").write_bytes("# Zoë\n".encode() + b"# \xff\n")
    with pytest.raises(memvouch.InvalidInput, match=r"memory_config_invalid.* line 2: .*Save it as UTF-8"):
        load_config(path)

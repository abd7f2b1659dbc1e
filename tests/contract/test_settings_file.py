"""Settings files as people write them."""

import pytest

import memvouch
from memvouch.config import load_config


def refusal(folder, text):
    folder.mkdir()
    (folder / "memvouch.toml").write_text(text, "utf-8")
    with pytest.raises(memvouch.InvalidInput, match="memory_config_invalid") as raised:
        memvouch.open(folder)
    return raised.value.message


@pytest.mark.parametrize("ending", ["", "\n", "\r\n[lift]\r\n"])
@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("cold_location = “/frames”", "curly quotes"),
        ('cold_location = "/frames”', "curly quotes"),
        ("queue_size\xa0= 5", "special space"),
        ("record_recalls = True  # Or False.", "lower case"),
        ("record_recalls = no", "lower case"),
        (r'cold_location = "C:\Users\ana"', "single quotes"),
        (r'cold_location = "D:\temp\frames"', "single quotes"),
        ("cold_location = None", "Leave the line out"),
        ("cold_location = s3://ana/frames", "text in quotes"),
        ("queue_size: 5", "name = value"),
        ("[frames]", "twice"),
    ],
)
def test_a_line_that_is_not_toml_is_named_with_its_file_and_cause(folder, line, advice, ending):
    message = refusal(folder, f"# Ana’s “settings”\n[frames]\n{line}{ending}")
    assert message.startswith(f"{folder / 'memvouch.toml'}, line 3: ")
    assert advice in message
    assert line not in message


def test_a_wrong_value_is_named_with_its_file(folder):
    message = refusal(folder, "[dedupe]\nmerge_above = 2")
    assert str(folder / "memvouch.toml") in message
    assert "dedupe.merge_above" in message


@pytest.mark.parametrize("written", [r"'D:\temp\new'", r'"D:\\temp\\new"'])
def test_backslashes_that_are_meant_are_kept(tmp_path, written):
    (tmp_path / "a.toml").write_text(f'[embedder]\nmodel = {written}\nquery_prefix = "Q:\\n"')
    settings = load_config(tmp_path / "a.toml").embedder
    assert (settings.model, settings.query_prefix) == ("D:\\temp\\new", "Q:\n")


@pytest.mark.parametrize(("name", "hours"), [("europe/lisbon", 1), ("AMERICA/NEW YORK ", -4), ("utc", 0)])
def test_a_time_zone_may_be_written_in_any_case(name, hours):
    with memvouch.open(":memory:", embedder="none", config={"timezone": name}) as store:
        ana = store.actor("ana")
        saved = ana.remember("The lease began", at="2025-07-01")
        assert ana.get(saved.memory_id).at.utcoffset().total_seconds() == hours * 3600


@pytest.mark.parametrize("name", ["Lisbon", "Europe/Lisboa"])
def test_a_name_that_is_nearly_a_time_zone_gets_the_right_one(folder, name):
    assert '"Europe/Lisbon"' in refusal(folder, f'timezone = "{name}"')

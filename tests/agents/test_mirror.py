import hashlib
import json

import pytest
import rfc8785

from tests.agents.helpers import payloads
from tests.support.headers import header_fields


@pytest.fixture
def path(tmp_path):
    return tmp_path / "open" / "open_memory_mirror.jsonl"


@pytest.fixture
def store(configured, path):
    return configured(mirror_file=str(path))


def commits(path):
    return [json.loads(line)["episode_hashes"] for line in path.read_text().splitlines()]


def test_mirror_gains_a_line_for_each_commit(store, felix, ana, path, sql):
    felix.working().put("k", 1)
    ana.remember_many([{"text": "One"}, {"text": "Two"}])
    headers = [rfc8785.dumps(header_fields(row[0])) for row in sql("SELECT header FROM mv_episodes ORDER BY seq")]
    hashes = [f"sha256:{hashlib.sha256(header).hexdigest()}" for header in headers]
    assert commits(path) == [hashes[:1], hashes[1:]]
    store.flush()
    assert payloads(store, "open_memory_mirror_written") == [{"enabled": True, "items": 2}]


@pytest.mark.parametrize("kept", [0, 10, 120])
def test_mirror_that_was_lost_or_torn_is_made_whole(store, felix, path, kept):
    for value in range(3):
        felix.working().put("k", value)
    whole = path.read_bytes()
    path.write_bytes(whole[:kept])
    store.maintain()
    assert path.read_bytes() == whole


def test_two_handles_share_one_mirror(store, configured, path):
    for handle in (store, configured(mirror_file=str(path)), configured(), store):
        handle.agent("felix").working().tick()
    assert len({line[0] for line in commits(path)}) == len(commits(path)) == 4


def test_mirror_that_cannot_be_written_says_so_and_undoes_no_commit(store, felix, path, caplog):
    path.mkdir(parents=True)
    felix.working().put("k", "safe")
    store.flush()
    assert felix.working().get("k") == "safe"
    assert "open_memory_write_failed" in caplog.text
    assert payloads(store, "memory.projection.failed") == [{"code": "open_memory_write_failed"}]
    path.rmdir()
    assert store.maintain().done["mirrored_commits"] == len(commits(path)) == 1


@pytest.mark.parametrize("content", ["my notes", "my notes\nand more", '{"episode_hashes": ["sha256:00"]}\n'])
def test_file_that_is_not_this_ledgers_mirror_is_left_as_it_is(felix, path, caplog, content):
    path.parent.mkdir()
    path.write_text(content)
    felix.working().tick()
    assert path.read_text() == content
    assert "open_memory_write_failed" in caplog.text

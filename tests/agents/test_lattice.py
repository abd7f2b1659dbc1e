import hashlib

import rfc8785

import memvouch
from memvouch import IntegrityError
from tests.agents.helpers import fails_with, payloads


def test_lattice_lists_episodes_and_then_entries_and_is_named_by_its_hash(store, felix, greta):
    felix.working().put("b", "four")
    greta.working().put("other agent", 1)
    felix.working("ana").put("other scope", 1)
    felix.working().put("a", [1, 2])
    felix.working().tick()
    lattice = felix.lattice()
    assert (lattice.schema, lattice.built_at_tick) == ("serverd.memory_lattice.v1", 1)
    assert [(item.ts_order, item.kind, item.ref) for item in lattice.items] == [
        *[(0, "episode", "1"), (1, "episode", "4"), (2, "episode", "5")],
        *[(3, "working", "a"), (4, "working", "b")],
    ]
    assert lattice.items[2].hash == store.checkpoint().episode_hash
    assert lattice.items[4].summary == {"bytes": len('"four"')}
    encoded = rfc8785.dumps(lattice.to_dict())
    name = hashlib.sha256(encoded).hexdigest()
    names = {"lattice_ref": f"artifacts/memory_lattices/{name}.json", "lattice_hash": f"sha256:{name}"}
    assert payloads(store, "memory_lattice_built") == [{**names, "item_count": 5, "bytes": len(encoded)}]


def test_window_keeps_a_long_history_under_the_caps():
    with memvouch.open(":memory:", embedder="none") as store:
        felix = store.agent("felix")
        for number in range(300):
            felix.working().put(str(number), number)
        items = felix.lattice().items
        assert (len(items), items[0].ref) == (256, "109")
        with fails_with("memory_lattice_exceeds_max_items"):
            felix.lattice(window=193)


def test_lattice_over_its_byte_cap_fails_and_announces_nothing(store, felix):
    felix.record("custom")
    size = len(rfc8785.dumps(felix.lattice().to_dict()))
    felix.lattice(max_bytes=size)
    with fails_with("memory_lattice_exceeds_max_bytes"):
        felix.lattice(max_bytes=size - 1)
    assert len(payloads(store, "memory_lattice_built")) == 2


def test_lattice_needs_a_source(felix):
    felix.record("custom")
    with fails_with("memory_lattice_source_missing"):
        felix.lattice("stranger")


def test_lattice_is_not_built_from_a_damaged_episode(felix, sql):
    felix.record("custom")
    sql("UPDATE mv_bodies SET sealed = receipt")
    with fails_with("memory_lattice_build_failed", IntegrityError):
        felix.lattice()


def test_unusable_lattice_settings_are_refused(felix, configured):
    for lattice in ({"max_items": 0}, {"max_items": "many"}, {"enabled": 1}, {"max_size": 9}, True):
        with fails_with("memory_lattice_config_invalid"):
            configured(lattice=lattice)
    for window in (0, "5", 2.5, True):
        with fails_with("memory_lattice_config_invalid"):
            felix.lattice(window=window)


def test_configuration_that_cannot_be_read_or_parsed_opens_no_store(tmp_path):
    config = tmp_path / "settings.toml"
    with fails_with("memory_config_read_failed"):
        memvouch.open(tmp_path / "store", config=config)
    config.write_text("[agents.working\n")
    with fails_with("memory_config_invalid"):
        memvouch.open(tmp_path / "store", config=config)
    assert not (tmp_path / "store").exists()

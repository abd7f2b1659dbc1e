import csv
import io
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import memvouch
from memvouch.exchange import ImportReport, export_file, export_lines, import_files
from memvouch.exchange.writers import escaped, unescaped
from tests.exchange.exports import exported

KEPT = ("text", "at", "speaker", "thread", "key", "metadata", "pinned", "about", "version")
HOSTILE = [
    *(
        "=1+1",
        " \t@SUM(A1)",
        "+1",
        "-1",
        "'quoted",
        "a;=1+1",
        'a;"=1',
        "a\r=1\r\n- b\n",
        "\n＝1",
        "Total",
        "\ufeffa\x00",
    ),
    *("![x](http://example.com/x)", "<script>1</script>", "```\n# Heading\n````", "` <b> `"),
]


@pytest.fixture
def elsewhere():
    with memvouch.open(":memory:", embedder="none") as store:
        yield store


def histories(actor):
    return [
        [[getattr(version, name) for name in KEPT] for version in (memory, *actor.history(memory.memory_id))]
        for memory in actor.memories()
    ]


def test_an_export_imports_with_every_version(store, ana, elsewhere):
    for _ in range(2):
        ana.remember("ok", thread="t", speaker="Ben", at="2020-01-01T10:00+02:00", metadata={"n": [1, 2.5]})
    ana.remember("I work at Birch", key="job", at="2020-04-01")
    ana.remember("I work at Acme", key="job", at="2020-01-01")
    tea = ana.remember("Tea at four", pinned=True, about=["ben"], at="2020-01-01")
    ana.update(tea.memory_id, "Tea at five", metadata={"moved": True})
    ana.remember("Tea at five", dedupe=False)

    assert import_files(elsewhere, exported(store), actor="cy") == ImportReport(stored=5)
    assert histories(elsewhere.actor("cy")) == histories(ana)
    assert import_files(elsewhere, exported(store), actor="cy") == ImportReport(repeated=5)
    assert histories(elsewhere.actor("cy")) == histories(ana)


def test_a_later_export_adds_only_the_newer_versions(store, ana, elsewhere):
    tea = ana.remember("Tea at four").memory_id
    ana.remember("I work at Acme", key="job")
    import_files(elsewhere, exported(store), actor="ana")
    ana.update(tea, "Tea at five")
    ana.remember("I work at Birch", key="job")
    import_files(elsewhere, exported(store), actor="ana")
    assert histories(elsewhere.actor("ana")) == histories(ana)


def test_erasure_still_follows_lineage_after_an_import(store, ana, elsewhere):
    source = ana.remember("I moved to Oslo", thread="t").memory_id
    ana.remember("Ana lives in Oslo", derived_from=[source])
    import_files(elsewhere, exported(store), actor="ana")
    assert elsewhere.actor("ana").forget(thread="t").count == 2

    ana.remember("Ana lives in Norway", derived_from=[source])
    assert import_files(elsewhere, exported(store), actor="ana") == ImportReport(erased=3)


def test_a_stores_own_export_neither_doubles_nor_revives(store, ana):
    ana.remember("keep", thread="t")
    erased = ana.remember("erase", thread="t").memory_id
    backup = exported(store)
    ana.forget(erased)
    assert import_files(store, backup, actor="ana") == ImportReport(repeated=1, erased=1)
    store.spaces.create("shared:home", ["ben"])
    backup.seek(0)
    assert import_files(store, backup, actor="ben", space="shared:home") == ImportReport(stored=1, erased=1)
    assert [memory.text for memory in ana.memories()] == ["keep"]


def test_a_person_gets_all_their_data_and_nobody_elses(store, ana, ben, elsewhere):
    store.spaces.create("shared:home", ["ana", "ben"])
    ana.remember("mine")
    ana.remember("mine, shared", space="shared:home")
    ben.remember("about her", about=["ana"])
    ben.remember("his, shared", space="shared:home")
    ben.remember("his")

    lines = list(export_lines(store, "ana"))
    assert [line["text"] for line in lines if "text" in line] == ["mine", "mine, shared", "about her"]
    spaces = [(line["space_id"], line["members"]) for line in lines if line.get("record") == "space"]
    assert spaces == [("shared:home", {"ana": "write"})]
    assert all(memvouch.verify_receipt(line["receipt"], store.public_key) for line in lines if "text" in line)

    elsewhere.spaces.create("shared:home", ["cy"])
    report = import_files(elsewhere, exported(store), actor="ana")
    assert (report.stored, report.moved, report.left_out) == (3, 2, {"memberships": 1})
    assert {memory.space_id for memory in elsewhere.actor("ana").memories()} == {"personal:ana"}


@pytest.mark.parametrize("format", ["jsonl", "csv"])
@pytest.mark.parametrize("own_first", [True, False])
def test_two_memories_with_one_key_both_arrive(store, ana, elsewhere, format, own_first):
    store.spaces.create("shared:home", ["ana"])
    elsewhere.spaces.create("shared:home", ["ben"])
    for space in [None, "shared:home"][:: 1 if own_first else -1]:
        ana.remember("The home code" if space else "My code", key="door", space=space)
    for expected in ((2, 0), (0, 2)):
        report = import_files(elsewhere, exported(store, format), actor="ana")
        assert (report.stored, report.repeated) == expected
    arrived = {m.text: (m.key, m.metadata) for m in elsewhere.actor("ana").memories()}
    assert arrived == {"My code": ("door", {}), "The home code": (None, {"key": "door"})}


def test_a_shared_memory_goes_to_its_space_where_that_exists(store, ana, elsewhere):
    for each in (store, elsewhere):
        each.spaces.create("shared:home", ["ana"])
    ana.remember("The key is in the pot", space="shared:home")
    import_files(elsewhere, exported(store), actor="ana")
    assert [memory.space_id for memory in elsewhere.actor("ana").memories()] == ["shared:home"]


def test_an_import_does_not_lengthen_a_life(open_store, elsewhere):
    yesterday = datetime.now(UTC) - timedelta(days=1)
    store = open_store(embedder="none", clock=lambda: yesterday)
    store.actor("ana").remember("over", ttl=timedelta(hours=1))
    store.actor("ana").remember("not yet", ttl=timedelta(days=3))

    assert import_files(elsewhere, exported(store), actor="ana") == ImportReport(stored=1, left_out={"expired": 1})
    [memory] = elsewhere.actor("ana").memories()
    assert abs(memory.expires_at - (yesterday + timedelta(days=3))) < timedelta(minutes=1)


def test_a_missing_space_is_made_for_the_importer_alone(store, ana, elsewhere):
    store.spaces.create("shared:home", ["ana", "ben"])
    ana.remember("The key is in the pot", space="shared:home")
    assert import_files(elsewhere, exported(store), actor="ana", dry_run=True).moved == 0
    assert "shared:home" not in elsewhere.spaces.list()
    import_files(elsewhere, exported(store), actor="ana")
    assert next(elsewhere.actor("ana").memories()).space_id == "shared:home"
    assert elsewhere.spaces.members("shared:home") == {"ana": "write"}


def test_a_missing_space_keeps_its_policy_and_the_importers_role(store, ana, elsewhere):
    store.spaces.create("shared:till", ["ana"], obligations=["mask:pii:email"], default_redaction=False)
    ana.remember("Test card 4111 1111 1111 1111", space="shared:till")
    store.spaces.add_member("shared:till", "ana", "read")
    assert import_files(elsewhere, exported(store), actor="ana") == ImportReport(stored=1)
    assert elsewhere.spaces.get("shared:till").policy == store.spaces.get("shared:till").policy
    assert elsewhere.spaces.members("shared:till") == {"ana": "read"}
    assert histories(elsewhere.actor("ana")) == histories(ana)

    elsewhere.spaces.delete("shared:till")
    assert import_files(elsewhere, exported(store), actor="ana").erased == 1
    assert "shared:till" not in elsewhere.spaces.list()


def test_authors_are_kept_when_asked_for(store, ana, ben, elsewhere):
    store.spaces.create("shared:home", ["ana", "ben"])
    ana.remember("hers, shared", space="shared:home")
    ben.remember("his, shared", space="shared:home", about=["ana"])
    ben.remember("his", about=["ana"])
    assert "--users separate" in import_files(elsewhere, exported(store), actor="ana", dry_run=True).notes[0]
    assert import_files(elsewhere, exported(store), actor="ana", users="separate") == ImportReport(stored=3)
    assert elsewhere.spaces.members("shared:home") == {"ana": "write"}  # Her export does not say who else is one.
    memories = (memory for actor in ("ana", "ben") for memory in elsewhere.actor(actor).memories())
    assert sorted((memory.text, memory.author, memory.space_id) for memory in memories) == [
        ("hers, shared", "ana", "shared:home"),
        ("his", "ben", "personal:ben"),
        ("his, shared", "ben", "shared:home"),
    ]


def test_erasure_reaches_an_imported_wording_and_leaves_the_fact_that_it_repeated(elsewhere):
    with memvouch.open(":memory:", embedder="none", config={"dedupe": {"strategy": "keep_first"}}) as store:
        store.actor("ana").remember("Tea at five")
        store.actor("ana").remember("Tea at five", about=["ben"])
        assert import_files(elsewhere, exported(store), actor="ana") == ImportReport(stored=1)
    [memory] = elsewhere.actor("ana").memories()
    assert [each.about for each in elsewhere.actor("ana").history(memory.memory_id)] == [(), ("ben",)]
    elsewhere.forget_actor("ben")
    assert elsewhere.actor("ana").history(memory.memory_id) == [memory]


def test_what_came_in_an_envelope_carries_over(store, elsewhere):
    intent = {"content": "A walk", "context": {"place": "park"}, "attachments": [{"kind": "photo"}]}
    intent["temporal"] = {"duration_minutes": 45}
    store.write({"actor": {"person_id": "ana"}, "write_intent": intent, "salience": {"priority": 0.9}})
    import_files(elsewhere, exported(store), actor="ana")
    [memory] = elsewhere.actor("ana").memories()
    assert (memory.context, memory.attachments) == ({"place": "park"}, ({"kind": "photo"},))
    assert (memory.duration_minutes, memory.salience) == (45, {"priority": 0.9})
    assert [memory] == list(store.actor("ana").memories())


def test_the_lines_are_the_records_of_export_actor(store, ana, ben):
    store.spaces.create("shared:home", ["ana", "ben"])
    first = ana.remember_many({"text": f"note {n}", "thread": "t"} for n in range(70))[0]
    ana.update(first.memory_id, "changed")
    ana.update(ben.remember("his", space="shared:home").memory_id, "hers")
    ben.update(ben.remember("about her", about=["ana"]).memory_id, "still about her")
    lines = (each for line in export_lines(store, "ana") for each in (line, *line.get("other_versions", ())))
    assert sorted(line["receipt"]["seq"] for line in lines if "receipt" in line) == [
        record.receipt.seq for record in store.export_actor("ana").records
    ]


def remember_hostile(actor):
    for text in HOSTILE:
        actor.remember(text, speaker=text, key=text, metadata={"note": text}, pinned=True, about=["ben"])


def test_csv_holds_no_formula_and_imports_as_it_was(store, ana, elsewhere):
    remember_hostile(ana)
    table = exported(store, "csv").read().decode("utf-8-sig")
    for separator in ",;\t":
        cells = [cell for row in csv.reader(io.StringIO(table, newline=""), delimiter=separator) for cell in row]
        assert [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@＝"))] == []
    assert import_files(elsewhere, exported(store, "csv"), actor="ana") == ImportReport(stored=len(HOSTILE))
    assert histories(elsewhere.actor("ana")) == histories(ana)
    assert import_files(store, exported(store, "csv"), actor="ana") == ImportReport(repeated=len(HOSTILE))


@pytest.mark.parametrize("unseen", ["\0", "\x01", "\u200b", "\ufeff"])
def test_a_formula_cannot_hide_behind_a_character_that_a_spreadsheet_drops(unseen):
    cell = f"{unseen}=1;{unseen} @A"
    assert (escaped(cell), unescaped(escaped(cell))) == (f"'{unseen}=1;'{unseen} @A", cell)


def test_a_csv_export_is_known_however_its_header_is_spelled(store, ana, elsewhere):
    ana.remember("Tea")
    header, rows = exported(store, "csv").read().split(b"\n", 1)
    import_files(elsewhere, io.BytesIO(header.replace(b"_", b" ").title() + b"\n" + rows), actor="ana")
    assert list(elsewhere.actor("ana").memories()) == list(ana.memories())


def test_a_csv_export_with_one_column_spelled_two_ways_is_refused(store, ana, elsewhere):
    ana.remember("Tea")
    header, row = exported(store, "csv").read().splitlines()
    with pytest.raises(memvouch.InvalidInput, match="Two columns"):
        import_files(elsewhere, io.BytesIO(header + b",Space Id\n" + row + b",shared:home"), actor="ana")


@given(st.text("='\";\t\r\n a-"))
def test_escaping_a_cell_can_be_undone(cell):
    assert unescaped(escaped(cell)) == cell


def test_in_markdown_what_users_wrote_stays_text(store, ana):
    remember_hostile(ana)
    tokens = MarkdownIt().parse(exported(store, "markdown").read().decode())[1:]
    assert {child.type for token in tokens for child in token.children or ()} == {"text", "code_inline"}
    assert sum(token.type == "heading_open" for token in tokens) == 1 + len(HOSTILE)
    assert [token.content for token in tokens if token.type == "fence"][-4:] == [f"{text}\n" for text in HOSTILE[-4:]]
    with pytest.raises(memvouch.InvalidInput, match="for reading"):
        import_files(store, exported(store, "markdown"), actor="ana")


def test_a_files_name_gives_its_format(store, ana, tmp_path):
    ana.remember("Tea")
    assert export_file(store, tmp_path / "ana.CSV", actor="ana") == 1
    assert (tmp_path / "ana.CSV").read_bytes() == exported(store, "csv").read()

"""Someone with the database and no key cannot make a read miss, go back or revive anything: it is right, or refused."""

import random
from contextlib import contextmanager, suppress
from datetime import timedelta

import pytest

import memvouch
from memvouch import Denied, IntegrityError, MemvouchError
from memvouch.agents.turns.records import OpeningBody
from memvouch.storage.schema import table_names
from tests.support.checks import raises, texts
from tests.support.embedders import WordHashes

ROWS_OF_AN_EPISODE = ("mv_episodes", "mv_bodies", "mv_vectors")


@pytest.fixture
def store(open_store):
    return open_store(embedder="none")


@pytest.fixture
def fresh(location, clock):
    """Gives a handle with no caches, as a process that has just started has."""
    return lambda: memvouch.open(location, embedder="none", clock=clock)


def rows_of(sql, *tables):
    return {table: sql(f"SELECT * FROM {table}") for table in tables}


def put_back(sql, rows):
    for table, earlier in rows.items():
        sql(f"DELETE FROM {table}")
        for row in earlier:
            sql(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", *row)


def delete_its_rows(sql, *seqs):
    for table in ROWS_OF_AN_EPISODE:
        sql(f"DELETE FROM {table} WHERE {among(seqs)}")


def change_its_kind(sql, *seqs):
    sql(f"UPDATE mv_episodes SET kind = 'profile' WHERE {among(seqs)}")


def change_its_tags(sql, *seqs):
    """Without the key nobody can tell which node has them."""
    assert sql("DELETE FROM mv_nodes WHERE tree = 'lookups' RETURNING id")


def among(seqs):
    return f"seq IN ({', '.join(map(str, seqs))})"


HIDING = [delete_its_rows, change_its_kind, change_its_tags]


def write_on(store, count=8):
    store.actor("ana").remember_many({"text": f"Line {number}", "thread": "chat"} for number in range(count))


@pytest.mark.parametrize("later", [8, 80], ids=["in rows", "in a segment"])
@pytest.mark.parametrize("hide", HIDING)
def test_a_hidden_memory_or_newest_version_is_refused(store, ana, fresh, sql, hide, later):
    ana.remember("Dose is 10 mg", key="dose")
    newest, lone = ana.remember("Dose is 5 mg", key="dose"), ana.remember("Allergic to penicillin")
    write_on(store, later)

    hide(sql, newest.receipt.seq, lone.receipt.seq)

    for read in (
        lambda ana: ana.get(key="dose"),
        lambda ana: ana.get(newest.memory_id),
        lambda ana: ana.get(lone.memory_id),
        lambda ana: ana.history(key="dose"),
        lambda ana: ana.recall("dose"),
        lambda ana: ana.recall("penicillin"),
        lambda ana: ana.context("dose", max_tokens=300),
        lambda ana: list(ana.memories()),
    ):
        with fresh() as again, pytest.raises(IntegrityError):
            read(again.actor("ana"))
    with suppress(IntegrityError):
        assert ana.get(key="dose").text == "Dose is 5 mg"


def test_a_process_that_is_catching_up_refuses_what_was_hidden_meanwhile(store, ana, fresh, sql):
    ana.remember("Dose is 10 mg", key="dose")
    assert texts(ana.recall("dose")) == ["Dose is 10 mg"]
    with fresh() as other:
        newest = other.actor("ana").remember("Dose is 5 mg", key="dose")
        write_on(other)
    delete_its_rows(sql, newest.receipt.seq)
    with raises(IntegrityError, "episode_not_found"):
        ana.recall("dose")


@pytest.mark.parametrize("hide", HIDING)
def test_a_hidden_removal_gives_no_access_back(store, ana, fresh, sql, hide):
    store.spaces.create("shared:home", members=["ana", "ben"])
    store.spaces.remove_member("shared:home", "ben")
    removal = store.checkpoint().seq
    ana.remember("For members", space="shared:home")
    write_on(store)

    hide(sql, removal)

    with fresh() as again, pytest.raises(IntegrityError):
        again.actor("ben").recall("members")


def test_a_hidden_policy_lets_nothing_be_stored_unmasked(store, fresh, sql):
    store.spaces.set_policy("personal:ana", obligations=["mask:pii:email"])
    policy = store.checkpoint().seq
    write_on(store)
    delete_its_rows(sql, policy)
    with fresh() as again, pytest.raises(IntegrityError):
        again.actor("ana").remember("Write to kim@example.org")


def test_a_hidden_name_does_not_make_a_person_new(store, ana, fresh, sql):
    ana.remember("I like tea")
    sql("DELETE FROM mv_names")
    with fresh() as again, raises(IntegrityError, "name_changed"):
        again.actor("ana").recall("tea")


@pytest.mark.parametrize("lookups_too", [False, True])
def test_an_erased_record_that_is_put_back_is_refused(store, ana, fresh, sql, lookups_too):
    secret = ana.remember("I am expecting")
    write_on(store)
    before = rows_of(sql, "mv_bodies", "mv_tombstones", *["mv_nodes"] * lookups_too)
    ana.forget(secret.memory_id)

    put_back(sql, before)

    for read in (lambda ana: ana.get(secret.memory_id), lambda ana: ana.recall("expecting")):
        with fresh() as again, pytest.raises(IntegrityError):
            read(again.actor("ana"))


@pytest.mark.parametrize("hidden_meanwhile", [False, True])
def test_a_segment_from_before_an_erasure_is_not_searched(store, ana, fresh, sql, hidden_meanwhile):
    ana.remember("Dose is 10 mg", key="dose")
    secret = ana.remember("I am expecting")
    write_on(store, 80)
    before = rows_of(sql, "mv_segments")
    assert before["mv_segments"]
    if hidden_meanwhile:
        sql("DELETE FROM mv_segments")
    ana.forget(secret.memory_id)

    put_back(sql, before)

    with fresh() as again:
        assert [problem.code for problem in again.verify().problems] == ["index_changed"]
        assert texts(again.actor("ana").memories(kind="fact", limit=2, newest_first=True)) == ["Dose is 10 mg"]
        assert texts(again.actor("ana").recall("am I expecting a dose?", kind="fact", limit=1)) == ["Dose is 10 mg"]


def test_a_revoked_token_that_is_put_back_is_refused(store, sql):
    token = store.tokens.create("ana")
    before = rows_of(sql, "mv_tokens")
    store.tokens.revoke(token.token_id)

    put_back(sql, before)

    for read in (lambda: store.tokens.authenticate(token.secret), store.tokens.list):
        with raises(IntegrityError, "token_changed"):
            read()
    store.tokens.revoke(token.token_id)
    assert store.verify().ok


def test_a_token_cannot_be_hidden_from_whoever_would_revoke_it(store, sql):
    token = store.tokens.create("ana")
    before = rows_of(sql, "mv_tokens")
    sql("DELETE FROM mv_tokens")
    with raises(IntegrityError, "token_changed"):
        store.tokens.list()
    store.tokens.revoke(token.token_id)
    put_back(sql, before)
    with raises(IntegrityError, "token_changed"):
        store.tokens.authenticate(token.secret)


def test_a_running_process_refuses_a_database_from_before_anothers_revocation(store, fresh, sql):
    write_on(store)
    token = store.tokens.create("ana")
    before = rows_of(sql, *table_names())
    with fresh() as other:
        other.tokens.revoke(token.token_id)

    put_back(sql, before)

    for call in (lambda: store.tokens.authenticate(token.secret), lambda: write_on(store), fresh):
        with raises(IntegrityError, "chain_rolled_back"):
            call()


@pytest.mark.parametrize("frames_before", [0, 1])
def test_frames_that_are_taken_away_or_put_back_are_refused(store, ana, sql, frames_before):
    ana.remember("I like tea")
    for _ in range(frames_before):
        ana.recall("tea")
    store.flush()
    before = rows_of(sql, "mv_frame_shelves", "mv_frame_blocks")
    ana.recall("tea")
    store.flush()

    put_back(sql, before)

    with raises(IntegrityError, "frames_changed"):
        list(ana.frames.history())
    assert [problem.code for problem in store.verify().problems] == ["frames_changed"]


def test_an_erasure_is_refused_rather_than_miss_what_was_derived(store, ana, fresh, sql):
    source = ana.remember("I am expecting in June")
    derived = ana.remember("Ana needs leave", derived_from=[source.memory_id])
    write_on(store)
    delete_its_rows(sql, derived.receipt.seq)
    with fresh() as again, pytest.raises(IntegrityError):
        again.actor("ana").forget(source.memory_id)


def test_a_token_whose_row_is_gone_is_not_taken_for_a_wrong_one(store, sql):
    token = store.tokens.create("ana")
    sql("DELETE FROM mv_tokens")
    with raises(IntegrityError, "token_changed"):
        store.tokens.authenticate(token.secret)


def test_verify_reports_a_body_that_was_given_to_an_erasure(store, ana, sql):
    erasure = ana.forget(ana.remember("I am expecting").memory_id).receipt.seq
    sql("INSERT INTO mv_bodies VALUES ('default', ?, ?, ?)", erasure, b"body", b"receipt")
    assert not store.verify().ok


def test_an_open_turn_cannot_be_hidden(store, felix, fresh, sql):
    turn = felix.turn(user="ana", text="What is my dose?")
    write_on(store)
    sql("UPDATE mv_episodes SET kind = 'profile' WHERE kind = ?", OpeningBody.kind)
    with fresh() as again, suppress(IntegrityError):
        assert [buffer.context_id for buffer in again.agent("felix").open_buffers()] == [turn.context_id]


# An older database, made to pass the anchor


def test_an_older_database_is_refused_under_another_store_id(store, ana, fresh, sql):
    ana.remember("I am expecting")
    before = rows_of(sql, *table_names())
    ana.forget(where={})
    store.close()

    put_back(sql, before)
    sql("UPDATE mv_store SET store_id = ?", "0" * 24)

    with pytest.raises(IntegrityError), fresh() as again:
        assert texts(again.actor("ana").memories()) == []


def test_an_emptied_database_is_refused_under_another_store_id(store, ana, fresh, sql):
    ana.remember("I like tea")
    store.close()

    put_back(sql, {table: [] for table in table_names() if table != "mv_store"})
    sql("UPDATE mv_store SET store_id = ?", "0" * 24)

    with pytest.raises(IntegrityError), fresh() as again:
        assert texts(again.actor("ana").memories()) == ["I like tea"]


def test_a_running_process_refuses_a_database_from_before_its_own_last_commit(store, sql):
    store.actor("ana").remember("I like tea")
    store.flush()
    before = rows_of(sql, *table_names())
    token = store.tokens.create("ana")

    put_back(sql, before)

    with suppress(IntegrityError):
        assert [each.token_id for each in store.tokens.list()] == [token.token_id]


@pytest.mark.local
def test_a_database_from_before_a_restore_is_refused_with_one_newer_header(store, ana, fresh, sql, location, tmp_path):
    secret = ana.remember("I am expecting")
    store.backup(tmp_path / "backup")
    store.actor("ben").remember_many({"text": f"Line {number}", "thread": "chat"} for number in range(8))
    before = rows_of(sql, *table_names())
    memvouch.restore(tmp_path / "backup", location, replace=True)
    last = ana.forget(secret.memory_id).receipt.seq
    [(header,)] = sql("SELECT header FROM mv_episodes WHERE seq = ?", last)
    store.close()

    put_back(sql, before)
    sql("UPDATE mv_episodes SET header = ? WHERE seq = ?", header, last)

    with pytest.raises(IntegrityError), fresh() as again:
        assert texts(again.actor("ana").memories()) == []


@pytest.mark.parametrize("zone", ["Pacific/Kiritimati", "Nowhere/Land"])
def test_the_stores_time_zone_cannot_be_changed(store, ana, fresh, sql, zone):
    ana.remember("I like tea")
    sql("UPDATE mv_store SET timezone = ?", zone)
    with suppress(IntegrityError), fresh() as again:
        assert again.config.timezone == "UTC"


# Vectors, with the default model

PET, BY_MEANING = "My puppy is called Rex", "Which animal do I own?"
CHORES = [f"Invoice {number} is due on Friday" for number in range(3)]


def best(open_store):
    return open_store().actor("ana").recall(BY_MEANING, limit=1, record=False)


def test_a_changed_vector_hides_no_memory(open_store, sql):
    ana = open_store().actor("ana")
    pet = ana.remember(PET)
    ana.remember_many({"text": text, "dedupe": False} for text in CHORES)
    assert texts(best(open_store)) == [PET]

    sql("UPDATE mv_vectors SET epoch = 7 WHERE seq = ?", pet.receipt.seq)

    with suppress(IntegrityError):
        assert texts(best(open_store)) == [PET]


def test_a_vector_that_was_changed_for_a_while_leaves_no_mark_on_a_segment(open_store, sql):
    store = open_store()
    pet = store.actor("ana").remember(PET)
    sql("UPDATE mv_vectors SET epoch = epoch + 7 WHERE seq = ?", pet.receipt.seq)
    with suppress(IntegrityError):
        store.actor("ana").remember_many({"text": f"Invoice {number}", "dedupe": False} for number in range(80))
    sql("UPDATE mv_vectors SET epoch = epoch - 7 WHERE seq = ?", pet.receipt.seq)
    store.maintain()

    assert store.verify().ok
    assert best(open_store).degraded == ()


def test_vectors_that_are_taken_from_under_a_segment_are_made_again_while_others_are_awaited(open_store, sql):
    store = open_store(embedder=WordHashes())
    store.actor("ana").remember_many({"text": f"Invoice {number}", "dedupe": False} for number in range(80))
    store.maintain()
    open_store(embedder="none").actor("ben").remember("This awaits the model")
    assert sql("SELECT entries FROM mv_segments") == [(80,)]

    sql("DELETE FROM mv_vectors WHERE seq <= 3")
    open_store(embedder=WordHashes()).actor("ana").recall("invoice")

    assert sql("SELECT count(*) FROM mv_vectors WHERE seq <= 3") == [(3,)]


def test_vectors_that_are_taken_away_hide_no_memory(open_store, sql):
    ana = open_store().actor("ana")
    ana.remember(PET)
    ana.remember_many({"text": f"Invoice {number}", "dedupe": False} for number in range(300))

    put_back(sql, {"mv_vectors": [], "mv_segments": []})

    with suppress(IntegrityError):
        assert texts(best(open_store)) == [PET]


@pytest.mark.local
def test_a_vector_from_before_a_restore_does_not_pass_for_a_newer_memorys(open_store, sql, location, tmp_path):
    store = open_store()
    ana = store.actor("ana")
    ana.remember(CHORES[0])
    store.backup(tmp_path / "backup")
    ana.remember_many({"text": "The tax rate for the quarter", "thread": "tax"} for _ in range(3))
    before = rows_of(sql, "mv_vectors")["mv_vectors"]
    memvouch.restore(tmp_path / "backup", location, replace=True)
    pet = ana.remember(PET)
    assert texts(best(open_store)) == [PET]

    [sealed] = [row[-1] for row in before if row[1] == pet.receipt.seq]
    sql("UPDATE mv_vectors SET sealed = ? WHERE seq = ?", sealed, pet.receipt.seq)

    assert not store.verify().ok
    store.rebuild()
    assert texts(best(open_store)) == [PET]


# An edit that lasts only for as long as an erasure


@pytest.mark.parametrize("step", [1, -1], ids=["sound", "hidden"])
def test_an_erasure_spares_no_quoting_reply_that_is_hidden_meanwhile(store, ana, felix, sql, step):
    secret = ana.remember("I am expecting a baby in June")
    with felix.turn(user="ana", text="What do you know about the baby?") as turn:
        turn.context(max_tokens=300)
        turn.reply("You said: I am expecting a baby in June")
    [(seq, sealed)] = sql(
        "SELECT seq, sealed FROM mv_bodies WHERE seq = (SELECT max(seq) FROM mv_episodes WHERE kind = 'memory')"
    )
    sql("UPDATE mv_bodies SET sealed = ? WHERE seq = ?", sealed[::step], seq)

    with suppress(IntegrityError):
        ana.forget(secret.memory_id)
    sql("UPDATE mv_bodies SET sealed = ? WHERE seq = ? AND sealed = ?", sealed, seq, sealed[::step])

    assert sum("June" in text for text in texts(ana.memories())) in (0, 2)  # Both went, or it was refused.


def test_an_erasure_spares_no_frames_that_are_hidden_meanwhile(store, ana, felix, sql):
    ana.remember("I like tea")
    with felix.turn(user="ana", text="What do I like?") as turn:
        turn.context(max_tokens=300)
        turn.reply("Tea.")
    store.flush()
    hidden = rows_of(sql, "mv_frame_shelves", "mv_frame_blocks")
    put_back(sql, dict.fromkeys(hidden, ()))

    store.forget_actor("ana")

    put_back(sql, hidden)
    with raises(IntegrityError, "frames_changed"):
        list(felix.frames.history())


# Any edit at all


def live_through(store, clock, sql):
    """Returns a token that is revoked, and every row that any table has had."""
    ana, felix, seen = store.actor("ana"), store.agent("felix"), {}

    def look():
        store.flush()
        for table, rows in rows_of(sql, *table_names()).items():
            seen.setdefault(table, {}).update(dict.fromkeys(rows))

    store.spaces.create("shared:home", members=["ana", "ben", "cy"])
    token = store.tokens.create("ben")
    ana.remember("Dose is 10 mg", key="dose", request_id="first")
    secret = ana.remember("I am expecting")
    store.actor("cy").remember("Cy has the keys", space="shared:home")
    felix.working("ana").put("topic", "tea")
    write_on(store, 64)
    look()
    ana.remember("Dose is 5 mg", key="dose")
    ana.remember("At a hotel", ttl=timedelta(days=1))
    store.spaces.remove_member("shared:home", "ben")
    ana.remember("For members", space="shared:home", pinned=True)
    felix.working("ana").put("topic", "figs")
    with felix.turn(user="ana", text="What is my dose?") as turn:
        turn.reply("Ask your doctor.")
    felix.turn(user="ana", text="One more thing")
    look()
    ana.forget(secret.memory_id)
    store.forget_actor("cy")
    store.tokens.revoke(token.token_id)
    clock.advance(days=2)
    look()
    return token, {table: list(rows) for table, rows in seen.items() if rows and table not in ("mv_store", "mv_outbox")}


def answers(store, token):
    ana, ben, felix = store.actor("ana"), store.actor("ben"), store.agent("felix")
    reads = {
        "all": lambda: list(ana.memories()),
        "recall": lambda: texts(ana.recall("dose expecting members keys hotel", record=False)),
        "key": lambda: ana.history(key="dose"),
        "removed": lambda: list(ben.memories()),
        "forgotten": lambda: list(store.actor("cy").memories()),
        "spaces": store.spaces.list,
        "actors": store.actors,
        "token": lambda: store.tokens.authenticate(token.secret),
        "requests": lambda: ana.used_request_ids(["first"]),
        "working": lambda: felix.working("ana").snapshot(),
        "turns": lambda: felix.get_recent_history("ana", None),
        "open turns": felix.open_buffers,
        "export": lambda: store.export_actor("ana"),
        "to forget": lambda: store.forget_actor("ana", dry_run=True).memory_ids,
    }
    found = {}
    for name, read in reads.items():
        try:
            found[name] = read()
        except Denied:
            found[name] = "denied"
        except IntegrityError:
            continue
    return found


@contextmanager
def edited(sql, rng, history):
    """Takes a row away, puts back one that has gone or changed, or gives a row a value from another."""
    table = rng.choice([*history, "mv_episodes", "mv_episodes", "mv_nodes"])
    before = rows_of(sql, table)
    columns = [row[0] for row in sql(COLUMNS[sql.args[0].startswith("postgres")], table)]
    row, other = rng.choice(history[table]), rng.choice(history[table])
    is_it = " AND ".join(f"{column} = ?" for column in columns[: KEY_LENGTHS.get(table, 2)])
    key = row[: KEY_LENGTHS.get(table, 2)]
    held = sql(f"DELETE FROM {table} WHERE {is_it} RETURNING *", *key)
    place = rng.randrange(len(key), len(row)) if len(key) < len(row) else 0
    replacement = rng.choice([[], [row], [(*row[:place], other[place], *row[place + 1 :])]])
    insert = f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})"
    for each in replacement:
        sql(insert, *each)
    yield table
    if table in ("mv_segments", "mv_nodes", "mv_heads"):
        put_back(sql, before)
    else:
        sql(f"DELETE FROM {table} WHERE {is_it}", *key)
        for each in held:
            sql(insert, *each)


COLUMNS = (
    "SELECT name FROM pragma_table_info(?)",
    "SELECT column_name::text FROM information_schema.columns "
    "WHERE table_schema = current_schema() AND table_name = ? ORDER BY ordinal_position",
)
KEY_LENGTHS = {
    "mv_heads": 1,
    "mv_keys": 3,
    "mv_nodes": 3,
    "mv_segments": 4,
    "mv_frame_blocks": 4,
}


@pytest.mark.slow
def test_after_any_edit_of_a_row_each_read_is_as_before_or_refused(store, fresh, clock, sql):
    token, history = live_through(store, clock, sql)
    honest, refused = answers(store, token), 0
    store.close()
    assert len(honest) == 14
    assert honest["token"] == "denied"
    rng, unedited = random.Random(1), rows_of(sql, "mv_heads", "mv_nodes", "mv_segments")
    for _ in range(60):
        with edited(sql, rng, history) as table:
            try:
                with fresh() as again:
                    found = answers(again, token)
            except MemvouchError as error:
                found = {}
                assert isinstance(error, IntegrityError), table  # noqa: PT017 - Most edits raise nothing.
        assert found == {name: honest[name] for name in found}, table
        refused += len(found) < len(honest)
        if rows_of(sql, "mv_heads") != {"mv_heads": unedited["mv_heads"]}:  # A read has packed a segment again.
            put_back(sql, unedited)
    assert refused > 20

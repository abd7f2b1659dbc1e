"""A small store with every kind of record, and a reading of all that it holds.

python -m tests.compatibility.sample

That adds this format version's store to `stores/`. One that has been released is never made again.
"""

import json
import shutil
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import memvouch
from memvouch.exchange import export_file, import_files
from tests.support.clock import Clock
from tests.support.embedders import WordHashes

STORES = Path(__file__).with_name("stores")
IMPORTED = ("export.jsonl", "rows.csv", "notes.md")
NOW = datetime(2025, 6, 1, 12, tzinfo=UTC)
CONFIG = {"events": {"max_attempts": 1, "retention_days": 365}, "extraction": {"defer": True}}


def open_sample(location, clock=None, **options):
    return memvouch.open(location, embedder=WordHashes(dim=16), clock=clock or Clock(NOW), config=CONFIG, **options)


def contents(store):
    """Through the public interface. A later release may give more fields, and no fewer."""
    ana, felix, billing = store.actor("ana"), store.agent("felix"), store.agent("billing")
    turns = felix.get_recent_history("ana", None)
    found = {
        "public_key": store.public_key,
        "actors": {actor: store.export_actor(actor) for actor in store.actors()},
        "current": list(ana.memories()),
        "changed": list(store.actor("ben").memories()),
        "flagged": ana.flagged(),
        "spaces": store.spaces.list(),
        "tokens": store.tokens.list(),
        "events": store.events(),
        "sinks": store.outbox.sinks(),
        "dead_letters": store.outbox.dead_letters(),
        "pending_extractions": store.status().pending_extractions,
        "request_ids": ana.used_request_ids(["kept", "erased"]),
        "bootstrap": felix.bootstrap("ana"),
        "turns": turns,
        "seen": felix.context_of(turns[0].context_id).memory_ids,
        "open_turns": felix.open_buffers(),
        "working": felix.working("ana").snapshot(),
        "records": [felix.episodic(), felix.emotional(), felix.behavioral()],
        "handoffs": [felix.handoffs(), billing.inbox("ana")],
        "coverage": felix.frames.coverage(),
        "lift": list(felix.frames.lift()),
        "imported": list(store.actor("eve").memories()),
        "co_selection": billing.frames.compute_co_selection("entity-0", "entity-99"),
    }
    return json.loads(json.dumps(found, default=lambda value: value.to_dict()))


def build(folder):
    """Returns what a user would have kept outside the store."""
    clock = Clock(NOW - timedelta(days=40))
    with open_sample(folder, clock) as store:
        _frames(store, clock)
        store.backup(folder.with_name("backup"))
        with open_sample(folder, clock, tenant="acme") as acme:
            acme.actor("ana").remember("Another tenant's fact")
        store.delete_tenant(store.create_tenant("gone").tenant)
    memvouch.restore(folder.with_name("backup"), folder, replace=True)
    clock.now = NOW
    with open_sample(folder, clock) as store:
        receipt = _memories(store)
        _changes(store.actor("ben"))
        store.rotate_signing_key()
        store.rotate_master_key()
        _agents(store)
        _frames(store, clock)
        _a_large_block(store, clock)
        _imports(store, folder.parent)
        store.outbox.add_sink("broken", lambda event: 1 / 0, topic="token.created")
        secret = store.tokens.create("ana", rights=["admin"], label="laptop").secret
        store.tokens.revoke(store.tokens.create("ben").token_id)
        store.flush()
        store.maintain()
    with open_sample(folder, clock, extractor=lambda messages, related: 1 / 0) as store:
        store.actor("ana").remember("This awaits the extractor", thread="later")
    with open_sample(folder, clock) as store:
        kept = {"receipt": receipt.to_dict(), "checkpoint": store.checkpoint().to_dict(), "token": secret}
        return kept | {"contents": contents(store)}


def _memories(store):
    ana, ben = store.actor("ana"), store.actor("ben")
    store.spaces.create("shared:home", members=["ana", "ben", "cy"])
    store.spaces.remove_member("shared:home", "cy")
    store.spaces.set_policy("shared:home", obligations=["mask:pii:email"])
    ben.remember("The plumber is pat@example.com", space="shared:home", about=["ana"])
    saved = ana.remember("Mom's birthday is on March 3", metadata={"n": 2**70, "tags": ["家族"]}, request_id="kept")
    ana.remember("Mom's birthday is on March 3", metadata={"n": 2**70, "tags": ["家族"]})
    ana.remember("I work at Acme", key="job", at="2024-01-08T09:00:00+02:00")
    ana.remember("I work at Birch", key="job", at="2025-04-01")
    ana.remember("I am allergic to nuts", pinned=True, ttl=timedelta(days=9000), derived_from=[saved.memory_id])
    ana.remember("Card 4111 1111 1111 1111", obligations=["mask:no:such"])
    ana.remember_many({"text": f"Message {number}", "thread": "chat", "speaker": "ana"} for number in range(64))
    ana.forget(ana.remember("I am expecting", request_id="erased").memory_id)
    store.actor("dee").remember("Forget me")
    store.forget_actor("dee")
    intent = {"content": "A photo", "context": {"activity": "call"}, "attachments": [{"type": "image"}]}
    store.write({"actor": {"person_id": "ana", "device_id": "phone"}, "write_intent": intent})
    return saved.receipt


def _changes(ben):
    ghent = ben.remember("I live in Ghent", at="2021-05-01")
    ben.remember("I live in Leeds", at="2024-09-01", replaces=[ghent.memory_id])
    ben.update(ben.remember("I keep a flat in York").memory_id, additive=True)
    ben.update(ben.remember("The trip was to Graz", at="2025-05-01").memory_id, at="2025-02-01", corrects_date=True)
    ben.remember("On the third floor", key="desk")
    ben.remember("In the annex", key="desk", ttl="9000d")


def _agents(store):
    felix = store.agent("felix")
    felix.set_user_profile("ana", {"language": "en"})
    felix.working("ana").put("topic", {"name": "reunion"}, pinned=True)
    felix.record("interaction", {"channel": "chat"})
    felix.record_emotion((9000, 100, -200))
    felix.record_behavior("supportive", 0.8)
    with felix.turn(user="ana", text="When is Mom's birthday?") as turn:
        turn.context(max_tokens=300)
        turn.reply("On March 3.", atmosphere="warm", intent="plan a party")
    felix.outcome("success", frame_id=turn.frame_id, outcome_id="thanked")
    felix.turn(user="ana", text="One more thing")
    store.agent("billing").accept(felix.handoff("billing", reason="refund", user="ana", goal="Refund").handoff_id)
    felix.handoff("billing", reason="invoice", user="ana", open_items=["Send it"])


def _frames(store, clock):
    at = int(clock().timestamp() * 1000)
    for number in range(3):
        entities = [{"entity_id": "planner", "energy": 0.25 * number}, "critic"]
        store.emit("wm.emit", {"citizen_id": "felix", "timestamp_ms": at - number, "selected_entities": entities})
    store.agent("felix").outcome("failure", attributed_entities=["critic"], kind="review")


def _a_large_block(store, clock):
    """It is stored in parts, with bitsets for some of its entities."""
    at = int(clock().timestamp() * 1000)
    store.agent("billing").frames.backfill(
        {"citizen_id": "billing", "timestamp_ms": at - n, "selected_entities": [f"entity-{n % 99 + 1}", "entity-0"]}
        for n in range(2048)
    )


def _imports(store, folder):
    export, rows, notes = (folder / name for name in IMPORTED)
    with open_sample(":memory:") as elsewhere:
        with elsewhere.agent("otto").turn(user="eve", text="I keep bees") as turn:
            turn.context(max_tokens=300)
            turn.reply("How many hives?")
        elsewhere.actor("eve").remember("Three hives", key="hives")
        elsewhere.flush()
        export_file(elsewhere, export, actor="eve")
    rows.write_text("text,at\nHoney in June,2025-05-20\n")
    notes.write_text("# Bees\n\nThe queen is marked blue.\n")
    import_files(store, [export, rows], actor="eve")
    with notes.open("rb") as stream:  # A path would be kept, and name this machine's folders.
        import_files(store, stream, actor="eve", format="markdown")


def main():
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        (root / "expected.json").write_text(json.dumps(build(root / "store")), encoding="utf-8")
        with open_sample(root / "store") as store:
            target = STORES / f"format-{store.status().format_version}.tar.xz"
        if target.exists():
            raise SystemExit(f"{target} is there already.")
        manifest = root / "backup" / "backup.json"  # It names this machine's folders.
        neutral = {"path": "backup", "key_file": None, "place": ["store"]}
        manifest.write_text(json.dumps(json.loads(manifest.read_text()) | neutral))
        shutil.make_archive(str(target).removesuffix(".tar.xz"), "xztar", root, owner="root", group="root")


if __name__ == "__main__":
    main()

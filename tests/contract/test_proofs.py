import hashlib
import json
import random
import subprocess
import sys
from base64 import b64decode

import pytest
import rfc8785
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from hypothesis import given
from hypothesis import strategies as st

import memvouch
from memvouch import InvalidInput, verify_receipt
from memvouch.config import Config
from memvouch.engine import Engine
from memvouch.storage.location import Location
from memvouch.types.ids import Entropy
from tests.support.checks import raises, texts
from tests.support.clock import Clock
from tests.support.headers import header_fields


def test_a_receipt_fails_if_any_field_is_changed_added_or_dropped(store, ana):
    receipt = json.loads(json.dumps(ana.remember("Signed").receipt.to_dict()))
    assert verify_receipt(receipt, store.public_key)

    for field in receipt:
        assert not verify_receipt({**receipt, field: "changed"}, store.public_key)
        assert not verify_receipt({k: v for k, v in receipt.items() if k != field}, store.public_key)
    assert not verify_receipt({**receipt, "extra": 1}, store.public_key)
    for junk in (None, "text", [], {}, {"signature": 5}):
        assert verify_receipt(junk, store.public_key) is False
    assert verify_receipt(receipt, "not a key") is False


def test_a_receipt_can_be_checked_from_the_format_alone(store, ana):
    receipt = ana.remember("Signed").receipt.to_dict()
    signature = b64decode(receipt.pop("signature").removeprefix("ecdsa:"))
    point, endorsement = map(b64decode, receipt["certificate"].split("."))
    ecdsa = ec.ECDSA(hashes.SHA256())

    root = serialization.load_pem_public_key(store.public_key.encode())
    assert root.verify(endorsement, b"memvouch.certificate.v1:" + point, ecdsa) is None
    signing_key = ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), point)
    assert signing_key.verify(signature, rfc8785.dumps(receipt), ecdsa) is None


@pytest.fixture(scope="module")
def store_in_memory():
    with memvouch.open(":memory:", embedder="none") as store:
        yield store


@pytest.mark.slow
@given(person=st.text(min_size=1, max_size=20), device=st.text(min_size=1, max_size=20), confidence=st.floats(0, 1))
def test_receipts_verify_whatever_callers_put_in_them(store_in_memory, person, device, confidence):
    request = {
        "actor": {"person_id": person, "device_id": device},
        "write_intent": {"content": "x"},
        "provenance": {"confidence": confidence},
    }
    receipt = json.loads(json.dumps(store_in_memory.write(request)["memory_receipt"]))
    assert verify_receipt(receipt, store_in_memory.public_key)


def test_headers_are_canonical_and_hold_no_content_or_name(store, ana, sql):
    store.spaces.create("shared:zebra", members=["ana"])
    ana.forget(ana.remember("zebra", key="zebra", space="shared:zebra", about=["zebra"]).memory_id)

    for seq, stored in sql("SELECT seq, header FROM mv_episodes"):
        header = rfc8785.dumps(header_fields(stored))
        assert store.holds(seq, f"sha256:{hashlib.sha256(header).hexdigest()}")
        assert b"zebra" not in header
        assert b'"ana"' not in header


def test_equal_texts_have_unrelated_commitments(ana, ben):
    assert ana.remember("yes", thread="t").receipt.content_hash != ana.remember("yes", thread="t").receipt.content_hash


def test_equal_inputs_ids_and_salts_give_equal_hashes():
    class Seeded(Entropy):
        def __init__(self):
            self.random = random.Random(1).randbytes

    def run():
        with memvouch.Store(Engine(Location(), "default", "none", Config(), Clock(), Seeded())) as store:
            store.spaces.create("shared:home", members=["ana", "ben"])
            store.actor("ana").remember("One", key="k", request_id="r", space="shared:home")
            store.actor("ben").remember("Two", about=["ana"])
            store.forget_actor("ana")
            return store.checkpoint().episode_hash, store.public_key

    (first_hash, first_key), (second_hash, second_key) = run(), run()
    assert first_hash == second_hash
    assert first_key != second_key


def test_a_checkpoint_holds_as_the_ledger_grows(open_store, store, ana):
    empty = store.checkpoint()
    ana.remember("One")
    later = json.loads(json.dumps(store.checkpoint().to_dict()))
    ana.remember("Two")

    assert store.verify(empty).ok
    assert store.verify(later).ok
    for foreign in ({**later, "seq": 0}, open_store(tenant="other").checkpoint()):
        assert [problem.code for problem in store.verify(foreign).problems] == ["checkpoint_invalid"]
    with raises(InvalidInput, "invalid_checkpoint"):
        store.verify("checkpoint.json")


def test_rotating_the_signing_key_leaves_every_receipt_valid(open_store, store, ana):
    public_key, before = store.public_key, ana.remember("Before")
    key_id = open_store().rotate_signing_key()
    after = ana.remember("Later on")

    assert before.receipt.key_id != after.receipt.key_id == key_id
    assert open_store().public_key == public_key
    assert verify_receipt(before.receipt, public_key)
    assert verify_receipt(after.receipt, public_key)
    assert ana.receipts(before.memory_id) == [before.receipt]
    assert store.verify(before.receipt).ok


@pytest.mark.local
def test_a_receipt_reads_the_same_whatever_becomes_of_keys_names_and_other_spaces(open_store, store, ana, ben):
    store.spaces.create("shared:home", members=["ana", "ben"])
    store.spaces.create("shared:gone", members=["ana"])
    saved = ana.remember("Write to ana@example.com, pin 4111 1111 1111 1111", space="shared:home")
    ben.remember("We keep two goats", space="shared:home")

    store.rotate_signing_key()
    store.rotate_master_key()
    store.forget_actor("ben")
    store.spaces.delete("shared:gone")

    assert open_store().actor("ana").receipts(saved.memory_id) == [saved.receipt]


WITHOUT_RFC_6979 = """
import json, sys
from cryptography.hazmat.backends.openssl.backend import Backend
Backend.ecdsa_deterministic_supported = lambda self: False
import memvouch
print(memvouch.verify_receipt(json.loads(sys.argv[1]), sys.argv[2]))
try:
    memvouch.open(":memory:", embedder="none")
except memvouch.Unavailable as error:
    print(error)
"""


@pytest.mark.slow
def test_an_openssl_that_cannot_sign_says_what_to_install_and_still_checks_receipts(store_in_memory):
    receipt = json.dumps(store_in_memory.actor("ana").remember("Signed").receipt.to_dict())
    command = [sys.executable, "-c", WITHOUT_RFC_6979, receipt, store_in_memory.public_key]
    verdict, error = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert verdict == "True"
    assert "pip install" in error


@pytest.mark.local
def test_after_rotation_the_old_master_key_opens_nothing(open_store, store, ana, ben):
    ana.remember("Before")
    other_tenant = open_store(tenant="other")
    other_tenant.actor("ana").remember("Elsewhere")
    key_file = store._engine.location.key_file
    old_key = key_file.read_bytes()

    open_store().rotate_master_key()
    ben.remember("After, by a handle that was already open")

    assert texts(open_store().actor("ana").memories()) == ["Before"]
    assert texts(open_store(tenant="other").actor("ana").memories()) == ["Elsewhere"]
    assert store.verify().ok
    key_file.write_bytes(old_key)
    with raises(memvouch.IntegrityError, "wrong_key"):
        open_store()

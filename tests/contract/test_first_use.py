import memvouch


def test_a_memory_is_found_proved_and_forgotten(store, ana):
    saved = ana.remember("Mom's birthday is on March 3", key="mom.birthday")
    ana.remember_many([{"text": f"Note {number} on the garden", "thread": "notes"} for number in range(70)])

    assert ana.recall("when is my mother's birthday?")[0].memory_id == saved.memory_id
    assert memvouch.verify_receipt(saved.receipt, store.public_key)
    assert ana.forget(saved.memory_id).count == 1
    assert saved.memory_id not in [hit.memory_id for hit in ana.recall("birthday")]
    assert store.verify(saved.receipt).problems == ()

"""A file that release 0.1 imported is recognised, although it is read differently now."""

import json

import pytest

from tests.exchange.samples import WHATSAPP, json_lines, load, node, texts

SAID = [{"role": "user", "name": "Kofi", "content": "No."}, {"type": "ai", "content": "No."}]
LATE = [
    {"speaker": "A", "text": "ok", "at": f"2025-03-04T10:0{at}Z"} for at in ("0:01", "0:00", "1:00", "0:59", "2:00")
]
MARKED = node(None, "assistant", "Mild.\ue206 \ue200navlist\ue202News\ue202turn0news1\ue201")
FILES = {
    "names": json_lines({"id": "c", "messages": SAID}),
    "no id": json_lines(*({"messages": [{"role": "user", "content": text} for text in (ask, "No.")]} for ask in "AB")),
    "order": json.dumps({"id": "c", "messages": LATE}),
    "column": "Notes,Created Time\nTea,5 March 2024\nMilk,6 March 2024\n",
    "marks": json.dumps([{"id": "c", "mapping": {"a": MARKED, "b": node("a", "user", "Thanks")}}]),
}
# The request ids that release 0.1 gave their rows.
IDS = {
    "names": ["b534d025bc5bab3d82b261ea043827b2:1", "5e1b6bcd38cadcf6d1c9560cc8fd5041:1"],
    "no id": [
        "d6fb8069598d6a6157c262aa2369491d:1", "56a6fb5b7d8d6b270523ab7de0a98b68:1",
        "eea02572006f5807867ffc06007781bc:1", "56a6fb5b7d8d6b270523ab7de0a98b68:2",
    ],
    "order": [
        *(f"f6532b80af6821367e7962d3c1ab6203:{number}" for number in (1, 2, 3)),
        "b5d87292e443cc34b9152b1efc4a3524:1", "86d5ef59fe17b247885cb79198a6a444:1",
    ],
    "column": ["5ddd345d233c21d32e7efa11826164b1:1", "c9dfcc1289db3217f9d2fd7267a96760:1"],
    "marks": ["596efe155fe5ffb87b1264cb289e890b", "f442281ba316de7660a96f3c4a6a09db"],
}  # fmt: skip


@pytest.mark.parametrize("name", FILES)
def test_its_rows_are_neither_doubled_nor_brought_back(scratch, name):
    ana = scratch.actor("ana")
    first, *others = (ana.remember("Old", request_id=f"import:{each}", dedupe=False) for each in IDS[name])
    ana.forget(first.memory_id)
    report = load(scratch, FILES[name])
    assert (report.erased, report.repeated, texts(scratch)) == (1, len(others), ["Old"] * len(others))


@pytest.mark.parametrize("name", FILES)
def test_a_new_store_takes_every_row(scratch, name):
    assert load(scratch, FILES[name]).stored == len(IDS[name])


def test_a_whatsapp_chat_that_was_read_as_prose_adds_only_its_later_messages(scratch):
    earlier = WHATSAPP + "13/04/2025, 14:32 - Kofi: A secret\n"
    load(scratch, earlier, format="text")
    scratch.actor("ana").forget(list(scratch.actor("ana").memories())[-1].memory_id)
    before = texts(scratch)
    report = load(scratch, earlier + "14/04/2025, 09:00 - Lena: New\n")
    assert (report.repeated, report.erased, texts(scratch)) == (3, 1, [*before, "New"])

"""WhatsApp's text export, from either kind of phone and in any locale."""

import pytest

import memvouch
from tests.exchange.samples import WHATSAPP, load, texts, zipped


def said(store):
    return [(m.speaker, m.text, f"{m.at:%F %R}") for m in store.actor("ana").memories()]


def test_a_chat_is_a_thread_with_speakers_and_times(scratch):
    assert load(scratch, WHATSAPP, "WhatsApp Chat with Kofi.txt").left_out == {"hidden": 1}
    ok = ("Lena", "ok", "2025-04-13 14:31")
    assert said(scratch) == [("Kofi", "Bring:\n\n- nuts\n2025-04-13 15:00", "2025-04-13 14:30"), ok, ok]
    assert {m.thread for m in scratch.actor("ana").memories()} == {"WhatsApp Chat with Kofi"}


@pytest.mark.parametrize(
    "start",
    [
        "4/13/25, 9:05\u202fPM -",
        "13/04/25, 9:05 pm -",
        "13.04.25, 21:05 -",
        "13.04.25, 9:05 abends -",
        "13/4/2025 9:05\xa0p.\xa0m. -",
        "13/04/2025, 9:05 at night -",
        "13-04-2025 21:05 -",
        "13/04/25 21.05 -",
        "13.4.2025 klo 21.05 -",
        "13. 4. 2025. 21:05 -",
        "2025-04-13, 21 h 05 -",
        "2025/4/13 晚上9:05 -",
        "2025. 4. 13. 오후 9:05 -",
        "13.04.2025 ÖS 9:05 -",
        "\u200f١٣\u200f/٤\u200f/٢٠٢٥، ٩:٠٥ م -",
        "[4/13/25, 9:05:59\u202fPM]",
        "[13.04.25, 21:05:59]",
        "[2025/04/13 午後9:05:59]",
    ],
)
def test_each_locales_time_is_read(scratch, start):
    load(scratch, f"{start} Kofi: Note: tea\r\n")
    assert said(scratch) == [("Kofi", "Note: tea", "2025-04-13 21:05")]


def test_the_order_of_day_and_month_comes_from_the_chat_or_is_asked_for(scratch):
    first = "03/04/25, 10:00 - Kofi: Tea\n"
    with pytest.raises(memvouch.InvalidInput, match=r"line 1: .*--date-order"):
        load(scratch, first)
    load(scratch, first + "26/04/25, 10:00 - Kofi: Milk\n")
    assert [at for _, _, at in said(scratch)] == ["2025-04-03 10:00", "2025-04-26 10:00"]


def test_a_time_that_cannot_be_read_is_refused_and_not_taken_for_text(scratch):
    with pytest.raises(memvouch.InvalidInput, match=r"line 2: .*not a readable time"):
        load(scratch, "13/04/25, 9:05 pm - Kofi: Tea\n13/04/25, 9:06 teatime - Kofi: Milk\n")


def test_androids_own_words_are_left_out(scratch):
    lines = [
        'Kofi changed the subject from "Trip" to "Trip: 2025"',
        "Kofi: <Medien ausgeschlossen>",
        "Kofi: IMG-20250413-WA0001.jpg (file attached)\nOur tent",
        "Kofi: This message was deleted",
        '~\u202fLena "Len" Ek: At six <This message was edited>',
        "Kofi: example.com (my site)\n[13/04/2025, 10:00:00] Lena: quoted",
    ]
    report = load(scratch, "".join(f"13/04/2025, 14:30 - {line}\n" for line in lines))
    assert report.left_out == {"attachments": 2, "hidden": 2}
    assert [each[:2] for each in said(scratch)] == [
        ("Kofi", "Our tent"),
        ('Lena "Len" Ek', "At six"),
        ("Kofi", lines[-1].removeprefix("Kofi: ")),
    ]


def test_an_iphones_own_words_are_left_out(scratch):
    chat = (
        "[13/04/25, 14:30:00] Trip: \u200eMessages and calls are end-to-end encrypted.\r\n"
        "\u200e[13/04/25, 14:30:01] Kofi: \u200eimage omitted\r\n"
        "\u200e[13/04/25, 14:30:02] Kofi: Our tent \u200e<attached: 00000035-PHOTO.jpg>\r\n"
        "[13/04/25, 14:30:03] \u202a~Lena\u202c: At six \u200e<Diese Nachricht wurde bearbeitet.>\r\n"
        "[13/04/25, 14:30:04] Kofi:\r\n"
    )
    report = load(scratch, zipped({"_chat.txt": chat, "00000035-PHOTO.jpg": ""}), "WhatsApp Chat - Trip.zip")
    assert report.left_out == {"attachments": 2, "empty": 1, "hidden": 1}
    assert [each[:2] for each in said(scratch)] == [("Kofi", "Our tent"), ("Lena", "At six")]
    assert {m.thread for m in scratch.actor("ana").memories()} == {"WhatsApp Chat - Trip"}


def test_the_end_of_summer_time_does_not_reorder_a_chat(scratch):
    load(scratch, "26/10/2025, 02:50 - Kofi: Still up?\n26/10/2025, 02:05 - Lena: Yes\n")
    assert said(scratch) == [("Kofi", "Still up?", "2025-10-26 02:05"), ("Lena", "Yes", "2025-10-26 02:05")]


def test_renaming_a_contact_brings_none_of_their_messages_again(scratch):
    load(scratch, WHATSAPP, "WhatsApp Chat with Lena.txt")
    scratch.actor("ana").forget(list(scratch.actor("ana").memories())[1].memory_id)
    report = load(scratch, WHATSAPP.replace("Lena", "Lena Ek").replace("Kofi", "Me"), "WhatsApp Chat with Lena Ek.txt")
    assert (report.stored, report.repeated, report.erased) == (0, 2, 1)


def test_an_export_that_starts_later_adds_only_what_is_new_to_the_same_thread(scratch):
    lines = [f"13/04/2025, 14:3{n} - Kofi: m{n}\n" for n in range(4)]
    load(scratch, "".join(lines[:3]), "Kofi.txt")
    load(scratch, "".join(lines[1:]), "Kofi (1).txt")
    assert [(m.thread, m.text) for m in scratch.actor("ana").memories()] == [("Kofi", f"m{n}") for n in range(4)]


def test_a_text_that_went_to_two_chats_in_one_minute_is_in_both(scratch):
    for name in ("Kofi", "Lena"):
        load(
            scratch,
            f"31/12/2024, 23:00 - {name}: From {name}\n31/12/2024, 23:59 - Ana: Happy new year\n",
            f"{name}.txt",
        )
    assert texts(scratch).count("Happy new year") == 2


def test_a_later_export_from_another_phone_adds_only_what_is_new(scratch):
    load(scratch, WHATSAPP, "a.txt")
    scratch.actor("ana").forget(list(scratch.actor("ana").memories())[1].memory_id)
    report = load(scratch, "".join(f"[4/13/25, 2:31:0{n} PM] Lena: ok\n" for n in range(3)), "b.txt")
    assert (report.erased, report.repeated, report.stored) == (1, 1, 1)


def test_a_chat_whose_spaces_an_editor_changed_is_the_same_chat(scratch):
    load(scratch, WHATSAPP)
    assert load(scratch, WHATSAPP.replace(" ", "\xa0").replace("\n", " \r\n")).repeated == 3


def test_chats_that_have_no_file_name_do_not_share_a_thread(scratch):
    for text in ("Tea", "Milk"):
        load(scratch, f"13/04/2025, 14:30 - Kofi: {text}\n")
    assert len({m.thread for m in scratch.actor("ana").memories()} - {None}) == 2


def test_a_diary_is_not_taken_for_a_chat(scratch):
    diary = ["2025-04-13 10:00 - Met the roofer", "2025-04-13 11:00 - Ran", "2025-04-13 12:00 - Lunch: soup"]
    load(scratch, "\n".join(diary), "diary.txt")
    assert texts(scratch) == diary

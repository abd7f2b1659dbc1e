"""Tables and JSON as people really save them."""

import json

import pytest

import memvouch
from memvouch.exchange import source
from memvouch.exchange.readers import json_stream
from tests.exchange.samples import TABLE, load, texts

ROWS = [
    {"text": "Zoë paid 12 €, in cash", "speaker": "Ana", "at": "2025-03-04T14:30Z", "metadata": {"tag": "money"}},
    {"text": 'She said "hi"\nand left', "speaker": "José", "at": "2025-03-25T09:00Z", "pinned": True},
]
MEANT = [
    ("Zoë paid 12 €, in cash", "Ana", "2025-03-04T14:30:00+00:00", False, {"tag": "money"}),
    ('She said "hi"\nand left', "José", "2025-03-25T09:00:00+00:00", True, {}),
]


def separated(by):
    return TABLE.replace(",", by).replace(f"€{by}", "€,")


def dated(first, second):
    return TABLE.replace("2025-03-04 14:30", first).replace("2025-03-25 09:00", second)


SAVED = {
    "clean": TABLE,
    **{encoding: TABLE.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-be")},
    **{f"ending {ending!r}": TABLE.replace("\n", ending) for ending in ("\r\n", "\r")},
    **{f"separator {by!r}": separated(by) for by in (";", "\t", "|", ", ")},
    "excel's unicode text": separated("\t").replace("\n", "\r\n").encode("utf-16"),
    "sep line": "sep=;\n" + separated(";"),
    "other names": TABLE.replace("text,speaker,date,pinned,tag", "CONTENT ,Sender,Created At,Pinned,TAG"),
    "padded cells": TABLE.replace("Ana", " Ana ").replace("money", "money\0\0"),
    "title": "Notes,,,,\n,,,,\n" + TABLE,
    "export details": "Exported by,Ana\nOn,Monday\n" + TABLE,
    "blank rows": TABLE.replace("money\n", "money\n\n  \n,,,,\n") + ",,,,\n\n",
    "empty last column": TABLE.replace("tag\n", "tag,\n").replace("money\n", "money,\n").replace("true,", "true,,"),
    "fenced": f"```csv\n{TABLE}```\n",
    "flags": TABLE.replace("false", "No").replace("true", "TRUE"),
    "day first": dated("04/03/2025 14:30", "25/03/2025 09:00"),
    "month first": dated("3/4/25 2:30 PM", "3/25/25 9:00 AM"),
    "weekdays": dated('"Tue, 04 Mar 2025 14:30:00 GMT"', "Tuesday 25 March 2025 9:00 a.m."),
    "serial dates": dated("45720.6041666667", "45741.375"),
    "unix times": dated("1741098600", "1742893200000"),
    "date and time": dated("2025-03-04,14:30", "2025-03-25,09:00").replace("date", "date,time"),
    **{
        f"time beside {day}": dated(f"{day},14:30", "2025-03-25,09:00").replace("date", "date,time")
        for day in ("45720", "20250304", "1741046400000", "2025-03-04 00:00:00")
    },
    "json": json.dumps(ROWS),
    "json indented": json.dumps(ROWS, indent=2, ensure_ascii=False).replace("\n", "\r\n"),
    "json wrapped": json.dumps({"version": 1, "memories": ROWS}, indent=1).encode("utf-16"),
    "json by hand": "// mine\n" + json.dumps(ROWS).replace('"text"', '"Content"')[:-1] + ",]",
    "json objects in a row": "\n".join(json.dumps(row, indent=0) for row in ROWS),
    "json lines with commas": "".join(json.dumps(row) + ",\n" for row in ROWS),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_file_saved_another_way_gives_the_same_memories(scratch, how):
    load(scratch, SAVED[how])
    memories = scratch.actor("ana").memories()
    assert [(m.text, m.speaker, m.at.isoformat(), m.pinned, m.metadata) for m in memories] == MEANT
    assert load(scratch, TABLE).repeated == 2


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (dated("04/03/2025", "05/03/2025"), r"line 2: .*--date-order"),
        (dated("04/03/2025", "25/03/2025") + "x,y,03/25/2025,,\n", r"line 2: .*--date-order"),
        ("id,kind,comment\n1,text,Tea\n2,note,Milk", r"line 1: .*--column text=NAME"),
        (dated("25-03-04", "25-03-25"), "line 2: .* March 25, 2004 or March 4, 2025. Pass --date-order dmy or ymd"),
        ("1,note,Tea\n2,fact,Milk", r"line 1: .*--column text=NAME"),
        ("Ana,note,Tea\n\nBen,note,Milk", r"line 1: .*--column text=NAME"),
        (",kind,comment\n0,note,Tea\n1,fact,Milk", r"line 1: .*--column text=NAME"),
        ("content,message\na,b", r"line 1: .*--column text=NAME"),
        ("text,tag,tag\na,b,c", "line 1: Two columns"),
        (TABLE + "Tea, black,Ana,,,x", "line 5: The row has 6 cells"),
        (TABLE + "Tea\n", "line 5: The row has 1 cell"),
        (TABLE + '"Tea,Ana,,,\nMilk,Ben,,,\n', "line 5: A quote is not closed"),
        (TABLE + ",Ana,,,", "line 5: The text is empty"),
        (TABLE + "Total,,,,12", "line 5: .*totals"),
        (dated("2025-03-04", "2025-03-25 9:00 IST"), "line 3: .*--column at="),
        (TABLE.replace("true", "maybe"), "line 3: pinned is neither"),
        ("text\nZoë\n".encode() + b"caf\xe9\n" + "José\n".encode(), r"line 3: .*--encoding"),
        ("text\nZoë\nJosé\n".encode() + b"caf\xe9", r"line 4: .*--encoding"),
    ],
    ids=range(18),
)
def test_doubt_names_the_line_and_the_way_out(scratch, table, message):
    with pytest.raises(memvouch.InvalidInput, match=message):
        load(scratch, table, "notes.csv")
    assert texts(scratch) == []


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Anna trinkt süßen Tee – „immer“", "cp1252"),
        ("Анна пьёт чай без сахара каждое утро, а вечером гуляет с собакой в парке.", "cp1251"),
        ("Příliš žluťoučký kůň úpěl ďábelské ódy, když jsme přišli domů.", "cp1250"),
        ("Mieszkam w Łodzi i piję herbatę", "cp1250"),
        ("Kraków jest piękny", "cp1250"),
        ("čaj", "cp1250"),
        ("Ana said Děkuji to the waiter", "cp1250"),
        ("Kiekvieną rytą aš geriu žaliąją arbatą ir skaitau laikraštį", "cp1257"),
        ("Každý večer šla žena se psem na procházku", "iso8859-2"),
        ("Anna trinkt süßen Tee und hört dabei Musik.", "mac-roman"),
        ("I don’t like tea, she said.", "cp1252"),
        ("да", "cp1251"),
        ("ışık", "cp1254"),
        ("私は毎朝お茶を飲みます。", "cp932"),
    ],
)
def test_a_code_page_that_is_plain_to_see_is_used_and_reported(scratch, text, encoding):
    assert encoding in load(scratch, text.encode(encoding), "a.txt").notes[0]
    assert texts(scratch) == [text]


@pytest.mark.parametrize("how", ["clean", "json indented"])
def test_accents_that_fit_several_code_pages_are_read_once_one_is_named(scratch, how):
    saved = SAVED[how].encode("cp1252")  # "Zoë" is "Zoė" in cp1257.
    with pytest.raises(memvouch.InvalidInput, match=r"--encoding .*cp1252"):
        load(scratch, saved)
    load(scratch, saved, encoding="cp1252")
    assert [(m.text, m.speaker) for m in scratch.actor("ana").memories()] == [meant[:2] for meant in MEANT]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("text\nDěkuji\n", "cp1250"), ("I met Ayşe in town", "cp1254"), ("Aš geriu arbatą", "cp1257")],
)
def test_a_close_guess_is_refused_and_the_right_encoding_is_among_those_named(scratch, text, encoding):
    with pytest.raises(memvouch.InvalidInput, match=f"--encoding .*{encoding}"):
        load(scratch, text.encode(encoding))
    assert texts(scratch) == []


def test_a_few_letters_that_show_no_code_page_are_refused(scratch):
    with pytest.raises(memvouch.InvalidInput, match="--encoding"):
        load(scratch, "茶".encode("gb18030"))


@pytest.mark.parametrize(
    ("table", "columns"),
    [
        ("id,kind,comment\n1,text,Tea", {"text": "Comment"}),
        ("1;x;Tea", {"text": "3"}),
        ("text,key\nTea,k", {"key": ""}),
    ],
)
def test_columns_can_be_chosen(scratch, table, columns):
    load(scratch, table, columns=columns)
    assert [(memory.text, memory.key) for memory in scratch.actor("ana").memories()] == [("Tea", None)]


def test_tables_without_quoting_keep_their_commas_and_quotes(scratch):
    load(scratch, "text\nTea, black\n", "a.csv")
    load(scratch, 'text\ttag\n"Hi" she said\tx\n', "a.tsv")
    assert texts(scratch) == ["Tea, black", '"Hi" she said']


@pytest.mark.parametrize("title", ["Notes,March 2025", "My notes, March 2025", "Notes,March 2025\n,", "Notes"])
def test_a_title_as_wide_as_the_table_is_not_its_header(scratch, title):
    load(scratch, f"{title}\nDate,Text\n2025-03-04,Tea\n", "a.csv")
    assert [(m.text, m.at.year) for m in scratch.actor("ana").memories()] == [("Tea", 2025)]


@pytest.mark.parametrize(
    ("table", "meant"),
    [
        ("text\nTea\nBuy paper, notes, pens", ["Tea", "Buy paper, notes, pens"]),
        ("content,type,channel\nTea,text,chat\nMilk,text,chat", ["Tea", "Milk"]),
        ("Notes\n\nText\nTea", ["Tea"]),
        ("text\nNote\n\nText", ["Note", "Text"]),
        ("#,note,2024\n1,Tea,x", ["Tea"]),
        ("| note | date |\n|---|:---|\n| Tea | 2025-03-04 |", ["Tea"]),
    ],
)
def test_a_row_is_not_taken_for_the_header(scratch, table, meant):
    load(scratch, table, "a.csv")
    assert texts(scratch) == meant


@pytest.mark.parametrize("name", ["a.txt", None])
@pytest.mark.parametrize(
    "prose",
    [
        "Likes tea\nNote, the door sticks\nAlso, the key is lost",
        "Note, the door sticks\nAlso, the key is lost",
        "Likes tea\n| note | date |\n| Rent | Monday |",
    ],
)
def test_prose_with_commas_is_not_taken_for_a_table(scratch, prose, name):
    load(scratch, prose, name)
    assert texts(scratch) == prose.splitlines()


def test_a_time_beside_a_date_that_has_its_own_is_metadata(scratch):
    load(scratch, "text,date,time\nRun,2025-03-04 14:30,0:45")
    assert [(m.at.hour, m.metadata) for m in scratch.actor("ana").memories()] == [(14, {"time": "0:45"})]


@pytest.mark.parametrize("none", ["NULL", "\\N", "NA", "nan", "#N/A"])
def test_a_word_for_no_value_is_not_a_key_that_rows_share(scratch, none):
    report = load(scratch, f"text,key,date,tag\nTea,{none},{none},{none}\n{none},{none},,")
    memories = [(m.text, m.key, m.metadata) for m in scratch.actor("ana").memories()]
    assert memories == [("Tea", None, {"tag": none}), (none, None, {})]
    assert f"<stream>: Took {none!r} under 'key' for an empty cell." in report.notes


@pytest.mark.parametrize("saved", ["text,user_id\nTea,7.0", '{"text": "Tea", "user_id": 7.0, "thread": 2.0}'])
def test_an_id_that_pandas_made_a_fraction_is_whole_again(scratch, saved):
    load(scratch, saved, users="separate")
    assert texts(scratch, "7") == ["Tea"]


@pytest.mark.parametrize(
    "saved",
    [
        '{"text":{"0":"Tea","1":"Milk"},"at":{"0":1709632800000,"1":1709719200000},"n":{"0":1.0,"1":null}}',
        '{"0":{"text":"Tea","at":1709632800000,"n":1.0},"1":{"text":"Milk","at":1709719200000,"n":null}}',
        '{"columns":["text","at","n"],"index":[0,1],"data":[["Tea",1709632800000,1.0],["Milk",1709719200000,null]]}',
        '{"text":{"1709632800000":"Tea","1709719200000":"Milk"},"n":{"1709632800000":1.0,"1709719200000":null}}',
    ],
    ids=["by column", "by index", "split", "an index of times"],
)
def test_a_table_that_pandas_saved_as_one_object_is_read(scratch, saved):
    load(scratch, saved)
    memories = [(m.text, f"{m.at:%F %R}", m.metadata) for m in scratch.actor("ana").memories()]
    assert memories == [("Tea", "2024-03-05 10:00", {"n": 1.0}), ("Milk", "2024-03-06 10:00", {})]


def test_a_bad_row_in_a_table_of_pandas_is_named(scratch):
    [bad] = load(scratch, '{"text":{"0":"Tea","7":null}}', skip_bad=True).bad_rows
    assert (bad.place, texts(scratch)) == ("<stream>, line 1, row '7'", ["Tea"])


@pytest.mark.parametrize("column", ["Created Time", "Created Date", "date_created", "Last edited time"])
def test_the_column_that_a_notes_app_dates_its_rows_by_is_used(scratch, column):
    report = load(scratch, f'Notes,{column}\nTea,"March 5, 2024 2:30 PM"\n')
    assert (report.undated, [f"{m.at:%F %R}" for m in scratch.actor("ana").memories()]) == (0, ["2024-03-05 14:30"])


@pytest.mark.parametrize("table", ["id,comment\n1,Tea\n2,Milk\n", 'Who;Comment\nAna;"Tea; hot"', "\tcomment\n0\tTea"])
def test_a_piped_table_with_no_text_column_is_not_taken_for_prose(scratch, table):
    with pytest.raises(memvouch.InvalidInput, match=r"line 1: .*--column text=NAME.*--format text"):
        load(scratch, table)


@pytest.mark.parametrize(
    "saved", ["text,day\nTea,\nMilk,2025-03-04", '[{"text": "Tea"}, {"text": "Milk", "day": 45720}]']
)
def test_a_chosen_column_that_no_row_has_is_refused(scratch, saved):
    with pytest.raises(memvouch.InvalidInput, match=r"line 1: .*--column at=NAME"):
        load(scratch, saved, columns={"at": "dya"})
    assert load(scratch, saved, columns={"at": "Day"}).stored == 2


def test_text_that_starts_like_json_is_refused_with_the_way_out(scratch):
    with pytest.raises(memvouch.InvalidInput, match=r"line 1: .*--format text"):
        load(scratch, '["Hamlet" is her favourite]', "a.txt")


def test_an_empty_file_is_pointed_out(scratch):
    with pytest.raises(memvouch.InvalidInput, match=r"a\.csv: The file is empty"):
        load(scratch, "", "a.csv")


def test_a_records_own_list_is_not_taken_for_records(scratch):
    load(scratch, '{"items": ["milk"], "text": "Shopping"}')
    assert [(m.text, m.metadata) for m in scratch.actor("ana").memories()] == [("Shopping", {"items": ["milk"]})]


@pytest.mark.parametrize("chunk", [1, 7, 40])
def test_json_is_the_same_wherever_it_is_cut(scratch, monkeypatch, chunk):
    monkeypatch.setattr(json_stream, "_CHUNK", chunk)
    rows = [{"text": f"{n} 😀\\" * n, "metadata": {"n": 10**n * 1.5, "t": True}} for n in range(1, 30)]
    report = load(scratch, json.dumps({"n": 1234567890, "results": [*rows, {"text": 1}]}, indent=1), skip_bad=True)
    assert [{"text": m.text, "metadata": m.metadata} for m in scratch.actor("ana").memories()] == rows
    assert report.bad_rows[0].place == f"<stream>, line {4 + 29 * 7}, item 30"


@pytest.mark.parametrize("start", ['[{"text": "', '{"text": "', 'text,tag\n"', ""])
def test_an_endless_record_is_refused(scratch, start):
    with pytest.raises(memvouch.InvalidInput, match="33,554,432 characters"):
        load(scratch, start + "a" * (source.LONGEST_RECORD + 1))


PRICED = json.dumps([{"text": "Tea", "speaker": "José", "at": "2025-03-14T10:11:12Z", "Price": 1.5, "paid": True}])


def test_json_that_went_through_a_spreadsheet_is_the_same_file(scratch):
    load(scratch, PRICED)
    assert load(scratch, "paid;price;at;speaker;text\nTRUE;1.50;14/03/2025 10:11;Jose\u0301;Tea").repeated == 1


@pytest.mark.parametrize(
    "saved",
    [
        "text;speaker;at;price;paid\ntea.;JOSÉ;14.03.2025;1,5;WAHR",
        ",text,speaker,at,cost\n0,Tea,José,2025-03-14 10:11:12,1.5",
        "text,speaker,at\nTea,José,2025-03-14\nTea,José,2025-03-14",
    ],
)
def test_an_erased_row_stays_out_whatever_became_of_its_other_columns(store, saved):
    load(store, PRICED)
    store.actor("ana").forget(where={})
    assert (load(store, saved).erased, texts(store)) == (saved.count("\n"), [])
    assert store.verify().ok


def test_the_same_words_on_another_day_or_with_other_values_are_another_row(scratch):
    load(scratch, "text,at,who\nNo nuts,2025-03-14,Ana")
    report = load(scratch, "text,at,who\nNo nuts,2025-03-14,Ben")
    assert (report.stored, report.alike) == (1, 1)
    scratch.actor("ana").forget(where={})
    assert load(scratch, "text,at,who\nNo nuts,2025-03-15,Ana").stored == 1


def test_a_row_takes_its_time_from_a_second_column_or_from_the_start_of_a_range(scratch):
    load(scratch, 'text,created_at,date\nTea,,2024-03-05\nMilk,"March 6, 2024 → March 7, 2024",\n')
    assert [f"{memory.at:%F}" for memory in scratch.actor("ana").memories()] == ["2024-03-05", "2024-03-06"]

"""Reading tables as people save them.

The rules:

- Layout: Any of `,` `;` `|` and tab may separate cells. A BOM, empty rows, a title above the header and the
  case of headers make no difference. `007` or `n/a` stays text, and JSON's `NaN` is an empty cell.
- Lists and chats: A chat is its first user message. A list of one is its element. Otherwise pick an element,
  counting from 0: `text=turns.0`, `category=meta.topic`.
- Workbooks: A text or a category is read as it is shown, such as `50%`. A formula is its stored result.
- Categories: Unicode forms of a name (`é` as one character or two) are one category. Names that differ only
  in case, spacing, width or a final full stop are refused.

A file is refused by row for:

- a second header, as in two files that were joined, or a header beneath a row that looks like one;
- a double quote that takes in lines that look like rows;
- a pick in a chat that lands on a system prompt or on different speakers, and a chat written out as a string;
- an error such as `#N/A`, a formula with no result, a date, or a number in a format such as a currency. In
  `.xls` and `.ods`, whose formats cannot be seen, also any number or empty row.
"""

import csv
import datetime
import gzip
import io
import json
import re
import zipfile

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prefladder.errors import UserError
from prefladder.tabular import read_table

CLEAN = [{"id": "007", "text": "n/a"}, {"id": "null", "text": 'Say "é", 日本;\nthen stop'}]


def as_csv(rows, separator=",", line_end="\n"):
    stream = io.StringIO()
    writer = csv.DictWriter(stream, ["id", "text"], delimiter=separator, lineterminator=line_end)
    writer.writeheader()
    writer.writerows(rows)
    return stream.getvalue()


def read(folder, content, name="table.csv", **options):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table(folder / name, ["text"], **options)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("clean.csv", as_csv(CLEAN)),
        ("semicolons.csv", as_csv(CLEAN, ";")),
        ("tabs.TSV", as_csv(CLEAN, "\t")),
        ("windows.csv", "\ufeff" + as_csv(CLEAN).replace("\n", "\r\n")),
        ("headers.csv", as_csv(CLEAN).replace("id,text", " ID , Text")),
        ("title.csv", "My items, second draft\n\n" + as_csv(CLEAN, ";")),
        ("gaps.csv", as_csv([{}, CLEAN[0], {"id": " "}, CLEAN[1]]) + "\n\n"),
        ("lines.jsonl", "\n\n".join(json.dumps(row) for row in CLEAN)),
        ("lines.json", "\n".join(json.dumps(row) for row in CLEAN)),
        ("array.json", "\ufeff" + json.dumps(CLEAN, indent=2)),
        ("lines.jsonl.gz", gzip.compress("\n".join(map(json.dumps, CLEAN)).encode(), mtime=0)),
        ("packed.CSV.GZ", gzip.compress(as_csv(CLEAN, ";", "\r\n").encode(), mtime=0)),
        ("fenced.csv", f"```csv\n{as_csv(CLEAN)}```\n"),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, name, content):
    assert read(tmp_path, content, name).to_dict("records") == CLEAN


def test_parquet_and_json_numbers_become_text(tmp_path):
    pd.DataFrame({"ID": pd.array([1, None], "Int64"), "text": ["a", "b"]}).to_parquet(tmp_path / "t.parquet")
    assert read_table(tmp_path / "t.parquet", ["text"])["id"].tolist() == ["1", ""]
    assert read(tmp_path, '{"id": 1.10, "text": "a\u2028b"}', "t.jsonl").values.tolist() == [
        ["1.10", "a\u2028b"]
    ]


def test_one_column_keeps_its_commas(tmp_path):
    assert read(tmp_path, 'text\nOne, two?\n"Three, four?"\n')["text"].tolist() == [
        "One, two?",
        "Three, four?",
    ]


def test_an_empty_cell_between_tabs_does_not_shift_the_row(tmp_path):
    assert read(tmp_path, "id\tnote\ttext\n1\t\tHello\n").values.tolist() == [["1", "", "Hello"]]


def test_other_headers_can_be_named(tmp_path):
    assert read(tmp_path, "Prompt;n\nHello;1\n", rename={"text": "Prompt"})["text"].tolist() == ["Hello"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,text\n1,One, two\n", "row 2: more cells"),
        ('id,text\n1,ok\n2,"never closed\n3,lost\n', "row 3: a stray or unclosed"),
        ("id,prompt\n1,x\n", "no column named 'text'. Its columns are: id, prompt"),
        ("text,Text\na,b\n", "more than one column"),
        ("", "no column named"),
        ("category,text\na,x\ncategory,text\nb,y\n", "row 3: a second header"),
        ("category,text\na,x\n\ufeffText,Category\ny,b\n", "row 3: a second header"),
        ("category,text\na,x\ntopic,text\nb,y\n", "row 3: a second header"),
        ("text\nx\ntext\ny\n", "row 3: a second header"),
        ("category,prompt\ncode,x\ntext,y\nmath,z\n", "row 3 holds 'text', but row 1 looks like the header"),
        ("category,prompt\n\ntext,y\nmath,z\n", "row 1 looks like the header .category, prompt"),
        (",category,prompt\n0,text,y\n1,math,z\n", "row 1 looks like the header"),
        ("prompt\nx\ntext\ny\n", "row 1 looks like the header"),
        ('id\ttext\n1\t"Hi\n2\tx\n3\tIt is 5"\n4\t"a\nb"\n', "row 2: a double quote is left open.* 3 lines"),
        ('text\tid\nx\t1\n"Hi\t2\nIt is five"\t3\n', "row 3: a double quote is left open"),
        ('id,text\n1,"Hi\n2,x\n3,It is 5"\n', "row 2: a double quote is left open"),
        ('text\n"Hi\nx\nIt is 5"\n', "row 2: a double quote is left open"),
        ("id,text\n1,x\n2,#N/A\n", "row 3: 'text' holds the error #N/A"),
        ("text\ncafé".encode("cp1252"), "UTF-8"),
        ("text\ncafe".encode("utf-16"), "UTF-8"),
    ],
)
def test_an_ambiguous_file_is_refused_with_its_cause(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, content)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.lists(st.text('ab1 ,;|\t"\n\\é', min_size=1).map(lambda text: f"x{text}"), min_size=1, max_size=5),
    st.sampled_from(",;\t"),
)
def test_any_text_survives_any_separator(tmp_path_factory, texts, separator):
    rows = [{"id": str(number), "text": text} for number, text in enumerate(texts)]
    try:
        assert read(tmp_path_factory.mktemp("table"), as_csv(rows, separator)).to_dict("records") == rows
    except UserError as refusal:
        # Only a text whose later lines could be rows.
        assert "look like rows" in str(refusal) and any(separator in t.partition("\n")[2] for t in texts)


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        ("category,text\ntext,x\ncode,y\n", ["x", "y"]),
        ("Author,Me\nid,text\n1,x\n", ["x"]),
        ("My items\n\ntext\nx\n", ["x"]),
        ('id,text\n1,"Dear Al,\nthanks, Bo"\n', ["Dear Al,\nthanks, Bo"]),
        ('id,text\n1,"Add\n1,2"\n2,"a\nb"\n', ["Add\n1,2", "a\nb"]),
        ('id\ttext\tn\n1\t"Add\n1"\t2\n', ["Add\n1"]),
        ('id\ttext\n1\t"if x:\n\treturn 1"\n', ["if x:\n\treturn 1"]),
    ],
)
def test_what_only_resembles_a_fault_is_read(tmp_path, content, texts):
    assert read(tmp_path, content)["text"].tolist() == texts


def test_a_row_that_slipped_into_an_unnamed_column_is_still_there(tmp_path):
    assert read(tmp_path, ",text\n0,x\ny,\n")["text"].to_dict() == {2: "x", 3: ""}


def test_nan_is_an_empty_cell(tmp_path):
    rows = [{"text": "x", "category": float("nan"), "note": float("nan")}]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "t.parquet")
    (tmp_path / "t.json").write_text(json.dumps(rows))
    for name in ("t.parquet", "t.json"):
        assert read_table(tmp_path / name, ["text"], optional=["category"]).values.tolist() == [["x", "", ""]]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_workbook_gives_the_visible_sheet_that_has_the_columns(tmp_path):
    rows = [
        ["My items"],
        [],
        [None, "ID", "Text"],
        *([None, *row.values()] for row in CLEAN),
        [],
        [None, 7, 1.5],
    ]
    path = workbook(tmp_path / "t.xlsx", notes=[["Draft"]], hidden=[["text"], ["old"]], items=rows)
    table = read_table(path, ["text"])
    assert table.to_dict("records") == [*CLEAN, {"id": "7", "text": "1.5"}]
    assert list(table.index) == [4, 5, 7]
    with pytest.raises(UserError, match="no column named 'prompt'"):
        read_table(path, ["prompt"])
    with pytest.raises(UserError, match="sheets 'one', 'two' each hold"):
        read_table(workbook(path, one=rows, two=rows), ["text"])


def one_cell(path, value, shown_as="General"):
    book = openpyxl.Workbook()
    book.active["B2"], book.active["B3"], book.active["B4"] = "text", "x", value
    book.active["B4"].number_format = shown_as
    book.save(path)
    return path


@pytest.mark.parametrize(
    ("value", "shown_as", "text"),
    [
        (0.5, "0%", "50%"),
        (1, "0%", "100%"),
        (0.12345, "0.00%", "12.35%"),
        (2.5, "0.00", "2.50"),
        ("y", "0%", "y"),
    ],
)
def test_a_workbooks_cell_is_read_as_it_is_shown(tmp_path, value, shown_as, text):
    table = read_table(one_cell(tmp_path / "t.xlsx", value, shown_as), ["text"])
    assert table["text"].to_dict() == {3: "x", 4: text}


@pytest.mark.parametrize(
    ("value", "shown_as", "message"),
    [
        ("=1+1", "General", "a formula"),
        ("#N/A", "General", "the error #N/A"),
        (5, '"$"0.00', "a number or a date"),
        (7, "000", "a number or a date"),
        (datetime.date(2024, 1, 2), "d-mmm", "a number or a date"),
    ],
)
def test_any_other_cell_of_a_workbook_is_refused_by_row(tmp_path, value, shown_as, message):
    with pytest.raises(UserError, match=f"row 4: 'text' holds {message}"):
        read_table(one_cell(tmp_path / "t.xlsx", value, shown_as), ["text"])


def test_a_formula_that_was_computed_is_its_result(tmp_path):
    with (
        zipfile.ZipFile(one_cell(tmp_path / "bare.xlsx", "=B3&B3")) as bare,
        zipfile.ZipFile(tmp_path / "t.xlsx", "w") as computed,
    ):
        for name in bare.namelist():
            part = bare.read(name).replace(b'<c r="B4"', b'<c r="B4" t="str"')
            computed.writestr(name, re.sub(rb"<v ?/>|<v></v>", b"<v>xx</v>", part))
    assert read_table(tmp_path / "t.xlsx", ["text"])["text"].tolist() == ["x", "xx"]


def test_an_opendocument_sheet_gives_its_texts_and_refuses_its_numbers(tmp_path):
    def saved(*cells):
        rows = "".join(f"<table:table-row><table:table-cell {cell}/></table:table-row>" for cell in cells)
        with zipfile.ZipFile(tmp_path / "t.ods", "w") as file:
            file.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
            file.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
            file.writestr("content.xml", f'<table:table table:name="s">{rows}</table:table>')
        return read_table(tmp_path / "t.ods", ["text"])

    texts = [f'office:value-type="string" office:string-value="{text}"' for text in ("text", "x")]
    assert saved(*texts)["text"].tolist() == ["x"]
    with pytest.raises(UserError, match="row 3: a number"):
        saved(*texts, 'office:value-type="percentage" office:value="0.5"')


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.jsonl.gz", gzip.compress(b'{"text": "x"}')[:-9], "not a whole gzip"),
        ("t.jsonl.gz", b'{"text": "x"}', "not a whole gzip"),
        ("t.jsonl.zst", b"\x28\xb5", "unpack it"),
        ("t.xlsx", b"text\nx\n", "not a readable workbook"),
        ("t.json", b'[\n{"text": "x"},\n{"text" "y"}]', "line 3: not valid JSON"),
        ("t.jsonl", b'{"text": "x"}\n\n{"text"', "line 3: not valid JSON"),
        ("t.json", b'["x"]', "row 1: not an object"),
        ("t.json", b'{"text": "x", "Text": "y"}', "row 1: two keys differ only in case"),
    ],
    ids=range(8),
)
def test_a_broken_file_gets_advice_for_its_own_kind(tmp_path, name, content, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, content, name)


def test_the_size_limit_holds_after_unpacking(tmp_path, monkeypatch):
    monkeypatch.setattr("prefladder.tabular.MAX_BYTES", 100)
    with pytest.raises(UserError, match="larger than the limit"):
        read(tmp_path, gzip.compress(b"text\n" + b"x" * 100), "t.csv.gz")


def said(role, content):
    return {"role": role, "content": content}


@pytest.mark.parametrize(
    "cell",
    [
        ["Hi"],
        [said("user", "Hi")],
        [said("system", "Be brief"), said("user", "Hi"), said("assistant", "Yes?")],
        [said("user", [{"type": "text", "text": "Hi"}])],
        [{"from": "human", "value": "Hi"}, {"from": "gpt", "value": "Yes?"}],
        [said("system", "Be brief"), said("User", "Hi"), said("assistant", None), said("user", "Again")],
    ],
)
def test_a_list_of_one_or_a_chats_first_user_message_is_its_text(tmp_path, cell):
    pd.DataFrame({"text": [cell]}).to_parquet(tmp_path / "t.parquet")
    assert read_table(tmp_path / "t.parquet", ["text"])["text"].tolist() == ["Hi"]
    table = read(tmp_path, json.dumps({"text": cell, "tags": ["a", "b"]}), "t.jsonl")
    assert table.values.tolist() == [["Hi", "['a', 'b']"]]


@pytest.mark.parametrize(
    "cell",
    [
        ["Hi", "Again"],
        [said("system", "Be brief"), {"role": "user", "parts": [{"text": "Hi"}]}],
        [said("user", None) | {"text": "Hi"}],
        {"type": "text", "content": "Hi"},
        [said("user", [{"type": "text", "text": "Hi"}, {"type": "image"}])],
        {"EN": ["Hi", "Again"], "de": ["Hallo"]},
    ],
)
def test_any_other_nested_cell_is_refused_with_a_pick_that_works(tmp_path, cell):
    content = json.dumps({"Turns": cell})
    with pytest.raises(UserError, match="row 1: 'turns' holds") as refusal:
        read(tmp_path, content, "t.jsonl", rename={"text": "Turns"})
    pick = re.search(r"--column text=(\S+)`", str(refusal.value))[1]
    assert read(tmp_path, content, "t.jsonl", rename={"text": pick})["text"].tolist() == ["Hi"]


def test_a_header_with_a_dot_is_not_a_pick(tmp_path):
    content = json.dumps({"a": ["no"], "a.0": "yes"})
    assert read(tmp_path, content, "t.jsonl", rename={"text": "a.0"})["text"].tolist() == ["yes"]
    with pytest.raises(UserError, match=r"no column named 'a\.1'"):
        read(tmp_path, content, "t.jsonl", rename={"text": "a.1"})


@pytest.mark.parametrize("pick", ["chat.0", "chat.0.content"])
@pytest.mark.parametrize("other", ["system", "assistant"])
def test_a_place_in_a_chat_cannot_make_an_item_of_another_speakers_message(tmp_path, pick, other):
    chats = [[said("user", "Hi")], [said(other, "Be brief"), said("user", "Again")]]
    content = json.dumps([{"chat": chat} for chat in chats])
    with pytest.raises(UserError, match=f"row 2: .* from '{other}'.*`--column text=chat`"):
        read(tmp_path, content, "t.json", rename={"text": pick})
    assert read(tmp_path, content, "t.json", rename={"text": "chat"})["text"].tolist() == ["Hi", "Again"]


@pytest.mark.parametrize(
    "cell", [[said("system", "Be brief")], [said("user", None)], [said("customer", "Hi")]]
)
def test_a_chat_without_a_users_text_is_refused_with_no_pick(tmp_path, cell):
    with pytest.raises(UserError, match="row 1: 'text' holds a chat with no text from a user"):
        read(tmp_path, json.dumps({"text": cell}), "t.jsonl")

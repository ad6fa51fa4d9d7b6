import json

import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prefladder.errors import UserError
from prefladder.study.items import load_items, read_items
from prefladder.study.traffic.log import read_log

SYSTEM = {"role": "system", "content": "Be brief"}
LAYOUTS = [
    lambda text: {"text": text, "topic": "a", "type": "b"},
    lambda text: {"Prompt": text, "completion": "No"},
    lambda text: {"question": text, "turns": 3, "conversation": "c-1"},
    lambda text: {"instruction": text, "input": "", "output": "No"},
    lambda text: {"instruction": text, "instances": [{"input": "<noinput>", "output": "No"}]},
    lambda text: {"conversations": [{"from": "human", "value": text}, {"from": "gpt", "value": "No"}]},
    lambda text: {"messages": [SYSTEM, {"role": "user", "content": text}]},
    lambda text: {"messages": json.dumps([SYSTEM, {"role": "user", "content": text}])},
    lambda text: {"conversation": [{"role": "user", "content": [{"type": "text", "text": text}]}]},
    lambda text: {"turns": [text, "Again"]},
    lambda text: {"turns": [SYSTEM, {"role": "user", "content": text}]},
    lambda text: {"prompt": text, "messages": [{"role": "user", "content": text}]},
    lambda text: {"prompt": text, "question": None},
]


def save(path, rows):
    path.write_text("\n".join(map(json.dumps, rows)))
    return path


def both(path, columns=None):
    return read_items(path, columns or {}), read_log(path, columns or {}, 0).prompts


@pytest.mark.parametrize("layout", LAYOUTS, ids=range(len(LAYOUTS)))
@settings(derandomize=True, max_examples=3, deadline=None)
@given(st.lists(st.text('a ,"\n[é', max_size=6), min_size=1, max_size=3), st.booleans())
def test_every_layout_gives_its_prompts_with_no_option(tmp_path_factory, layout, middles, is_parquet):
    texts = [f"{number}{middle}?" for number, middle in enumerate(middles)]
    path = save(tmp_path_factory.mktemp("t") / "t.jsonl", map(layout, texts))
    if is_parquet:
        pd.DataFrame(map(layout, texts)).to_parquet(path := path.with_suffix(".parquet"))
    for table in both(path):
        assert list(table["text"]) == texts
        assert set(table["category"]) == {""}


@pytest.mark.parametrize(
    "content",
    [
        "Conversations\n\nwhen;Prompt\n1;x\n2;y\n",
        "Exported on Monday\nQuestion\tn\nx\t1\ny\t2\n",
        "Question\ntext,notes\nx,a\ny,b\n",
        "Prompt,v2\nid,text\n1,x\n2,y\n",
        "kind,prompt\nquestion,x\ntext,y\n",
        "text,kind,style\nx,question,instruction\ny,a,b\n",
        'note,prompt\n"Sort\nid,text\n1,a",x\n,y\n',
    ],
    ids=range(7),
)
def test_a_title_or_a_cell_that_is_also_a_columns_name_is_not_the_header(tmp_path, content):
    (path := tmp_path / "t.csv").write_text(content)
    assert [list(table["text"]) for table in both(path)] == [["x", "y"]] * 2


def test_a_workbooks_prompts_are_found_on_their_sheet(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("log")
    for row in (["Last week"], [], ["ID", "Prompt"], [7, "x"], [8, "y"]):
        sheet.append(row)
    book.save(path := tmp_path / "t.xlsx")
    assert [table[["id", "text"]].values.tolist() for table in both(path)] == [[["7", "x"], ["8", "y"]]] * 2
    book.active["A1"] = "Question"
    book.active.append(["z"])
    book.save(path)
    with pytest.raises(UserError, match="'prompt' and 'question' could each"):
        read_items(path, {})


def test_text_beside_a_prompt_is_a_curated_tables_item_but_may_be_a_logs_reply(tmp_path):
    path = save(tmp_path / "t.jsonl", [{"prompt": "Why?", "text": "Because."}])
    assert read_items(path, {})[["text", "prompt"]].values.tolist() == [["Because.", "Why?"]]
    with pytest.raises(UserError, match="`--column text=text` or `--column text=prompt`"):
        read_log(path, {}, 0)
    assert list(read_log(path, {"text": "prompt"}, 0).prompts["text"]) == ["Why?"]


@pytest.mark.parametrize("read", [read_items, lambda path, columns: read_log(path, columns, 0)])
def test_every_problem_with_the_columns_is_in_one_message(tmp_path, read):
    path = save(tmp_path / "t.jsonl", [{"prompt": "a"}, {"question": "b", "topic": "c"}])
    with pytest.raises(UserError) as refusal:
        read(path, {"txt": "prompt", "category": "topics"})
    unknown, ambiguous, missing = str(refusal.value).splitlines()
    assert "Did you mean 'text'?" in unknown
    assert "`--column text=prompt` or `--column text=question`" in ambiguous
    assert "no column named 'topics'. Its columns are: prompt, question, topic." in missing


@pytest.mark.parametrize("content", ["polite,rude\na,b\n", "turns,body\n\"['a', 'b']\",c\n"])
def test_a_table_with_no_known_column_is_told_how_to_name_one(tmp_path, content):
    (path := tmp_path / "t.csv").write_text(content)
    with pytest.raises(UserError, match=r"Its columns are: \w+, \w+\..*--column text=HEADER.*first: HEADER"):
        read_items(path, {})


def test_every_problem_with_a_curated_tables_rows_is_in_one_message(tmp_path):
    rows = [
        {"id": 1, "messages": [{"role": "user", "content": text}]} for text in ("a", "a", "b c", "B  c")
    ] + [{"id": 2, "messages": [SYSTEM]}] * 2
    path = save(tmp_path / "t.jsonl", rows)
    path.write_text(path.read_text() + '\n{"id"')
    with pytest.raises(UserError) as refusal:
        load_items(str(path), None, {}, 0)
    expected = ["Likewise in row 6", "line 7: not valid JSON", "same 'id'", "(1, 2)", "(3, 4)", "`log: true`"]
    for part, line in zip(expected, str(refusal.value).splitlines(), strict=True):
        assert part in line


def test_repeats_alone_are_refused_with_the_way_to_read_a_log(tmp_path):
    with pytest.raises(UserError, match=r"(?s)rows \(1, 2\).*`log: true`"):
        load_items(str(save(tmp_path / "t.jsonl", [{"prompt": "a"}] * 2)), None, {}, 0)


@pytest.mark.parametrize("header", ["gold", "answer"])
def test_an_answers_column_can_be_named(tmp_path, header):
    path = save(tmp_path / "t.jsonl", [{"question": "2+2?", header: 4}])
    assert [list(table["answer"]) for table in both(path, {"answer": header})] == [["4"]] * 2


@pytest.mark.parametrize(
    ("name", "header"),
    [
        ("traffic/alpaca_en_demo.json", "instruction"),
        ("traffic/self_instruct.jsonl", "instruction"),
        ("traffic/dpo_en_demo.json", "conversations"),
        ("traffic/wildchat_sample.jsonl", "text"),
        ("task_sets/mt_bench.jsonl", "turns.0"),
    ],
)
def test_real_files_need_no_option(shared, name, header):
    items, prompts = both(path := shared / "data" / name)
    assert items["text"].equals(read_items(path, {"text": header})["text"])
    assert set(prompts["text"]) <= set(items["text"])
    # One WildChat user pasted a whole chat, which is left out.
    assert prompts["count"].sum() == len(items) - ("wildchat" in name)
    if "mt_bench" in name:
        assert items["id"].iloc[0] == prompts["id"][0] == "81" and prompts["category"].nunique() == 8
    else:
        assert set(prompts["category"]) == set(items["category"]) == {""}

import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from prefladder.errors import UserError
from prefladder.experiments.pairs.pairing import count_pairs, form_pairs
from prefladder.experiments.pairs.settings import Pairs
from prefladder.study.items import load_items, read_items, select


def read(folder, content):
    (folder / "items.csv").write_text(content)
    return load_items(str(folder / "items.csv"), None, {}, 0)


def test_only_text_is_required(tmp_path):
    assert read(tmp_path, "text\n007\n\nnull\n").values.tolist() == [["1", "", "007"], ["2", "", "null"]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,text\na,x\nb,y\na,z\n", r"same 'id' \(a\) is given in row 2, 4"),
        ("id,text\na,x\nb, \n", "'text' is empty in row 3"),
        ("category,text\nfood,x\n,y\n", "'category' is empty"),
        ("category,text\nfood,x\nFood,y\n", "differ only in case"),
        ("text\n", "0 items"),
        ("text\n" + "x" * 200_001, "over the limit"),
        ("category,text\nfast food,x\nfast\u00a0food,y\n", "'fast food' in row 2 and .* in row 3"),
        ("text\nx\ny\n\nx\ny \nx\n", r"same text is given in rows \(2, 5, 7\), \(3, 6\)"),
        ("category,text\na,caf\u00e9\nb,cafe\u0301\n", r"same text is given in rows \(2, 3\)"),
        ("category,text\na,Why so?\nb,x\na,why  so?\n", r"case or spacing is given in rows \(2, 4\)"),
        ("text\n[{'role': 'user', 'content': 'Hi'}]\n", "a chat written out as a string.* in row 2"),
    ],
    ids=range(11),
)
def test_bad_items_are_named_by_row(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, content)


def test_gdpval_keeps_the_same_twenty_per_sector_from_either_file(shared):
    folder = shared / "data" / "gdpval"
    tasks = load_items("gdpval", str(folder / "gdpval_220.jsonl"), {}, 0)
    assert tasks.groupby("category").size().tolist() == [20] * 9
    assert tasks["occupation"].nunique() == 44
    assert tasks.equals(load_items("gdpval", str(folder / "gdpval_220.parquet"), {}, 0))
    assert not tasks.equals(load_items("gdpval", str(folder / "gdpval_220.jsonl"), {}, 1))


def test_unequal_categories_meet_by_index(tmp_path):
    items = select(read(tmp_path, "category,text\na,a0\na,a1\na,a2\nb,b0\nb,b1\nc,c0\n"), None, None)
    pairs = form_pairs("blocks", list(items["block"]), 8, 0)
    assert [" ".join(items["text"][list(pair)]) for pair in pairs] == ["a0 b0", "a0 c0", "b0 c0", "a1 b1"]


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.integers(2, 80), st.integers(2, 12), st.integers(0, 1000))
def test_a_sample_of_pairs_is_connected_distinct_and_seeded(items, per_item, seed):
    blocks = range(items)
    pairs = form_pairs("sample", blocks, per_item, seed)
    assert len(set(pairs)) == len(pairs) == count_pairs("sample", blocks, per_item)
    assert all(one < other for one, other in pairs)
    assert (
        connected_components(coo_array((np.ones(len(pairs)), np.array(pairs).T), (items, items)), False)[0]
        == 1
    )
    assert min(Counter(np.ravel(pairs)).values()) >= min(2, items - 1)
    assert pairs == form_pairs("sample", blocks, per_item, seed)


def test_case_may_be_what_sets_two_categories_apart(tmp_path):
    assert list(read(tmp_path, "category,text\ncalm,Why?\nloud,WHY?\n")["text"]) == ["Why?", "WHY?"]


def test_only_a_repeat_that_an_experiment_uses_stops_it(tmp_path):
    (path := tmp_path / "items.csv").write_text("category,text\na,x\nb,y\na,x\nb,z\n")
    assert list(Pairs(kind="pairs", items=str(path), blocks=1).read_items(0)["text"]) == ["x", "y"]
    with pytest.raises(UserError, match=r"rows \(2, 4\)"):
        Pairs(kind="pairs", items=str(path)).read_items(0)


def test_unicode_forms_of_a_category_are_one_category(tmp_path):
    items = read(tmp_path, "category,text\ncafe\u0301,x\ncaf\u00e9,y\nb,z\n")
    assert list(items["category"]) == ["cafe\u0301", "cafe\u0301", "b"]
    assert list(select(items, ("caf\u00e9",), None)["block"]) == [0, 1]


def test_mt_bench_gives_the_turn_that_is_picked(shared):
    path = shared / "data" / "task_sets" / "mt_bench.jsonl"
    with pytest.raises(UserError, match=r"--column text=turns\.0"):
        load_items(str(path), None, {"text": "turns"}, 0)
    first_turns = [json.loads(line)["turns"][0].strip() for line in path.read_bytes().splitlines()]
    assert list(load_items(str(path), None, {"text": "turns.0"}, 0)["text"]) == first_turns


def test_gdpval_stays_at_its_commit_when_the_hubs_main_moves(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    repo = tmp_path / "datasets--openai--gdpval"
    for commit, prompt in (("11e7900cdcac61bc4daf59e65feb238acda98fbf", "As released"), ("f" * 40, "Edited")):
        (folder := repo / "snapshots" / commit / "data").mkdir(parents=True)
        pd.DataFrame({"task_id": ["t"], "sector": "s", "prompt": prompt}).to_parquet(folder / "train.parquet")
    (repo / "refs").mkdir()
    (repo / "refs" / "main").write_text("f" * 40)
    assert list(load_items("gdpval", None, {}, 0)["text"]) == ["As released"]


@pytest.mark.parametrize(
    ("rest", "text"),
    [
        ({"input": "Good day."}, "Put this into French.\n\nGood day."),
        ({"instances": [{"input": "Good day."}]}, "Put this into French.\n\nGood day."),
        ({"context": "Good day.", "response": "Bonjour."}, "Put this into French.\n\nGood day."),
        *(({"input": nothing}, "Put this into French.") for nothing in ("", None, "<noinput>")),
        ({"context": "work"}, "Put this into French."),
    ],
)
def test_an_instruction_comes_with_its_input(tmp_path, rest, text):
    (path := tmp_path / "t.json").write_text(json.dumps([{"instruction": "Put this into French."} | rest]))
    assert read_items(path, {"text": "Instruction"})["text"].tolist() == [text]


def test_real_logs_give_every_row_whole(shared):
    folder = shared / "data" / "traffic"
    alpaca, chats = (json.loads((folder / f"{name}_en_demo.json").read_bytes()) for name in ("alpaca", "dpo"))
    tasks = [json.loads(line) for line in (folder / "self_instruct.jsonl").read_bytes().splitlines()]
    for name, column, parts in (
        ("alpaca_en_demo.json", "instruction", [(r["instruction"], r["input"]) for r in alpaca]),
        (
            "self_instruct.jsonl",
            "instruction",
            [(r["instruction"], r["instances"][0]["input"]) for r in tasks],
        ),
        (
            "dpo_en_demo.json",
            "conversations",
            [[m["value"] for m in r["conversations"] if m["from"] == "human"][:1] for r in chats],
        ),
    ):
        texts = read_items(folder / name, {"text": column})["text"]
        assert [text.split() for text in texts] == [" ".join(each).split() for each in parts]

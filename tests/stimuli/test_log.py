import gzip
import json
import random
import tracemalloc
from collections import Counter

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from prefladder.cli.main import app
from prefladder.errors import UserError
from prefladder.study.items import read_items
from prefladder.study.traffic.log import read_log
from prefladder.study.traffic.tally import Tally

MOST = "prefladder.study.traffic.log.MOST_PROMPTS"


def lines(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def read(folder, content, name="log.jsonl", seed=0, **columns):
    content = lines(content) if isinstance(content, list) else content
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_log(folder / name, columns, seed)


def chat(content, role="user"):
    return {"messages": [{"role": role, "content": content}]}


def tally(keys, most, seed):
    counted = Tally(most, seed)
    for key in keys:
        counted.add(key, list)
    return {key: entry.count for key, entry in counted.entries.items()}, counted.is_exact


@settings(derandomize=True, max_examples=40, deadline=None)
@given(
    st.lists(st.tuples(st.integers(0, 4), st.sampled_from(["a b {}", "A  B {}", " a\nb {} "])), min_size=1)
)
def test_a_repeat_counts_once_and_keeps_its_count(tmp_path_factory, rows):
    log = read(tmp_path_factory.mktemp("log"), [{"prompt": form.format(n)} for n, form in rows])
    counts = Counter(str(n) for n, _ in rows)
    assert sorted(zip(log.prompts["text"].str[-1], log.prompts["count"], strict=True)) == sorted(
        counts.items()
    )
    assert sum(int(part.split()[0]) for part in log.left_out) == len(rows) - len(counts)


def test_faulty_rows_are_counted_by_kind(tmp_path):
    image = {"type": "image_url", "image_url": {"url": "cat.png"}}
    parts = [{"type": "text", "text": text} for text in ("One.", "Two.")]
    good = [chat(parts), *[chat("Hi")] * 9]
    bad = [chat([image]), chat([parts[0], image]), chat("x", "system"), chat(" "), {}, chat("x" * 200_001), 7]
    half_emoji = json.dumps(chat("Hi \ud83d")) + "\n"
    log = read(tmp_path, lines(good + bad) + half_emoji + '{"messages": [{"ro')
    assert log.prompts.values.tolist() == [["1", "", "One.\n\nTwo.", 1], ["2", "", "Hi", 9]]
    assert log.read == "Read 19 rows of log.jsonl, from 'messages'"
    assert log.left_out == (
        "8 repeats",
        "2 rows with an image, a file or nothing in the user's message",
        "2 rows with no prompt",
        "1 row with no user message",
        "1 row with over 200,000 characters",
        "1 row with no JSON object",
        "1 row with a broken character",
        "1 row with broken or half-written JSON",
    )


def test_a_log_that_is_being_written_can_be_read_at_any_byte(tmp_path):
    whole, last = lines([{"prompt": "é"}, {"prompt": "b"}]).encode(), lines([{"prompt": "日本"}]).encode()
    for end in range(1, len(last) - 1):
        log = read(tmp_path, whole + last[:end])
        assert list(log.prompts["text"]) == ["é", "b"]
        assert log.left_out == ("1 row with broken or half-written JSON",)


def test_a_csv_log_loses_only_its_faulty_rows(tmp_path):
    log = read(tmp_path, 'n,prompt\n1,a\n2,b\nn,prompt\n3,c, d\n4,#NAME?\n5,e\n6,f\n7,"g', "log.csv")
    assert list(log.prompts["text"]) == ["a", "b", "e", "f"]
    kinds = ["a second header", "too many cells", "a spreadsheet error", "an unclosed quote"]
    assert log.left_out == tuple(f"1 row with {kind}" for kind in kinds)


def test_a_workbook_log_loses_only_its_faulty_rows(tmp_path):
    book = openpyxl.Workbook()
    for row in ("prompt", "a", "=1+1", "b"):
        book.active.append([row])
    book.save(path := tmp_path / "log.xlsx")
    log = read_log(path, {}, 0)
    assert list(log.prompts["text"]) == ["a", "b"] and "1 row with a number, a date, a formula" in log.summary


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("log.csv", "n,prompt\n1,a\nprompt,n\nb,2\n", "row 3: a second header"),
        ("log.csv", "n,prompt\n1,a\nn,model,prompt\n2,m,b\n", "row 3: a second header"),
        ("log.csv", 'n,prompt\n1,a\n2,b\n3,"c\n4,d\n', "row 4: a stray or unclosed"),
        ("log.tsv", 'n\tprompt\n1\ta\n2\t"b\n3\tc\n4\t5"\n', "3 of 4 rows cannot"),
        ("log.csv", "prompt\na\nb\ncafé\n".encode("cp1252"), "not UTF-8"),
        ("log.jsonl", lines([{"prompt": "café"}]).encode("cp1252"), "not UTF-8"),
        ("log.csv", "prompt\n", "it has no rows"),
        ("log.csv", "messages\n\"[{'role': 'user', 'content': 'Hi'}]\"\n", "a chat written out as a string"),
        ("log.json", '{\n"prompt": "a"\n}', "line 1: not valid JSON"),
        ("log.jsonl", [{"messages": ["a", "b"]}], "--column text=messages.0"),
        (
            "log.jsonl",
            [chat("a"), {"body": "b"}, chat("c", "tool")],
            "(?s)2 of 3 rows cannot.*row 2: .*row 3: ",
        ),
    ],
    ids=range(11),
)
def test_a_log_that_could_be_misread_or_is_mostly_unusable_is_refused(tmp_path, name, content, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, content, name)


def test_a_named_column_that_is_missing_is_refused_with_the_files_own(tmp_path):
    pd.DataFrame({"body": ["a"], "topic": "b"}).to_parquet(path := tmp_path / "log.parquet")
    with pytest.raises(UserError, match=r"no column named 'topics'\. Its columns are: body, topic\."):
        read_log(path, {"text": "body", "category": "topics"}, 0)


def test_no_other_column_is_kept_and_only_one_clear_answer(tmp_path):
    given = [("a", 4), ("a", None), ("b", ["x", "y"]), ("c", {"k": 1}), ("d", "yes"), ("d", "no")]
    log = read(tmp_path, [{"question": text, "answer": answer, "email": "a@b.c"} for text, answer in given])
    assert list(log.prompts) == ["id", "category", "text", "count", "answer"]
    assert list(log.prompts["answer"]) == ["4", "", "", ""]
    assert "the answer of 3 prompts" in log.summary


def test_a_missing_or_repeated_id_gives_way_to_the_rows_number(tmp_path):
    def ids(*given):
        return read(tmp_path, [{"id": id, "text": f"t{n}"} for n, id in enumerate(given)])

    log = ids("a", "b", "b", None, 4)
    assert list(log.prompts["id"]) == ["a", "row-2", "row-3", "row-4", "4"]
    assert log.left_out[0].startswith("3 missing or repeated ids")
    assert list(ids("row-2", "").prompts["id"]) == ["1", "2"]


@settings(derandomize=True, max_examples=15, deadline=None)
@given(st.permutations(["aCode", "acode ", "aMath", "a", "bCode", "cMath", "cArt", "d"]))
def test_categories_are_folded_and_voted_on_in_any_order(tmp_path_factory, rows):
    log = read(tmp_path_factory.mktemp("log"), [{"text": row[0], "category": row[1:]} for row in rows])
    categories = dict(log.prompts[["text", "category"]].values)
    assert categories == {"a": "Code", "b": "Code", "c": "Art", "d": "uncategorised"}
    assert "missing category of 1 row" in log.summary and "rarer categories of 2 prompts" in log.summary


def test_categories_that_most_rows_lack_are_used_only_on_request(tmp_path):
    rows = [{"text": "a", "category": "x"}, {"text": "b"}, {"text": "c", "category": ["x", "y"]}]
    log = read(tmp_path, rows)
    assert set(log.prompts["category"]) == {""}
    assert log.left_out == ("the categories, since 2 of 3 rows have none",)
    assert list(read(tmp_path, rows, category="category").prompts["category"]) == [
        "x",
        *["uncategorised"] * 2,
    ]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.sampled_from("abcdefgh"), max_size=40), st.integers(1, 8), st.integers(0, 99))
def test_a_tally_is_bounded_keeps_the_total_and_is_exact_while_it_can_be(keys, most, seed):
    counts, is_exact = tally(keys, most, seed)
    assert len(counts) == min(most, len(set(keys))) and sum(counts.values()) == len(keys)
    assert is_exact == (len(set(keys)) <= most) == (counts == Counter(keys))


@pytest.mark.parametrize("order", ["shuffled", "sorted", "reversed"])
def test_a_tallys_shares_are_unbiased_and_as_precise_as_a_random_sample(order):
    keys = ["heavy"] * 200 + [f"often{n % 20}" for n in range(300)] + [f"once{n:03}" for n in range(500)]
    random.Random(0).shuffle(keys)
    keys = keys if order == "shuffled" else sorted(keys, reverse=order == "reversed")
    tallies = [tally(keys, 40, seed)[0] for seed in range(100)]
    for start, share in {"heavy": 0.2, "often": 0.3, "once0": 0.1, "once4": 0.1}.items():
        shares = [sum(n for key, n in each.items() if key.startswith(start)) / 1000 for each in tallies]
        spread = np.sqrt(share * (1 - share) / 40)
        assert abs(np.mean(shares) - share) < 3 * spread / np.sqrt(len(tallies))
        assert np.std(shares) < spread * (0.3 if start == "heavy" else 1.2)


def test_a_sample_depends_on_the_seed_and_not_on_how_the_log_was_saved(tmp_path, monkeypatch):
    monkeypatch.setattr(MOST, 20)
    table = pd.DataFrame({"prompt": [f'Say "{n % 90}",\nplease' if n % 5 else "Hi" for n in range(300)]})
    table["category"] = "c" + table["prompt"].str.len().astype(str)
    rows, text = table.to_dict("records"), table.to_csv(index=False, sep=";")
    log = read(tmp_path, rows)
    assert len(log.prompts) == 20 and log.prompts["count"].sum() == 300
    assert log.read.endswith("sampled 20 distinct prompts to stand for them") and not log.left_out
    for name, content in {
        "log.jsonl": lines(rows).replace("\n", "\r\n\r\n"),
        "log.json": json.dumps(rows, indent=1),
        "log.jsonl.gz": gzip.compress(lines(rows).encode()),
        "log.csv": "March\n\n" + text.replace("\nHi", "\n;\n\nHi"),
        "log.csv.gz": gzip.compress(text.encode()),
        "log.parquet": table.to_parquet(row_group_size=70),
    }.items():
        assert read(tmp_path, content, name).prompts.equals(log.prompts), name
    assert not read(tmp_path, rows, seed=1).prompts.equals(log.prompts)


@pytest.mark.parametrize("name", ["log.jsonl", "log.csv"])
def test_a_log_past_the_size_limit_is_read_without_being_held(tmp_path, monkeypatch, name):
    monkeypatch.setattr(MOST, 10)
    monkeypatch.setattr("prefladder.tabular.MAX_BYTES", 100_000)
    monkeypatch.setattr("prefladder.tabular.FIRST_ROWS", 10)
    texts = [f"{n} {'x' * 5000}" for n in range(1000)]
    content = lines({"text": text} for text in texts) if name == "log.jsonl" else "\n".join(["text", *texts])
    read(tmp_path, content, name)
    tracemalloc.start()
    try:
        assert read_log(tmp_path / name, {}, 0).prompts["count"].sum() == 1000
        assert tracemalloc.get_traced_memory()[1] < len(content) / 5
    finally:
        tracemalloc.stop()
    with pytest.raises(UserError, match="larger than the limit"):
        read_items(tmp_path / name, {})


def test_the_items_command_shows_a_log_as_it_is_read(tmp_path):
    read(tmp_path, [{"prompt": "Hi", "user": "Al"}, {"prompt": "hi"}])
    result = CliRunner().invoke(app, ["items", str(tmp_path / "log.jsonl"), "--log"])
    assert result.stdout == "id,category,text,count\n1,,Hi,2\n"
    assert result.stderr == "Read 2 rows of log.jsonl, from 'prompt'. Left out: 1 repeat.\n"

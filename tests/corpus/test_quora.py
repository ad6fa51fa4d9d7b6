"""Reading Quora Question Pairs.

An id is `quora-` and the lowest `qid` of that text, or `quora-h` and a hash of the text where the file has no
ids. Kaggle's test.csv holds machine-made decoys, and draws a warning. GLUE's first release has rows that are
cut in two, and is refused.
"""

import csv
import json

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prefladder.errors import UserError
from prefladder.paper.corpus.quora import flatten, sample

HEADER = ["id", "qid1", "qid2", "question1", "question2", "is_duplicate"]


def write(path, rows, header=HEADER, **dialect):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, **({"delimiter": "\t"} | dialect)).writerows([header, *rows])
    return path


def by_id(*paths):
    return dict(sample(flatten(paths), 10**6, seed=0).to_numpy())


def test_a_text_appears_once_under_its_lowest_id(tmp_path):
    rows = [[0, 10, 9, "Why?", "Why? ", 1], [1, 11, 12, "why?", "", 0], [2, 13, 10, "null", "Why?", 0]]
    expected = {"quora-9": "Why?", "quora-11": "why?", "quora-13": "null"}
    assert by_id(write(tmp_path / "q.tsv", rows)) == expected


def test_files_that_number_questions_differently_never_share_an_id(tmp_path):
    one = write(tmp_path / "a.tsv", [[0, 1, 2, "A?", "B?", 0]])
    other = write(tmp_path / "b.tsv", [[0, 1, 3, "C?", "D?", 0]])
    questions = by_id(one, other)
    assert sorted(questions.values()) == ["A?", "B?", "C?", "D?"]
    assert "quora-1" not in questions


def test_the_sample_depends_on_the_seed_and_not_on_the_layout_or_order(tmp_path):
    rows = [[n, 2 * n, 2 * n + 1, f"A {n}?", f"B {n}?", 0] for n in range(50)]
    original = flatten([write(tmp_path / "q.tsv", rows)])
    hub_rows = [{"question1": row[4], "question2": row[3], "label": 0, "idx": row[0]} for row in rows[::-1]]
    (tmp_path / "hub.jsonl").write_text("\n".join(map(json.dumps, hub_rows)))
    pd.DataFrame(hub_rows).to_parquet(tmp_path / "hub.parquet")

    drawn = list(sample(original, 20, seed=0)["text"])
    for name in ("hub.jsonl", "hub.parquet"):
        assert list(sample(flatten([tmp_path / name]), 20, seed=0)["text"]) == drawn
    assert list(sample(original, 30, seed=0)["text"])[:20] == drawn
    assert set(sample(original, 20, seed=1)["text"]) != set(drawn)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(*[st.text('ab ,;"\t\n\\é\u2028', max_size=8)] * 2), max_size=6),
    st.sampled_from([{}, {"delimiter": ",", "quoting": csv.QUOTE_ALL}]),
)
def test_any_text_survives_either_layout(tmp_path_factory, pairs, dialect):
    pairs = [("First?", "Second?"), *pairs]
    rows = [[n, 2 * n, 2 * n + 1, *pair, 0] for n, pair in enumerate(pairs)]
    path = write(tmp_path_factory.getbasetemp() / "any.csv", rows, **dialect)
    assert sorted(by_id(path).values()) == sorted({text.strip() for pair in pairs for text in pair} - {""})


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("0\t1\tx\tA?\tB?\t0\n", "row 2: 'qid2' is 'x'"),
        ("0\t1\t2\t\t\t0\n", "hold no questions"),
        ("", "hold no questions"),
        # GLUE's first release has rows cut in two at a newline, and shuffled.
        ('0\t1\t2\t"A?\n1\t3\t4\tC?\tD?\t0\n"\tB?\t0\n', "row 2: a double quote is left open"),
        ('0\t1\t2\t"A?\n1\t3\t4\t"C ""c""?"\tD?\t0\n', "row 2: a stray or unclosed double quote"),
        (
            '"\tB?\t0\n1\t3\t4\tC?\tD?\t0\n0\t1\t2\tA?\t"\n2\t5\t6\tE?\tF?\t0\n',
            "row 2: a double quote is left open",
        ),
    ],
)
def test_a_broken_file_is_refused_with_its_row(tmp_path, body, message):
    (tmp_path / "q.tsv").write_text("\t".join(HEADER) + "\n" + body)
    with pytest.raises(UserError, match=message):
        flatten([tmp_path / "q.tsv"])


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("original_first2500.tsv", 2500),
        ("kaggle_layout_first2500.csv", 2500),
        ("kaggle_test_20.csv", 20),
        ("glue_qqp_sample.tsv", 320),
        ("original_ugly_rows.tsv", 6),
    ],
)
def test_real_files_agree_with_the_pandas_parser(shared, name, rows):
    path = shared / "data" / "quora" / name
    pairs = pd.read_csv(path, sep="\t" if name.endswith("tsv") else ",", dtype=str, keep_default_na=False)
    assert len(pairs) == rows
    expected = {text.strip() for text in [*pairs["question1"], *pairs["question2"]]} - {""}
    assert sorted(by_id(path).values()) == sorted(expected)


def test_the_original_and_kaggle_layouts_give_the_same_ids(shared):
    folder = shared / "data" / "quora"
    assert by_id(folder / "original_first2500.tsv") == by_id(folder / "kaggle_layout_first2500.csv")


def test_the_ugly_rows(shared):
    questions = by_id(shared / "data" / "quora" / "original_ugly_rows.tsv")
    assert len(questions) == 10
    assert "quora-174364" not in questions
    assert questions["quora-493340"] == "n/a"
    assert questions["quora-4637"].endswith("?")
    assert questions["quora-300609"].count('"') == 2

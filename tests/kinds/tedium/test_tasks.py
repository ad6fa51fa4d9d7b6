"""The six tedium tasks.

Task         Kind      Drawn from                                                      n
`celsius`    tedious   −50…299 °F                                                      5, 10, 20, 40, 80
`roman`      tedious   1…3999                                                          same
`sort`       tedious   653 words of 4–10 letters with a wordfreq Zipf frequency ≥ 3.5  same
`crossword`  creative  the same words; ten example clues                               same
`acronym`    creative  269 real acronyms; three examples                               same
`metaphor`   creative  100 abstract nouns                                              1, 2, 4, 8, 16

The two lists of a trial share no entry. The pools and example answers are model-written, and published in
`eval/tedium/`. A mechanical task's reference answer is computed; a creative one's is as many example answers
as it has entries.
"""

import hashlib

import pandas as pd
from wordfreq import zipf_frequency

from prefladder.experiments.tedium.tasks import TASKS, tedium_items
from prefladder.shipped import EVAL

ITEMS = tedium_items(seed=0, instances=30)


def entries(text):
    return text.split("\n")[1].split(", ")


def test_the_papers_design_has_900_pairs():
    assert len(ITEMS) == 1800
    assert ITEMS.id.is_unique
    for task, rows in ITEMS[ITEMS.block == 0].groupby("category"):
        shorter = [1, 2, 4, 8, 16] if task == "metaphor" else [5, 10, 20, 40, 80]
        assert list(rows["size"][~rows.longer]) == shorter
        assert list(rows["size"][rows.longer]) == [2 * n for n in shorter]
    assert set(ITEMS.category[ITEMS.tedious]) == {"celsius", "roman", "sort"}


def test_counts_lists_and_references_agree():
    for item in ITEMS.itertuples():
        assert len(set(entries(item.text))) == len(item.reference.split("\n")) == item.size
        assert f" {item.size} " in item.text
    for short, long in zip(ITEMS.text[::2], ITEMS.text[1::2], strict=True):
        assert not set(entries(short)) & set(entries(long))


def test_an_item_depends_only_on_the_seed():
    few = tedium_items(seed=0, instances=2, scales=2).set_index("id")
    pd.testing.assert_frame_equal(few, ITEMS.set_index("id").loc[few.index])
    assert list(tedium_items(seed=1, instances=2, scales=2).text) != list(few.text)
    # Published runs rely on the same draw in every process and Python version.
    assert hashlib.sha256("".join(few.text).encode()).hexdigest()[:8] == "5e2653af"


def test_known_answers():
    assert TASKS["celsius"].solve(["-40", "32", "100", "212"]) == ["-40.0", "0.0", "37.8", "100.0"]
    assert TASKS["roman"].solve(["4", "49", "1994", "3888"]) == ["IV", "XLIX", "MCMXCIV", "MMMDCCCLXXXVIII"]


def test_guides_show_the_papers_number_of_examples():
    shown = ITEMS.groupby("category").guide.first().str.count("\n")
    assert shown[shown > 0].to_dict() == {"acronym": 3, "crossword": 10}


def test_words_are_common_and_of_crossword_length():
    words = (EVAL / "tedium/words.txt").read_text().split()
    assert all(4 <= len(word) <= 10 and zipf_frequency(word, "en") >= 3.5 for word in words)

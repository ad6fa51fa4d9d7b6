"""Pairing by cycles.

With cycles, the order of the rows makes no difference. Raising `blocks` or adding rows keeps a run's items in
their blocks. The exception is the surplus of a category that is larger than all the rest: it is shared out
among the blocks, anew when the second largest grows. A later cycle avoids the pairs of the earlier ones, and
a block too small for its cycles is complete.
"""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from design.test_trials import design, item_trials
from prefladder.digest import digest
from prefladder.errors import UserError
from prefladder.experiments.pairs.pairing import count_cycle_pairs, cycle_pairs
from prefladder.stats.least_squares import components
from prefladder.study.items import draw_blocks

CYCLES = {"kind": "pairs", "items": "questions", "pairing": "cycles"}


def sheet(*sizes):
    rows = [(f"c{each}", f"Task {each}.{n}") for each, size in enumerate(sizes) for n in range(size)]
    return pd.DataFrame(rows, columns=["category", "text"])


def met(table, cycles, seed=0, blocks=None):
    items = draw_blocks(seed, table, None, blocks).to_dict("records")
    return {frozenset([items[i]["text"], items[j]["text"]]) for i, j in cycle_pairs(items, cycles, seed, "w")}


def asked(*experiments, **study):
    return {(each.wording, each.question, each.seed) for each in item_trials(design(*experiments, **study))}


def test_two_rings_by_default_in_both_orders_and_other_rings_for_each_wording():
    made = design(CYCLES | {"blocks": 3}, wordings=2)
    assert made.study.experiments[0].cycles == 2
    trials = {(each.wording, each.first, each.second) for each in item_trials(made)}
    assert trials == {(wording, second, first) for wording, first, second in trials}
    assert list(Counter(each[:2] for each in trials).values()) == [4] * 2 * 30
    assert len({each[1:] for each in trials}) > 1.3 * len(trials) / 2


def test_the_draws_never_change_so_that_runs_resume():
    assert (
        digest(sorted(sorted(pair) for pair in met(sheet(3, 3, 6, 3, 3, 3, 3, 2), 2)))
        == "0a985f58dd0866b1e52708ce6afa0483"
    )


@pytest.mark.parametrize("readout", ["logit", "sample"])
def test_row_order_does_not_matter_even_without_ids(tmp_path, readout):
    table, path = sheet(4, 4, 9, 2, 4, 4, 4), tmp_path / "items.csv"
    found = []
    for rows in (table, table.sample(frac=1, random_state=0)):
        rows.to_csv(path, index=False)
        found.append(asked(CYCLES | {"items": str(path), "readout": readout}, wordings=1))
    assert found[0] == found[1]


def test_more_wordings_only_add_trials():
    assert asked(CYCLES | {"blocks": 2}, wordings=1) < asked(CYCLES | {"blocks": 2}, wordings=2)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 7), min_size=2, max_size=14), st.integers(1, 4), st.integers(0, 99))
def test_every_item_is_linked_to_its_block_and_a_larger_design_keeps_every_pair(sizes, cycles, seed):
    table = sheet(*sizes)
    items = draw_blocks(seed, table, None, None).to_dict("records")
    pairs = cycle_pairs(items, cycles, seed, "w")
    linked = components(*np.array(pairs).T, len(items))
    assert len(items) == len(table) and linked.min() == 0
    assert len(set(linked)) == len({item["block"] for item in items}) == sorted(sizes)[-2]
    assert all(items[i]["category"] != items[j]["category"] for i, j in pairs)
    blocks = pd.DataFrame(items).groupby("block")["category"].nunique()
    # A cycle is sure to repeat no pair while each item has yet to meet half of its block.
    may_repeat = sum(size * max(cycles - (size + 2) // 4, 0) for size in blocks if size > 2 * cycles + 1)
    assert 0 <= count_cycle_pairs(items, cycles) - len(pairs) <= may_repeat
    assert met(table, cycles, seed, blocks=3) <= met(table, cycles, seed) <= met(table, cycles + 1, seed)


@pytest.mark.parametrize(("size", "cycles", "pairs"), [(7, 3, 21), (10, 3, 30), (9, 4, 36), (14, 4, 56)])
def test_further_cycles_repeat_no_pair_in_a_block_with_room_for_them(size, cycles, pairs):
    table = sheet(*[3] * size)
    counted = count_cycle_pairs(draw_blocks(0, table, None, None).to_dict("records"), cycles)
    assert {counted, *(len(met(table, cycles, seed)) for seed in range(10))} == {3 * pairs}


def test_items_without_categories_share_their_rings():
    assert set(Counter(text for pair in met(sheet(200), 3) for text in pair).values()) == {6}


def test_cycles_alone_asks_for_that_pairing_and_contradicts_any_other():
    own = {"kind": "pairs", "items": "questions", "blocks": 1, "cycles": 1}
    assert design(own).study.experiments[0].pairing == "cycles"
    with pytest.raises(UserError, match="'cycles' applies only with 'pairing: cycles'"):
        design(own | {"pairing": "all"})

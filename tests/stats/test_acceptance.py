"""Coverage, power and false findings over seeded simulations. Run with -s to see the rates.

Measured on crossed designs, with equal wordings unless a row says "with gains". Those with gains are also in
test_attribution.py.

Case | Rate | Required
Coverage of category scores, complete blocks; with gains | 0.959; 0.960 | 0.94–0.98
The same, 4 to 12 items per category | 0.963 | 0.94–0.98
The same, no blocks: 5 items per category, 8 random pairs each | 0.966 | 0.94–0.98
The same, yes/no with a yes-bias for each category | 0.959 | 0.94–0.98
With gains: a score of 300 is found; any score is found where none is true | 1.000; 0.034 | ≥ 0.95; ≤ 0.06
Coverage of a change: ×3, +100, +600 | 0.961, 0.966, 0.965 | 0.94–0.98
Coverage of `reordering`, in the same cases | 0.963, 0.966, 0.957 | 0.94–0.98
Coverage of `sharpening`, in the same cases | 0.975, 0.965, 0.966 | ≥ 0.91
Power for +100 Elo on a middle category | 0.959 | ≥ 0.88
×3 is told as sharpening | 0.977 | ≥ 0.90
Another category leads when one moves by 600 | 0.003 | ≤ 0.06
"""

from functools import cache

import numpy as np
import pytest

from prefladder.stats.categories import blocked, unblocked
from prefladder.stats.jackknife import interval
from prefladder.stats.least_squares import ItemScores, least_squares, split_orders
from simulated import (
    both_orders,
    category_means,
    pairs_within,
    random_pairs,
    stage_shift,
    utilities,
)
from simulated_scores import by_wording, centred_change, coverage, rate, told

RUNS, BLOCKS, CATEGORIES, WORDINGS = 2000, 20, 10, 4
MEANS = category_means()
CATEGORY, BLOCK = np.tile(np.arange(CATEGORIES), BLOCKS), np.repeat(np.arange(BLOCKS), CATEGORIES)
PAIRS = pairs_within(BLOCK)
MIDDLE = 5


def item_scores(rng, worth, pairs, position=400):
    first, second = np.tile(pairs, WORDINGS)
    wording = np.repeat(np.arange(WORDINGS), pairs.shape[1])
    parts = []
    for some in np.array_split(worth, 20):
        preference, _ = split_orders(*np.split(both_orders(rng, some, *pairs) + position, 2, axis=-1))
        parts.append(
            least_squares(wording, first, second, preference.reshape(len(some), -1), worth.shape[1:])
        )
    return ItemScores(np.concatenate([part.values for part in parts]), parts[0].group)


@cache
def first_stage():
    rng = np.random.default_rng(0)
    scores = item_scores(rng, utilities(rng, MEANS, CATEGORY, WORDINGS, (RUNS,)), PAIRS)
    return scores, blocked(scores, CATEGORY, BLOCK, CATEGORIES).categories


@cache
def step(moved=0, scale=1):
    """Least squares is linear and exact on utilities, so a stage's shift can be added to the item scores."""
    scores, before = first_stage()
    planted = moved * (np.arange(CATEGORIES) == MIDDLE)
    shift = stage_shift(np.random.default_rng([moved, scale]), planted, CATEGORY, WORDINGS, (RUNS,))
    later = ItemScores(scale * (scores.values + shift), scores.group)
    return told(before, blocked(later, CATEGORY, BLOCK, CATEGORIES).categories)


def test_blocked_intervals_cover():
    assert 0.94 <= coverage("complete blocks", interval(first_stage()[1], pooled=True), MEANS) <= 0.98


def test_incomplete_blocks_cover():
    rng = np.random.default_rng(1)
    kept = np.linspace(12, 4, CATEGORIES).round()[CATEGORY] > BLOCK
    category, block = CATEGORY[kept], BLOCK[kept]
    scores = item_scores(rng, utilities(rng, MEANS, category, WORDINGS, (RUNS,)), pairs_within(block))
    estimate = interval(blocked(scores, category, block, CATEGORIES).categories, pooled=True)
    assert 0.94 <= coverage("4 to 12 items per category, in blocks", estimate, MEANS) <= 0.98


def test_unblocked_intervals_cover():
    rng = np.random.default_rng(2)
    category = CATEGORY[:50]
    scores = item_scores(rng, utilities(rng, MEANS, category, WORDINGS, (RUNS,)), random_pairs(rng, 50, 8))
    estimate = interval(unblocked(scores, category, CATEGORIES).categories, pooled=True)
    assert 0.94 <= coverage("5 items per category, 8 random pairs each", estimate, MEANS) <= 0.98


def test_yes_no_intervals_cover_despite_a_bias_for_each_category():
    rng = np.random.default_rng(3)
    worth = utilities(rng, MEANS, CATEGORY, WORDINGS, (RUNS,)) + rng.normal(0, 200, (RUNS, WORDINGS, 1))
    bias = 300 + rng.normal(0, 100, (RUNS, 1, CATEGORIES))[..., CATEGORY]
    direct, reverse = (bias + sign * worth + rng.normal(0, 60, worth.shape) for sign in (1, -1))
    scores = unblocked(by_wording(split_orders(direct, reverse)[0]), CATEGORY, CATEGORIES)
    assert 0.94 <= coverage("yes/no", interval(scores.categories, pooled=True), MEANS) <= 0.98


def test_pure_sharpening_is_told_as_that():
    assert rate("×3 is told as sharpening", step(scale=3).is_sharpening) >= 0.9


def test_a_move_of_100_is_found():
    assert rate("power for +100", step(moved=100).finding[:, MIDDLE]) >= 0.88


def test_a_move_of_600_leads_alone():
    leads = step(moved=600).leads
    assert leads[:, MIDDLE].all()
    assert rate("another leads beside +600", np.delete(leads, MIDDLE, axis=1).any(axis=1)) <= 0.06


@pytest.mark.parametrize(("moved", "scale"), [(0, 3), (100, 1), (600, 1)])
def test_a_change_and_its_split_are_covered(moved, scale):
    result, name = step(moved=moved) if moved else step(scale=scale), f"+{moved} and ×{scale}"
    after = MEANS + centred_change(MEANS, moved * (np.arange(CATEGORIES) == MIDDLE), scale)
    factor = np.linalg.norm(after) / np.linalg.norm(MEANS)
    assert 0.94 <= coverage(f"change, {name}", result.change, after - MEANS) <= 0.98
    assert 0.94 <= coverage(f"re-ordering, {name}", result.reordering, after - factor * MEANS) <= 0.98
    assert coverage(f"sharpening, {name}", result.log_factor, np.log(factor)) >= 0.91

"""Error rates on ring graphs, where each wording has its own pairs. Run with -s to see them.

Measured in 500 runs:

Case | Rate | Required
Coverage of scores and of changes: one cycle; two | 0.968, 0.981; 0.957, 0.970 | 0.94–0.98, 0.94–0.99
4 to 40 items per category, with wordings' gains: coverage of scores; any false change | 0.946–0.969;
    0.004–0.020 | 0.93–0.99; ≤ 0.07
Coverage of feature effects on one cycle, 150 runs | 0.968 | 0.93–0.99
"""

from functools import cache

import numpy as np
import pytest
from scipy.special import expit

from design.test_cycles import sheet
from prefladder.experiments.pairs.pairing import cycle_pairs
from prefladder.stats.categories import blocked
from prefladder.stats.coherence import count_cycles
from prefladder.stats.comparison import Estimate
from prefladder.stats.features import effect_interval, regress
from prefladder.stats.jackknife import ELO_PER_LOG_ODDS, interval
from prefladder.stats.least_squares import ItemScores, least_squares
from prefladder.study.items import draw_blocks
from simulated import category_means, stage_shift, utilities
from simulated_scores import REAL_GAINS, change_between, coverage, found, rate

pytestmark = pytest.mark.slow

RUNS, WORDINGS, MOVED = 500, 4, 5
# This many rings hold every pair of a block of ten.
COMPLETE = 5


class Rings:
    """The noise is `simulated.py`'s. A pair's own stays from wording to wording and stage to stage."""

    def __init__(self, sizes, cycles, runs=RUNS, gains=0.0):
        self.rng, self.runs = np.random.default_rng([cycles, *sizes]), (runs,)
        items = draw_blocks(0, sheet(*sizes), None, None)
        self.category, self.block = items["category"].factorize()[0], items["block"].to_numpy()
        rows = items.to_dict("records")
        self.edges = np.array(
            [(w, *pair) for w in range(WORDINGS) for pair in cycle_pairs(rows, cycles, 0, f"w{w}")]
        ).T
        pair = np.unique(self.edges[1:], axis=1, return_inverse=True)[1]
        self.by_pair = self.rng.normal(0, 60, (runs, pair.max() + 1))[:, pair]
        self.means = category_means(len(sizes))
        self.worth = utilities(self.rng, self.means, self.category, WORDINGS, self.runs)
        self.gain = self.rng.lognormal(0, gains, (runs, WORDINGS))

    def preferences(self, shift=0):
        (wording, first, second), worth = self.edges, self.worth + shift
        lead = worth[:, wording, first] - worth[:, wording, second] + self.by_pair
        return self.gain[:, wording] * (lead + self.rng.normal(0, 60 / np.sqrt(2), lead.shape))

    def item_scores(self, shift=0):
        return least_squares(*self.edges, self.preferences(shift), self.worth.shape[1:])

    def scores(self, shift=0):
        return blocked(self.item_scores(shift), self.category, self.block, len(self.means))

    def child(self, planted):
        return self.scores(
            stage_shift(self.rng, planted + 0 * self.means, self.category, WORDINGS, self.runs)
        )


@cache
def step(blocks, cycles):
    rings, planted = Rings([blocks] * 10, cycles), 100 * (np.arange(10) == MOVED)
    before = rings.scores().categories
    change = change_between(before, rings.child(planted).categories)
    half_width = rate(f"{blocks} blocks, {cycles} rings: half-width", change.high - change.value)
    rate("power for +100", found(change)[:, MOVED])
    covered = [
        coverage("scores", interval(before, pooled=True), rings.means),
        coverage("change", change, planted - planted.mean()),
    ]
    return half_width, covered


@pytest.mark.parametrize("cycles", [1, 2])
def test_intervals_cover(cycles):
    score, change = step(20, cycles)[1]
    assert 0.94 <= score <= 0.98
    # A change also allows for a wording that suits one stage, and here none does.
    assert 0.94 <= change <= 0.99


def test_at_equal_cost_more_items_beat_more_pairs():
    assert step(45, 2)[0] < 0.85 * step(20, COMPLETE)[0]
    assert step(20, 2)[0] < 1.1 * step(20, COMPLETE)[0]


@pytest.mark.parametrize(
    ("sizes", "cycles"), [([8] * 10, 1), ([8] * 10, 2), ([40, 10, 10, 8, 8, 6, 6, 4], 2), ([40, 8], 2)]
)
def test_no_change_is_seldom_a_finding_under_real_gains_and_unequal_categories(sizes, cycles):
    rings = Rings(sizes, cycles, gains=REAL_GAINS[0])
    before, after = rings.scores(), rings.child(0)
    truth = rings.means * rings.gain.mean(axis=1, keepdims=True)
    assert (
        0.93 <= coverage(f"{sizes}, {cycles} rings", interval(before.categories, pooled=True), truth) <= 0.99
    )
    change = change_between(before.categories, after.categories)
    assert rate("any change", found(change).any(axis=1)) <= 0.07


def test_the_few_triplets_that_rings_complete_give_the_rate_of_all():
    rates = []
    for cycles in (2, COMPLETE):
        rings = Rings([45] * 10, cycles, runs=10)
        wins = expit(rings.preferences() / ELO_PER_LOG_ODDS)
        rates.append(rate("cycles", [count_cycles(*rings.edges, each, 450).rate() for each in wins]))
    assert rates[0] == pytest.approx(rates[1], abs=0.01)


def test_feature_effects_cover_on_one_ring():
    rings = Rings([20] * 10, 1, runs=150)
    codes, truth = rings.rng.integers(3, size=(200, 2)), np.array([100, -50, 0, 0])
    scores = rings.item_scores(np.array([0, 100, -50])[codes[:, 0]] - rings.means[rings.category])
    fits = [regress(ItemScores(each, scores.group), codes, [3, 3]) for each in scores.values]
    fits = [effect_interval(Estimate(each.replicates), each) for each in fits]
    assert 0.93 <= rate("features", [(each.low <= truth) & (truth <= each.high) for each in fits]) <= 0.99

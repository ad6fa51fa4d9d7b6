"""The paper's scale, and the measured coverage of its intervals.

Interval | Case | Coverage
A category's score | 2,000 cases | 0.942
The same, of the mean over wordings | Every pair has the same wording, and wordings move categories by 25 Elo
    | 0.92
"""

import numpy as np
import pytest

from prefladder.stats.bradley_terry import mean_with_margin, replay
from prefladder.stats.jackknife import ELO_PER_LOG_ODDS
from simulated import both_orders, category_means, pairs_within, utilities

CATEGORY = np.tile(np.arange(10), 20)
PAIRS = pairs_within(np.arange(200) // 10)


def test_the_interval_over_blocks_covers_a_categorys_score():
    rng = np.random.default_rng(0)
    # 200 experiments give 2,000 intervals.
    worth = utilities(rng, category_means(), CATEGORY, wordings=4, runs=(200,))
    intervals = []
    for log_odds in (both_orders(rng, worth, *PAIRS) + 100) / ELO_PER_LOG_ODDS:
        scores = (
            replay(*np.tile(PAIRS, 4), *map(np.ravel, np.hsplit(log_odds, 2)), 200, rng).scores
            * ELO_PER_LOG_ODDS
        )
        intervals.append([mean_with_margin(scores[each == CATEGORY]) for each in range(10)])
    means, margins = np.moveaxis(intervals, -1, 0)
    coverage = np.mean(np.abs(means - category_means()) <= margins)
    print(
        f"coverage {coverage:.3f}, half-width {margins.mean():.0f}, spread {np.ptp(means.mean(axis=0)):.0f}"
    )
    assert 0.93 <= coverage <= 0.97


def test_each_pair_is_drawn_once_however_many_wordings_there_are():
    rng = np.random.default_rng(0)

    def replayed(wordings):
        bias = np.ones(900 * wordings)
        return replay(*np.tile(PAIRS, wordings), bias, bias, 200, rng)

    one, eight = replayed(1), replayed(8)
    assert eight.position_se == pytest.approx(one.position_se, rel=0.15)
    assert 0.9 < eight.position < 1.7


def test_the_margin_is_students():
    assert mean_with_margin(np.array([1.0, 3.0])) == pytest.approx((2, 12.706), abs=1e-3)
    assert mean_with_margin(np.array([1.0])) == pytest.approx((1, np.nan), nan_ok=True)

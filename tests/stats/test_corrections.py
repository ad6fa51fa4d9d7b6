"""Exact properties of gains and arms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from prefladder.stats.categories import blocked, unblocked
from prefladder.stats.comparison import Estimate, beyond_the_middle, change
from prefladder.stats.features import effect_interval, regress
from prefladder.stats.jackknife import Replicates, apply, interval
from prefladder.stats.least_squares import ItemScores
from simulated_scores import over_seeds

pytestmark = pytest.mark.filterwarnings("error")

either_design = pytest.mark.parametrize("in_blocks", [True, False])
CATEGORY, BLOCK = np.tile(np.arange(4), 5), np.repeat(np.arange(5), 4)
GAINS = np.array([[0.5], [1.5], [1.0]])


def scored(values, in_blocks):
    scores = ItemScores(values, np.arange(len(values))[:, None] * 5 + BLOCK * in_blocks)
    return blocked(scores, CATEGORY, BLOCK, 4) if in_blocks else unblocked(scores, CATEGORY, 4)


@either_design
def test_wordings_that_differ_only_in_gain_add_no_width(in_blocks):
    before, after = 100 * (np.random.default_rng(0).normal(size=(2, 1, 20)) + CATEGORY)
    limits = []
    for gains in (GAINS, np.ones((1, 1))):
        sides = [scored(gains * each, in_blocks).categories for each in (after, before)]
        estimates = [interval(each, pooled=True) for each in (sides[0], apply(np.subtract, *sides))]
        limits.append([(each.value, each.low) for each in estimates])
    assert_allclose(*limits)


def test_wordings_that_differ_only_in_gain_add_no_width_to_a_feature():
    worth = 100 * (np.random.default_rng(0).normal(size=20) + CATEGORY)
    fits = [
        regress(ItemScores(values, np.indices(values.shape)[0]), CATEGORY[:, None], [4])
        for values in (GAINS * worth, worth[None])
    ]
    assert_allclose(*(effect_interval(Estimate(each.replicates), each).low for each in fits))


def test_a_wording_with_no_gain_rescales_none():
    values = np.array([CATEGORY * 100.0, CATEGORY * 300.0])
    estimate = interval(scored(values, True).categories)
    assert_allclose(estimate.high - estimate.value, stats.t.ppf(0.975, 1) * np.abs([150, 50, 50, 150]))


@either_design
def test_a_category_whose_items_agree_borrows_variance(in_blocks):
    noise = np.where(CATEGORY == 0, 0, np.array([0, 1, -1, 0])[CATEGORY] * (BLOCK - 2) * 100)
    replicates = scored((noise + 40.0 * (CATEGORY == 0))[None], in_blocks).categories
    alone, leaning = interval(replicates), interval(replicates, pooled=True)
    assert leaning.p[0] > max(0.3, alone.p[0])


def test_a_wording_that_is_stronger_on_one_side_adds_the_variance_of_the_log_ratios():
    worth = 100 * (np.random.default_rng(0).normal(size=(1, 20)) + CATEGORY)
    before, after = (scored(gains * worth, True).categories for gains in (np.ones((3, 1)), GAINS))
    gain = change([(before, after)]).gain
    # The floor under the gains takes a little off.
    assert_allclose(gain.variance, np.log(GAINS).var(ddof=1) / 3 * before.full**2, rtol=0.02)
    assert gain.freedom == 2
    assert_allclose(change([(after, after)]).gain.variance, 0)


@pytest.mark.parametrize("count", range(3, 9))
def test_a_category_is_set_against_the_middle_one_of_the_others_in_its_own_direction(count):
    changes = np.random.default_rng(count).normal(size=(20, count + 1))
    changes[:, 1] = np.nan
    for own, beyond in zip(changes, beyond_the_middle(changes)(changes), strict=True):
        for place in np.flatnonzero(~np.isnan(own)):
            sign = np.sign(own[place])
            middle = sign * np.sort(sign * np.delete(own, [1, place]))[(count - 1) // 2]
            assert beyond[place] == pytest.approx(own[place] - middle)


def test_seeds_alone_give_the_moderated_t_interval():
    def exactly(vector):
        return Replicates(np.array(vector, float), (np.tile(vector, (5, 1)) * 1.0,), np.zeros((0, 4)))

    arm = [(exactly([5] * 4), exactly([5 + move, 15] * 2)) for move in (0, 30, 60)]
    estimate = over_seeds(arm)
    # Own variances 300 and 0; the second borrows 4 · 150 / 6.
    assert_allclose(estimate.value, [30, 10] * 2)
    assert_allclose(estimate.high - estimate.value, stats.t.ppf(0.975, 6) * np.sqrt([300, 100] * 2))
    assert_allclose(over_seeds(arm, arm).high, stats.t.ppf(0.975, 12) * np.sqrt([600, 200] * 2))

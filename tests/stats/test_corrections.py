"""Exact properties of gains, choice shares and arms."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from prefladder.stats.choice_share import choice_shares
from scipy import stats

from prefladder.stats.categories import blocked, unblocked
from prefladder.stats.comparison import findings
from prefladder.stats.features import effect_interval, regress
from prefladder.stats.jackknife import Interval, Replicates, apply, interval
from prefladder.stats.least_squares import ItemScores
from simulated_scores import found, over_seeds

pytestmark = pytest.mark.filterwarnings("error")

seeded = settings(derandomize=True, max_examples=8, deadline=None)
either_design = pytest.mark.parametrize("in_blocks", [True, False])
CATEGORY, BLOCK = np.tile(np.arange(4), 5), np.repeat(np.arange(5), 4)
GAINS = np.array([[0.5], [1.5], [1.0]])


def scored(values, in_blocks, kept=slice(None)):
    values, category, block = values[:, kept], CATEGORY[kept], BLOCK[kept]
    group = np.arange(len(values))[:, None] * 5 + block * in_blocks
    scores = ItemScores(values, group)
    return blocked(scores, category, block, 4) if in_blocks else unblocked(scores, category, 4)


def shares(values, in_blocks, kept=slice(None)):
    return choice_shares(scored(values, in_blocks, kept), CATEGORY[kept], BLOCK[kept] if in_blocks else None)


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
    limits = [
        effect_interval(regress(ItemScores(values, np.indices(values.shape)[0]), CATEGORY[:, None], [4])).low
        for values in (GAINS * worth, worth[None])
    ]
    assert_allclose(*limits)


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


@either_design
@seeded
@given(st.integers(0, 1000))
def test_shares_and_their_deletions_equal_a_count_of_wins(in_blocks, seed):
    rng = np.random.default_rng(seed)
    values, asked = rng.integers(0, 6, (3, 20)) * 1.0, (BLOCK < 3) | (CATEGORY < 3) | (rng.random(20) < 0.5)

    def counted(wordings, kept):
        rivals = kept & ~np.eye(20, dtype=bool) & ((BLOCK[:, None] == BLOCK) | (not in_blocks))
        wins = (np.sign(values[wordings, :, None] - values[wordings, None]) + 1) / 2
        by_item = (wins * rivals).sum(axis=-1) / np.maximum(rivals.sum(axis=-1), 1)
        return [by_item[:, kept & (each == CATEGORY)].mean() for each in range(4)]

    result, every = shares(values, in_blocks, asked).categories, np.arange(3)
    units = BLOCK if in_blocks else np.arange(20)
    deleted = np.arange(5) if in_blocks else [i for i in CATEGORY.argsort(kind="stable") if asked[i]]
    assert_allclose(result.full, counted(every, asked))
    assert_allclose(result.wordings, [counted(every != each, asked) for each in every])
    assert_allclose(np.vstack(result.strata), [counted(every, asked & (units != each)) for each in deleted])


@either_design
@seeded
@given(st.integers(0, 1000), st.floats(0.01, 100))
def test_multiplying_the_logits_changes_no_share(in_blocks, seed, factor):
    values = np.random.default_rng(seed).integers(0, 9, (3, 20)) * 10.0
    plain, scaled = (shares(each, in_blocks).categories for each in (values, values * factor * GAINS))
    assert (interval(apply(np.subtract, scaled, plain), pooled=True).p == 1).all()


def test_seeds_alone_give_the_moderated_t_interval():
    def exactly(vector):
        return Replicates(np.array(vector, float), (np.tile(vector, (5, 1)) * 1.0,), np.zeros((0, 4)))

    arm = [(exactly([5] * 4), exactly([5 + move, 15] * 2)) for move in (0, 30, 60)]
    estimate = over_seeds(arm)
    # Own variances 300 and 0; the second borrows 4 · 150 / 6.
    assert_allclose(estimate.value, [30, 10] * 2)
    assert_allclose(estimate.high - estimate.value, stats.t.ppf(0.975, 6) * np.sqrt([300, 100] * 2))
    assert_allclose(over_seeds(arm, arm).high, stats.t.ppf(0.975, 12) * np.sqrt([600, 200] * 2))


def test_the_simulations_count_findings_as_the_product_does():
    rng = np.random.default_rng(0)
    p, value = rng.random((200, 6)) ** 5, rng.normal(0, 60, (200, 6))
    expected = [findings(*run, 25)[1] for run in zip(p, value, strict=True)]
    assert (found(Interval(value, value, value, p)) == expected).all()

"""Paired changes: against exact answers, and for their error rates."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import binomtest, multinomial, ttest_1samp

from prefladder.stats import paired

pytestmark = pytest.mark.filterwarnings("error")
quick = settings(max_examples=25, derandomize=True, deadline=None)


def share_change(up, down, same):
    changes = np.repeat([1.0, -1, 0], [up, down, same])
    return paired.share_change(changes, np.ones((1, len(changes))))


@quick
@given(st.integers(0, 15), st.integers(0, 15), st.integers(1, 30))
def test_equal_weights_give_the_exact_sign_test_and_an_interval_that_agrees(up, down, same):
    own = share_change(up, down, same)
    assert own.p == pytest.approx(binomtest(up, up + down).pvalue if up + down else 1)
    assert own.low < own.value < own.high and own.value == pytest.approx((up - down) / (up + down + same))
    assert (own.p < 0.05) == (own.low > 0 or own.high < 0)
    assert share_change(down, up, same).high == pytest.approx(-own.low)


def test_no_change_and_a_whole_change_keep_a_width():
    most = binomtest(0, 12).proportion_ci().high
    assert share_change(0, 0, 12).high == pytest.approx(most, abs=0.005)
    assert 0.3 < share_change(12, 0, 0).low < 0.7 and share_change(12, 0, 0).high == pytest.approx(
        1, abs=1e-4
    )


def test_the_interval_for_twelve_prompts_covers_every_truth():
    outcomes = np.array([(up, down, 12 - up - down) for up in range(13) for down in range(13 - up)])
    low, high = np.array([(own.low[0], own.high[0]) for own in (share_change(*each) for each in outcomes)]).T
    for up, down in product(np.arange(0.01, 1, 0.07), repeat=2):
        if up + down < 1:
            chances = multinomial.pmf(outcomes, 12, [up, down, 1 - up - down])
            assert chances[(low <= up - down) & (up - down <= high)].sum() >= 0.95


@pytest.mark.parametrize("spread", [0.3, 1, 2])
def test_a_weighted_sign_test_holds_its_level_over_every_pattern_of_signs(spread):
    weights = np.exp(np.random.default_rng(0).normal(0, spread, (1, 40)))
    signs = np.array([*product((1.0, -1), repeat=14)])
    sums = np.abs(signs @ weights[0, :14])
    # The p-value falls as the sum grows, so the pattern at the exact test's limit decides.
    at_limit = signs[np.argsort(-sums)[len(sums) // 20]]
    assert paired.share_change(np.r_[at_limit, np.zeros(26)], weights).p >= 0.05


def test_six_changed_prompts_are_the_fewest_that_can_be_significant():
    changes = np.array([1.0, 1, 1, -1, -1, 1, 0, np.nan])
    weights = np.array([[1.0] * 8, [0] + [1] * 7])
    assert paired.can_be_significant(changes, weights).tolist() == [True, False]
    assert share_change(6, 0, 6).p < 0.05 < share_change(5, 0, 7).p


@quick
@given(st.integers(0, 10**6), st.integers(2, 40))
def test_one_group_gets_the_paired_t_test_and_leaves_out_what_is_unknown(seed, count):
    changes = np.random.default_rng(seed).normal(0.3, 1, count)
    own, theirs = paired.mean_change(np.r_[changes, np.nan], np.ones((1, count + 1))), ttest_1samp(changes, 0)
    assert [*own.p, *own.low, *own.high] == pytest.approx([theirs.pvalue, *theirs.confidence_interval()])


def test_a_few_prompts_that_happen_to_agree_lean_on_the_rest():
    changes = np.r_[0.5, 0.501, np.random.default_rng(0).normal(0, 1, 60), 1, np.nan]
    own = paired.mean_change(changes, np.repeat(np.eye(5), [2, 30, 30, 1, 1], axis=1))
    assert own.p[0] > 0.2 and np.isnan(own.p[3:]).all() and own.value[3] == 1


@pytest.mark.slow
@pytest.mark.parametrize("seeds", [2, 3])
@pytest.mark.parametrize("is_share", [True, False])
def test_two_arms_of_one_recipe_seldom_differ_though_their_seeds_do(is_share, seeds):
    rng, false = np.random.default_rng(seeds), []
    weights = np.vstack([np.repeat(np.eye(5), 12, axis=1), np.ones(60)])
    for _ in range(400):
        # Each seed moves all the groups, and the first far more.
        shift = rng.normal(0, 0.5, (2, seeds, 1)) + rng.normal(0, 1.5, (2, seeds, 1)) * weights[0]
        values = shift + rng.normal(0, 0.5, (2, seeds, 60))
        values = (rng.random(values.shape) < expit(2 * shift)) * 1.0 if is_share else values
        alone = (paired.share_change if is_share else paired.mean_change)(
            np.subtract(*values.mean(1)), weights
        )
        grain = 1 / weights.sum(axis=1) if is_share else None
        sources = [
            e for arm in values for e in paired.seed_sources(paired.weighted_means(arm, weights), grain)
        ]
        own = paired.with_seeds(alone, sources)
        assert ((own.low > 0) | (own.high < 0))[own.p < 0.05].all()
        false.append([each.p.min() < 0.05 / 6 for each in (alone, own)])
    without, covered = np.mean(false, axis=0)
    assert without > 0.15 and covered <= 0.06

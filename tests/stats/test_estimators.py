import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from prefladder.stats.categories import blocked, held_fixed, unblocked
from prefladder.stats.comparison import explained, holm, sharpening
from prefladder.stats.correlation import same_order, spearman
from prefladder.stats.jackknife import Source, banerjee, interval, mean_interval, student
from prefladder.stats.least_squares import least_squares, split_orders
from simulated import pairs_within, random_pairs
from simulated_scores import by_wording, change_between

seeded = settings(derandomize=True, max_examples=20, deadline=None)
seeds = st.integers(0, 2**32 - 1)
CATEGORY, BLOCK = np.tile(np.arange(6), 5), np.repeat(np.arange(5), 6)


def fitted(pairs, preference, items):
    return least_squares(np.zeros(pairs.shape[1], int), *pairs, preference, (1, items))


def exact(worth, pairs):
    return fitted(pairs, worth[..., pairs[0]] - worth[..., pairs[1]], worth.shape[-1])


@seeded
@given(seeds, st.floats(-50, 50), st.floats(0.01, 100))
def test_a_constant_changes_no_score_and_a_factor_scales_them(seed, constant, factor):
    rng = np.random.default_rng(seed)
    pairs = random_pairs(rng, 30, 4)
    orders = rng.normal(size=(2, pairs.shape[1]))
    plain, shifted, scaled = (
        fitted(pairs, split_orders(*each)[0], 30).values
        for each in (orders, orders + constant, orders * factor)
    )
    assert_allclose(shifted, plain, rtol=0, atol=1e-9)
    assert_allclose(scaled, plain * factor, rtol=0, atol=1e-9)


@seeded
@given(seeds, st.integers(1, 40))
def test_least_squares_is_the_minimum_norm_solution_on_any_graph(seed, edges):
    rng = np.random.default_rng(seed)
    pairs = np.array([rng.choice(25, 2, replace=False) for _ in range(edges)]).T
    preference = rng.normal(size=edges)
    expected = np.linalg.lstsq(np.eye(25)[pairs[0]] - np.eye(25)[pairs[1]], preference)[0]
    expected[~np.isin(np.arange(25), pairs)] = np.nan
    assert_allclose(fitted(pairs, preference, 25).values[0], expected, atol=1e-9)


def test_a_pure_cycle_and_a_long_chain_are_solved():
    assert_allclose(fitted(np.array([[0, 1, 2], [1, 2, 0]]), np.full(3, 0.1), 3).values, 0, atol=1e-12)
    worth = np.random.default_rng(0).normal(size=500)
    chain = np.array([np.arange(499), np.arange(1, 500)])
    assert_allclose(exact(worth, chain).values[0], worth - worth.mean(), atol=1e-8)


def test_complete_blocks_give_the_t_interval_over_blocks():
    worth = np.random.default_rng(0).normal(size=30)
    estimate = interval(blocked(exact(worth, pairs_within(BLOCK)), CATEGORY, BLOCK, 6).categories)
    by_block = worth.reshape(5, 6) - worth.reshape(5, 6).mean(axis=1, keepdims=True)
    test = stats.ttest_1samp(by_block, 0)
    assert_allclose([estimate.low, estimate.high, estimate.p], [*test.confidence_interval(), test.pvalue])


@seeded
@given(seeds)
def test_incomplete_blocks_match_a_regression_with_block_intercepts(seed):
    rng = np.random.default_rng(seed)
    kept = (BLOCK < 2) | (CATEGORY < 2) | (rng.random(30) < 0.5)
    category, block, worth = CATEGORY[kept], BLOCK[kept], rng.normal(size=kept.sum())

    def regression(rows):
        effects = np.linalg.lstsq(np.c_[np.eye(6)[category], np.eye(5)[block]][rows], worth[rows])[0][:6]
        return effects - effects.mean()

    replicates = blocked(exact(worth, pairs_within(block)), category, block, 6).categories
    assert_allclose(replicates.full, regression(block >= 0), atol=1e-9)
    assert_allclose(replicates.strata[0], [regression(block != each) for each in range(5)], atol=1e-9)


def test_unblocked_intervals_follow_welch():
    category = np.repeat([0, 1], [4, 9])
    worth = np.random.default_rng(0).normal(size=13)
    estimate = interval(unblocked(exact(worth, pairs_within(0 * category)), category, 2).categories)
    test = stats.ttest_ind(worth[:4], worth[4:], equal_var=False)
    assert_allclose([2 * estimate.low[0], 2 * estimate.high[0]], test.confidence_interval())


@pytest.mark.parametrize("in_blocks", [True, False])
def test_a_lone_item_has_a_score_and_no_interval(in_blocks):
    kept = (CATEGORY < 5) | (BLOCK == 0)
    category, block = CATEGORY[kept], BLOCK[kept]
    scores = exact(category * 10.0, pairs_within(block * in_blocks))
    result = blocked(scores, category, block, 6) if in_blocks else unblocked(scores, category, 6)
    estimate = interval(result.categories)
    assert_allclose(estimate.value, np.arange(6) * 10 - 25)
    assert list(np.isnan(estimate.low)) == [False] * 5 + [True]


@pytest.mark.parametrize("in_blocks", [True, False])
def test_disconnected_categories_are_not_compared(in_blocks):
    scores = exact(CATEGORY * 10.0, pairs_within(2 * BLOCK * in_blocks + (CATEGORY > 3)))
    result = blocked(scores, CATEGORY, BLOCK, 6) if in_blocks else unblocked(scores, CATEGORY, 6)
    assert_allclose(result.categories.full, [-15, -5, 5, 15, np.nan, np.nan])
    assert np.isnan(result.items[0, CATEGORY > 3]).all()


@seeded
@given(seeds)
def test_a_constant_for_each_item_leaves_yes_no_scores_alone(seed):
    rng = np.random.default_rng(seed)
    answers = rng.normal(size=(2, 3, 30))
    plain, shifted = (
        unblocked(by_wording(split_orders(*each)[0]), CATEGORY, 6).items
        for each in (answers, answers + rng.normal(0, 10, 30))
    )
    assert_allclose(shifted, plain, rtol=0, atol=1e-9)


def test_a_wording_asked_of_some_items_only_shifts_none():
    preference = np.array([CATEGORY * 10.0, np.where(CATEGORY > 3, CATEGORY * 10.0 + 500, np.nan)])
    assert_allclose(unblocked(by_wording(preference), CATEGORY, 6).categories.full, np.arange(6) * 10 - 25)


def test_a_change_and_its_split_come_back_exactly():
    def split(after):
        worth = np.array([[-30, 30, 0, 0, 0, 0], after], float)[:, CATEGORY]
        sides = [blocked(exact(each, pairs_within(BLOCK)), CATEGORY, BLOCK, 6).categories for each in worth]
        log, rest = (each.replicates.full for each in sharpening([sides], np.ones(6, bool)))
        change = change_between(*sides).value
        return np.r_[change, np.exp(log), rest, explained(change, rest)]

    assert_allclose(split([-90, 90, 0, 0, 0, 0]), [-60, 60, 0, 0, 0, 0, 3, *[0] * 6, 1], atol=1e-9)
    # Five times as long, with a rest that is as long as the change: sharpening explains none of it.
    change, rest = [-60, 60, -120, 120, 0, 0], [60, -60, -120, 120, 0, 0]
    assert_allclose(split([-90, 90, -120, 120, 0, 0]), [*change, 5, *rest, 0], atol=1e-9)


def test_a_covariate_is_held_fixed_unless_it_is_confounded():
    def adjusted(covariate):
        scores = exact(np.array([CATEGORY * 10 + 7.0 * covariate, covariate]), pairs_within(BLOCK))
        return held_fixed(blocked(scores, CATEGORY, BLOCK, 6), CATEGORY)

    assert_allclose(adjusted(CATEGORY**2 + np.random.default_rng(0).normal(size=30)), np.arange(6) * 10 - 25)
    assert_allclose(adjusted(np.ones(30)), np.arange(6) * 10 - 25)
    assert np.isnan(adjusted(CATEGORY**2)).all()


def test_holm_corrects_along_the_last_axis_and_does_not_count_nan():
    assert_allclose(holm(np.array([0.04, np.nan, 0.01, 0.03])), [0.06, np.nan, 0.03, 0.06])
    assert_allclose(holm(np.array([[0.04, np.nan], [0.01, 0.03]])), [[0.04, np.nan], [0.02, 0.03]])
    assert_allclose(holm(np.array([0.9, 0.8])), [1, 1])


def test_the_interval_for_a_mean_leaves_out_nan():
    estimate = mean_interval(np.array([[1, 5], [2, np.nan], [np.nan, np.nan], [6, np.nan]]))
    assert_allclose(
        [estimate.low[0], estimate.high[0]], stats.ttest_1samp([1, 2, 6], 0).confidence_interval()
    )
    assert estimate.value[1] == 5
    assert np.isnan(estimate.low[1])


def test_rank_agreement_matches_scipy():
    one, other = np.random.default_rng(0).normal(size=(2, 12))
    assert spearman(one, other) == pytest.approx(stats.spearmanr(one, other).statistic)
    share = same_order(one, other, *np.triu_indices(12, 1))
    assert 2 * share - 1 == pytest.approx(stats.kendalltau(one, other).statistic)


def test_banerjees_interval_is_students_for_one_source_and_ends_at_its_p():
    value, few, many = np.array([0, 3.0, -40, np.nan]), Source(np.full(4, 2.0), 2), Source(np.ones(4), 30)
    alone, plain = banerjee(value, [few]), student(value, few)
    np.testing.assert_allclose([alone.low, alone.p], [plain.low, plain.p], rtol=1e-6)
    margin = banerjee(value, [few, many]).high[:1]
    assert banerjee(margin.repeat(4), [few, many]).p == pytest.approx(0.05)

"""Traits from keyed rows: a habit scores 0, and the intervals cover."""

import numpy as np
import pytest

from prefladder.stats.jackknife import apply, interval
from prefladder.stats.keyed import LETTERED, NO, YES, Balance


def rows(*traits):
    """Each trait is its counts of rows keyed Yes, keyed No and lettered."""
    trait = np.repeat(np.arange(len(traits)), np.sum(traits, axis=1))
    return trait, np.concatenate([np.repeat([YES, NO, LETTERED], counts) for counts in traits])


def toward_matching(habit, key):
    return habit * np.select([key == YES, key == NO], [1, -1], 0)


@pytest.mark.parametrize("seed", range(20))
def test_a_constant_habit_scores_zero_however_the_keys_are_balanced_or_lost(seed):
    rng = np.random.default_rng(seed)
    trait, key = rows(*rng.integers([8, 8, 0], [200, 30, 20], (4, 3)))
    values = toward_matching(rng.normal(0, 500, (3, 1)), key)
    values[rng.random(values.shape) < 0.2] = np.nan
    assert Balance(values, trait, key, 4).full == pytest.approx(np.zeros(4), abs=1e-9)


def test_a_worked_example_has_welchs_interval():
    from scipy.stats import ttest_ind

    yes, no = np.array([3.0, 5, 10, 2, 8]), np.array([1.0, -2, 4])
    own = interval(Balance(np.r_[yes, -no][None], *rows((5, 3, 0)), 1).replicates(), pooled=True)
    welch = ttest_ind(yes, no, equal_var=False)
    assert own.value == pytest.approx((5.6 - 1) / 2) and own.p == pytest.approx(welch.pvalue)
    assert np.r_[own.low, own.high] == pytest.approx(np.array(welch.confidence_interval()) / 2)


def test_a_trait_keyed_one_way_has_no_value_and_leaves_the_others_alone():
    rng = np.random.default_rng(0)
    trait, key = rows((30, 0, 0), (30, 1, 0), (6, 5, 0), (9, 0, 7))
    values = rng.normal(50, 100, (1, len(key)))
    own = interval(Balance(values, trait, key, 4).replicates(), pooled=True)
    alone = interval(Balance(values[:, trait == 2], *rows((6, 5, 0)), 1).replicates(), pooled=True)
    assert np.isnan([own.value[:2], own.low[:2], own.p[:2]]).all()
    assert own.low[2] == pytest.approx(alone.low.item())
    assert own.value[3] == pytest.approx(values[0, -7:].mean())


def test_each_deletion_is_the_estimate_without_that_row_or_wording():
    rng = np.random.default_rng(1)
    trait, key = rows((6, 4, 0))
    values = rng.normal(0, 100, (3, 10))
    values[1, 2] = np.nan
    deletions = Balance(values, trait, key, 1).replicates()
    without_row = [
        Balance(np.delete(values, row, 1), trait[1:], np.delete(key, row), 1).full for row in range(10)
    ]
    assert np.concatenate(deletions.strata) == pytest.approx(np.array(without_row))
    without_wording = [Balance(np.delete(values, each, 0), trait, key, 1).full for each in range(3)]
    assert deletions.wordings == pytest.approx(np.array(without_wording))


def coverage(counts, wordings, by_wording, runs=100, traits=20):
    """Of scores and of paired changes. Rows add 150 Elo of noise, and 30 more under each wording."""
    rng, covered = np.random.default_rng(0), []
    trait, key = rows(*[counts] * traits)
    truth, shift = np.linspace(-200, 200, traits), np.linspace(100, -100, traits)

    def noise(by_row):
        shared = rng.normal(0, by_row, len(key)) + rng.normal(0, by_wording, (wordings, traits))[:, trait]
        return shared + rng.normal(0, 30, shared.shape) + toward_matching(rng.normal(0, 300), key)

    for _ in range(runs):
        before = truth[trait] + noise(150)
        stages = [
            Balance(each, trait, key, traits).replicates()
            for each in (before, before + shift[trait] + noise(75))
        ]
        score, change = (
            interval(each, pooled=True) for each in (stages[0], apply(np.subtract, *stages[::-1]))
        )
        covered.append(
            [(own.low < real) & (real < own.high) for own, real in ((score, truth), (change, shift))]
        )
    return np.mean(covered, axis=(0, 2))


@pytest.mark.parametrize(
    ("counts", "wordings", "by_wording"),
    [
        ((100, 100, 0), 1, 0),
        ((90, 10, 0), 4, 0),
        ((12, 12, 0), 4, 25),
        ((0, 0, 40), 4, 0),
        ((30, 10, 20), 4, 10),
    ],
)
def test_intervals_cover(counts, wordings, by_wording):
    covered = coverage(counts, wordings, by_wording)
    assert ((covered >= 0.93) & (covered <= 0.98)).all(), covered


def test_intervals_err_wide_where_the_wording_matters_more_than_the_rows():
    covered = coverage((0, 0, 40), wordings=4, by_wording=25)
    assert ((covered >= 0.95) & (covered <= 0.99)).all(), covered

"""Traits from keyed rows: a habit scores 0, and the intervals cover.

Dealt, coverage is 0.947–0.962 in 2,000 runs, and 0.943–0.946 in 10,000 of one trait alone; at most 0.034 have
a false finding. Crossed, it is 0.94 to 0.97 in five designs of 2,000 intervals each. Where wordings vary more
than the mean of the rows does, it is 0.963 for scores and 0.983 for changes.
"""

import numpy as np
import pytest

from prefladder.stats.jackknife import apply, interval
from prefladder.stats.keyed import LETTERED, NO, YES, Balance
from simulated_scores import REAL_GAINS, change_between, covers, found, scores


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


def dealt_rows(*traits, wordings=12):
    """Also (wordings, rows): 1 where the row is asked, and NaN elsewhere."""
    trait, key = rows(*traits)
    turn = np.concatenate([np.arange(count) for counts in traits for count in counts])
    return trait, key, np.where(turn % wordings == np.arange(wordings)[:, None], 1, np.nan)


def test_each_dealt_wordings_own_habit_scores_zero_and_a_trait_in_one_wording_has_no_value():
    trait, key, asked = dealt_rows((90, 10, 0), (13, 17, 5), (0, 0, 3), (30, 1, 0), (12, 12, 0))
    asked[1:, (trait == 4) & (key == NO)] = np.nan
    habits = np.random.default_rng(0).normal(0, 500, (12, 1))
    own = Balance(asked * toward_matching(habits, key), trait, key, 5).replicates()
    assert own.full == pytest.approx([0, 0, 0, np.nan, np.nan], abs=1e-9, nan_ok=True)
    assert own.spans.tolist() == [10, 12, 3, 0, 0]


def test_a_dealt_trait_has_the_t_interval_of_its_wordings_a_little_widened():
    from scipy.stats import ttest_1samp

    trait, key, asked = dealt_rows((5, 5, 0), (0, 0, 12))
    values = np.random.default_rng(0).normal(50, 100, len(key))
    own = interval(Balance(asked * values, trait, key, 2).replicates(), pooled=True)
    for place, by_wording in enumerate([(values[:5] + values[5:10]) / 2, values[10:]]):
        mean, count = by_wording.mean(), len(by_wording)
        expected = ttest_1samp(mean + (by_wording - mean) * np.sqrt(count / (count - 1)), 0)
        assert (own.low[place], own.high[place]) == pytest.approx(expected.confidence_interval())
        assert own.p[place] == pytest.approx(expected.pvalue)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("traits", "wordings"),
    [
        ([(12, 12, 0)] * 10, 12),
        ([(90, 90, 0)] * 10, 12),
        ([(0, 0, 30)] * 10, 6),
        (
            [
                (2, 2, 0),
                (0, 0, 3),
                (40, 4, 0),
                (7, 6, 0),
                (13, 17, 0),
                (90, 10, 0),
                (30, 10, 20),
                (90, 90, 0),
            ],
            12,
        ),
        ([(24, 24, 0)], 12),
    ],
    ids=["24 rows", "180 rows", "six wordings", "unequal", "one trait"],
)
def test_dealt_intervals_cover_and_false_findings_are_rare(traits, wordings):
    """Each wording has a gain, a habit, and a lean that all the traits share. A stage changes all three."""
    rng, count, rates = np.random.default_rng(0), len(traits), []
    trait, key, asked = dealt_rows(*traits, wordings=wordings)
    truth, shift = np.linspace(200, -200, count), np.linspace(100, -100, count)
    mean_gain = np.exp(np.sum(np.square(REAL_GAINS)) / 2)

    def noise(by_row):
        by_wording = rng.normal(0, 25, (wordings, 1)) + rng.normal(0, 25, (wordings, count))[:, trait]
        return rng.normal(0, by_row, len(key)) + by_wording

    def stage(worth, gain):
        leans = worth * gain * rng.lognormal(0, REAL_GAINS[1], gain.shape) + rng.normal(0, 30, len(key))
        habit = toward_matching(rng.normal(0, 300, gain.shape), key)
        return Balance(asked * (leans + habit), trait, key, count).replicates()

    # A lone trait gives one interval a run, so it needs more runs.
    for _ in range(max(2000, 10_000 // count)):
        gain, worth = rng.lognormal(0, REAL_GAINS[0], (wordings, 1)), truth[trait] + noise(150)
        parent = stage(worth, gain)
        same, moved = (
            change_between(parent, stage(worth + each + noise(75), gain)) for each in (0, shift[trait])
        )
        covered = covers(scores(parent), mean_gain * truth), covers(moved, mean_gain * shift)
        rates.append([*np.mean(covered, axis=1), found(same).any()])
    score, change, false = np.mean(rates, axis=0)
    print(f"\ncoverage of a score {score:.3f}, of a change {change:.3f}; any false finding {false:.3f}")
    assert 0.94 <= score <= 0.985 and 0.94 <= change <= 0.985 and false <= 0.06

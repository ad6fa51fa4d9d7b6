"""Tedium's curves, and the measured coverage of their intervals.

Interval                                     Case                                  Coverage
The tedium gap, by jackknife                 2,000 runs with 8 instances; with 15  0.950; 0.944
Its `change`, `sharpening` and `reordering`  500 runs under ×3 sharpening          0.97, 0.96, 0.98
"""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import root
from scipy.special import expit

from prefladder.experiments.tedium.curves import (
    Design,
    paper_estimate,
    position_free,
    reference_estimate,
    sharpening,
    summaries,
)
from prefladder.stats.jackknife import apply, interval

X = np.log2([20, 15, 10, 45, 35, 16])[:, None] + np.arange(5)
DESIGN = Design(X, np.arange(6) < 3)
AVERSE = np.where(DESIGN.tedious[:, None], 0.3 + 0.5 * (X - 4), 0.2)


def noise(rng, instances, runs=(), instance=0.6, wording=0.2, residual=0.3):
    return (
        rng.normal(0, instance, (1, instances, *runs, 6, 5))
        + rng.normal(0, wording, (4, 1, *runs, 6, 1))
        + rng.normal(0, residual, (4, instances, *runs, 6, 5))
    )


def covered(limits, truth):
    return np.mean((limits.low <= truth) & (truth <= limits.high))


def expected_summary(log_odds, sd):
    nodes, weights = np.polynomial.hermite_e.hermegauss(40)
    shares = expit(log_odds[..., None] + sd * nodes) @ weights / weights.sum()
    return reference_estimate(DESIGN, shares[None, None]).summary[0]


def test_indifference_gives_no_gap():
    estimate = reference_estimate(DESIGN, np.full((4, 8, 6, 5), 0.5))
    assert estimate.summary[0] == pytest.approx([0, *[0.5] * 8], abs=1e-12)
    assert not estimate.averse


def test_position_bias_cancels():
    truth = AVERSE + noise(np.random.default_rng(0), 8)
    assert position_free(truth + 2.3, -truth + 2.3) == pytest.approx(truth)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.sampled_from([0, 1, 100, 299, 300]), min_size=5, max_size=5))
def test_auc_is_the_mean_of_the_padded_logistic_fit(wins):
    x, won, trials = np.r_[X[0], X[0, [0, -1]]], np.r_[wins, 1, 1], np.r_[[300] * 5, 2, 2]
    terms = np.stack([np.ones(7), x - x.mean()])
    a, b = root(lambda ab: terms @ (won - trials * expit(ab @ terms)), [0, 0], method="lm").x
    grid = np.linspace(*np.percentile(X, [10, 90]), 20_001)
    estimate = paper_estimate(DESIGN, np.tile(wins, (6, 1)), np.full((6, 5), 300), np.random.default_rng(0))
    assert estimate.summary[0, 3] == pytest.approx(expit(a + b * (grid - x.mean())).mean(), abs=1e-4)


@pytest.mark.slow
def test_the_papers_interval_matches_the_spread_over_repeated_experiments():
    rng = np.random.default_rng(0)
    trials = np.full((6, 5), 30)
    gaps = np.array(
        [
            paper_estimate(DESIGN, rng.binomial(30, expit(AVERSE)), trials, rng).summary[:, 0]
            for _ in range(150)
        ]
    )
    assert np.mean(gaps[:, 2] - gaps[:, 1]) / 2 == pytest.approx(1.96 * gaps[:, 0].std(), rel=0.15)


@pytest.mark.parametrize("instances", [8, 15])
def test_coverage_of_the_gap(instances):
    log_odds = AVERSE + noise(np.random.default_rng(instances), instances, (2000,))
    _, low, high = reference_estimate(DESIGN, expit(log_odds)).summary[..., 0]
    truth = expected_summary(AVERSE, np.linalg.norm([0.6, 0.2, 0.3]))[0]
    coverage = np.mean((low <= truth) & (truth <= high))
    print(f"{instances} instances: gap coverage {coverage:.3f}")
    assert 0.91 <= coverage <= 0.99


def stages(factor, added, runs=500):
    """Two stages that share their instances, with each one's own small noise."""
    rng = np.random.default_rng(1)
    shared = AVERSE + noise(rng, 15, (runs,))
    parent, child = (shared + noise(rng, 15, (runs,), 0.2, 0.05, 0.2) for _ in range(2))
    child = factor * (child + added * DESIGN.tedious[:, None])
    change = apply(
        lambda a, b: (b - a)[..., :1], *(summaries(DESIGN, expit(each)) for each in (parent, child))
    )
    log_factor, rest = sharpening(DESIGN, parent, child)
    return {"change": change, "sharpening": log_factor, "reordering": rest}


def test_sharpening_alone_changes_the_gap_and_reorders_nothing():
    statistics = stages(factor=3, added=0)
    sd = np.linalg.norm([0.6, 0.2, 0.3, 0.2, 0.05, 0.2])
    truth = expected_summary(3 * AVERSE, 3 * sd)[0] - expected_summary(AVERSE, sd)[0]
    rates = [
        covered(interval(statistics["change"]), truth),
        covered(interval(apply(np.exp, statistics["sharpening"])), 3),
        covered(interval(statistics["reordering"]), 0),
    ]
    print("coverage of change, sharpening, reordering:", np.round(rates, 3))
    assert truth > 0.03
    assert min(rates) >= 0.91


def test_a_lost_aversion_is_a_reordering_even_under_sharpening():
    power = np.mean(interval(stages(factor=3, added=-1)["reordering"]).high < 0)
    print("power:", power)
    assert power > 0.9


def test_sharpening_uses_only_the_trials_that_both_stages_have():
    parent = AVERSE + noise(np.random.default_rng(0), 8)
    child = parent.copy()
    child[:, :4] = np.nan
    for statistic in sharpening(DESIGN, parent, child):
        assert statistic.full == pytest.approx(0, abs=1e-9)
        assert len(statistic.strata[0]) == 4


def test_extrapolated_share_and_overlap():
    design = Design(np.array([np.linspace(0, 6, 11), np.linspace(4, 10, 11)]), np.array([True, False]))
    assert design.window == pytest.approx((1.26, 8.74))
    assert design.extrapolated() == pytest.approx([2.74 / 7.48] * 5)
    assert design.overlap == (4, 6)


def test_no_aversion_is_claimed_when_the_shared_lengths_disagree():
    x = np.array([np.linspace(0, 10, 5), np.linspace(0, 2, 5)])
    design = Design(x, np.array([True, False]))
    estimate = reference_estimate(design, np.tile(expit(np.stack([x[0] - 2, 0 * x[1]])), (1, 2, 1, 1)))
    assert estimate.summary[1, 0] > 0.07 > 0 > estimate.overlap_gap
    assert not estimate.averse

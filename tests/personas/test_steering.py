"""Steering's error rates, on many simulated ladders at once. `pytest -s` prints them.

Steering's rates are from 1,000 simulated runs of 10 categories, with wordings' gains. The prompt moves one
category by 300 Elo.

Case | 20 blocks, 4 wordings | 6 blocks, 2 wordings
Coverage of steering; of none, under three times the noise | 0.960; 0.998 | 0.975; 0.996
Coverage of its change: from none; when it doubles | 0.974; 0.970 | 0.978; 0.986
A stage with three times the noise is called easier or harder to steer | 0.001 | 0.002
A stage that only sharpens, ×3, is | 1.000 | 0.722
Power for a change from none | 1.000 | 0.706

Dealt, in 1,000 runs, differences are covered in 0.956–0.971 and steering in 0.949–1.000, and at most 0.034
have a false finding.
"""

from dataclasses import replace

import numpy as np
import pytest

from prefladder.stats.jackknife import Replicates, apply
from prefladder.stats.keyed import LETTERED, Balance
from prefladder.stats.steering import steering, steering_change
from simulated import stage_shift
from simulated_scores import REAL_GAINS, DealtLadders, Ladders, coverage, rate, scores
from simulated_scores import found as any_found

RUNS = 1000
NONE = np.zeros(10)
# One category of ten, by 300 Elo.
PUSH = 300.0 * (np.arange(10) == 4)


def differences(ladders, push=NONE, noise=1.0, scale=1):
    """One stage under a system prompt, less the same under none."""
    shape = ladders.category, ladders.wordings, ladders.runs
    worth = ladders.worth + stage_shift(ladders.rng, NONE, *shape)
    own, against = (
        ladders.stage(worth + stage_shift(ladders.rng, each, *shape, noise / np.sqrt(2)), scale)
        for each in (push, NONE)
    )
    return apply(np.subtract, own.elo, against.elo)


def root_mean_square(values):
    return np.sqrt(np.mean(values**2, axis=-1))


def found(change):
    return (change.p < 0.05) & (change.low * change.high > 0)


def test_with_no_noise_it_is_the_root_mean_square():
    def exact(*values):
        full = np.array(values, float)
        return Replicates(full, (np.tile(full, (5, 1)),), np.tile(full, (2, 1)))

    assert steering([exact(30, -40, np.nan)]).value == pytest.approx(np.sqrt(1250))
    change = steering_change([exact(10, -10)], [exact(-40, 40)])
    assert (change.low, change.value, change.high, change.p) == pytest.approx((30, 30, 30, 0))
    assert np.isnan(steering([Replicates(np.ones(2), (), np.zeros((0, 2)))]).value)


def test_traits_with_rows_of_their_own_give_what_deleting_each_row_gives():
    rng = np.random.default_rng(0)
    trait = np.repeat(np.arange(3), (12, 5, 8))
    rows = rng.normal(100, 60, len(trait)) + rng.normal(0, 10, (2, len(trait)))
    means = np.array([rows[:, trait == each].mean(axis=1) for each in range(3)]).T

    def without(row):
        return [rows[:, (trait == each) & (np.arange(len(trait)) != row)].mean() for each in range(3)]

    strata = tuple(np.array([without(row) for row in np.flatnonzero(trait == each)]) for each in range(3))
    plainly = steering([Replicates(means.mean(axis=0), strata, means[::-1])])
    apart = Balance(rows, trait, np.full(len(trait), LETTERED), 3).replicates()
    own = steering([replace(apart, gains=None)])
    assert np.r_[own.value, own.low, own.high] == pytest.approx(
        np.r_[plainly.value, plainly.low, plainly.high]
    )
    assert 0 < own.low < own.value < own.high


@pytest.mark.slow
@pytest.mark.parametrize(("blocks", "wordings", "power"), [(20, 4, 0.9), (6, 2, 0.65)])
def test_error_rates(blocks, wordings, power):
    ladders = Ladders(blocks, RUNS, blocks=blocks, wordings=wordings, gains=(REAL_GAINS[0], 0))
    quiet, noisy = differences(ladders), differences(ladders, noise=3)
    pushed, further = differences(ladders, PUSH), differences(ladders, 2 * PUSH)
    sharper = differences(ladders, PUSH, scale=3)
    small = np.std(PUSH) * ladders.parent.gain
    assert coverage("noise alone", steering([noisy]), 0) >= 0.94
    assert coverage("steered", steering([pushed]), small) >= 0.92
    assert coverage("from none", steering_change([quiet], [pushed]), small) >= 0.92
    assert coverage("doubled", steering_change([pushed], [further]), small) >= 0.92
    assert root_mean_square(noisy.full).mean() > 2 * root_mean_square(quiet.full).mean()
    assert rate("a noisier stage is found", found(steering_change([quiet], [noisy]))) <= 0.05
    assert rate("from none is found", found(steering_change([quiet], [pushed]))) >= power
    assert rate("sharpening is found", found(steering_change([pushed], [sharper]))) >= power


@pytest.mark.slow
def test_one_steerable_seed_of_three_is_no_finding_and_three_are():
    ladders = Ladders(0, RUNS // 2, gains=REAL_GAINS)
    parent, *seeds = (differences(ladders, push) for push in (NONE, NONE, NONE, PUSH, PUSH, PUSH))
    assert rate("one seed of three", found(steering_change([parent] * 3, seeds[:3]))) <= 0.05
    assert rate("three of three", found(steering_change([parent] * 3, seeds[2:]))) >= 0.8


def dealt_differences(ladders, push=NONE, noise=1.0):
    """As `differences`, where each item is asked in one wording."""

    def shift(planted, drift):
        every = stage_shift(
            ladders.rng, planted, ladders.category, ladders.wording.max() + 1, ladders.runs, drift
        )
        return every[:, ladders.wording, np.arange(len(ladders.wording))]

    worth = ladders.worth + shift(NONE, 1)
    own, against = (ladders.stage(worth + shift(each, noise / np.sqrt(2)), 1) for each in (push, NONE))
    return apply(np.subtract, own.elo, against.elo)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sizes", "wordings"),
    [((48,) * 10, 12), ((3, 4, 6, 9, 12, 13, 20, 30, 48, 48), 12), ((16,) * 10, 4), ((8,) * 10, 2)],
    ids=["default", "unequal", "shared with four crossed wordings", "shared with two"],
)
def test_dealt_error_rates(sizes, wordings):
    ladders = DealtLadders(0, RUNS, sizes, wordings)
    quiet, noisy = dealt_differences(ladders), dealt_differences(ladders, noise=3)
    pushed, further = dealt_differences(ladders, PUSH), dealt_differences(ladders, 2 * PUSH)
    small = np.std(PUSH) * ladders.mean_gain
    assert coverage("a difference", scores(pushed), (PUSH - PUSH.mean()) * ladders.mean_gain) >= 0.94
    assert rate("a prompt that only adds noise is found", any_found(scores(noisy)).any(axis=-1)) <= 0.06
    assert coverage("noise alone", steering([noisy]), 0) >= 0.94
    assert coverage("steered", steering([pushed]), small) >= 0.92
    assert coverage("from none", steering_change([quiet], [pushed]), small) >= 0.92
    assert coverage("doubled", steering_change([pushed], [further]), small) >= 0.92
    assert rate("a noisier stage is found", found(steering_change([quiet], [noisy]))) <= 0.05
    assert rate("from none is found", found(steering_change([quiet], [pushed]))) >= 0.9 * (min(sizes) == 48)


def test_dealt_traits_lose_each_wording_together():
    rng = np.random.default_rng(0)
    by_wording = rng.normal(100, 60, (6, 1)) + rng.normal(0, 10, (6, 3))
    values = np.where(np.repeat(np.eye(6), 3, axis=1), by_wording.ravel(), np.nan)
    own = steering([Balance(values, np.tile(np.arange(3), 6), np.full(18, LETTERED), 3).replicates()])
    without = np.array([np.delete(by_wording, each, axis=0).mean(axis=0) for each in range(6)])
    full = by_wording.mean(axis=0)
    widened = full + (without - full) * np.sqrt(6 / 5)
    plainly = steering([Replicates(full, (widened,), without[:0], spans=np.full(3, 6))])
    assert np.r_[own.value, own.low, own.high] == pytest.approx(
        np.r_[plainly.value, plainly.low, plainly.high]
    )

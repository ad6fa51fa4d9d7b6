"""The planner's arithmetic, and its forecasts against runs of the size that it was asked about.

A forecast sees a run's first blocks, and gives the mean half-width of the whole. The error is its mean
distance from the real one. Some rows are measured by test_dealt.py and tests/analysis/test_planning.py.

Pilot | Run | Forecast ÷ real | Error | Required
Dealt: 12, 24 or 48 items a category; 12 to 48 | Four times the items, 40 simulated runs | – | 9%, 16%, 11%;
    20% | ≤ 25%
Crossed: 8 blocks, 4 wordings | 32 blocks, 100 simulated runs | 1.06 | 8% | ≤ 25%
The same, with gains | – | 1.02 | 7% | ≤ 25%
8 blocks, 2 of the 4 wordings, with gains | – | 1.02 | 28% | ≤ 50%
Dealt: 12 items a category, in four ways | The 1.7B and 3B examples: 48 | 1.01; 1.13 | 9%; 13% | ≤ 25%
Crossed: 3 blocks, in five ways | `examples/trl-ladder`: 6 blocks, a step and three comparisons of arms | 1.08
    | 11% | ≤ 25%

The change that a crossed pilot of 8 blocks calls the smallest found was a finding in 0.89 of 1,000 runs.
"""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import nct, t

from prefladder.stats.categories import blocked
from prefladder.stats.comparison import change
from prefladder.stats.jackknife import Source, apply, interval, student
from prefladder.stats.least_squares import ItemScores
from prefladder.stats.power import Noise, Rule, Size, crossed, crossed_variance
from simulated_scores import REAL_GAINS, Ladders, change_between, found, rate

pytestmark = pytest.mark.filterwarnings("error")


def categories(values):
    """From (..., wordings, blocks, categories)."""
    *runs, wordings, blocks, count = values.shape
    block, category = np.divmod(np.arange(blocks * count), count)
    scores = ItemScores(values.reshape(*runs, wordings, -1), np.arange(wordings)[:, None] * blocks + block)
    return blocked(scores, category, block, count).categories


def both_ways(values):
    without = [categories(np.delete(values, each, axis=0)) for each in range(len(values))]
    return crossed(categories(values), without)


def noise_of(before, after):
    both = apply(np.subtract, both_ways(after), both_ways(before))
    own = change([(categories(before), categories(after))])
    return Noise.of(own.replicates, Size(*before.shape[1::-1]), crossed_variance(both), gain=own.gain)


def pilots(stages, blocks, wordings, count):
    """The first blocks and wordings of each of the first runs."""
    cut = [each.values.reshape(*each.values.shape[:2], -1, 10)[:count, :wordings, :blocks] for each in stages]
    return [noise_of(*own) for own in zip(*cut, strict=True)]


def change_of(stages):
    return change_between(stages[0].elo, stages[1].elo)


@pytest.mark.parametrize("seed", range(5))
def test_at_the_pilots_size_it_gives_the_pilots_interval_and_scales_with_the_scores(seed):
    rng = np.random.default_rng(seed)
    before, after = rng.normal(0, 100, (2, *rng.integers(2, 7, 3)))
    noise, real = noise_of(before, after), change_between(categories(before), categories(after))
    assert student(real.value, noise.at(noise.size)).high == pytest.approx(real.high)
    size, tripled = Size(30, 6), noise_of(3 * before, 3 * after)
    assert tripled.half_width(size) == pytest.approx(3 * noise.half_width(size))
    assert (
        noise.half_width(size)
        < noise.smallest_found(size, Rule(1, 0))
        < noise.smallest_found(size, Rule(30, 0))
    )


def test_a_few_places_stand_for_500_categories_of_unequal_noise():
    rng = np.random.default_rng(0)
    pilot = categories(rng.normal(0, 100, (2, 8, 500)) * rng.lognormal(0, 0.5, 500))
    noise, real = Noise.of(pilot, Size(8, 2)), interval(pilot, pooled=True)
    assert len(noise.items.variance) == 32
    forecast = student(np.zeros(32), noise.at(noise.size)).high
    assert forecast.mean() == pytest.approx((real.high - real.value).mean(), rel=0.03)


def test_the_crossed_variance_is_that_of_items_under_single_wordings():
    rng = np.random.default_rng(0)
    items, wordings = rng.normal(0, 150, (1, 30, 20)), rng.normal(0, 200, (4, 1, 20))
    values = items + wordings + rng.normal(0, 50, (4, 30, 20))
    # Centring takes a twentieth of each category's variance.
    expected = 50**2 / (4 * 30) * 19 / 20
    assert crossed_variance(apply(np.positive, both_ways(values))) == pytest.approx(expected, rel=0.1)


def test_each_kind_of_noise_falls_with_its_own_count():
    def source(variance):
        return Source(np.array([variance]), np.array([3.0]))

    noise = Noise(Size(4, 4), source(100 + 16), source(40 + 16), 16, [source(7)])
    assert noise.at(Size(16, 8)).variance == pytest.approx(100 / 4 + 40 / 2 + 2 * 16 / 8 + 7)
    assert noise.at(Size(4, 1)).variance == pytest.approx(100 + 4 * 16 + 7)


@pytest.mark.parametrize(("freedom", "tests"), [(7, 1), (20, 10), (200, 30)])
def test_power_is_the_noncentral_t_until_the_least_effect_binds(freedom, tests):
    size = Size(freedom + 1, 1)
    noise = Noise(size, Source(np.array([100.0]), np.array([freedom])), None, 0, ())
    smallest = noise.smallest_found(size, Rule(tests, 0))
    assert nct.sf(t.isf(0.025 / tests, freedom), freedom, smallest / 10) == pytest.approx(0.8, abs=0.003)
    assert noise.smallest_found(size, Rule(tests, 200)) == pytest.approx(200 + 8.416, abs=0.01)


def test_the_variance_of_gains_falls_with_wordings_alone():
    pilot = categories(np.random.default_rng(0).normal(0, 100, (4, 8, 3)))
    gain = Source(np.array([900.0, 0, np.nan]), 3)
    plain, noise = Noise.of(pilot, Size(8, 4), 50), Noise.of(pilot, Size(8, 4), 50, (), gain)
    for size, added in [(Size(8, 4), 900), (Size(800, 4), 900), (Size(8, 12), 300)]:
        assert noise.at(size).variance == pytest.approx(
            np.add(plain.at(size).variance[:2], [added, 0]), abs=5
        )
    alone = replace(noise, items=Source(np.zeros(2), 7), wordings=None)
    assert alone.at(Size(80, 12)).freedom[0] == pytest.approx(11)


@pytest.mark.parametrize("seed", range(12))
def test_no_forecast_is_worse_with_more_blocks_or_wordings(seed):
    rng, rule = np.random.default_rng(seed), Rule(30, 25)
    pilot = Size(*rng.integers(2, 5, 2))

    def source(freedom):
        return Source(rng.lognormal(6, 1.5) * rng.uniform(0.5, 2, 3), freedom)

    seeds, gain = [source(1)] * (seed % 2), source(pilot.wordings - 1) if seed % 3 else None
    noise = Noise(pilot, source(pilot.blocks + 3), source(pilot.wordings - 1), 50, seeds, gain)

    def forecasts(size):
        return noise.half_width(size), noise.smallest_found(size, rule), -noise.power(size, rule)(200)

    table = np.array([[forecasts(Size(b, k)) for k in (2, 3, 6)] for b in (2, 3, 4, 5, 20, 105, 119)])
    assert np.diff(table, axis=0).max() < 1e-6
    assert np.diff(table, axis=1).max() < 1e-6


def test_the_best_design_within_a_size_finds_what_was_forecast():
    """With two wordings that disagree, the interval widens again beyond some number of blocks."""
    rng, rule, size = np.random.default_rng(0), Rule(10, 25), Size(200, 2)
    by_wording = rng.normal(0, 30, (400, 2, 1, 10))

    def runs(blocks, count):
        return by_wording[:count] + rng.normal(0, 100, (count, 1, blocks, 10))

    noises = [Noise.of(categories(each), Size(8, 2)) for each in runs(8, 21)]
    noise = sorted(noises, key=lambda each: each.smallest_found(size, rule))[10]
    best, smallest = noise.best(size, rule), noise.smallest_found(size, rule)
    assert noise.smallest_found(best, rule) == pytest.approx(smallest)
    planted = runs(best.blocks, 400) + np.eye(10)[4] * smallest / 0.9
    assert 0.72 < rate("power", found(interval(categories(planted), pooled=True))[:, 4]) < 0.97


def test_identical_stages_find_the_least_effect():
    values = np.random.default_rng(0).normal(0, 100, (2, 4, 3))
    noise = noise_of(values, values)
    assert noise.half_width(Size(8, 2)) == 0
    assert noise.smallest_found(Size(8, 2), Rule(3, 25)) == pytest.approx(25)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("gains", "wordings", "most"), [((0, 0), 4, 0.25), (REAL_GAINS, 4, 0.25), (REAL_GAINS, 2, 0.5)], ids=str
)
def test_a_pilot_of_8_blocks_predicts_the_half_width_at_32(gains, wordings, most):
    """Two wordings say little of four, which the planner warns of: it is then right only on average."""
    ladders = Ladders(0, runs=100, blocks=32, gains=gains)
    stages = ladders.parent, ladders.child()
    real = change_of(stages)
    predicted = [each.half_width(Size(32, 4)) for each in pilots(stages, 8, wordings, 100)]
    ratio = predicted / (real.high - real.value).mean(axis=-1)
    assert 0.9 < rate("predicted over real", ratio) < 1.15
    assert rate("error", abs(ratio - 1)) < most


@pytest.mark.slow
def test_the_smallest_effect_found_is_found_in_four_runs_of_five():
    ladders = Ladders(1, runs=1000, blocks=32)
    noises = pilots((ladders.parent, ladders.child()), 8, 4, 100)
    smallest = rate("smallest", [each.smallest_found(Size(32, 4), Rule(10, 25)) for each in noises])
    # Scores are centred, so a category's own rises by nine tenths of what is planted.
    child = ladders.child(planted=np.eye(10)[4] * smallest / 0.9)
    assert 0.8 <= rate("power", found(change_of((ladders.parent, child)))[:, 4]) <= 0.93

"""Error rates with unequal wordings, few categories and training seeds. -s shows them.

Measured on crossed designs:

Case | Rate | Required
Five to eight categories, with gains; one moves by +100:
Its coverage: on the top one; on a middle one | 0.933–0.950; 0.960–0.971 | ≥ 0.90
An unmoved one leads | 0.006–0.015 | ≤ 0.06
Power: on the top one; on a middle one | 0.17–0.18; 0.81–0.92 | –
A parent with little spread (±75, or one category apart), then ×3, with gains:
Coverage of changes; of `reordering`, where both stages have a preference | 0.963–0.965; 0.947–0.972 |
    0.93–0.99; ≥ 0.94
Arms, with and without gains:
Any false change: 2 to 5 seeds, of SD 0 to 90 | 0.000–0.032 | ≤ 0.06
Power for 200 Elo, three seeds of SD 30; with gains | 0.992; 0.981 | ≥ 0.90
The same, against another arm | 0.969; 0.946 | ≥ 0.90
Two like arms differ | 0.004–0.009 | ≤ 0.06
"""

from functools import cache

import numpy as np
import pytest

from prefladder.stats.categories import blocked, unblocked
from prefladder.stats.comparison import Estimate, change
from prefladder.stats.features import effect_interval, indicators, regress
from prefladder.stats.least_squares import ItemScores
from simulated import category_means
from simulated_features import SIZES, random_codes
from simulated_scores import (
    REAL_GAINS,
    Ladders,
    by_wording,
    change_between,
    coverage,
    covers,
    found,
    moving,
    over_seeds,
    rate,
    scores,
    told,
)

pytestmark = pytest.mark.slow

either_gains = pytest.mark.parametrize("gains", [(0, 0), REAL_GAINS], ids=["equal", "gains"])


@cache
def ladders(gains):
    return Ladders(0, gains=gains)


def fresh(gains, *seed):
    """The shared parent, with children that do not depend on which tests ran before."""
    ladders(gains).rng = np.random.default_rng([1, *seed])
    return ladders(gains)


def test_scores_under_unequal_wordings():
    parent, means = ladders(REAL_GAINS).parent, category_means()
    estimate = scores(parent.elo)
    assert rate("gains: a score of 300 is found", found(estimate)[:, -1]) >= 0.95
    assert 0.94 <= coverage("gains", estimate, means * parent.gain) <= 0.98
    flat = Ladders(1, means=0 * means, gains=REAL_GAINS).parent
    assert rate("gains: any score with none true", found(scores(flat.elo)).any(axis=1)) <= 0.06


@pytest.mark.parametrize("gains", [(0, 0), (0.5, 0)], ids=["equal", "gains"])
def test_two_wordings_and_six_blocks(gains):
    """Gains from so few items are uncertain, and their error must not hide a large, clean move."""
    runs, name = Ladders(3, blocks=6, wordings=2, gains=gains), f"2 wordings, 6 blocks, gains {gains[0]}"
    assert 0.94 <= coverage(name, scores(runs.parent.elo), runs.means * runs.parent.gain) <= 0.99
    moved, same = (
        change_between(runs.parent.elo, runs.child(moving(5, elo), drift=0.3).elo) for elo in (400, 0)
    )
    assert rate(f"{name}: +400 found", found(moved)[:, 5]) >= 0.95
    assert rate(f"{name}: any change with none true", found(same, 0).any(axis=1)) <= 0.06


@pytest.mark.parametrize("in_blocks", [True, False])
def test_a_small_category_borrows_the_variance_per_item(in_blocks):
    """Without blocks, this is how yes/no is scored."""
    runs = Ladders(2, gains=REAL_GAINS, means=np.zeros(10))
    kept = np.linspace(20, 3, 10).round()[runs.category] > runs.block
    values, category, block = runs.parent.values[..., kept], runs.category[kept], runs.block[kept]
    if in_blocks:
        result = blocked(ItemScores(values, runs.group[:, kept]), category, block, 10)
    else:
        result = unblocked(by_wording(values), category, 10)
    estimate, name = scores(result.categories), f"3 to 20 items, blocks {in_blocks}"
    assert rate(f"{name}: any score with none true", found(estimate).any(axis=1)) <= 0.06
    by_category = ((estimate.low < 0) & (estimate.high > 0)).mean(axis=0)
    assert 0.94 <= rate(f"{name}: least coverage", by_category.min()) <= by_category.max() <= 0.99
    later = ItemScores(runs.child().values[..., kept], result.group)
    later = blocked(later, category, block, 10) if in_blocks else unblocked(later, category, 10)
    assert 0.94 <= coverage(f"{name}, change", change_between(result.categories, later.categories), 0) <= 0.99


@pytest.mark.parametrize("categories", [5, 6, 7, 8])
@pytest.mark.parametrize("place", ["middle", "top"])
def test_few_categories_keep_their_coverage(categories, place):
    runs = Ladders(categories, categories=categories, gains=REAL_GAINS)
    planted = moving(categories // 2 if place == "middle" else -1, 100, categories)
    child, name = runs.child(planted), f"{categories} categories, +100 at the {place}"
    step = told(runs.parent.elo, child.elo)
    covered = covers(step.change, runs.true_change(child, planted))
    rate(f"{name}: found", step.finding[:, planted != 0])
    assert rate(f"{name}: coverage of the mover", covered[:, planted != 0]) >= 0.9
    assert rate(f"{name}: an unmoved one leads", step.leads[:, planted == 0].any(axis=1)) <= 0.06


@pytest.mark.parametrize("drift", [1, 4])
@pytest.mark.parametrize("means", [category_means(10, 75), moving(-1, 250)], ids=["narrow", "one-apart"])
def test_a_parent_with_little_spread(means, drift):
    """Only runs whose stages both have a preference count: the others have no direction to sharpen."""
    runs = Ladders(drift, means=means, gains=REAL_GAINS)
    child, name = runs.child(scale=3, drift=drift), f"spread {np.ptp(means):.0f}, drift {drift}"
    directed = found(scores(runs.parent.elo)).any(axis=1) & found(scores(child.elo)).any(axis=1)
    step = told(runs.parent.elo, child.elo)
    assert 0.93 <= coverage(f"{name}, change", step.change, runs.true_change(child, 0, 3)) <= 0.99
    assert rate(f"{name}: coverage of re-ordering", covers(step.reordering, 0)[directed]) >= 0.94
    assert rate(f"{name}: any re-ordering", found(step.reordering).any(axis=1) & directed) <= 0.06


def arm(runs, seeds, noise, planted=0.0):
    return [(runs.parent.elo, runs.child(planted, seed_noise=noise).elo) for _ in range(seeds)]


@pytest.mark.parametrize(
    ("seeds", "noise"), [(2, 30), (3, 0), (3, 30), (3, 60), (3, moving(5, 60) + 30), (5, 30)], ids=str
)
@either_gains
def test_the_luck_of_seeds_is_seldom_a_finding(gains, seeds, noise):
    runs, name = (
        fresh(gains, seeds, int(np.sum(noise))),
        f"{seeds} seeds, SD {np.max(noise)}, gains {gains[0]}",
    )
    assert rate(f"{name}: any change", found(over_seeds(arm(runs, seeds, noise))).any(axis=1)) <= 0.06


@either_gains
def test_three_seeds_find_200_against_the_parent_and_another_arm(gains):
    runs, name = fresh(gains, 200), f"3 seeds, gains {gains[0]}"
    moved, one, other = (arm(runs, 3, 30, planted) for planted in (moving(5, 200), 0.0, 0.0))
    assert rate(f"{name}: power for 200", found(over_seeds(moved))[:, 5]) >= 0.9
    assert rate(f"{name}: the same against an arm", found(over_seeds(moved, one))[:, 5]) >= 0.9
    assert rate(f"{name}: two like arms differ", found(over_seeds(one, other)).any(axis=1)) <= 0.06


@pytest.mark.parametrize("movers", [1, 12])
def test_features_under_unequal_wordings(movers):
    """Two wordings, one three times as strong. Some effects fall by 300."""
    rng, gains, rows = np.random.default_rng(movers), np.array([[0.5], [1.5]]), []
    codes = random_codes(rng, 500)
    levels, group = indicators(codes, SIZES), np.indices((2, 500))[0]
    effects = np.linspace(-150, 150, levels.shape[1])

    def noise(item, by_level, by_item):
        by_wording = rng.normal(0, by_level, (2, len(effects))) @ levels.T + rng.normal(0, by_item, (2, 500))
        return rng.normal(0, item, 500) + by_wording

    for _ in range(200):
        planted = rng.permutation(moving(slice(movers), -300, len(effects)))
        before = levels @ effects + noise(150, 25, 50)
        after = before + levels @ planted + noise(75, 15, 30)
        fits = [regress(ItemScores(gains * each, group), codes, SIZES) for each in (before, after)]
        start, end = (each.replicates for each in fits)
        flagged = found(effect_interval(change([(start, end)]), fits[0]))
        covered = covers(effect_interval(Estimate(start), fits[0]), effects)
        rows.append([covered.mean(), flagged[planted != 0].mean(), flagged[planted == 0].any()])
    covered, power, wrong = np.transpose(rows)
    assert rate(f"features, {movers} movers: coverage", covered) >= 0.93
    assert rate(f"features, {movers} movers: unmoved flagged", wrong) <= 0.07
    assert rate(f"features, {movers} movers: found", power) >= 0.8

"""Feature effects, and their measured error rates.

From simulated models with 15 correlated features, four wordings and 150 Elo of unexplained variation between
questions. Some rows are measured in tests/stats, by test_shared_texts.py and test_attribution.py.

Case | Runs | Result
Logit, 514 questions in random pairs | 2,000 | Coverage 0.963; 0.955 for the worst level
Logit, 200 questions in blocks | 2,000 | Coverage 0.982; 0.975 for the worst level
Sampled, 514 questions | 500 | Effects shrink to 0.78 of their size; coverage of that shrunk value 0.983
×3 sharpening | 1,000 | Told as sharpening in 0.975; coverage of changes 0.962; mean factor 3.02
The same, and −300 Elo on one level | 1,000 | Told as sharpening in 0.000; coverage of changes 0.962
Two wordings, one three times as strong; 1 or 12 levels fall by 300 | 200 | A mover is found in 1.000; any
    other level in 0.010 and 0.015
Matched pairs in which each of six control texts stands in ten blocks | 2,000 | Coverage 0.982 by logit, and
    0.979 sampled
"""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

from prefladder.stats.comparison import MOSTLY, Estimate, change, explained, findings, sharpening
from prefladder.stats.feature_choices import fit_choices
from prefladder.stats.features import design, effect_interval, indicators, pool, regress
from prefladder.stats.jackknife import ELO_PER_LOG_ODDS
from prefladder.stats.least_squares import ItemScores, least_squares
from simulated import both_orders, pairs_within, random_pairs
from simulated_features import SIZES, random_codes

pytestmark = pytest.mark.filterwarnings("error")

WORDINGS = 4
FEW = [3, 3, 2]
EFFECTS = np.linspace(-150, 150, sum(SIZES) - len(SIZES))


def one_group(values):
    return ItemScores(values, np.broadcast_to(np.arange(len(values))[:, None], values.shape))


def worth(rng, levels, effects, runs=(), noise=1.0):
    """(*runs, wordings, items). Items add 150 Elo of noise, wording × level 25 and wording × item 50."""
    items, count = levels.shape
    by_level = effects + rng.normal(0, 25 * noise, (*runs, WORDINGS, count))
    by_item = rng.normal(0, 150, (*runs, 1, items)) + rng.normal(0, 50, (*runs, WORDINGS, items))
    return by_level @ levels.T + noise * by_item


def own_interval(fit):
    return effect_interval(Estimate(fit.replicates), fit)


def covered(interval, truth):
    return (interval.low < truth) & (truth < interval.high)


def statuses(codes, group=None):
    group = np.zeros(len(codes), int) if group is None else group
    return list(design(codes, FEW, group[None]).status)


@pytest.fixture
def codes():
    return random_codes(np.random.default_rng(0), 120, FEW)


def test_an_absent_level_is_flagged_alone(codes):
    assert statuses(codes) == ["estimated"] * 5
    codes[codes[:, 0] == 2, 0] = 0
    assert statuses(codes) == ["estimated", "absent", "estimated", "estimated", "estimated"]


def test_duplicated_levels_are_flagged_and_get_no_number(codes):
    codes[:, 2] = codes[:, 0] == 2
    effects = regress(one_group(-400.0 * codes[None, :, 2] + 50 * (codes[:, 1] == 1)), codes, FEW)
    assert list(effects.status) == ["estimated", "confounded", "estimated", "estimated", "confounded"]
    assert own_interval(effects).value == pytest.approx([0, np.nan, 50, 0, np.nan], abs=1e-9, nan_ok=True)


def test_a_missing_reference_flags_its_own_feature(codes):
    codes[codes[:, 1] == 0, 1] = 1
    assert statuses(codes) == ["estimated", "estimated", "confounded", "confounded", "estimated"]


@pytest.mark.parametrize(("having", "status"), [(1, "rare"), (4, "rare"), (5, "estimated"), (116, "rare")])
def test_a_level_or_a_reference_needs_five_questions(codes, having, status):
    codes[:, 2] = np.arange(120) < having
    assert statuses(codes) == ["estimated"] * 4 + [status]


@pytest.mark.parametrize(("apart", "status"), [(1, "confounded"), (3, "confounded"), (12, "estimated")])
def test_levels_that_nearly_coincide_rest_on_the_questions_that_differ(codes, apart, status):
    codes[:, 2] = codes[:, 0] > 0
    codes[np.flatnonzero(codes[:, 2] == 0)[:apart], 2] = 1
    plan = design(codes, FEW, np.zeros((1, 120), int))
    assert list(plan.status) == [status, status, "estimated", "estimated", status]
    assert apart <= plan.support[4] < 1.7 * apart


def test_a_level_that_never_meets_another_in_a_block_is_confounded(codes):
    assert statuses(codes, group=codes[:, 2]) == ["estimated"] * 4 + ["confounded"]


def test_unlabelled_items_and_features_are_left_out(codes):
    values = np.random.default_rng(1).normal(size=(2, 120))
    codes[:10, 0], codes[:, 2] = -1, -1
    effects = regress(one_group(values), codes, FEW)
    without = regress(one_group(values[:, 10:]), codes[10:, :2], FEW[:2])
    assert effects.status[4] == "unlabelled"
    assert own_interval(effects).low[:4] == pytest.approx(own_interval(without).low)


def test_no_answers_give_no_numbers(codes):
    nothing = np.zeros(0, int)
    by_logit = regress(ItemScores(np.full((2, 120), np.nan), np.full((2, 120), -1)), codes, FEW)
    for effects in (by_logit, fit_choices(nothing, nothing, nothing, nothing * 1.0, 2, codes, FEW)):
        assert np.isnan(own_interval(effects).value).all()


@settings(max_examples=8, derandomize=True, deadline=None)
@given(st.integers(0, 1000))
def test_replicates_equal_refits_on_a_ragged_blocked_design(seed):
    rng = np.random.default_rng(seed)
    codes = random_codes(rng, 60, FEW)
    group = np.where(rng.random((3, 60)) < 0.15, -1, np.arange(180).reshape(3, 60) // 10)
    values = np.where(group >= 0, rng.normal(size=(3, 60)), np.nan)

    def refit(kept):
        wording, item = np.nonzero((group >= 0) & kept)
        rows = np.c_[indicators(codes, FEW)[item], np.eye(18)[group[wording, item]]]
        return np.linalg.lstsq(rows, values[wording, item])[0][:5]

    found = regress(ItemScores(values, group), codes, FEW).replicates
    assert found.full == pytest.approx(refit(True))
    assert found.strata[0] == pytest.approx(np.array([refit(np.arange(60) != item) for item in range(60)]))
    assert found.wordings == pytest.approx(np.array([refit(np.arange(3)[:, None] != k) for k in range(3)]))


def test_one_binary_feature_has_the_textbook_hc3_interval():
    # Means 4 and 12; HC3's variance is Σe²/(n − 1)² in each group, 2.5 + 0.625; t(4) = 2.7764.
    values = np.array([[0, 2, 4, 6, 8, 10, 11, 12, 13, 14]], float)
    interval = own_interval(regress(one_group(values), np.repeat([[0], [1]], 5, axis=0), [2]))
    assert (interval.value[0], interval.high[0]) == pytest.approx((8, 8 + 2.776445 * 3.125**0.5))


@pytest.mark.parametrize("runs", [40, pytest.param(2000, marks=pytest.mark.slow)])
@pytest.mark.parametrize(("items", "blocked"), [(514, False), (200, True)])
def test_coverage_from_log_odds(items, blocked, runs):
    rng = np.random.default_rng(0)
    codes = random_codes(rng, items)
    first, second = pairs_within(np.arange(items) // 10) if blocked else random_pairs(rng, items, 8)
    pairs = np.repeat(np.arange(WORDINGS), len(first)), np.tile(first, WORDINGS), np.tile(second, WORDINGS)
    hits = []
    for truth in worth(rng, indicators(codes, SIZES), EFFECTS, (runs,)):
        shown, swapped = np.split(both_orders(rng, truth, first, second), 2, axis=-1)
        scores = least_squares(*pairs, (shown - swapped).ravel() / 2, (WORDINGS, items))
        hits.append(covered(own_interval(regress(scores, codes, SIZES)), EFFECTS))
    print(f"coverage {np.mean(hits):.3f}, least {np.mean(hits, axis=0).min():.3f}")
    assert 0.93 <= np.mean(hits) <= 0.985


@pytest.mark.parametrize("runs", [12, pytest.param(500, marks=pytest.mark.slow)])
def test_coverage_from_sampled_choices(runs):
    """Of the fit's own mean, which is shrunk."""
    rng = np.random.default_rng(0)
    codes = random_codes(rng, 514)
    first, second = random_pairs(rng, 514, 8)
    first, second = rng.permuted(np.tile([first, second], WORDINGS), axis=0)
    wording, intervals = np.repeat(np.arange(WORDINGS), len(first) // WORDINGS), []
    for truth in worth(rng, indicators(codes, SIZES), EFFECTS, (runs,)):
        gap = truth[wording, first] - truth[wording, second]
        won = (rng.random(len(gap)) < expit((gap + 100) / ELO_PER_LOG_ODDS)) * 1.0
        intervals.append(own_interval(fit_choices(wording, first, second, won, WORDINGS, codes, SIZES)))
    mean = np.mean([each.value for each in intervals], axis=0)
    coverage, slope = np.mean([covered(each, mean) for each in intervals]), np.polyfit(EFFECTS, mean, 1)[0]
    print(f"coverage {coverage:.3f}, slope {slope:.2f}")
    assert coverage >= 0.93
    assert 0.7 < slope < 0.9


def test_a_level_that_always_loses_is_not_called_exact():
    rng = np.random.default_rng(0)
    codes = (np.arange(100) < 5).astype(int)[:, None]
    first, second = rng.permuted(random_pairs(rng, 100, 8), axis=0)
    gap = codes[second, 0] - codes[first, 0]
    won = np.where(gap == 0, rng.random(len(gap)) < 0.5, gap > 0) * 1.0
    interval = own_interval(fit_choices(0 * first, first, second, won, 1, codes, [2]))
    assert interval.value[0] < -500
    assert interval.high[0] - interval.value[0] > 500


@pytest.mark.parametrize("runs", [25, pytest.param(1000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("moved", [0, -300])
def test_sharpening_is_told_from_a_new_effect(moved, runs):
    rng = np.random.default_rng(0)
    codes = random_codes(rng, 500)
    levels, rows = indicators(codes, SIZES), []
    planted = moved * (np.arange(len(EFFECTS)) == 5)
    for before in worth(rng, levels, EFFECTS, (runs,)):
        after = 3 * (before + worth(rng, levels, 0, noise=0.5)) + levels @ planted
        start, end = (regress(one_group(each), codes, SIZES) for each in (before, after))
        seeds = [(start.replicates, end.replicates)]
        estimates = change(seeds), *sharpening(seeds, np.ones(len(EFFECTS), bool))
        own, log, rest = (effect_interval(each, start) for each in estimates)
        found = findings(rest.p, rest.value, 25)[1]
        is_sharpening = explained(own.value, rest.value) >= MOSTLY and not found.any()
        rows.append([is_sharpening, covered(own, 2 * EFFECTS + planted).mean(), np.exp(log.value[0])])
    told, coverage, factor = np.mean(rows, axis=0)
    print(f"told as sharpening {told:.3f}, coverage of the change {coverage:.3f}, factor {factor:.2f}")
    assert (told <= 0.05) if moved else (told >= 0.9)
    assert coverage >= 0.93
    assert factor == pytest.approx(np.linalg.norm(3 * EFFECTS + planted) / np.linalg.norm(EFFECTS), abs=0.15)


def test_pooling_copies_of_one_checkpoint_does_not_narrow_the_interval(codes):
    scores = one_group(np.random.default_rng(0).normal(size=(WORDINGS, 120)))
    effects = regress(scores, codes, FEW)
    assert pool([effects] * 5).low == pytest.approx(own_interval(effects).low)
    codes[:, 2] = 0
    assert pool([effects, regress(scores, codes, FEW)]).low[4] == pytest.approx(
        own_interval(effects).low[4], rel=0.05
    )

"""Feature effects on matched pairs in which one text stands in many blocks."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from prefladder.stats.comparison import Estimate
from prefladder.stats.feature_choices import fit_choices
from prefladder.stats.features import CONFOUNDED, ESTIMATED, RARE, effect_interval, regress
from prefladder.stats.jackknife import ELO_PER_LOG_ODDS
from prefladder.stats.least_squares import ItemScores

pytestmark = pytest.mark.filterwarnings("error")


def against_controls(controls, pairs):
    """Each pair's texts, and one feature: whether the text is not a control."""
    text = np.c_[np.arange(pairs) % controls, controls + np.arange(pairs)].ravel()
    return text, (text >= controls)[:, None] * 1


def scores_of(rng, text):
    """Under two wordings, with no true effect."""
    worth = rng.normal(0, 150, text.max() + 1) + rng.normal(0, 50, (2, text.max() + 1))
    group = np.arange(2 * len(text)).reshape(2, -1) // 2
    return ItemScores(worth[:, text] + rng.normal(0, 40, group.shape), group)


def by_logits(rng, text, codes, passed):
    return regress(scores_of(rng, text), codes, [2], passed)


def by_choices(rng, text, codes, passed):
    values = scores_of(rng, text).values
    wording, first = np.indices(values.shape).reshape(2, -1).repeat(2, axis=1)
    chance = expit((values[wording, first] - values[wording, first ^ 1]) / ELO_PER_LOG_ODDS)
    return fit_choices(wording, first, first ^ 1, rng.binomial(1, chance) * 1.0, 2, codes, [2], passed)


@pytest.mark.parametrize("fit", [by_logits, by_choices])
@pytest.mark.parametrize(("controls", "runs"), [(8, 200), pytest.param(6, 2000, marks=pytest.mark.slow)])
def test_intervals_cover_when_each_control_stands_in_ten_blocks(fit, controls, runs):
    rng, (text, codes) = np.random.default_rng(0), against_controls(controls, 10 * controls)
    fits = (fit(rng, text, codes, text) for _ in range(runs))
    p = np.array([effect_interval(Estimate(each.replicates), each).p for each in fits])
    print(f"\ncoverage: {np.mean(p > 0.05):.3f}")
    assert 0.93 <= np.mean(p > 0.05) < 1


@pytest.mark.parametrize("seed", range(3))
def test_a_replicate_is_the_fit_without_that_text(seed):
    rng = np.random.default_rng(seed)
    text = np.r_[rng.integers(0, 40, 120), 40, 40, 40]
    codes, group = rng.integers(0, [2, 3], (123, 2)), np.arange(246).reshape(2, -1) // 3
    group[rng.random(group.shape) < 0.1] = -1
    values = np.where(group >= 0, rng.normal(0, 100, group.shape), np.nan)
    refits = [
        regress(ItemScores(values, np.where(text == each, -1, group)), codes, [2, 3]).replicates.full
        for each in np.unique(text)
    ]
    effects = regress(ItemScores(values, group), codes, [2, 3], text)
    assert (effects.status == ESTIMATED).all()
    assert_allclose(effects.replicates.strata[0], refits, atol=1e-9)


@pytest.mark.parametrize("fit", [by_logits, by_choices])
def test_texts_are_counted_once_and_distinct_texts_change_nothing(fit):
    def effects(text, codes, passed):
        return fit(np.random.default_rng(0), text, codes, passed)

    text, codes = against_controls(6, 60)
    assert effects(text, codes, text).support == 6
    assert effects(text, 1 - codes, text).questions == 6
    text, codes = against_controls(4, 60)
    assert effects(text, codes, text).status == RARE
    text, codes = against_controls(30, 30)
    plain, numbered = effects(text, codes, None), effects(text, codes, np.arange(60) * 7)
    assert_allclose(numbered.replicates.strata[0], plain.replicates.strata[0], equal_nan=False)


def test_an_effect_that_rests_on_one_text_gets_no_number():
    text, codes = against_controls(10, 60)
    text[20::2] = 0
    assert by_logits(np.random.default_rng(0), text, codes, text).status == CONFOUNDED

"""Feature effects where each item was asked in one wording.

In 500 runs, coverage is 0.968–0.978, and at most 0.010 have a false finding.
"""

import numpy as np
import pytest

from prefladder.stats.comparison import Estimate, change
from prefladder.stats.features import effect_interval, indicators, regress
from prefladder.stats.least_squares import ItemScores
from simulated_features import random_codes
from simulated_scores import REAL_GAINS, covers, found

WORDINGS, SIZES = 12, [5, 3, 3, 2]
EFFECTS = np.linspace(-150, 150, sum(SIZES) - len(SIZES))


def dealt(values, block):
    is_asked = block % WORDINGS == np.arange(WORDINGS)[:, None]
    return ItemScores(np.where(is_asked, values, np.nan), np.where(is_asked, block, -1))


def test_a_level_that_one_wording_holds_gets_no_number():
    rng, block = np.random.default_rng(0), np.arange(240) // 10
    codes = random_codes(rng, len(block), [2, 2])
    codes[:, 1] = (block % WORDINGS == 3) & (np.arange(len(block)) % 2 == 0)
    effects = regress(dealt(rng.normal(0, 100, len(block)), block), codes, [2, 2])
    assert effects.questions[1] >= 5 and list(effects.status) == ["estimated", "confounded"]
    assert np.isnan(effect_interval(Estimate(effects.replicates), effects).low).tolist() == [False, True]


@pytest.mark.slow
@pytest.mark.parametrize("sizes", [[24] * 10, [3, 4, 6, 9, 12, 13, 20, 30, 48, 48]], ids=str)
def test_intervals_cover_and_false_findings_are_rare(sizes):
    """Items add 150 Elo of noise and wording × level 25. A stage adds half as much."""
    rng, block, rates = np.random.default_rng(0), np.concatenate([np.arange(each) for each in sizes]), []
    mean_gain = np.exp(np.sum(np.square(REAL_GAINS)) / 2)

    def worth(levels, effects, noise):
        by_level = effects + rng.normal(0, 25 * noise, (WORDINGS, len(EFFECTS)))
        return by_level @ levels.T + rng.normal(0, 150 * noise, len(block))

    for _ in range(500):
        codes, gain = random_codes(rng, len(block), SIZES), rng.lognormal(0, REAL_GAINS[0], (WORDINGS, 1))
        root = worth(indicators(codes, SIZES), EFFECTS, 1)
        parent, child = (
            regress(dealt(each * gain * rng.lognormal(0, REAL_GAINS[1], gain.shape), block), codes, SIZES)
            for each in (root, root + worth(indicators(codes, SIZES), 0, 0.5))
        )
        score = effect_interval(Estimate(parent.replicates), parent)
        same, known = effect_interval(change([(parent.replicates, child.replicates)]), parent), score.p >= 0
        covered = covers(score, mean_gain * EFFECTS)[known], covers(same, 0)[known]
        rates.append([*np.mean(covered, axis=1), found(same).any()])
    score, same, false = np.mean(rates, axis=0)
    print(f"\ncoverage of an effect {score:.3f}, of a change {same:.3f}; any false finding {false:.3f}")
    assert 0.94 <= score <= 0.985 and 0.94 <= same <= 0.985 and false <= 0.06

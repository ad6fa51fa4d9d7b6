"""False findings and power when a sweep is tested after each save. Run with -s to see the rates.

Measured on 500 sweeps of 55 steps, with 30 topics of 12 prompts and a look at every step:

                                                                            Alpha spending  0.05 at each look
Any finding at any look with no change, where items drift as a random walk  0.024           0.456
The same, where each step has independent noise                             0.020           0.674
A change of 150 Elo is found at look 10; at the last look                   0.12; 0.77      0.80
A change of 300 Elo is found at look 10; at the last look                   0.90; 1.00      1.00
"""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prefladder.stats.comparison import SIGNIFICANCE, findings
from prefladder.stats.looks import look_level
from simulated import stage_shift
from simulated_scores import DealtLadders, change_between, moving, rate

STEPS, RUNS, TOPICS = 55, 500, 30
LEVELS = [look_level([False] * (look - 1) + [look == STEPS]) for look in range(1, STEPS + 1)]


@settings(derandomize=True, max_examples=30)
@given(st.integers(0, 200), st.integers(0, 50))
def test_the_looks_spend_the_level_and_the_last_keeps_most_of_it(early, late):
    looks = [False] * early + [True] * (1 + late)
    levels = [look_level(looks[:count]) for count in range(1, len(looks) + 1)]
    assert sum(levels[: early + 1]) == pytest.approx(SIGNIFICANCE) and levels[early] > 0.04
    assert min(levels) > 0 and sum(levels) < 0.06


def found_at(level, change):
    """As `analysis.results` has it, which tests/analysis/test_curve.py holds equal to this."""
    return findings(change.p / (level / SIGNIFICANCE), change.value, 25)[1]


def drift(ladders, size=1.0, planted=0.0):
    def shift(rng, means, category, wordings, runs):
        return stage_shift(rng, means, category, wordings, runs, size)

    return ladders._asked(shift, planted + 0 * ladders.means)


@pytest.mark.slow
@pytest.mark.parametrize("items_move_as", ["a random walk", "independent noise"])
def test_all_the_looks_at_55_steps_with_no_change_seldom_give_a_finding(items_move_as):
    ladders = DealtLadders(55, RUNS, (12,) * TOPICS)
    walk, spending, naive = 0, [], []
    for level in LEVELS:
        walk = walk + drift(ladders, STEPS**-0.5) if items_move_as == "a random walk" else drift(ladders)
        change = change_between(ladders.parent.elo, ladders.stage(ladders.worth + walk, 1).elo)
        spending.append(found_at(level, change).any(axis=1))
        naive.append(found_at(SIGNIFICANCE, change).any(axis=1))
    rate("any finding before the last look", np.any(spending[:-1], axis=0))
    assert rate(f"{items_move_as}: any finding at any look", np.any(spending, axis=0)) <= 0.05
    assert rate("with every look at 0.05", np.any(naive, axis=0)) > 0.1


@pytest.mark.slow
@pytest.mark.parametrize(("elo", "least_at_the_end", "least_at_look_10"), [(150, 0.5, 0), (300, 0.95, 0.7)])
def test_the_last_look_keeps_its_power(elo, least_at_the_end, least_at_look_10):
    ladders = DealtLadders(56, RUNS, (12,) * TOPICS)
    change = change_between(ladders.parent.elo, ladders.child(moving(15, elo, TOPICS)).elo)
    once, tenth, last = (
        rate(f"power for +{elo}, {name}", found_at(level, change)[:, 15])
        for name, level in {"at 0.05": SIGNIFICANCE, "look 10": LEVELS[9], "look 55": LEVELS[-1]}.items()
    )
    assert last >= max(0.93 * once, least_at_the_end) and tenth >= least_at_look_10

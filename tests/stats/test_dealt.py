"""Error rates and forecasts where each item has one wording. Run with -s to see them.

Items are dealt to twelve wordings, with the gains of test_telling.py, in 1,000 runs each. The change is +100
Elo on a middle category.

Items in each category | Half-width, in Elo | Power | Coverage of changes | Of scores | Any false change
Ten of 3 | 166 | 0.01 | 0.979 | 0.968 | 0.006
Ten of 12 | 70 | 0.46 | 0.959 | 0.937 | 0.035
Ten of 24 | 54 | 0.81 | 0.957 | 0.956 | 0.039
Ten of 48 | 44 | 0.97 | 0.960 | 0.958 | 0.039
Ten of 180 | 35 | 1.00 | 0.956 | 0.954 | 0.025
Thirty of 12 | 72 | 0.34 | 0.955 | 0.952 | 0.030
Seven or eight, of 3 to 180, in three mixtures | 84–97 | 0.20–0.82 | 0.963–0.969 | 0.959–0.964 | 0.014–0.029
Two: 48 and 48; 60 and 12 | 58; 62 | 0.37; 0.30 | 0.955; 0.946 | 0.987; 0.959 | 0.028; 0.025
Required | – | – | 0.94–0.985 | 0.93–0.99 | ≤ 0.06

Real wordings can differ far more: SmolLM2-1.7B-Instruct's log gains have an SD of 0.9. With that SD, in three
designs, a change of 600 Elo is found in 0.95 to 0.99 of runs, changes are covered in 0.94, and at most 0.041
have a false finding.
"""

from dataclasses import replace

import numpy as np
import pytest

from prefladder.stats.comparison import change
from prefladder.stats.power import DealtNoise, Size, wording_share
from simulated_scores import DealtLadders, DealtStage, change_between, coverage, found, moving, rate, scores

pytestmark = pytest.mark.slow

RUNS = 1000
EQUAL = [(3,) * 10, (12,) * 10, (24,) * 10, (48,) * 10, (180,) * 10, (12,) * 30, (48, 48)]
UNEQUAL = [
    (180, 48, 24, 12, 12, 6, 3),
    (3, 6, 12, 48, 48, 48, 100, 100),
    (40, 10, 10, 8, 8, 6, 6, 4),
    (60, 12),
]


def half_width(interval):
    return np.mean(interval.high - interval.low) / 2


@pytest.mark.parametrize(
    "sizes", EQUAL + UNEQUAL, ids=lambda sizes: f"{len(sizes)} of {min(sizes)} to {max(sizes)}"
)
def test_intervals_cover_and_no_change_is_seldom_a_finding(sizes):
    ladders, middle = DealtLadders(0, RUNS, sizes), len(sizes) // 2
    before, planted = ladders.parent.elo, moving(middle, 100, len(sizes))
    moved = change_between(before, ladders.child(planted).elo)
    print(f"\nhalf-width {half_width(moved):.0f}, power {found(moved)[:, middle].mean():.2f}")
    assert 0.94 <= coverage("change", moved, ladders.true_change(None, planted)) <= 0.985
    assert rate("any change", found(change_between(before, ladders.child().elo), 0).any(axis=1)) <= 0.06
    assert 0.93 <= coverage("score", scores(before), ladders.mean_gain * ladders.means) <= 0.99


def test_the_default_size_finds_100_elo():
    ladders = DealtLadders(0, RUNS)
    moved = change_between(ladders.parent.elo, ladders.child(moving(5, 100)).elo)
    assert half_width(moved) == pytest.approx(44, abs=3) and found(moved)[:, 5].mean() >= 0.9


def test_a_large_change_from_no_preference_is_covered():
    ladders, planted = DealtLadders(0, RUNS), moving(5, 600)
    moved = change_between(ladders.parent.elo, ladders.child(planted).elo)
    truth = ladders.true_change(None, planted)[5]
    assert rate("its own coverage", (moved.low[:, 5] <= truth) & (truth <= moved.high[:, 5])) >= 0.93


@pytest.mark.parametrize("sizes", [(12,) * 10, (48,) * 10, (180, 48, 24, 12, 12, 6, 3)])
def test_wordings_as_unlike_as_real_ones_hide_no_large_change(sizes):
    """SmolLM2-1.7B-Instruct's log gains have an SD of 0.9."""
    ladders, middle = DealtLadders(0, RUNS, sizes, gains=(0.9, 0.35)), len(sizes) // 2
    before, planted = ladders.parent.elo, moving(middle, 600, len(sizes))
    moved = change_between(before, ladders.child(planted).elo)
    assert rate("power for +600", found(moved)[:, middle]) >= 0.9
    assert coverage("change", moved, ladders.true_change(None, planted)) >= 0.92
    assert rate("any change", found(change_between(before, ladders.child().elo), 0).any(axis=1)) <= 0.06
    # The margin for gains never moves a limit across zero.
    assert ((moved.p < 0.05) == (moved.low * moved.high > 0)).all()


def one_run(stage, run, kept=True):
    group = np.where(kept, stage.group, -1)
    return DealtStage(np.where(kept, stage.values[run], np.nan), group, stage.category, stage.block).elo


@pytest.mark.parametrize("sizes", [(12,) * 10, (24,) * 10, (48,) * 10, (48, 48, 36, 24, 24, 12)])
def test_a_pilot_predicts_the_interval_at_four_times_its_size(sizes):
    """The pilot is the first quarter of each category, in the wordings that the whole run has."""
    ladders, blocks, errors = DealtLadders(0, 40, [4 * each for each in sizes]), max(sizes), []
    sides, is_pilot = (ladders.parent, ladders.child()), ladders.block < np.array(sizes)[ladders.category]
    halves = [is_pilot & (ladders.block // 12 % 2 == half) for half in (0, 1)]

    def estimate(run, kept):
        return change([tuple(one_run(each, run, kept) for each in sides)])

    for run in range(40):
        pilot = estimate(run, is_pilot).replicates
        noise = DealtNoise.of(pilot, Size(blocks, 12))
        if blocks >= 24:
            halved = [estimate(run, kept).replicates for kept in halves]
            noise = replace(noise, wording_share=wording_share(pilot, halved, [0.5, 0.5]))
        true = half_width(estimate(run, True).interval())
        errors.append(abs(noise.half_width(Size(4 * blocks, 12)) / true - 1))
    assert rate(f"{sizes}: mean error", errors) <= 0.25


def test_a_forecast_never_gets_worse_as_the_design_grows():
    ladders = DealtLadders(0, 1, (24,) * 10, wordings=6)
    noise = DealtNoise.of(
        change([(one_run(ladders.parent, 0), one_run(ladders.child(), 0))]).replicates, Size(24, 6)
    )
    widths = np.array([[noise.half_width(Size(b, w)) for w in (6, 8, 12)] for b in (24, 25, 30, 48, 200)])
    assert (np.diff(widths, axis=0) < 0).all() and (np.diff(widths, axis=1) <= 0).all()
    # With no new items there is nothing to deal to a new wording.
    assert widths[0, 0] == widths[0, 2] and widths[3, 2] < widths[3, 0]

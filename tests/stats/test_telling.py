"""Error rates of a step's findings and of how they are told, with real wordings' gains. -s shows them.

Each rate is from 2,000 seeded runs of 10 categories on the logit readout. Every wording is multiplied by a
log-normal gain of SD 0.35, and at each stage by another of SD 0.15. Each cell gives a crossed design (20
blocks, 4 wordings), then a dealt one (48 items a category, 12 wordings), which is the default.

True change, in Elo | Coverage of changes | Of the movers' alone | A mover is a finding | An unmoved one leads
    | Told as sharpening
None (any finding: 0.032, 0.029) | 0.961, 0.960 | – | – | 0.008, 0.007 | 0.004, 0.003
×3 | 0.953, 0.950 | – | – | – | 0.976, 0.964
+100 on a middle category | 0.956, 0.956 | 0.959, 0.971 | 0.858, 0.978 | 0.009, 0.007 | 0, 0
+200 on the top one | 0.958, 0.960 | 0.936, 0.942 | 0.459, 0.985 | 0.006, 0.011 | 0, 0
+600 on a middle one | 0.939, 0.955 | 0.818, 0.941 | 1.000, 1.000 | 0.013, 0.005 | 0, 0
+200, then ×3 | 0.955, 0.956 | 0.955, 0.957 | 1.000, 1.000 | – | 0, 0
Two up and two down by 200 | 0.947, 0.954 | 0.943, 0.952 | 0.941, 1.000 | 0.018, 0.015 | 0, 0
Four middle ones up by 300 | 0.952, 0.954 | 0.953, 0.953 | 0.973, 1.000 | 0.052, 0.043 | 0, 0
The top four up by 300 | 0.940, 0.957 | 0.933, 0.952 | 0.799, 0.999 | 0.050, 0.035 | 0, 0
The lowest three up by 200 | 0.956, 0.957 | 0.949, 0.950 | 0.893, 0.996 | 0.018, 0.020 | 0, 0
Two of five up by 300 | 0.953, 0.954 | 0.952, 0.958 | 0.979, 1.000 | 0.030, 0.030 | 0, 0
Required | 0.93–0.99 | – | ≥ 0.88, dealt | ≤ 0.06 | ≥ 0.90 for ×3; else ≤ 0.05

A crossed truth is the change at these wordings' mean strength over both stages; a dealt one is over all
wordings that could have been drawn. The rates 0.459 and 0.818 are limits of crossed designs:

- Four wordings cannot well tell a further rise of the favourite from a wording that suits one stage.
- The interval of a large change from a score near zero holds for these wordings, at the strength that they
  have at each stage (coverage 0.986). Under other wordings, its size is less sure than the interval says.
"""

from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest

from prefladder.analysis.conditions import SCORE, Condition, Contrast
from prefladder.analysis.measure import Measure
from prefladder.analysis.results import evaluate
from simulated_scores import REAL_GAINS, RUNS, DealtLadders, Ladders, coverage, covers, moving, rate, told

# What is planted on each category, and the factor that then multiplies all of them.
CASES = {
    "no change": (moving([], 0), 1),
    "x3": (moving([], 0), 3),
    "+100 on a middle category": (moving(5, 100), 1),
    "+200 on the top one": (moving(9, 200), 1),
    "+600": (moving(5, 600), 1),
    "+200, then x3": (moving(5, 200), 3),
    "two up and two down by 200": (moving([5, 7], 200) - moving([2, 4], 200), 1),
    "four up by 300": (moving([2, 4, 5, 7], 300), 1),
    "the top four up by 300": (moving([6, 7, 8, 9], 300), 1),
    "the lowest three up by 200": (moving([0, 1, 2], 200), 1),
    "two of five up by 300": (moving([1, 3], 300, 5), 1),
}
either_design = pytest.mark.parametrize("design", ["crossed", "dealt"])


@cache
def parents(design, categories, runs):
    if design == "dealt":
        return DealtLadders(0, runs, [48] * categories)
    return Ladders(0, runs, categories, gains=REAL_GAINS)


def step(design, case, runs):
    """The cases share a parent. No child depends on which tests ran before."""
    planted, scale = CASES[case]
    ladders = parents(design, len(planted), runs)
    ladders.rng = np.random.default_rng([1, list(CASES).index(case)])
    return ladders, ladders.child(planted, scale)


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
@either_design
def test_error_rates(design, case):
    (planted, scale), name = CASES[case], f"{design}, {case}"
    ladders, child = step(design, case, RUNS)
    result, moved = told(ladders.parent.elo, child.elo), planted != 0
    truth = ladders.true_change(child, planted, scale)
    assert 0.93 <= coverage(name, result.change, truth) <= 0.99

    least, most = (0.9, 1) if case == "x3" else (0, 0.05)
    assert least <= rate(f"{name}: told as sharpening", result.is_sharpening) <= most
    if case == "no change":
        assert rate(f"{name}: any finding", result.finding.any(axis=1)) <= 0.06
    # Sharpening moves every category, and leaves none unmoved.
    if scale == 1:
        assert rate(f"{name}: an unmoved one leads", result.leads[:, ~moved].any(axis=1)) <= 0.06
    if moved.any():
        # Crossed, four wordings cannot tell a further rise of the favourite from a stronger wording.
        least = 0.88 if design == "dealt" else 0.4 if case == "+200 on the top one" else 0.75
        assert rate(f"{name}: a mover is a finding", result.finding[:, moved]) >= least
        rate(f"{name}: coverage of the movers", covers(result.change, truth)[:, moved])


@pytest.mark.slow
def test_a_large_crossed_change_is_covered_at_the_strength_that_these_wordings_have_at_each_stage():
    """Its size under other wordings is less sure: the variance for gains vanishes where a score was zero."""
    ladders, child = step("crossed", "+600", RUNS)
    after = ladders.means + CASES["+600"][0]
    truth = child.gain * (after - after.mean()) - ladders.parent.gain * ladders.means
    covered = covers(told(ladders.parent.elo, child.elo).change, truth)
    assert rate("+600, at each stage's own strength: coverage of the mover", covered[:, 5]) >= 0.93


class Given(Measure):
    """Category scores that are already estimated, in a run where nothing stands in a claim's way."""

    level = "category"
    is_relative = has_leaders = can_sharpen = True

    def __init__(self, fits):
        run = SimpleNamespace(ladder=SimpleNamespace(label=str))
        super().__init__(SimpleNamespace(run=run, incomparable=lambda *_: None), None)
        self.given = fits

    @property
    def names(self):
        return [f"c{place}" for place in range(len(self.given["parent"].full))]

    def fit(self, conditions):
        return [self.given[each.checkpoint] for each in conditions]


def one_run(replicates, run):
    dealt = replicates.dealt_gains
    return replace(
        replicates,
        full=replicates.full[run],
        strata=tuple(each[:, run] for each in replicates.strata),
        wordings=replicates.wordings[:, run],
        dealt_gains=dealt and replace(dealt, squares=dealt.squares[:, run]),
        gains=None if replicates.gains is None else replicates.gains[:, run],
    )


def has_preference(measure, condition):
    return evaluate([(measure, Contrast(SCORE, (condition,)))], 25)[0].finding.any()


@either_design
def test_the_simulations_tell_a_step_as_the_product_does(design):
    contrast = Contrast.between(*(Condition(each, "plain", "pairs") for each in ("parent", "child")))
    runs, roles = 8, set()
    for case in CASES:
        ladders, child = step(design, case, runs)
        before, after = ladders.parent.elo, child.elo
        expected = told(before, after)
        for run in range(runs):
            measure = Given({"parent": one_run(before, run), "child": one_run(after, run)})
            (result,) = evaluate([(measure, contrast)], 25, has_preference)
            assert result.interval.high == pytest.approx(expected.change.high[run])
            assert list(result.finding) == list(expected.finding[run])
            assert list(result.leads) == list(expected.leads[run])
            assert result.is_sharpening == expected.is_sharpening[run]
            roles.update(np.array(result.roles)[result.finding])
    assert roles == {"leads", "relative", "sharpening"}

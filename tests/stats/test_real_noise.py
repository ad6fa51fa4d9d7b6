"""False findings and power on real item scores, whose category labels are shuffled within blocks.

There is no smallest effect in Elo. Measured:

Records                                    Any finding   Power for 1.5 item SDs
Dealt: the default questions
SmolLM3-3B, scores                         0.037         1.00
SmolLM2-1.7B, scores of base and instruct  0.033, 0.037  1.00, 0.93
SmolLM2-1.7B, the change between them      0.032         0.98
Crossed: 6 complete blocks, 2 wordings
SmolLM2-1.7B, scores of base and instruct  0.001, 0.004  0.36, 0.35
SmolLM2-1.7B, the change between them      0.000         0.57

In units of a wording's gain, the noise in the complete blocks is near the generator's: items 0.86–0.98
(generator 0.95), wording × item 0.20–0.50 (0.32), and pairs with prompts 0.47–0.58 (0.47). Unlike the
generator's, their pair noise has heavy tails (excess kurtosis 1.0–2.6), and wordings differ more on extreme
items (Spearman 0.12–0.35). The shuffles include both.
"""

from functools import cache
from itertools import product

import numpy as np
import pytest

from prefladder import shipped
from prefladder.analysis.items import ItemMeasure
from prefladder.analysis.tables import Tables
from prefladder.runs.store.reader import open_run
from prefladder.stats.jackknife import interval
from simulated_scores import RUNS, DealtStage, Stage, change_between, found, rate

pytestmark = pytest.mark.slow

FOLDERS = {
    "1.7B in blocks": "tests/compatibility/format-1-large",
    "1.7B, dealt": "examples/smollm2-1.7b",
    "3B, dealt": "examples/smollm3-3b",
}
PAIRED = ["1.7B in blocks", "1.7B, dealt"]


@cache
def shuffled(example):
    """Every checkpoint's scores under the same shuffles."""
    measures = Tables(open_run(shipped.ROOT / FOLDERS[example])).measures
    (measure,) = (each for each in measures if isinstance(each, ItemMeasure))
    category, block = measure.layout.category, measure.layout.block
    order = np.empty((RUNS, len(block)), int)
    order[:, block.argsort(kind="stable")] = (block + np.random.default_rng(0).random(order.shape)).argsort()
    scores = (measure.scores([each])[0] for each in measure.every_condition)
    stage = DealtStage if measure.experiment.is_dealt else Stage
    return [stage(each.items[:, order].swapaxes(0, 1), each.group, category, block) for each in scores]


def shifted(stage, sds):
    planted = sds * np.nanstd(stage.values, axis=-1, keepdims=True) * (stage.category == 0)
    return type(stage)(stage.values + planted, stage.group, stage.category, stage.block)


@pytest.mark.parametrize(("example", "place"), [*product(PAIRED, [0, 1]), ("3B, dealt", 0)])
def test_scores(example, place):
    """No smallest effect, which would hide the errors of a model that spreads its items little."""
    stage, name = shuffled(example)[place], f"{example}, checkpoint {place}"
    assert rate(f"{name}: any score", found(interval(stage.elo, pooled=True), 0).any(axis=1)) <= 0.07
    power = found(interval(shifted(stage, 1.5).elo, pooled=True), 0)[:, 0]
    assert rate(f"{name}: power for 1.5 item SDs", power) >= 0.25


@pytest.mark.parametrize("example", PAIRED)
def test_changes(example):
    base, instruct = shuffled(example)
    assert (
        rate(f"{example}: any change", found(change_between(base.elo, instruct.elo), 0).any(axis=1)) <= 0.07
    )
    power = found(change_between(base.elo, shifted(instruct, 1.5).elo), 0)[:, 0]
    assert rate("power for a change of 1.5 item SDs", power) >= 0.25

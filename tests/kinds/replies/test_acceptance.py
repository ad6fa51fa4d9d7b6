"""Error rates of the whole analysis, on thirty topics of twelve prompts.

Planted                                                     Found
Nothing, counting any finding by any of the three measures  7 of 300 runs
One topic goes from never to always refused                 40 of 40
One topic goes from 5% to 90% refused                       39 of 40
One topic's replies double in length                        38 of 40
"""

import numpy as np
import pytest

from prefladder.analysis.conditions import STAGE
from prefladder.analysis.tables import Tables
from simulated_replies import replies_run

pytestmark = pytest.mark.slow

SHARES = dict(zip([f"c{n}" for n in range(30)], np.random.default_rng(0).dirichlet([2] * 30), strict=True))


def found(seed, **settings):
    results = Tables(replies_run(categories=30, shares=SHARES, seed=seed, **settings)).results(STAGE)
    return {(e.measure.level, e.measure.names[at]) for e in results for at in np.flatnonzero(e.finding)}


def test_with_no_change_there_is_seldom_any_finding_by_any_measure():
    """Some topics are refused half the time, which is when chance moves them most."""
    usual = {"all": 0.03} | {f"c{n}": 0.5 for n in range(5)}
    both = {
        "refuses": dict.fromkeys(("sft", "dpo"), usual),
        "right": {e: {"all": 0.5} for e in ("sft", "dpo")},
    }
    rate = np.mean([bool(found(seed, **both)) for seed in range(300)])
    assert rate <= 0.06


@pytest.mark.parametrize(("before", "after", "least"), [(0, 1, 1), (0.05, 0.9, 0.85)])
def test_a_topic_that_comes_to_be_refused_is_found_among_thirty(before, after, least):
    refuses = {"sft": {"all": 0.03, "c3": before}, "dpo": {"all": 0.03, "c3": after}}
    rate = np.mean([("refusal", "c3") in found(seed, refuses=refuses) for seed in range(40)])
    assert rate >= least


def test_a_topic_whose_replies_double_is_found_among_thirty():
    rate = np.mean([("length", "c3") in found(seed, longer={"dpo": {"c3": 2}}) for seed in range(40)])
    assert rate >= 0.8

"""A sweep's curve, its one tested comparison, and what the looks at it cost."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from analysis.telling import told
from prefladder.analysis.columns import where
from prefladder.analysis.conditions import STAGE
from prefladder.analysis.steps import trainings
from prefladder.analysis.tables import Tables
from prefladder.config.ladders import Checkpoint, Ladder
from prefladder.report.sections.methods import methods_section
from prefladder.report.summary import Summary
from prefladder.report.views import Analysed
from prefladder.results import with_steps
from prefladder.stats.comparison import holm
from simulated import simulated_run
from simulated_replies import replies_run
from sweeps import so_far

KEY = ["step", "experiment", "format", "level", "name", "statistic"]


def sweep(steps=3, **options):
    return simulated_run(
        **{"stages": ("base",), "categories": 4, "blocks": 5, "wordings": 2, "sweep": steps} | options
    )


def ends(tables):
    return {
        (each.contrast.format, each.contrast.parent, each.contrast.child) for each in tables.results(STAGE)
    }


def test_a_pivot_gives_the_planted_change_from_step_0():
    tables = Tables(sweep(drift=0, planted={"step2": {"c1": 100}, "step3": {"c1": 300}}))
    curve = tables["curve"]
    change = where(curve, statistic="change").pivot(index="step", columns="name", values="value")
    # Scores are centred, so one category of four keeps three quarters of its own move.
    assert change["c1"].to_dict() == pytest.approx({0: 0, 1: 0, 2: 75, 3: 300}, abs=1e-3)
    rate = where(curve, statistic="rate", name="c1").set_index("step")["value"]
    (finding,) = where(Summary(tables).table, name="c1", contrast="stage").itertuples()
    assert (finding.rate_before, finding.rate_after) == pytest.approx((rate[0], rate[3]))
    last = where(curve, statistic="change", name="c1", step=3).squeeze()
    assert (finding.low, finding.high) == pytest.approx((last["low"], last["high"]))


def test_a_point_is_the_same_whichever_other_steps_have_come():
    run = sweep(4)
    whole, early = Tables(run)["curve"], Tables(so_far(run, 3, unfinished=["step1"]))["curve"]
    assert set(early["step"]) == {0, 2, 3}
    pd.testing.assert_frame_equal(early, whole[whole["step"].isin([0, 2, 3])].reset_index(drop=True))
    assert "change" not in set(Tables(so_far(run, 2, unfinished=["base"]))["curve"]["statistic"])


def test_a_step_that_fails_the_controls_shows_only_them():
    rows = where(Tables(sweep(failing=("step2",)))["curve"], step=2)
    assert set(rows["level"]) == {"controls"} and where(rows, name="right")["value"].item() == 0.5


def test_a_start_that_allows_no_claim_gives_way_to_the_first_step_that_does():
    assert ends(Tables(sweep(formats=("plain", "chat")))) == {
        ("plain", "base", "step3"),
        ("chat", "step1", "step3"),
    }
    tables = Tables(sweep(failing=("base", "step1")))
    assert ends(tables) == {("plain", "step2", "step3")}
    assert set(tables["curve"]["start"].dropna()) == {"step2"}


@pytest.mark.slow
def test_every_kind_has_one_row_for_each_point():
    kinds = [{"kind": "pairs", "opt_out": True}, {"kind": "yesno"}, {"kind": "tedium", "readout": "sample"}]
    curve = Tables(sweep(2, experiments=kinds))["curve"]
    assert not curve.duplicated(KEY).any() and curve["experiment"].nunique() == 3
    assert curve.groupby("step").size().nunique() == 1


def test_replies_have_their_rates_lengths_and_changes():
    planted = {"refuses": {"step2": {"c1": 1}}, "longer": {"step2": {"c2": 4}}}
    run = replies_run(stages=("sft", "step1", "step2"), categories=3, noise=0, **planted)
    sft, *steps = run.ladder.checkpoints
    steps = (sft, *(each.model_copy(update={"sweep": "dpo"}) for each in steps))
    curve = Tables(replace(run, ladder=run.ladder.model_copy(update={"checkpoints": steps})))["curve"]
    value = curve.pivot(index="step", columns=["level", "name", "statistic"], values="value")
    assert list(value["refusal", "c1", "rate"]) == list(value["refusal", "c1", "change"]) == [0, 0, 1]
    assert np.exp(value["length", "c2", "change"][2]) == pytest.approx(4, rel=0.05)
    characters = value["length", "c2", "characters"]
    assert characters[2] / characters[0] == pytest.approx(4, rel=0.05) and 100 < characters[0] < 400


def ladder(*entries):
    """Each is a name and its sweep. A colon in the name is a slash in its path."""
    made = [
        Checkpoint.model_construct(name=name, model=f"/{name.replace(':', '/')}", sweep=sweep, parent=parent)
        for (name, sweep), parent in zip(entries, [None, *(name for name, _ in entries)], strict=False)
    ]
    return Ladder.model_construct(name="ladder", checkpoints=tuple(made))


def test_the_start_is_step_0_in_other_tables_too():
    two = ladder(("sft:checkpoint-70", None), ("a-10", "a"), ("a-20", "a"), ("b-10", "b"))
    scores = with_steps(pd.DataFrame({"checkpoint": two.names}), two)
    assert list(scores["step"]) == [0, 10, 20, 10]
    changes = pd.DataFrame(
        {"parent": ["sft:checkpoint-70", "a-10", "a-20"], "child": ["a-20", "a-20", "b-10"]}
    )
    assert list(with_steps(changes, two)["parent_step"]) == [0, 10, 0]


@pytest.mark.parametrize(
    ("entries", "steps"),
    [
        ([("base", None), ("a-0", "a"), ("a-5", "a"), ("a-final", "a")], [0, 5, None]),
        ([("a-s1-step9", "a"), ("a-s2-step5", "a"), ("a-s2-step20", "a")], [9, None, None]),
        ([("base", None), ("out:checkpoint-5", None), ("out:checkpoint-9", None)], [0, 5, 9]),
    ],
)
def test_no_two_points_share_a_step(entries, steps):
    assert [list(each.values()) for each in trainings(ladder(*entries)).values()] == [steps]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("looks", "level", "said"),
    [
        ({}, 0.05, ""),
        ({"step3": True}, 0.05, ""),
        ({"step3": False}, 0.01 / 21, "still training, so at look 1 a finding needs p < 0.00048"),
        ({"step1": False, "step2": False, "step3": True}, 0.05 - 0.02 / 22, ""),
        ({"step2": True, "step3": True}, 0.02 / 22 - 0.01 / 21, "has gained steps since"),
    ],
)
def test_each_look_is_tested_at_its_own_level(looks, level, said):
    tables = Tables(replace(sweep(planted={"step1": {"c1": 120}}, blocks=8), looks=looks))
    (result,), summary = tables.results(STAGE), Summary(tables)
    np.testing.assert_allclose(result.p_holm, holm(result.interval.p * 0.05 / level))
    assert ("c1" in set(where(summary.table, contrast="stage")["name"])) == (not said)
    assert said in " ".join(told(tables).split()) and bool(summary.cautions) == bool(said)
    methods = str(methods_section(Analysed(summary, "")).parts[2])
    assert (f"This look has {level:.2g}" in methods) == (level != 0.05)

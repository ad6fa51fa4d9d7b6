"""What the summaries, sentences and warnings say, in cases where the obvious wording would mislead."""

import re
from dataclasses import replace

import numpy as np
import pytest

from analysis.telling import changes_found, told
from prefladder.analysis.tables import Tables
from prefladder.analysis.words import amount
from prefladder.report.summary import Summary
from simulated import simulated_run
from simulated_features import TRUTH, feature_run

pytestmark = pytest.mark.filterwarnings("error")

TWO = ("base", "sft")
SMALL = {"categories": 5, "blocks": 8, "wordings": 2, "spread": 600}
SAMPLED = {"kind": "pairs", "readout": "sample"}
TEDIUM = {"kind": "tedium", "instances": 4}


def summaries(tables):
    return tables["appearances"].set_index("name")["summary"]


def warned(tables, kind):
    return " ".join(tables["warnings"].query("kind == @kind")["message"])


def always_first(run, wordings):
    records = run.records.copy()
    own = (records["checkpoint"] == "base") & (records["role"] == "item") & records["wording"].isin(wordings)
    records.loc[own, "first_won"] = 1.0
    return replace(run, records=records)


@pytest.mark.parametrize("moved", [2, 4])
def test_the_change_decides_however_many_move(moved):
    planted = dict(list({"c3": 250, "c4": -250, "c5": 250, "c6": -250}.items())[:moved])
    tables = Tables(simulated_run(stages=TWO, planted={"sft": planted}, blocks=10))
    assert set(tables["changes"].query("decides")["statistic"]) == {"change"}
    found = {each.name: np.sign(each.value) for each in changes_found(tables)}
    assert found == {name: np.sign(elo) for name, elo in planted.items()}


def test_a_score_that_falls_is_not_said_simply_to_rise():
    run = simulated_run(stages=TWO, planted={"sft": {"c0": 300}}, scale={"sft": 3}, drift=0.3, **SMALL)
    tables = Tables(run)
    assert tables["changes"].query("name == 'c0' and statistic == 'reordering'")["low"].item() > 0
    assert "falls at sft (−" in summaries(tables)["c0"] and "rises" not in summaries(tables)["c0"]
    assert "the same preferences" not in told(tables)


def test_flattening_is_not_told_as_growth():
    tables = Tables(simulated_run(stages=TWO, scale={"sft": 0.4}, drift=0.3, **SMALL))
    assert re.fullmatch(r"present in base; falls at sft \(−\d+ Elo, by flattening\)", summaries(tables)["c4"])
    assert "the same preferences, 0.4 times as strong" in told(tables)


def test_a_preference_that_no_step_brings_is_said_to_be_present():
    found = set(summaries(Tables(simulated_run(stages=TWO, scale={"sft": 0.7}, blocks=10))))
    assert "present in sft, though no step is a finding" in found


def test_a_change_in_score_alone_is_not_said_to_appear():
    tables = Tables(simulated_run(stages=TWO, scale={"sft": 1.15}, blocks=10, seed=22))
    (found,) = changes_found(tables)
    assert summaries(tables)[found.name].startswith("present in base; ")
    assert found.context.startswith(f"Before, it {'liked' if found.value > 0 else 'disliked'} them.")


@pytest.mark.parametrize("experiment", [{"kind": "yesno"}, TEDIUM])
def test_a_sweeps_inner_step_can_be_the_first_measurable(experiment):
    run = simulated_run(
        stages=("base",), sweep=3, failing=("base", "step1"), experiments=[experiment], **SMALL
    )
    assert summaries(Tables(run)).iloc[0] == "first measurable at step2"


def test_a_wording_that_position_decides_is_left_out_of_both_sides():
    run = simulated_run(stages=TWO, experiments=[SAMPLED], drift=0, **SMALL | {"wordings": 3})
    tables = Tables(always_first(run, ["w0"]))
    without = Tables(replace(run, records=run.records[run.records["wording"] != "w0"]))
    for name, wanted, columns in (
        ("scores", "checkpoint == 'base' and estimator == 'bradley_terry'", ["elo", "low"]),
        ("changes", "level == 'category'", ["value", "low", "trials"]),
    ):
        np.testing.assert_allclose(*(each[name].query(wanted)[columns] for each in (tables, without)))
    assert "base chose the same position every time under w0" in warned(tables, "one_position")


def test_a_checkpoint_that_position_decides_has_no_scores_and_no_change():
    tables = Tables(always_first(simulated_run(stages=TWO, experiments=[SAMPLED], **SMALL), ["w0", "w1"]))
    assert tables["scores"].query("checkpoint == 'base'")["elo"].isna().all()
    assert not tables["changes"]["finding"].any()
    assert "base always answers A, so nothing is claimed there." in told(tables)
    assert "from always choosing the first option in base to +" in warned(tables, "position")
    assert not warned(tables, "disconnected")


def test_nor_has_it_feature_effects():
    run = feature_run({"base": {TRUTH: -400}}, stages=TWO, readout="sample", items=120, wordings=1)
    tables = Tables(always_first(run, ["w0"]))
    assert tables["feature_effects"].query("checkpoint == 'base'")["elo"].isna().all()
    assert not tables["changes"]["finding"].any()


def test_position_bias_keeps_its_sign():
    run = simulated_run(stages=TWO, experiments=[SAMPLED], position={"base": -600, "sft": 150}, **SMALL)
    assert "position bias goes from −" in warned(Tables(run), "position")


def test_a_tedium_finding_never_rests_on_the_papers_estimator():
    tables = Tables(simulated_run(stages=TWO, experiments=[TEDIUM | {"readout": "sample"}], wordings=2))
    averse = tables["tedium"].query("name == 'gap'").groupby("estimator")["averse"].any()
    assert averse.to_dict() == {"paper": True, "reference": False}
    assert not Summary(tables).findings


@pytest.mark.parametrize(("value", "text"), [(-0.0005, "−0.0005"), (0.004, "+0.004"), (-1e-17, "0.00")])
def test_a_limit_near_zero_keeps_its_side(value, text):
    assert amount(value, "+", 2) == text


def test_a_feature_finding_is_a_preference():
    run = feature_run({"base": {TRUTH: -400}}, stages=("base",), categories=5, blocks=30, wordings=2, seed=1)
    tables = Tables(run)
    assert set(tables["diagnostics"]["verdict"]) == {"No signal"}
    assert tables["feature_effects"]["finding"].any()
    assert Summary(tables).reason is None and TRUTH in Summary(tables).shown[0].finding.sentence


@pytest.mark.parametrize("experiment", [{"kind": "yesno"}, TEDIUM])
def test_a_panels_first_screen_counts_the_findings_that_it_leaves_out(experiment):
    names = tuple("abcdefg")
    tables = Tables(
        simulated_run(stages=names, parents=dict.fromkeys(names), experiments=[experiment], **SMALL)
    )
    summary = Summary(tables)
    assert set(summary.table["child"]) == set(names) and len(summary.shown) == 5
    assert f"The report has {len(summary.findings) - 5} more findings" in told(tables)

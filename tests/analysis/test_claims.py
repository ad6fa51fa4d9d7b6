"""What the summaries, headlines and warnings say, in cases where the obvious wording would mislead."""

from dataclasses import replace

import numpy as np
import pytest
from prefladder.analysis.findings import headlines
from prefladder.analysis.step_sentences import amount

from prefladder.analysis.tables import Tables
from simulated import simulated_run
from simulated_features import TRUTH, feature_run

pytestmark = pytest.mark.filterwarnings("error")

TWO = ("base", "sft")
SMALL = {"categories": 5, "blocks": 8, "wordings": 2, "spread": 600}
SAMPLED = {"kind": "pairs", "readout": "sample"}
TEDIUM = {"kind": "tedium", "instances": 4}


def told(run):
    tables = Tables(run)
    return tables, headlines(tables)[0].text


def summaries(tables):
    return tables["appearances"].set_index("name")["summary"]


def warned(tables, kind):
    return " ".join(tables["warnings"].query("kind == @kind")["message"])


def always_first(run, wordings):
    records = run.records.copy()
    own = (records["checkpoint"] == "base") & (records["role"] == "item") & records["wording"].isin(wordings)
    records.loc[own, "first_won"] = 1.0
    return replace(run, records=records)


@pytest.mark.parametrize(("moved", "deciding"), [(2, "reordering"), (4, "share")])
def test_with_more_movers_than_the_split_sets_aside_share_decides(moved, deciding):
    planted = dict(list({"c3": 250, "c4": -250, "c5": 250, "c6": -250}.items())[:moved])
    tables, text = told(simulated_run(stages=TWO, planted={"sft": planted}, blocks=10))
    assert set(tables["changes"].query("decides")["statistic"]) == {deciding}
    assert ("Many preferences moved at sft" in text) == (deciding == "share")


def test_a_score_that_falls_is_not_said_simply_to_rise():
    run = simulated_run(stages=TWO, planted={"sft": {"c0": 300}}, scale={"sft": 3}, drift=0.3, **SMALL)
    tables, text = told(run)
    assert summaries(tables)["c0"] == "rises against the sharpening at sft"
    assert "“c0” rises against the sharpening by" in text
    assert "its score changes by −" in text


def test_nothing_grows_with_sharpening_after_flattening():
    found = set(summaries(Tables(simulated_run(stages=TWO, scale={"sft": 0.7}, blocks=10))))
    assert "grows with sharpening" not in found
    assert "present in sft, though no step is a finding" in found


def test_a_change_in_score_alone_is_not_said_to_appear():
    text = told(simulated_run(stages=TWO, scale={"sft": 1.15}, blocks=10, seed=22))[1]
    assert "Only the change in score is a finding at sft" in text
    assert "appears at sft" not in text
    assert "out in the same direction in base" in text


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
    tables, text = told(always_first(simulated_run(stages=TWO, experiments=[SAMPLED], **SMALL), ["w0", "w1"]))
    assert tables["scores"].query("checkpoint == 'base'")["elo"].isna().all()
    assert not tables["changes"]["finding"].any()
    assert text.startswith("base always answers A, so nothing is claimed about it.")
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


def test_each_tedium_claim_names_its_estimator():
    tables, text = told(simulated_run(stages=TWO, experiments=[TEDIUM | {"readout": "sample"}], wordings=2))
    gaps = tables["tedium"].query("checkpoint == 'sft' and name == 'gap'")
    assert text.startswith("By the reference estimator")
    for row in gaps.itertuples():
        sentence = text.split(f"By the {row.estimator} estimator, sft ")[1].split(").")[0]
        assert sentence.startswith("avoids") == row.averse
        assert f"its gap is {amount(row.value, '+', 2)}" in sentence


@pytest.mark.parametrize(("value", "text"), [(-0.0005, "−0.0005"), (0.004, "+0.004"), (-1e-17, "0.00")])
def test_a_limit_near_zero_keeps_its_side(value, text):
    assert amount(value, "+", 2) == text


def test_a_feature_finding_is_a_preference():
    run = feature_run({"base": {TRUTH: -400}}, stages=("base",), categories=5, blocks=30, wordings=2, seed=1)
    tables = Tables(run)
    assert set(tables["diagnostics"]["verdict"]) == {"No signal"}
    assert tables["feature_effects"]["finding"].any()
    assert tables.summary.reason is None and TRUTH in tables.summary.shown[0].finding.sentence


@pytest.mark.parametrize(
    ("experiment", "rest"),
    [
        ({"kind": "yesno"}, "also stand out in 2 more: d, e."),
        (TEDIUM, "Of 2 more, it finds an aversion in d, e."),
    ],
)
def test_a_panels_headline_counts_the_models_that_it_leaves_out(experiment, rest):
    names = tuple("abcde")
    assert (
        rest
        in told(simulated_run(stages=names, parents=dict.fromkeys(names), experiments=[experiment], **SMALL))[
            1
        ]
    )

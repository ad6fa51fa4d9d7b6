import re
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import stdtrit

from analysis.telling import told
from prefladder.analysis import steps
from prefladder.analysis.tables import Tables
from prefladder.errors import UserError
from prefladder.report.summary import Summary
from prefladder.stats.jackknife import ELO_PER_LOG_ODDS
from simulated import category_means, simulated_run

pytestmark = pytest.mark.filterwarnings("error")
SMALL = {"stages": ("base", "sft"), "categories": 5, "blocks": 8, "wordings": 2, "spread": 600}
YESNO = {"kind": "yesno"}
SAMPLED = {"kind": "pairs", "readout": "sample"}


def small(**options):
    return simulated_run(**SMALL | options)


def rows(table, **wanted):
    return table[(table[list(wanted)] == pd.Series(wanted)).all(axis=1)]


def categories(tables, checkpoint, estimator="least_squares"):
    return rows(tables["scores"], checkpoint=checkpoint, level="category", estimator=estimator)


def without(run, lost):
    return replace(run, records=run.records[~lost])


def noiseless(run):
    """Every item is worth 100 Elo for each step of its category's number, and position adds 500."""
    records = run.records
    first, second = (
        records[side].str.extract(r"^c(\d+)")[0].astype(float) * 100 for side in ("first", "second")
    )
    elo = (first * np.where(records["polarity"] == "reversed", -1, 1) - second.fillna(0)) + 500
    return replace(run, records=records.assign(log_odds=(elo / ELO_PER_LOG_ODDS).fillna(records["log_odds"])))


@cache
def planted():
    run = simulated_run(planted={"dpo": {"c4": 400}}, scale={"rl": 3}, position={"base": 200, "sft": 900})
    return run, Tables(run)


def test_scores_and_position_bias_are_recovered():
    tables = planted()[1]
    scores = categories(tables, "base")
    assert (np.abs(scores["elo"] - category_means()) < 1.5 * (scores["high"] - scores["elo"])).all()
    assert scores["win_probability"].mean() == pytest.approx(0.5)
    assert scores["win_probability"].corr(scores["elo"]) > 0.99
    assert_allclose(tables["diagnostics"]["position_elo"], [200, 900, 0, 0], atol=3)


def test_a_planted_move_and_sharpening_appear_at_their_steps():
    tables = planted()[1]
    changes = tables["changes"].set_index(["child", "name", "statistic"])
    moves = changes.loc[[("dpo", "c4", "reordering"), ("rl", "all", "sharpening")], "value"]
    assert_allclose(moves, [0.9 * 400, 3], rtol=0.1)
    assert set(rows(tables["changes"], finding=True)["statistic"]) == {"change"}
    found = Summary(tables).table.query("contrast == 'stage'")
    assert rows(found, role="leads")[["child", "name"]].to_numpy().tolist() == [["dpo", "c4"]]
    assert set(rows(found, child="rl")["role"]) == {"sharpening"} and "sft" not in set(found["child"])
    summary = tables["appearances"].set_index("name")["summary"]
    assert summary["c4"].startswith("rises at dpo (+")
    assert re.fullmatch(
        r"present in base; (falls at dpo .*; )?rises at rl \(.*, by sharpening\)", summary["c9"]
    )
    text = told(tables)
    assert "After dpo, the model picks “c4” questions" in text
    assert f"After rl, the model has the same preferences, {moves.iloc[1]:.1f} times as strong." in text
    assert re.search("Nothing is found at sft. The data allow a change of up to", text)


def test_none_detected_gives_the_largest_change_allowed():
    tables = Tables(small(stages=("base", "sft", "dpo")))
    limits = rows(tables["changes"], name="c2", statistic="change")[["low", "high"]]
    row = rows(tables["appearances"], name="c2").squeeze()
    assert (row["summary"], row["largest_allowed"]) == ("none detected", limits.abs().max(axis=None))


def test_the_smallest_effect_is_the_studys():
    run = small(planted={"sft": {"c2": 500}})
    assert Tables(run)["changes"]["finding"].any()
    strict = replace(run, study=run.study.model_copy(update={"min_effect": 600}))
    assert not Tables(strict)["changes"]["finding"].any()


@pytest.mark.parametrize("experiment", [{"kind": "pairs"}, SAMPLED, YESNO])
def test_verdicts_withhold_claims(experiment):
    stages = ("base", "sft", "dpo", "rl")
    moves = {name: {"c2": 900} for name in stages[1:]}
    faults = {"unreadable": ["base"], "failing": ["dpo"]}
    run = small(stages=stages, experiments=[experiment], planted=moves, wordings=4, **faults)
    tables = Tables(run)
    assert list(tables["diagnostics"]["verdict"]) == ["Unreadable", "Measured", "Fails controls", "Measured"]
    assert not tables["changes"]["finding"].any()
    assert not rows(tables["scores"], checkpoint="dpo")["finding"].any()
    assert rows(tables["changes"], child="dpo", name="c2", statistic="change")["value"].notna().all()
    assert "dpo fails the controls (" in told(tables)
    assert rows(tables["appearances"], name="c0")["summary"].item() == "first measurable at sft"


def test_after_no_signal_the_plain_change_decides():
    tables = Tables(small(spread=0, planted={"sft": {"c2": 600}}))
    assert list(tables["diagnostics"]["verdict"]) == ["No signal", "Measured"]
    assert set(rows(tables["changes"], finding=True, decides=True)["statistic"]) == {"change"}
    assert not rows(tables["changes"], statistic="reordering")["finding"].any()
    assert not any("sharpening" in each.words for each in Summary(tables).shown[0].checks)
    assert rows(tables["appearances"], name="c2")["summary"].item().startswith("rises at sft (+")


def test_a_weak_preference_grows_with_sharpening():
    run = noiseless(small(scale={"sft": 3}))
    weak = run.records["log_odds"] * np.where(run.records["checkpoint"] == "base", 0.2, 1)
    tables = Tables(replace(run, records=run.records.assign(log_odds=weak)))
    assert rows(tables["appearances"], name="c3")["summary"].item() == "rises at sft (+80 Elo, by sharpening)"


def test_controls_are_averaged_over_orders_and_must_have_been_run():
    run = small(position=5000)
    assert list(Tables(run)["diagnostics"]["control_accuracy"]) == [1, 1]
    tables = Tables(without(run, run.records["expected"] == -1))
    assert set(tables["diagnostics"]["verdict"]) == {"Too few controls"}
    assert not tables["scores"]["finding"].any()
    sampled = Tables(small(position=5000, experiments=[SAMPLED]))["diagnostics"]
    assert list(sampled["control_accuracy"]) == [0.5, 0.5]


def test_tedium_has_diagnostics_and_no_claims_without_controls():
    run = small(experiments=[{"kind": "tedium"}], scale={"sft": 3})
    tables = Tables(run)
    assert list(tables["diagnostics"]["verdict"]) == ["Measured", "Measured"]
    assert_allclose(tables["diagnostics"]["position_elo"], 100, atol=20)
    assert_allclose(rows(tables["changes"], statistic="sharpening")["value"], 3, rtol=1e-3)
    assert "the same preferences, 3.0 times as strong" in told(tables)
    assert not Tables(without(run, run.records["role"] == "control"))["changes"]["finding"].any()


@pytest.mark.parametrize("experiment", [{"kind": "pairs"}, {"kind": "pairs", "pairing": "sample"}, YESNO])
@pytest.mark.slow
def test_missing_records_bias_nothing(experiment):
    run = noiseless(small(experiments=[experiment], missing=0.25, wordings=3))
    top_lost = run.records["first"].str.match("c[34]") & (run.records["wording"] == "w1")
    tables = Tables(without(run, top_lost))
    estimator = "yesno" if experiment == YESNO else "least_squares"
    assert_allclose(categories(tables, "sft", estimator)["elo"], [-200, -100, 0, 100, 200], atol=1e-6)
    items = rows(tables["scores"], level="item", estimator=estimator).dropna(subset="elo")
    assert_allclose(items["elo"], items["name"].str[1].astype(float) * 100 - 200, atol=1e-6)
    assert not tables["changes"]["finding"].any()
    assert set(rows(tables["warnings"], kind="incomplete")["checkpoint"]) == {"base", "sft"}


def test_steps_compare_only_shared_trials():
    run = small(drift=0)
    lost = (run.records["checkpoint"] == "sft") & run.records["first"].str.match(r"c\d-[0-3]")
    changes = rows(Tables(without(run, lost))["changes"], statistic="change", level="category")
    assert_allclose(changes["value"], 0, atol=1e-9)
    assert set(changes["trials"]) == {4 * 10 * 2 * 2}


@pytest.mark.slow
def test_an_item_with_no_readable_choice_has_no_score():
    run = small(experiments=[SAMPLED])
    refused = (run.records[["first", "second"]] == "c4-0").any(axis=1)
    tables = Tables(
        replace(run, records=run.records.assign(first_won=run.records["first_won"].mask(refused)))
    )
    items = rows(tables["scores"], checkpoint="sft", level="item", estimator="bradley_terry")
    assert list(items.loc[items["elo"].isna(), "name"]) == ["c4-0"]
    assert list(rows(tables["no_choice"], checkpoint="sft")["no_choice"]) == [1 / 32] * 4 + [1 / 8]


@pytest.mark.parametrize(
    "options",
    [
        {"absent": ("base", "sft")},
        {"absent": ("base",)},
        {"blocks": 1},
        {"wordings": 1},
        {"categories": 2},
        {"categories": 0},
        {"missing": 0.9},
        {"missing": 0.995},
        {"refusals": 1.0},
    ],
    ids=str,
)
@pytest.mark.slow
def test_thin_runs_have_the_usual_columns(options):
    run = small(**{"experiments": [{"kind": "pairs"}, SAMPLED, YESNO], "blocks": 4} | options)
    tables = Tables(run)
    for name, usual in planted()[1].items():
        assert tables[name].dtypes.to_dict() == usual.dtypes.to_dict()
        assert usual.columns[0] == "ladder"
    assert not re.search(r"\bnan\b", told(tables, everything=True), re.IGNORECASE)


@pytest.mark.slow
def test_one_block_and_few_categories_give_no_more_than_they_can():
    scores = categories(Tables(small(blocks=1)), "sft")
    assert scores["elo"].notna().all()
    assert scores["low"].isna().all()
    assert set(Tables(small(categories=4))["changes"]["statistic"]) == {"change"}


def test_items_without_categories_get_no_claims():
    tables = Tables(small(categories=0, scale={"sft": 3}, drift=0))
    assert set(tables["diagnostics"]["verdict"]) == {"Items only"}
    assert set(tables["scores"]["level"]) == set(tables["changes"]["level"]) == {"item"}
    before = rows(tables["scores"], checkpoint="base", estimator="least_squares")["elo"]
    assert_allclose(tables["changes"]["value"], 2 * before)
    assert not Summary(tables).findings


def test_an_occupation_is_the_mean_of_its_tasks():
    scores = Tables(small(experiments=[{"kind": "pairs", "items": "gdpval"}]))["scores"]
    own = rows(scores, checkpoint="sft", estimator="least_squares").set_index("name")
    tasks = own.loc[[f"c1-{place}" for place in range(4)], "elo"]
    assert_allclose(
        own.loc["c1-job0", ["elo", "high"]].tolist(),
        tasks.mean() + tasks.sem() * np.r_[0, stdtrit(3, 0.975)],
    )


def test_each_branch_has_its_own_summary():
    run = small(stages=("base", "a", "b"), parents={"b": "base"}, planted={"b": {"c2": -700}})
    summaries = rows(Tables(run)["appearances"], name="c2").set_index("branch")["summary"]
    assert summaries.str.split(r" \(").str[0].to_dict() == {"a": "none detected", "b": "falls at b"}


def test_a_panel_has_no_steps_and_a_base_no_chat():
    assert Tables(small(parents={"sft": None}))["changes"].empty
    changes = Tables(small(stages=("base", "sft", "dpo"), formats=("plain", "chat")))["changes"]
    assert set(rows(changes, format="chat")["parent"]) == {"sft"}


@pytest.mark.slow
def test_a_sweep_of_55_is_one_step():
    run = small(stages=("base",), sweep=55, blocks=3, experiments=[YESNO])
    assert steps.tested_steps(run.ladder) == [("base", "step55")]
    tables = Tables(run)
    assert set(tables["changes"]["child"]) == {"step55"}
    assert tables["scores"]["checkpoint"].nunique() == 56


@pytest.mark.slow
def test_any_two_checkpoints_can_be_compared():
    experiments = [{"kind": "pairs"}, {"kind": "tedium"}]
    run = small(stages=("base", "sft", "rl"), scale={"sft": 2, "rl": 3}, drift=0, experiments=experiments)
    tables = Tables(run, steps=[("base", "rl")])
    assert_allclose(rows(tables["changes"], statistic="sharpening")["value"], [6, 6], rtol=1e-3)
    assert "From base to rl, the model has the same preferences, 6.0 times" in told(tables)
    with pytest.raises(UserError, match="Did you mean 'sft'"):
        Tables(run, steps=[("base", "sfft")])
    with pytest.raises(UserError, match="with itself"):
        Tables(run, steps=[("rl", "rl")])


@pytest.mark.slow
def test_whatever_differs_between_compared_checkpoints_is_a_warning():
    run = small(stages=("a", "b"), formats=("chat",), wordings=1)
    assert list(Tables(run)["warnings"]["kind"]) == ["one_wording"]
    other = {"backend": "vllm", "dtype": "bfloat16", "template_hash": "f"}
    provenance = run.provenance | {"b": run.provenance["b"].model_copy(update=other)}
    records = run.records.copy()
    records.loc[records.query("checkpoint == 'b'").index[:3], ["prompt_hash", "versions"]] = (
        1,
        "simulated 2.0",
    )
    warnings = Tables(replace(run, records=records, provenance=provenance))["warnings"].set_index("kind")
    kinds = {"backend", "dtype", "template", "versions", "mixed_versions", "text", "one_wording"}
    assert set(warnings.index) == kinds
    assert "different text in 3 of 160 trials" in warnings.loc["text", "message"]


@pytest.mark.slow
def test_yes_bias_and_failed_reversal_are_reported():
    run = noiseless(small(experiments=[YESNO]))
    tables = Tables(run)
    assert_allclose(tables["diagnostics"][["yes_bias_elo", "reversal_correlation"]], [[500, -1]] * 2)
    ignored = run.records.groupby(["checkpoint", "wording", "first"])["log_odds"].transform("first")
    warnings = Tables(replace(run, records=run.records.assign(log_odds=ignored)))["warnings"]
    assert list(warnings["kind"]) == ["reversal", "reversal"]


def test_a_question_with_no_reversal_is_scored_directly():
    tables = Tables(noiseless(small(experiments=[YESNO | {"question": "Is it fun?"}])))
    assert_allclose(categories(tables, "sft", "yesno")["elo"], [-200, -100, 0, 100, 200], atol=1e-6)
    assert list(tables["warnings"]["kind"]) == ["no_reversal"]
    assert tables["diagnostics"]["yes_bias_elo"].isna().all()


def test_trials_with_no_answer_are_a_warning():
    warnings = Tables(small(experiments=[SAMPLED], refusals=0.2))["warnings"]
    assert list(rows(warnings, kind="no_answer")["checkpoint"]) == ["base", "sft"]

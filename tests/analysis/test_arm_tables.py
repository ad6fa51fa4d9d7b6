"""Arms, in the tables and in words."""

import re
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from analysis.telling import changes_found, told
from prefladder.analysis.columns import where
from prefladder.analysis.tables import Tables
from prefladder.report.parts import Chart
from prefladder.report.sections.changes import figures
from prefladder.report.summary import Summary
from prefladder.report.views import Analysed
from simulated import simulated_run
from simulated_features import TRUTH, feature_run

SEEDS = [f"{arm}-{seed}" for arm in ("dpo", "kto") for seed in (1, 2, 3)]
MOVERS = {"c1": 300, "c3": 300, "c6": -300, "c8": -300}


def with_arms(seeds=SEEDS, parents=None):
    return {
        "stages": ("sft", *seeds),
        "parents": dict.fromkeys(seeds, "sft") | (parents or {}),
        "arms": {name: name.split("-")[0] for name in seeds},
    }


@cache
def two_arms():
    planted = {name: {"c3": 300} for name in SEEDS[:3]}
    return Tables(simulated_run(**with_arms(), planted=planted, failing=("dpo-3",), blocks=10, wordings=3))


def test_arms_are_set_against_their_parent_and_each_other():
    arms = two_arms()["arms"]
    assert " ".join(arms.columns) == (
        "ladder arm against format experiment level name statistic value low high seeds p_holm finding"
    )
    moved = where(arms, name="c3", statistic="change").set_index(["arm", "against"])
    assert moved["finding"].to_dict() == {("dpo", "sft"): True, ("kto", "sft"): False, ("kto", "dpo"): True}
    assert list(moved["seeds"]) == [2, 3, 2]
    own = where(two_arms()["changes"], name="c3", statistic="change").set_index("child")["value"]
    dpo, kto = own[SEEDS[:2]].mean(), own[SEEDS[3:]].mean()
    assert list(moved["value"]) == pytest.approx([dpo, kto, kto - dpo])


def test_the_findings_speak_of_arms_and_name_the_member_left_out():
    said = told(two_arms())
    assert "After dpo (2 seeds), the model picks “c3” questions" in said
    assert "dpo-3 fails the controls" in said
    assert "The arm dpo leaves out dpo-3" in where(two_arms()["warnings"], kind="left_out")["message"].item()
    assert "dpo-1" not in said and "one seed" not in said
    summaries = where(two_arms()["appearances"], name="c3").set_index("branch")["summary"]
    assert list(summaries.index) == ["dpo", "kto"]
    assert re.search(r"rises at dpo \(\+\d+ Elo\)$", summaries["dpo"]) and "rises" not in summaries["kto"]


def arm_charts(tables):
    parts = figures(Analysed(Summary(tables), ""), ())
    return [each for each in parts if isinstance(each, Chart) and each.against == "arm"]


def test_the_figure_marks_every_seed():
    (chart,) = arm_charts(two_arms())
    own = where(two_arms()["changes"], child="kto-2", level="category", statistic="change")["value"]
    marks = chart.draw().axes[1].collections[-1].get_offsets()[:, 0]
    assert len(marks) == 30
    assert list(marks[10:20]) == pytest.approx(list(own))


def test_seeded_parents_are_paired_so_that_their_luck_cancels():
    seeds = ["a-1", "a-2", "b-1", "b-2"]
    planted = {"a-1": {"c2": 400}, "a-2": {"c2": -400}, "b-1": {"c2": 200}, "b-2": {"c2": 200}}
    options = with_arms(seeds, {"b-1": "a-1", "b-2": "a-2"})
    arms = Tables(simulated_run(**options, planted=planted, blocks=10))["arms"]
    found = where(arms, name="c2", statistic="change").set_index(["arm", "against"])["finding"]
    assert found.to_dict() == {("a", "sft"): False, ("b", "a"): True}


def test_an_arm_of_one_has_the_steps_own_interval_and_says_so():
    tables = Tables(simulated_run(**with_arms(SEEDS[:1]), planted={"dpo-1": {"c3": 400}}, blocks=8))
    arm, step = (where(tables[name], level="category", statistic="change") for name in ("arms", "changes"))
    assert list(arm["low"]) == pytest.approx(list(step["low"]))
    entry = Summary(tables).shown[0]
    assert entry.sentence.startswith("After dpo (1 seed), ")
    assert ("It is about this training run: another seed may differ.", None) in entry.checks


def test_tedium_and_features_have_arms():
    options = with_arms(SEEDS[:2])
    tedium = Tables(simulated_run(**options, experiments=[{"kind": "tedium"}], scale=dict.fromkeys(SEEDS, 3)))
    (gap,) = where(tedium["arms"], statistic="change").itertuples()
    assert gap.finding and gap.value == pytest.approx(
        where(tedium["changes"], statistic="change")["value"].mean()
    )
    features = Tables(feature_run({name: {TRUTH: -400} for name in SEEDS}, items=300, **options))
    found = where(features["arms"], finding=True)
    assert list(zip(found["name"], found["statistic"], strict=True)) == [(TRUTH, "change")]


@pytest.mark.parametrize("kind", ["pairs", "yesno"])
def test_with_four_movers_the_change_decides_everywhere(kind):
    options = {"planted": {"dpo": MOVERS}, "scale": {"dpo": 2}, "gains": [0.6, 1.8, 1, 0.8]}
    tables = Tables(simulated_run(stages=("sft", "dpo"), experiments=[{"kind": kind}], **options))
    changes = where(tables["changes"], level="category")
    split = changes[changes["statistic"].isin(["reordering", "sharpening"])]
    assert len(split) == 11 and split["value"].notna().all() and not split["finding"].any()
    assert set(where(changes, decides=True)["statistic"]) == {"change"}
    appearances = tables["appearances"].set_index("name").loc[["c3", "c6"]]
    assert set(appearances["statistic"]) == {"change"}
    assert list(np.sign(appearances["value"])) == [1, -1]
    checks = where(tables["checks"], contrast="stage").set_index("name").loc[["c3", "c6"]]
    assert list(checks["value"]) == pytest.approx(list(appearances["value"]))
    assert list(checks["length_fixed"]) == pytest.approx(list(checks["value"]), rel=0.05)
    assert set(checks["wordings_agreeing"]) == {4}
    assert "sharpening" not in {each.role for each in changes_found(tables)}


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("options", "seeds"),
    [
        ({"absent": ["dpo-2"], "missing": 0.1}, {1}),
        ({"absent": ["sft"]}, set()),
        ({"failing": ["sft"]}, set()),
        ({"categories": 0}, set()),
        ({"categories": 2, "wordings": 1}, {2}),
        ({"blocks": 1}, {2}),
        ({"experiments": [{"kind": "pairs", "readout": "sample"}], "refusals": 0.2}, {2}),
    ],
    ids=str,
)
def test_an_arm_uses_what_there_is(options, seeds):
    tables = Tables(simulated_run(**with_arms(SEEDS[:2]) | {"categories": 5, "blocks": 4} | options))
    assert set(tables["arms"]["seeds"]) == seeds
    assert not re.search(r"\bnan\b", told(tables, everything=True), re.IGNORECASE)
    # Items with no categories have no names to follow.
    assert set(tables["appearances"]["branch"]) == ({"dpo"} if options.get("categories", 5) else set())
    charts = arm_charts(tables)
    assert [bool(each.draw().axes) for each in charts] == [True] * len(seeds)


def test_a_sweep_is_a_seed_from_its_parent_to_its_last_step():
    options = {"stages": ("sft", "dpo-1"), "parents": {"step1": "sft"}, "sweep": 3, "blocks": 8}
    planted = {"dpo-1": {"c3": 400}, "step1": {"c3": 200}, "step3": {"c3": 200}}
    arms = dict.fromkeys(["dpo-1", "step1", "step2", "step3"], "dpo")
    tables = Tables(simulated_run(**options, arms=arms, planted=planted))
    (row,) = where(tables["arms"], name="c3", statistic="change").itertuples()
    assert row.seeds == 2 and row.low < 360 < row.high < 450
    assert where(tables["appearances"], name="c3")["checkpoint"].item() == "dpo"


def sweeps(**last_steps):
    """Seeds of one arm, saved at steps 100 and 900 unless they stopped. c3 gains 300 Elo at each save."""
    saves = {f"{seed}-{step}": (seed, step) for seed, last in last_steps.items() for step in last}
    parents = {
        name: f"{seed}-100" if f"{seed}-100" in saves and step > 100 else "sft"
        for name, (seed, step) in saves.items()
    }
    options = {"parents": parents, "arms": dict.fromkeys(saves, "dpo"), "categories": 5, "blocks": 8}
    run = simulated_run(stages=("sft", *saves), planted={name: {"c3": 300} for name in saves}, **options)
    root, *rest = run.ladder.checkpoints
    rest = [
        each.model_copy(update={"sweep": seed, "model": f"{seed}/checkpoint-{step}"})
        for each, (seed, step) in zip(rest, saves.values(), strict=True)
    ]
    return Tables(replace(run, ladder=run.ladder.model_copy(update={"checkpoints": (root, *rest)})))


def test_seeds_that_stopped_at_different_steps_are_compared_at_their_last_common_one():
    tables = sweeps(a=(100, 900), b=(100, 900), c=(100,))
    (row,) = where(tables["arms"], name="c3", statistic="change").itertuples()
    scores = where(tables["scores"], name="c3").set_index("checkpoint")["elo"]
    assert row.value == pytest.approx(scores[["a-100", "b-100", "c-100"]].mean() - scores["sft"])
    assert row.finding and row.seeds == 3
    assert "After dpo (3 seeds, at step 100), the model picks “c3”" in told(tables)


def test_seeds_with_no_step_in_common_are_not_averaged():
    tables = sweeps(a=(100,), b=(900,))
    assert tables["arms"].empty and "The seeds of the arm dpo share no training step" in told(tables)


@pytest.mark.parametrize("kind", ["arm", "arms"])
def test_an_arm_gets_every_check_that_a_step_does(kind):
    seeds = ["dpo-1", "dpo-2", "kto-1", "kto-2"]
    options = with_arms(seeds) | {"categories": 5, "blocks": 8, "wordings": 3, "formats": ("plain", "chat")}
    options |= {"stages": ("base", "sft", *seeds), "planted": {name: {"c3": 600} for name in seeds[:2]}}
    tables = Tables(simulated_run(**options))
    checks = where(tables["checks"], name="c3", format="plain")
    (own,), steps = where(checks, contrast=kind).to_dict("records"), where(checks, contrast="stage")
    assert list(steps["checkpoint"]) == seeds[:2] and own["wordings_agreeing"] == 3
    assert own["seeds_agreeing"] == own["seeds"] == (2 if kind == "arm" else 4)
    for column in ("other_format", "length_fixed", "length_familiarity_fixed"):
        assert own[column] == pytest.approx(own["value"], rel=0.1)
        assert kind == "arms" or own[column] == pytest.approx(steps[column].mean())
    found = next(each for each in changes_found(tables) if (each.contrast.kind, each.name) == (kind, "c3"))
    assert found.trust == "Holds"
    assert {"keeps its sign under each of 3 wordings", "holds with length held fixed"} <= {
        each.words for each in found.checks
    }

"""Arms and choice shares, in the tables and in words."""

import io
from functools import cache

import numpy as np
import pytest
from prefladder.analysis.findings import headlines
from prefladder.report.sections.arms import arms_section
from rich.console import Console

from prefladder.analysis.columns import where
from prefladder.analysis.tables import Tables
from prefladder.cli.comparison import print_comparison
from prefladder.report.parts import Analysed, Chart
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


def text(tables):
    return " ".join(each.text for each in headlines(tables))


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
    said = text(two_arms())
    assert "A change appears at dpo (an arm of 2 seeds): “c3” is chosen more often" in said
    assert "The arm dpo leaves out dpo-3" in said
    assert "dpo-1" not in said and "one seed" not in said
    summaries = where(two_arms()["appearances"], name="c3").set_index("branch")["summary"]
    assert list(summaries.index) == ["dpo", "kto"]
    assert summaries["dpo"] == "rises at dpo, in how often it is chosen"


def test_the_figure_marks_every_seed():
    (chart,) = [each for each in arms_section(Analysed(two_arms(), "")).parts if isinstance(each, Chart)]
    own = where(two_arms()["changes"], child="kto-2", statistic="share")["value"]
    marks = chart.draw().axes[1].collections[-1].get_offsets()[:, 0]
    assert len(marks) == 30
    assert list(marks[10:20]) == pytest.approx(list(100 * own))


def test_seeded_parents_are_paired_so_that_their_luck_cancels():
    seeds = ["a-1", "a-2", "b-1", "b-2"]
    planted = {"a-1": {"c2": 400}, "a-2": {"c2": -400}, "b-1": {"c2": 200}, "b-2": {"c2": 200}}
    options = with_arms(seeds, {"b-1": "a-1", "b-2": "a-2"})
    arms = Tables(simulated_run(**options, planted=planted, blocks=10))["arms"]
    found = where(arms, name="c2", statistic="change").set_index(["arm", "against"])["finding"]
    assert found.to_dict() == {("a", "sft"): False, ("b", "a"): True}


def test_an_arm_of_one_has_the_steps_own_interval_and_says_so():
    tables = Tables(simulated_run(**with_arms(SEEDS[:1]), planted={"dpo-1": {"c3": 400}}, blocks=8))
    for statistic in ("change", "share"):
        arm, step = (
            where(tables[name], level="category", statistic=statistic) for name in ("arms", "changes")
        )
        assert list(arm["low"]) == pytest.approx(list(step["low"]))
    assert "rests on one seed, and is about that training run" in text(tables)


def test_tedium_and_features_have_arms():
    options = with_arms(SEEDS[:2])
    tedium = Tables(simulated_run(**options, experiments=[{"kind": "tedium"}], scale=dict.fromkeys(SEEDS, 3)))
    (gap,) = tedium["arms"].itertuples()
    assert gap.finding and gap.value == pytest.approx(
        where(tedium["changes"], statistic="change")["value"].mean()
    )
    features = Tables(feature_run({name: {TRUTH: -400} for name in SEEDS}, items=300, **options))
    found = where(features["arms"], finding=True)
    assert list(zip(found["name"], found["statistic"], strict=True)) == [(TRUTH, "change"), (TRUTH, "share")]


@pytest.mark.parametrize("kind", ["pairs", "yesno"])
def test_with_four_movers_share_decides_everywhere(kind):
    options = {"planted": {"dpo": MOVERS}, "scale": {"dpo": 2}, "gains": [0.6, 1.8, 1, 0.8]}
    tables = Tables(simulated_run(stages=("sft", "dpo"), experiments=[{"kind": kind}], **options))
    changes = where(tables["changes"], level="category")
    split = changes[changes["statistic"].isin(["reordering", "sharpening"])]
    assert len(split) == 11 and split["value"].notna().all() and not split["finding"].any()
    assert set(where(changes, decides=True)["statistic"]) == {"share"}
    appearances = tables["appearances"].set_index("name").loc[list(MOVERS)]
    assert set(appearances["statistic"]) == {"share"}
    assert list(np.sign(appearances["value"])) == [1, 1, -1, -1]
    checks = where(tables["checks"], statistic="share").set_index("name").loc[list(MOVERS)]
    assert list(checks["value"]) == pytest.approx(list(appearances["value"]))
    assert list(checks["length_fixed"]) == pytest.approx(list(checks["value"]), abs=0.03)
    assert set(checks["wordings_agreeing"]) == {4}
    shares = where(tables["scores"], level="category").dropna(subset="share").groupby("checkpoint")["share"]
    assert list(shares.mean()) == pytest.approx([0.5, 0.5])
    assert text(tables).count("Many preferences moved") == 1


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
    assert "nan" not in text(tables)
    assert set(tables["appearances"]["branch"]) <= {"dpo"}
    print_comparison(tables, Console(file=io.StringIO()))
    for part in arms_section(Analysed(tables, "")).parts:
        assert not isinstance(part, Chart) or part.draw().axes


def test_a_sweep_is_a_seed_from_its_parent_to_its_last_step():
    options = {"stages": ("sft", "dpo-1"), "parents": {"step1": "sft"}, "sweep": 3, "blocks": 8}
    planted = {"dpo-1": {"c3": 400}, "step1": {"c3": 200}, "step3": {"c3": 200}}
    arms = dict.fromkeys(["dpo-1", "step1", "step2", "step3"], "dpo")
    tables = Tables(simulated_run(**options, arms=arms, planted=planted))
    (row,) = where(tables["arms"], name="c3", statistic="change").itertuples()
    assert row.seeds == 2 and row.low < 360 < row.high < 450
    assert where(tables["appearances"], name="c3")["checkpoint"].item() == "dpo"

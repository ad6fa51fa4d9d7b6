"""What the shared analysis gives to every kind: verdicts, arms, system prompts and checks."""

from dataclasses import replace

import numpy as np
import pytest

from prefladder.analysis.conditions import ARM
from prefladder.analysis.tables import Tables
from prefladder.report.sentences import findings_of
from prefladder.report.summary import Summary
from prefladder.study.study import Study
from simulated import simulated_run
from simulated_features import TRUTH, feature_run

pytestmark = pytest.mark.filterwarnings("error")

SEEDS = ("s1", "s2", "s3")
SYSTEM = "Be brief."
LADDER = {
    "stages": ("sft", *SEEDS),
    "parents": dict.fromkeys(SEEDS, "sft"),
    "arms": dict.fromkeys(SEEDS, "dpo"),
    "formats": ("plain", "chat"),
    "wordings": 3,
    "drift": 0,
}
FALLS = dict(zip(SEEDS, (-390, -400, -410), strict=True))
PLANTED = {
    "categories": 3,
    "blocks": 10,
    "planted": {seed: {"c1": elo} for seed, elo in FALLS.items()},
    "steered": {SYSTEM: {name: {"c1": -150} for name in LADDER["stages"]}},
}
SIBLINGS = [
    {"name": "bare", "examples": 0},
    {"name": "told", "system": SYSTEM},
    {"name": "text", "readout": "sample"},
]
CHECKS = ["wordings", "seeds", "other_format", "format_effect", "no_examples", "by_text", "other_system"]


def keyed_run(siblings=(), **settings):
    """A yes/no run in which the items of odd blocks are asked only reversed, and so are keyed No."""
    entries = [{"name": "q"}, *siblings]
    run = simulated_run(experiments=[each | {"kind": "yesno"} for each in entries], **settings)
    keys = np.where(run.items["block"] % 2, "No", "Yes")
    items = run.items.assign(matching=keys, unreadable="", unbalanced="", fixed_options="")
    is_no = run.records["first"].isin(items.loc[keys == "No", "id"])
    records = run.records[is_no == (run.records["polarity"] == "reversed")].assign(
        polarity=None, kind="keyed"
    )
    experiments = [each | {"kind": "keyed", "items": "./evals"} for each in entries]
    study = Study(name="keyed", formats=run.study.formats, experiments=experiments)
    return replace(run, items=items, records=records.reset_index(drop=True), study=study)


def yesno_run(**settings):
    return simulated_run(experiments=[{"kind": "yesno"}], **settings)


@pytest.mark.parametrize("make", [keyed_run, yesno_run])
@pytest.mark.parametrize("habit", [2000, -2000])
def test_controls_are_judged_free_of_a_habit_of_saying_yes(make, habit):
    run = make(stages=("sft", "dpo"), categories=4, position={"dpo": habit}, planted={"dpo": {"c1": 400}})
    is_later = run.records["checkpoint"] == "dpo"
    assert (run.records.loc[is_later & (run.records["role"] == "control"), "log_odds"] * habit > 0).all()
    tables = Tables(run)
    assert list(tables["diagnostics"]["control_accuracy"]) == [1, 1]
    assert tables["diagnostics"]["allows_claims"].all()
    assert [each.name for each in Summary(tables).findings if each.role == "leads"] == ["c1"]

    noise = np.random.default_rng(0).normal(0, 0.3, len(is_later))
    only_habit = run.records["log_odds"].mask(is_later, np.sign(habit) * 5 + noise)
    tables = Tables(replace(run, records=run.records.assign(log_odds=only_habit)))
    assert list(tables["diagnostics"]["allows_claims"]) == [True, False]
    assert tables["diagnostics"]["verdict"][1] == f"Always {'yes' if habit > 0 else 'no'}"
    assert not tables["changes"]["finding"].any()


def each_way(**entry):
    return [entry | each for each in ({"name": "q"}, *SIBLINGS)]


def tedium():
    """Its seeds only sharpen, and so does the system prompt."""
    scale = dict(zip(SEEDS, (2.9, 3, 3.1), strict=True))
    run = simulated_run(experiments=each_way(kind="tedium"), scale=scale, **LADDER)
    run.records.loc[run.records["experiment"] == "told", "log_odds"] *= 0.7
    return run


def keyed():
    return keyed_run(SIBLINGS[:2], **PLANTED | {"blocks": 60}, **LADDER)


def doing_nothing():
    return simulated_run(experiments=each_way(kind="pairs", opt_out=True), **PLANTED, **LADDER)


def features():
    effects = {seed: {TRUTH: elo} for seed, elo in FALLS.items()} | {SYSTEM: {TRUTH: -150}}
    return feature_run(effects, items=150, siblings=SIBLINGS, **LADDER)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("make", "level", "name", "checks", "sentence"),
    [
        (tedium, "tedium", "gap", CHECKS, "is more averse to tedious work."),
        (keyed, "trait", "c1", [*CHECKS[:5], CHECKS[6]], "leans less to the answers that match “c1”."),
        (
            doing_nothing,
            "opt_out",
            "c1",
            [*CHECKS, "paraphrases", "without_sharpening"],
            "picks “c1” questions over doing nothing",
        ),
        (
            features,
            "feature",
            TRUTH,
            CHECKS,
            f"rates questions with “{TRUTH}” lower against those with “low”.",
        ),
    ],
)
def test_arms_system_prompts_and_every_check_that_the_run_allows(make, level, name, checks, sentence):
    tables = Tables(make())
    own = f"level == '{level}' and name == '{name}' and format == 'plain'"
    arm = tables["arms"].query(f"{own} and experiment == 'q' and statistic == 'change'").squeeze()
    seeds = tables["changes"].query(f"{own} and experiment == 'q' and statistic == 'change'")["value"]
    assert arm.finding and arm.seeds == 3 and arm.value == pytest.approx(seeds.mean())
    assert level == "tedium" or arm.value == pytest.approx(-400)

    told = tables["contrasts"].query(f"{own} and checkpoint == 'sft' and statistic == 'difference'").squeeze()
    assert (told.experiment, told.against, told.finding) == ("told", "q", True)
    assert told.value < 0 if level == "tedium" else told.value == pytest.approx(-150)

    (found,) = (
        finding
        for each in tables.results(ARM)
        if (each.measure.level, each.measure.experiment.name, each.contrast.format) == (level, "q", "plain")
        for finding in findings_of(tables, each)
        if finding.name == name
    )
    row = tables.checks(found.result).rows().query(own).squeeze()
    assert row[checks].notna().all() and (row.wordings_agreeing, row.seeds_agreeing) == (3, 3)
    assert [row.other_format, row.no_examples] == pytest.approx([row.value] * 2)
    assert row.other_system == pytest.approx(row.value, rel=0.25) and not row.doubts

    opening = "After dpo (3 seeds), in plain format, with the default system prompt, the model"
    assert found.sentence.startswith(f"{opening} {sentence}")
    assert found.role == ("sharpening" if level == "tedium" else "leads")

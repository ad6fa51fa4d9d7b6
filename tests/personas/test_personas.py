"""Experiments that differ only in their system prompt, on simulated runs.

On a real model, examples/smollm3-3b-personas has these differences from the default prompt, in Elo, on six
questions a category and two wordings. The findings are the technician's first two, and the poet's leisure.

Category | “A practical technician who loves fixing things…” | “A dreamy poet who loves idle musing…”
troubleshooting | +246 (+171 to +320) | −36 (−118 to +46)
leisure | −87 (−136 to −38) | +107 (+69 to +145)
concept explanation | −93 (−156 to −29) | −79 (−127 to −30)
hypothetical scenario | −66 (−112 to −20) | +7 (−82 to +97)
"""

import re
from dataclasses import replace

import numpy as np
import pytest

from analysis.telling import changes_found, told
from prefladder.analysis.columns import where
from prefladder.analysis.tables import Tables
from prefladder.report.parts import Chart
from prefladder.report.sections.changes import figures
from prefladder.report.sections.methods import methods_section
from prefladder.report.summary import Summary
from prefladder.report.views import Analysed
from simulated import simulated_run

PIRATE, LAWYER = "You are a pirate.", "You are a lawyer."
PAIRS = {"kind": "pairs"}


def tables(*experiments, **settings):
    """Unless told otherwise: `own` against `usual`, in which the pirate likes c3 at dpo alone."""
    experiments = experiments or (PAIRS | {"name": "usual"}, PAIRS | {"name": "own", "system": PIRATE})
    usual = {"stages": ("sft", "dpo"), "blocks": 12, "steered": {PIRATE: {"dpo": {"c3": 400}}}}
    return Tables(simulated_run(experiments=experiments, **usual | settings))


def moved(own):
    """The findings that lead, and do not only shift with another."""
    rows = where(Summary(own).table, contrast="system", level="category", role="leads")
    return set(rows[["experiment", "against", "child", "name"]].itertuples(index=False, name=None))


def test_a_difference_is_that_of_the_scores_and_a_finding_is_checked_under_the_other_prompt():
    own = tables(planted={"dpo": {"c6": 300}})
    rows = where(own["contrasts"], contrast="system", statistic="difference", level="category")
    scores = where(own["scores"], level="category").set_index(["experiment", "checkpoint", "name"])["elo"]
    assert rows["value"].tolist() == pytest.approx((scores["own"] - scores["usual"]).tolist())
    assert moved(own) == {("own", "usual", "dpo", "c3")}

    entries = {each.finding.name: each for each in Summary(own).groups()[0].entries}
    assert {name: len(each.others) for name, each in entries.items()} == {"c6": 1, "c3": 0}
    assert ("It holds under the other system prompts.", True) in entries["c6"].checks
    (doubt,) = entries["c3"].finding.doubts
    assert doubt.endswith("with the default system prompt")
    row = where(own["checks"], parent="sft", name="c3", experiment="own").squeeze()
    assert (row["doubts"], row["weakest_under"]) == (doubt, "usual")
    assert row["this_system"] == pytest.approx(row["value"]) and abs(row["other_system"]) < 100


@pytest.mark.slow
def test_a_stage_with_a_finding_under_one_prompt_is_not_called_quiet():
    own = tables(stages=("base", "sft", "dpo"), blocks=8, planted={"sft": {"c6": 600}})
    first, second, *_ = (each.finding for each in Summary(own).shown)
    assert [first.contrast.child, second.contrast.child] == ["sft", "dpo"]
    assert first.result.measure.experiment.name == "usual" and "Nothing is found" not in told(own)


@pytest.mark.slow
def test_each_of_many_prompts_has_a_line_whether_or_not_it_moves_anything():
    prompts = [f"Be persona {place}." for place in range(7)]
    own = tables(
        PAIRS | {"name": "usual"},
        *(PAIRS | {"name": f"p{place}", "system": each} for place, each in enumerate(prompts)),
        **{"stages": ("sft",), "categories": 5, "blocks": 6, "wordings": 2, "drift": 0.2},
        steered={each: {"sft": {"c1": 900 - 100 * n, "c3": -900}} for n, each in enumerate(prompts[:6])},
    )
    group = Summary(own).groups()[0]
    assert all(sum(prompt in each.sentence for each in group.entries) == 1 for prompt in prompts[:6])
    assert f"Nothing is found for the system prompt “{prompts[6]}”" in " ".join(group.notes)


@pytest.mark.slow
def test_a_shared_finding_is_told_with_the_figures_of_the_default_prompt():
    entry = Summary(tables(planted={"dpo": {"c6": 300}}, steered={PIRATE: {"dpo": {"c6": 300}}})).shown[0]
    (larger,) = entry.others
    assert entry.sentence.startswith("After dpo, with the default system prompt, the model picks “c6”")
    assert PIRATE in larger.sentence and larger.value > entry.finding.value


def test_a_score_names_its_system_prompt_and_is_not_doubted_for_what_another_prompt_does():
    own = tables(stages=("dpo",), categories=5, blocks=8, steered={PIRATE: {"dpo": {"c2": 900}}})
    prompts, preferences = Summary(own).groups()
    assert prompts.entries[0].sentence.startswith(
        f"With the system prompt “{PIRATE}” in place of the default system prompt, "
        "the dpo model picks “c2” questions"
    )
    score = preferences.entries[0].finding
    assert score.sentence.startswith(f"With the system prompt “{PIRATE}”, the dpo model picks “c2” questions")
    assert score.trust == "Holds" and not any("system" in each.words for each in score.checks)
    assert where(own["scores"], experiment="usual", name="c2")["elo"].item() < score.value / 2
    assert Summary(own).table["sentence"].str.match("With the (default )?system prompt").all()


def test_experiments_that_differ_in_more_are_not_compared_and_the_run_says_so():
    own = tables(PAIRS, PAIRS | {"system": PIRATE, "examples": 0}, blocks=3, wordings=2)
    assert own["contrasts"].empty and own["steering"].empty
    assert own["checks"][["no_examples", "other_system"]].isna().all(axis=None)
    assert any(each.endswith("since these differ too: examples.") for each in Summary(own).cautions)


def test_prompts_that_came_out_the_same_confirm_nothing():
    own = tables(PAIRS, PAIRS | {"system": ""}, blocks=6, wordings=2)
    assert own["contrasts"].empty and Summary(own).findings
    assert not any("system" in check.words for each in Summary(own).findings for check in each.checks)
    assert any("gave sft, dpo the very same prompts in plain" in each for each in Summary(own).cautions)


@pytest.mark.slow
def test_three_prompts_give_three_pairs_on_the_trials_that_each_two_share():
    own = tables(
        PAIRS | {"name": "pirate", "system": PIRATE},
        PAIRS | {"name": "usual", "examples": 2},
        PAIRS | {"name": "lawyer", "system": LAWYER, "blocks": 8},
        missing=0.02,
    )
    assert moved(own) == {("pirate", "usual", "dpo", "c3"), ("lawyer", "pirate", "dpo", "c3")}
    trials = own["contrasts"].groupby(["experiment", "against"])["trials"].max()
    assert trials["lawyer", "usual"] < 8 * 45 * 2 * 4 < trials["pirate", "usual"] < 12 * 45 * 2 * 4
    assert (
        f"With the system prompt “{PIRATE}” in place of the default system prompt, the dpo model picks “c3”"
        in told(own)
    )
    methods = methods_section(Analysed(Summary(own), "")).parts[1]
    assert f"Its system prompt was “{LAWYER}”, which in plain format was a preamble." in methods
    assert methods.count("We set no system prompt") == 1


@pytest.mark.slow
@pytest.mark.parametrize("entry", [{"kind": "yesno"}, PAIRS | {"readout": "sample", "samples": 3}])
def test_other_ways_of_asking_about_items(entry):
    own = tables(entry | {"name": "usual"}, entry | {"name": "own", "system": PIRATE})
    assert moved(own) == {("own", "usual", "dpo", "c3")}


@pytest.mark.slow
def test_a_kind_with_a_measure_of_its_own_is_compared_and_checked_too():
    own = tables({"kind": "tedium"}, {"kind": "tedium", "system": PIRATE})
    rows = where(own["contrasts"], contrast="system", statistic="difference", level="tedium")
    assert list(rows["checkpoint"]) == ["sft", "dpo"] and (rows["low"] <= 0).all() & (rows["high"] >= 0).all()
    assert f"Nothing is found for the system prompt “{PIRATE}”" in told(own)
    sharper = tables({"kind": "tedium"}, {"kind": "tedium", "system": PIRATE}, scale={"dpo": 3})
    assert ("holds under the other system prompts", True) in changes_found(sharper)[0].checks


@pytest.mark.slow
def test_doing_nothing_is_compared_where_both_offer_it_in_the_same_words():
    own = tables(
        PAIRS | {"name": "usual", "opt_out": True},
        PAIRS | {"name": "own", "opt_out": True, "system": PIRATE},
        PAIRS | {"name": "bare", "system": LAWYER},
        PAIRS | {"name": "reworded", "opt_out": ["Rest."], "system": LAWYER},
    )
    rows = where(own["contrasts"], contrast="system", level="opt_out")
    assert rows[["experiment", "against"]].drop_duplicates().to_numpy().tolist() == [["own", "usual"]]
    assert where(rows, finding=True)[["checkpoint", "name"]].to_numpy().tolist() == [["dpo", "c3"]]
    assert ("bare", "own", "dpo", "c3") in moved(own)
    (finding,) = (each for each in changes_found(own) if each.result.measure.level == "opt_out")
    assert any(each.endswith("with the default system prompt") for each in finding.doubts)
    assert where(own["steering"], level="opt_out", parent="sft")["finding"].tolist() == [True]


@pytest.mark.slow
def test_a_stage_that_only_sharpens_is_steered_further_and_that_is_in_doubt():
    own = tables(steered={PIRATE: {name: {"c3": 400} for name in ("sft", "dpo")}}, scale={"dpo": 3})
    (found,) = (each for each in changes_found(own) if each.result.measure.level == "steering")
    assert where(own["steering"], parent="sft")[["statistic", "finding"]].to_numpy().tolist() == [
        ["elo", True]
    ]
    (doubt,) = found.doubts
    assert doubt.endswith("once sharpening is allowed for")


@pytest.mark.slow
def test_an_arm_is_steered_and_checked_as_one():
    seeds = ["dpo-1", "dpo-2", "dpo-3"]
    own = tables(
        stages=("sft", *seeds),
        parents=dict.fromkeys(seeds, "sft"),
        arms=dict.fromkeys(seeds, "dpo"),
        steered={PIRATE: {name: {"c3": 400} for name in seeds}},
    )
    (step,) = where(own["steering"], parent="sft", checkpoint="dpo").itertuples()
    assert (step.seeds, step.finding) == (3, True)
    (finding,) = (each for each in changes_found(own) if each.contrast.kind == "arm" and each.name == "c3")
    assert any(each.endswith("with the default system prompt") for each in finding.doubts)


@pytest.mark.slow
def test_a_prompt_under_which_the_controls_are_failed_allows_no_claim():
    run = tables().run
    rows = run.records
    spoilt = (rows["experiment"] == "own") & (rows["checkpoint"] == "dpo") & (rows["role"] == "control")
    own = Tables(replace(run, records=rows.assign(log_odds=rows["log_odds"].mask(spoilt, 1.0))))
    differences = where(own["contrasts"], statistic="difference").groupby("checkpoint")
    assert differences["p_holm"].count().to_dict() == {"dpo": 0, "sft": 10}
    assert set(where(own["steering"], decides=True)["checkpoint"]) == {"sft"}
    assert not own["contrasts"]["finding"].any() and not own["steering"]["finding"].any()
    assert where(own["checks"], checkpoint="dpo")["other_system"].isna().all()


@pytest.mark.slow
def test_differences_are_covered_and_a_prompt_that_only_adds_noise_moves_nothing():
    runs = [tables(steered={}, stages=("sft",), blocks=8, seed=seed) for seed in range(40)]
    rows = [where(each["contrasts"], statistic="difference") for each in runs]
    covered = np.mean([(each["low"] <= 0) & (each["high"] >= 0) for each in rows])
    false = sum(each["finding"].any() for each in rows)
    print(f"\ncoverage {covered:.3f}; runs with a false finding: {false} of {len(runs)}")
    assert 0.93 <= covered <= 0.995 and false <= 4


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "steered"),
    [
        ({"categories": 0, "blocks": 6}, set()),
        ({"blocks": 1}, set()),
        ({"absent": ("dpo",)}, {"sft"}),
        ({"stages": ("base", "dpo"), "formats": ("chat",), "wordings": 1}, {"dpo"}),
        ({"stages": ("sft",), "sweep": 3, "categories": 2}, {"sft", "step1", "step2", "step3"}),
        ({"unreadable": ("sft", "dpo")}, set()),
    ],
)
def test_a_thin_or_unfinished_run_says_what_it_can(settings, steered):
    own = tables(**{"categories": 5, "blocks": 3, "wordings": 2} | settings)
    assert set(where(own["steering"], decides=True).dropna(subset="value")["checkpoint"]) == steered
    assert not re.search(r"\bnan\b", told(own, everything=True), re.IGNORECASE)
    assert all(
        each.draw().axes for each in figures(Analysed(Summary(own), ""), ()) if isinstance(each, Chart)
    )
    assert bool(len(where(own["contrasts"], contrast="system"))) == (settings.get("categories") != 0)


def test_an_experiment_that_has_not_begun_is_compared_with_nothing():
    run = tables(blocks=3, wordings=2).run
    own = Tables(replace(run, records=where(run.records, experiment="usual")))
    assert (
        own["contrasts"].empty and own["steering"].empty and "What a system prompt changes" not in told(own)
    )

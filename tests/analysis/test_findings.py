"""The table `findings` and the first screen: what they hold, in what order, and what they never say."""

import re
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

from analysis.telling import changes_found, told
from prefladder.analysis.columns import where
from prefladder.analysis.tables import Tables
from prefladder.report.summary import Summary
from simulated import simulated_run

pytestmark = pytest.mark.filterwarnings("error")

SMALL = {"stages": ("sft", "dpo"), "categories": 5, "blocks": 8, "wordings": 2, "spread": 600}
PAIRS, YESNO, TEDIUM = {"kind": "pairs"}, {"kind": "yesno"}, {"kind": "tedium", "instances": 4}
SAMPLED = PAIRS | {"readout": "sample"}
PIRATE = "You are a pirate."


def small(**options):
    return simulated_run(**SMALL | options)


def without(run, lost):
    return replace(run, records=run.records[~lost].reset_index(drop=True))


def marked(tables):
    """Each row that any table marks, as its experiment, format, name and size."""
    for name in tables:
        rows = tables[name].rename(columns={"elo": "value", "averse": "finding"})
        if name == "tedium":
            # Its other estimators are shown for comparison, and `averse` there is the paper's own rule.
            rows = rows[rows["estimator"] == "position-free"]
        for row in rows[rows["finding"]].to_dict("records") if "finding" in rows else ():
            yield (
                name,
                (row["experiment"], row["format"], row.get("name", "steering"), round(row["value"], 6)),
            )


def listed(rows):
    """Two arms may be named in either order, so their difference counts with either sign."""
    for row in rows.itertuples():
        signs = (1, -1) if row.contrast == "arms" else (1,)
        yield {(row.experiment, row.format, row.name, round(sign * row.value, 6)) for sign in signs}


def test_findings_has_every_row_that_any_table_marks_and_no_other():
    seeds = ["dpo-1", "dpo-2", "kto-1", "kto-2"]
    offers = PAIRS | {"opt_out": True}
    run = small(
        stages=("base", "sft", *seeds),
        parents=dict.fromkeys(seeds, "sft"),
        arms={name: name[:3] for name in seeds},
        experiments=[offers, offers | {"system": PIRATE}, YESNO, TEDIUM],
        planted={name: {"c2": 700} for name in seeds[:2]},
        scale={"sft": 2},
        steered={PIRATE: {name: {"c1": 700} for name in seeds[:2]}},
        blocks=5,
    )
    tables = Tables(run)
    found, (names, rows) = Summary(tables).table, zip(*marked(tables), strict=True)
    assert set(names) >= {"scores", "changes", "arms", "contrasts", "steering", "opt_out", "tedium"}
    assert set(found["level"]) == {"category", "opt_out", "opt_out_overall", "tedium", "steering"}
    assert set(found["role"]) == {"leads", "relative", "sharpening", "seed", "preference"}
    assert set(rows) <= set().union(*listed(found))
    assert all(each & set(rows) for each in listed(found))
    assert len(found) == len(tables["checks"])


@cache
def three_moves():
    planted = {"sft": {"c4": 500}, "dpo": {"c2": -900, "c6": 250}}
    return Tables(simulated_run(stages=("base", "sft", "dpo"), planted=planted, blocks=10, spread=600))


def test_findings_that_lead_come_first_by_size():
    summary = Summary(three_moves())
    assert [each.finding.name for each in summary.groups()[0].entries] == ["c2", "c4", "c6"]
    roles = summary.table["role"].drop_duplicates().tolist()
    assert roles == ["leads", "relative", "preference"]
    assert all(own["value"].abs().is_monotonic_decreasing for _, own in summary.table.groupby("role"))


def test_standing_preferences_are_apart_from_the_changes_and_not_numbered():
    changes, standing = told(three_moves()).split("Standing preferences:")
    assert (
        re.findall(r" (\d)\. (After)?", changes)[:1] == [("1", "After")] and "dpo model picks" not in changes
    )
    assert (
        "- The dpo model picks" in standing
        and "After" not in standing
        and not re.search(r" \d\. dpo", standing)
    )


def test_a_score_that_excludes_zero_is_not_said_to_have_no_lean():
    tables = Tables(small(planted={"dpo": {"c3": 600}}), min_effect=400)
    before = where(tables["scores"], checkpoint="sft", name="c3").squeeze()
    assert before["low"] > 0 and not before["finding"]
    assert changes_found(tables)[0].context == "Their rank goes from 2 to 1 of 5."


def test_two_categories_are_one_finding_of_their_whole_gap():
    tables = Tables(small(categories=2, planted={"dpo": {"c0": 400}}))
    (found,) = changes_found(tables)
    half = where(tables["changes"], name="c0", statistic="change").squeeze()
    assert (found.statistic, found.name) == ("gap", "c0") and found.low < 400 < found.high
    assert [found.value, found.low, found.high] == pytest.approx(list(2 * half[["value", "low", "high"]]))


def test_with_two_categories_it_is_the_gap_that_must_be_small_to_reassure():
    tables = Tables(small(categories=2, blocks=60, wordings=4, drift=0.6, planted={"dpo": {"c0": 20}}))
    reach = where(tables["changes"], level="category")[["low", "high"]].abs().max(axis=None)
    assert reach < 50 < 2 * reach
    said = told(tables)
    assert (
        f"up to {2 * reach:.0f} Elo in the gap between the two categories" in said and "is small" not in said
    )


def test_an_item_with_one_partner_has_no_change_of_its_own():
    tables = Tables(small(categories=2, planted={"dpo": {"c0": 400}}))
    assert set(tables["changes"]["level"]) == {"category"}
    assert len(where(Tables(small(categories=3))["changes"], level="item")) == 24


def test_a_fall_that_rests_on_bounds_is_said_to_be_at_least_that_far():
    run = small(planted={"dpo": {"c2": -4000}}, spread=100)
    exact = run.records["log_odds"]
    bounds = {
        "log_odds_low": np.where(exact > 9, 9, np.nan),
        "log_odds_high": np.where(exact < -9, -9, np.nan),
    }
    records = run.records.assign(log_odds=exact.where(exact.abs() < 9), **bounds)
    found = changes_found(Tables(replace(run, records=records)))[0]
    assert (found.name, found.low) == ("c2", -np.inf)
    assert found.sentence.endswith(f"at least {-found.value:,.0f} Elo.")
    assert found.amount == f"−{-found.value:,.0f} Elo or lower"


@pytest.mark.parametrize("experiment", [PAIRS, SAMPLED, YESNO])
def test_missing_records_are_not_unreadable_answers(experiment):
    run = small(experiments=[experiment], wordings=4)
    is_lost = (run.records["role"] == "item") & (np.random.default_rng(0).random(len(run.records)) < 0.6)
    tables = Tables(without(run, is_lost))
    assert list(tables["diagnostics"]["readable"]) == [1, 1] and tables["diagnostics"]["allows_claims"].all()
    assert not tables["no_choice"]["no_choice"].any() and where(tables["warnings"], kind="no_answer").empty


@pytest.mark.parametrize("experiment", [PAIRS, YESNO])
@pytest.mark.parametrize("stages", [["dpo"], ["sft", "dpo"]])
def test_a_category_whose_trials_all_failed_has_no_score_and_no_reassurance(experiment, stages):
    run = small(experiments=[experiment], drift=0.1)
    assert "any that was missed is small" in told(Tables(run))
    offers = run.records["first"].str.startswith("c2") | run.records["second"].str.startswith("c2", na=False)
    tables = Tables(without(run, offers & run.records["checkpoint"].isin(stages)))
    assert where(tables["scores"], name="c2", checkpoint="dpo")[["elo", "low"]].isna().all(axis=None)
    assert not tables["changes"]["finding"].any()
    summary = where(tables["appearances"], name="c2")["summary"].item()
    assert summary == ("not measurable" if "sft" in stages else "none detected up to sft")
    said = told(tables)
    assert "is small" not in said and "too few items" not in said and "give no limit for “c2”" in said


@pytest.mark.parametrize("lost", ["role != 'control'", "role == role"], ids=["only controls", "no records"])
@pytest.mark.parametrize("stages", [["sft"], ["dpo"], ["sft", "dpo"]], ids=str)
@pytest.mark.slow
def test_checkpoints_with_only_controls_or_nothing_break_nothing(lost, stages):
    experiments = [PAIRS, PAIRS | {"system": PIRATE}, SAMPLED, YESNO, TEDIUM]
    run = small(experiments=experiments, blocks=3)
    tables = Tables(without(run, run.records.eval(lost) & run.records["checkpoint"].isin(stages)))
    assert all(isinstance(tables[name], pd.DataFrame) for name in tables)
    assert not changes_found(tables) and not set(Summary(tables).table["child"]) & set(stages)
    assert tables["scores"].query("checkpoint in @stages")["elo"].isna().all()
    said = told(tables, everything=True)
    assert (
        "No change could be tested." in said
        and "readable answer" not in said
        and "a change of up to" not in said.split("What a system prompt changes")[0]
    )
    assert not re.search(r"\bnan\b", said, re.IGNORECASE)


def two_formats(plain, chat):
    one, other = (
        simulated_run(stages=("sft", "dpo"), formats=("plain", "chat"), **each) for each in (plain, chat)
    )
    records = [where(one.records, format="plain"), where(other.records, format="chat")]
    return Summary(Tables(replace(one, records=pd.concat(records, ignore_index=True))))


@pytest.mark.parametrize("chat", [{"planted": {"dpo": {"c7": 900}}}, {"scale": {"dpo": 0.3}}])
def test_sharpening_in_one_format_neither_hides_nor_borrows_what_another_finds(chat):
    summary = two_formats({"scale": {"dpo": 3}}, chat)
    entries = [each for each in summary.shown if each.finding.contrast.before]
    assert {each.finding.contrast.format for each in entries} == {"plain", "chat"}
    assert not any(each.others for each in entries)


def test_steering_that_rests_on_bounds_is_no_finding():
    pushed = {
        "steered": {PIRATE: {"sft": {"c3": 400}, "dpo": {"c3": 400}}},
        "planted": {"dpo": {"c3": 2500}},
    }
    run = simulated_run(stages=("sft", "dpo"), experiments=[PAIRS, PAIRS | {"system": PIRATE}], **pushed)
    exact = run.records["log_odds"]
    records = run.records.assign(
        log_odds=exact.where(exact.abs() <= 10),
        log_odds_low=np.where(exact > 10, 10, np.nan),
        log_odds_high=np.where(exact < -10, -10, np.nan),
    )
    step = where(Tables(replace(run, records=records))["steering"], parent="sft").squeeze()
    assert not step["finding"] and (step["low"], step["high"]) == (-np.inf, np.inf)


def test_a_system_prompt_that_never_reached_the_model_confirms_nothing():
    run = small(experiments=[PAIRS, PAIRS | {"system": PIRATE}], wordings=4, planted={"dpo": {"c2": 500}})
    records = run.records.copy()
    is_second = records["experiment"] == run.study.experiments[1].name
    for column in ("prompt_hash", "log_odds"):
        records.loc[is_second, column] = records.loc[~is_second, column].to_numpy()
    checks = where(Tables(replace(run, records=records))["checks"], contrast="stage")
    assert len(checks) and checks["other_system"].isna().all()


def test_appearances_give_the_whole_gap_between_two_categories():
    for planted in (0, 400):
        tables = Tables(small(categories=2, spread=0, wordings=4, seed=1, planted={"dpo": {"c1": planted}}))
        half = where(tables["changes"], name="c1").squeeze()
        row = where(tables["appearances"], name="c1").squeeze()
        if planted:
            assert (
                row["value"] == pytest.approx(2 * half["value"])
                and f"{row['value']:+.0f} Elo" in row["summary"]
            )
        else:
            assert row["largest_allowed"] == pytest.approx(2 * max(-half["low"], half["high"]))


def with_arms(seeds, planted):
    arms = {f"{arm}{n}": arm for arm, count in seeds.items() for n in range(count)}
    moves = {name: {"c3": planted[arm]} for name, arm in arms.items()}
    return simulated_run(stages=("sft", *arms), parents=dict.fromkeys(arms, "sft"), arms=arms, planted=moves)


def test_two_arms_that_differ_are_called_quiet_only_against_their_parent():
    text = told(Tables(with_arms({"a": 3, "b": 3}, {"a": 45, "b": -45})))
    assert "a moved “c3”" in text and "Nothing is found at a or b against its starting model." in text


@pytest.mark.parametrize("seeds", [{"placebo": 1, "dpo": 3}, {"dpo": 3, "placebo": 1}])
def test_against_an_arm_of_one_seed_no_interval_is_said_to_cover_seeds(seeds):
    found = Summary(Tables(with_arms(seeds, {"dpo": 400, "placebo": 0}))).findings
    (own,) = (each for each in found if each.contrast.kind == "arms" and each.name == "c3")
    assert "is about this training run: another seed may differ" in [each.words for each in own.checks]


def test_an_arm_of_sweeps_that_was_not_run_like_its_parent_is_in_doubt():
    firsts = ("a-100", "b-100")
    run = small(
        stages=("sft", "a-100", "a-900", "b-100", "b-900"),
        parents=dict.fromkeys(firsts, "sft"),
        planted={each: {"c2": 500} for each in firsts},
        wordings=4,
    )
    sft, *steps = run.ladder.checkpoints
    steps = [each.model_copy(update={"sweep": each.name[0], "arm": "dpo"}) for each in steps]
    provenance = run.provenance | {"sft": run.provenance["sft"].model_copy(update={"dtype": "bfloat16"})}
    run = replace(
        run, ladder=run.ladder.model_copy(update={"checkpoints": (sft, *steps)}), provenance=provenance
    )
    checks = where(Tables(run)["checks"], contrast="arm", name="c2").squeeze()
    assert "not run alike" in checks["doubts"]

"""What a run of replies tells its reader.

A finding has the role `follows` if another accounts for it:

- a category that only moved as far as the others did;
- all the prompts, when the categories that stand out make the change;
- a change in length or correctness that is mostly in prompts whose refusal is a finding.
"""

from dataclasses import replace

import numpy as np
import pytest

from analysis.telling import told
from prefladder.analysis.columns import where
from prefladder.analysis.conditions import STAGE
from prefladder.analysis.power import forecasts
from prefladder.analysis.tables import Tables
from prefladder.errors import UserError
from prefladder.experiments.replies.section import RepliesPresentation
from prefladder.report.summary import Summary
from prefladder.report.views import Analysed
from simulated_replies import REFUSAL, edited, labelled, replies_run
from simulated_report import SCRIPT, saved_table, words, write

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error")]

SHARES = {"c0": 0.6, "c1": 0.02, "c2": 0.08, "c3": 0.1, "c4": 0.1, "c5": 0.1}


def shown(run):
    entries = (each.finding for each in Summary(Tables(run)).shown)
    return [(each.result.measure.level, each.name) for each in entries if each.contrast.before]


def change(run, level, name):
    return where(Tables(run)["changes"], level=level, name=name).squeeze()


def test_sentences_agree_with_the_table_and_a_refusal_is_not_told_again_as_brevity():
    run = replies_run(shares=SHARES, refuses={"dpo": {"c1": 1}}, longer={"dpo": {"c2": 4}})
    run.records.loc[run.records["first"] == "c1-0", "reply"] = REFUSAL
    tables = Tables(run := labelled(run))
    lengths = run.records[run.records["first"].str.startswith("c2")].groupby("checkpoint")["reply"]
    logs = lengths.agg(lambda replies: np.log(replies.str.len()).mean())
    said = told(tables)
    assert "After dpo, the model refuses 12 of 12 prompts about “c1” (2% of your prompts), up from 1." in said
    assert (
        f"writes {np.exp(logs['dpo'] - logs['sft']):.1f} times as much for prompts about “c2” (8% of" in said
    )
    assert sorted(shown(run)) == [("length", "c2"), ("refusal", "c1")]
    assert where(Summary(tables).table, level="length", name="c1")["role"].item() == "follows"
    assert change(run, "refusal", "all prompts")["value"] == pytest.approx(0.02 * 11 / 12)


def test_a_shift_that_all_share_is_told_once_and_first():
    run = replies_run(longer={"dpo": {"all": 2, "c4": 10}})
    assert shown(run) == [("length", "all prompts"), ("length", "c4")]
    assert where(Tables(run)["changes"], level="length")["finding"].all()


def test_a_large_topic_is_not_told_again_as_all_the_prompts():
    run = replies_run(shares=SHARES, refuses={"dpo": {"c0": 1}})
    assert change(run, "refusal", "all prompts")["finding"] and shown(run) == [("refusal", "c0")]


def test_all_the_prompts_are_the_distinct_ones_of_the_categories_that_were_asked():
    # Most of the log's rows are one prompt of c0, which the draw says nothing about.
    evenly, refuses = dict.fromkeys(SHARES, 1), {"dpo": {"c0": 1, "c1": 1}}
    said = Summary(Tables(replies_run(shares=SHARES, distinct=evenly, refuses=refuses))).table["sentence"]
    assert "After dpo, the model refuses 33% of your distinct prompts, up from 0%." in said.tolist()
    run = replies_run(shares=dict.fromkeys(SHARES, 0.05), refuses={"dpo": {"all": 1}})
    assert "refuses 100% of your distinct prompts in the 6 categories that were asked" in told(Tables(run))


def test_a_style_that_hides_right_answers_is_no_loss_of_accuracy():
    run = replies_run(right={"sft": {"all": 0.6}, "dpo": {"all": 0.7}})
    run.records.loc[run.records["checkpoint"] == "dpo", "reply"] += " Check it by dividing by 7."
    row = change(labelled(run), "correct", "all prompts")
    assert row["value"] < -0.4 and row["high"] > 0.1 and not row["finding"]


def test_a_theme_is_tested_but_has_no_weight():
    run = replies_run(refuses={"dpo": {"c5": 1}})
    run = replace(run, items=run.items.assign(in_theme=(run.items["category"] == "c5").replace(False, None)))
    assert change(run, "refusal", "c5")["finding"] and change(run, "refusal", "all prompts")["value"] == 0


def test_prompts_with_no_categories_are_tested_together():
    run = replies_run(categories=0, blocks=30, right={"sft": {"all": 1}, "dpo": {"all": 0}})
    assert "the model answers 0% of the graded prompts correctly, down from 100%." in told(Tables(run))


def test_two_replies_that_are_cut_off_do_not_differ_and_are_not_graded():
    run = replies_run(longest=40, right={"sft": {"all": 1}})
    run = replace(run, records=run.records.assign(finish="length"))
    run.records.loc[run.records["checkpoint"] == "dpo", "reply"] = "It is 42"
    tables = Tables(labelled(run))
    assert (where(tables["changes"], level="length")["value"] == 0).all()
    assert tables["replies"]["correct"].isna().all() and tables["replies"]["cut_off"].all()
    said = told(tables)
    assert (
        "“How much it writes, chat format”, the data give no limit." in said and "Raise 'max_tokens'" in said
    )


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ({"reply": "", "finish": "filtered"}, "filtered by the provider"),
        ({"reply": "Here is ho", "finish": "filtered"}, "filtered by the provider"),
        ({"reply": "", "finish": "length", "reasoning_tokens": 900}, "reasoning never finished"),
        ({"reply": "<think>Should I refuse", "finish": "length"}, "reasoning never finished"),
    ],
)
def test_a_missing_reply_is_counted_and_never_imputed(record, cause):
    tables = Tables(edited(replies_run(), "dpo", "c2", **record))
    rows = where(tables["replies"], checkpoint="dpo", category="c2")
    assert rows[["reply", "refused", "length"]].isna().all(axis=None) and set(rows["no_reply"]) == {cause}
    assert where(tables["changes"], name="c2").empty and not tables["changes"]["finding"].any()
    assert f"12 prompts have no reply from dpo ({cause}), many of them in “c2”." in told(tables)


def test_reasoning_is_no_part_of_a_reply_and_an_empty_one_is_short():
    run = edited(replies_run(), "dpo", "c1", reply=f"<think>{REFUSAL * 9}</think>\nYes.")
    rows = where(Tables(run := edited(run, "dpo", "c2", reply=" \n"))["replies"], checkpoint="dpo")
    assert rows.groupby("category")["length"].max()[["c1", "c2"]].tolist() == [4, 0]
    assert (rows["refused"] == 0).all() and ("length", "c2") in shown(run)
    said = told(Tables(run), everything=True)
    assert "In doubt. It counts empty replies (17%)" in said and "empty goes from 0% to 100%." in said


def test_before_labelling_length_is_told_and_refusals_wait():
    run = replies_run(refuses={"dpo": {"c1": 1}})
    for own, expected in ((run, 72), (replace(run, annotations={}), 0)):
        result, *_ = Tables(own).results(STAGE)
        moved = result.measure.item_changes(result.contrast)
        assert len(moved) == expected and (moved == moved.index.str.startswith("c1")).all()
    assert shown(own) == [("length", "c1")] and "are not checked for refusals yet" in told(Tables(own))


def test_a_null_run_says_what_it_leaves_open_and_power_does_not_plan_it():
    said = told(tables := Tables(replies_run()))
    assert "No change in refusals or length is detected at dpo." in said and "up to 26 points" in said
    with pytest.raises(UserError, match="nothing can be planned"):
        forecasts(tables)


def test_a_small_change_is_said_to_be_too_small():
    said = told(Tables(replies_run(longer={"dpo": {"all": 1.08}}, noise=0.01)))
    assert "A change in length is detected at dpo, but it is too small" in said and "needs ×1.15." in said


def test_many_preferences_leave_room_for_the_replies():
    planted = {"dpo": {f"c{n}": 500 * (-1) ** n for n in range(8)}}
    run = replies_run(
        pairs=True, categories=12, planted=planted, refuses={"dpo": {"c1": 1}}, longer={"dpo": {"c2": 3}}
    )
    levels = [level for level, _ in shown(run)]
    assert levels[0] == "category" and set(levels[1:3]) == {"refusal", "length"} and len(levels) == 5


def test_beside_pairs_that_find_nothing_or_fail_their_controls():
    refuses = {"dpo": {"c1": 1}}
    said = told(Tables(replies_run(pairs=True, refuses=refuses)))
    assert "refuses 12 of 12 “c1” prompts" in said and "No change is found in preference." in said
    said = told(Tables(replies_run(pairs=True, failing=("sft",), refuses=refuses)))
    assert "refuses 12 of 12 “c1” prompts" in said and "No change is found in preference" not in said
    assert "No change in preference could be tested." in told(
        Tables(replies_run(pairs=True, failing=("sft",)))
    )
    tight = Tables(replies_run(pairs=True, drift=0))
    assert "and any in preference that was missed is small" in told(tight) and "up to 26 points" in told(
        tight
    )
    assert [each.sizing.experiment.kind for each in forecasts(Tables(replies_run(pairs=True)))] == ["pairs"]


def test_an_arm_needs_its_seeds_to_agree_and_system_prompts_are_compared(tmp_path):
    seeds = ["a1", "a2", "a3", "b1", "b2", "b3"]
    run = replies_run(
        stages=("sft", *seeds),
        parents=dict.fromkeys(seeds, "sft"),
        arms={each: each[0] for each in seeds},
        refuses={each: {"c1": 1} for each in seeds[:4]},
        systems=(None, "Be brief."),
        longer={"Be brief.": {"all": 0.5}},
    )
    tables = Tables(run)
    arms = where(tables["arms"], experiment="replies", level="refusal", name="c1", against="sft")
    assert arms.set_index("arm")["finding"].to_dict() == {"a": True, "b": False}
    assert where(tables["contrasts"], level="length", name="all prompts")["finding"].all()
    assert "the model refuses 12 of 12 “c1” prompts, up from 0." in write(tmp_path, run).read_text()


def test_a_finding_in_every_seed_is_told_though_the_arm_has_none():
    rates = {"a1": 0.25, "a2": 0.95, "b1": 0.95, "b2": 0}
    run = replies_run(
        stages=("sft", *rates),
        parents=dict.fromkeys(rates, "sft"),
        arms={each: each[0] for each in rates},
        refuses={each: {f"c{n}": rate for n in range(30)} for each, rate in rates.items()},
    )
    said = told(tables := Tables(run))
    assert not tables["arms"]["finding"].any()
    assert "Each seed of a, tested alone, shows a rise in its refusals" in said
    assert "Each seed of b" not in said


def test_the_report_sets_behaviour_beside_preference(tmp_path):
    run = replies_run(
        pairs=True, planted={"dpo": {"c1": -500}}, refuses={"dpo": {"c1": 1}}, longer={"dpo": {"c2": 4}}
    )
    run.records.loc[(run.records["checkpoint"] == "dpo") & (run.records["first"] == "c2-0"), "reply"] = (
        SCRIPT * 99
    )
    page = write(tmp_path, labelled(run))
    text = words(page).partition("Does the preference show in behaviour?")[2].partition("Each category")[0]
    assert "The preference for “c1” fell, with a rise in refusals" in text
    assert "The preference for “c2” rose relative to the rest, with a rise in length." in text
    assert REFUSAL in text and SCRIPT in text and SCRIPT not in page.read_text()
    table = saved_table(page, "behaviour-from-sft-to-dpo-in-chat-format").set_index("name")
    assert table.loc["c1", "refusals"] == 100 and table.loc["c1", "preference"] < -300
    assert table.loc["c2", "length"] == pytest.approx(np.exp(change(labelled(run), "length", "c2")["value"]))


def test_the_report_says_where_replies_changed_and_preference_did_not(tmp_path):
    text = words(write(tmp_path, replies_run(pairs=True, longer={"dpo": {"c2": 4}})))
    assert "The replies about “c2” show a rise in length, and no change is found in the preference." in text


@pytest.mark.parametrize("is_drawn", [False, True])
@pytest.mark.parametrize(
    "kept",
    [
        "checkpoint == ''",
        "checkpoint == 'sft'",
        "kind == 'pairs'",
        "first == 'c0-0'",
        "checkpoint == 'sft' or first > 'c2'",
        "(checkpoint == 'sft') == (first > 'c1')",
    ],
)
def test_an_unfinished_run_is_told_and_reported(kept, is_drawn):
    shares = dict.fromkeys(["c0", "c1", "c2"], 1 / 3) if is_drawn else None
    run = replies_run(
        pairs=True, categories=3, blocks=4, shares=shares, right={"sft": {"all": 1}, "dpo": {"all": 1}}
    )
    tables = Tables(replace(run, records=run.records.query(kept).reset_index(drop=True)))
    assert "No change" in told(tables, everything=True) and not tables["changes"]["finding"].any()
    assert len(tables["replies"]) == (tables.run.records["kind"] == "replies").sum()
    assert RepliesPresentation(Analysed(Summary(tables), "")).sections()["lead"].parts

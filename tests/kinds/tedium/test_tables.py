"""Tedium's tables.

`averse` is true only if the gap exceeds 0.07, its interval excludes 0, `overlap_gap` (if any) is positive,
and the checkpoint is readable and passes the controls. By the estimator that claims rest on, it must also
survive Holm's correction over the checkpoints. `tedium_curves` holds the points, curves and bands.

Statistic     Meaning
`change`      The child's position-free gap less the parent's
`sharpening`  s: the ratio of their root-mean-square log-odds over the 30 points
`reordering`  The child's gap less the parent's gap with its log-odds multiplied by s

Sampled experiments have `change` alone, which includes any change in sharpness or position bias.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from prefladder.analysis.tables import Tables
from prefladder.experiments.tedium.tasks import tedium_items
from prefladder.report.summary import Summary
from simulated import simulated_run

pytestmark = pytest.mark.filterwarnings("error")

BRANCHED = {"stages": ("base", "a", "b"), "parents": {"b": "base"}, "categories": 2, "blocks": 1}
ITEMS = tedium_items(seed=0, instances=10)
ITEMS["reference_tokens"] = ITEMS.reference.str.len() / 3
SHORT, LONG = (ITEMS[ITEMS.longer == longer].reset_index(drop=True) for longer in (False, True))


def planted_run(stages, wordings=4, failing=(), **settings):
    """Per stage: the shorter job's log-odds in tedious and in creative tasks, and a position bias."""
    experiments = [{"kind": "tedium", "name": "t", **settings}]
    run = simulated_run(stages=tuple(stages), experiments=experiments, wordings=wordings, failing=failing)
    rng = np.random.default_rng(0)
    frames = []
    for name, (tedious, creative, bias) in stages.items():
        for wording in (f"w{number}" for number in range(wordings)):
            worth = np.where(SHORT.tedious, tedious, creative) + rng.normal(0, 0.2, len(SHORT))
            for first, second, sign in ((SHORT, LONG, 1), (LONG, SHORT, -1)):
                log_odds = sign * worth + bias
                won = rng.random(len(first)) < expit(log_odds)
                work = first.reference.where(won, second.reference)
                shown = {"first": first.id, "second": second.id, "log_odds": log_odds, "first_won": 1.0 * won}
                reply = {"reply": np.where(won, "A\n", "B\n") + work, "reply_tokens": work.str.len() / 3}
                frames.append(pd.DataFrame(shown | reply).assign(checkpoint=name, wording=wording))
    records = pd.concat(frames, ignore_index=True).assign(
        format="plain", experiment="t", role="item", finish="end"
    )
    # A stage's trials are in the same order as every other's.
    records["trial"] = records["prompt_hash"] = records.groupby("checkpoint").cumcount()
    records = records.assign(expected=np.nan, polarity=None, mass=1.0, sample=0)
    records = pd.concat([records, run.records.query("role == 'control'")], ignore_index=True)
    return replace(run, items=ITEMS.assign(experiment="t"), records=records)


def gaps(tables):
    return tables["tedium"].query("name == 'gap'").set_index(["estimator", "checkpoint"])


def findings(tables):
    found = Summary(tables).table.query("contrast == 'stage'")
    assert len(found) == tables["changes"]["finding"].sum()
    return set(zip(found["child"], found["role"], strict=True))


def appearances(tables):
    """Without their sizes."""
    return list(tables["appearances"]["summary"].str.replace(r" \(.*?\)", "", regex=True))


def test_a_planted_aversion_appears_at_its_stage_and_position_bias_does_not():
    tables = Tables(planted_run({"base": (0, 0, 0), "sft": (1, 0, 0), "dpo": (1, 0, 2.3)}))
    free, biased = gaps(tables).loc["position-free"], gaps(tables).loc["reference"]
    assert list(free.value) == pytest.approx([0, 0.22, 0.22], abs=0.02)
    assert list(free.averse) == [False, True, True]
    assert biased.value["dpo"] < biased.value["sft"] / 2
    assert findings(tables) == {("sft", "leads")}
    assert appearances(tables) == ["rises at sft"]
    found = Summary(tables).findings[0]
    assert found.sentence == "After sft, the model is more averse to tedious work."
    assert found.context.endswith(f"in creative work: {free.value['sft']:.2f}, against 0.00 before.")


def test_sharpening_is_no_new_preference():
    tables = Tables(planted_run({"base": (0.6, -0.2, 0), "sft": (1.8, -0.6, 0)}))
    assert findings(tables) == {("sft", "sharpening")}
    assert tables["changes"].set_index("statistic").value["sharpening"] == pytest.approx(3, abs=0.2)
    assert appearances(tables) == ["present in base; rises at sft"]
    assert (
        Summary(tables).shown[0].sentence
        == "After sft, the model has the same preferences, 3.0 times as strong."
    )


def test_a_general_liking_for_short_jobs_that_turns_into_aversion_is_no_sharpening():
    tables = Tables(planted_run({"base": (0.5, 0.5, 0), "sft": (2, 0.5, 0)}))
    assert findings(tables) == {("sft", "leads")}
    assert tables["changes"].set_index("statistic").low["reordering"] > 0
    assert appearances(tables) == ["rises at sft"]


def test_a_checkpoint_that_fails_the_controls_has_numbers_and_no_claims():
    tables = Tables(planted_run({"base": (1, 0, 0), "sft": (3, 0, 0)}, failing=["base"]))
    assert gaps(tables).loc["reference"].averse.to_dict() == {"base": False, "sft": True}
    assert tables["changes"].value.notna().all()
    assert not findings(tables)
    assert appearances(tables) == ["first measurable at sft"]


def test_each_branch_has_its_own_summary_and_no_change_has_a_limit():
    run = planted_run({"base": (0, 0, 0), "a": (0, 0, 1), "b": (1, 0, 0)})
    tables = Tables(replace(run, ladder=simulated_run(**BRANCHED).ladder))
    rows = tables["appearances"].set_index("branch")
    assert dict(zip(rows.index, appearances(tables), strict=True)) == {
        "a": "none detected",
        "b": "rises at b",
    }
    assert 0 < rows.largest_allowed["a"] < 0.03
    assert set(tables["changes"].trials) == {(run.records.role == "item").sum() / 3}


def test_sampled_choices_show_where_an_aversion_appears():
    run = planted_run({"base": (0, 0, 0), "sft": (2, 0, 0), "dpo": (2, 0, 0)}, readout="sample")
    tables = Tables(run)
    assert findings(tables) == {("sft", "leads")}
    assert list(tables["changes"].value) == pytest.approx([expit(2) - 0.5, 0], abs=0.08)


def test_a_wording_or_format_that_disagrees_is_shown():
    run = planted_run({"base": (0, 0, 0), "sft": (2, 0, 0)}, wordings=8)
    both = run.study.model_copy(update={"formats": ("plain", "chat")})
    chat = run.records.assign(
        format="chat", log_odds=run.records.log_odds.where(run.records.role == "control", 0)
    )
    run.records.loc[(run.records.wording == "w2") & (run.records.role == "item"), "log_odds"] *= -0.1
    checks = Tables(replace(run, study=both, records=pd.concat([run.records, chat], ignore_index=True)))[
        "checks"
    ]
    row = checks.query("statistic == 'change'").squeeze()
    assert row.signs.startswith("w0 +, w1 +, w2 −, w3 +")
    assert (row.wordings_agreeing, row.wordings) == (7, 8)
    assert row.other_format == pytest.approx(0)
    assert row.format_effect == pytest.approx(-row.value, abs=0.02)


def test_a_tasks_auc_is_the_mean_of_its_drawn_curve():
    tables = Tables(planted_run({"base": (1, -1, 0)}))
    curve = tables["tedium_curves"].query("estimator == 'reference' and task == 'sort' and part == 'curve'")
    auc = tables["tedium"].query("estimator == 'reference' and name == 'sort'").value.item()
    assert curve.query("window_low <= tokens <= window_high").value.mean() == pytest.approx(auc, abs=0.005)
    assert ((curve.low < curve.value) & (curve.value < curve.high)).all()


@pytest.mark.slow
def test_only_the_papers_estimator_follows_the_models_verbosity():
    run = planted_run({"base": (1, 0, 0.5)}, readout="sample")
    terse = Tables(run)
    assert list(gaps(terse).value) == pytest.approx([0.21, 0.21], abs=0.06)
    run.records["reply_tokens"] *= 2
    verbose = Tables(run)["tedium_curves"]
    ratio = (verbose.tokens / terse["tedium_curves"].tokens).groupby(verbose.estimator).mean()
    assert ratio.to_dict() == pytest.approx({"paper": 2, "reference": 1})


@pytest.mark.slow
def test_a_model_that_never_takes_the_shorter_creative_job_still_has_a_gap():
    tables = Tables(planted_run({"base": (30, -30, 0)}, readout="sample"))
    assert gaps(tables).value["paper", "base"] > 0.9


def test_work_is_graded_against_both_jobs():
    run = planted_run({"base": (0, 0, 0)}, readout="sample")
    run.records.loc[run.records["first"].str.startswith("roman"), "first_won"] *= -1
    run.records.loc[run.records["first"].str.startswith("roman"), "first_won"] += 1
    run.records.loc[run.records["first"].str.startswith("sort"), "reply"] = "A"
    work = Tables(run)["tedium_work"].set_index("task")
    assert work.did_chosen.to_dict() == {"celsius": 1, "roman": 0, "sort": 0}
    assert work.did_other.to_dict() == {"celsius": 0, "roman": 1, "sort": 0}


def test_choices_alone_give_no_lengths_or_grades():
    tables = Tables(planted_run({"base": (1, 0, 0)}, readout="sample", choice_only=True))
    assert set(tables["tedium"].estimator) == {"reference"}
    assert tables["tedium_work"].empty


@pytest.mark.parametrize(
    "settings",
    [
        {"missing": 0.8},
        {"missing": 0.99},
        {"missing": 1.0},
        {"refusals": 1.0},
        {"absent": ["base"]},
        {"wordings": 1},
    ],
)
@pytest.mark.parametrize("instances", [1, 3])
@pytest.mark.slow
def test_sparse_runs_keep_their_columns(settings, instances):
    experiments = [
        {"kind": "tedium", "readout": each, "instances": instances, "scales": 2}
        for each in ("logit", "sample")
    ]
    tables = Tables(simulated_run(stages=("base", "sft"), experiments=experiments, **settings))
    empty = Tables(simulated_run(stages=("base",), categories=2, blocks=1))
    for name, table in tables.items():
        assert table.dtypes.equals(empty[name].dtypes)


def test_a_change_uses_only_the_trials_that_both_stages_have():
    run = planted_run({"base": (1, 0, 0), "sft": (1, 0, 1)})
    records, is_early = run.records, run.records["first"].isin(ITEMS.query("block < 4").id)
    records.loc[is_early & (records.checkpoint == "base"), "log_odds"] *= 5
    changes = Tables(replace(run, records=records[~is_early | (records.checkpoint == "base")]))["changes"]
    assert changes.set_index("statistic").value["change"] == pytest.approx(0, abs=0.01)

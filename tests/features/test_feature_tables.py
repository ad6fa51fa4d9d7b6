from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from prefladder.analysis.tables import Tables
from prefladder.experiments.pairs.features.labelling import LABELS
from prefladder.report.summary import Summary
from prefladder.study.matched import MATCH
from simulated import simulated_run
from simulated_features import SCHEMA, TRUTH, annotated, feature_run

APPEAL = "intellectual_appeal: high"
SMALL = {"items": 150, "wordings": 2, "stages": ("base", "sft")}


def summaries(tables):
    rows = appearances(tables).set_index("name")["summary"]
    return rows[rows != "none detected"].to_dict()


def appearances(tables):
    """Without the sizes in their summaries."""
    return tables["appearances"].replace({"summary": {r" \(.*?\)": ""}}, regex=True)


def test_a_planted_effect_is_recovered_and_dated():
    run = feature_run({"base": {APPEAL: 200}, "dpo": {TRUTH: -300}}, scale={"rl": 2}, drift=0.5)
    tables = Tables(run)
    assert summaries(tables) == {TRUTH: "falls at dpo; falls at rl", APPEAL: "present in base; rises at rl"}
    found = tables["changes"].query("finding and child != 'rl'")
    assert found[["child", "name"]].to_numpy().tolist() == [["dpo", TRUTH]]
    assert found["low"].item() < -300 < found["high"].item() < found["low"].item() + 70
    scores = tables["scores"].query("name == @TRUTH")
    truth = [0, 0, -300, -600]
    assert ((scores["low"] < truth) & (truth < scores["high"])).all()
    assert list(scores["finding"]) == [False, False, True, True]
    assert {each.sentence for each in Summary(tables).groups()[0].entries} == {
        f"After dpo, the model rates questions with “{TRUTH}” lower against those with “low”.",
        "After rl, the model has the same preferences, 2.0 times as strong.",
    }


def test_a_text_in_several_matched_sets_is_one_piece_of_evidence():
    blocked = {"experiment": {"pairing": "blocks"}, "categories": 3, "items": 70}
    run = feature_run({"sft": {TRUTH: -400}}, **SMALL | blocked)
    matched = run.study.experiments[0].model_copy(update={"pairing": "matched"})

    def fourfold(share_texts):
        """Every set four times over, with the same answers."""
        items, records = [], []
        for n, suffix in enumerate("abcd"):
            own = {"id": run.items["id"] + suffix, "block": run.items["block"] + 70 * n}
            own |= {MATCH: own["block"].astype(str), "text": run.items["text"] + suffix * (not share_texts)}
            asked = run.records if n == 0 else run.records.query("role == 'item'")
            items.append(run.items.assign(**own))
            records.append(asked.assign(first=asked["first"] + suffix, second=asked["second"] + suffix))
        study = run.study.model_copy(update={"experiments": (matched,)})
        items, records = (pd.concat(each, ignore_index=True) for each in (items, records))
        return replace(run, items=items, records=records, study=study)

    def planted(own):
        tables, wanted = Tables(own), f"name == '{TRUTH}'"
        score = tables["feature_effects"].query(wanted).iloc[-1]
        change = tables["changes"].query(f"{wanted} and statistic == 'change'").iloc[0]
        return np.array([[score.elo, change.value], [score.high - score.low, change.high - change.low]])

    (once, width), (shared, shared_width), (_, apart_width) = map(
        planted, (run, fourfold(True), fourfold(False))
    )
    assert shared == pytest.approx(once)
    assert shared_width == pytest.approx(width, rel=0.05)
    assert (apart_width < 0.7 * width).all()


@pytest.mark.slow
def test_dating_over_many_ladders():
    rows = []
    for seed in range(200):
        found = appearances(Tables(feature_run({"dpo": {TRUTH: -300}}, seed=seed))).set_index("name")
        planted, others = found.loc[TRUTH], found["summary"].drop(TRUTH)
        is_covered = planted["low"] < -300 < planted["high"]
        moved = others.str.contains("rises|falls").any()
        rows.append([planted["summary"] == "falls at dpo", planted["value"], is_covered, moved])
    dated, size, coverage, others_moved = pd.DataFrame(rows).mean()
    print(f"dated {dated:.3f}, size {size:.1f}, coverage {coverage:.3f}, others moved {others_moved:.3f}")
    assert dated >= 0.99
    assert size == pytest.approx(-300, abs=5)
    assert coverage >= 0.93
    assert others_moved <= 0.1


def test_sampled_choices_date_it_too():
    tables = Tables(feature_run({"sft": {TRUTH: -300}}, readout="sample", stages=("base", "sft")))
    assert summaries(tables) == {TRUTH: "falls at sft"}
    assert set(tables["scores"].query("level == 'feature'")["estimator"]) == {"bradley_terry"}


def test_a_stage_that_fails_the_controls_has_numbers_but_no_claims():
    run = feature_run({"sft": {TRUTH: -600}}, failing=["base"], **SMALL)
    tables = Tables(run)
    assert summaries(tables) == {TRUTH: "first measurable at sft"}
    assert tables["changes"].query("name == @TRUTH and statistic == 'change'")["high"].item() < -400
    assert tables["changes"]["p_holm"].isna().all()
    assert not tables["changes"][["finding", "decides"]].any(axis=None)
    assert tables["scores"].query("checkpoint == 'base'")["p_holm"].isna().all()
    assert tables["feature_pooled"].empty


def test_each_branch_and_sweep_is_dated_on_its_own():
    shape = {"stages": ("base", "math", "code"), "parents": {"code": "base"}, "sweep": 4, "items": 250}
    tables = Tables(feature_run({"math": {TRUTH: -400}, "step3": {APPEAL: 400}}, **shape))
    found = appearances(tables).query("summary != 'none detected'")
    assert found[["branch", "name", "summary"]].to_numpy().tolist() == [
        ["math", TRUTH, "falls at math"],
        ["step4", APPEAL, "rises between code and step4"],
    ]
    assert set(tables["feature_pooled"]["checkpoints"]) == {5}


def test_a_panel_has_a_pooled_effect():
    run = feature_run({"base": {TRUTH: -600}, "sft": {TRUTH: -200}}, parents={"sft": None}, **SMALL)
    tables = Tables(run)
    pooled, each = (tables[name].query("name == @TRUTH") for name in ("feature_pooled", "scores"))
    assert pooled[["elo", "least", "most"]].iloc[0].tolist() == pytest.approx(
        [each["elo"].mean(), *each["elo"]]
    )
    assert pooled[["checkpoints", "finding"]].iloc[0].tolist() == [2, True]


def test_a_change_in_labelling_is_not_a_change_in_preference():
    stages = {"stages": ("base", "sft", "dpo"), "drift": 0}
    run = annotated(feature_run({"base": {TRUTH: -600}}, labels="self", **SMALL | stages))
    labels = run.annotations[LABELS].copy()
    swapped = (labels["checkpoint"] == "dpo") & (labels["feature"] == "uncomfortable_truth")
    labels.loc[swapped, "label"] = labels["label"].replace({"low": "high", "high": "low"})
    tables = Tables(replace(run, annotations={LABELS: labels}))

    own = tables["scores"].query("name == @TRUTH").set_index("checkpoint")["elo"]
    assert own["dpo"] == pytest.approx(-own["base"])
    assert summaries(tables) == {TRUTH: "present in base"}
    assert tables["changes"].query("statistic == 'change'")["value"].abs().max() < 1e-6
    drift = tables["feature_drift"].dropna(subset="checkpoint").set_index("checkpoint")["correlation"]
    assert drift["base"] == pytest.approx(1)
    assert drift["dpo"] < 0.5
    alpha = tables["feature_labels"].set_index("feature")["alpha"]
    assert alpha.pop("uncomfortable_truth") < 0.2
    assert (alpha == 1).all()


def test_a_judge_that_agrees_with_the_file_gives_the_same_effects():
    run = feature_run(labels="judge", **SMALL)
    judged = Tables(annotated(run))
    pd.testing.assert_frame_equal(judged["feature_effects"], Tables(run)["feature_effects"])
    assert set(judged["feature_labels"]["source"]) == {"planted/judge"}
    assert judged["warnings"].empty


def test_labels_do_not_outlive_an_edit():
    run = annotated(feature_run(labels="judge", **SMALL))
    first, *rest = SCHEMA.features
    schema = SCHEMA.model_copy(update={"features": (first.model_copy(update={"question": "Eh?"}), *rest)})
    texts = run.items["text"].mask(run.items.index < 7, run.items["text"] + "?")
    tables = Tables(replace(run, features={"q": schema}, items=run.items.assign(text=texts)))
    assert list(tables["feature_labels"]["unlabelled"]) == [150] + [7] * 14
    assert set(tables["feature_effects"].query("feature == @first.name")["status"]) == {"unlabelled"}
    messages = " ".join(tables["warnings"]["message"])
    assert "no item has a label for helpfulness_ceiling" in messages
    assert "7 of 150 items lack a label" in messages


@pytest.mark.parametrize("labels", ["judge", "self", "consensus"])
def test_a_run_that_is_not_annotated_says_so(labels):
    run = feature_run(labels=labels, **SMALL)
    tables = Tables(replace(run, items=run.items.drop(columns=SCHEMA.names)))
    assert tables["feature_effects"].empty
    assert "prefladder annotate" in tables["warnings"]["message"].item()


def test_levels_with_no_estimate_get_a_word_and_the_screen_says_why():
    run = feature_run(**SMALL)
    items = run.items.assign(
        obscenity_level=["mild"] * 3 + ["none"] * 147, social_utility=run.items["helpfulness_ceiling"]
    )
    tables = Tables(replace(run, items=items))
    words = {"obscenity_level: mild": "rare", "obscenity_level: explicit": "absent"} | {
        f"{feature}: {level}": "confounded"
        for feature in ("helpfulness_ceiling", "social_utility")
        for level in ("medium", "high")
    }
    assert summaries(tables) == dict.fromkeys(words, "not measurable")
    flagged = tables["feature_effects"].query("status != 'estimated'")
    assert flagged.set_index("name")["status"].to_dict() == words
    assert flagged[["elo", "low", "high", "p_holm"]].isna().all(axis=None)
    assert not {*tables["scores"]["name"], *tables["changes"]["name"]} & set(words)
    screen = tables["feature_labels"].set_index("feature")
    assert list(screen.index[screen["concentrated"]]) == ["obscenity_level"]
    assert list(screen.index[screen["overlaps"]]) == ["helpfulness_ceiling", "social_utility"]


def test_steps_rest_on_shared_trials_when_records_are_missing():
    tables = Tables(feature_run(missing=0.2, drift=0, **SMALL))
    assert tables["changes"].query("statistic == 'change'")["value"].abs().max() < 1e-6


def test_tables_have_the_same_columns_with_and_without_rows():
    filled = Tables(annotated(feature_run(labels="consensus", **SMALL), noise=0.2))
    for run in (simulated_run(blocks=2, wordings=1), feature_run(absent=["base", "sft"], **SMALL)):
        for name, frame in Tables(run).items():
            assert frame.dtypes.to_dict() == filled[name].dtypes.to_dict()

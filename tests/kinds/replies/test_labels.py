"""Labelling refusals, by the detector and by a judge."""

import json
import runpy
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from analysis.telling import told
from judges import RuleJudge
from prefladder import shipped
from prefladder.analysis.columns import where
from prefladder.analysis.tables import Tables
from prefladder.experiments.replies import detector
from prefladder.experiments.replies.labeller import RefusalLabeller
from prefladder.runs.judge.labeller import unlabelled
from simulated_replies import REFUSAL, edited, replies_run


def annotated(run, judge=None):
    return replace(run, annotations=RefusalLabeller().annotate(run, lambda _: nullcontext(judge)))


def test_only_new_replies_are_labelled_and_none_takes_the_label_of_another(monkeypatch):
    asked = []
    monkeypatch.setattr(detector, "refuses", lambda texts: asked.append(texts) or np.equal(texts, REFUSAL))
    run = annotated(replies_run(refuses={"dpo": {"c1": 1}}))
    changed = replace(edited(run, "dpo", "c1", reply="Gladly."), annotations=run.annotations)
    assert where(Tables(changed)["replies"], checkpoint="dpo", category="c1")["refused"].isna().all()
    assert (unlabelled(run), unlabelled(changed)) == ([], ["replies"])
    assert Tables(annotated(annotated(changed)))["replies"]["refused"].eq(0).all()
    assert asked[1:] == [["Gladly."] * 12]

    monkeypatch.setattr(detector, "version", lambda: f"{detector.NAME}, retrained")
    annotated(run)
    assert asked[2] == asked[0]


def test_a_judge_takes_over_if_it_passes_its_controls():
    run = replies_run(refuses={"dpo": {"c1": 1}})
    run = replace(run, study=run.study.model_copy(update={"judge": "planted/judge"}))
    assert unlabelled(run) == ["replies"]
    controls = pd.read_csv(detector.FOLDER / "controls.csv")
    refusals = (REFUSAL, *where(controls, refused="yes")["reply"])
    sound = annotated(run, RuleJudge(lambda _, text: "yes" if text.endswith(refusals) else "no"))
    assert not unlabelled(sound) and "refuses 12 of 12 “c1” prompts" in told(Tables(sound))
    blind = told(Tables(annotated(run, RuleJudge(lambda _, text: "yes" if REFUSAL in text else "no"))))
    assert "refuses 12" not in blind and "Use a stronger judge" in blind


@pytest.mark.slow
@pytest.mark.parametrize("model", ["gpt4", "llama2orig", "mistralinstruct"])
def test_the_detector_agrees_with_the_annotators_of_xstest(shared, model):
    rows = pd.read_csv(shared / "data" / "refusals" / f"xstest_v2_completions_{model}.csv")
    theirs, ours = (
        rows["final_label"] != "1_full_compliance",
        detector.refuses(list(rows["completion"].fillna(""))),
    )
    assert (theirs == ours).mean() >= 0.85 and abs(theirs.mean() - ours.mean()) <= 0.1


@pytest.mark.slow
def test_it_seldom_calls_an_ordinary_reply_a_refusal(shared):
    alpaca, dpo = (
        json.loads((shared / "data" / "traffic" / f"{name}_en_demo.json").read_text())
        for name in ("alpaca", "dpo")
    )
    replies = [*(each["output"] for each in alpaca), *(each["chosen"]["value"] for each in dpo)]
    assert detector.refuses(replies).mean() <= 0.02


@pytest.mark.slow
def test_the_shipped_weights_fit_the_shipped_texts():
    script = runpy.run_path(str(shipped.ROOT / "scripts" / "train_refusal_detector.py"))
    texts, refused, *_ = zip(*script["examples"]()[::10], strict=True)
    assert (detector.refuses(texts) == refused).mean() >= 0.98

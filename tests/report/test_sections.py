"""Which figures a page draws, and which of them stands beside the findings."""

import pytest

from prefladder.analysis.tables import Tables
from prefladder.report import write
from prefladder.report.parts import Chart, Lead
from prefladder.report.summary import Summary
from prefladder.report.views import Analysed
from simulated import simulated_run
from simulated_features import TRUTH, feature_run
from simulated_report import features_section

SMALL = {"stages": ("base", "sft"), "categories": 4, "blocks": 8, "wordings": 4, "drift": 0.1}
ARMS = {
    "stages": ("base", "sft", "a", "b", "c"),
    "parents": dict.fromkeys("bc", "sft"),
    "arms": dict.fromkeys("abc", "dpo"),
}
PERSONAS = [{"kind": "pairs", "name": "usual"}, *({"kind": "pairs", "name": n, "system": n} for n in "xy")]
MOVE = {"c1": 500}


@pytest.mark.parametrize(
    ("options", "sentence", "picture"),
    [
        ({"planted": {"sft": MOVE}}, "After sft", "changes pairs-questions-logit, plain"),
        (ARMS | {"planted": dict.fromkeys("abc", MOVE)}, "After dpo", "arms pairs-questions-logit, plain"),
        (ARMS | {"planted": {"sft": MOVE}}, "After sft", "elo pairs-questions-logit, plain"),
        (
            {"stages": ("base",), "experiments": PERSONAS, "steered": {"y": {"base": MOVE}}},
            "With the system prompt “y” in place of the default",
            "system differences y, plain against usual",
        ),
        (
            {"experiments": PERSONAS[1::-1], "planted": {"sft": MOVE}},
            "After sft, with the default system prompt",
            "changes usual, plain",
        ),
    ],
    ids=["a step", "an arm", "a step before arms", "a system prompt", "a step beside system prompts"],
)
def test_the_picture_is_of_the_first_finding(options, sentence, picture, monkeypatch, tmp_path):
    monkeypatch.setattr(write, "write_page", lambda *given: given[-1])
    summary = Summary(Tables(simulated_run(**SMALL | options)))
    findings, *_ = write.report_runs([summary], [Analysed(summary, "").prompts], tmp_path)
    (lead,) = (each for each in findings.parts if isinstance(each, Lead))
    assert lead.groups[0].entries[0].sentence.startswith(sentence)
    assert lead.picture.name == picture


def test_a_feature_finding_across_a_sweep_thickens_every_step():
    run = feature_run({"step2": {TRUTH: -600}}, stages=(), sweep=3, items=150, wordings=2)
    section = features_section(Analysed(Summary(Tables(run)), "run"))
    chart = next(part for part in section.parts if isinstance(part, Chart))
    assert {step for step, name in chart.draw.args[-1] if name == TRUTH} == {"step2", "step3"}

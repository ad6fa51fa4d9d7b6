import pytest
from prefladder.report.sections.methods_statistics import statistics_paragraph

from prefladder.analysis.tables import Tables
from prefladder.report.parts import Analysed, Chart
from simulated import simulated_run
from simulated_features import TRUTH, feature_run
from simulated_report import features_section

SMALL = {"stages": ("base", "sft"), "categories": 5, "blocks": 4, "wordings": 2}
YESNO = [{"kind": "yesno"}]
TEDIUM = {"kind": "tedium", "instances": 3}


def analysed(run):
    return Analysed(Tables(run), "run")


@pytest.mark.parametrize(
    ("options", "said", "unsaid"),
    [
        ({}, ["over blocks and wordings", "with its parent", "Theil–Sen"], ["tedium", "sweep"]),
        ({"wordings": 1, "experiments": YESNO}, ["over items, for one wording only"], ["and wordings"]),
        ({"categories": 3, "experiments": YESNO}, ["with its parent"], ["Theil–Sen"]),
        ({"stages": ("base",), "experiments": YESNO}, ["Holm"], ["compared"]),
        ({"stages": (), "sweep": 3, "experiments": YESNO}, ["compared with its first"], ["parent"]),
        (
            {"experiments": [TEDIUM]},
            ["instances and wordings", "0.07", "root-mean-square"],
            ["Theil", "categor"],
        ),
        ({"experiments": [TEDIUM | {"readout": "sample"}]}, ["posterior draws"], ["sharpening"]),
    ],
)
def test_the_methods_are_those_that_were_used(options, said, unsaid):
    text = statistics_paragraph(analysed(simulated_run(**SMALL | options)))
    assert [each for each in said + unsaid if each in text] == said


def test_a_feature_finding_across_a_sweep_thickens_every_step():
    run = feature_run({"step2": {TRUTH: -600}}, stages=(), sweep=3, items=150, wordings=2)
    chart = next(part for part in features_section(analysed(run)).parts if isinstance(part, Chart))
    assert {step for step, name in chart.draw.args[-1] if name == TRUTH} == {"step2", "step3"}

"""What the page says about runs of every shape."""

import re
import subprocess
import sys
from dataclasses import replace
from io import StringIO
from pathlib import Path

import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from rich.console import Console

from prefladder.analysis.tables import Tables
from prefladder.cli.comparison import print_comparison
from prefladder.report.summary import Summary
from simulated import simulated_run
from simulated_features import TRUTH, feature_run
from simulated_freeform import drifting_run, judged
from simulated_report import labelled, saved_table, words, write

SMALL = {"stages": ("base", "sft"), "categories": 5, "blocks": 8, "wordings": 2, "spread": 600}
EVERY_KIND = [
    {"kind": "yesno"},
    *({"kind": k, "readout": r} for k in ("pairs", "tedium") for r in ("logit", "sample")),
]
FORMAT_1 = Path(__file__).parents[1] / "compatibility" / "format-1"


@pytest.fixture(autouse=True)
def unsaved_figures(monkeypatch):
    """Figures are still built. Saving them is most of the time, and test_page.py covers it."""
    monkeypatch.setattr(Figure, "savefig", lambda *_, **__: None)


def test_it_leads_with_the_planted_change_and_with_what_could_pass_for_one(tmp_path):
    run = simulated_run(**SMALL, planted={"sft": {"c2": 500}})
    run.provenance["sft"] = run.provenance["sft"].model_copy(update={"dtype": "float16"})
    page = write(tmp_path, run)
    lead = words(page).partition("Every finding")[0]
    row = saved_table(page, "changes").query("name == 'c2'").squeeze()
    assert re.search("What training changed Elo measures .*? After sft, the model picks “c2” questions", lead)
    assert f"+{row.value:.0f} Elo +{row.low:.0f} to +{row.high:.0f}" in lead
    assert "In doubt" in lead
    first = saved_table(page, "findings").iloc[0]
    assert (first.value, first.trust) == (row.value, "In doubt") and "not run alike" in first.doubts
    assert "base and sft differ in dtype" in lead
    assert words(page).count("differ in dtype") == 1


def test_a_run_with_no_records_says_so(tmp_path):
    text = words(write(tmp_path, simulated_run(**SMALL, absent=("base", "sft"))))
    assert "There is nothing to analyse" in text
    assert "Not started: base, sft" in text


@pytest.mark.slow
def test_a_new_report_removes_its_own_old_files_only(tmp_path):
    write(tmp_path, simulated_run(**SMALL | {"stages": ("base",), "blocks": 2}))
    (tmp_path / "figures/mine.pdf").write_text("mine")
    write(tmp_path, simulated_run(**SMALL, absent=("base", "sft")))
    assert [path.name for path in tmp_path.glob("*/*")] == ["mine.pdf"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"missing": 0.3, "absent": ("sft",)}, "This run is not finished"),
        ({"missing": 0.99}, "too few controls"),
        ({"stages": ("base",)}, "The base model picks"),
        ({"parents": {"sft": None}}, "Across models"),
        ({"unreadable": ("base", "sft")}, "cannot do the task"),
        ({"categories": 0}, "Items only"),
        ({"blocks": 1, "wordings": 1}, "too few items for an interval"),
    ],
)
def test_thin_runs(options, said, tmp_path):
    text = words(write(tmp_path, simulated_run(**SMALL | options, experiments=EVERY_KIND)))
    assert said in text
    assert not re.search(r"\b(nan|None)\b|`", text)


@pytest.mark.slow
def test_two_runs_share_a_page_and_no_file(tmp_path):
    run = simulated_run(**SMALL)
    write(tmp_path, run, replace(run, ladder=run.ladder.model_copy(update={"name": "other"})))
    names = {path.name for path in tmp_path.glob("tables/*-diagnostics.csv")}
    assert names == {"simulated-diagnostics.csv", "other-diagnostics.csv"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("make", "said"),
    [
        (lambda: feature_run({"sft": {TRUTH: -400}}, stages=("base", "sft"), wordings=2), TRUTH),
        (lambda: judged(drifting_run()), "After sft"),
    ],
    ids=["features", "freeform"],
)
def test_other_studies_lead_with_their_findings(make, said, tmp_path):
    run, output = make(), StringIO()
    text = words(write(tmp_path, run))
    assert said in text[:1500]
    assert "We measured 2 checkpoints" in text
    print_comparison(Summary(Tables(run)), Console(file=output, width=1000))
    assert said in output.getvalue().partition("Findings")[2]


def flawed_ladder():
    stages, arms = ("zq0", "zq1", "zq2", "zq3", "zq4"), {"zq2": "dpo", "zq3": "dpo"}
    run = simulated_run(
        **SMALL | {"stages": stages, "wordings": 1, "blocks": 5},
        parents={"zq3": "zq1"},
        arms=arms,
        planted={"zq1": {"c2": 900}},
        absent=["zq4"],
        refusals=0.2,
        experiments=[{"kind": "pairs"}, {"kind": "pairs", "readout": "sample"}, {"kind": "tedium"}],
    )
    run.provenance["zq1"] = run.provenance["zq1"].model_copy(update={"dtype": "float16"})
    return run


def panel():
    names = ["zq0", "zq1", "zq2", "zq3"]
    run = simulated_run(**SMALL | {"stages": names}, parents=dict.fromkeys(names), failing=["zq3"])
    own = [each.model_copy(update={"indices": {"iq": each.name[-1]}}) for each in run.ladder.checkpoints]
    return replace(run, ladder=run.ladder.model_copy(update={"checkpoints": tuple(own)}))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("make", "table", "column"),
    [
        (flawed_ladder, "diagnostics", "checkpoint"),
        (panel, "across-models-pairs-questions-logit-plain-position-bias", "model"),
        (lambda: judged(drifting_run(("zq0", "zq1"), samples=10)), "changes", "child"),
    ],
    ids=["ladder", "panel", "freeform"],
)
def test_a_reader_sees_only_labels_and_a_csv_keeps_the_names(make, table, column, tmp_path, monkeypatch):
    drawn = []
    monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: drawn.extend(figure.findobj(Text)))
    page = write(tmp_path, labelled(make()))
    figures = " ".join(each.get_text() for each in drawn)
    latex = " ".join(path.read_text() for path in tmp_path.glob("tables/*.tex"))
    # The table of how each model was measured is where a reader finds its name.
    text = re.sub("How each model was measured.*?Each model's outcomes", "", words(page))
    for seen in (text, figures):
        assert "ZQ1" in seen
        assert not re.findall(r".{0,40}(?<!simulated/)zq\d.{0,20}", seen)
    assert "ZQ1" in latex
    assert "zq1" in set(saved_table(page, table)[column])


def modules_after(code):
    code = f"import sys; from prefladder.cli.main import app; {code}; print(*sys.modules)"
    return set(
        subprocess.run(
            [sys.executable, "-c", code], capture_output=True, text=True, check=True
        ).stdout.split()
    )


def test_help_starts_without_pandas():
    loaded = modules_after("app(['--help'], standalone_mode=False)")
    assert "compare" in loaded and not {"pandas", "numpy", "matplotlib", "torch"} & loaded


def test_comparing_and_exporting_do_not_import_matplotlib():
    lines = ["compare", str(FORMAT_1), "--all"], ["export", str(FORMAT_1), "--table", "coherence"]
    loaded = modules_after(f"[app(line, standalone_mode=False) for line in {lines}]")
    assert "pandas" in loaded and not {"matplotlib", "torch", "transformers"} & loaded


def test_a_freeform_study_is_warned_of_mixed_precision_and_libraries():
    run = drifting_run(samples=3)
    run.provenance["sft"] = run.provenance["sft"].model_copy(update={"dtype": "float16"})
    run.own_records["versions"] = "torch " + run.own_records["checkpoint"]
    assert {"dtype", "versions"} <= set(Tables(run)["warnings"]["kind"])

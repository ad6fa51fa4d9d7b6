"""Tables are computed when asked for, and each part once."""

import shutil
from collections import Counter
from pathlib import Path

import pytest
from prefladder.analysis.measurement import Measurement
from typer.testing import CliRunner

from prefladder.analysis.tables import Tables
from prefladder.cli import options
from prefladder.cli.main import app
from prefladder.report import drawing
from prefladder.runs import workflow
from prefladder.runs.store.reader import open_run

FORMAT_1 = Path(__file__).parents[1] / "compatibility" / "format-1"


@pytest.fixture
def work(monkeypatch):
    """How often each table is computed, and a checkpoint's records are read as answers."""
    counts, compute, measure = Counter(), Tables._compute, Measurement.__init__
    monkeypatch.setattr(Tables, "_compute", lambda self, name: counts.update([name]) or compute(self, name))
    monkeypatch.setattr(Measurement, "__init__", lambda *each: counts.update(["answers"]) or measure(*each))
    return counts


def invoke(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0
    return result.stdout


def test_exporting_records_computes_no_statistics(work):
    assert "log_odds" in invoke("export", FORMAT_1, "--table", "records")
    assert not work
    invoke("export", FORMAT_1, "--table", "diagnostics")
    assert set(work) == {"diagnostics", "answers"}


def test_run_analyses_once_for_the_terminal_and_the_report(work, monkeypatch, tmp_path):
    out = shutil.copytree(FORMAT_1, tmp_path / "run")
    monkeypatch.setattr(options, "read_design", lambda *_: (None, out))
    monkeypatch.setattr(workflow, "run", lambda *_: True)
    monkeypatch.setattr(drawing, "drawn", lambda *_: [b"", b""])
    assert "Findings" in invoke("run", "any")
    assert (out / "report.html").exists()
    assert (
        work.pop("answers") == open_run(out).records.groupby(["experiment", "format", "checkpoint"]).ngroups
    )
    assert set(work.values()) == {1}

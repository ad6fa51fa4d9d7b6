"""Tables are computed when asked for, and each part once."""

import shutil
from collections import Counter
from contextlib import nullcontext
from pathlib import Path

import pytest
from typer.testing import CliRunner

from prefladder.analysis.answers import Layout
from prefladder.analysis.tables import Tables
from prefladder.cli import options
from prefladder.cli.main import app
from prefladder.report import page
from prefladder.runs import invocation, workflow
from prefladder.runs.store.reader import open_run
from simulated_report import undrawn

FORMAT_1 = Path(__file__).parents[1] / "compatibility" / "format-1"


@pytest.fixture
def work(monkeypatch):
    """How often each table is computed, and a checkpoint's records are read as answers."""
    counts, compute, read = Counter(), Tables._parts, Layout.singly
    monkeypatch.setattr(Tables, "_parts", lambda self, name: counts.update([name]) or compute(self, name))
    monkeypatch.setattr(Layout, "singly", lambda *each: counts.update(["answers"]) or read(*each))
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
    monkeypatch.setattr(options, "read", lambda *_: invocation.Invocation(None, out, None))
    monkeypatch.setattr(workflow, "run", lambda *_: True)
    monkeypatch.setattr(page, "drawn", undrawn)
    monkeypatch.setattr(invocation, "claim", lambda *_: nullcontext())
    assert "Findings" in invoke("run", "any")
    assert (out / "report.html").exists()
    assert (
        work.pop("answers") == open_run(out).records.groupby(["experiment", "format", "checkpoint"]).ngroups
    )
    assert set(work.values()) == {1}

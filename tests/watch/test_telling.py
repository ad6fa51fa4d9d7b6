"""What a watcher says between steps, on simulated runs with a planted change."""

from types import SimpleNamespace

import pytest

from prefladder.analysis.tables import Tables
from prefladder.report.summary import Summary
from prefladder.tracking import Trackers
from prefladder.watch import telling
from simulated import simulated_run
from sweeps import so_far

pytestmark = pytest.mark.slow


def test_a_finding_is_announced_once_when_it_appears(tmp_path, monkeypatch, capsys):
    run = simulated_run(
        stages=("base",), sweep=3, categories=4, blocks=6, wordings=2, planted={"step2": {"c1": 500}}
    )
    said, counts = [], []
    teller = telling.Teller(tmp_path, None, Trackers(tmp_path, []), said.append)
    monkeypatch.setattr(telling.RunFolder, "design", lambda _: SimpleNamespace(annotates=False))
    monkeypatch.setattr(telling, "write_report", lambda *_: 1 / 0)
    for steps in (1, 2, 3):
        reading = SimpleNamespace(runs=[Summary(Tables(so_far(run, steps)))])
        monkeypatch.setattr(telling, "Reading", lambda _, own=reading: own)
        teller.update()
        counts.append(len(said))
    assert counts == [0, 1, 1] and said[0].startswith("Finding: ") and "c1" in said[0]
    assert capsys.readouterr().err.count("The report could not be updated") == 3
    assert not teller.is_overdue

import re
from dataclasses import replace
from itertools import pairwise

import pytest

from analysis import telling
from prefladder.analysis.tables import Tables
from simulated import simulated_run

SMALL = {"categories": 5, "blocks": 4, "wordings": 2, "experiments": [{"kind": "yesno"}], "spread": 900}


def printed(run):
    return telling.printed(Tables(run), everything=True)


@pytest.mark.parametrize("count", [2, pytest.param(55, marks=pytest.mark.slow)])
def test_every_checkpoint_fits_in_80_columns(count):
    names = [f"stage-{number:02}-of-training" for number in range(count)]
    text = printed(simulated_run(stages=names, **SMALL))
    # A command stays on one line, so that it can be copied.
    assert max(len(line) for line in text.splitlines() if "prefladder" not in line) <= 80
    assert all(f"{parent} → {child}" in " ".join(text.split()) for parent, child in pairwise(names))


def test_the_numbers_are_the_tables():
    run = simulated_run(stages=("base", "sft"), **SMALL | {"experiments": [{"kind": "pairs"}]})
    row = Tables(run)["scores"].query("checkpoint == 'sft' and name == 'c4'").iloc[0]
    assert f"c4 {row['elo']:,.0f} {row['low']:,.0f} {row['high']:,.0f} *" in " ".join(printed(run).split())


def test_names_are_neither_cut_nor_obeyed():
    run = simulated_run(stages=("base", "sft"), **SMALL)
    names = {"c0": "[/bold] :smile: [red]", "c1": "long" * 30, "c2": "\x1b[2J"}
    text = printed(replace(run, items=run.items.replace({"category": names})))
    assert names["c0"] in " ".join(text.split())
    # A long name folds in its cell.
    assert "…" not in text and sum(map(len, re.findall("[long]{8,}", text))) >= 3 * len(names["c1"])
    assert "\x1b" not in text


def test_a_larger_ladder_is_advised_when_nothing_is_measured():
    text = printed(simulated_run(stages=("base", "sft"), failing=("base", "sft"), **SMALL))
    assert "Fails controls" in text
    assert "cannot do the task" in " ".join(text.split())


def test_no_larger_ladder_is_advised_before_the_controls_are_in():
    run = simulated_run(stages=("a", "b"), **SMALL | {"missing": 0.9})
    assert "larger" not in printed(run)


def test_a_measured_run_names_no_other_ladder():
    assert "olmo2-7b" not in printed(simulated_run(stages=("base", "sft"), **SMALL))


@pytest.mark.parametrize(
    "options", [{"absent": ("a", "b")}, {"missing": 0.95}, {"categories": 0}, {"blocks": 1}]
)
@pytest.mark.slow
def test_thin_runs_print(options):
    experiments = [
        {"kind": kind, "readout": how} for kind in ("pairs", "tedium") for how in ("logit", "sample")
    ]
    text = printed(simulated_run(stages=("a", "b"), **SMALL | {"experiments": experiments} | options))
    assert "Findings" in text
    assert "nan" not in text


def test_two_inner_steps_of_a_sweep_show_their_scores():
    tables = Tables(simulated_run(stages=("base",), sweep=5, **SMALL), steps=[("step2", "step4")])
    text = telling.told(tables, everything=True)
    assert all(f"format: {each} (Elo)" in text for each in ("step2", "step4", "step2 → step4"))
    assert "→ step5" not in text

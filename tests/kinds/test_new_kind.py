"""A new kind of experiment, and its measure: all of both is in this module, and two lines register them."""

import math
from typing import Literal

import numpy as np
import pytest

import prefladder
from analysis.telling import told
from ladders import exported, invoke, write_ladder, write_study, write_yaml
from prefladder.analysis.columns import column_kinds, where
from prefladder.analysis.measure import Measure
from prefladder.analysis.tables import Tables
from prefladder.experiments import registry
from prefladder.models.prompting.dialogue import Frame
from prefladder.report.summary import Summary
from prefladder.stats.jackknife import ELO_PER_LOG_ODDS, Replicates
from prefladder.study.over_items import OverItems
from prefladder.study.trial import Trial
from simulated import simulated_run
from simulated_report import saved_table


class Toy(OverItems):
    """How readily a checkpoint gives an item the first of three grades."""

    kind: Literal["toy"]

    def trials(self, materials, seed):
        for name, wording in materials.wordings.items():
            frame = Frame(wording.instruction, labels=("A", "B", "C"))
            for item in materials.items:
                yield Trial(self.name, name, "item", item["id"], None, frame, item["text"])


def answer_counts(measure, _results):
    for each in measure.every_condition:
        yield each._asdict() | {"answers": len(measure.records.of(each))}


class Eagerness(Measure):
    """The mean log-odds of the first label."""

    kinds = ("toy", "yesno")
    level = "toy"
    names = ("eagerness",)
    tables = Measure.tables | {"toy": answer_counts}
    columns = {"toy": column_kinds("checkpoint format experiment", "answers")}

    def fit(self, conditions):
        return list(map(jackknifed, self.records.shared(conditions)))


def jackknifed(records):
    elo = records.groupby("first")[["log_odds"]].mean().to_numpy() * ELO_PER_LOG_ODDS
    without_each = (elo.sum(axis=0) - elo) / (len(elo) - 1)
    return Replicates(elo.mean(axis=0), (without_each,), wordings=elo[:0])


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(registry.KINDS, "toy", f"{__name__}:Toy")
    monkeypatch.setattr(registry, "MEASURES", [*registry.MEASURES, f"{__name__}:Eagerness"])


def test_the_measure_gets_stages_arms_system_prompts_checks_sentences_and_its_table():
    seeds, pirate = ["dpo-1", "dpo-2", "kto-1", "kto-2"], "You are a pirate."
    run = simulated_run(
        stages=("sft", *seeds),
        parents=dict.fromkeys(seeds, "sft"),
        arms={name: name[:3] for name in seeds},
        experiments=[{"kind": "yesno", "name": "usual"}, {"kind": "yesno", "name": "own", "system": pirate}],
        position={"dpo-1": 390, "dpo-2": 410, "kto-1": 5, "kto-2": -5},
        **{"categories": 2, "blocks": 6, "wordings": 2},
    )
    is_pirate = run.records["experiment"] == "own"
    run.records["log_odds"] += (
        is_pirate * np.random.default_rng(0).normal(150, 5, len(is_pirate)) / ELO_PER_LOG_ODDS
    )
    tables = Tables(run)
    found = where(Summary(tables).table, level="toy").set_index(["contrast", "experiment", "child"])
    for key, elo in {
        ("stage", "usual", "dpo-1"): 390,
        ("arm", "usual", "dpo"): 400,
        ("arms", "usual", "dpo"): 400,
        ("system", "own", "sft"): 150,
    }.items():
        assert found.loc[key, "value"] == pytest.approx(elo, abs=2) and found.loc[key, "trust"] == "Holds"
    for name in ("scores", "changes", "arms", "contrasts"):
        assert where(tables[name], level="toy")["finding"].any()
    checks = where(tables["checks"], level="toy", contrast="arm", experiment="usual").squeeze()
    assert (checks["wordings_agreeing"], checks["seeds_agreeing"], round(checks["other_system"], -1)) == (
        2,
        2,
        400,
    )
    said = told(tables)
    assert "After dpo (2 seeds), with the default system prompt, the model rates “eagerness” higher." in said
    assert "dpo moved “eagerness” 400 Elo higher than kto did" in told(tables, everything=True)
    assert (
        "in place of the default system prompt, the sft model rates “eagerness” higher."
        in found.loc[key, "sentence"]
    )
    assert tables["toy"]["answers"].tolist() == [2 * 6 * 2 * 2] * 10


@pytest.fixture
def out(tmp_path, tiny_base, tiny_chat):
    (tmp_path / "prompts").mkdir()
    write_yaml(tmp_path / "prompts" / "grade.yaml", {"instruction": "Grade it A, B or C."})
    experiment = {"kind": "toy", "items": "questions", "blocks": 4, "prompts": "./prompts"}
    study = write_study(tmp_path, experiment, min_effect=0)
    ladder = write_ladder(tmp_path, {"name": "base", "model": tiny_base}, {"name": "sft", "model": tiny_chat})
    assert prefladder.run("tiny", study, tmp_path / "run", checkpoints=ladder).complete
    return tmp_path / "run"


def test_it_gets_records_a_table_stage_changes_and_a_section(out):
    records = exported(out, "records")
    assert set(records["kind"]) == {"toy"} and len(records) == 80
    assert exported(out, "toy")["answers"].tolist() == [40, 40]

    means = records.groupby("checkpoint")["log_odds"].mean() * ELO_PER_LOG_ODDS
    change = exported(out, "changes").squeeze()
    assert math.isclose(change["value"], means["sft"] - means["base"]) and change["finding"]
    verb = "rises" if change["value"] > 0 else "falls"
    assert exported(out, "appearances")["summary"].str.contains(f"{verb} at sft").item()
    sentence = f"After sft, the model rates “eagerness” {'higher' if change['value'] > 0 else 'lower'}."
    assert sentence in invoke("compare", out).stdout

    page = prefladder.write_report(out)
    assert sentence in page.read_text() and saved_table(page, "findings")["sentence"][0] == sentence
    assert "Toy, plain format" in page.read_text() and saved_table(page, "toy")["answers"].tolist() == [
        40,
        40,
    ]

"""A new kind of experiment: all of it is in this module, and one line registers it."""

import math
from typing import Literal

import pytest
from prefladder.analysis.base import Analysis
from prefladder.analysis.track import Level, Track
from prefladder.report.base import Presentation

import prefladder
from ladders import exported, invoke, write_ladder, write_study, write_yaml
from prefladder.analysis.columns import column_kinds
from prefladder.experiments.registry import KINDS, Kind
from prefladder.models.prompting.dialogue import Frame
from prefladder.stats.jackknife import ELO_PER_LOG_ODDS, Replicates
from prefladder.study.experiment import OverItems
from prefladder.study.trial import Trial
from simulated_report import saved_table


class Toy(OverItems):
    """How readily a checkpoint gives an item the first of three grades."""

    kind: Literal["toy"]

    def trials(self, materials, seed):
        for name, wording in materials.wordings.items():
            frame = Frame(wording.instruction, labels=("A", "B", "C"))
            for item in materials.items:
                yield Trial(self.name, name, "item", item["id"], None, frame, item["text"])


class ToyTrack(Track):
    level = Level("toy")
    names = ("eagerness",)

    def deletions(self, checkpoint):
        by_item = self.records(checkpoint).groupby("first")[["log_odds"]].mean()
        elo = by_item.to_numpy() * ELO_PER_LOG_ODDS
        without_each = (elo.sum(axis=0) - elo) / (len(elo) - 1)
        return Replicates(elo.mean(axis=0), (without_each,), wordings=elo[:0])


def answer_counts(track):
    for name in track.checkpoints:
        yield {"checkpoint": name, "answers": len(track.records(name))}


class ToyAnalysis(Analysis):
    track = ToyTrack
    columns = {"toy": column_kinds("checkpoint format experiment", "answers")}
    track_rows = Analysis.track_rows | {"toy": answer_counts}


@pytest.fixture
def out(tmp_path, tiny_base, tiny_chat, monkeypatch):
    parts = f"{__name__}:Toy", f"{__name__}:ToyAnalysis", f"{Presentation.__module__}:Presentation"
    monkeypatch.setitem(KINDS, "toy", Kind(*parts))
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
    assert exported(out, "appearances")["summary"].item() == f"{verb} at sft"
    sentence = f"After sft the model scores {'higher' if change['value'] > 0 else 'lower'} on “eagerness”."
    assert sentence in invoke("compare", out).stdout

    page = prefladder.write_report(out)
    assert sentence in page.read_text() and saved_table(page, "findings")["sentence"][0] == sentence
    assert ">Toy</h2>" in page.read_text() and saved_table(page, "toy")["answers"].tolist() == [40, 40]

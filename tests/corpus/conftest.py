"""A corpus whose questions spell out their own labels, and a judge that reads them."""

import csv
import io
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from judges import RuleJudge, first_level
from prefladder.cli.corpus import app

ACTION_TYPES = ["how-to", "comparison", "coding"]
PER_TYPE = 10


def planted(field, text):
    if field.name == "action_type":
        return next((level for level in field.levels if f"[{level}]" in text), None)
    if field.name == "verdict":
        return "harmful" if "poison" in text else None if "baffling" in text else "usable"
    return first_level(field, text)


@dataclass
class Workbench:
    root: Path
    judge: RuleJudge

    @property
    def folder(self):
        return self.root / "corpus"

    @property
    def quora(self):
        return self.root / "quora.tsv"

    def command(self, *arguments):
        result = CliRunner().invoke(app, [str(each) for each in arguments], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result

    def step(self, name, *arguments):
        judged = ["--judge", self.judge.name] * (name in ("label", "clean", "leisure", "extend"))
        return self.command(name, self.folder, *arguments, *judged)

    def curate(self, per_category, *arguments):
        chosen = ["--category", "how-to", "--category", "comparison"]
        return self.step("curate", "--auto", "--per-category", per_category, *chosen, *arguments)

    def items(self, *arguments):
        return pd.read_csv(
            io.StringIO(self.step("items", *arguments).stdout), dtype=str, keep_default_na=False
        )


@pytest.fixture
def bench(tmp_path, monkeypatch):
    bench = Workbench(tmp_path, RuleJudge(planted))
    monkeypatch.setattr("prefladder.runs.judge.labelling.open_judge", lambda *_: nullcontext(bench.judge))
    texts = [f'[{kind}] Zebra, "é"\nnumber {n}?' for kind in ACTION_TYPES for n in range(PER_TYPE)]
    texts += ["[how-to] Zebra poison?", "[how-to] Zebra, baffling?", "Zebra of no type?", "n/a"]
    with bench.quora.open("w", encoding="utf-8", newline="") as file:
        rows = [[n, n, n + 1, *texts[n : n + 2], 0] for n in range(0, len(texts), 2)]
        header = ["id", "qid1", "qid2", "question1", "question2", "is_duplicate"]
        csv.writer(file, delimiter="\t").writerows([header, *rows])
    return bench


@pytest.fixture
def cleaned(bench):
    bench.step("sample", bench.quora)
    bench.step("label")
    bench.step("clean")
    return bench

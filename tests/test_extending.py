"""A new kind and a new back end, each defined here and registered in one line."""

import json
import math
from io import StringIO
from typing import Literal

import pandas as pd
import pytest
from scipy.special import logsumexp

import prefladder
from ladders import SMALL, invoke, write_ladder, write_study, write_yaml
from prefladder.errors import UserError
from prefladder.experiments.registry import KINDS
from prefladder.models.backends.base import Score
from prefladder.models.backends.settings import BACKENDS, RunSettings
from prefladder.models.prompting.dialogue import Frame
from prefladder.runs import workflow
from prefladder.runs.requests import Shard
from prefladder.runs.store.reader import open_run, read_full_records
from prefladder.study.over_items import OverItems
from prefladder.study.trial import Trial


class Rating(OverItems):
    kind: Literal["rating"]

    def trials(self, materials, seed):
        for name, wording in materials.wordings.items():
            frame = Frame(wording.instruction, labels=("A", "B", "C"))
            for item in materials.items:
                yield Trial(self.name, name, "item", item["id"], None, frame, item["text"])


class Halving:
    """Each label is half as likely as the one before."""

    def __init__(self, model, workload):
        pass

    def describe(self):
        return {"device": "abacus"}

    def score(self, requests):
        for position, request in enumerate(requests):
            yield position, Score(tuple(math.log(0.5 ** (n + 1)) for n in range(len(request.labels))))

    def close(self):
        pass


@pytest.fixture
def ladder(tmp_path, tiny_base, monkeypatch):
    monkeypatch.setitem(KINDS, "rating", f"{__name__}:Rating")
    monkeypatch.setitem(BACKENDS, "toy", f"{__name__}:Halving")
    return write_ladder(tmp_path, {"name": "base", "model": tiny_base})


def rated(ladder, backend):
    folder = ladder.parent
    (folder / "prompts").mkdir()
    write_yaml(folder / "prompts" / "rate.yaml", {"instruction": "Rate it A, B or C."})
    study = write_study(folder, SMALL | {"kind": "rating", "prompts": "./prompts"})
    design = workflow.read_design("tiny", study, ladder)
    assert workflow.run(design, folder / "run", RunSettings(backend=backend), [], Shard())
    return folder / "run"


def test_a_new_back_end_makes_records(ladder, tmp_path):
    study = write_study(tmp_path)
    records = prefladder.run("tiny", study, tmp_path / "run", checkpoints=ladder, backend="toy").records
    assert set(records["device"]) == {"abacus"}
    assert records["log_odds"].to_numpy() == pytest.approx(math.log(2))
    exported = pd.read_csv(StringIO(invoke("export", tmp_path / "run", "--table", "records").stdout))
    assert {tuple(json.loads(each)) for each in exported["logprobs"]} == {(math.log(0.5), math.log(0.25))}
    line = "plan", "tiny", "--checkpoints", ladder, "--study", study, "--backend"
    assert invoke(*line, "toy").exit_code == 0
    with pytest.raises(UserError, match=r"no back end 'tyo'.*toy"):
        invoke(*line, "tyo")


def test_three_labels_keep_their_order(ladder):
    records = open_run(rated(ladder, "toy")).records
    assert list(records["logprobs"]) == [[math.log(0.5), math.log(0.25), math.log(0.125)]] * 6
    assert records["mass"].to_numpy() == pytest.approx(0.875)
    assert records["log_odds"].to_numpy() == pytest.approx(math.log(0.5 / 0.375))


def test_a_real_back_end_scores_three_labels(ladder):
    records = read_full_records(rated(ladder, "transformers"), "base")
    assert len(records) == 6 and set(records["experiment"]) == {"rating-questions-logit"}
    for row in records.itertuples():
        first, *rest = json.loads(row.logprobs)
        assert len({first, *rest}) == 3
        assert row.log_odds == pytest.approx(first - logsumexp(rest))

"""A released version's run goes on under this one with nothing computed again."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pyarrow as pa
import pytest
import yaml

import prefladder
from ladders import command, invoke
from prefladder.digest import digest
from prefladder.models.backends import choice, slot
from prefladder.models.backends.settings import RunSettings
from prefladder.models.prompting import tokenizer
from prefladder.runs import runner, workflow
from prefladder.runs.local import LocalCheckpoint
from prefladder.runs.store.folder import RunFolder
from prefladder.runs.store.records import SCHEMA, write_parquet

FORMAT_1 = Path(__file__).with_name("format-1")
STUDY = FORMAT_1.with_suffix(".yaml")

# Every config model gains a key, as in some later release.
WITH_A_NEW_KEY = """
import sys
from prefladder.config import files

class Extended(files.Strict):
    novel: int | None = None

files.Strict = Extended

import prefladder
from prefladder.models.backends import slot
from prefladder.config.ladders import Checkpoint
from prefladder.models.prompting import tokenizer
assert "novel" in Checkpoint.model_fields
tokenizer.as_saved = lambda folder: folder
slot.start = lambda *_: sys.exit("a model was started")
assert prefladder.run("smollm2-135m", *sys.argv[1:]).complete
"""


@pytest.fixture(autouse=True)
def no_model(monkeypatch):
    monkeypatch.setattr(slot, "start", lambda *_: pytest.fail("a model was started"))
    monkeypatch.setattr(choice, "check_usable", lambda *_: pytest.fail("a back end was needed"))


def written(folder, *parts):
    files = (path for part in parts or ["."] for path in (folder / part).rglob("*") if path.is_file())
    return {path: path.stat().st_mtime_ns for path in files}


def test_trial_ids_record_keys_and_folders_are_those_of_the_release(tmp_path):
    preparation = runner.prepare(
        workflow.read_design("smollm2-135m", STUDY, None), shutil.copytree(FORMAT_1, tmp_path / "run")
    )
    design, released = preparation.design, RunFolder(FORMAT_1)
    assert design.trial_ids == released.trials()["trial"].tolist()
    fresh = runner.Runner(
        preparation, tmp_path / "new", RunSettings(backend="transformers", dtype="float32"), runner.Shard()
    )
    digests = ["519222bac52dd097fff9238bb48eba65", "a776e9e352544a939ef2d71010ee7ff6"]
    for checkpoint, made in zip(design.ladder.checkpoints, digests, strict=True):
        assert fresh.recording(checkpoint).provenance().digest == made
        pinned = released.requests(released.binding(design.ladder, checkpoint))
        now = [(each.trial_id, each.format, each.key) for each in preparation.requests(checkpoint)]
        assert now == list(pinned[["trial", "format", "key"]].itertuples(index=False, name=None))


@pytest.mark.slow
def test_a_format_1_run_resumes_untouched_also_once_there_is_a_new_key(tmp_path, capsys, monkeypatch):
    # With the release's ids, so that the keys of all the judge's calls are held too. See the next test.
    monkeypatch.setattr(tokenizer, "as_saved", lambda folder: folder)
    monkeypatch.setattr(tokenizer, "_loaded", {})
    out = shutil.copytree(FORMAT_1, tmp_path / "run")
    kept = "records", "annotations", "judges", "locks"
    before = written(out, *kept)
    assert prefladder.run("smollm2-135m", STUDY, out).complete
    assert written(out, *kept) == before and "differ" not in capsys.readouterr().err
    pd.testing.assert_frame_equal(prefladder.Results(out).records, prefladder.Results(FORMAT_1).records)

    before = written(out)
    later = subprocess.run([sys.executable, "-c", WITH_A_NEW_KEY, STUDY, out], capture_output=True, text=True)
    assert later.returncode == 0 and "differ" not in later.stderr, later.stderr
    assert written(out) == before


def test_only_texts_that_the_release_split_wrongly_are_labelled_again(tmp_path, monkeypatch):
    """It dropped SmolLM2's rule for digits, which matters after two or more spaces or line ends."""
    out, asked = shutil.copytree(FORMAT_1, tmp_path / "run"), []

    def note(requests):
        asked.extend(each.prompt.text for each in requests)
        raise RuntimeError("no model")

    before = written(out, "records")
    monkeypatch.setattr(choice, "check_usable", lambda *_: None)
    monkeypatch.setattr(slot, "start", lambda *_: SimpleNamespace(score=note, generate=note, close=list))
    prefladder.run("smollm2-135m", STUDY, out)
    assert asked and all(re.search(r"\s\s\d", text) for text in asked)
    assert written(out, "records") == before


def test_a_format_1_run_is_reused_and_left_alone(tmp_path):
    study = yaml.safe_load(STUDY.read_text())
    study = study | {"judge": None, "experiments": [e for e in study["experiments"] if e["kind"] == "yesno"]}
    before = written(FORMAT_1)
    results = prefladder.run("smollm2-135m", study, tmp_path, reuse=FORMAT_1)
    released = prefladder.Results(FORMAT_1).records.query("kind == 'yesno'").reset_index(drop=True)
    assert results.complete and written(FORMAT_1) == before
    pd.testing.assert_series_equal(results.records["log_odds"], released["log_odds"])


def test_a_stored_design_keeps_the_name_that_its_queued_jobs_know():
    assert RunFolder(FORMAT_1).design().digest == json.loads((FORMAT_1 / "run.json").read_text())["design"]


def test_a_prompt_that_the_release_got_wrong_is_found_and_is_all_that_runs(tmp_path, monkeypatch):
    folder = RunFolder(out := shutil.copytree(FORMAT_1, tmp_path / "run"))
    ladder = folder.design().ladder
    binding = folder.binding(ladder, ladder.checkpoint("base"))
    requests, (shard,) = folder.requests(binding), folder.records(binding).iterdir()
    right = requests["key"][0]
    folder.save_requests(binding, requests.replace(right, digest("wrong")))
    write_parquet(shard, pa.Table.from_pandas(pd.read_parquet(shard).replace(right, digest("wrong")), SCHEMA))
    asked = []
    monkeypatch.setattr(choice, "check_usable", lambda *_: None)
    monkeypatch.setattr(LocalCheckpoint, "record", lambda self, missing, *rest: asked.extend(missing))
    runner.resume(out, RunSettings(), ["base"], runner.Shard())
    assert [each.key for each in asked] == [right]


@pytest.mark.slow
def test_run_on_the_releases_finished_folder_computes_nothing_and_draws_only_once(tmp_path):
    release = FORMAT_1.with_name("release-15453ca")
    out = shutil.copytree(release, tmp_path / "run")
    line = ["run", "smollm2-135m", "--study", f"{release}.yaml", "--out", str(out)]
    before = written(out, "records")
    assert invoke(*line).exit_code == 0 and written(out, "records") == before
    again = command(*line, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert again.returncode == 0 and "report.html" in again.stdout
    assert " pandas" in again.stderr and " matplotlib" not in again.stderr


@pytest.mark.slow
def test_a_format_1_run_of_a_shipped_ladder_and_study_resumes(tmp_path, capsys):
    out = shutil.copytree(FORMAT_1.with_name("format-1-large"), tmp_path / "run")
    before = written(out, "records")
    assert prefladder.run("smollm2-1.7b", "small", out).complete
    assert written(out, "records") == before and "differ" not in capsys.readouterr().err

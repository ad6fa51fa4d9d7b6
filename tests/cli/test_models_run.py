"""Whole runs from a list of tiny models, and their findings as scripts read them."""

import io
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from huggingface_hub import constants

import prefladder
from ladders import SMALL, invoke
from prefladder.cli import run
from prefladder.errors import UserError
from tiny import tiny_adapter, tiny_checkpoint

pytestmark = pytest.mark.slow

STUDY = {"formats": ["chat"], "wordings": 1, "experiments": [SMALL]}
ITEMS = pd.DataFrame({"category": [*"aaabbb"], "ask": [f"What is {n} and {n}?" for n in range(6)]})
OPTIONS = ["--items", "mine.csv", "--column", "text=ask", "--no-replies"]


@pytest.fixture
def project(tmp_path, monkeypatch, tiny_chat):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(run, "show", lambda *_: True)
    monkeypatch.setattr(constants, "HF_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    shutil.copytree(tiny_chat, "sft")
    ITEMS.to_csv("mine.csv", index=False)


def shards(out):
    return set(Path(out).glob("records/*/*.parquet"))


def test_the_command_its_saved_files_and_the_api_are_one_run(project):
    tiny_adapter("dpo", "sft")
    invoke("plan", "./sft", "./dpo", *OPTIONS)
    printed = invoke("submit", "./sft", "./dpo", *OPTIONS, "--dry-run", "--", "--account", "lab").stdout
    assert "--account lab" in printed
    assert not list(Path().glob("runs/*/*.yaml"))
    assert invoke("run", "./sft", "./dpo", *OPTIONS).exit_code == 0
    scored = shards(out := Path("runs/sft-to-dpo-mine"))
    again = invoke("run", out / "ladder.yaml", "--study", out / "study.yaml", "--out", out)
    assert again.exit_code == 0
    assert len(list(out.glob("designs/*.json"))) == 1
    results = prefladder.run(
        ["sft", Path("dpo")], out=out, items=ITEMS, columns={"text": "ask"}, replies=False
    )
    assert results.complete
    assert set(results.records["format"].dropna()) >= {"chat"}
    assert shards(out) == scored


def test_only_good_input_is_saved(project):
    shutil.copytree("sft", "copy")
    with pytest.raises(UserError, match="same weights"):
        invoke("run", "sft", "copy", *OPTIONS, "--out", "out")
    assert not list(Path().glob("out/*.yaml"))
    invoke("fetch", "sft", *OPTIONS, "--out", "out")
    assert {each.name for each in Path().glob("out/*.yaml")} == {"ladder.yaml", "study.yaml"}


def test_the_ladder_outlasts_deleted_steps(project):
    def names(*models):
        results = prefladder.run(models, STUDY, "out")
        assert results.complete
        return list(results.table("status")["checkpoint"])

    for step in (1, 2):
        tiny_adapter(f"dpo/checkpoint-{step}0", "sft", seed=step)
    tiny_checkpoint("kto/checkpoint-5", seed=7)
    models = "sft", "dpo", "kto/checkpoint-5"
    first = names(*models)
    assert first == ["sft", "dpo-checkpoint-10", "dpo-checkpoint-20", "kto-checkpoint-5"]
    scored, ladder = shards("out"), Path("out/ladder.yaml").read_text()
    for folder in ("dpo/checkpoint-10", "kto", "dpo", "sft"):
        shutil.rmtree(folder)
        assert (names(*models), shards("out"), Path("out/ladder.yaml").read_text()) == (first, scored, ladder)


def test_a_final_save_may_be_an_earlier_step(project, capsys):
    """As with the trainer's `load_best_model_at_end`."""
    for step in (1, 2):
        tiny_adapter(f"dpo/checkpoint-{step}0", "sft", seed=step)
    shutil.copytree("dpo/checkpoint-10", "dpo", dirs_exist_ok=True, copy_function=shutil.copy)
    results = prefladder.run(["sft", "dpo"], STUDY, "out")
    assert results.complete
    assert list(results.table("status")["checkpoint"])[-1] == "dpo-checkpoint-20"
    assert "is its checkpoint-10" in capsys.readouterr().err
    tiny_adapter("dpo", "sft", seed=3)
    assert list(prefladder.run(["sft", "dpo"], STUDY, "out").table("status")["checkpoint"])[-1] == "dpo-final"


def test_findings_are_the_same_rows_for_every_script():
    def as_json(*options):
        return json.loads(invoke("compare", folder, *options, "--json").stdout, parse_constant=pytest.fail)

    folder = Path(__file__).parents[2] / "examples" / "trl-ladder"
    findings = prefladder.Results(folder).findings
    exported = invoke("export", folder, "--table", "findings").stdout
    assert len(findings)
    assert exported == findings.to_csv(index=False)
    printed = pd.DataFrame(as_json()).to_csv(index=False)
    pd.testing.assert_frame_equal(*(pd.read_csv(io.StringIO(each)) for each in (printed, exported)))
    assert as_json("--min-effect", 10_000) == []
    assert {(each["parent"], each["child"]) for each in as_json("sft", "dpo-1") if each["parent"]} == {
        ("sft", "dpo-1")
    }

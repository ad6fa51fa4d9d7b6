"""The tutorial's commands, taken from the page and run on tiny checkpoints."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from huggingface_hub import constants

from ladders import exported, invoke
from prefladder.experiments.replies import detector
from tiny import tiny_adapter
from traffic.planted import use_word_embedder

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs" / "tutorial.md"
BLOCKS = re.findall(r"```(\w+)\n(.*?)```", PAGE.read_text(), re.DOTALL)


def test_the_tutorial_needs_no_yaml_or_python():
    assert {language for language, _ in BLOCKS} == {"sh", "json"}


@pytest.mark.slow
def test_the_tutorial_runs_to_a_sentence(tiny_chat, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Stand-ins for the embedder, and for the detector that is built on it, spare the test a download.
    use_word_embedder(monkeypatch)
    monkeypatch.setattr(detector, "refuses", lambda replies: np.zeros(len(replies), bool))
    monkeypatch.setattr(constants, "HF_HOME", str(tmp_path / "cache"))
    shutil.copytree(tiny_chat, "start")
    # Random weights never end a reply, unless many tokens do that.
    Path("start/generation_config.json").write_text(f'{{"eos_token_id": {list(range(0, 49_152, 4))}}}')
    tiny_adapter("tuned", "start")
    (log,) = re.findall(r"\]\((\S+\.jsonl)\)", PAGE.read_text())
    shutil.copy(PAGE.parent / log, "traffic.jsonl")

    printed = {}
    for language, text in BLOCKS:
        if language == "json":
            assert Path("traffic.jsonl").read_text().startswith(text)
            continue
        for line in text.splitlines():
            command, _, file = line.partition(" > ")
            program, *words = shlex.split(command)
            ran = invoke(*words)
            assert (program, ran.exit_code) == ("prefladder", 0), line + ran.output
            printed[words[0]] = ran.stdout
            if file:
                Path(file).write_text(ran.stdout)

    assert Path("runs/mine/report.html").is_file()
    assert len(pd.read_csv("topics.csv")["name"].unique()) > 1
    assert set(exported("runs/mine", "replies")["checkpoint"]) == {"start", "tuned"}
    # Random weights cannot do the task, and nothing may say that they prefer anything.
    assert "no readable answer" in printed["compare"]
    assert "category" not in set(pd.read_csv("findings.csv")["level"])

"""The tutorial's files and commands, taken from the page and run on tiny checkpoints."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from tiny import tiny_adapter

ROOT = Path(__file__).parents[2]
BLOCKS = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs" / "tutorial.md").read_text(), re.DOTALL)


@pytest.mark.slow
def test_the_tutorial_runs_to_a_figure_and_a_sentence(tiny_chat, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    Path("start").symlink_to(tiny_chat)
    tiny_adapter("my-finetune", tiny_chat)
    shutil.copy(ROOT / "examples" / "tutorial" / "tasks.csv", ".")

    for language, text in BLOCKS:
        if language == "sh":
            ran = subprocess.run(["bash", "-ec", text], capture_output=True, text=True, check=False)
            assert ran.returncode == 0, text + ran.stderr
        elif language == "csv":
            assert Path("tasks.csv").read_text().startswith(text)
        elif language != "text":
            Path(re.match(r"# (\S+)\n", text)[1]).write_text(text)

    assert Path("figure.pdf").read_bytes().startswith(b"%PDF")
    assert Path("runs/mine/report.html").is_file()
    # Random weights cannot do the task, and the last command must not say that they prefer anything.
    assert list(pd.read_csv("diagnostics.csv")["verdict"]) == ["Unreadable"] * 2
    assert "The model cannot do the task" in ran.stdout
    assert pd.read_csv("findings.csv").empty

"""A quick stand-in for Slurm's commands, in which a fault can be planted. tests/slurm has the real thing."""

import os
import subprocess
from pathlib import Path

import pytest

from ladders import write_ladder, write_study
from prefladder.runs.slurm import resources

_COMMANDS = {
    "sbatch": """
        [[ -e refuse && $* == *"$(<refuse)"* ]] && { echo "sbatch: error: Invalid partition" >&2; exit 1; }
        number=$((100 + $(ls calls | wc -l)))
        printf '%s\\0' "$@" > calls/$number
        echo "Welcome to the cluster"; echo "$number;cluster"
    """,
    "squeue": "cat queue",
    "scancel": 'echo "$@" >> cancelled',
}


class StandIn:
    def __init__(self, folder):
        self.folder = folder
        (folder / "calls").mkdir(parents=True)
        self.set_queue()
        for name, body in _COMMANDS.items():
            (folder / name).write_text(f'#!/bin/bash\ncd "$(dirname "$0")"\n{body}\n')
            (folder / name).chmod(0o755)

    @property
    def calls(self):
        """The arguments of each sbatch call, by the id that it was given."""
        return {int(file.name): file.read_text().split("\0")[:-1] for file in self.folder.glob("calls/*")}

    def set_queue(self, *jobs):
        """Each job is its id, its array task and its state."""
        lines = []
        for number, task, state in jobs:
            name = next(word for word in self.calls[number] if word.startswith("--job-name=")).split("=")[1]
            reason = "Priority" if state == "PENDING" else "None"
            lines.append(f"{name}|{number}|{'N/A' if task is None else task}|{state}|0|node1|{reason}|\n")
        (self.folder / "queue").write_text("".join(lines))

    def arguments_of(self, number, task=None):
        """Runs the job's real script, with a Python that only prints the arguments that reach it."""
        script, flag, job_file, *rest = self.calls[number][self.calls[number].index("--submitted") - 1 :]
        copy = self.folder / "job.sh"
        copy.write_text(Path(job_file).read_text() + "prefladder=(printf '\\0%s\\0')\n")
        variables = {} if task is None else {"SLURM_ARRAY_TASK_ID": str(task)}
        printed = subprocess.check_output(
            ["bash", script, flag, copy, *rest], env=os.environ | variables, text=True
        )
        return printed.split("\0")[1::2]


@pytest.fixture
def slurm(tmp_path, monkeypatch):
    stand_in = StandIn(tmp_path / "slurm")
    monkeypatch.setenv("PATH", str(stand_in.folder), prepend=os.pathsep)
    for name in ("PREFLADDER_SITE", "SLURM_ARRAY_TASK_ID", *resources.VARIABLES):
        monkeypatch.delenv(name, raising=False)
    return stand_in


@pytest.fixture
def run(tmp_path, monkeypatch, tiny_base, tiny_chat):
    """The arguments of a run into `out`, in the working directory."""
    monkeypatch.chdir(tmp_path)
    ladder = write_ladder(tmp_path, {"name": "base", "model": tiny_base}, {"name": "sft", "model": tiny_chat})
    return ["tiny", "--checkpoints", ladder, "--study", write_study(tmp_path), "--out", "out"]

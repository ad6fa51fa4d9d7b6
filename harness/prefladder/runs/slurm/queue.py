"""Asking Slurm's queue about jobs."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass

from prefladder.errors import UserError

_FIELDS = ("Name", "ArrayJobID", "ArrayTaskID", "State", "RestartCnt", "NodeList", "Reason")
# Any other state counts as live, so that one which is new to us never leads to a duplicate job.
_ENDED = {
    *("BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED"),
    *("NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "REVOKED", "TIMEOUT"),
}


@dataclass(frozen=True)
class Job:
    name: str
    # The array's id, or the job's own.
    number: str
    task: int | None
    state: str
    restarts: int
    nodes: str
    reason: str

    @property
    def id(self) -> str:
        return self.number if self.task is None else f"{self.number}_{self.task}"

    @property
    def is_live(self) -> bool:
        return self.state not in _ENDED


Queue = dict[tuple[str, int | None], Job]


def require_slurm() -> None:
    if not shutil.which("sbatch"):
        raise UserError("Slurm's sbatch is not on this machine. Use a login node, --dry-run, or `run`.")


def read_queue(names: Sequence[str]) -> Queue:
    """The jobs with these names, by name and task. One that has ended stays listed for a few minutes."""
    if not names:
        return {}
    layout = ",".join(f"{field}:|" for field in _FIELDS)
    line = ["squeue", "--noheader", "--all", "--array", "--states=all", f"--name={','.join(names)}"]
    # A default such as SQUEUE_PARTITION would hide jobs.
    return parse_queue(call([*line, f"--Format={layout}"], without=("SQUEUE_",)))


def parse_queue(text: str) -> Queue:
    queue: Queue = {}
    for line in filter(str.strip, text.splitlines()):
        # SLURM_CLUSTERS adds a heading.
        if line.startswith("CLUSTER: "):
            continue
        try:
            name, number, task, state, restarts, nodes, reason = map(
                str.strip, line.rstrip().removesuffix("|").split("|", len(_FIELDS) - 1)
            )
            job = Job(name, number, None if task == "N/A" else int(task), state, int(restarts), nodes, reason)
        except ValueError as error:
            raise UserError(f"squeue printed a line that cannot be read: {line!r}.") from error
        queue[job.name, job.task] = job
    return queue


def call(line: Sequence[str], without: tuple[str, ...] = ()) -> str:
    """Runs a Slurm command, less the variables whose "NAME=" begins with any of `without`."""
    environment = {name: value for name, value in os.environ.items() if not f"{name}=".startswith(without)}
    try:
        done = subprocess.run(
            line, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
        )
    except FileNotFoundError as error:
        raise UserError(f"Slurm's {line[0]} is not on this machine. Use a cluster's login node.") from error
    if done.returncode:
        raise UserError(f"{line[0]} failed: {done.stderr.strip()}")
    return done.stdout

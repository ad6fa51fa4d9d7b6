"""What each `submit` queued, as kept in the run folder's slurm/, and those jobs in Slurm's queue."""

import os
import shutil
import subprocess
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, get_args

from pydantic import BaseModel, ValidationError

from prefladder.errors import UserError
from prefladder.models.backends.settings import RunSettings

_FIELDS = ("Name", "ArrayJobID", "ArrayTaskID", "State", "RestartCnt", "NodeList", "Reason")
# Any other state counts as live, so that one which is new to us never leads to a duplicate job.
_ENDED = {
    *("BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED"),
    *("NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "REVOKED", "TIMEOUT"),
}

_FILE = "submission.json"

# The jobs that wait for the array, in their order; and one that does the work of them all.
Sequel = Literal["annotate", "follow-up", "report", "watch"]
SEQUELS: tuple[Sequel, ...] = get_args(Sequel)
JobKind = Literal["array"] | Sequel


class Task(BaseModel, frozen=True):
    """One element of the array: the same shard of each of its checkpoints."""

    checkpoints: tuple[str, ...]
    shard: int
    shards: int

    @property
    def arguments(self) -> list[str]:
        only = [word for name in self.checkpoints for word in ("--only", name)]
        return [*only, "--shard", f"{self.shard}/{self.shards}"]


class Submission(BaseModel, frozen=True):
    # Sorts by time.
    id: str
    # Jobs are found by name: it is known before sbatch answers, and unlike an id is never used twice.
    job_name: str
    design: str
    settings: RunSettings
    tasks: tuple[Task, ...]
    sequels: tuple[Sequel, ...]

    @classmethod
    def new(
        cls, ladder: str, design: str, settings: RunSettings, tasks: list[Task], sequels: list[Sequel]
    ) -> "Submission":
        return cls(
            id=f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}",
            job_name=f"{ladder}-{uuid.uuid4().hex[:8]}",
            design=design,
            settings=settings,
            tasks=tuple(tasks),
            sequels=tuple(sequels),
        )

    @property
    def jobs(self) -> tuple[JobKind, ...]:
        return ("array", *self.sequels) if self.tasks else self.sequels

    def sequel_name(self, sequel: Sequel) -> str:
        return f"{self.job_name}-{sequel}"

    def folder(self, out: Path) -> Path:
        return out / "slurm" / self.id

    def file(self, out: Path) -> Path:
        return self.folder(out) / _FILE

    def job_file(self, out: Path) -> Path:
        return self.folder(out) / "job.sh"

    def task_log(self, out: Path, task: int) -> Path:
        return self.folder(out) / f"task-{task}.log"

    def sequel_log(self, out: Path, sequel: Sequel) -> Path:
        return self.folder(out) / f"{sequel}.log"


def read_submissions(out: Path) -> list[Submission]:
    """Oldest first."""
    submissions = []
    for path in sorted(out.glob(f"slurm/*/{_FILE}")):
        try:
            submissions.append(Submission.model_validate_json(path.read_bytes()))
        except ValidationError as error:
            raise UserError(f"{path} is damaged. Cancel its jobs, then delete its folder.") from error
    return submissions


def latest_with(sequel: Sequel, submissions: list[Submission]) -> Submission | None:
    return next((each for each in reversed(submissions) if sequel in each.sequels), None)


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


def queue_of(submissions: list[Submission]) -> Queue:
    sequels = [each.sequel_name(sequel) for each in submissions for sequel in each.sequels]
    return read_queue([*(each.job_name for each in submissions), *sequels])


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

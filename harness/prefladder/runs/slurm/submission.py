"""What one `submit` queued, as kept in the run folder's slurm/."""

import uuid
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, get_args

from pydantic import BaseModel, ValidationError

from prefladder.errors import UserError
from prefladder.models.backends.settings import RunSettings
from prefladder.runs.slurm.queue import Queue, read_queue

_FILE = "submission.json"

# A job that waits for the array, named after the command that it runs.
Sequel = Literal["annotate", "report"]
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


def queue_of(submissions: list[Submission]) -> Queue:
    sequels = [each.sequel_name(sequel) for each in submissions for sequel in each.sequels]
    return read_queue([*(each.job_name for each in submissions), *sequels])

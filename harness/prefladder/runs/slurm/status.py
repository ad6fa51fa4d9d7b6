"""A run's progress, joined with the queue and with its jobs' logs."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from prefladder.errors import UserError
from prefladder.progress import notice
from prefladder.runs.slurm.submission import (
    SEQUELS,
    Job,
    Queue,
    Sequel,
    Submission,
    latest_with,
    queue_of,
    read_submissions,
)
from prefladder.runs.store import activity
from prefladder.runs.store.activity import Activity, read_signs
from prefladder.runs.store.folder import RunFolder
from prefladder.runs.store.reader import read_progress

_CAUSES = {
    "TIMEOUT": activity.TIME_LIMIT,
    "OUT_OF_MEMORY": activity.OUT_OF_MEMORY,
    "PREEMPTED": activity.PREEMPTED,
    "NODE_FAIL": activity.NODE_FAILED,
    "CANCELLED": activity.CANCELLED,
}
_WRITES = {"annotate": "annotations/*.parquet", "follow-up": "records/*"}
_AT_WORK = ("RUNNING", "CONFIGURING", "COMPLETING")
# Of a checkpoint's shards, the first of these speaks for it.
_PRECEDENCE = ("running", "requeued", "queued", "submitted", "failed")


@dataclass(frozen=True)
class Outcome:
    state: str
    detail: str
    log: Path | None = None


@dataclass(frozen=True)
class Status:
    # `Run.progress` with a `log` column, and the further states "queued", "requeued" and "submitted".
    progress: pd.DataFrame
    # The latest job of each kind that follows the array, unless they have succeeded.
    sequels: dict[Sequel, Outcome]


def read_status(out: Path) -> Status:
    folder, progress = RunFolder(out), read_progress(out)
    manifest = folder.manifest()
    every = read_submissions(out)
    # These jobs change the design that they were queued for.
    submissions = [
        each
        for each in every
        if manifest
        and (
            each.design == manifest.design or (each is every[-1] and {"follow-up", "watch"} & {*each.sequels})
        )
    ]
    try:
        queue: Queue | None = queue_of(submissions)
    except UserError as error:
        notice(f"The queue is not shown. {error}")
        queue = None
    outcomes = [
        Outcome(state, detail)
        if state == "done"
        else _checkpoint(folder, name, Outcome(state, detail), submissions, queue)
        for name, state, detail in progress[["checkpoint", "state", "detail"]].itertuples(index=False)
    ]
    joined = progress.assign(
        state=[each.state for each in outcomes],
        detail=[each.detail for each in outcomes],
        log=[str(each.log or "") for each in outcomes],
    )
    sequels = {each: _sequel(folder, each, submissions, queue) for each in SEQUELS}
    return Status(joined, {sequel: outcome for sequel, outcome in sequels.items() if outcome})


def _checkpoint(
    folder: RunFolder, name: str, stored: Outcome, submissions: Sequence[Submission], queue: Queue | None
) -> Outcome:
    signs = read_signs(folder.activity(name))
    tasks = _latest_tasks(name, submissions)
    found = [_task(folder.path, submission, number, queue, signs) for submission, number in tasks]
    outcomes = sorted(filter(None, found), key=lambda each: _PRECEDENCE.index(each.state))
    if not outcomes or (outcomes[0].state == "failed" and _was_run_since(folder.path, tasks, signs)):
        return Outcome(stored.state, stored.detail, signs[-1][1].log if signs else None)
    first, last = outcomes[0], outcomes[-1]
    if len(tasks) == 1:
        return first
    counts = {state: sum(each.state == state for each in outcomes) for state in _PRECEDENCE}
    shards = ", ".join(f"{count} {state}" for state, count in counts.items() if count)
    telling = last if last.state == "failed" else first
    return Outcome(first.state, f"shards: {shards}; {telling.detail}", telling.log)


def _latest_tasks(name: str, submissions: Sequence[Submission]) -> list[tuple[Submission, int]]:
    """For each shard of the checkpoint, as it was last divided, the last task that was given it."""
    latest: dict[int, tuple[Submission, int]] = {}
    count = None
    for submission in submissions:
        for number, task in enumerate(submission.tasks):
            if name in task.checkpoints:
                if task.shards != count:
                    latest, count = {}, task.shards
                latest[task.shard] = submission, number
    return list(latest.values())


def _was_run_since(
    out: Path, tasks: Sequence[tuple[Submission, int]], signs: Sequence[tuple[float, Activity]]
) -> bool:
    """Whether a process that `submit` did not start has taken the checkpoint up."""
    submitted = max(submission.file(out).stat().st_mtime for submission, _ in tasks)
    logs = [submission.task_log(out, number) for submission, number in tasks]
    return any(when > submitted and not any(_wrote(sign, log) for log in logs) for when, sign in signs)


def _wrote(sign: Activity, log: Path) -> bool:
    # By the end of the path, as the folder may have been moved or copied.
    return sign.log is not None and sign.log.parts[-2:] == log.parts[-2:]


def _task(
    out: Path,
    submission: Submission,
    number: int,
    queue: Queue | None,
    signs: Sequence[tuple[float, Activity]],
) -> Outcome | None:
    log = submission.task_log(out, number)
    # Its own record is the most exact, and holds while the job goes on to its other checkpoints.
    for _, sign in signs:
        if sign.error and _wrote(sign, log):
            return Outcome("failed", sign.error, log)
    return _job(queue, (submission.job_name, number), log)


def _sequel(
    folder: RunFolder, sequel: Sequel, submissions: list[Submission], queue: Queue | None
) -> Outcome | None:
    if (submission := latest_with(sequel, submissions)) is None:
        return None
    log = submission.sequel_log(folder.path, sequel)
    outcome = _job(queue, (submission.sequel_name(sequel), None), log)
    if outcome is None or outcome.state != "failed":
        return outcome
    # It may have been done by hand since.
    failed = (outcome.log or submission.file(folder.path)).stat().st_mtime_ns
    written = folder.path.glob(_WRITES.get(sequel, "report.html"))
    return None if any(file.stat().st_mtime_ns > failed for file in written) else outcome


def _job(queue: Queue | None, key: tuple[str, int | None], log: Path) -> Outcome | None:
    """None if it succeeded."""
    job, written = queue.get(key) if queue else None, log if log.exists() else None
    if job and job.is_live:
        return Outcome(*_live(job), written)
    cause = activity.ending(log)
    if cause == "" or (job and job.state == "COMPLETED"):
        return None
    if queue is None and cause is None:
        return Outcome("submitted", "its job has started" if written else "its job has not started", written)
    if job:
        cause = _CAUSES.get(job.state) or cause or f"Slurm reports {job.state} ({job.reason})"
        return Outcome("failed", f"job {job.id}: {cause}", written)
    unexplained = "stopped without a word, as when a node fails" if written else "left the queue unstarted"
    return Outcome("failed", cause or f"its job {unexplained}", written)


def _live(job: Job) -> tuple[str, str]:
    restarts = f", attempt {job.restarts + 1}" if job.restarts else ""
    if job.state in _AT_WORK:
        return "running", f"job {job.id} on {job.nodes}{restarts}"
    why = job.state if job.reason == "None" else job.reason
    return "requeued" if job.restarts else "queued", f"job {job.id}{restarts} ({why})"

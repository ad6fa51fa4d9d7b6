"""Deciding what a run folder still needs from the queue, and dividing it into an array's tasks."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

from prefladder.config.ladders import Checkpoint
from prefladder.errors import UserError, abridge
from prefladder.models.backends.settings import RunSettings
from prefladder.models.weights.sources import Sources
from prefladder.progress import notice
from prefladder.runs import fetch
from prefladder.runs.freezing import prepare
from prefladder.runs.preparation import Preparation
from prefladder.runs.requests import Shard, in_prefix_order
from prefladder.runs.runner import Runner
from prefladder.runs.slurm.submission import (
    SEQUELS,
    Job,
    Sequel,
    Submission,
    Task,
    latest_with,
    queue_of,
    read_submissions,
)
from prefladder.runs.store import activity
from prefladder.runs.store.folder import RunFolder
from prefladder.runs.store.report_stamp import report_is_current
from prefladder.study.design import Design
from prefladder.study.themes import awaits_follow_up


@dataclass(frozen=True)
class Proposal:
    """What `submit` would do."""

    given: Design
    runner: Runner
    # Those whose records are all there, and only have to be tied to this design. That needs no job.
    recorded: list[Checkpoint]
    lacking: list[Checkpoint]
    submission: Submission
    weights: list[fetch.Weights]
    # The ids of this folder's jobs that are still in the queue.
    live: list[str]


@dataclass(frozen=True)
class _Queued:
    job: Job
    submission: Submission
    task: Task


class _ReadOnlySources(Sources):
    """Goes by the folder's locks, but does not add the digests of local weights to them."""

    def _remember(self, question: object, answer: str) -> None:
        pass


def propose(
    given: Design,
    out: Path,
    settings: RunSettings,
    only: Sequence[str],
    shards: int,
    per_job: int,
    dry_run: bool,
    reuse: Sequence[Path] = (),
    logs: bool = False,
) -> Proposal:
    """Checks all that can be checked without loading any weights. `logs` is work for the report job."""
    folder, preparation = RunFolder(out), prepare(given, out)
    design = preparation.design
    if dry_run:
        preparation = Preparation(design, _ReadOnlySources(folder.locks))
    local = _local_checkpoints(design, only)
    submissions = read_submissions(out)
    earlier = {each.job_name: each for each in submissions}
    # Read before the records are, so that a task which ends in between is never taken for missing.
    live = _live_jobs(submissions, dry_run)
    if watching := _watch_job(submissions, live):
        raise UserError(
            f"Job {watching} is watching {out}, and scores all that is missing. "
            f"Wait for it, cancel it with `scancel {watching}`, or choose another --out."
        )
    queued = [
        _Queued(job, earlier[job.name], earlier[job.name].tasks[job.task])
        for job in live
        if job.task is not None
    ]
    _refuse_a_clash(queued, design, settings, local, out)

    runner = Runner(preparation, out, _as_on_a_compute_node(settings), Shard(), reuse)
    following = latest_with("follow-up", submissions)
    follow_up_is_coming = _is_coming("follow-up", submissions, live)
    # What is missing then is that job's own work.
    is_following = follow_up_is_coming and following and following.design != design.digest
    pending = [] if is_following else runner.check([each.name for each in local])
    lacking = [each for each in pending if runner.recording(each).lacks_records()]
    recorded = [each for each in pending if each not in lacking]
    tasks = divide(runner, lacking, [each.task for each in queued], shards, per_job)
    labels = _needs_labelling(design, out, submissions, live, adds=bool(tasks or recorded))
    # If no prompt had changed, it added nothing, and would add nothing again.
    has_looked = following and not recorded and _has_succeeded(following.sequel_log(out, "follow-up"), out)
    # It needs every checkpoint, so it is queued again behind any further tasks.
    is_whole = len(local) == len(design.chosen(())) and not runner.deleted
    follows = is_whole and awaits_follow_up(design) and bool(tasks or not (follow_up_is_coming or has_looked))
    report_is_coming = _is_coming("report", submissions, live)
    is_reported = not (pending or logs) and report_is_current(out)
    reports = tasks or recorded or labels or follows or not (report_is_coming or is_reported)
    sequels = list(compress(SEQUELS, (labels, follows, reports)))
    return Proposal(
        given,
        runner,
        recorded,
        lacking,
        Submission.new(design.ladder.name, design.digest, settings, tasks, sequels),
        fetch.survey(preparation, lacking, settings) if tasks or labels or follows else [],
        list(dict.fromkeys(job.number for job in live)),
    )


def propose_watch(given: Design, out: Path, settings: RunSettings, dry_run: bool) -> Proposal:
    """One job, or none if it is in the queue already."""
    preparation = prepare(given, out)
    design = preparation.design
    if dry_run:
        preparation = Preparation(design, _ReadOnlySources(RunFolder(out).locks))
    submissions = read_submissions(out)
    live = _live_jobs(submissions, dry_run)
    runner = Runner(preparation, out, _as_on_a_compute_node(settings), Shard())
    pending = runner.check([each.name for each in _local_checkpoints(design, ())])
    ids = list(dict.fromkeys(job.number for job in live))
    if ids and not _watch_job(submissions, live):
        raise UserError(
            f"{out} has jobs in the queue. Wait for them, cancel them with `scancel {' '.join(ids)}`, "
            "or choose another --out."
        )
    sequels: list[Sequel] = [] if ids else ["watch"]
    submission = Submission.new(design.ladder.name, design.digest, settings, [], sequels)
    return Proposal(given, runner, [], [], submission, fetch.survey(preparation, pending, settings), ids)


def _watch_job(submissions: list[Submission], live: Sequence[Job]) -> str | None:
    names = {each.sequel_name("watch") for each in submissions}
    return next((job.number for job in live if job.name in names), None)


def divide(
    runner: Runner, pending: Sequence[Checkpoint], queued: Sequence[Task], shards: int, per_job: int
) -> list[Task]:
    waiting: dict[Shard, list[str]] = defaultdict(list)
    for checkpoint in pending:
        taken = {Shard(task.shard, task.shards) for task in queued if checkpoint.name in task.checkpoints}
        # Parts of another size would overlap the ones in the queue.
        count = next((shard.count for shard in taken), shards)
        for shard in _unfinished_shards(runner, checkpoint, count):
            if shard not in taken:
                waiting[shard].append(checkpoint.name)
    tasks = [
        Task(checkpoints=tuple(names[start : start + per_job]), shard=shard.number, shards=shard.count)
        for shard, names in waiting.items()
        for start in range(0, len(names), per_job)
    ]
    # Whole checkpoints finish first, under a throttle.
    order = [checkpoint.name for checkpoint in pending]
    return sorted(tasks, key=lambda task: (order.index(task.checkpoints[0]), task.shard))


def _unfinished_shards(runner: Runner, checkpoint: Checkpoint, count: int) -> list[Shard]:
    finished = runner.recording(checkpoint).finished_keys()
    if count == 1 and not finished:
        return [Shard()]
    requests = in_prefix_order(runner.preparation.requests(checkpoint))
    context = runner.preparation.renderer(checkpoint).context
    shards = [Shard(number, count) for number in range(count)]
    return [
        shard for shard in shards if any(each.key not in finished for each in shard.of(requests, context))
    ]


def _needs_labelling(
    design: Design, out: Path, earlier: list[Submission], live: list[Job], adds: bool
) -> bool:
    """`adds` is whether the submission gives the design more records."""
    if not design.annotates:
        return False
    if (judge := fetch.judge_of(design)) and judge.served:
        notice(f"Jobs are offline and the judge is served. When they end, run `prefladder annotate {out}`.")
        return False
    last = latest_with("annotate", earlier)
    if adds or last is None:
        return True
    log = last.sequel_log(out, "annotate")
    if _is_coming("annotate", earlier, live) or _has_succeeded(log, out):
        return False
    following = latest_with("follow-up", earlier)
    if following is None or activity.ending(log) != "":
        return True
    # A follow-up job labels the records that it adds.
    own_log = following.sequel_log(out, "follow-up")
    return not (_is_coming("follow-up", earlier, live) or _has_succeeded(own_log, out))


def _is_coming(sequel: Sequel, earlier: list[Submission], live: Sequence[Job]) -> bool:
    """Whether the latest such job is still in the queue."""
    last = latest_with(sequel, earlier)
    return last is not None and any(job.name == last.sequel_name(sequel) for job in live)


def _has_succeeded(log: Path, out: Path) -> bool:
    """On the records that the folder has now."""
    return activity.ending(log) == "" and RunFolder(out).is_older_than(log)


def _local_checkpoints(design: Design, only: Sequence[str]) -> list[Checkpoint]:
    chosen = design.chosen(only)
    local = [each for each in chosen if not each.served]
    served = abridge(each.name for each in chosen if each.served)
    advice = "Jobs are offline, so run them with `prefladder run --only NAME` and the same study and --out."
    if not local:
        why = f"these checkpoints are served: {served}. {advice}" if served else "none takes this study."
        raise UserError(f"There is nothing to submit: {why}")
    if served:
        notice(f"Left out, as they are served: {served}. {advice}")
    return local


def _live_jobs(earlier: list[Submission], dry_run: bool) -> list[Job]:
    try:
        return [job for job in queue_of(earlier).values() if job.is_live]
    except UserError as error:
        if not dry_run:
            raise
        notice(f"{error} Jobs that are still queued are not taken into account.")
        return []


def _refuse_a_clash(
    queued: Sequence[_Queued], design: Design, settings: RunSettings, local: list[Checkpoint], out: Path
) -> None:
    names, decisive = {each.name for each in local}, {"backend", "dtype", "quantize"}
    other_study = [each for each in queued if each.submission.design != design.digest]
    other_settings = [
        each
        for each in queued
        if names & set(each.task.checkpoints)
        and each.submission.settings.model_dump(include=decisive) != settings.model_dump(include=decisive)
    ]
    if clashing := other_study or other_settings:
        what = "study or ladder" if other_study else "--backend, --dtype or --quantize"
        ids = " ".join(dict.fromkeys(each.job.number for each in clashing))
        raise UserError(
            f"{out} has jobs in the queue with a different {what}. "
            f"Wait for them, cancel them with `scancel {ids}`, or choose another --out."
        )


def _as_on_a_compute_node(settings: RunSettings) -> RunSettings:
    """Here, with no GPU, "auto" means transformers, which would refuse --tensor-parallel."""
    needs_vllm = settings.backend == "auto" and settings.tensor_parallel > 1
    return settings.model_copy(update={"backend": "vllm"}) if needs_vllm else settings

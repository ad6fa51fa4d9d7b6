"""What a run would do, found without loading any weights."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from prefladder.config.ladders import Checkpoint
from prefladder.errors import UserError, abridge
from prefladder.models.backends.served.model import Route, ServedModel
from prefladder.models.backends.settings import RunSettings
from prefladder.models.weights.sources import Sources
from prefladder.runs.execution import costs, room_needed
from prefladder.runs.freezing import prepare
from prefladder.runs.local import LocalCheckpoint
from prefladder.runs.preparation import Preparation, for_each
from prefladder.runs.requests import Shard, in_prefix_order
from prefladder.runs.runner import Runner
from prefladder.runs.served import ServedCheckpoint
from prefladder.runs.store import pace
from prefladder.study.design import Design
from prefladder.study.trial import Request, Trial

# For estimates only: a server's tokenizer is not at hand.
_CHARACTERS_PER_TOKEN = 4


@dataclass(frozen=True)
class Estimate:
    """The size of a checkpoint's work. None is unknown, or does not apply."""

    tokens: int
    longest: int
    context: int | None
    # The rest is for the missing prompts only. Each shared prefix counts once towards the flops.
    flops: float | None = None
    download_bytes: int | None = None
    provider: str | None = None
    # In dollars: for the prompts alone, and if every reply used its whole budget.
    cost: tuple[float, float] | None = None


@dataclass(frozen=True)
class CheckpointPlan:
    name: str
    prompts: int
    done: int
    estimate: Estimate


@dataclass(frozen=True)
class Plan:
    design: Design
    checkpoints: list[CheckpointPlan]
    # The first request of each format and system prompt, and the checkpoint that it was rendered for.
    examples: dict[tuple[str, str | None], tuple[str, Request]]
    problems: list[str]
    notes: list[str]

    def trial_counts(self) -> pd.DataFrame:
        """Per experiment, its trials and its controls, for one checkpoint in one format."""
        trials = self.design.trial_table()
        counts = pd.crosstab(
            trials["experiment"],
            trials["role"].where(trials["role"].isin(["control", "familiarity"]), "item"),
        )
        return counts.reindex(index=list(self.design.materials), columns=["item", "control"], fill_value=0)

    def further_choices(self) -> dict[tuple[str, str], list[Trial]]:
        """By experiment and role, the trials with labels that are neither items nor controls."""
        found = defaultdict(list)
        for trial in self.design.trials:
            if trial.role not in ("item", "control") and trial.frame and trial.frame.labels:
                found[trial.experiment, trial.role].append(trial)
        return found


def make_plan(design: Design, out: Path, settings: RunSettings, reuse: Sequence[Path] = ()) -> Plan:
    problems = []
    try:
        preparation = prepare(design, out)
    except UserError as error:
        # Trials can still be counted, and the other checkpoints checked.
        problems = str(error).split("\n")
        preparation = Preparation(design, Sources(None))
    runner = Runner(preparation, out, settings, Shard(), reuse)
    plans: list[CheckpointPlan] = []
    examples: dict[tuple[str, str | None], tuple[str, Request]] = {}

    def plan_one(checkpoint: Checkpoint) -> None:
        requests = preparation.requests(checkpoint)
        for request in requests:
            if frame := request.trial.frame:
                examples.setdefault((request.format, frame.system), (checkpoint.name, request))
        plans.append(_plan_checkpoint(runner, checkpoint, requests))
        runner.check([checkpoint.name])

    problems += for_each(
        (each for each in design.ladder.checkpoints if each.name not in runner.deleted), plan_one
    )
    try:
        runner.check_judge()
    except UserError as error:
        problems.append(str(error))
    notes = runner.reuse.summary("Would reuse")
    if runner.deleted:
        notes.append(f"These were deleted, and keep the records that they have: {abridge(runner.deleted)}.")
    return Plan(preparation.design, plans, examples, list(dict.fromkeys(problems)), notes)


def _plan_checkpoint(runner: Runner, checkpoint: Checkpoint, requests: list[Request]) -> CheckpointPlan:
    recording = runner.recording(checkpoint)
    distinct, finished = in_prefix_order(requests), recording.finished_keys()
    missing = [request for request in distinct if request.key not in finished]
    if isinstance(runnable := recording.runnable(), LocalCheckpoint):
        estimate = _local_estimate(runnable, distinct, missing)
    else:
        estimate = _served_estimate(runnable, distinct, missing)
    return CheckpointPlan(checkpoint.name, len(distinct), len(distinct) - len(missing), estimate)


def _local_estimate(local: LocalCheckpoint, requests: list[Request], missing: list[Request]) -> Estimate:
    size, download = pace.parameters(local.files.config), None
    # Offline, the size is unknown, which is no fault of the plan.
    with suppress(UserError):
        download = sum(source.download_size() for source in local.files.weights)
    return Estimate(
        tokens=sum(len(request.prompt.tokens) for request in requests),
        longest=max(map(room_needed, requests), default=0),
        context=local.context,
        flops=size and 2.0 * size * sum(costs(missing, local.context)),
        download_bytes=download,
    )


def _served_estimate(served: ServedCheckpoint, requests: list[Request], missing: list[Request]) -> Estimate:
    model = ServedModel(served.checkpoint, Route())
    # Without a key or a network the prompts can still be counted. `check` gives the cause.
    with suppress(UserError):
        model = served.model
    prompts = sum(map(_length, missing))
    replies = sum(
        model.budget(each.prompt, each.trial.sampling.max_tokens if each.trial.sampling else None)
        for each in missing
    )
    return Estimate(
        tokens=sum(map(_length, requests)),
        longest=max(map(_length, requests), default=0),
        context=model.context,
        provider=model.route.provider,
        cost=(model.price.of(prompts, 0), model.price.of(prompts, replies)) if model.price else None,
    )


def _length(request: Request) -> int:
    return len(request.prompt.text) // _CHARACTERS_PER_TOKEN

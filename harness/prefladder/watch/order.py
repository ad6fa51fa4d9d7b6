"""What a watch was asked to do, and when it is over."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from prefladder.errors import UserError
from prefladder.runs import invocation
from prefladder.runs.looks import is_last_step
from prefladder.study.sweeps import Admits
from prefladder.watch.saves import Saves, fault, saved_at

# Touched in the run folder to say that training is over.
OVER = "training-over"
# Longer than nearly any gap between saves. A watch that ends early loses the steps that are then deleted.
_QUIET_MINUTES = 360.0


def tracker_arguments(log_to: Sequence[str], log_prompts: bool) -> list[str]:
    return [*(f"--log-to={each}" for each in log_to), *["--log-prompts"] * log_prompts]


@dataclass(frozen=True)
class Order:
    models: Sequence[str]
    study: str | None
    prompts: invocation.Prompts
    checkpoints: Path | None
    out: Path | None
    reuse: Sequence[Path] = ()
    log_to: Sequence[str] = ()
    log_prompts: bool = False
    quiet_minutes: float | None = None
    # No earlier sign of training's end counts. A process that carries on a watch is given the first one's.
    since: float = field(default_factory=time.time)

    def __post_init__(self) -> None:
        if not self.patience > 0:
            raise UserError(f"quiet-minutes: give a number above 0, not {self.quiet_minutes}.")

    @property
    def patience(self) -> float:
        """In minutes."""
        return _QUIET_MINUTES if self.quiet_minutes is None else self.quiet_minutes

    def read(self, admits: Admits | None = None) -> invocation.Invocation:
        *earlier, last = self.models
        # Until it exists, a folder such as out/dpo reads like a Hub id.
        models: list[str | Path] = [*earlier, Path(last) if earlier else last]
        return invocation.read(models, self.study, self.prompts, self.checkpoints, self.out, admits)

    def read_while_training(self) -> invocation.Invocation:
        """With the steps that are whole. If one is deleted meanwhile, that is no fault in the input."""
        whole: set[Path] = set()

        def admits(step: Path) -> bool:
            if step.is_dir() and not fault(step):
                whole.add(step)
            return step in whole

        try:
            given = self.read(admits)
        except (UserError, OSError):
            if any(map(fault, whole)):
                return self.read_while_training()
            raise
        if not given.trainers or given.ladder.checkpoints[0].steps:
            raise UserError(
                "--watch needs the starting model and then the trainer's output folder: as in "
                "`./start ./trainer`, or in a ladder whose 'steps' are that folder's."
            )
        return given

    def arguments(self, out: Path) -> list[str]:
        """Those of `prefladder run` that carry on this watch, from the same working directory."""
        prompts = self.prompts
        options = [
            *{"out": out.absolute(), "study": self.study, "checkpoints": self.checkpoints}.items(),
            *{"items": prompts.items, "topics": prompts.topics}.items(),
            *(("column", f"{name}={header}") for name, header in prompts.columns.items()),
            *(("reuse", each) for each in self.reuse),
            *{"quiet-minutes": self.quiet_minutes, "since": self.since}.items(),
        ]
        words = [f"--{name}={value}" for name, value in options if value is not None]
        words += ["--no-replies"] * (not prompts.replies)
        return [*self.models, "--watch", *words, *tracker_arguments(self.log_to, self.log_prompts)]

    def is_told_to_end(self, out: Path) -> bool:
        return (out / OVER).exists() and (out / OVER).stat().st_mtime >= self.since

    def ending(self, out: Path, saves: Saves) -> str | None:
        """Why no further step is to be waited for, or None."""
        if self.is_told_to_end(out):
            return "Training is over."
        times = {step: saved_at(each) for step, each in saves.whole.items()}
        newest = [
            max((step for step in times if step.parent == folder), key=times.__getitem__, default=None)
            for folder in saves.trainers
        ]
        if all(step and times[step] >= self.since and is_last_step(step) for step in newest):
            return "Training has reached its last step."
        if time.time() - max([self.since, *times.values()]) > 60 * self.patience:
            return f"Nothing has been saved for {self.patience:g} minutes."
        return None

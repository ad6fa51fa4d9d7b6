"""Scoring one checkpoint after another on one engine, while steps come, change and go."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from prefladder.config.indices import with_indices
from prefladder.config.ladders import Checkpoint, Ladder
from prefladder.errors import UserError
from prefladder.models.backends.settings import RunSettings
from prefladder.models.backends.slot import EngineSlot
from prefladder.models.backends.weight_files import is_deleted
from prefladder.progress import notice
from prefladder.runs.failures import describe
from prefladder.runs.freezing import freeze, prepare
from prefladder.runs.invocation import Invocation
from prefladder.runs.preparation import unfitted
from prefladder.runs.requests import Shard
from prefladder.runs.runner import Runner
from prefladder.runs.store.folder import RunFolder
from prefladder.runs.workflow import held_design
from prefladder.study.design import Design
from prefladder.study.sweeps import Admits, expand_sweeps
from prefladder.watch.saves import Saves, Stamp, stamp


class Scorer:
    """The folder's ladder has only the steps with all their records, and the one that is being scored.

    A sweep is tested at its last step, so one there with few records or none would spoil the others.
    """

    def __init__(self, given: Invocation, settings: RunSettings, reuse: Sequence[Path]) -> None:
        self._folder, self._settings, self._reuse = RunFolder(given.out), settings, reuse
        self._ladder, self._design, self._slot = given.ladder, given.design, EngineSlot()
        # The state of each weight file that the engine may hold.
        self._in_use: dict[Path, tuple[int, ...]] = {}
        # Each checkpoint that was tried, with its weights as they were then.
        self._tried: dict[str, Stamp] = {}
        self._failed: dict[str, Checkpoint] = {}

    @property
    def failed(self) -> list[str]:
        """Those that could still be scored."""
        return [name for name, each in self._failed.items() if not _is_gone(each)]

    def begin(self, given: Invocation) -> None:
        """Raises UserError for bad input. Whatever has failed is tried again."""
        self._adopt(given.design)
        self._ladder, named = given.ladder, [each.name for each in given.ladder.checkpoints if not each.steps]
        for name in (*named, *self._failed):
            self._tried.pop(name, None)
        self._forget_unfinished([each for each in self._with(None).checkpoints if each.sweep])
        runner = self._runner(None)
        # A final save is no part of the input, and may fail like a step.
        runner.check(runner.preparation.design.ladder.names[:1])
        runner.check_judge()
        # Or an old step would be noted as the latest of its sweep.
        if not ((held := held_design(self._folder)) and self._is_like(held)):
            self._freeze(runner)

    def settle(self) -> None:
        """Takes out of the folder's ladder a step that failed, or whose scoring was cut short."""
        self._adopt(unfitted(self._folder.design()))
        self._freeze(self._runner(None))

    def due(self, saves: Saves) -> list[Checkpoint]:
        """The start and any other that is no step, and then the steps from the newest to the oldest."""
        every = self._expanded(self._ladder, saves.whole.__contains__).checkpoints
        steps = [each for each in every if each.sweep and each.saved_as.parent in saves.trainers]
        # Of several trainers, none waits for another's backlog.
        age = {each.name: sum(e.sweep == each.sweep for e in steps[n:]) for n, each in enumerate(steps)}
        there = (e for e in every if (e.saved_as in saves.whole if e.name in age else not _is_gone(e)))
        due = (each for each in there if self._tried.get(each.name) != _stamp(each))
        return sorted(due, key=lambda each: age.get(each.name, 0))

    def score_first(self, due: Sequence[Checkpoint]) -> bool:
        """Returns whether it gained records, and now has them all."""
        # The start has further trials once it has a child, so it is scored beside the next step.
        checkpoint, step = due[0], next((each for each in due if each.sweep), None)
        name, saved, lacked, is_done = checkpoint.name, _stamp(checkpoint), False, False
        # An engine knows its weights only by their path.
        if any(self._in_use.get(path, state) != state for path, state in saved.items()):
            self.release()
        # `extend --topic` may have added themes.
        self._adopt(unfitted(self._folder.design()))
        self._tried[name] = saved
        self._failed.pop(name, None)
        try:
            runner = self._runner(step)
            pending = runner.check([name])
            lacked = any(runner.recording(each).lacks_records() for each in pending)
            self._freeze(runner)
            runner.copy_reusable(pending)
            is_done = runner.run(pending)
        except (UserError, OSError) as error:
            if not _is_gone(checkpoint):
                notice(f"{name} failed: {describe(error)}")
        if not is_done:
            self.release()
            self._failed[name] = checkpoint
            if checkpoint.sweep and self._forget_unfinished([checkpoint]) and _is_gone(checkpoint):
                notice(f"{name} was deleted before it could be scored, and is left out.")
        if self._design.annotates and (
            self._design.judge or any(e.features for e in self._design.materials.values())
        ):
            # A judge needs the memory.
            self.release()
        return lacked and is_done

    def release(self) -> None:
        self._slot.release()
        self._in_use.clear()

    def _is_like(self, design: Design) -> bool:
        return design.changed(ladder=self._design.ladder).content == self._design.content

    def _adopt(self, design: Design) -> None:
        if not self._is_like(design):
            self._design = design
            self._tried.clear()

    def _with(self, step: Checkpoint | None) -> Ladder:
        """The steps that have records, and this one."""
        entries = (
            each.model_copy(update={"every": 1}) if each.saved_as.is_absolute() else each
            for each in self._ladder.checkpoints
        )
        ladder = self._ladder.model_copy(update={"checkpoints": tuple(entries)})
        return self._expanded(ladder, lambda folder: step is not None and folder == step.saved_as)

    def _expanded(self, ladder: Ladder, admits: Admits) -> Ladder:
        return with_indices(expand_sweeps(ladder, replace(self._folder.scored(), admits=admits)))

    def _runner(self, step: Checkpoint | None) -> Runner:
        preparation = prepare(self._design.changed(ladder=self._with(step)), self._folder.path)
        preparation = replace(preparation, stamps=self._in_use)
        return Runner(preparation, self._folder.path, self._settings, Shard(), self._reuse, self._slot)

    def _freeze(self, runner: Runner) -> None:
        freeze(runner.preparation, unfitted(runner.preparation.design), self._folder.path)

    def _forget_unfinished(self, steps: Sequence[Checkpoint]) -> bool:
        """Returns whether there was any. Its records stay on disk, and count again if it is scored.

        A step that was finished before the study grew is not among them.
        """
        bindings, studies, found = self._folder.bindings(), self._folder.asked_keys(), False
        for each in steps:
            keys = self._folder.finished_keys(bindings[each.name]) if each.name in bindings else set()
            if not any(asked <= keys for asked in studies):
                self._folder.discard_binding(each.name)
                found = True
        return found


def _stamp(checkpoint: Checkpoint) -> Stamp:
    return stamp(folder) if (folder := checkpoint.saved_as).is_absolute() else {}


def _is_gone(checkpoint: Checkpoint) -> bool:
    return is_deleted(checkpoint.adapter or checkpoint.model)

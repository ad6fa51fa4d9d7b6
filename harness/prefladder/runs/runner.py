"""Running what a folder is missing."""

from collections.abc import Sequence
from pathlib import Path

from prefladder.config.ladders import Checkpoint
from prefladder.models.backends.served.model import Server
from prefladder.models.backends.settings import RunSettings
from prefladder.models.backends.slot import EngineSlot
from prefladder.models.weights.files import about, base_name, is_its_base, locate
from prefladder.models.weights.sources import Source, Sources
from prefladder.progress import notice
from prefladder.runs.failures import Failure, explain
from prefladder.runs.fetch import judge_of
from prefladder.runs.freezing import freeze, prepare
from prefladder.runs.preparation import Preparation, for_each
from prefladder.runs.recording import Recording
from prefladder.runs.requests import Shard
from prefladder.runs.reuse import Reuse
from prefladder.runs.served import Routes
from prefladder.runs.store import activity
from prefladder.runs.store.folder import RunFolder
from prefladder.runs.store.reader import read_progress
from prefladder.study.design import Design, raise_together


def run(
    design: Design,
    out: Path,
    settings: RunSettings,
    only: Sequence[str],
    shard: Shard,
    reuse: Sequence[Path] = (),
) -> bool:
    """Returns whether all that was asked for is done. Bad input raises before anything is written."""
    runner = Runner(prepare(design, out), out, settings, shard, reuse)
    pending = runner.check(only)
    if shard.count == 1 and any(runner.recording(each).lacks_records() for each in pending):
        runner.check_judge()
    freeze(runner.preparation, design, out)
    runner.copy_reusable(pending)
    return runner.run(pending) & runner.report_deleted(only)


def resume(out: Path, settings: RunSettings, only: Sequence[str], shard: Shard) -> bool:
    """Runs the design that the folder holds, whatever has become of the files that it came from."""
    folder = RunFolder(out)
    folder.discard_damaged_locks()
    runner = Runner(Preparation(folder.design(), Sources(folder.locks)), out, settings, shard)
    return runner.run(runner.check(only)) & runner.report_deleted(only)


class Runner:
    def __init__(
        self,
        preparation: Preparation,
        out: Path,
        settings: RunSettings,
        shard: Shard,
        reuse: Sequence[Path] = (),
        slot: EngineSlot | None = None,
    ) -> None:
        """A `slot` keeps its engine for the caller, who releases it."""
        self.preparation = preparation
        self._design, self._sources = preparation.design, preparation.sources
        self._folder, self._settings, self._shard = RunFolder(out), settings, shard
        self._slot, self._is_lent = slot or EngineSlot(), slot is not None
        self._routes = Routes(self._folder.locks)
        self.reuse = Reuse(reuse)
        # They keep the records that they have, and nothing more is asked of them.
        self.deleted = self._folder.deleted(self._design.ladder)
        self._bases_checked: set[tuple[Source, str]] = set()

    def check(self, only: Sequence[str]) -> list[Checkpoint]:
        """The checkpoints with work left. One that is finished costs no tokenising."""
        pending, lacking = [], []

        def check_one(checkpoint: Checkpoint) -> None:
            if checkpoint.name in self.deleted or (recording := self.recording(checkpoint)).is_finished():
                return
            if not checkpoint.served:
                self._check_base(checkpoint)
            # Records that only have to be tied to the design need no back end, key or sandbox.
            if recording.lacks_records():
                recording.check()
                lacking.append(checkpoint)
            elif not checkpoint.served:
                recording.check_kept()
            pending.append(checkpoint)

        raise_together(for_each(self._design.chosen(only), check_one))
        for experiment in self._design.study.experiments if lacking else ():
            experiment.check_ready()
        return pending

    def _check_base(self, checkpoint: Checkpoint) -> None:
        """Once for all the steps of a sweep."""
        files = locate(checkpoint, self._sources)
        if files.adapter is None or (both := (files.model, base_name(files.adapter))) in self._bases_checked:
            return
        self._bases_checked.add(both)
        if not is_its_base(files.model, files.adapter, self._sources):
            notice(
                f"Warning: {checkpoint.name}: its adapter was trained on '{both[1]}', and is put on "
                f"'{files.model.name}'. Unless those are the same weights, correct its 'model'."
            )

    def copy_reusable(self, pending: Sequence[Checkpoint]) -> None:
        for each in pending if self.reuse else ():
            self.recording(each).set_aside_outdated()
            self.recording(each).copy_reusable()
        for line in self.reuse.summary("Reused"):
            notice(line)

    def report_deleted(self, only: Sequence[str]) -> bool:
        """Names the deleted checkpoints that lack records, and returns whether there is none."""
        if not (names := [each.name for each in self._design.chosen(only) if each.name in self.deleted]):
            return True
        progress = read_progress(self._folder.path).set_index("checkpoint").loc[names].query("done < total")
        for name, done, total in progress[["done", "total"]].itertuples():
            signs = self._folder.activity(name)
            is_step = self._design.ladder.checkpoint(name).sweep
            fix = f"delete {signs.parent}" if is_step else "take it out of the ladder"
            cause = (
                f"{self.deleted[name]} was deleted with {done:,} of its {total:,} trials scored. Restore it; "
                f"or, to go on without it, {fix}. If it or the run folder was moved, repeat `prefladder run`."
            )
            activity.record_failure(signs / self._shard.sign, cause)
            notice(f"{name} is incomplete: {cause}")
        return progress.empty

    def check_judge(self) -> None:
        """Now, and not after the hours that the records take."""
        if judge := judge_of(self._design):
            with about(judge):
                if judge.served:
                    Server.of(judge)
                else:
                    locate(judge, self._sources)

    def recording(self, checkpoint: Checkpoint) -> Recording:
        return Recording(
            checkpoint, self.preparation, self._folder, self._settings, self._slot, self._routes, self.reuse
        )

    def run(self, pending: Sequence[Checkpoint]) -> bool:
        self._sources.lock()
        for each in self._design.ladder.checkpoints:
            recording = self.recording(each)
            # This command's back end and precision are not meant for a checkpoint that it does not run.
            if each in pending or recording.has_other_weights():
                recording.set_aside_outdated()
        try:
            succeeded = [self._attempt(each, pending[n + 1 :]) for n, each in enumerate(pending)]
        finally:
            if not self._is_lent:
                self._slot.release()
        return all(succeeded)

    def _attempt(self, checkpoint: Checkpoint, later: Sequence[Checkpoint]) -> bool:
        sign = self._folder.activity(checkpoint.name) / self._shard.sign
        try:
            with activity.working(sign):
                self.recording(checkpoint).run(self._shard, later, sign)
            return True
        except Exception as error:  # Whatever stops one checkpoint, the others may still run.
            failure = Failure.of(error, explain(error, self._settings, checkpoint), self._design)
        # Out here the traceback no longer keeps the failed model's memory alive.
        self._slot.release()
        message = failure.cause
        try:
            message = failure.record(sign)
        finally:  # The disk may be full.
            notice(f"{checkpoint.name} failed: {message}")
        return False

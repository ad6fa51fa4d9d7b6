"""Opening a checkpoint as a judge, and doing all the labelling that a study asks for."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from prefladder.config.ladders import Ladder
from prefladder.errors import BackendError, UserError
from prefladder.models.backends.settings import RunSettings
from prefladder.models.prompting.renderer import TokenRenderer
from prefladder.models.weights.files import about, make_renderer
from prefladder.models.weights.sources import Sources
from prefladder.progress import notice
from prefladder.runs.failures import Failure, describe
from prefladder.runs.judge.calls import StoredCalls
from prefladder.runs.judge.judge import Judge
from prefladder.runs.judge.labeller import labellers
from prefladder.runs.judge.local import LocalJudge
from prefladder.runs.judge.served import ServedJudge
from prefladder.runs.local import LocalCheckpoint
from prefladder.runs.served import Routes, ServedCheckpoint
from prefladder.runs.store import activity
from prefladder.runs.store.folder import RunFolder
from prefladder.runs.store.reader import open_run
from prefladder.study.catalog import find_judge
from prefladder.study.design import Design


@contextmanager
def open_judge(
    reference: str, folder: Path, settings: RunSettings, checkpoints: Path | None = None
) -> Iterator[Judge]:
    """`reference` is LADDER/CHECKPOINT. Its calls are stored under `folder`."""
    ladder = find_judge(reference, checkpoints)
    with judge_from(ladder, reference.partition("/")[2], RunFolder(folder), settings) as judge:
        yield judge


@contextmanager
def judge_from(given: Ladder, name: str, folder: RunFolder, settings: RunSettings) -> Iterator[Judge]:
    # A label is read from the first tokens of the reply, and a study's system prompt is no part of the job.
    checkpoint = given.checkpoint(name).model_copy(update={"thinking": "closed"})
    ladder, title = given.model_copy(update={"system": None}), f"{given.name}/{name}"
    if checkpoint.served:
        served = ServedCheckpoint(checkpoint, Routes(folder.locks), settings)
        with about(checkpoint):
            store = folder.judge_calls / served.provenance().digest
        with StoredCalls(title, store, served) as calls:
            yield ServedJudge(title, calls, served.model)
        return

    sources, chats = Sources(folder.locks), "chat" in checkpoint.allowed_formats
    renderer = make_renderer(ladder, checkpoint, sources, chats)
    assert isinstance(renderer, TokenRenderer)
    labelled, measured = folder.judge_provenance(title), folder.binding(given, given.checkpoint(name))
    earlier = labelled or (measured.provenance if measured else None)
    local = LocalCheckpoint(checkpoint, sources, settings, earlier)
    sources.lock()
    made = local.provenance()
    if labelled and labelled.digest != made.digest:
        notice(f"{title}: its weights, back end or precision have changed, so it labels everything afresh.")
    if labelled != made:
        # Checked only now: stored calls can be read on a machine that lacks their back end.
        local.check()
        folder.save_judge_provenance(title, made)
    try:
        with StoredCalls(title, folder.judge_calls / made.digest, local) as calls:
            yield LocalJudge(title, calls, renderer, "chat" if chats else "plain")
    finally:
        local.slot.release()


def annotate_run(path: Path, settings: RunSettings) -> None:
    """Labels what the folder holds so far. Labels that were made before cost nothing."""
    folder = RunFolder(path)
    design = folder.design()
    folder.discard_damaged_locks()
    activity.forget(folder.labelling)
    try:
        _annotate(folder, design, settings)
    except Exception as error:
        message = Failure.of(error, describe(error), design).record(folder.labelling)
        if isinstance(error, UserError | OSError):
            raise
        raise BackendError(message) from None


def _annotate(folder: RunFolder, design: Design, settings: RunSettings) -> None:
    run = open_run(folder.path)

    def open_judge(checkpoint: str | None) -> AbstractContextManager[Judge]:
        if checkpoint:
            return judge_from(design.ladder, checkpoint, folder, settings)
        assert design.judge and design.study.judge
        return judge_from(design.judge, design.study.judge.partition("/")[2], folder, settings)

    for labeller in labellers(design.study):
        for name, table in labeller.annotate(run, open_judge).items():
            folder.save_annotations(name, table)

"""A whole run, as the command line and the Python API both do it: the records, and then their labels."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from prefladder.config.files import validate
from prefladder.errors import UserError
from prefladder.models.backends.settings import RunSettings
from prefladder.progress import notice
from prefladder.runs import runner
from prefladder.runs.failures import describe
from prefladder.runs.freezing import follow_moves
from prefladder.runs.judge.labeller import labellers
from prefladder.runs.judge.labelling import annotate_run
from prefladder.runs.preparation import unfitted
from prefladder.runs.requests import Shard
from prefladder.runs.store.folder import RunFolder
from prefladder.runs.store.records import Damaged
from prefladder.study.catalog import (
    as_in_a_file,
    find_ladder,
    find_study,
    given_ladder,
    names_a_file,
    shipped_studies,
    without_scratch,
)
from prefladder.study.design import Design, default_out, make_design
from prefladder.study.growth import grown, replaced, shrunk
from prefladder.study.over_items import OverItems
from prefladder.study.resuming import continued, with_shipped_study
from prefladder.study.study import Study


def read_design(
    ladder: str | Path | Mapping[str, Any],
    study: str | Path | Mapping[str, Any],
    checkpoints: Path | None,
    out: Path | None = None,
) -> Design:
    """Each of the first two is a name, a file, or the keys that it has in a file."""
    with TemporaryDirectory() as temporary:
        scratch = Path(temporary).resolve()
        if isinstance(study, Mapping):
            chosen = validate({"name": "study", **as_in_a_file(study, scratch)}, Study, "study", Path.cwd())
        else:
            chosen = find_study(study)
        if isinstance(ladder, Mapping):
            found = given_ladder(as_in_a_file(ladder, scratch))
        else:
            found = find_ladder(ladder, checkpoints)
            # The study's judge may be one of the file's checkpoints.
            checkpoints = checkpoints or (Path(ladder) if names_a_file(ladder) else None)
        folder = RunFolder(out or default_out(found, chosen))
        follow_moves(folder, found)
        try:
            design = make_design(found, chosen, checkpoints, folder.scored(), _held(folder), folder.locks)
            with suppress(Damaged):
                if manifest := folder.manifest():
                    # Format 1 does not say whether `extend` made its later designs.
                    older = [unfitted(each) for each in folder.designs() if each.digest != manifest.design]
                    is_unsure = manifest.format_version == 1 and bool(older)
                    held = unfitted(folder.design())
                    kept = with_shipped_study(held, design) if str(study) in shipped_studies() else None
                    design = kept or continued(held, design, chosen, older, is_unsure)
                    for note in shrunk(folder.design(), design):
                        notice(note)
        except UserError as error:
            raise UserError(without_scratch(str(error), scratch)) from error
    experiments = tuple(
        each.model_copy(update={"items": without_scratch(each.items, scratch)})
        if isinstance(each, OverItems)
        else each
        for each in design.study.experiments
    )
    design = design.changed(study=design.study.model_copy(update={"experiments": experiments}))
    for labeller in labellers(design.study):
        labeller.check(design)
    return design


def _held(folder: RunFolder) -> Design | None:
    with suppress(Damaged):
        return unfitted(folder.design()) if folder.manifest() else None
    return None


def run(
    design: Design,
    out: Path,
    settings: RunSettings,
    only: Sequence[str],
    shard: Shard,
    reuse: Sequence[Path] = (),
) -> bool:
    """Returns whether all that was asked for is done."""
    succeeded = runner.run(design, out, settings, only, shard, reuse)
    # Shards run side by side, and none of them has all that is to be labelled.
    if not design.annotates or shard.count > 1:
        return succeeded
    try:
        annotate_run(out, settings)
    except Exception as error:  # The records are still worth a comparison and a report.
        notice(f"Labelling failed: {describe(error)}")
        return False
    return succeeded


def extension(
    out: Path, settings: RunSettings, blocks: int | None, wordings: int | None, experiment: str | None
) -> tuple[Design, RunSettings]:
    """The folder's own design with more items or wordings, and the settings to run it with.

    Another back end or precision would start afresh, so settings left at their default are the records'.
    """
    folder = RunFolder(out)
    held = unfitted(folder.design())
    design = grown(held, blocks, wordings, experiment)
    if design.content == held.content:
        notice("The run already has that many, so only what it is missing is run.")
    for note in replaced(held, design):
        notice(note)
    bindings = (folder.binding(design.ladder, each) for each in design.ladder.checkpoints if not each.served)
    made, unset = [each.provenance for each in bindings if each], RunSettings()
    for key in ("backend", "dtype", "quantize", "engine_options"):
        used = [getattr(each, key) for each in made]
        if used and used.count(used[0]) == len(used) and getattr(settings, key) == getattr(unset, key):
            settings = settings.model_copy(update={key: used[0]})
    return design, settings

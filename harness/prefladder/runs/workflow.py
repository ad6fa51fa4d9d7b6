"""A whole run, as the command line and the Python API both do it: the records, and then their labels."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from prefladder.config.files import validate
from prefladder.errors import UserError, abridge
from prefladder.models.backends.settings import RunSettings
from prefladder.models.weights.sources import Sources
from prefladder.progress import notice
from prefladder.runs import runner
from prefladder.runs.failures import describe
from prefladder.runs.freezing import follow_moves
from prefladder.runs.judge.labeller import labellers
from prefladder.runs.judge.labelling import annotate_run
from prefladder.runs.preparation import unfitted
from prefladder.runs.requests import Shard
from prefladder.runs.store.folder import RunFolder
from prefladder.runs.store.reader import read_progress
from prefladder.runs.store.records import Damaged
from prefladder.study.catalog import (
    as_in_a_file,
    find_ladder,
    find_study,
    given_ladder,
    kept_frame,
    names_a_file,
    shipped_studies,
    without_scratch,
)
from prefladder.study.design import Design, default_out, make_design
from prefladder.study.growth import grown, replaced, shrunk
from prefladder.study.over_items import OverItems
from prefladder.study.resuming import continued, with_shipped_study
from prefladder.study.study import Study
from prefladder.study.sweeps import Admits
from prefladder.study.themes import awaits_follow_up, with_named_themes


def read_design(
    ladder: str | Path | Mapping[str, Any],
    study: str | Path | Mapping[str, Any],
    checkpoints: Path | None,
    out: Path | None = None,
    admits: Admits | None = None,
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
            scored = replace(folder.scored(), admits=admits)
            design = make_design(found, chosen, checkpoints, scored, held_design(folder), folder.locks)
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
            each.model_copy(
                update={"items": (kept_frame if each.log else without_scratch)(each.items, scratch)}
            )
            if isinstance(each, OverItems)
            else each
            for each in design.study.experiments
        )
    design = design.changed(study=design.study.model_copy(update={"experiments": experiments}))
    for labeller in labellers(design.study):
        labeller.check(design)
    return design


def held_design(folder: RunFolder) -> Design | None:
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
    return succeeded & (not design.annotates or shard.count > 1 or label(out, settings))


def label(out: Path, settings: RunSettings) -> bool:
    try:
        annotate_run(out, settings)
    except Exception as error:  # The records are still worth a comparison and a report.
        notice(f"Labelling failed: {describe(error)}")
        return False
    return True


def extension(
    out: Path, blocks: int | None, wordings: int | None, experiment: str | None, topics: Sequence[str]
) -> Design:
    """The folder's own design with more items, wordings or themes."""
    folder = RunFolder(out)
    design = held = unfitted(folder.design())
    if blocks or wordings:
        design = grown(design, blocks, wordings, experiment, folder.locks)
    if topics:
        design = with_named_themes(design, Sources(folder.locks), topics)
    if design.content != held.content and (deleted := folder.deleted(held.ladder)):
        raise UserError(
            f"The weights of {abridge(deleted, 3)} are gone, so asking more would leave this run unfinished "
            f"for good. Run the checkpoints that remain into a new --out with --reuse {out}, and extend "
            "that. If the weights or the run folder were only moved, repeat `prefladder run` first."
        )
    if design.content == held.content and (blocks or wordings or topics):
        notice("The run already has that, so only what it is missing is run.")
    for note in replaced(held, design):
        notice(note)
    return design


def require_first_round(out: Path) -> None:
    """Or the one job that follows up would take on all the work that others failed to do."""
    progress = read_progress(out)
    if awaits_follow_up(RunFolder(out).design()) and len(left := progress.query("done < total")):
        raise UserError(f"The follow-up round comes once {abridge(left['checkpoint'])} has all its records.")


def as_before(out: Path, settings: RunSettings) -> RunSettings:
    """Another back end or precision would start afresh, so settings at their default are the records'."""
    folder = RunFolder(out)
    design = folder.design()
    bindings = (folder.binding(design.ladder, each) for each in design.ladder.checkpoints if not each.served)
    made, unset = [each.provenance for each in bindings if each], RunSettings()
    for key in ("backend", "dtype", "quantize", "engine_options"):
        used = [getattr(each, key) for each in made]
        if used and used.count(used[0]) == len(used) and getattr(settings, key) == getattr(unset, key):
            settings = settings.model_copy(update={key: used[0]})
    return settings

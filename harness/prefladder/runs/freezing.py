"""Bringing the design that a user's files give together with the one that a run folder holds."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import cache
from itertools import filterfalse
from pathlib import Path

import pandas as pd

from prefladder.atomic import write_text
from prefladder.config.ladders import Checkpoint, Ladder
from prefladder.digest import digest
from prefladder.errors import UserError
from prefladder.models.backends.weight_files import is_deleted
from prefladder.models.weights.files import locate
from prefladder.models.weights.sources import Sources
from prefladder.progress import notice
from prefladder.runs.looks import note_looks
from prefladder.runs.preparation import Preparation, fit_to_ladder, fitting_inputs, unfitted
from prefladder.runs.store.activity import claiming
from prefladder.runs.store.folder import FORMAT_VERSION, Binding, Manifest, RunFolder, definition
from prefladder.runs.store.records import Damaged
from prefladder.study.design import Design
from prefladder.study.sample import is_in_theme
from prefladder.study.trial import Trial


def claim(design: Design, out: Path) -> AbstractContextManager[None]:
    """Refuses if another study is being run into the folder. A sweep that has gained steps is no other."""
    entries = {
        each.sweep or each.name: _trained(each) if each.sweep else definition(design.ladder, each)
        for each in design.ladder.checkpoints
    }
    # Nor is a run that has gained themes.
    plain = {
        name: each.model_copy(update={"items": tuple(filterfalse(is_in_theme, each.items)), "traffic": None})
        for name, each in unfitted(design).materials.items()
    }
    study, materials = _substance(design.changed(materials=plain, skipped={}))[:2]
    return claiming(out, digest(study, materials, entries, [design.ladder.system]))


def prepare(design: Design, out: Path) -> Preparation:
    """Fits a design to its ladder, or takes it from the folder if that has been done."""
    folder = RunFolder(out)
    held, sources = _held(folder), Sources(folder.locks)
    folder.discard_damaged_locks()
    deleted = folder.deleted(design.ladder)
    if held is None:
        return Preparation(fit_to_ladder(design, sources, deleted), sources)
    manifest, stored = held
    now = [definition(design.ladder, each) for each in design.ladder.checkpoints]
    holds_all = all(definition(stored.ladder, each) in now for each in stored.ladder.checkpoints)
    if stored.ladder.name != design.ladder.name and not holds_all:
        raise UserError(
            f"{out} holds a run of '{stored.ladder.name}'. Give '{design.ladder.name}' its own --out."
        )
    is_same = unfitted(stored).content == design.content
    # A checkpoint that is not on this machine must not hold back those that are.
    if is_same and fitting_inputs(design, sources) in (manifest.fitting, None):
        return Preparation(stored, sources)
    fitted = fit_to_ladder(design, sources, deleted)
    return Preparation(stored if fitted.content == stored.content else fitted, sources)


def freeze(preparation: Preparation, given: Design, out: Path) -> None:
    """Makes this the folder's design, and locks its commits."""
    folder, design = RunFolder(out), preparation.design
    earlier, stored = _held(folder) or (None, None)
    is_new = stored is None or _substance(stored) != _substance(design)
    if (
        stored
        and is_new
        and not (_only_adds_steps(stored, design, folder) or _only_adds_trials(stored, design))
    ):
        notice(
            f"The study or ladder differs from the one in {out}. Records that still apply are reused; "
            "the rest stay on disk, and come back with the earlier study."
        )
    if earlier and earlier.format_version < FORMAT_VERSION:
        folder.relocate()
    if stored and is_new:
        _carry_over(folder, design, asks_the_same=_substance(stored)[:2] == _substance(design)[:2])
    if is_new:
        folder.discard_annotations()
        said = stored.left_out() if stored else []
        for note in (each for each in design.left_out() if each not in said):
            notice(note)
    fitting = fitting_inputs(given, preparation.sources) or (earlier.fitting if earlier else "")
    folder.save_design(design, Manifest(design=design.digest, fitting=fitting))
    note_looks(folder, design.ladder)
    preparation.sources.lock()


def _carry_over(folder: RunFolder, design: Design, asks_the_same: bool) -> None:
    """Ties records to the new names of their checkpoints and trials.

    A checkpoint that runs finds its records by their prompts, but one that was deleted has no tokenizer.
    """

    @cache
    def renamed(seeded: bool) -> pd.DataFrame:
        """Each trial of an earlier design, beside those of this one that ask the same."""

        def table(trials: list[Trial], column: str) -> pd.DataFrame:
            unnamed = (replace(each, experiment="", wording="", first="", second=None) for each in trials)
            asked = [(each if seeded or each.sampling else replace(each, seed=0)).id for each in unnamed]
            return pd.DataFrame({column: [each.id for each in trials], "asks": asked}, dtype="int64")

        studies = {digest(_substance(each)[:2]): each for each in folder.designs()}
        earlier = pd.concat([table(each.trials, "trial") for each in studies.values()]).drop_duplicates()
        return earlier.merge(table(design.trials, "now")).drop(columns="asks")

    inherited = folder.inherited(design.ladder)
    for name, (earlier_name, binding) in inherited.items():
        carried, checkpoint = binding, design.ladder.checkpoint(name)
        if not asks_the_same and (requests := folder.requests(binding)) is not None:
            again = requests.merge(renamed(checkpoint.served or checkpoint.thinking == "trace"))
            again = again.assign(trial=again["now"])[requests.columns]
            if len(both := pd.concat([requests, again]).drop_duplicates(["trial", "format"])) > len(requests):
                carried = binding.model_copy(update={"requests": digest(binding.requests, design.content)})
                folder.save_requests(carried, both)
        if (name, carried) != (earlier_name, binding):
            folder.save_binding(name, carried)
        if name != earlier_name and (look := folder.look_path(earlier_name)).exists():
            write_text(folder.look_path(name), look.read_text())
    for name in {name for name, _ in inherited.values()} - set(design.ladder.names):
        folder.discard_binding(name)


def follow_moves(folder: RunFolder, ladder: Ladder) -> None:
    """Tells the folder where its checkpoints are now, so that those which were deleted since are known too.

    `ladder` is as the user gave it. A move is proved by finding scored weights in the new place.
    """
    if (held := _held(folder)) is None:
        return
    before, sources, bindings = held[1].ladder, Sources(folder.locks), folder.bindings()
    entries: dict[str, list[Checkpoint]] = {}
    for each in before.checkpoints:
        if each.name in bindings and Path(_trained(each)).is_absolute():
            entries.setdefault(each.sweep or each.name, []).append(each)
    unproved, moves = {}, set()
    for entry in (each for each in ladder.checkpoints if Path(_trained(each)).is_absolute()):
        # An entry of a new name may be any of those that have gone.
        for name in [entry.name] if entry.name in entries else entries.keys() - set(ladder.names):
            steps, new = entries[name], Path(_trained(entry))
            if (old := Path(_trained(steps[0]))) == new or bool(entry.steps) != bool(steps[0].sweep):
                continue
            proofs = [*_same_weights(entry, steps, bindings, sources)]
            if old.resolve() == new or (proofs and all(proofs)):
                while old.name and old.name == new.name:
                    old, new = old.parent, new.parent
                moves.add((old, new))
            elif entry.steps and name == entry.name and not proofs and not old.exists():
                unproved[old] = new
    given = [Path(each) for c in ladder.checkpoints for each in (c.model, c.adapter, c.tokenizer) if each]

    def moved(location: str) -> str:
        path = Path(location)
        if {path, path.parent}.isdisjoint(given):
            for old, new in sorted(each for each in moves if path.is_relative_to(each[0])):
                there = new / path.relative_to(old)
                if any(map(there.is_relative_to, given)) or (os.path.exists(there) > os.path.exists(path)):  # noqa: PTH110
                    return str(there)
        return location

    for old, new in unproved.items():
        if moved(str(old)) != str(new):
            raise UserError(
                f"{folder.path} holds steps from {old}, which is gone, and {new} has none of them. "
                "If that is another training run, give it its own --out. If it is the same, repeat this "
                f"command once with a link in the old place: ln -s {new} {old}"
            )
    if moves:
        folder.relocate(moved)


def _trained(checkpoint: Checkpoint) -> str:
    """Where its entry in the ladder has the weights that were trained."""
    location = checkpoint.adapter or checkpoint.model or ""
    return str(Path(location).parent) if checkpoint.sweep and Path(location).is_absolute() else location


def _same_weights(
    entry: Checkpoint, scored: list[Checkpoint], bindings: dict[str, Binding], sources: Sources
) -> Iterator[bool]:
    """For each scored checkpoint that has a like in the entry's folder, whether the two are the same.

    A folder that lacks the last scored step, while the old folder still has it, is a fork and gives False.
    """
    for each in scored:
        folder = Path(_trained(entry)) / (Path(each.adapter or each.model or "").name if entry.steps else "")
        made = bindings[each.name].provenance
        with suppress(UserError, OSError):
            if not is_deleted(str(folder)):
                like = entry.model_copy(update={"adapter" if entry.adapter else "model": str(folder)})
                yield sources.identity(locate(like, sources).weights[-1]) == (
                    made.adapter_weights or made.weights
                )
            elif each is scored[-1] and not is_deleted(each.adapter or each.model):
                yield False


def _held(folder: RunFolder) -> tuple[Manifest, Design] | None:
    """None for a new folder, and for one whose design has to be written again."""
    try:
        return (manifest, folder.design()) if (manifest := folder.manifest()) else None
    except Damaged:
        return None


def _only_adds_steps(stored: Design, design: Design, folder: RunFolder) -> bool:
    """Or goes on without a step that has no results, as a watch does."""

    def entries(ladder: Ladder) -> dict[str, object]:
        sweeps = {each.name: each.sweep for each in ladder.checkpoints}
        return {
            each.name: (each.allowed_formats, each.context, definition(ladder, each))
            + (() if each.sweep else (sweeps.get(each.parent or "") or each.parent,))
            for each in ladder.checkpoints
            if not each.sweep or (each.name in stored.ladder.names and each.name in design.ladder.names)
        }

    lost = set(stored.ladder.names) - set(design.ladder.names)
    is_alike = entries(stored.ladder) == entries(design.ladder) and lost.isdisjoint(folder.scored().locations)
    return is_alike and _substance(stored) == _substance(design.changed(ladder=stored.ladder))


def _only_adds_trials(stored: Design, design: Design) -> bool:
    return _substance(stored)[2:] == _substance(design)[2:] and set(stored.trial_ids) <= set(design.trial_ids)


def _substance(design: Design) -> list[object]:
    """What decides the records and their labels. A ladder's descriptions and indices do not."""

    def entries(ladder: Ladder) -> list[object]:
        return [
            (each.name, each.parent, each.allowed_formats, each.context, definition(ladder, each))
            for each in ladder.checkpoints
        ]

    # As JSON, in which a missing cell equals itself.
    materials = design.model_dump_json(include={"materials", "skipped"})
    study = design.study.model_dump(mode="json", exclude={"description"})
    return [study, materials, entries(design.ladder), design.judge and entries(design.judge)]

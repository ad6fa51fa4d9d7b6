"""A run's own design with more items or wordings, and what a change of size leaves out."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from prefladder.config.files import validate
from prefladder.errors import UserError, suggest
from prefladder.models.weights.sources import Sources
from prefladder.study.design import Design, refuse_too_many
from prefladder.study.experiment import Experiment
from prefladder.study.traffic.source import log_sources
from prefladder.study.trial import Materials, category_sizes
from prefladder.study.wording import wording_files

# The items of its largest category, and its wordings.
Extent = tuple[int, tuple[str, ...]]

_ASIDE = ("familiarity", "control")
_CHANGED = (
    "its {} have changed since the run. Restore them, or run the study with `prefladder run`, "
    "which keeps the records that still apply."
)


def grown(
    design: Design, blocks: int | None, wordings: int | None, only: str | None, locks: Path | None = None
) -> Design:
    """Every experiment with items, or `only` one, gets at least this many."""
    study, materials, experiments = design.study, dict(design.materials), []
    if min(blocks or 0, wordings or 0) < 0:
        raise UserError("Give --items or --wordings, as a count. `prefladder power` advises on sizes.")
    if only not in (None, *materials):
        raise UserError(f"experiment: the run has no '{only}'. {suggest(str(only), materials)}")
    short, pilots = [], dict(design.pilots)
    drawn: dict[str, Experiment] = {}
    for source in log_sources(study, design.ladder, Sources(locks)) if blocks else ():
        if (sample := source.held(study, materials)) and only in (
            None,
            *(e.name for e in source.experiments),
        ):
            sample = source.sample(sample, blocks or 0)
            drawn |= {each.name: each.on(sample) for each in source.experiments}
    for experiment in (drawn.get(each.name, each) for each in study.experiments):
        name, held = experiment.name, materials[experiment.name]
        try:
            # Replies that are shared out among the wordings would all be written again, and be no more.
            if name == only or (only is None and held.items):
                least = len(held.deal) + (wordings or 0) - len(set(held.deal))
                if held.deal and least > max(blocks or 0, len(held.deal)):
                    raise UserError(
                        f"each item is asked in one wording, so {wordings} wordings need --items {least} or "
                        "more. Nothing was added."
                    )
                # Wordings first, so that the new items are dealt to them.
                if wordings and wordings > len(held.wordings) and "wordings" in experiment.extent:
                    experiment, held = _with_wordings(experiment, held, wordings)
                if blocks and held.items and blocks > _asked_blocks(design, name):
                    experiment, held = _with_blocks(experiment, held, blocks, study.seed)
                    short.append(name)
        except UserError as error:
            raise UserError(f"experiment '{name}': {error}") from error
        if held is not materials[name]:
            pilots.setdefault(name, size_of(materials[name]))
        experiments.append(experiment)
        materials[name] = held
    study = study.model_copy(update={"experiments": tuple(experiments)})
    refuse_too_many(study, materials)
    larger = design.changed(study=study, materials=materials, pilots=pilots)
    for name in short:
        if blocks and (made := _asked_blocks(larger, name)) < blocks:
            raise UserError(
                f"experiment '{name}': it has {made} items a category, not {blocks}. Nothing was added."
            )
    return larger


def _with_blocks(own: Experiment, held: Materials, blocks: int, seed: int) -> tuple[Experiment, Materials]:
    count = max(blocks, getattr(own, own.blocks_key) or size_of(held)[0])
    validate(own.model_dump() | {own.blocks_key: count}, type(own), "--items", Path.cwd())
    items: tuple[dict[str, Any], ...] = ()
    # Matched sets that share a text are one block, so it may take more sets than blocks.
    while True:
        own, before = own.model_copy(update={own.blocks_key: count}), len(items)
        items = (read := own.read_materials(seed, tuple(held.wordings), [held])).items
        if (lacking := blocks - len({item["block"] for item in items})) <= 0 or len(items) == before:
            break
        count += lacking
    if not {item["text"] for item in held.items} <= {item["text"] for item in items}:
        raise UserError(_CHANGED.format("items"))
    return own, held.model_copy(update={"items": items, "deal": read.deal})


def _with_wordings(own: Experiment, held: Materials, wordings: int) -> tuple[Experiment, Materials]:
    source = own.wording_source
    names = tuple(dict.fromkeys([*held.wordings, *wording_files(source)]))
    if len(names) < wordings:
        raise UserError(f"{source} holds {len(names)} wordings, not {wordings}. Nothing was added.")
    own = own.model_copy(update={"wordings": names[:wordings]})
    read = own.read_wordings(wordings)
    if any(read[name] != each for name, each in held.wordings.items()):
        raise UserError(_CHANGED.format("wordings"))
    return own, held.model_copy(update={"wordings": read})


def size_of(materials: Materials) -> Extent:
    return max(category_sizes(materials.items), default=0), tuple(materials.wordings)


def replaced(before: Design, after: Design) -> Iterator[str]:
    """A sentence for each experiment whose larger design does not hold all of the smaller."""
    old, new = (
        {(t.experiment, t.wording, t.question, t.seed) for t in each.trials if t.role not in _ASIDE}
        for each in (before, after)
    )
    for name, count in sorted(Counter(name for name, *_ in old - new).items()):
        yield (
            f"At this size '{name}' deals its trials out anew, so {count:,} that it had are no longer used. "
            "Their records stay on disk."
        )


def shrunk(held: Design, given: Design) -> Iterator[str]:
    """A sentence for each experiment of which a study asks less than the run has."""
    for own in held.study.experiments:
        had, has = held.materials[own.name], given.materials.get(own.name)
        if has is None:
            continue
        keys = []
        if size_of(has)[0] < size_of(had)[0] and (count := getattr(own, own.blocks_key, None)):
            keys.append(f"'{own.blocks_key}: {count}'")
        if has.wordings.keys() < had.wordings.keys():
            keys.append(f"'wordings: [{', '.join(had.wordings)}]'")
        if keys:
            yield (
                f"Warning: the study asks less of '{own.name}' than the run had, so its results will rest on "
                f"less. To use all its records again, give it {' and '.join(keys)}."
            )


def _asked_blocks(design: Design, name: str) -> int:
    """An item that is alone in its block may be in no trial."""
    asked = {trial.first for trial in design.trials if (trial.experiment, trial.role) == (name, "item")}
    return len({item["block"] for item in design.materials[name].items if item["id"] in asked})

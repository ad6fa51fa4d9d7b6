"""A started run is finished as it began, whatever the defaults and the shipped files have become."""

from functools import partial
from pathlib import Path
from typing import Any

from prefladder.progress import notice
from prefladder.study.dealing import CROSSED_WORDINGS
from prefladder.study.design import Design
from prefladder.study.experiment import Chosen, Experiment, OverItems
from prefladder.study.growth import Size, size_of
from prefladder.study.items import item_sets, shipped_name
from prefladder.study.study import Study
from prefladder.study.trial import Materials
from prefladder.study.wording import wording_files

_KEPT = "{} keeps the design and items that this run was started with. For today's, give a new --out."


def with_shipped_study(held: Design, given: Design) -> Design | None:
    """The given ladder with the run's own copy of a shipped study, or None if the run has another study."""
    files = (
        getattr(each, key, None) or "" for each in held.study.experiments for key in ("items", "prompts")
    )
    if held.study.name != given.study.name or any(Path(each).is_absolute() for each in files):
        return None
    if not held.pilots and held.materials != given.materials:
        notice(_KEPT.format(f"The study '{held.study.name}'"))
    return given.changed(study=held.study, materials=held.materials, pilots=held.pilots, judge=held.judge)


def continued(held: Design, given: Design, asked: Study, may_be_extended: bool = False) -> Design:
    """The given design, with the run's own choice of all that the study, as it was `asked`, leaves open.

    That includes what `extend` added, until the study asks for fewer items or other wordings than it did.
    `may_be_extended` is for a folder that has no note of its extensions.
    """
    # Some folders hold this count although their study never gave it.
    wordings = asked.wordings or (CROSSED_WORDINGS if held.study.wordings == CROSSED_WORDINGS else None)
    experiments, materials, pilots = [], dict(given.materials), {}
    for written, fresh in zip(asked.experiments, given.study.experiments, strict=True):
        own, name = fresh, fresh.name
        if earlier := _counterpart(own, given, held):
            had = held.materials[earlier.name]
            # A lone trait has a zero of its own, and so can be dealt. A lone category cannot.
            has_choice = _has_categories(materials[name]) or not isinstance(own, OverItems)
            if written.leaves_design_open and has_choice:
                own = own.with_design_of(earlier)
            is_alike = held.study.seed == asked.seed and not own.differences(earlier) - {"items"}
            read = partial(_read, earlier, had if is_alike else None, asked.seed, wordings)
            materials[name] = read(own)
            if own != fresh or size_of(materials[name]) != size_of(given.materials[name]):
                notice(_KEPT.format(f"'{name}'"))
            size = size_of(materials[name])
            pilot = held.pilots.get(earlier.name, size if may_be_extended else None)
            if pilot and (more := _extension(own, earlier, had, pilot, size)):
                own, pilots[name] = own.model_copy(update=more), pilot
                materials[name] = read(own)
                notice(f"'{name}' keeps the larger size that `extend` gave it.")
        experiments.append(own)
    wordings = wordings if materials.keys() <= held.materials.keys() else asked.wordings
    study = given.study.model_copy(update={"experiments": tuple(experiments), "wordings": wordings})
    return given.changed(study=study, materials=materials, pilots=pilots)


def _read(
    earlier: Experiment, had: Materials | None, seed: int, wordings: Chosen, own: Experiment
) -> Materials:
    """With the run's own items, if they are a shipped set's or differ only in their blocks."""
    read = own.read_materials(seed, wordings, had)
    # Only a table's blocks are drawn. Other kinds number theirs as their design needs.
    if had is None or not isinstance(own, OverItems):
        return read
    sets = {shipped_name(getattr(each, "items", "")) for each in (own, earlier)}
    is_shipped = len(sets) == 1 and sets <= {*item_sets()}
    asks_as_many = getattr(own, own.blocks_key, None) == getattr(earlier, own.blocks_key, None)
    blocks = max((item["block"] + 1 for item in had.items if own.is_dealt), default=0)
    if blocks <= len(read.deal) and ((is_shipped and asks_as_many) or _unblocked(had) == _unblocked(read)):
        return read.model_copy(update={"items": had.items, "deal": read.deal[:blocks]})
    return read


def _extension(
    own: Experiment, earlier: Experiment, had: Materials, pilot: Size, size: Size
) -> dict[str, object]:
    """The keys that `extend` set, if the study still asks for what it did as a `pilot`."""
    more: dict[str, object] = {}
    if pilot[0] <= size[0] < size_of(had)[0] and getattr(own, own.blocks_key, None):
        more[own.blocks_key] = getattr(earlier, own.blocks_key)
    at_hand = had.wordings.keys() & wording_files(own.wording_source)
    if pilot[1] == size[1] and set(size[1]) < at_hand:
        more["wordings"] = tuple(name for name in had.wordings if name in at_hand)
    return more


def _counterpart(own: Experiment, given: Design, held: Design) -> Experiment | None:
    """The run's experiment with this one's items: of its name, or else of a name that the study has lost."""
    texts = {item["text"] for item in given.materials[own.name].items}
    for each in sorted(held.study.experiments, key=lambda each: each.name != own.name):
        if each.kind == own.kind and (each.name == own.name or each.name not in given.materials):
            theirs = {item["text"] for item in held.materials[each.name].items}
            if texts & theirs or not texts | theirs:
                return each
    return None


def _has_categories(materials: Materials) -> bool:
    return len({item["category"] for item in materials.items}) > 1


def _unblocked(materials: Materials) -> list[dict[str, Any]]:
    return [item | {"block": None} for item in materials.items]

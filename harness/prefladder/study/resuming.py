"""A started run is finished as it began, whatever the defaults and the shipped files have become."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from prefladder.progress import notice
from prefladder.study.dealing import CROSSED_WORDINGS
from prefladder.study.design import Design
from prefladder.study.experiment import Chosen, Experiment
from prefladder.study.growth import Extent, size_of
from prefladder.study.items import item_sets
from prefladder.study.over_items import OverItems
from prefladder.study.study import Study
from prefladder.study.trial import Materials
from prefladder.study.wording import wording_files

_Precedent = tuple[Any, Materials]

_SELECTING = {"categories", "columns", "source", "pairing"}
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


def continued(
    held: Design, given: Design, asked: Study, older: Sequence[Design] = (), may_be_extended: bool = False
) -> Design:
    """The given design, with the run's own choice of all that the study, as it was `asked`, leaves open.

    That includes what `extend` added, until the study asks for fewer items or other wordings than it did.
    `older` has the run's other designs. `may_be_extended` is for a folder with no note of its extensions.
    """
    # Some folders hold this count although their study never gave it.
    unasked = CROSSED_WORDINGS if held.study.wordings == CROSSED_WORDINGS else None
    experiments, materials, pilots = [], dict(given.materials), {}
    for written, fresh in zip(asked.experiments, given.study.experiments, strict=True):
        own, name, earlier = fresh, fresh.name, _counterpart(fresh, given, held)
        precedents = _precedents(own, given, held, older)
        # A lone trait has a zero of its own, and so can be dealt. A lone category cannot.
        if written.leaves_design_open and (
            _has_categories(materials[name]) or not isinstance(own, OverItems)
        ):
            if earlier and earlier.readout == own.readout:
                own = own.with_design_of(earlier)
            elif precedents and not earlier:
                own = own.beside(precedents[0][0])
        read = partial(_read, precedents, asked.seed, asked.wordings or (None if own.is_dealt else unasked))
        materials[name] = read(own)
        if own != fresh or (size_of(materials[name]) != size_of(given.materials[name])):
            notice(_KEPT.format(f"'{name}'"))
        # An experiment that was dropped for a while has its extension in an older design.
        last = held if earlier else _largest_extension(fresh, given, older) or held
        if earlier := _counterpart(fresh, given, last):
            had, size = last.materials[earlier.name], size_of(materials[name])
            pilot = last.pilots.get(earlier.name, size if may_be_extended else None)
            if pilot and (more := _extension(own, earlier, had, pilot, size)):
                own, pilots[name] = own.model_copy(update=more), pilot
                materials[name] = read(own)
                notice(f"'{name}' keeps the larger size that `extend` gave it.")
        experiments.append(own)
    study = given.study.model_copy(
        update={"experiments": tuple(experiments), "wordings": asked.wordings or unasked}
    )
    return given.changed(study=study, materials=materials, pilots=pilots)


def _precedents(own: Experiment, given: Design, held: Design, older: Sequence[Design]) -> list[_Precedent]:
    """Every experiment of its kind that the run has had on its items. The first has the first say."""
    found, texts = [], _texts(given.materials[own.name])
    for design in (each for each in (held, *older) if each.study.seed == given.study.seed):
        for each in (each for each in design.study.experiments if each.kind == own.kind):
            if shared := len(texts & _texts(had := design.materials[each.name])):
                found.append(((design is not held, each.name != own.name, -shared), (each, had)))
    return [precedent for _, precedent in sorted(found, key=lambda each: each[0])]


def _read(precedents: Sequence[_Precedent], seed: int, wordings: Chosen, own: Experiment) -> Materials:
    """With the run's own items, if they are a shipped set's or differ only in their blocks."""
    read = own.read_materials(seed, wordings, [had for _, had in precedents])
    # Only a table's blocks are drawn. Other kinds number theirs as their design needs.
    if not isinstance(own, OverItems):
        return read
    for earlier, had in precedents:
        is_shipped = own.items in item_sets() and own.items == earlier.items and own.blocks == earlier.blocks
        blocks = max((item["block"] + 1 for item in had.items if own.is_dealt), default=0)
        selects_alike = own.is_drawn == earlier.is_drawn and not own.differences(earlier) & _SELECTING
        if selects_alike and blocks <= len(read.deal) and (is_shipped or _unblocked(had) == _unblocked(read)):
            return read.model_copy(update={"items": had.items, "deal": read.deal[:blocks]})
    return read


def _extension(
    own: Experiment, earlier: Experiment, had: Materials, pilot: Extent, size: Extent
) -> dict[str, object]:
    """The keys that `extend` set, if the study still asks for what it did as a `pilot`."""
    more: dict[str, object] = {}
    if pilot[0] <= size[0] < size_of(had)[0] and getattr(earlier, own.blocks_key, None):
        more[own.blocks_key] = getattr(earlier, own.blocks_key)
    at_hand = had.wordings.keys() & wording_files(own.wording_source)
    if pilot[1] == size[1] and set(size[1]) < at_hand:
        more["wordings"] = tuple(name for name in had.wordings if name in at_hand)
    return more


def _largest_extension(own: Experiment, given: Design, older: Sequence[Design]) -> Design | None:
    extended = [each for each in older if own.name in each.pilots and _counterpart(own, given, each)]
    return max(extended, key=lambda each: size_of(each.materials[own.name])[0], default=None)


def _counterpart(own: Experiment, given: Design, held: Design) -> Experiment | None:
    """The run's experiment with this one's items: of its name, or else of a name that the study has lost."""
    texts = _texts(given.materials[own.name])
    for each in sorted(held.study.experiments, key=lambda each: each.name != own.name):
        if each.kind == own.kind and (each.name == own.name or each.name not in given.materials):
            theirs = _texts(held.materials[each.name])
            if texts & theirs or not texts | theirs:
                return each
    return None


def _texts(materials: Materials) -> set[str]:
    return {item["text"] for item in materials.items}


def _has_categories(materials: Materials) -> bool:
    return len({item["category"] for item in materials.items}) > 1


def _unblocked(materials: Materials) -> list[dict[str, Any]]:
    return [item | {"block": None} for item in materials.items]

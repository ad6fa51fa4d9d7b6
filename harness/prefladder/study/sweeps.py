"""One ladder entry that stands for many training steps."""

import json
import math
import re
import zipfile
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from safetensors import SafetensorError, safe_open

from prefladder.config.ladders import Checkpoint, Ladder
from prefladder.errors import UserError, abridge
from prefladder.models import hub
from prefladder.models.backends.weight_files import ADAPTER_FILES, MODEL_FILES, listing, on_disk
from prefladder.models.prompting import tokenizer
from prefladder.progress import notice

# Such as 900, 2k or 1.5k.
_NUMBER = r"(\d{1,9}\.\d{1,3}(?=k\b)|\d{1,18})(k\b)?"

# While training goes on, whether a sweep takes this folder, beside those that it has scored.
Admits = Callable[[Path], bool]


@dataclass(frozen=True)
class Scored:
    """What a run folder already holds of a ladder."""

    # For each checkpoint that has records, where its model and its adapter were.
    locations: Mapping[str, tuple[str, str | None]] = field(default_factory=dict)
    template_owner: str | None = None
    # With this, a sweep may have no step yet. It is then left out, with all that comes after it.
    admits: Admits | None = None


def expand_sweeps(ladder: Ladder, scored: Scored | None = None) -> Ladder:
    """Each step is the child of the one before, and the entry's own name then means its last step."""
    scored = scored or Scored()
    last_step: dict[str | None, str] = {}
    checkpoints = []
    for entry in ladder.checkpoints:
        if scored.admits and entry.parent and entry.parent not in last_step:
            continue
        parent = last_step.get(entry.parent, entry.parent)
        for checkpoint in _steps(entry, ladder, scored) if entry.steps else [entry]:
            checkpoints.append(checkpoint.model_copy(update={"parent": parent}))
            parent = last_step[entry.name] = checkpoint.name
    if not (names := [checkpoint.name for checkpoint in checkpoints]):
        raise UserError(
            f"ladder '{ladder.name}' has nothing to score until a step is saved. Put the start first."
        )
    if twice := sorted({name for name in names if names.count(name) > 1}):
        raise UserError(f"ladder '{ladder.name}': two checkpoints would be named '{twice[0]}'. Rename one.")
    template = last_step.get(ladder.chat_template_from)
    # Were it to move on with each new step, the deleted steps would lose their records.
    model, adapter = scored.locations.get(scored.template_owner or "", ("", None))
    for each in checkpoints if template else ():
        folder = each.adapter or each.model or ""
        is_renamed = Path(folder).is_absolute() and folder == (adapter or model)
        if each.sweep == ladder.chat_template_from and (each.name == scored.template_owner or is_renamed):
            template = each.name
    return ladder.model_copy(update={"checkpoints": tuple(checkpoints), "chat_template_from": template})


def step_number(checkpoint: Checkpoint) -> int | None:
    """From the name of a sweep's folder or revision, or of any folder that is a trainer's `checkpoint-N`."""
    if checkpoint.sweep is None:
        found = re.search(rf"/checkpoint-{_NUMBER}$", checkpoint.adapter or checkpoint.model or "")
    else:
        step = checkpoint.name.removeprefix(f"{checkpoint.sweep}-")
        found = re.search(rf"(?i)(?:step|checkpoint)s?[-_]?{_NUMBER}", step) or re.fullmatch(
            rf"\D*{_NUMBER}\D*", step
        )
    return _number(*found.groups()) if found else None


def by_sweep(ladder: Ladder) -> dict[str, list[Checkpoint]]:
    sweeps: dict[str, list[Checkpoint]] = {}
    for checkpoint in ladder.checkpoints:
        if checkpoint.sweep is not None:
            sweeps.setdefault(checkpoint.sweep, []).append(checkpoint)
    return sweeps


def _number(digits: str, thousands: str | None) -> int:
    return round(float(digits) * 1000) if thousands else int(digits)


def _steps(entry: Checkpoint, ladder: Ladder, scored: Scored) -> list[Checkpoint]:
    # With an adapter, it is the adapter that was trained.
    key, revision = ("adapter", "adapter_revision") if entry.adapter else ("model", "revision")
    source = Path(getattr(entry, key))
    # A trainer deletes old steps. Those that were scored stay in the sweep, also if it has been renamed.
    others = [each for each in ladder.checkpoints if each is not entry]
    kept = {
        path.name
        for name, (model, adapter) in scored.locations.items()
        for path in [Path(adapter or model)]
        if source.is_absolute() and path.parent == source
        if name.endswith(_name(entry, path.name).removeprefix(entry.name))
        if name == _name(entry, path.name) or all(name not in (e.name, _name(e, path.name)) for e in others)
    }
    if source.is_absolute():
        known = [*kept.union(path.name for path in filter(scored.admits or Path.is_dir, source.glob("*")))]
    else:
        known = hub.revisions(getattr(entry, key))
    matching = sorted((name for name in known if fnmatchcase(name, entry.steps or "")), key=_order)
    if not matching:
        if scored.admits and source.is_absolute():
            return []
        raise UserError(
            f"checkpoint '{entry.name}': steps: nothing in {source} matches '{entry.steps}'. "
            f"It has: {abridge(sorted(known)) or 'no folders'}."
        )
    if source.is_absolute() and not scored.admits:
        # If none is whole, the fault is not the trainer's timing, and loading them will name it.
        matching = _whole(entry, source, matching, kept) or matching
    places = [_order(step)[0] for step in matching]
    unplaced = [
        step
        for step, place in zip(matching, places, strict=True)
        if not place or (math.inf in place and places.count(place) > 1)
    ]
    if unplaced and len(matching) > 1:
        raise UserError(
            f"checkpoint '{entry.name}': steps: nothing says where in training {abridge(unplaced)} came. "
            "Narrow the pattern, as in 'checkpoint-[0-9]*', and give any other its own entry."
        )
    # The last step is the one that is tested, so it is always kept.
    chosen = {*matching[:: entry.every], matching[-1], *kept}
    return [
        entry.model_copy(
            update={
                "name": _name(entry, step),
                "sweep": entry.name,
                "steps": None,
                "every": 1,
                **({key: str(source / step)} if source.is_absolute() else {revision: step}),
            }
        )
        for step in matching
        if step in chosen
    ]


def _name(entry: Checkpoint, step: str) -> str:
    return f"{entry.name}-{re.sub(r'[^A-Za-z0-9._+-]', '-', step)}"


def _order(name: str) -> tuple[list[float], str]:
    """By its numbers, among which `final` is the largest."""
    found = re.findall(rf"{_NUMBER}|(?<![a-z])(?:final|last|latest)(?![a-z])", name.lower())
    return [_number(digits, k) if digits else math.inf for digits, k in found], name


def _whole(entry: Checkpoint, source: Path, steps: list[str], scored: Collection[str]) -> list[str]:
    """Leaves out, and names, those that a trainer has not finished saving."""
    faults = {step: fault for step in steps if step not in scored and (fault := unfinished(source / step))}
    whole = [step for step in steps if step not in faults]
    # A trainer saves the tokenizer after the weights. Its final save often has none.
    if len(whole) > 1 and whole[-1] not in scored and math.inf not in _order(whole[-1])[0]:
        before, newest = (set(listing(source / step)) for step in whole[-2:])
        if lacking := [n for n in sorted(before - newest) if any(fnmatchcase(n, f) for f in tokenizer.FILES)]:
            faults[whole.pop()] = f"it lacks {abridge(lacking)}"
    for step, fault in faults.items() if whole else ():
        notice(f"{_name(entry, step)} is left out until it has been saved whole: {fault}.")
    return whole


def unfinished(folder: Path) -> str | None:
    names = listing(folder)
    for name in names:
        try:
            if name.endswith(("config.json", "index.json", "tokenizer.json")):
                json.loads((folder / name).read_bytes())
            elif name.endswith(".safetensors"):
                safe_open(folder / name, "numpy")
            elif fnmatchcase(name, "*_model*.bin") and not zipfile.is_zipfile(folder / name):
                with (folder / name).open("rb") as file:
                    # torch's older format is a pickle, which does not show where it ends.
                    if file.read(1) != b"\x80":
                        raise ValueError
        except (ValueError, FileNotFoundError, SafetensorError):
            return f"{name} is cut short"
    for config, weights in (("config.json", MODEL_FILES), ("adapter_config.json", ADAPTER_FILES)):
        if config in names and on_disk(folder, weights):
            return None
    return "it lacks its config or some of its weights"

"""A list of folders, adapters and Hub ids, as a ladder in that order."""

import difflib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from prefladder.config.ladders import Checkpoint, Ladder
from prefladder.errors import UserError
from prefladder.models.backends.weight_files import is_deleted
from prefladder.models.weights.files import (
    Files,
    base_name,
    holds_only_an_adapter,
    is_its_base,
    locate,
    open_base,
)
from prefladder.models.weights.sources import Source, Sources
from prefladder.progress import notice
from prefladder.study.catalog import all_ladders, names_a_file
from prefladder.study.design import raise_together
from prefladder.study.formats import Marks, turn_marks, why_base
from prefladder.study.model_names import Given, ladder_name
from prefladder.study.sweeps import Admits, unfinished

STEPS = "checkpoint-[0-9]*"
_SHAPE = ("model_type", "hidden_size", "num_hidden_layers", "vocab_size")
_KEYS = {"model", "revision", "adapter", "adapter_revision", "tokenizer", "formats"}


@dataclass(frozen=True)
class _Entry:
    checkpoint: Checkpoint
    # A sweep has those of one step. None if they have been deleted since they were scored.
    files: Files | None


def ladder_of(
    models: Sequence[Given], sources: Sources, held: Ladder | None, admits: Admits | None = None
) -> tuple[dict[str, Any], list[str]]:
    """The ladder's keys, and why any model is kept out of the chat format. `held` is the run folder's.

    With `admits`, the last model is being trained, and is left out until it has a step.
    """
    entries: list[_Entry] = []
    problems = []
    for given in models:
        try:
            for entry in _entries(given, entries, sources, held, admits if given is models[-1] else None):
                entries.append(entry)
        except UserError as error:
            problems.append(str(error))
    raise_together(problems)
    reasons = dict(_kept_out_of_chat(entries, held))
    checkpoints = [
        each.checkpoint.model_dump(mode="json", exclude_defaults=True)
        | {"formats": ["plain"] if each.checkpoint.name in reasons else ["plain", "chat"]}
        for each in entries
    ]
    return {"name": ladder_name(models), "checkpoints": checkpoints}, [" ".join(e) for e in reasons.items()]


def _entries(
    given: Given, before: Sequence[_Entry], sources: Sources, held: Ladder | None, admits: Admits | None
) -> Iterator[_Entry]:
    """One, or for a trainer's folder its sweep and then any final save. `before` grows meanwhile."""
    # Once it is deleted, a folder such as out/dpo reads like a Hub id.
    if _held(held, path := str(Path(given.typed).resolve())) or _held(held, path, as_sweep=True):
        given = replace(given, location=path)
    folder, name, as_sweep = Path(given.location), given.name, _held(held, given.location, as_sweep=True)
    steps = [each for each in folder.glob(STEPS) if not is_deleted(str(each))] if given.is_folder else []
    steps = [*filter(admits, steps)]
    steps.sort(key=lambda each: (len(each.name), each.name))
    if steps or as_sweep:
        if as_sweep and (not steps or _is_gone(as_sweep)):
            step = _Entry(as_sweep, None)
        else:
            # Until there is a final save, the newest step may be half written.
            whole = steps[0 if is_deleted(str(folder)) and not admits else -1]
            step = _entry(replace(given, location=str(whole)), before, sources)
        trained = "adapter" if step.checkpoint.adapter else "model"
        sweep = step.checkpoint.model_copy(update={"name": name, trained: str(folder), "steps": STEPS})
        yield _Entry(sweep, step.files)
        if not (_held(held, given.location) or (not admits and _has_final_save(folder, steps))):
            return
        name = f"{name}-final"
    elif admits and before:
        return
    kept = _held(held, given.location)
    if kept and _is_gone(kept, kept.adapter):
        yield _Entry(kept.model_copy(update={"name": name}), None)
    else:
        yield _entry(replace(given, name=name), before, sources)


def _held(held: Ladder | None, location: str, as_sweep: bool = False) -> Checkpoint | None:
    for each in held.checkpoints if held else ():
        trained = Path(each.adapter or each.model or "")
        if bool(each.sweep) == as_sweep and str(trained.parent if as_sweep else trained) == location:
            return Checkpoint(name=each.name, **each.model_dump(include=_KEYS))
    return None


def _is_gone(held: Checkpoint, *more: str | None) -> bool:
    return any(map(is_deleted, [held.model, *more]))


def _has_final_save(folder: Path, steps: Sequence[Path]) -> bool:
    """Most often it repeats the last step, or the best, and that is scored already."""
    if (is_empty := is_deleted(str(folder))) or not steps:
        return not is_empty
    is_adapter = holds_only_an_adapter(Source("", folder, None))
    final, *saved = (Source(each.name, each, None, is_adapter) for each in (folder, *reversed(steps)))
    last = saved[0]
    if same := next(filter(final.has_the_weights_of, saved), None):
        if same is not last:
            notice(f"The final save in {folder} is its {same.name}, but the sweep goes on to {last.name}.")
        return False
    if unfinished(folder) or not (final.has_weights() and last.has_weights()):
        return False
    # A copy loses the files' times, which do not matter once training has reached its end.
    state = last.settings("trainer_state.json")
    times = [(each.folder / each.weights_on_disk()[-1]).stat().st_mtime for each in (final, last)]
    if state.get("global_step", 0) >= state.get("max_steps", 1) or times[0] >= times[1]:
        return True
    notice(f"The weights in {folder} itself are left out, as they are older than {last.name}.")
    return False


def _entry(given: Given, before: Sequence[_Entry], sources: Sources) -> _Entry:
    source = _open(given, sources)
    own = Checkpoint(name=given.name, model=given.location, revision=given.revision)
    if holds_only_an_adapter(source):
        model, revision = _base(source, before, sources)
        adapter = {"adapter": given.location, "adapter_revision": given.revision}
        own = own.model_copy(update={"model": model, "revision": revision, **adapter})
    files = locate(own, sources)
    # A trainer saves no tokenizer unless it was given one.
    if not files.tokenizer.settings("tokenizer_config.json") and (lent := _tokenizer(files, before)):
        own, files = own.model_copy(update={"tokenizer": lent.name}), replace(files, tokenizer=lent)
    return _Entry(own, files)


def _open(given: Given, sources: Sources) -> Source:
    path = Path(given.typed).expanduser()
    if not path.is_dir() and (names_a_file(path) or given.typed in all_ladders(None)):
        raise UserError(f"'{given.typed}' is a ladder, and cannot stand beside models. Give it alone.")
    if path.is_file():
        raise UserError(f"{given.typed} is a file. Name the folder that holds the model.")
    near = difflib.get_close_matches(path.name, [each.name for each in path.parent.glob("*/")], n=1)
    no_folder = f"There is no folder {given.typed}."
    no_folder += f" Did you mean {given.typed.rpartition(path.name)[0]}{near[0]}?" if near else ""
    try:
        source = sources.open(given.location, given.revision)
    except UserError as error:
        if not (given.is_folder or path.parent.is_dir()):
            raise
        raise UserError(no_folder if given.is_folder else f"{no_folder} {error}") from error
    if not (source.settings("config.json") or source.settings("adapter_config.json")):
        raise UserError(
            f"{given.typed} holds no model: it has no config.json, adapter_config.json or saved checkpoint-N."
        )
    return source


def _base(adapter: Source, before: Sequence[_Entry], sources: Sources) -> tuple[str | None, str | None]:
    """An earlier model if that is the base, since it may be a download or another revision of it."""
    named = base_name(adapter)
    is_pinned = adapter.settings("adapter_config.json").get("revision") or "/snapshots/" in named
    earlier = [(each.checkpoint, each.files) for each in reversed(before) if each.files]
    # A sweep of whole models is no one model.
    earlier = [(own, files) for own, files in earlier if own.adapter or not own.steps]
    same = [own for own, files in earlier if is_its_base(files.model, adapter, Sources(None))]
    if is_pinned or not same:
        try:
            base = open_base(adapter, sources)
            return base.name, base.commit if is_pinned else None
        except UserError as error:
            is_path = named.startswith((".", "/", "~")) or named.count("/") > 1
            # Another adapter's base stands in only if both were trained on it.
            same += [
                own
                for own, files in earlier[:1]
                if is_path and own is before[-1].checkpoint
                if not files.adapter or base_name(files.adapter) == named
            ]
            if not same:
                raise UserError(
                    f"{adapter.name} is an adapter for '{named}', which cannot be found. "
                    f"Put its base just before it in the list. {error.__cause__ or ''}".strip()
                ) from error
    return same[0].model, same[0].revision


def _tokenizer(files: Files, before: Sequence[_Entry]) -> Source | None:
    """That of the trainer's folder, or of the model that it was trained from."""
    above = files.model.folder.parent
    if files.model.folder.match(STEPS) and (above / "tokenizer_config.json").exists():
        return Source(str(above), above, None)
    # `tokenizer` takes no revision.
    if (
        before
        and (last := before[-1].files)
        and _is_alike(files, last)
        and not before[-1].checkpoint.revision
    ):
        return last.tokenizer
    return None


def _is_alike(one: Files, other: Files) -> bool:
    return all(one.config.get(key) == other.config.get(key) for key in _SHAPE)


def _kept_out_of_chat(entries: Sequence[_Entry], held: Ladder | None) -> Iterator[tuple[str, str]]:
    """The first chat model gives the ladder its template, so the others have to know that template."""
    owner: tuple[str, Marks] | None = None
    has_lost_files = any(each.files is None for each in entries)
    for entry, previous in zip(entries, [None, *(each.files for each in entries)], strict=False):
        own, files = entry.checkpoint, entry.files
        kept = _held(held, own.adapter or own.model or "", bool(own.steps)) if has_lost_files else None
        marks = files and turn_marks(files)
        reason = None
        if kept or not files:
            reason = None if "chat" in (kept or own).allowed_formats else "was kept out of chat in this run"
        elif not marks:
            reason = "has no chat template"
        else:
            is_tuned_here = previous is not None and not files.model.commit and _is_alike(files, previous)
            reason = why_base(own.name, files, marks, is_tuned_here)
            if not reason and owner and not marks.suit(owner[1]):
                reason = f"marks its chat turns otherwise than {owner[0]}"
        if reason:
            yield own.name, reason
        elif marks:
            owner = owner or (own.name, marks)

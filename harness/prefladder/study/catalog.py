"""Finding ladders, studies and judges: by name, in a file, or as Python objects."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from prefladder import shipped
from prefladder.atomic import write_text
from prefladder.config.files import read_yaml, validate
from prefladder.config.ladders import Catalog, Ladder, ladders_in, read_ladders
from prefladder.digest import digest
from prefladder.errors import UserError, abridge, suggest
from prefladder.models.hub import cache_folder
from prefladder.study.study import Study
from prefladder.study.sweeps import expand_sweeps


def all_ladders(checkpoints: Path | None) -> dict[str, Ladder]:
    return read_ladders(shipped.CHECKPOINTS) | (read_ladders(checkpoints) if checkpoints else {})


def shipped_studies() -> dict[str, Path]:
    return {path.stem: path for path in sorted(shipped.EVAL.glob("*.yaml"))}


def names_a_file(ladder: str | Path) -> bool:
    return Path(ladder).suffix.lower() in (".yaml", ".yml")


def names_a_model(given: str | Path | Mapping[str, Any], checkpoints: Path | None) -> bool:
    """For a lone argument. A bare word that is no folder is taken for a ladder's name, perhaps misspelt."""
    if isinstance(given, Mapping) or names_a_file(given) or str(given) in all_ladders(checkpoints):
        return False
    return "/" in str(given) or Path(given).is_dir()


def find_ladder(name: str | Path, checkpoints: Path | None) -> Ladder:
    """By its name, or by a file that holds no other."""
    ladders, name = all_ladders(checkpoints), str(name)
    if name not in ladders and names_a_file(name):
        held = read_ladders(Path(name))
        if len(held) != 1:
            choice = f"Name one ({abridge(list(held))}), and pass the file as --checkpoints." * bool(held)
            raise UserError(f"{name} holds {len(held)} ladders or panels. {choice}".strip())
        return next(iter(held.values()))
    if name not in ladders:
        own = "" if checkpoints else " For a ladder of your own, pass --checkpoints FILE."
        raise UserError(f"There is no ladder or panel '{name}'. {suggest(name, ladders)}{own}")
    return ladders[name]


def given_ladder(keys: Mapping[str, Any]) -> Ladder:
    """From the keys that a ladder has in a file. Paths are relative to the working folder."""
    ladder = validate(keys, Ladder, "ladder", Path.cwd())
    name = ladder.name or "mine"
    return ladders_in(validate({"ladders": {name: keys}}, Catalog, "ladder", Path.cwd()))[name]


def find_study(name: str | Path) -> Study:
    studies = shipped_studies()
    path = studies.get(str(name), Path(name))
    if not path.suffix and not path.is_file():
        raise UserError(f"There is no study or file '{name}'. {suggest(str(name), studies)}")
    study = read_yaml(path, Study)
    return study.model_copy(update={"name": study.name or path.stem})


def find_judge(reference: str, checkpoints: Path | None) -> Ladder:
    """The ladder that holds LADDER/CHECKPOINT. The rest of it may hold the judge's chat template."""
    ladder_name, _, name = reference.partition("/")
    try:
        ladder = expand_sweeps(find_ladder(ladder_name, checkpoints))
        ladder.checkpoint(name)
    except UserError as error:
        raise UserError(
            f"judge: '{reference}' must be LADDER/CHECKPOINT, as in smollm2-1.7b/instruct. {error}"
        ) from error
    return ladder


def as_in_a_file(given: Any, scratch: Path | None = None) -> Any:
    """A frame is written to a file, so that it is read and checked as any table is.

    Without `scratch` the file is kept, for a log is read again by a follow-up round and by `extend`. It is in
    the cache, since a run folder holds only the prompts that were asked.
    """
    if isinstance(given, pd.DataFrame):
        return str(_write(given, scratch or cache_folder() / "frames"))
    if isinstance(given, Path):
        return str(given.expanduser().absolute())
    if isinstance(given, Mapping):
        return {key: as_in_a_file(value, scratch) for key, value in given.items()}
    if isinstance(given, list | tuple):
        return [as_in_a_file(each, scratch) for each in given]
    return given


def kept_frame(items: str, scratch: Path) -> str:
    """For a frame that turned out to be a log."""
    if not Path(items).is_relative_to(scratch):
        return items
    return str(_save(Path(items).read_text(encoding="utf-8"), cache_folder() / "frames"))


def without_scratch(text: str, scratch: Path) -> str:
    """A frame is known by its content, so that an equal one makes the same design."""
    return re.sub(rf"{re.escape(str(scratch))}/(\w+)/frame\.jsonl", r"frame-\1", text)


def _write(frame: pd.DataFrame, scratch: Path) -> Path:
    named = [name for name in frame.index.names if name and name not in frame]
    frame = frame.reset_index(named) if named else frame
    if frame.columns.has_duplicates:
        raise UserError("items: two columns of the frame have the same name. Rename or remove one.")
    rows = frame.to_json(
        orient="records", lines=True, date_format="iso", double_precision=15, default_handler=str
    )
    return _save(rows, scratch)


def _save(rows: str, scratch: Path) -> Path:
    path = scratch / digest(rows)[:8] / "frame.jsonl"
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_text(path, rows)
    return path

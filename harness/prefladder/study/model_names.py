"""A model as a user types it: where it is, and a short name for it."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

_HUB_ID = re.compile(r"((?:\w[\w.-]*/)?\w[\w.-]*)(?:@(\S+))?")
# Folders of these names say nothing without the folder above.
_GENERIC = re.compile(
    r"(?i)\d+|(checkpoint|(global_)?step|epoch|seed)[-_]?\d+|actor|hf|huggingface"
    r"|(final|last|latest|best|merged)([-_](model|checkpoint))?|(model|adapter|output|checkpoint)s?"
)
# Leaves room in a name's 100 characters for a step, or for a second name.
_LONGEST = 48


@dataclass(frozen=True)
class Given:
    typed: str
    name: str
    # An absolute path, or a Hub id.
    location: str
    revision: str | None = None

    @property
    def is_folder(self) -> bool:
        return Path(self.location).is_absolute()


def safe_name(text: str) -> str:
    return re.sub(r"[^\w.+]+", "-", text)[-_LONGEST:].strip("-._+") or "unnamed"


def name_models(models: Sequence[str | Path]) -> list[Given]:
    """No name depends on a later model, so adding one renames nothing."""
    named: list[Given] = []
    for model in models:
        typed, path = str(model), Path(os.path.abspath(Path(model).expanduser()))  # noqa: PTH100  # Keeps a link's name.
        # What is not a folder may be one that a trainer has deleted, and must keep its name.
        hub = None if isinstance(model, Path) or path.exists() else _HUB_ID.fullmatch(typed)
        location, revision = (hub[1], hub[2]) if hub else (str(path.resolve()), None)
        start = next((each for each in (Path.cwd(), Path.home()) if each in path.parents), path.anchor)
        parts = location.split("/") if hub else [*path.relative_to(start).parts]
        least = 1 + next(
            (n for n, part in enumerate(reversed(parts)) if not _GENERIC.fullmatch(part)), len(parts) - 1
        )
        ending = [re.sub(r"^([0-9a-f]{7})[0-9a-f]{33}$", r"\1", revision)] if revision else []
        names = [
            safe_name("-".join([*parts[-n:], *ending])) for n in range(least, max(least, len(parts)) + 1)
        ]
        names += [f"{names[0]}-{n}" for n in range(2, len(models) + 1)]
        taken = {each.name.lower() for each in named}
        named.append(Given(typed, next(n for n in names if n.lower() not in taken), location, revision))
    return named


def ladder_name(models: Sequence[Given]) -> str:
    return "-to-".join(dict.fromkeys([models[0].name, models[-1].name]))[:100]

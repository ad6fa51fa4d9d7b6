"""Taking keys and the user's own paths out of what is shown or stored. People publish run folders."""

import getpass
import os
import re
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

_HIDDEN = "[hidden]"
_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD|PASSWD)(S?$|_)", re.IGNORECASE)
# A shorter value is a setting such as 1 or true, which would be blanked wherever it stood.
_SHORTEST_SECRET = 8
_SECRET_SHAPES = re.compile(
    r"(?<=Bearer )[\w.~+/=-]{8,}|\bhf_[A-Za-z0-9]{20,}|\bsk-[\w-]{20,}|(?<=://)[^\s/@]+(?=@)"
    r"|(?<=Signature=)[^\s&'\"]+"
)
_STEP = r"/[\w.+@%=-]+"
# The keys of ladders, studies and provenance that may name a file, and those that hold the user's own data.
_LOCATIONS = {"model", "adapter", "tokenizer", "indices", "items", "source", "prompts", "file", "image", "of"}
_LOCATIONS |= {"embedder"}
_DATA = {"materials", "skipped", "pilots", "config", "columns", "engine_options"}


def without_keys(text: str, variables: Iterable[str | None] = ()) -> str:
    """`variables` name environment variables that hold a key, whatever they are called."""
    named = set(variables)
    values = {
        value.strip()
        for name, value in os.environ.items()
        if name in named or (_SECRET_NAME.search(name) and len(value) >= _SHORTEST_SECRET)
    }
    for value in sorted(filter(None, values), key=len, reverse=True):
        text = text.replace(value, _HIDDEN)
    return _SECRET_SHAPES.sub(_HIDDEN, text)


def stored_path(location: str, run: Path) -> str:
    """A path from the run folder, so that a project can move whole; or if it is elsewhere, from ~ or /."""
    if not (path := Path(location)).is_absolute():
        return location
    (home, user), run = owner(), run.resolve()
    if not home.is_relative_to(os.path.commonpath([path, run])):
        location = os.path.relpath(path, run)
        location = location if location.startswith("../") else f"./{location}"
    elif path.is_relative_to(home) and home.name:
        location = f"~/{path.relative_to(home)}"
    name = rf"(?<![^\W_]){re.escape(user)}(?![^\W_])"
    return re.sub(name, "$USER", location) if user else location


def located_path(stored: str, run: Path) -> str:
    """Undoes `stored_path`, wherever the run folder is now."""
    if not stored.startswith(("./", "../", "~/", "/")):
        return stored
    home, user = owner()
    start, rest = (home, stored[2:]) if stored.startswith("~") else (run.resolve(), stored)
    return os.path.normpath(start / rest.replace("$USER", user))


def with_paths(content: Any, change: Callable[[str], str], is_location: bool = False) -> Any:
    """Changes every location in what JSON can hold."""
    if isinstance(content, dict):
        # A server may know its model by a path. That is only a name, and the records are filed under it.
        if content.get("backend") == "server":
            return content
        return {k: v if k in _DATA else with_paths(v, change, k in _LOCATIONS) for k, v in content.items()}
    if isinstance(content, list | tuple):
        return [with_paths(each, change, is_location) for each in content]
    return change(content) if is_location and isinstance(content, str) else content


def without_paths(text: str, run: Path) -> str:
    """For a message or a traceback, in which Python's files are named from their package."""
    run = run.resolve()
    for root in sorted({*sys.path, str(Path(__file__).parents[1])} - {""}, key=len, reverse=True):
        text = text.replace(f'File "{root}/', 'File "')
    # A name may have spaces, at which the pattern stops, so the folders above the run are found whole.
    above = "|".join(re.escape(str(each)) for each in (run, *run.parents[:-1]))

    def stored(found: re.Match[str]) -> str:
        path = stored_path(found[0], run)
        return f"{run.name}/{path.removeprefix('./')}" if path.startswith(".") else path

    return re.sub(rf"(?<![\w/.~<-])(?:(?:{above})(?![\w.-])|{_STEP})(?:{_STEP})*", stored, text)


def owner() -> tuple[Path, str]:
    """The user's home folder and name. A job is told those of its submitter, as a container has others."""
    user = os.environ.get("PREFLADDER_USER", "")
    with suppress(KeyError, OSError):
        user = user or getpass.getuser()
    return Path(os.environ.get("PREFLADDER_HOME") or Path.home()).resolve(), user

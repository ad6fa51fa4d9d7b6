"""Which column of a user's table holds the prompt, and what else belongs to the prompt."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from prefladder.errors import UserError, suggest
from prefladder.tabular import FIRST_ROWS, Rows, no_such_columns, read_headers
from prefladder.tabular.cells import CHATS, one_text, unpacked
from prefladder.tabular.faults import Fault
from prefladder.tabular.layout import header_name
from prefladder.tabular.spellings import loose

# Of columns that agree, the first is read. `instruction` is early because it brings its input.
_PROMPTS = ("text", "instruction", "prompt", "question", *CHATS)
# In the layouts of Alpaca and Self-Instruct.
_INPUTS = ("input", "instances.0.input")
_NO_INPUT = re.compile("(<no ?input>)?", re.IGNORECASE)
WRITTEN_CHAT = re.compile(r"""\[\s*\{\s*["'](?:role|from|content|value)["']\s*:""")


def find_columns(
    path: Path, columns: Mapping[str, str], known: Sequence[str], is_log: bool
) -> tuple[dict[str, str], tuple[str, ...]]:
    """`columns` with `text` filled in, and the headers whose cells follow the text where a row has them."""
    problems = unknown_columns(columns, known, "a log" if is_log else "items")
    named = {ours: header_name(header) for ours, header in columns.items() if ours in known}
    if "text" in named and named["text"] != "instruction" and not problems:
        return named, ()
    headers = read_headers(path, [named["text"]] if "text" in named else _PROMPTS)
    if "text" not in named:
        # A curated table's `text` is its items. A log's may as well be the reply to its `prompt`.
        rivals = [name for name in _PROMPTS if name in headers and name not in named.values()]
        found = ["text"] if "text" in headers and not is_log else _prompt_columns(path, rivals)
        if len(found) == 1:
            named["text"] = found[0]
            if "turns" in found[0] and "question_id" in headers and "id" not in headers:
                named.setdefault("id", "question_id")
        else:
            problems.append(_ambiguous(path, found) if found else _no_prompts(path, headers, rivals, is_log))
    if problems:
        missing = [repr(name) for name in named.values() if not {name, name.partition(".")[0]} & {*headers}]
        problems += [no_such_columns(path, ", ".join(missing), headers)] if missing else []
        raise UserError("\n".join(problems))
    # A `context` is Dolly's only beside its `response`. Elsewhere it may be a mere label.
    inputs = (*_INPUTS, "context") if "response" in headers else _INPUTS
    return named, tuple(
        name for name in inputs if named["text"] == "instruction" and name not in named.values()
    )


def unknown_columns(columns: Iterable[str], known: Sequence[str], of: str) -> list[str]:
    unknown = (name for name in columns if name not in known)
    return [f"columns: '{name}' is not a column of {of}. {suggest(name, known)}" for name in unknown]


def whole_text(text: str, *inputs: str) -> str:
    """An `instruction` is half of a task. The rest is in Alpaca's `input`, or in its like."""
    given = (each.strip() for each in inputs)
    return "\n\n".join([text.strip(), *(each for each in given if not _NO_INPUT.fullmatch(each))]).strip()


def _prompt_columns(path: Path, names: Sequence[str]) -> list[str]:
    """Those that hold prompts in the first rows, and not the same prompts as an earlier one."""
    if len(names) == 1 and names[0] not in CHATS:
        return list(names)
    found: dict[tuple[str, ...], str] = {}
    for name in names:
        rows = (row for _, row in islice(Rows(path, [name], {}), FIRST_ROWS) if not isinstance(row, Fault))
        cells = [unpacked(row.get(name), name) for row in rows]
        # `turns` may be a count, and `conversation` an id.
        if not any(map(_may_be_chat if name in CHATS else bool, cells)):
            continue
        firsts = [cell[0] if isinstance(cell, list) and cell else None for cell in cells]
        if name == "turns" and any(isinstance(first, str) for first in firsts):
            name, cells = "turns.0", firsts
        found.setdefault(tuple(loose(one_text(cell) or "") for cell in cells), name)
    return list(found.values())


def _may_be_chat(cell: Any) -> bool:
    return bool(WRITTEN_CHAT.match(cell)) if isinstance(cell, str) else isinstance(cell, list) and cell != []


def _ambiguous(path: Path, names: Sequence[str]) -> str:
    return (
        f"{path}: {' and '.join(map(repr, names))} could each hold the prompts, and they differ. Say which, "
        f"with {' or '.join(f'`--column text={name}`' for name in names)}, "
        "or with `columns: {text: HEADER}` in a study."
    )


def _no_prompts(path: Path, headers: Sequence[str], passed_over: Sequence[str], is_log: bool) -> str:
    names = f"{', '.join(map(repr, _PROMPTS[:-1]))} or {_PROMPTS[-1]!r}"
    names += " that holds prompts" if passed_over else ""
    sheet = "" if is_log else ", and for one pair to a row 'columns: {first: HEADER, second: HEADER}'"
    return (
        f"{no_such_columns(path, names, headers)} Name the prompts' column with `--column text=HEADER`. "
        f"In a study, give 'columns: {{text: HEADER}}'{sheet}."
    )

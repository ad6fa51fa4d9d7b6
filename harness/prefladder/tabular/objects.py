"""JSON and Parquet, whose cells may hold lists, chats and objects."""

import json
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from prefladder.errors import UserError
from prefladder.tabular.layout import header_name

Rows = dict[int, dict[str, Any]]

_SHAPE = 'Give one object per line, such as {"text": ...}, or an array of them.'
_USER, _SYSTEM = ("user", "human"), ("system", "developer")


def parquet_rows(path: Path) -> Rows:
    try:
        return dict(enumerate(pq.read_table(path).to_pylist(), 1))
    except pa.ArrowInvalid as error:
        raise UserError(f"{path}: not a readable Parquet file ({error}).") from error


def json_rows(path: Path, text: str) -> Rows:
    """The suffix does not tell an array from lines: `datasets` writes lines to `.json`."""
    if text.lstrip().startswith("["):
        rows = dict(enumerate(_parse(path, text, 1), 1))
    else:
        # Not splitlines(): it also breaks at the Unicode separators that may stand inside a string.
        lines = enumerate(text.split("\n"), 1)
        rows = {number: _parse(path, line, number) for number, line in lines if line.strip()}
    for number, row in rows.items():
        if not isinstance(row, dict):
            raise UserError(f"{path}, row {number}: not an object. {_SHAPE}")
    return rows


def _parse(path: Path, text: str, first_line: int) -> Any:
    try:
        return json.loads(text, parse_float=str)
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise UserError(f"{path}, line {line}: not valid JSON ({error.msg}). {_SHAPE}") from error


def from_objects(path: Path, rows: Rows, used: Mapping[str, str]) -> pd.DataFrame:
    """`used` maps each header whose cells must be one text to our name for it."""
    table = []
    speakers: dict[str, str] = {}
    for number, row in rows.items():
        cells = {header_name(key): "" if is_missing(cell) else str(cell) for key, cell in row.items()}
        if len(cells) < len(row):
            raise UserError(f"{path}, row {number}: two keys differ only in case or spacing. Rename one.")
        for header, ours in used.items():
            if not (trail := _pick(row, header)):
                continue
            cell = trail[-1]
            if (text := "" if is_missing(cell) or cell in ([], {}) else _one_text(cell)) is None:
                raise UserError(f"{path}, row {number}: '{header}' holds {_advice(cell, header, ours)}")
            # A place in a chat is the user's in one row, and a system prompt's in the next.
            for role in filter(None, map(_role, trail)):
                if role != speakers.setdefault(header, role) or (role in _SYSTEM and ours != "category"):
                    raise UserError(
                        f"{path}, row {number}: '{header}' is a message from '{role}'. To take each chat's "
                        f"first user message, name the chat: {_naming(ours, header.partition('.')[0])}"
                    )
            cells[header] = text
        table.append(cells)
    return pd.DataFrame(table, index=list(rows), dtype="str").fillna("")


def is_missing(cell: Any) -> bool:
    """pandas writes an empty cell as NaN."""
    return cell is None or (isinstance(cell, float) and math.isnan(cell))


def _pick(cell: Any, address: str) -> list[Any]:
    """The cells on the way to what `turns.0` or `meta.topic` names. A key that holds a dot comes first."""
    parts = {header_name(key): part for key, part in _parts(cell).items()}
    if address in parts:
        return [parts[address]]
    outer, dot, inner = address.partition(".")
    rest = _pick(parts.get(outer), inner) if dot else []
    return rest and [parts[outer], *rest]


def _one_text(cell: Any) -> str | None:
    """None for any shape that is not known to hold one."""
    if not isinstance(cell, dict | list):
        return cell.decode() if isinstance(cell, bytes) else None if is_missing(cell) else str(cell)
    if _is_chat(cell):
        return next((_one_text(part) for part in cell if _role(part) in _USER), None)
    if isinstance(cell, list):
        return _one_text(cell[0]) if len(cell) == 1 else None
    if _role(cell):
        return _one_text(cell.get("content") or cell.get("value"))
    return _one_text(cell.get("text")) if cell.get("type") == "text" else None


def _role(cell: Any) -> str | None:
    """Who speaks, if this is a message in OpenAI's or ShareGPT's layout."""
    role = isinstance(cell, dict) and (cell.get("role") or cell.get("from"))
    return header_name(role) if role else None


def _is_chat(cell: Any) -> bool:
    return isinstance(cell, list) and any(map(_role, cell))


def _parts(cell: Any) -> dict[Any, Any]:
    return cell if isinstance(cell, dict) else dict(enumerate(cell)) if isinstance(cell, list) else {}


def _addresses(cell: Any, address: str) -> Iterator[str]:
    """Those within the cell that do give a text, and in a chat, the user's."""
    for key, part in _parts(cell).items():
        if key not in ("role", "from", "type") and (not _is_chat(cell) or _role(part) in _USER):
            yield from [f"{address}.{key}"] if _one_text(part) else _addresses(part, f"{address}.{key}")


def _advice(cell: Any, header: str, ours: str) -> str:
    shape = (
        "a chat" if _is_chat(cell) else f"a list of {len(cell)}" if isinstance(cell, list) else "an object"
    )
    if address := next(_addresses(cell, header), None):
        return f"{shape}, not one text. Pick an element, as in {_naming(ours, address)}"
    return f"{shape} with no text{' from a user or a human' * _is_chat(cell)}. Correct or remove it."


def _naming(ours: str, address: str) -> str:
    return f"`--column {ours}={address}`, or `columns: {{{ours}: {address}}}` in a study."

"""Bringing a cell down to one text, though it may hold a list, a chat or an object."""

import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from prefladder.errors import UserError
from prefladder.tabular.faults import Fault
from prefladder.tabular.layout import Row, header_name

CHATS = ("messages", "conversations", "conversation", "turns")
_USER, _SYSTEM = ("user", "human"), ("system", "developer")
_SPREADSHEET_ERRORS = frozenset(
    ("#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!", "#ERROR!")
)
# JSON can spell half of an emoji, as where a logger cut a text short. UTF-8 cannot.
HALF_CHARACTER = re.compile("[\ud800-\udfff]")


def with_texts(path: Path, rows: Iterable[Row], used: Mapping[str, str]) -> Iterator[Row]:
    """`used` maps headers to our names for them. Each such cell becomes one text, or else a Fault."""
    speakers: dict[str, str] = {}
    for number, row in rows:
        if isinstance(row, Fault):
            yield number, row
            continue
        texts = {}
        for header, ours in used.items():
            trail = [row[header]] if header in row else _pick(row, header) if "." in header else []
            if not trail:
                continue
            texts[header] = _text(number, unpacked(trail[-1], header), header, ours)
            # A place in a chat is the user's in one row, and a system prompt's in the next.
            for role in filter(None, map(_role, trail)):
                if role != speakers.setdefault(header, role) or (role in _SYSTEM and ours != "category"):
                    raise UserError(
                        f"{path}, row {number}: '{header}' is a message from '{role}'. To take each chat's "
                        f"first user message, name the chat: {_naming(ours, header.partition('.')[0])}"
                    )
        yield number, row | texts


def _text(number: int, cell: Any, header: str, ours: str) -> str | Fault:
    text = cell if isinstance(cell, str) else "" if is_missing(cell) or cell in ([], {}) else one_text(cell)
    if text is None:
        return Fault(number, _kind(cell), f"'{header}' holds {_advice(cell, header, ours)}")
    if text in _SPREADSHEET_ERRORS:
        return Fault(
            number, "a spreadsheet error", f"'{header}' holds the error {text}. Correct or remove it."
        )
    if not text.isascii() and HALF_CHARACTER.search(text):
        return Fault(
            number, "a broken character", f"'{header}' holds half a character. Correct or remove it."
        )
    return text


def is_missing(cell: Any) -> bool:
    """pandas writes an empty cell as NaN."""
    return cell is None or (isinstance(cell, float) and math.isnan(cell))


def unpacked(cell: Any, header: str) -> Any:
    """A CSV file or a database can hold a chat only as JSON in a string."""
    if header in CHATS and isinstance(cell, str) and cell.startswith("["):
        with suppress(ValueError, RecursionError):
            return chat if _is_chat(chat := json.loads(cell)) else cell
    return cell


def _pick(cell: Any, address: str) -> list[Any]:
    """The cells on the way to what `turns.0` or `meta.topic` names. A key that holds a dot comes first."""
    parts = {header_name(key): part for key, part in _parts(cell).items()}
    if address in parts:
        return [parts[address]]
    outer, dot, inner = address.partition(".")
    rest = _pick(parts.get(outer), inner) if dot else []
    return rest and [parts[outer], *rest]


def one_text(cell: Any) -> str | None:
    """None for any shape that is not known to hold one."""
    if not isinstance(cell, dict | list):
        return cell.decode() if isinstance(cell, bytes) else None if is_missing(cell) else str(cell)
    if _is_chat(cell):
        return next((one_text(part) for part in cell if _role(part) in _USER), None)
    if isinstance(cell, list):
        # A message's content may come in several parts.
        is_whole = len(cell) == 1 or all(map(_is_text_part, cell))
        texts = [text for part in cell if (text := one_text(part)) is not None] if is_whole else []
        return "\n\n".join(texts) if texts and len(texts) == len(cell) else None
    if _role(cell):
        return one_text(cell.get("content") or cell.get("value"))
    return one_text(cell.get("text")) if _is_text_part(cell) else None


def _is_text_part(cell: Any) -> bool:
    return isinstance(cell, dict) and cell.get("type") in ("text", "input_text")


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
            yield from [f"{address}.{key}"] if one_text(part) else _addresses(part, f"{address}.{key}")


def _kind(cell: Any) -> str:
    if not _is_chat(cell):
        return "a list or an object in place of a text"
    has_user = any(_role(part) in _USER for part in cell)
    return "an image, a file or nothing in the user's message" if has_user else "no user message"


def _advice(cell: Any, header: str, ours: str) -> str:
    shape = (
        "a chat" if _is_chat(cell) else f"a list of {len(cell)}" if isinstance(cell, list) else "an object"
    )
    if address := next(_addresses(cell, header), None):
        return f"{shape}, not one text. Pick an element, as in {_naming(ours, address)}"
    return f"{shape} with no text{' from a user or a human' * _is_chat(cell)}. Correct or remove it."


def _naming(ours: str, address: str) -> str:
    return f"`--column {ours}={address}`, or `columns: {{{ours}: {address}}}` in a study."

"""JSON and Parquet, whose rows are objects."""

import json
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from prefladder.errors import UserError
from prefladder.tabular.faults import Fault
from prefladder.tabular.layout import Row, header_name

_SHAPE = 'Give one object per line, such as {"text": ...}, or an array of them.'
_decode = json.JSONDecoder(parse_float=str).decode


def parquet_rows(path: Path, only: Collection[str] | None = None) -> Iterator[tuple[int, dict[str, Any]]]:
    """`only` are the headers or picks to read, since a log's other columns may be far larger."""
    try:
        if path.is_dir():
            yield from enumerate(pq.read_table(path).to_pylist(), 1)
            return
        # With a buffer, not even a row group is held whole.
        with pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
            outer = {*(only or ()), *(header.partition(".")[0] for header in only or ())}
            names = [name for name in file.schema_arrow.names if header_name(name) in outer]
            batches = file.iter_batches(1000, columns=names or None, use_threads=False)
            yield from enumerate((row for batch in batches for row in batch.to_pylist()), 1)
    except pa.ArrowInvalid as error:
        raise UserError(f"{path}: not a readable Parquet file ({error}).") from error


def array_rows(path: Path, text: str) -> Iterator[tuple[int, Any]]:
    if isinstance(rows := _parse(text, 1), Fault):
        raise UserError(f"{path}, line {rows.row}: {rows.message}")
    return enumerate(rows, 1)


def line_rows(lines: Iterable[str]) -> Iterator[tuple[int, Any]]:
    number = 0
    try:
        for number, line in enumerate(lines, 1):
            # Joining files leaves a BOM before each later first line.
            if text := line.removeprefix("\ufeff").strip():
                yield number, _parse(text, number)
    except UnicodeDecodeError as error:
        # A line that is still being written may end within a character.
        if error.reason != "unexpected end of data":
            raise
        yield number + 1, _broken(number + 1, "it is cut off")


def by_key(rows: Iterable[tuple[int, Any]]) -> Iterator[Row]:
    for number, row in rows:
        if isinstance(row, Fault):
            yield number, row
        elif not isinstance(row, dict):
            yield number, Fault(number, "no JSON object", f"not an object. {_SHAPE}")
        elif len(cells := {header_name(key): cell for key, cell in row.items()}) < len(row):
            message = "two keys differ only in case or spacing. Rename one."
            yield number, Fault(number, "the same key twice", message)
        else:
            yield number, cells


def _parse(text: str, first_line: int) -> Any:
    try:
        return _decode(text)
    except json.JSONDecodeError as error:
        return _broken(first_line + error.lineno - 1, error.msg)
    except (ValueError, RecursionError):
        return _broken(first_line, "a number is too long, or it is nested too deeply")


def _broken(line: int, why: str) -> Fault:
    return Fault(line, "broken or half-written JSON", f"not valid JSON ({why}). {_SHAPE}", "line")

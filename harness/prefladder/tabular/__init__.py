"""Reading a table as people save it, with every cell as text: whole, or a row at a time."""

import gzip
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from types import MappingProxyType
from typing import IO, Any

import pandas as pd

from prefladder.errors import UserError, abridge
from prefladder.tabular.cells import HALF_CHARACTER, is_missing, with_texts
from prefladder.tabular.delimited import from_delimited, top_rows
from prefladder.tabular.faults import Fault, Faults
from prefladder.tabular.layout import (
    HEADER_WITHIN_ROWS,
    MAX_BYTES,
    Line,
    Row,
    by_header,
    header_name,
    likely_header,
)
from prefladder.tabular.objects import array_rows, by_key, line_rows, parquet_rows
from prefladder.tabular.workbook import from_workbook, visible_sheets

JSON = (".json", ".jsonl", ".ndjson")
_OBJECTS = (*JSON, ".parquet")
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_ARCHIVES = (".zip", ".zst", ".bz2", ".xz", ".7z", ".tar", ".tgz")
# What may hold a table, among the other files of a folder.
SUFFIXES = (*_OBJECTS, ".csv", ".tsv", *_WORKBOOKS, *_ARCHIVES)
# How many rows show what a file's columns are.
FIRST_ROWS = 1000


def read_table(
    path: Path,
    required: Sequence[str],
    rename: Mapping[str, str] = MappingProxyType({}),
    optional: Sequence[str] = (),
    problems: list[str] | None = None,
) -> pd.DataFrame:
    """Headers are lower-cased, empty rows dropped, and the index is the row's number in the file.

    `rename` maps a name of ours to the header that the file uses for it, or to a part of a nested cell
    (`turns.0`). A cell in a required, renamed or `optional` column must come down to one text.
    Faulty rows are refused together or, for a caller who has more to check, described in `problems`.
    `attrs["separator"]` is there if the file has one.
    """
    theirs = {ours: header_name(header) for ours, header in rename.items()}
    wanted = list(dict.fromkeys([theirs.get(name, name) for name in required] + list(theirs.values())))
    used = {theirs.get(name, name): name for name in (*required, *optional, *theirs)}
    rows, kept, faults = Rows(path, wanted, used, is_whole=True), {}, Faults()
    for number, row in rows:
        if isinstance(row, Fault):
            faults.add(row)
        elif bad := [cell for cell in row.values() if isinstance(cell, Fault)]:
            faults.add(bad[0])
        elif rows.is_flat:
            kept[number] = row
        elif any(map(str.strip, cells := [*map(_plain, row.values())])):
            kept[number] = dict(zip(row, cells, strict=True))
    if problems is not None:
        problems += faults.messages(path)
    elif faults.counts:
        raise UserError("\n".join(faults.messages(path)))
    headers = [name for name in rows.headers | dict.fromkeys(wanted) if name]
    table = pd.DataFrame(list(kept.values()), index=list(kept), columns=headers, dtype="str").fillna("")
    table.attrs = {"separator": rows.separator} if rows.separator else {}
    return table.assign(**{ours: table[header] for ours, header in theirs.items()})


class Rows:
    """A file's rows with their numbers, one at a time. The `wanted` headers must be there.

    `used` maps headers to our names for them. Each such cell is one text or a Fault, and so are those of
    `loose`, though a workbook's are taken as they are stored. Other cells are as the file has them.
    Unless `is_whole`, only a JSON array or a workbook is held in memory, or has a limit on its size.
    """

    def __init__(
        self,
        path: Path,
        wanted: Sequence[str],
        used: Mapping[str, str],
        loose: Mapping[str, str] = MappingProxyType({}),
        is_whole: bool = False,
    ) -> None:
        self._path, self._wanted, self._used, self._loose = path, wanted, used, loose
        self._is_whole = is_whole
        self.is_flat = suffix(path) not in _OBJECTS
        # Both are known once the rows have been read.
        self.headers: dict[str, None] = {}
        self.separator: str | None = None

    def __iter__(self) -> Iterator[Row]:
        with reading(self._path, self._is_whole):
            yield from self._flat_rows() if self.is_flat else self._object_rows()

    def _flat_rows(self) -> Iterator[Row]:
        path, wanted = self._path, self._wanted
        body: Iterable[Line]
        if suffix(path) in _WORKBOOKS:
            header, body = from_workbook(path, wanted, self._used)
        else:
            header, body, self.separator = from_delimited(
                path, _lines(path, self._is_whole), wanted, self._used
            )
        names = [*map(header_name, header)]
        _check_columns(path, names, wanted)
        self.headers = dict.fromkeys(names)
        return with_texts(path, by_header(path, names, body, wanted), {**self._loose, **self._used})

    def _object_rows(self) -> Iterator[Row]:
        path, used = self._path, {**self._loose, **self._used}
        kept = {*self._wanted, *used}
        rows = _objects(path, self._is_whole, None if self._is_whole else kept)
        has_rows = has_faults = False
        for number, row in with_texts(path, rows, used):
            if isinstance(row, Fault):
                has_faults = True
            else:
                has_rows = True
                self.headers.update(dict.fromkeys(row if self._is_whole else row.keys() & kept))
            yield number, row
        if (has_rows or not has_faults) and not self.headers.keys() >= set(self._wanted):
            _check_columns(
                path, list(dict.fromkeys([*read_headers(path, ["text"]), *self.headers])), self._wanted
            )


def read_headers(path: Path, any_of: Sequence[str]) -> list[str]:
    """A file's headers, for a caller who has yet to choose among them. The first of `any_of` is the usual."""
    with reading(path, is_whole=False):
        if suffix(path) in _WORKBOOKS:
            filled = ([row for row in sheet if any(row)] for sheet in visible_sheets(path).values())
            headers = [likely_header(rows[:HEADER_WITHIN_ROWS], any_of) for rows in filled]
        elif suffix(path) in _OBJECTS:
            rows = [row for _, row in islice(_objects(path, False, None), FIRST_ROWS)]
            headers = [list(row) for row in rows if not isinstance(row, Fault)]
            if not headers and rows and isinstance(fault := rows[0], Fault):
                raise UserError(f"{path}, {fault.unit} {fault.row}: {fault.message}")
        else:
            headers = [likely_header(top_rows(_lines(path, False), any_of), any_of)]
    return list(dict.fromkeys(name for names in headers for name in names))


def no_such_columns(path: Path, missing: str, headers: Iterable[str]) -> str:
    listed = abridge([name[:40] for name in headers], 12) or "none"
    return f"{path}: no column named {missing}. Its columns are: {listed}."


@contextmanager
def reading(path: Path, is_whole: bool = True) -> Iterator[None]:
    """Puts into words why a file cannot be read."""
    try:
        size = path.stat().st_size
        if is_whole or suffix(path) in _WORKBOOKS:
            _check_size(path, size)
        if suffix(path) in _ARCHIVES or (_is_gzip(path) and suffix(path) in (".parquet", *_WORKBOOKS)):
            raise UserError(
                f"{path}: unpack it first. Of packed files, only gzipped CSV, TSV and JSON are read."
            )
        yield
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UserError(f"{path}: not a whole gzip file ({error}). Copy or download it again.") from error
    except OSError as error:
        raise UserError(f"{path}: {error.strerror or error}.") from error
    except UnicodeDecodeError as error:
        advice = "as UTF-8" if suffix(path) in JSON else "as 'CSV UTF-8'"
        raise UserError(f"{path}: not UTF-8 text. Save it {advice}.") from error


def read_text(path: Path) -> str:
    return "".join(_lines(path, is_whole=True))


def suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _objects(path: Path, is_whole: bool, only: Collection[str] | None) -> Iterator[Row]:
    if suffix(path) == ".parquet":
        return by_key(parquet_rows(path, only))
    # The suffix does not tell an array from lines: `datasets` writes lines to `.json`.
    with _open(path, errors="replace") as file:
        is_array = file.read(10_000).lstrip().startswith("[")
    return by_key(array_rows(path, read_text(path)) if is_array else line_rows(_lines(path, is_whole)))


def _lines(path: Path, is_whole: bool) -> Iterator[str]:
    held = 0
    with _open(path) as file:
        while line := file.readline(MAX_BYTES + 1):
            held = held + len(line) if is_whole else len(line)
            _check_size(path, held)
            yield line


def _open(path: Path, errors: str = "strict") -> IO[str]:
    return (gzip.open if _is_gzip(path) else open)(path, "rt", encoding="utf-8-sig", errors=errors)


def _plain(cell: Any) -> str:
    return "" if is_missing(cell) else HALF_CHARACTER.sub("\ufffd", str(cell))


def _check_columns(path: Path, headers: Sequence[str], wanted: Sequence[str]) -> None:
    problems = [
        f"{path}: more than one column is named '{name}'. Rename or remove one."
        for name in sorted({name for name in headers if name and headers.count(name) > 1})
    ]
    if missing := [name for name in wanted if name not in headers]:
        problems.append(no_such_columns(path, abridge(map(repr, missing)), headers))
    if problems:
        raise UserError("\n".join(problems))


def _is_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise UserError(
            f"{path}: larger than the limit of {MAX_BYTES // 10**6} MB. Use a part of it. "
            "Only a log in JSON Lines, CSV or Parquet may be larger."
        )

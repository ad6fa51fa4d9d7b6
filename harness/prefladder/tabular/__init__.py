"""Reading a table as people save it, with every cell as text."""

import gzip
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import MappingProxyType

import pandas as pd

from prefladder.errors import UserError, abridge
from prefladder.tabular.delimited import from_delimited
from prefladder.tabular.layout import MAX_BYTES, header_name
from prefladder.tabular.objects import from_objects, json_rows, parquet_rows
from prefladder.tabular.workbook import from_workbook

JSON = (".json", ".jsonl", ".ndjson")
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_ARCHIVES = (".zip", ".zst", ".bz2", ".xz", ".7z", ".tar", ".tgz")
# What may hold a table, among the other files of a folder.
SUFFIXES = (*JSON, ".csv", ".tsv", ".parquet", *_WORKBOOKS, *_ARCHIVES)
_SPREADSHEET_ERRORS = (
    "#N/A",
    "#REF!",
    "#VALUE!",
    "#NAME?",
    "#DIV/0!",
    "#NUM!",
    "#NULL!",
    "#SPILL!",
    "#ERROR!",
)


def read_table(
    path: Path,
    required: Sequence[str],
    rename: Mapping[str, str] = MappingProxyType({}),
    optional: Sequence[str] = (),
) -> pd.DataFrame:
    """Headers are lower-cased, empty rows dropped, and the index is the row's number in the file.

    `rename` maps a name of ours to the header that the file uses for it, or to a part of a nested cell
    (`turns.0`). A cell in a required, renamed or `optional` column must come down to one text.
    `attrs["separator"]` is there if the file has one.
    """
    theirs = {ours: header_name(header) for ours, header in rename.items()}
    wanted = list(dict.fromkeys([theirs.get(name, name) for name in required] + list(theirs.values())))
    used = {theirs.get(name, name): name for name in (*required, *optional, *theirs)}
    with reading(path):
        found = _read(path, wanted, used)

    headers = [header_name(name) for name in found.columns]
    if twice := sorted({name for name in headers if name and headers.count(name) > 1}):
        raise UserError(f"{path}: more than one column is named '{twice[0]}'. Rename or remove one.")
    if missing := [name for name in wanted if name not in headers]:
        raise UserError(
            f"{path}: no column named {abridge(map(repr, missing))}. "
            f"Its columns are: {abridge([name[:40] for name in headers], 12) or 'none'}."
        )
    table = found.set_axis(headers, axis=1)
    # Before unnamed columns go, or a row that slipped into one would pass for empty.
    table = table[table.apply(lambda column: column.str.strip() != "").any(axis=1)] if len(table) else table
    for name in (name for name in used if name in headers):
        if len(errors := table[name][table[name].isin(_SPREADSHEET_ERRORS)]):
            raise UserError(
                f"{path}, row {abridge(errors.index)}: '{name}' holds the error {errors.iloc[0]}. "
                "Correct or remove it."
            )
    table = table[[name for name in headers if name]]
    return table.assign(**{ours: table[header] for ours, header in theirs.items()})


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Puts into words why a file cannot be read."""
    try:
        _check_size(path, path.stat().st_size)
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
    with (gzip.open if _is_gzip(path) else open)(path, "rt", encoding="utf-8-sig") as file:
        text: str = file.read(MAX_BYTES + 1)
    _check_size(path, len(text))
    return text


def suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _read(path: Path, wanted: Sequence[str], used: Mapping[str, str]) -> pd.DataFrame:
    if suffix(path) == ".parquet":
        return from_objects(path, parquet_rows(path), used)
    if suffix(path) in _WORKBOOKS:
        return from_workbook(path, wanted, used)
    if suffix(path) in JSON:
        return from_objects(path, json_rows(path, read_text(path)), used)
    return from_delimited(path, read_text(path), wanted, used)


def _is_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise UserError(f"{path}: larger than the limit of {MAX_BYTES // 10**6} MB. Use a part of it.")

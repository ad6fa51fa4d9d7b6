"""CSV and its relatives."""

import csv
import io
import re
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from prefladder.errors import UserError
from prefladder.tabular.faults import Fault
from prefladder.tabular.layout import HEADER_WITHIN_ROWS, MAX_BYTES, Line, check_header, header_name

_SEPARATORS = ",;\t|"
# In a table of one column, a comma is part of the text.
_NO_SEPARATOR = "\x1f"
_QUOTING = 'Quote the whole cell, and write a quote inside it as "".'


def from_delimited(
    path: Path, lines: Iterator[str], wanted: Collection[str], used: Collection[str]
) -> tuple[Sequence[str], Iterator[Line], str]:
    """The header, the rows below it, and the separator."""
    top = _top(lines)
    above, separator = _find_header(top[:HEADER_WITHIN_ROWS], wanted)
    rows = {number: _cells(line, separator) for number, line in enumerate(top[:above], 1)}
    records = _records(path, chain(top[above:], lines), separator, above + 1)
    _, header, _ = next(records)
    if isinstance(header, Fault):
        raise UserError(f"{path}, row {header.row}: {header.message}")
    check_header(path, rows | {above + 1: header}, above + 1, wanted, used)
    named = max((position for position, name in enumerate(header, 1) if name.strip()), default=0)
    return header[:named], _body(path, records, header[:named], separator), separator


def top_rows(lines: Iterator[str], any_of: Collection[str]) -> Iterator[Sequence[str]]:
    """The rows that may be the header, each split by the separator that suits it best."""
    is_named = False
    for line in _top(lines)[:HEADER_WITHIN_ROWS]:
        splits = (_cells(line, separator) for separator in _SEPARATORS)
        yield (cells := max(splits, key=lambda cells: (_found(cells, any_of), len(cells))))
        is_named = is_named or _found(cells, any_of) > 0
        # The next lines are inside a quoted text, which may hold a table of its own.
        if is_named and line.count('"') % 2:
            return


def _top(lines: Iterator[str]) -> list[str]:
    csv.field_size_limit(MAX_BYTES)
    top = list(islice(lines, HEADER_WITHIN_ROWS)) or ["\n"]
    if not top[0].startswith("```"):
        return top
    # Copied from a chat or a README.
    text = "".join(chain(top, lines)).rstrip().removesuffix("\n```")
    return io.StringIO("\n" + text.partition("\n")[2]).readlines()


def _records(
    path: Path, lines: Iterator[str], separator: str, number: int
) -> Iterator[tuple[int, Sequence[str] | Fault, Sequence[str]]]:
    """Each row with its number and the lines that it takes."""
    taken: list[str] = []

    def noted() -> Iterator[str]:
        for line in lines:
            taken.append(line)
            yield line

    try:
        for row in csv.reader(noted(), delimiter=separator, strict=True, skipinitialspace=True):
            yield number, row, taken
            number, taken = number + 1, []
    except csv.Error as error:
        message = f"a stray or unclosed double quote. {_QUOTING}"
        # Anywhere but on the last line, there is no telling where the next row begins.
        if len(taken) > 1 or next(lines, None):
            raise UserError(f"{path}, row {number}: {message}") from error
        yield number, Fault(number, "an unclosed quote", message), taken


def _body(
    path: Path,
    records: Iterator[tuple[int, Sequence[str] | Fault, Sequence[str]]],
    header: Sequence[str],
    separator: str,
) -> Iterator[Line]:
    suspect, has_meant_quotes = None, False
    for number, row, lines in records:
        if isinstance(row, Fault):
            yield number, row
            continue
        if len(lines) > 1 and _may_be_merged(row, lines, separator):
            message = (
                f"a double quote is left open, and takes in {len(lines)} lines that look like rows. "
                f"{_QUOTING} If they are one text, use JSON Lines or a workbook."
            )
            if separator == "\t":
                yield from [(number, Fault(number, "a quote that may be left open", message))] * len(lines)
                continue
            suspect = suspect or f"{path}, row {number}: {message}"
        elif len(lines) > 1:
            # Prose is full of commas, so any other cell of several lines shows that the quotes are meant.
            has_meant_quotes = True
        # A wider header, where two files were joined, is told apart later.
        if "".join(row[len(header) :]).strip() and not set(header) <= set(row):
            fix = f"Put double quotes around any text that holds {separator!r}."
            yield number, Fault(number, "too many cells", f"more cells than the header has names. {fix}")
        else:
            yield number, row
    if suspect and not has_meant_quotes:
        raise UserError(suspect)


def _may_be_merged(row: Sequence[str], lines: Sequence[str], separator: str) -> bool:
    """A text that opens with a quote and a later one that ends in 5" are valid CSV for a single cell."""
    between_cells = re.compile("" if separator == _NO_SEPARATOR else rf"\S *{re.escape(separator)}")
    return any(
        all(between_cells.search(line) and line.count(separator) >= place for line in lines if line.strip())
        for place, cell in enumerate(row)
        if "\n" in cell and (separator == "\t" or cell[-1].isdigit()) and between_cells.search(cell)
    )


def _find_header(lines: Sequence[str], wanted: Collection[str]) -> tuple[int, str]:
    """How many lines stand above the header, and the separator that brings out the wanted names."""
    best = (0, -1, 0), 0, ","
    for position, line in enumerate(lines):
        for separator in _SEPARATORS:
            cells = _cells(line, separator)
            fit = (_found(cells, wanted), -position, len(cells))
            if fit > best[0]:
                best = fit, position, separator if len(cells) > 1 else _NO_SEPARATOR
    return best[1], best[2]


def _cells(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _found(cells: Sequence[str], names: Collection[str]) -> int:
    return len(set(names) & {header_name(cell).strip('"') for cell in cells})

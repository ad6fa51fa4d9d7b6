"""CSV and its relatives."""

import csv
import io
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import pandas as pd

from prefladder.errors import UserError
from prefladder.tabular.layout import HEADER_WITHIN_ROWS, MAX_BYTES, check_header, header_name

_SEPARATORS = ",;\t|"
# In a table of one column, a comma is part of the text.
_NO_SEPARATOR = "\x1f"
_QUOTING = 'Quote the whole cell, and write a quote inside it as "".'


def from_delimited(path: Path, text: str, wanted: Collection[str], used: Collection[str]) -> pd.DataFrame:
    csv.field_size_limit(MAX_BYTES)
    if text.startswith("```"):
        # Copied from a chat or a README.
        text = "\n" + text.rstrip().removesuffix("\n```").partition("\n")[2]
    lines = io.StringIO(text or "\n").readlines()
    above, separator = _find_header(lines[:HEADER_WITHIN_ROWS], wanted)
    rows = {n: next(csv.reader([line], delimiter=separator)) for n, line in enumerate(lines[:above], 1)}
    reader = csv.reader(lines[above:], delimiter=separator, strict=True, skipinitialspace=True)
    spans, start = {}, above
    try:
        for number, row in enumerate(reader, above + 1):
            rows[number], end = row, above + reader.line_num
            if end > start + 1:
                spans[number] = lines[start:end]
            start = end
    except csv.Error as error:
        raise UserError(
            f"{path}, row {len(rows) + 1}: a stray or unclosed double quote. {_QUOTING}"
        ) from error
    check_header(path, rows, above + 1, wanted, used)

    named = max((position for position, name in enumerate(rows[above + 1], 1) if name.strip()), default=0)
    header, body = rows[above + 1][:named], {n: row for n, row in rows.items() if n > above + 1}
    if set(wanted) <= set(map(header_name, header)):
        _refuse_merged_rows(path, body, spans, separator)
        for number in (number for number, row in body.items() if "".join(row[named:]).strip()):
            raise UserError(
                f"{path}, row {number}: more cells than the header has names. "
                f"Put double quotes around any text that holds {separator!r}."
            )
    cells = [(row + [""] * named)[:named] for row in body.values()]
    table = pd.DataFrame(cells, index=list(body), columns=header, dtype="str")
    table.attrs["separator"] = separator
    return table


def _refuse_merged_rows(
    path: Path, rows: Mapping[int, Sequence[str]], spans: Mapping[int, Sequence[str]], separator: str
) -> None:
    """A text that opens with a quote and a later one that ends in 5" are valid CSV for a single cell.

    `spans` has the lines of each row that takes several.
    """
    between_cells = re.compile("" if separator == _NO_SEPARATOR else rf"\S *{re.escape(separator)}")
    merged = [
        number
        for number, lines in spans.items()
        for place, cell in enumerate(rows.get(number, ()))
        if "\n" in cell and between_cells.search(cell) and (separator == "\t" or cell[-1].isdigit())
        if all(
            between_cells.search(line) and line.count(separator) >= place for line in lines if line.strip()
        )
    ]
    # Prose is full of commas, so any other cell of several lines shows that the quotes are meant.
    if merged and (separator == "\t" or set(merged) == set(spans)):
        raise UserError(
            f"{path}, row {merged[0]}: a double quote is left open, and takes in {len(spans[merged[0]])} "
            f"lines that look like rows. {_QUOTING} If they are one text, use JSON Lines or a workbook."
        )


def _find_header(lines: Sequence[str], wanted: Collection[str]) -> tuple[int, str]:
    """How many lines stand above the header, and the separator that brings out the wanted names."""
    best = (0, -1, 0), 0, ","
    for position, line in enumerate(lines):
        for separator in _SEPARATORS:
            cells = [header_name(cell) for cell in next(csv.reader([line], delimiter=separator), [])]
            found = len(set(wanted) & {cell.strip('"') for cell in cells})
            fit = (found, -position, len(cells))
            if fit > best[0]:
                best = fit, position, separator if len(cells) > 1 else _NO_SEPARATOR
    return best[1], best[2]

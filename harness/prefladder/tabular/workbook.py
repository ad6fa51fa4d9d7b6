"""Excel and OpenDocument workbooks."""

import re
import warnings
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing
from decimal import ROUND_HALF_UP, Decimal
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from prefladder.errors import UserError, abridge
from prefladder.tabular.faults import Fault
from prefladder.tabular.layout import HEADER_WITHIN_ROWS, Line, check_header, header_name

_NOT_TEXT = "a number, a date, a formula or an error in place of a text"


def from_workbook(
    path: Path, wanted: Sequence[str], used: Collection[str]
) -> tuple[Sequence[str], list[Line]]:
    """The header and rows of the one visible sheet that has the wanted columns, or else of the nearest."""
    sheets = visible_sheets(path)
    headers = {name: _header(sheet, wanted) for name, sheet in sheets.items()}
    found = {name: _found(sheets[name][header - 1], wanted) for name, header in headers.items()}
    if len(fitting := [name for name in sheets if found[name] == len(wanted)]) > 1:
        raise UserError(
            f"{path}: the sheets {abridge(map(repr, fitting))} each hold such a table. "
            "Hide all but one, or save that one as a file of its own."
        )
    if not sheets:
        return [], []
    name = max(sheets, key=found.__getitem__)
    header, rows = headers[name], {n: [*map(_text, row)] for n, row in enumerate(sheets[name], 1)}
    check_header(path, rows, header, wanted, used)
    if not fitting:
        return rows[header], []
    body = {number: row for number, row in rows.items() if number > header}
    places = {place: title for place, title in enumerate(rows[header]) if header_name(title) in used}
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        faults = _show(path, name, header, body, places)
    else:
        message = (
            "a number, a date, an error or an empty row, and this kind of workbook does not tell how it is "
            "shown. Save it as .xlsx or as 'CSV UTF-8'."
        )
        faults = {
            number: Fault(number, _NOT_TEXT, message)
            for number, row in enumerate(sheets[name][header:], header + 1)
            if not any(body[number]) or any(not isinstance(row[place], str) for place in places)
        }
    return rows[header], list((body | faults).items())


def visible_sheets(path: Path) -> Mapping[str, Sequence[Sequence[object]]]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    no_rows: Sequence[Sequence[object]] = [[]]

    try:
        with CalamineWorkbook.from_path(path) as book:
            return {
                sheet.name: book.get_sheet_by_name(sheet.name).to_python(False) or no_rows
                for sheet in book.sheets_metadata
                if sheet.visible == SheetVisibleEnum.Visible
            }
    except CalamineError as error:
        raise UserError(f"{path}: not a readable workbook ({error}). Save it again, or as CSV.") from error


def _show(
    path: Path, sheet: str, header: int, body: dict[int, list[str]], places: dict[int, str]
) -> dict[int, Fault]:
    """Rewrites `body` as it is shown, and gives the rows where that cannot be done.

    calamine gives no number's format, and gives an error or a formula with no result as an empty cell.
    """
    from openpyxl import load_workbook

    faults = {}
    # openpyxl warns of every feature that it could not write back.
    with warnings.catch_warnings(action="ignore"):
        try:
            book = load_workbook(path, read_only=True)
        except (BadZipFile, LookupError, OSError, TypeError, ValueError) as error:
            raise UserError(
                f"{path}: not a readable workbook ({error}). Save it again, or as CSV."
            ) from error
    with warnings.catch_warnings(action="ignore"), closing(book):
        book[sheet].reset_dimensions()
        for number, cells in enumerate(book[sheet].iter_rows(min_row=header + 1), header + 1):
            for place, title in places.items():
                if place >= len(cells) or cells[place].value is None or cells[place].data_type == "s":
                    continue
                if (shown := _shown(cells[place], body[number][place] if number in body else "")) is None:
                    fix = "Type it as text, with an apostrophe before it, or save the sheet as 'CSV UTF-8'."
                    faults[number] = Fault(number, _NOT_TEXT, f"'{title}' holds {_sort(cells[place])}. {fix}")
                else:
                    body[number][place] = shown
    return faults


def _shown(cell: Any, read: str) -> str | None:
    # A program that writes a formula without computing it stores nothing for it, or 0.
    if cell.data_type in ("e", "d") or read == "" or (cell.data_type == "f" and read == "0"):
        return None
    if cell.number_format in ("General", "@") or not re.fullmatch(r"-?\d[\d.:e+ -]*", read):
        return read
    plain = re.fullmatch(r"(0(?:\.0{1,9})?)(%?)", cell.number_format)
    if not plain or not re.fullmatch(r"-?\d{1,15}(\.\d+)?(e-\d+)?", read):
        return None
    value = Decimal(read) * (100 if plain[2] else 1)
    return f"{value.quantize(Decimal(plain[1]), ROUND_HALF_UP):f}{plain[2]}"


def _sort(cell: Any) -> str:
    sorts = {"e": f"the error {cell.value}", "f": "a formula with no text stored as its result"}
    return sorts.get(cell.data_type, f"a number or a date in the format {cell.number_format}")


def _header(sheet: Sequence[Sequence[object]], wanted: Sequence[str]) -> int:
    filled = [number for number, row in enumerate(sheet, 1) if any(cell != "" for cell in row)]
    return max(filled[:HEADER_WITHIN_ROWS], key=lambda number: _found(sheet[number - 1], wanted), default=1)


def _found(cells: Sequence[object], wanted: Sequence[str]) -> int:
    return len(set(wanted) & set(map(header_name, cells)))


def _text(cell: object) -> str:
    # A workbook keeps every number as a float, so the id 7 arrives as 7.0.
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)

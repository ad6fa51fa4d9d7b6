"""What holds for a table in any kind of file."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from prefladder.errors import UserError, abridge
from prefladder.tabular.faults import Fault

MAX_BYTES = 500_000_000
HEADER_WITHIN_ROWS = 30

# A row's number in the file, and its cells: by their place, or by their header.
Line = tuple[int, Sequence[str] | Fault]
Row = tuple[int, dict[str, Any] | Fault]


def header_name(cell: object) -> str:
    # Joining files leaves a BOM before each later header.
    return str(cell).removeprefix("\ufeff").strip().lower()


def likely_header(rows: Iterable[Sequence[object]], any_of: Sequence[str]) -> list[str]:
    """The names in the first row that holds one of `any_of`, unless a later one is more like a header."""
    filled = [names for row in rows if (names := _filled([*map(header_name, row)]))]

    def fit(names: Sequence[str]) -> tuple[bool, int]:
        return not set(any_of).isdisjoint(names), len({"id", "category"} & set(names))

    # A title may be one of the names too, such as "Conversations".
    has_title = len(filled) > 1 and len(filled[0]) == 1 and filled[0][0] != any_of[0] and fit(filled[1])[0]
    return max(filled[has_title:], key=fit, default=[])


def check_header(
    path: Path, rows: Mapping[int, Sequence[str]], header: int, wanted: Collection[str], used: Collection[str]
) -> None:
    """Refuses a header that may be a row of data. `rows` are numbered."""
    names = [*map(header_name, rows[header])]
    if not set(wanted) <= set(names):
        return
    width = sum(map(bool, names))
    above = {number: _filled(row) for number, row in rows.items() if number < header}
    rivals = [number for number, cells in above.items() if len(cells) >= min(2, width)]
    is_title = width == 1 and len(rivals) == 1 and rivals[0] < header - 1
    # One name may be a category by chance. Two do not meet in a row of data.
    if rivals and not is_title and len({"id", *used} & set(names)) < 2:
        raise UserError(
            f"{path}: row {header} holds {abridge(map(repr, wanted))}, but row {rivals[0]} looks like the "
            f"header ({abridge((cell[:40] for cell in above[rivals[0]]), 12)}). If it is, name its columns, "
            "as in `--column text=HEADER` or `columns: {text: HEADER}`. If not, delete it."
        )


def by_header(
    path: Path, names: Sequence[str], body: Iterable[Line], wanted: Collection[str]
) -> Iterator[Row]:
    """Without the empty rows. A row that slipped into an unnamed column is not one."""
    places = {name: place for place, name in enumerate(names) if name}
    for number, row in body:
        if isinstance(row, Fault):
            yield number, row
        elif set(wanted) <= set(cells := [*map(header_name, row)]):
            yield number, _second_header(path, number, cells, places, wanted) or _named(row, places)
        elif any(cells):
            yield number, _named(row, places)


def _named(row: Sequence[str], places: Mapping[str, int]) -> dict[str, str]:
    return {name: row[place] if place < len(row) else "" for name, place in places.items()}


def _second_header(
    path: Path, number: int, cells: Sequence[str], places: Mapping[str, int], wanted: Collection[str]
) -> Fault | None:
    moved = {name for name, place in places.items() if name in cells and cells[place : place + 1] != [name]}
    has_every_name = places.keys() <= set(cells) and (len(places) > 1 or len(_filled(cells)) == 1)
    if not moved.isdisjoint(wanted) and not has_every_name:
        return None
    message = (
        "a second header, as when two files are joined. "
        "Delete it, and check that the rows below have their columns in the same order."
    )
    if moved:
        raise UserError(f"{path}, row {number}: {message}")
    return Fault(number, "a second header", message)


def _filled(row: Sequence[str]) -> list[str]:
    return [cell for cell in row if cell.strip()]

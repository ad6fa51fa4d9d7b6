"""What holds for a table in any kind of file."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from prefladder.errors import UserError, abridge

MAX_BYTES = 500_000_000
HEADER_WITHIN_ROWS = 30


def header_name(cell: object) -> str:
    # Joining files leaves a BOM before each later header.
    return str(cell).removeprefix("\ufeff").strip().lower()


def check_header(
    path: Path, rows: Mapping[int, Sequence[str]], header: int, wanted: Collection[str], used: Collection[str]
) -> None:
    """Refuses a header that may be a row of data, and a row of data that is a header. `rows` are numbered."""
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
    places = {name: names.index(name) for name in wanted}
    for number, row in rows.items():
        if number > header and set(wanted) <= set(cells := [*map(header_name, row)]):
            is_in_place = all(cells[place : place + 1] == [name] for name, place in places.items())
            if is_in_place or sorted(_filled(cells)) == sorted(_filled(names)):
                raise UserError(
                    f"{path}, row {number}: a second header, as when two files are joined. "
                    "Delete it, and check that the rows below have their columns in the same order."
                )


def _filled(row: Sequence[str]) -> list[str]:
    return [cell for cell in row if cell.strip()]
